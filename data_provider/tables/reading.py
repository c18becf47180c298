"""What one read knows and has found so far, and the wording of its findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ssmcast.data_provider.frequency import DAY, SECOND, Frequency
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.errors import listed


@dataclass
class Reading:
    options: ReadOptions  # the user's word, which overrides the file
    like: ReadOptions  # an earlier file's conclusions, which settle only what this file leaves open
    frequency: Frequency | None = None  # that earlier file's time axis
    findings: list[str] = field(default_factory=list)
    conclusions: dict[str, Any] = field(default_factory=dict)

    @property
    def duplicates(self) -> str | None:
        return self.options.duplicates or self.like.duplicates

    def note(self, finding: str) -> None:
        self.findings.append(finding)

    def conclude(self, **conclusions: Any) -> None:
        self.conclusions.update(conclusions)

    def concluded(self) -> ReadOptions:
        return replace(self.options, **self.conclusions)


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def quote(texts: Iterable[object], most: int = 4) -> str:
    """A short list of the user's own names or cells."""
    shown = [text if len(text) <= 60 else text[:57] + "..." for text in map(str, texts)]
    return listed((f"'{text}'" for text in shown), most)


def moment(tick: int | np.integer, dated: bool = True) -> str:
    if not dated:
        return f"step {tick}"
    unit: Any = "D" if tick % DAY == 0 else "s" if tick % SECOND == 0 else "us"
    return str(np.datetime_as_string(np.datetime64(int(tick), "us"), unit)).replace("T", " ")
