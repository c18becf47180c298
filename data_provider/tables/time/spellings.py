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
_DAY_ZERO = r"(?:1899-12-3[01]|1900-01-01|12/30/1899|30[./]12[./]1899)[T ]"  # that programs give a bare time
_TIME_OF_DAY = re.compile(f"(?:{_DAY_ZERO})?({_CLOCK})({_NAME})?({_OFFSET})?{_TAIL}", re.ASCII)
_DIGITS, _WORDS = re.compile(r"[0-9]+"), re.compile(r"[^\W\d_年月日]+")
_PLAIN = re.compile(r"[0-9]{1,4}([-/.][0-9]{1,4}){1,2}")
_NO_DATE = re.compile(r"[%$€;|\t]|^\d+:\d\d?(:|$)|[^\D0-9]")  # an amount, two cells, a time, other digits
FOOTNOTE = re.compile(r"(?i)(?: ?\*+| ?[(\[][a-z][)\]]|^(\d{4}|fy\d+) ?[aefp])$")  # 2024*, 2024 (p), 2024E
_RANGE = re.compile(r"(?<=\d{4}) [-\u2013] (?=.*\d{4})|(?<=-\d\d)(?:/| - )(?=\d{4}-)| to | \[")
_MONTHS_IN = {"m": 1, "q": 3, "qtr": 3, "quarter": 3, "quartal": 3, "t": 3, "k": 3, "h": 6, "s": 6}
_WEEK_WORDS = ("w", "wk", "week", "kw")
KNOWN_WORDS = DATE_FILLER.union(MONTHS, _MONTHS_IN, _WEEK_WORDS)
_EPOCH = date(1970, 1, 1).toordinal()
NO_TIME = -(2**63)  # numpy's NaT
CENTURY_PIVOT = 45  # 44 is 2044, 45 is 1945


class Day(NamedTuple):
    """What a date's text can mean, as ticks by convention. The key '' means under any convention."""

    meanings: dict[str, int]
    months: int = 0  # that a year, a quarter or a month spans

    def tick(self, convention: str) -> int:
        return self.meanings.get("", self.meanings.get(convention, NO_TIME))


def day_part(text: str) -> str:
    stamp = STAMP.match(text[:80])
    return stamp["day"] + (stamp["year"] or "") if stamp else text


def is_date(text: str, ordinal: bool = False) -> bool:
    """An `ordinal` day, as in 2024-101, is more often the number of an order or a project."""
    meanings = parse_day(day_part(text)).meanings if 3 < len(text) <= 80 else {}
    return any(ordinal or convention != "yearday" for convention in meanings)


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
    if _PLAIN.fullmatch(text):  # most dates, and several times quicker
        return _possible(_digits_alone(*_DIGITS.findall(text)))
    start = _RANGE.split(FOOTNOTE.sub(r"\1", fold(text[:80])))[0]
    numbers = _DIGITS.findall(start)
    word = " ".join(word for word in _WORDS.findall(start) if word not in DATE_FILLER)
    if not numbers or _NO_DATE.search(start):
        return Day({})
    if re.fullmatch(r"fy ?'?\d\d", start):
        return Day({"": _tick(numbers[0])}, 12)
    if not word or (word == "t" and len("".join(numbers)) > 8):  # 2024-01-31T13
        return _possible(_digits_alone(*numbers))
    return _possible(_with_word(word, *numbers)) if len(numbers) < 3 else Day({})


def _possible(day: Day) -> Day:
    return Day({convention: tick for convention, tick in day.meanings.items() if tick != NO_TIME}, day.months)


def _digits_alone(first: str, *rest: str) -> Day:
    if len(first) == 7 and not rest:  # 2024031, or 1012024 that has lost its zero
        return Day(_digits_alone(first[:4], first[4:]).meanings | _digits_alone(f"0{first}").meanings)
    if len(first) == 8 and not rest and first[4:6] in ("19", "20"):  # 31012024
        return _three_numbers(first[:2], first[2:4], first[4:])
    if len(first) >= 8:  # 20240131, perhaps with 1430 after it
        return _three_numbers(first[:4], first[4:6], first[6:8], first[8:] + "".join(rest))
    if len(rest) > 1:
        return _three_numbers(first, rest[0], rest[1], "".join(part.zfill(2) for part in rest[2:]))
    if rest:
        year, part = (first, *rest) if len(first) == 4 else (*rest, first)
        season = _tick(year) if int(part) in (int(first) + 1, (int(first) + 1) % 100) else NO_TIME  # 2019/20
        counted = {"week": _week(year, part)} if len(part) < 3 else {"yearday": _yearday(year, part)}
        inside = {"month": _tick(year, int(part))} | counted if len(part) <= 3 else {}
        return Day(inside | {"season": season} if len(year) == 4 else {}, 1)
    if len(first) == 6:  # 202401 or 240131
        day = _tick(first[:2], int(first[2:4]), int(first[4:]))
        return Day(_digits_alone(first[:4], first[4:]).meanings | {"ymd": day}, 1)
    if len(first) == 5:  # 20241, a quarter
        return _with_word("q", first[:4], first[4])
    return Day({"": _tick(first)} if len(first) == 4 else {}, 12)


def _three_numbers(a: str, b: str, c: str, clock: str = "") -> Day:
    """`clock` is the digits that follow the date, such as 930 or 143000."""
    padded = clock.zfill(len(clock) + len(clock) % 2).ljust(6, "0")
    if len(b) > 2 or len(padded) > 6 or padded[:2] > "24" or padded[2] > "5" or padded[4] > "5":
        return Day({})
    since_midnight = int(padded[:2]) * HOUR + int(padded[2:4]) * MINUTE + int(padded[4:]) * SECOND
    orders = {"": (a, b, c)} if len(a) == 4 else {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    return Day({key: _tick(y, int(m), int(d), since_midnight) for key, (y, m, d) in orders.items()})


def _with_word(word: str, first: str, second: str = "") -> Day:
    """Jan 24, 31 Jan 24, 2024Q1, Q1 24, 2024M03, 2024-W05, H2 2024."""
    part, year = sorted((first, second), key=len)
    if month := MONTHS.get(word):
        if not part or len(year) == 4:
            return Day({"": _tick(year, month, int(part or 1))}, 0 if part else 1)
        tick = _tick(second, month, int(first))
        return Day({"dmy": tick, "mdy": tick, "ymd": _tick(first, month, int(second))})
    if not 0 < len(part) < len(year) or (len(year) != 4 and word != "q"):
        return Day({})
    if months := _MONTHS_IN.get(word):
        return Day({"": _tick(year, (int(part) - 1) * months + 1)}, months)
    return Day({"": _week(year, part)} if word in _WEEK_WORDS else {})


def _tick(year: str, month: int = 1, day: int = 1, since_midnight: int = 0) -> int:
    number = int(year) + (0 if len(year) != 2 else 2000 if int(year) < CENTURY_PIVOT else 1900)
    try:
        days = date(number, month, day).toordinal() - _EPOCH
    except (ValueError, OverflowError):
        return NO_TIME
    return days * DAY + since_midnight if 1500 <= number <= 2500 else NO_TIME


def _week(year: str, week: str) -> int:
    new_year = _tick(year)
    return NO_TIME if new_year == NO_TIME or int(week) > 53 else new_year + into_year(new_year, int(week))


def _yearday(year: str, day: str) -> int:
    tick = _tick(year, since_midnight=(int(day) - 1) * DAY)
    return tick if _tick(year) <= tick <= _tick(year, 12, 31) else NO_TIME


def into_year(new_year: Any, week: Any) -> Any:
    """From 1 January to the Monday of an ISO week. The first week is the one with 4 January."""
    return (3 - (new_year // DAY + 6) % 7) * DAY + (week - 1) * WEEK
