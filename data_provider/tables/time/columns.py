"""Which columns hold the time."""

import re
from itertools import islice

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.cells import Column, Table, chosen, filled, without
from ssmcast.data_provider.tables.reading import Reading, quote
from ssmcast.data_provider.tables.time import parts, roles, serials
from ssmcast.data_provider.tables.time.months import in_english
from ssmcast.data_provider.tables.time.spellings import day_part, is_date
from ssmcast.data_provider.tables.vocabulary import ANY_MONTH
from ssmcast.errors import InputError

_LONGEST_DATE = 45  # letters; sentences and addresses have years in them too
_NAMES_A_MONTH = re.compile(rf"\d\W*({ANY_MONTH})\b|\b({ANY_MONTH})(\W+|\d)\d|\b(19|20)\d\d-[01]\d\b")
_NAMES_A_DATE = re.compile(rf"{_NAMES_A_MONTH.pattern}|(?<!\d)(19|20)\d\d(?!\d)")
_LIKE_A_DATE = re.compile(
    rf"""(?<![\d.,]) (1[3-9]|2[05])\d\d (?![\d.,])  # a year, also a Hijri or Buddhist one
    | (?![0-9]) \d{{4}}  # or in other digits
    | \d [年년]  # or of an era
    | (?<![\d:]) 1?\d\d? [^\d:]+ \d\d? [^\d:]+ (\d\d?|\d{4}) (?![\d:])  # three numbers, but no time of day
    | ^ \d\d [/.] \d\d \.? $  # 28.12., 01/24
    | {_NAMES_A_MONTH.pattern}""",
    re.VERBOSE,
)


def find_candidates(table: Table) -> list[Table]:
    """Each group of columns that spells a date, the likeliest kind first."""
    dates = [column for column in table if _holds_dates(column, search=False)]
    dates = dates or [column for column in table if _holds_dates(column, search=True)]
    dates.sort(key=lambda column: column.name != "ds")
    numbers = [column for column in table if serials.guess_form(column, table) not in (None, "steps")]
    split = parts.find_calendar_parts(table, (dates or numbers)[:1], undated=not dates)
    days = [[date] for date in without(dates, split)] + ([split] if split else [])
    groups = [group + parts.find_day_part(table, group) for group in days] + [[n] for n in numbers]
    return [group + parts.find_clock_parts(table, group) for group in groups]


def choose_time(table: Table, candidates: list[Table], reading: Reading) -> Table:
    if (time := chosen(table, "time", reading)) is not None:
        numbered = (c for c in table if c.name == "ds" and reading.frequency and serials.guess_form(c, table))
        return time or list(numbered)  # even without a time, `read_table` calls its row numbers ds
    ids = reading.options.id or ()
    candidates = [rest for group in candidates if (rest := [c for c in group if c.name not in ids])]
    if len(candidates) > 1:  # a date of export or of opening hardly varies
        _refuse_side_by_side(table, candidates[0][0])
        variety = list(map(roles.variety, candidates))
        candidates = [group for group, n in zip(candidates, variety, strict=True) if n > 0.6 * max(variety)]
    if candidates and (reading.frequency is None or reading.frequency.dated):
        return candidates[0]
    counters = [column for column in table if serials.guess_form(column, table)]
    return sorted(counters, key=lambda column: not column.words & vocabulary.TIME)[:1]


def _refuse_side_by_side(table: Table, date: Column) -> None:
    for twin in (column for column in table[table.index(date) + 2 :] if column.name == f"{date}.1"):
        rows = zip(date.text.to_pylist(), twin.text.to_pylist(), strict=True)
        if sum(day_part(one) != day_part(other) for one, other in rows if one and other and one != other) > 2:
            raise InputError(
                f"{quote(date)} comes twice with different dates, as in tables that stand side by side. "
                "Put them one below the other, or name the dates of all columns with --time."
            )


def explain_lack_of_dates(others: Table, counter: Table, reading: Reading) -> None:
    """Says that the table has no dates, or stops if a column is plainly meant to hold them."""
    if reading.frequency and reading.frequency.dated:
        raise InputError(
            "No column of dates was found, but the run was trained on dates. Name it with --time."
        )
    if reading.frequency or reading.options.time is not None:
        return
    axis = f"the step numbers in {quote(counter)}" if counter else "the row numbers, in the file's order"
    reading.note(f"No column holds dates, so the time axis is {axis}.")
    dated = [c for c in others if _NAMES_A_DATE.search(name := c.name.lower()) or name in vocabulary.MONTHS]
    if 2 * len(dated) > max(5, len(others)) and others[0].holds_names:
        raise InputError(
            f"Column names like {quote(dated[0])} are no known form of date. Keep one column for each date, "
            "named like 2024-01-31, or pass --time none to go by row numbers."
        )
    for column in others:
        texts = column.sample
        days = all(re.fullmatch(r"\d\d?\.? ?([^\W\d]{4,}|[^ -~]{3,})\.?", text) for text in texts)  # 5 maja
        if len(set(texts)) < 2 or (column.numeric and not days):
            continue
        doubt = f"{quote(texts[0])} in column {quote(column)} is no known form of date."
        short = [text.lower() for text in in_english(texts, bare=days) if len(text) <= _LONGEST_DATE]
        if 2 * sum(bool(_LIKE_A_DATE.search(text)) for text in short) > len(texts):
            raise InputError(
                f"{doubt} Write the dates like 2024-01-31, or pass --time with --date-format, "
                f"or --time none to go by row numbers. {reading.cause}".strip()
            )
        if column.words & vocabulary.TIME and not days:
            reading.note(f"{doubt} If it is one, pass --time with --date-format.")


def _holds_dates(column: Column, search: bool) -> bool:
    if column.numeric or not column.is_text:
        return not column.numeric and bool(filled(column.cells).any())
    texts = in_english([day_part(text) for text in roles.entries(column)], search=search)
    dates = (text for text in texts if is_date(text, ordinal=bool(column.words & vocabulary.TIME)))
    return any(islice(dates, len(texts) // 2, None))  # more than half
