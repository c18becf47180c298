"""One column of dates as ticks. What a single cell leaves open, the whole column decides."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssmcast.data_provider.frequency import MONTH, Ints, to_ticks
from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, Column, Floats, Mask, distinct, may_hold, text_cells
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import NO_TIME, STAMP, Day, parse_clock, parse_day
from ssmcast.errors import InputError

_ORDERS = ("dmy", "mdy", "ymd")
_CONVENTIONS = ("month", *_ORDERS, "season", "week", "yearday")  # the likelier first
# 08:00-09:00 is left to `read_clocks`, as it can be a range.
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?!-)(?::\d\d(?:\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?)?")


@dataclass(frozen=True)
class Times:
    ticks: Ints  # as on the wall clock; NO_TIME where a row has none
    offsets: Ints | None = None  # of the wall clock from UTC, where the file gives them
    dated: bool = True
    zone: str | None = None

    @cached_property
    def instants(self) -> Ints:
        return self.ticks if self.offsets is None else self.ticks - self.offsets

    def take(self, indices: Ints) -> "Times":
        offsets = None if self.offsets is None else self.offsets[indices]
        return replace(self, ticks=self.ticks[indices], offsets=offsets)

    def spread(self, present: Mask) -> "Times":
        """For each filled cell of a table that has these times across."""
        offsets = None if self.offsets is None else np.broadcast_to(self.offsets, present.shape)[present]
        return replace(self, ticks=np.broadcast_to(self.ticks, present.shape)[present], offsets=offsets)

    def plus(self, ticks: Ints) -> "Times":
        unknown = (self.ticks == NO_TIME) | (ticks == NO_TIME)
        return replace(self, ticks=np.where(unknown, NO_TIME, self.ticks + ticks))


def read_dates(column: Column, reading: Reading) -> Times:
    if not pa.types.is_temporal(column.cells.type):
        if form := reading.option("date_format", lambda earlier: "%" in earlier and _fits(column, earlier)):
            return _with_format(column.text, form)
        return _from_iso(column) or _from_text(column, reading)
    stamps, zone = pd.DatetimeIndex(column.cells.to_pandas(date_as_object=False)), column.cells.type.tz
    ticks = to_ticks(stamps.tz_localize(None))
    if zone is None:
        return Times(ticks)
    if reading.clock and zone == "UTC":
        offsets = reading.clock.offsets(ticks) * (ticks != NO_TIME)
        return Times(ticks + offsets, offsets)
    return Times(ticks, ticks - to_ticks(stamps), zone=None if re.match("UTC|[-+]", zone) else zone)


def whole_ticks(values: Floats) -> Ints:
    return np.where(np.abs(values) < 2e17, values, NO_TIME).astype(np.int64)


def distances(values: np.ndarray) -> np.ndarray:
    """Between the distinct values, in order."""
    steps = np.diff(np.sort(values))
    return steps[steps > 0]


def month_start(years: Floats, months: Floats | int) -> Times:
    """The months count from 0."""
    return Times(whole_ticks((years - 1970) * 12 + months).view("M8[M]").astype("M8[us]").view(np.int64))


def read_clocks(cells: Cells) -> Times:
    """Times of day; a blank one is midnight."""
    codes, texts = distinct(cells)
    clocks = [parse_clock(text) if text else (0, None) for text in texts]
    ticks = np.array([clock[0] if clock else NO_TIME for clock in clocks], np.int64)
    offsets = {text: clock[1] for text, clock in zip(texts, clocks, strict=True) if text and clock}
    zones = [offset for offset in offsets.values() if offset is not None]
    chained = len(zones) > 2 or np.isin(np.negative(zones), ticks[1:]).any()  # 08:00-09:00, 09:00-10:00
    are_ranges = len(set(zones)) == len(zones) > 1 and max(zones) <= 0 and chained
    if not zones or are_ranges:
        return Times(ticks[codes])
    if bare := [text for text, offset in offsets.items() if offset is None]:
        raise InputError(
            f"Some times have a time zone and some, like {quote(bare[0])}, have none. Write them alike."
        )
    return Times(ticks[codes], np.array([offsets.get(text, 0) for text in texts], np.int64)[codes])


def _from_iso(column: Column) -> Times | None:
    """The fast path: Arrow parses ISO 8601."""
    cells, forms = column.cells, [_ISO.fullmatch(cell) for cell in column.sample]
    if not forms or not all(forms):
        return None
    zone = forms[0] and forms[0][1]
    try:
        ticks = instants = cells.cast(pa.timestamp("us", "UTC" if zone else None)).to_numpy().view(np.int64)
        if zone and not (zone in ("Z", "+00:00") and pc.all(pc.ends_with(cells, zone)).as_py()):
            local = pc.ascii_rtrim(pc.ascii_rtrim(cells, "0123456789:"), "+-Z")
            ticks = local.cast(pa.timestamp("us")).to_numpy().view(np.int64)
    except pa.ArrowInvalid:
        return None
    return Times(ticks, ticks - instants if zone else None)


def _fits(column: Column, form: str) -> bool:
    return bool(np.mean(_with_format(text_cells(column.sample), form).ticks == NO_TIME) < 0.5)


def _with_format(text: Cells, form: str) -> Times:
    zoned = "%z" in form.lower()
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {quote(form)} is not a format like %d/%m/%Y ({error}).") from error
    ticks = instants = to_ticks(stamps)
    if form.endswith("%z"):  # the local time is what stands before the offset
        local = pd.to_datetime(text.to_pandas(), format=form[:-2], exact=False, errors="coerce")
        ticks = np.where(stamps.isna(), NO_TIME, to_ticks(local))
    return Times(ticks, ticks - instants if zoned else None)


def _from_text(column: Column, reading: Reading) -> Times:
    """Days and times of day are parsed apart: a million stamps have few distinct ones of either."""
    dates, clocks = _split(column.text)
    codes, texts = distinct(dates)
    days = _finest(list(map(parse_day, in_english(texts))))
    conventions = [key for key in _CONVENTIONS if any(key in day.meanings for day in days)] or [""]
    if "month" in conventions and column.words & vocabulary.MONTH:
        conventions = ["month"]  # whose 13th, a year's total, must not make weeks of them
    if (order := reading.options.date_order) and not set(conventions).isdisjoint(_ORDERS):
        conventions = [order]
    options = {key: np.array([day.tick(key) for day in days], np.int64) for key in conventions}
    failures = {key: int(np.count_nonzero(ticks == NO_TIME)) for key, ticks in options.items()}
    # One mistyped date must not turn the whole column round, so near misses stay in the race.
    near = [key for key in conventions if failures[key] <= min(failures.values()) + 2]
    rivals = {key: clocks.plus(options[key][codes]) for key in near}
    doubtful = (text for text, day in zip(texts, days, strict=True) if len(set(day.meanings.values())) > 1)
    chosen = _choose(rivals, failures, column, next(doubtful, ""), reading) if near[1:] else near[0]
    if chosen in _ORDERS:
        reading.conclude(date_order=chosen)
    _refuse_days_without_year(texts, ticks := options[chosen], column)
    if chosen in ("dmy", "mdy") and (unswapped := _unswapped(texts, ticks)) is not None:
        reading.note(f"A spreadsheet has swapped day and month in some of {quote(column)}; that is undone.")
        return clocks.plus(unswapped[codes])
    return rivals[chosen]


def _unswapped(texts: list[str], ticks: Ints) -> Ints | None:
    """Set to the other order, it makes wrong dates of the days up to the 12th, and leaves the rest text."""
    typed = np.flatnonzero([text[4:5] == "-" and text[:4].isdecimal() for text in texts])
    if not len(typed) or any({"dmy", "mdy"} <= parse_day(text).meanings.keys() for text in texts):
        return None
    mended = ticks.copy()
    mended[typed] = [parse_day(f"{texts[n][:4]}-{texts[n][8:]}-{texts[n][5:7]}").tick("") for n in typed]
    before, after = (np.abs(np.diff(each[ticks != NO_TIME].astype(float))).sum() for each in (ticks, mended))
    return mended if after < before / 2 else None


def _split(text: Cells) -> tuple[Cells, Times]:
    """Each stamp's day and time of day. A pattern's groups cost many times more than a test against it."""
    if not may_hold(text, b" T_:"):
        return text, Times(np.zeros(len(text), np.int64))
    if pc.all(pc.match_substring_regex(text, r"^\d[\d./-]* \d\d?[:.]\d\d([:.]\d\d)?$")).as_py():
        halves = pc.split_pattern(text, " ")
        return pc.list_element(halves, 0), read_clocks(pc.list_element(halves, 1))
    day, clock, year = pc.extract_regex(text, STAMP.pattern).flatten()
    return pc.coalesce(pc.binary_join_element_wise(day, year, ""), text), read_clocks(clock)


def _finest(days: list[Day]) -> list[Day]:
    """Statistics offices list years, quarters and months in one column: the longer periods are summaries."""
    spans = [day.months for day in days if day.meanings]
    usual = max(set(spans), key=spans.count, default=0)
    return [day if day.months <= usual else Day({}) for day in days]


def _choose(
    rivals: dict[str, Times], failures: dict[str, int], column: Column, cell: str, reading: Reading
) -> str:
    """The convention that spaces the stamps most evenly; on a tie, the one that an earlier file suggests."""
    steps = {key: distances(times.ticks[times.ticks != NO_TIME]) for key, times in rivals.items()}
    costs = {key: _unevenness(steps[key]) + 6 * failures[key] for key in rivals}
    tied = [key for key in rivals if costs[key] <= min(costs.values()) + 0.5]
    if "week" in tied and column.words & vocabulary.WEEK:
        return "week"
    if reading.frequency and len(steps[tied[0]]):
        expected = reading.frequency.duration
        tied = [key for key in tied if len(steps[key]) and 0.8 < steps[key].min() / expected < 1.2] or tied
    if (order := reading.option("date_order")) in tied:
        return order
    dotted = re.search(r"\d\.\d+\.", cell)  # nobody writes month.day.year
    if tied[:2] == ["dmy", "mdy"] and not dotted and (rivals["dmy"].ticks != rivals["mdy"].ticks).any():
        raise InputError(
            f"Dates like {quote(cell)} in column {quote(column)} can be day first or month first. "
            "Say which: --date-order dmy or --date-order mdy."
        )
    return tied[0]


def _unevenness(steps: Ints) -> float:
    if not len(steps):
        return 0.0
    departures = np.abs(np.log(steps / np.quantile(steps, 0.5, method="lower")))
    return float(departures[departures > 0.12].sum())  # months differ by up to a tenth


def _refuse_days_without_year(texts: list[str], ticks: Ints, column: Column) -> None:
    """Jan-01, Jan-02, ... Feb-01 are days, not the Januaries of many years."""
    ticks = ticks[ticks != NO_TIME]
    if len(ticks) < 3 or not re.fullmatch(r"\D*\d\d?\D*", texts[len(texts) // 2]):
        return
    in_file = np.median(np.abs(np.diff(ticks)))
    in_order = 0 if re.match(r"\d\d?\W", texts[0]) else np.median(np.diff(np.sort(ticks)))
    if in_file > 11 * MONTH > in_order:
        raise InputError(
            f"{quote(texts[0])} in column {quote(column)} has no year. Add it, or pass --time none."
        )
