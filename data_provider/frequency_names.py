"""From the name of a frequency, as people, pandas and TSLib write it, to its grid."""

import calendar
import re
from dataclasses import replace

from ssmcast.data_provider.frequency import (
    ADVERBS,
    DAY,
    DURATIONS,
    FIRST_MONDAY,
    MONTHS,
    WEEK,
    WORKWEEK,
    Frequency,
    every,
    every_months,
)
from ssmcast.errors import InputError

_ALIASES = {
    "microseconds": "us",
    "milliseconds": "l",
    "seconds": "s sec",
    "minutes": "t min",
    "hours": "h hr",
    "days": "d",
    "weeks": "w",
    "months": "m ms me bm bms bme",
    "quarters": "q qs qe bq bqs bqe",
    "years": "a as y ys ye by bys bye annual",
}
_UNITS = {
    name: unit
    for unit, short in _ALIASES.items()
    for name in (unit, unit[:-1], ADVERBS.get(unit), *short.split())
}


def parse_frequency(text: str) -> Frequency:
    """A frequency from a pandas alias (`15min`, `B`, `W-SUN`, `QE`), a TSLib letter or a word (`daily`).

    Anchors mean what they do in pandas: `W-SUN` and `YE-JUN` name a period's end, `YS-JUL` its start.
    """
    match = re.fullmatch(
        r"(?:every )?([1-9]\d{0,4})? ?([a-z -]+?)(?:-([a-z]{3}))?", text.strip(), re.IGNORECASE
    )
    digits, spelled, anchor = match.groups("") if match else ("", "", "")
    count, name, anchor = int(digits or 1), spelled.lower(), anchor.title()
    if name in ("b", "business", "business days", "business-daily") and count == 1:
        return Frequency("days", weekdays=WORKWEEK)
    unit = "milliseconds" if spelled == "ms" else _UNITS.get(name)
    if unit == "weeks" and anchor in ("", *calendar.day_abbr):
        weekday = list(calendar.day_abbr).index(anchor or "Mon")
        weeks = every(count * WEEK, (FIRST_MONDAY + weekday * DAY) % WEEK)
        return replace(weeks, lead=weeks.duration - DAY) if anchor else weeks
    if unit in DURATIONS and not anchor:
        return every(count * DURATIONS[unit])
    if unit in MONTHS and anchor in calendar.month_abbr:
        months = count * MONTHS[unit]
        at_end = len(name) <= 3 and (name.endswith("e") or (bool(anchor) and not name.endswith("s")))
        month = list(calendar.month_abbr).index(anchor or ("Dec" if at_end else "Jan")) - 1
        month, lead = month % months, (months - 1) * at_end - month % months
        weekdays = WORKWEEK if name.startswith("b") else ()
        return every_months(months, month=month, lead=lead, days=(31 if at_end else 1,), weekdays=weekdays)
    raise InputError(f"Unknown frequency '{text}'. Write it like 10s, 15min, h, D, B, W, MS, ME, QS or YS.")
