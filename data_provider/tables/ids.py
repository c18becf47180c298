"""The series of a panel and their names, exactly as typed."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.names import as_seen
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells
from ssmcast.data_provider.tables.reading import Reading, quote, unique_names

Keys = dict[str, list[str]]


def read_ids(
    cells: Cells, key: tuple[str, ...], ticks: Ints | None, reading: Reading
) -> tuple[Ints, list[str], Keys]:
    """Each row's series; the series' names in natural order, H2 before H10; and the parts of the names."""
    columns = [cells.coded(name, as_typed=True) for name in key]
    series = combine(codes for codes, _ in columns)
    if not reading.typed and any(
        len(cells.coded(n)[1]) < len(c[1]) for n, c in zip(key, columns, strict=True)
    ):
        spelled = _usual_spelling(series, combine(cells.coded(name)[0] for name in key), ticks)
        if len(rows := np.flatnonzero(spelled != series)):
            odd = "/".join(texts[codes[rows[0]]] for codes, texts in columns)
            reading.note(
                f"Names that differ only in spaces or invisible marks are one series, such as {odd!r}."
            )
    else:
        spelled = series
    some_row = np.zeros(series.max() + 1, np.int64)
    some_row[series] = np.arange(len(series))
    present = np.flatnonzero(np.bincount(spelled))
    limits.check("series", len(present))
    parts = [[texts[code] for code in codes[some_row[present]].tolist()] for codes, texts in columns]
    if not reading.typed:  # the padding of a text file is no part of a name, unless only it tells two apart
        trimmed = [[text.strip() for text in part] for part in parts]
        parts = trimmed if len(set(zip(*trimmed, strict=True))) == len(present) else parts
    names = _joined(list(zip(*parts, strict=True)))
    _report_lookalikes(names, reading)
    order = sorted(range(len(names)), key=lambda i: re.sub(r"\d+", lambda run: run[0].zfill(20), names[i]))
    ranks = np.empty_like(some_row)
    ranks[present[order]] = np.arange(len(order))
    keys = {name: [part[index] for index in order] for name, part in zip(key, parts, strict=True)}
    return ranks[spelled], [names[index] for index in order], keys


def combine(columns: Iterable[Ints]) -> Ints:
    """One number per combination of the columns' codes, each below the number of rows."""
    combined, *others = columns
    for codes in others:
        combined = combined * (codes.max() + 1) + codes
        if combined.max() >= len(combined):
            combined = pd.factorize(combined)[0]
    return combined


def _usual_spelling(typed: Ints, seen: Ints, ticks: Ints | None) -> Ints:
    """Each row's commonest look-alike. Spellings that have a row each at one time stay different series."""
    rows = pd.DataFrame(
        {"typed": typed, "seen": seen, "tick": np.arange(len(seen)) if ticks is None else ticks}
    )
    apart = np.setdiff1d(seen[rows.duplicated(["seen", "tick"])], seen[rows.duplicated(["typed", "tick"])])
    usual = pd.Series(np.bincount(typed)[typed]).groupby(seen).transform("idxmax")
    return np.where(np.isin(seen, apart), typed, typed[usual])


def _joined(keys: list[tuple[str, ...]]) -> list[str]:
    """12/dairy. Where two keys would get one name, their parts are put in quotes."""
    names = ["/".join(part or "(blank)" for part in key) for key in keys]
    times = Counter(names)
    quoted = (
        n if times[n] == 1 else "/".join(f'"{part}"' for part in k) for n, k in zip(names, keys, strict=True)
    )
    return unique_names(quoted)


def _report_lookalikes(names: list[str], reading: Reading) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(as_seen(name).casefold().rstrip("."), name)) != name:
            reading.note(
                f"The series {quote([twin, name])} are named almost alike. If they are one, spell them alike."
            )
            return
