"""Times written as one number: 2024, 20240131, 2024.083, Unix times, spreadsheet serials, plain steps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import DAY
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Floats, as_text, matches, once
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time.dates import Times, read_dates, whole_ticks
from ssmcast.data_provider.tables.time.spellings import FOOTNOTE, is_date
from ssmcast.data_provider.tables.values.numbers import holds_numbers, plain_numbers

# Each serial's unit in microseconds, its value at 1970-01-01, and the range in which it is recognised.
_SERIALS = {
    "excel": (DAY, 25569, 15_000, 65_000),
    "unix-s": (1e6, 0, 1e8, 5e9),
    "unix-ms": (1e3, 0, 1e11, 5e12),
    "unix-us": (1, 0, 1e14, 5e15),
    "unix-ns": (1e-3, 0, 1e17, 5e18),
}
_AXIS_WORDS = (
    vocabulary.TIME | vocabulary.COUNTER | vocabulary.NAME_FILLER | {"s", "ms", "sec", "seconds", "hour"}
)


@once
def guess_form(cells: Cells, name: str) -> str | None:
    """How a numeric column spells the time, if its name or its steady climb says that it does."""
    words = set(vocabulary.name_words(name))
    named = words <= _AXIS_WORDS and not words.isdisjoint(vocabulary.TIME | vocabulary.COUNTER)
    leads = name == next(iter(cells.columns)) and not words & vocabulary.KEY
    unnamed = words == {"column"}
    if not (leads or (not unnamed and (named or words & vocabulary.TIME))) or len(cells.columns) == 1:
        return None
    if not holds_numbers(cells, name):
        return None
    values = _values(cells, name)
    values = values[np.isfinite(values)]
    form = _form(values) if len(values) else None
    if form is None or (form == "steps" and not named):
        return None
    if form == "excel" and words & vocabulary.COUNTER and not unnamed:
        form = "steps"
    moves = np.sign(np.diff(values))
    drift = abs(moves.sum()) / max(1, np.count_nonzero(moves))  # 1 if it only ever rises, or only falls
    if named and not unnamed:
        is_plain = form == "steps" and name != "ds" and drift < 0.5 and len(values) > 2
        uneven = form in ("steps", "excel", "fraction") and not _is_even(values, 0.5)
        return None if is_plain or uneven else form
    if form == "digits" and values.min() > 1e7 and words & vocabulary.DATE:
        return form
    even = (form.startswith("unix") and words & vocabulary.DATE) or _is_even(values, 0.6)
    return form if even and drift >= 0.8 and len(values) > 2 else None


def read(cells: Cells, name: str, reading: Reading) -> Times:
    values = _values(cells, name)
    finite = values[np.isfinite(values)]
    form = reading.options.date_format or (_form(finite) if len(finite) else "steps")
    undated = reading.frequency is not None and not reading.frequency.dated
    if not reading.options.date_format and (undated or guess_form(cells, name) == "steps"):
        form = "steps"
    if form == "steps":
        form = reading.option("date_format", _SERIALS.__contains__) or form
    if form in _SERIALS:
        reading.conclude(date_format=form)
        length, origin, *_ = _SERIALS[form]
        grain = {"excel": 1e6, "unix-s": 1e3}.get(form, 1)  # a float holds no more
        ticks = whole_ticks(np.round((values - origin) * (length / grain)) * grain)
        return Times(ticks, np.zeros_like(ticks) if reading.zone and form != "excel" else None)
    if form == "fraction":
        return _fractional_years(values, finite)
    if form == "digits":
        digits = pa.array(whole_ticks(values), mask=~np.isfinite(values))
        return read_dates(pa.chunked_array([digits]), name, reading)
    if (finite % 1).any() and len(steps := np.diff(np.unique(finite))):
        reading.note(f"{quote([name])} is counted in steps of {np.median(steps):.6g}.")
        values = values / np.median(steps)
    return Times(whole_ticks(np.round(values)), dated=False)


@once
def _values(cells: Cells, name: str) -> Floats:
    values = plain_numbers(column := cells.columns[name])
    if values is None:
        text = pc.replace_substring_regex(as_text(column), FOOTNOTE.pattern, "")
        text = pc.replace_substring(text, ",", ".")
        values = plain_numbers(pc.if_else(matches(text, r"^-?\d+(\.\d*)?([eE]\+?\d\d?)?$"), text, None))
    assert values is not None
    return np.where(np.abs(values) < 1e19, values, np.nan)


def _form(values: Floats) -> str:
    probe = values[:: len(values) // 24 + 1]
    if not (probe % 1).any() and np.mean([is_date(f"{value:.0f}") for value in probe]) > 0.9:
        return "digits"
    if probe.min() >= 1500 and probe.max() <= 2500:
        return "fraction"
    return next(
        (form for form, (*_, low, high) in _SERIALS.items() if low <= np.abs(probe).max() <= high), "steps"
    )


def _is_even(values: Floats, share: float) -> bool:
    steps = np.diff(np.unique(values))
    return not len(steps) or bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.12) >= share)


def _fractional_years(values: Floats, finite: Floats) -> Times:
    """2024.03 is March and 2024.3 the third quarter, as economists write them; else a share of the year."""
    years = np.floor(values)
    hundredths = set(np.round(finite % 1 * 100, 3))
    steps = np.diff(np.unique(finite))
    if hundredths <= set(range(1, 13)):
        months = np.round((values - years) * 100) - 1
    elif hundredths <= {10, 20, 30, 40}:
        months = (np.round((values - years) * 10) - 1) * 3
    elif len(steps) and np.median(steps) < 0.07:  # finer than months
        return Times(whole_ticks(np.round((values - 1970) * 365.2425) * DAY))
    else:
        months = np.floor((values - years) * 12 + 0.1)
    months = np.where(np.abs(years - 2000) <= 500, (years - 1970) * 12 + months, np.nan)
    return Times(whole_ticks(months).view("M8[M]").astype("M8[us]").view(np.int64))
