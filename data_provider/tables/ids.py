"""The series of a panel and their names, exactly as typed."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Table
from ssmcast.data_provider.tables.reading import Reading, quote, unique_names

Keys = dict[str, list[str]]
_UNNAMED = {"(blank)": ""}
_DIGITS = re.compile("[0-9]+")


def read_ids(key: Table, ticks: Ints, reading: Reading) -> tuple[Ints, list[str] | None, Keys]:
    """Each row's series; the series' names in natural order, H2 before H10; and the parts of the names."""
    if not key:
        return np.zeros(len(ticks), np.int64), None, {}
    columns = [column.spelled for column in key]
    series = typed = combine(codes for codes, _ in columns)
    some_row = np.zeros(typed.max() + 1, np.int64)
    some_row[typed] = np.arange(len(typed))
    if not reading.typed and any(column.codes.max() + 1 < len(column.spelled[1]) for column in key):
        series = _usual_spelling(typed, combine(column.codes for column in key), ticks)
        for row in np.flatnonzero(series != typed)[:1]:
            odd = "/".join(texts[codes[row]] for codes, texts in columns)
            reading.note(f"Names that look the same on a screen are read as one, such as {odd!r}.")
    present = np.flatnonzero(np.bincount(series))
    limits.check("series", len(present))
    parts = [np.array(texts, object)[codes[some_row[present]]].tolist() for codes, texts in columns]
    parts = parts if reading.typed else _without_padding(parts)
    names = _joined(parts)
    _report_lookalikes(names, reading)
    order = natural_order(names)
    ranks = np.empty_like(some_row)
    ranks[present[order]] = np.arange(len(order))
    ids, *texts = (np.array(part, object)[order].tolist() for part in (names, *parts))
    return ranks[series], ids, dict(zip(map(str, key), texts, strict=True))


def natural_order(names: list[str]) -> Ints:
    return pc.sort_indices([_DIGITS.sub(lambda n: n[0].zfill(20), name) for name in names]).to_numpy()


def typed_values(keys: Keys, reading: Reading) -> dict[str, pd.Series]:
    return {name: values for name in keys if (values := reading.typed_values(name)) is not None}


def as_typed(texts: pd.Series, values: pd.Series) -> pd.Series:
    """Ids as the user's frame had them. They stay text if one has no such value, like the * of a total."""
    codes, names = pd.factorize(texts)
    places = values.index.get_indexer(
        [name if name in values.index else _UNNAMED.get(name) for name in names]
    )
    return texts if (places < 0).any() else values.take(places[codes]).set_axis(texts.index)


def combine(columns: Iterable[Ints]) -> Ints:
    """One number per combination of the columns' codes, each below the number of rows."""
    combined, *others = columns
    for codes in others:
        combined = combined * (codes.max() + 1)
        combined += codes
        if combined.max() >= len(combined):
            combined = pd.factorize(combined)[0]
    return combined


def _usual_spelling(typed: Ints, seen: Ints, ticks: Ints) -> Ints:
    """Each row's commonest look-alike. Spellings that have a row each at one time stay different series."""
    rows = pd.DataFrame({"typed": typed, "seen": seen, "tick": ticks})
    apart = np.setdiff1d(seen[rows.duplicated(["seen", "tick"])], seen[rows.duplicated(["typed", "tick"])])
    usual = pd.Series(np.bincount(typed)[typed]).groupby(seen).transform("idxmax")
    return np.where(np.isin(seen, apart), typed, typed[usual])


def _without_padding(parts: list[list[str]]) -> list[list[str]]:
    """A text file's spaces around a name are no part of it, unless only they tell two series apart."""
    trimmed = [list(map(str.strip, part)) for part in parts]
    return trimmed if trimmed == parts or len(set(zip(*trimmed, strict=True))) == len(parts[0]) else parts


def _joined(parts: list[list[str]]) -> list[str]:
    """12/dairy. Where two keys would get one name, their parts are put in quotes."""
    names = list(map("/".join, zip(*([text or "(blank)" for text in part] for part in parts), strict=True)))
    if len(times := Counter(names)) == len(names):
        return names
    quoted = ('"' + '"/"'.join(key) + '"' for key in zip(*parts, strict=True))
    return unique_names(new if times[name] > 1 else name for name, new in zip(names, quoted, strict=True))


def _report_lookalikes(names: list[str], reading: Reading) -> None:
    forms = pc.utf8_lower(pc.utf8_trim(pc.utf8_normalize(names, "NFKD"), " .\t\0\u200b\ufeff"))
    codes = forms.dictionary_encode().indices.to_numpy()
    for code in np.flatnonzero(np.bincount(codes) > 1)[:1]:
        twins = quote(compress(names, codes == code))
        reading.note(f"The series {twins} are named almost alike. If they are one, spell them alike.")
