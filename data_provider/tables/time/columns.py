"""Which columns hold the time, and the time that they spell together."""

import re
from dataclasses import replace

import pyarrow as pa

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Cells, sample
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time import parts, serials
from ssmcast.data_provider.tables.time.dates import Times, read_dates
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import day_part, is_date
from ssmcast.data_provider.tables.values.numbers import holds_numbers
from ssmcast.errors import InputError

Names = tuple[str, ...]
_MONTH = "|".join(vocabulary.MONTHS)
_LIKE_A_DATE = re.compile(
    rf"""(?<![\d.,]) (1[3-9]|2[05])\d\d (?![\d.,])  # a year, also a Hijri or Buddhist one
    | (?![0-9]) \d{{4}}  # or in other digits
    | (?<![\d:]) \d\d? [^\d:]+ \d\d? [^\d:]+ \d\d? (?![\d:])  # three numbers that are no time of day
    | \d \W* ({_MONTH})\b | \b({_MONTH}) \W* \d""",
    re.VERBOSE,
)


def find_candidates(cells: Cells) -> list[Names]:
    """Each group of columns that spells a date, the likeliest kind first."""
    dates = [name for name in cells.columns if _holds_dates(cells, name, search=False)]
    dates = dates or [name for name in cells.columns if _holds_dates(cells, name, search=True)]
    written = [(name, *parts.find_day_part(cells, name)) for name in dates]
    numeric = [(name,) for name in cells.columns if serials.guess_form(cells, name) not in (None, "steps")]
    split = [calendar] if (calendar := parts.find_calendar_parts(cells, [] if dates else numeric)) else []
    groups = sorted(written, key=lambda names: names != ("ds",)) + split + numeric
    return [names + parts.find_clock_parts(cells, names) for names in groups]


def choose_time(cells: Cells, candidates: list[Names], reading: Reading) -> Names:
    if time := reading.option("time", cells.match):
        return tuple(dict.fromkeys(map(cells.find, time)))
    if reading.option("time") == ():  # but `read_table` calls its row numbers ds
        return (
            ("ds",) if reading.frequency and "ds" in cells.columns and serials.guess_form(cells, "ds") else ()
        )
    if len(candidates) > 1:  # a date of export or of opening hardly varies
        variety = [cells.variety(names) for names in candidates]
        candidates = [names for names, n in zip(candidates, variety, strict=True) if n > 0.6 * max(variety)]
    if candidates and (reading.frequency is None or reading.frequency.dated):
        return candidates[0]
    counters = [name for name in cells.columns if serials.guess_form(cells, name) is not None]
    return tuple(sorted(counters, key=lambda name: not vocabulary.is_named(name, vocabulary.TIME))[:1])


def read_time(cells: Cells, names: Names, reading: Reading) -> Times:
    if len(names) == 1:
        return _read_column(cells, names[0], reading)
    if calendar := parts.calendar_roles(cells, names):
        days = parts.read_calendar(cells, calendar)
        rest = [name for name in names if name not in calendar.values()]
    else:
        first, *rest = sorted(names, key=lambda n: (parts.is_clock(cells, n), parts.is_day(cells, n)))
        days = _read_column(cells, first, reading)
        if days.dated and parts.is_day(cells, rest[0]):
            days = replace(days, ticks=parts.add_day(days.ticks, cells.columns[rest.pop(0)]))
    return parts.add_clock(days, cells, rest, reading) if rest else days


def _read_column(cells: Cells, name: str, reading: Reading) -> Times:
    numeric = holds_numbers(cells, name) and "%" not in (reading.options.date_format or "")
    return serials.read(cells, name, reading) if numeric else read_dates(cells.columns[name], name, reading)


def explain_lack_of_dates(cells: Cells, reading: Reading) -> None:
    """Says that the table has no dates, or stops if a column is plainly meant to hold them."""
    if reading.frequency is not None and reading.frequency.dated:
        raise InputError(
            "No column of dates was found, but the run was trained on dates. Name it with --time."
        )
    if reading.options.time is not None or reading.frequency is not None:
        return
    counter = reading.conclusions["time"]
    axis = f"the step numbers in {quote(counter)}" if counter else "the row numbers, in the file's order"
    reading.note(f"No column holds dates, so the time axis is {axis}.")
    for name, column in cells.without(reading.conclusions["id"]).columns.items():
        texts = sample(column)
        days = all(re.fullmatch(r"\d\d?\.? ?([^\W\d]{4,}|[^ -~]{3,})\.?", text) for text in texts)  # 5 maja
        if len(set(texts)) < 2 or (holds_numbers(cells, name) and not days):
            continue
        doubt = f"{quote(texts[:1])} in column {quote([name])} is no known form of date."
        alike = [text for text in in_english(texts, bare=days) if _LIKE_A_DATE.search(text.lower())]
        if 2 * len(alike) > len(texts):
            garbled = not texts[0].isascii() and "1252" in reading.conclusions.get("encoding", "")
            raise InputError(
                f"{doubt} {'If its letters are wrong, name the --encoding. ' * garbled}Write the dates like "
                "2024-01-31, or pass --time with --date-format, or --time none to go by row numbers."
            )
        if vocabulary.is_time(name) and not days:
            reading.note(f"{doubt} If it is one, pass --time with --date-format.")


def _holds_dates(cells: Cells, name: str, search: bool) -> bool:
    column = cells.columns[name]
    if pa.types.is_temporal(column.type):
        return column.null_count < len(column)
    if holds_numbers(cells, name):
        return False
    texts = [day_part(text) for text in sample(column)]
    return 2 * sum(map(is_date, in_english(texts, search=search))) > len(texts)
