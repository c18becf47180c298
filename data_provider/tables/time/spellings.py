"""The ways of writing one date or one time of day."""

import re
from datetime import date, time, timedelta
from typing import Any, NamedTuple

from ssmcast.data_provider.frequency import DAY, HOUR, MINUTE, SECOND, WEEK
from ssmcast.data_provider.tables.vocabulary import DATE_FILLER, MONTHS, ZONES, fold

_HALF = "[ \u202f]?[AaPp](?:\\. ?)?[Mm]\\.?"
_CLOCK = rf"\d\d?(?:[:.h]\d\d(?:[:.]\d\d(?:[.,:]\d+)?)?(?:{_HALF})?|{_HALF})"
_NAME, _OFFSET = " ?(?:z|Z|[A-Z]{3,4})", r" ?[-+]\d\d?(?::?\d\d)?"
# What may follow a time: the end of a range, or the name of its zone.
_TAIL = "(?:(?: [-\u2013] | to |/)[\\w .:/+-]+)?(?: ?[(\\[][\\w /]+[)\\]]| [A-Za-z]+/\\w+| Uhr| h)?"
_ZONED = f"{_CLOCK}(?:{_NAME})?(?:{_OFFSET})?"
STAMP = re.compile(
    rf"^(?P<day>\D*\d.*?)(?:,? +|[T_:])(?P<clock>{_ZONED})(?P<year> \d{{4}})?{_TAIL}$", re.ASCII
)
_TIME_OF_DAY = re.compile(f"({_CLOCK})({_NAME})?({_OFFSET})?{_TAIL}", re.ASCII)
_DIGITS, _WORDS = re.compile(r"[0-9]+"), re.compile(r"[^\W\d_年月日]+")
_NO_DATE = re.compile(r"[%$€;|\t]|^\d+:\d\d?(:|$)")  # an amount, several cells or a time of day
FOOTNOTE = re.compile(r" ?(?:\*+|[(\[][a-zA-Z][)\]])$")  # 2024*, 2024 (p)
_RANGE = re.compile(r"(?<=\d{4}) [-\u2013] (?=.*\d{4})|(?<=-\d\d)(?:/| - )(?=\d{4}-)| to | \[")
_MONTHS_IN = {"m": 1, "q": 3, "qtr": 3, "quarter": 3, "quartal": 3, "t": 3, "k": 3, "h": 6, "s": 6}
_WEEK_WORDS = ("w", "wk", "week", "kw")
KNOWN_WORDS = DATE_FILLER.union(MONTHS, _MONTHS_IN, _WEEK_WORDS)
_EPOCH = date(1970, 1, 1).toordinal()
CENTURY_PIVOT = 45  # 44 is 2044, 45 is 1945


class Day(NamedTuple):
    """What a date's text can mean, as ticks by convention. The key '' means under any convention."""

    meanings: dict[str, int | None]
    months: int = 0  # that a year, a quarter or a month spans


def day_part(text: str) -> str:
    stamp = STAMP.match(text[:80])
    return stamp["day"] + (stamp["year"] or "") if stamp else text


def is_date(text: str) -> bool:
    return len(text) <= 80 and any(tick is not None for tick in parse_day(day_part(text)).meanings.values())


def is_time_of_day(text: str) -> bool:
    """18.00 on its own is a number."""
    return parse_clock(text) is not None and not re.fullmatch(r"\d+\.\d+", text)


def parse_clock(text: str) -> tuple[int, int | None] | None:
    """The time since midnight and the offset from UTC, if one is given. 24:00 is the next midnight."""
    if not (found := _TIME_OF_DAY.fullmatch(text)):
        return None
    clock, zone, offset = found.groups("")
    hour, minute, second, fraction, *_ = *_DIGITS.findall(clock), "00", "00", "0"
    hours = int(hour)
    if clock[-1] in "mM." and hours <= 12:
        hours = hours % 12 + 12 * ("p" in clock.lower())
    offset = (
        re.sub(r"(?<=[-+])(?=\d(:?\d\d)?$)", "0", offset.strip()) if offset else ZONES.get(zone.strip(), "")
    )
    try:  # a leap second is taken for the one before it
        parsed = time.fromisoformat(
            f"{hours % 24:02}:{minute}:{second.replace('60', '59')}.{fraction}{offset}"
        )
    except ValueError:
        return None
    ticks = hours * HOUR + parsed.minute * MINUTE + parsed.second * SECOND + parsed.microsecond
    shift = parsed.utcoffset()
    return None if ticks > DAY else (ticks, None if shift is None else shift // timedelta.resolution)


def parse_day(text: str) -> Day:
    start = _RANGE.split(FOOTNOTE.sub("", fold(text[:80])))[0]
    numbers = _DIGITS.findall(start)
    words = [word for word in _WORDS.findall(start) if word not in DATE_FILLER]
    if not numbers or _NO_DATE.search(start):
        return Day({})
    if not words or (words == ["t"] and len("".join(numbers)) > 8):
        return _from_digits(numbers)
    if len(words) == 1 and words[0] in MONTHS:
        return _with_month_name(MONTHS[words[0]], numbers)
    return _with_period_letter(words[0], numbers) if len(words) == 1 and len(numbers) == 2 else Day({})


def _from_digits(numbers: list[str]) -> Day:
    first, *rest = numbers
    if len(first) == 5 and not rest:  # 20241, a quarter
        return _with_period_letter("q", [first[:4], first[4]])
    if len(first) == 6 and not rest:  # 202401 or 240131
        day = _tick(first[:2], int(first[2:4]), int(first[4:]))
        return Day(_from_digits([first[:4], first[4:]]).meanings | {"ymd": day}, 1)
    if len(first) in (7, 8) and not rest and first[-4:-2] in ("19", "20"):  # 31012024
        return _three_numbers(first[:-6], first[-6:-4], first[-4:], "")
    if len(first) >= 8:  # 20240131, perhaps with 1430 after it
        return _three_numbers(first[:4], first[4:6], first[6:8], first[8:] + "".join(rest))
    if len(numbers) >= 3:
        return _three_numbers(first, rest[0], rest[1], "".join(part.zfill(2) for part in rest[2:]))
    if not rest:
        return Day({"": _tick(first, 1, 1)}, 12) if len(first) == 4 else Day({})
    year, part = (first, rest[0]) if len(first) == 4 else (rest[0], first)
    if len(year) != 4 or len(part) > 4:
        return Day({})
    meanings = {"month": _tick(year, int(part), 1), "week": _week(year, int(part))} if len(part) <= 2 else {}
    if int(part) in (int(first) + 1, (int(first) + 1) % 100):
        meanings["season"] = _tick(year, 1, 1)  # 2019/20
    return Day(meanings, 1)


def _three_numbers(a: str, b: str, c: str, clock: str) -> Day:
    """`clock` is the digits that follow the date, such as 930 or 143000."""
    padded = clock.zfill(len(clock) + len(clock) % 2).ljust(6, "0")
    if len(b) > 2 or len(padded) > 6 or padded[:2] > "24" or padded[2] > "5" or padded[4] > "5":
        return Day({})
    since_midnight = int(padded[:2]) * HOUR + int(padded[2:4]) * MINUTE + int(padded[4:]) * SECOND
    orders = {"": (a, b, c)} if len(a) == 4 else {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    meanings = {key: _tick(year, int(month), int(day)) for key, (year, month, day) in orders.items()}
    return Day({key: tick + since_midnight for key, tick in meanings.items() if tick is not None})


def _with_month_name(month: int, numbers: list[str]) -> Day:
    if len(numbers) == 1:
        return Day({"": _tick(numbers[0], month, 1)}, 1)
    if len(numbers) != 2:
        return Day({})
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    if len(year) == 4:
        return Day({"": _tick(year, month, int(day))})
    tick = _tick(year, month, int(day))
    return Day({"dmy": tick, "mdy": tick, "ymd": _tick(day, month, int(year))})


def _with_period_letter(letter: str, numbers: list[str]) -> Day:
    """2024Q1, Q1 24, 2024M03, 2024-W05, H2 2024."""
    part, year = sorted(numbers, key=len)
    if letter in _WEEK_WORDS and len(year) == 4:
        return Day({"": _week(year, int(part))})
    if letter not in _MONTHS_IN or len(part) == len(year) or (len(year) != 4 and letter != "q"):
        return Day({})
    months = _MONTHS_IN[letter]
    return Day({"": _tick(year, (int(part) - 1) * months + 1, 1)}, months)


def _tick(year: str, month: int, day: int) -> int | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < CENTURY_PIVOT else 1900
    try:
        return (date(number, month, day).toordinal() - _EPOCH) * DAY if 1500 <= number <= 2500 else None
    except (ValueError, OverflowError):
        return None


def _week(year: str, week: int) -> int | None:
    new_year = _tick(year, 1, 1)
    return None if new_year is None or week > 53 else week_start(new_year, week)


def week_start(new_year: Any, week: int) -> Any:
    """The Monday of an ISO week, from the ticks of 1 January: the first week is the one with 4 January."""
    january_4 = new_year + 3 * DAY
    return january_4 - (january_4 // DAY + 3) % 7 * DAY + (week - 1) * WEEK
