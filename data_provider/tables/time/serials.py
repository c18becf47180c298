"""Times written as one number: 2024, 20240131, 2024.083, Unix times, spreadsheet serials, plain steps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import DAY
from ssmcast.data_provider.tables.cells import Column, Floats, Table, matches
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time.dates import Times, distances, month_start, read_dates, whole_ticks
from ssmcast.data_provider.tables.time.spellings import FOOTNOTE, is_date
from ssmcast.data_provider.tables.vocabulary import COUNTER, DATE, KEY, NAME_FILLER, TIME

# Each serial's unit in microseconds, its value at 1970-01-01, and the range in which it is recognised.
_SERIALS = {
    "excel": (DAY, 25569, 15_000, 65_000),
    "unix-s": (1e6, 0, 1e8, 5e9),
    "unix-ms": (1e3, 0, 1e11, 5e12),
    "unix-us": (1, 0, 1e14, 5e15),
    "unix-ns": (1e-3, 0, 1e17, 5e18),
}
_AXIS_WORDS = TIME | COUNTER | NAME_FILLER | {"s", "ms", "sec", "seconds", "hour"}


def guess_form(column: Column, table: Table) -> str | None:
    """How a numeric column spells the time, if its name or its steady climb says that it does."""
    words, unnamed = column.words, column.words == {"column"}
    named = words <= _AXIS_WORDS and bool(words & TIME or words & COUNTER)
    likely = (column == table[0] and not words & KEY) or (not unnamed and (named or words & TIME))
    if not likely or len(table) == 1 or not column.numeric or not len(values := _values(column)[1]):
        return None
    if (form := _form(values, column)) == "steps" and not named:
        return None
    if 1e6 < values[0] < 3e6 and values.max() < 3e6 and not (named or words & TIME):
        return None  # 2024031 is more often an invoice than a day
    moves = np.sign(np.diff(values))
    drift = abs(moves.sum()) / max(1, np.count_nonzero(moves))  # 1 if it only ever rises, or only falls
    if named and not unnamed:
        is_plain = form == "steps" and column.name != "ds" and drift < 0.5 and len(values) > 2
        uneven = form in ("steps", "excel", "fraction") and not _is_even(values, 0.5)
        return None if is_plain or uneven else form
    if form == "digits" and values.min() > 1e7 and words & DATE:
        return form
    even = (form.startswith("unix") and words & DATE) or _is_even(values, 0.6)
    return form if even and drift >= 0.8 and len(values) > 2 else None


def read(column: Column, reading: Reading) -> Times:
    values, finite = _values(column)
    undated = not len(finite) or (reading.frequency and not reading.frequency.dated)
    form = reading.options.date_format or ("steps" if undated else _form(finite, column))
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
        digits = pa.chunked_array([pa.array(whole_ticks(values), mask=np.isnan(values))])
        return read_dates(Column(column.name, digits, column.rows), reading)
    if (finite % 1).any() and len(steps := distances(finite)):
        reading.note(f"{quote(column)} is counted in steps of {np.median(steps):.6g}.")
        values = values / np.median(steps)
    return Times(whole_ticks(np.round(values)), dated=False)


def _values(column: Column) -> tuple[Floats, Floats]:
    """Each row's number or NaN, and the numbers alone."""
    if (values := column.plain) is None:
        text = pc.replace_substring_regex(column.text, FOOTNOTE.pattern, r"\1")
        text = pc.replace_substring(text, ",", ".")
        text = pc.if_else(matches(text, r"^-?\d+(\.\d*)?([eE]\+?\d\d?)?$"), text, None)
        values = text.cast(pa.float64()).to_numpy()
    finite = np.abs(values) < 1e19
    return (values, values) if finite.all() else (np.where(finite, values, np.nan), values[finite])


def _form(values: Floats, column: Column) -> str:
    probe = values[:: len(values) // 24 + 1]
    if not (probe % 1).any() and np.mean([is_date(f"{value:.0f}", ordinal=True) for value in probe]) > 0.9:
        return "digits"
    if probe.min() >= 1500 and probe.max() <= 2500:
        return "fraction"
    fitting = (form for form, (*_, low, high) in _SERIALS.items() if low <= np.abs(probe).max() <= high)
    counts = column.words & COUNTER and column.words != {"column"}  # and may reach a spreadsheet's days
    return next((form for form in fitting if form != "excel" or not counts), "steps")


def _is_even(values: Floats, share: float) -> bool:
    steps = distances(values)
    return not len(steps) or bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.12) >= share)


def _fractional_years(values: Floats, finite: Floats) -> Times:
    """2024.03 is March and 2024.3 the third quarter, as economists write them; else a share of the year."""
    years, shares = np.divmod(np.where(np.abs(values - 2000) < 501, values, np.nan), 1)
    hundredths, steps = set(np.round(finite % 1 * 100, 3)), distances(finite)
    if hundredths <= set(range(1, 13)):
        return month_start(years, np.round(shares * 100) - 1)
    if hundredths <= {10, 20, 30, 40}:
        return month_start(years, (np.round(shares * 10) - 1) * 3)
    if len(steps) and np.median(steps) < 0.07:  # finer than months
        return Times(whole_ticks(np.round((values - 1970) * 365.2425) * DAY))
    return month_start(years, np.floor(shares * 12 + 0.1))
