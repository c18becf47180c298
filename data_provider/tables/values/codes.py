"""Numbers that stand for 'missing', such as -9999."""

import re
from collections import defaultdict

import numpy as np

from ssmcast.data_provider.tables.cells import Floats
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.errors import unknown

_USUAL = re.compile(
    r"-?9{2,}(\.9+)?|-([78])\2{2,}|-200|-999\.25|-6999|-?3276[78]|65535|-?(1e\+[23]\d|9\.9+\d*e\+3\d|3\.40\d*e\+38)"
)


def mask_codes(columns: dict[str, Floats], reading: Reading) -> None:
    """Replaces the declared codes, or else the evident ones, by NaN."""
    for column, _, text in (each.rpartition("=") for each in reading.options.missing or ()):
        if column and column not in columns and _as_numbers([text]):
            raise unknown("column of numbers", column, columns)
    guessed, kept = _guess_codes(columns, reading), set()
    masked: dict[float, dict[str, int]] = defaultdict(dict)
    for name, values in columns.items():
        for code in sorted(guessed | _as_numbers(reading.missing(name)), key=abs, reverse=True):
            if not (found := values == code).any():
                continue
            if _is_certain(code, reading) or _stands_apart(code, values[~found]):
                masked[code][name] = int(found.sum())
                columns[name] = values = np.where(found, np.nan, values)
            else:
                kept.add(code)
    options = []
    for code, counts in masked.items():
        undo = "" if _is_certain(code, reading) else " If it is a real value, pass --missing none."
        cells = count(sum(counts.values()), "cell")
        reading.note(f"{_spell(code)} is read as missing in {cells} of {quote(counts)}.{undo}")
        options += [f"{name}={_spell(code)}" for name in counts] if code in kept else [_spell(code)]
    if reading.options.missing is None and masked:
        reading.conclude(missing=tuple(options))


def _guess_codes(columns: dict[str, Floats], reading: Reading) -> set[float]:
    if reading.options.missing is not None or reading.option("missing") == ():
        return set()
    evident = set().union(*map(_evident_codes, columns.values()))
    if reading.typed and (kept := evident.difference(*(_as_numbers(reading.missing(n)) for n in columns))):
        reading.note(
            f"{_spell(min(kept))} is taken as a value. If it stands for 'missing', pass --missing with it."
        )
    return set() if reading.typed else evident


def _is_certain(code: float, reading: Reading) -> bool:
    """Whether the user named it. A usual code from an earlier file may have been guessed."""
    return reading.options.missing is not None or not _USUAL.fullmatch(_spell(code))


def _spell(code: float) -> str:
    return repr(float(code)).removesuffix(".0")


def _as_numbers(codes: list[str]) -> set[float]:
    return {
        float(code.replace(",", ".")) for code in codes if re.fullmatch(r"-?\d+([.,]\d*)?(e[-+]?\d+)?", code)
    }


def _extremes(values: Floats) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.nan)), float(np.fmax.reduce(values, initial=np.nan))


def _evident_codes(values: Floats) -> list[float]:
    """Usual codes at either end of the column, where no measurement comes near them."""
    for code in _extremes(values):
        if _USUAL.fullmatch(_spell(code)):
            rest = values[values != code]
            if _is_evident(code, len(values) - len(rest), rest[~np.isnan(rest)]):
                return [code, *_evident_codes(rest)]
    return []


def _is_evident(code: float, times: int, rest: Floats) -> bool:
    if not len(rest):
        return code <= -999
    low, high = _extremes(rest)
    if code > 0:  # 999 is also a price, and a spike among zeros
        return code >= 999 and code > 2.5 * max(high, -low) and len(np.unique(rest[:5000])) >= 10
    far = low - code > high - low
    return far or low >= 0 if code <= -999 else times >= 3 and (low >= 0 or (far and code < 2 * low))


def _stands_apart(code: float, rest: Floats) -> bool:
    """A code that is proven elsewhere needs less proof: only that this column's values do not reach it."""
    low, high = _extremes(rest)
    return bool(np.isnan(low) or (code < low - (high - low) / 20 if code < 0 else code > 1.5 * high))
