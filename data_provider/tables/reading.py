"""What one read knows and has found so far, and the wording of its findings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.clock import Clock
from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.errors import listed, unknown


@dataclass
class Reading:
    options: ReadOptions  # the user's word, which overrides the file
    _earlier: ReadOptions  # an earlier file's conclusions
    frequency: Frequency | None = None  # that earlier file's time axis
    findings: list[str] = field(default_factory=list)
    cause: str = ""  # the latest finding that would explain a refusal
    conclusions: dict[str, Any] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)  # the columns that the format declares to be no quantities
    clock: Clock | None = None  # of the stamps in UTC that `read_table` made from local ones
    typed: bool = False  # whether a program made the cells, so that there is nothing to guess
    typed_values: Callable[[str], Any] = lambda name: None  # a frame's distinct cells, under their text

    def option(self, name: str, fits: Callable[[Any], object] = lambda _: True) -> Any:
        """The user's word; else the earlier file's conclusion, if it `fits` this file; else None."""
        given, earlier = getattr(self.options, name), getattr(self._earlier, name)
        return given if given is not None or earlier is None or not fits(earlier) else earlier

    @property
    def zone(self) -> str | None:
        return self.options.timezone or (self.frequency.zone if self.frequency else None)

    def missing(self, column: str) -> list[str]:
        """The codes for 'missing' in one column. Those given as COL=CODE match no cell of another."""
        return [code.removeprefix(f"{column}=") for code in self.option("missing") or ()]

    def choose(self, kind: str, titles: dict[str, str], default: str) -> str:
        """An archive's file, a workbook's sheet or a sheet's table. --sheet names each: a.xlsx/Plan/2."""
        outer = f"{self.conclusions['sheet']}/" if "sheet" in self.conclusions else ""

        def named(path: str) -> str | None:
            names = {title: name for name, title in titles.items()} | {name: name for name in titles}
            return next((names[n] for n in names if f"{path}/".startswith(f"{outer}{n}/")), None)

        wanted = None if outer.startswith(f"{self.options.sheet}/") else self.option("sheet", named)
        chosen = named(wanted) if wanted else default
        if chosen is None:
            raise unknown(kind, str(wanted), [outer + name for name in titles])
        if len(titles) > 1 or wanted:
            self.conclude(sheet=outer + chosen)
        if len(titles) > 1 and not wanted:
            shown = {n: quote(outer + n) + f" ({title[:60]})" * bool(title) for n, title in titles.items()}
            read, others = shown.pop(chosen), listed(shown.values(), 6)
            self.note(f"Read the {kind} {read}, not {others}. Choose another with --sheet.", cause=True)
        return chosen

    def unique(self, names: list[str]) -> list[str]:
        """Column names, with the repeats numbered and reported."""
        unique = unique_names(names)
        if changed := [new for old, new in zip(names, unique, strict=True) if old != new]:
            self.note(f"Names that are taken already get a number: {quote(changed)}.")
        return unique

    def note(self, finding: str, *, cause: bool = False) -> None:
        self.findings.append(finding)
        self.cause = finding if cause else self.cause

    def conclude(self, **conclusions: Any) -> None:
        self.conclusions.update(conclusions)

    def concluded(self) -> ReadOptions:
        return replace(self.options, **self.conclusions)


def unique_names(names: Iterable[str]) -> list[str]:
    """Numbers the repeats: sales, sales.1, sales.2."""
    repeats: dict[str, int] = {}
    for name in names:
        free = name
        while free in repeats:
            repeats[name] += 1
            free = f"{name}.{repeats[name]}"
        repeats[free] = 0
    return list(repeats)


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def quote(texts: object, most: int = 4) -> str:
    """One of the user's own names or cells, or a short list of them."""
    texts = [texts] if isinstance(texts, str) or not isinstance(texts, Iterable) else texts
    return listed((f"'{text if len(text) <= 60 else text[:57] + '...'}'" for text in map(str, texts)), most)


def moment(tick: int | np.integer, dated: bool = True) -> str:
    if not dated:
        return f"step {tick}"
    return str(pd.Timestamp(np.datetime64(int(tick), "us"))).removesuffix(" 00:00:00")
