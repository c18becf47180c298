"""The words that people use in tables, in the main Western languages. All in lower case, without accents."""

import calendar
import re
import unicodedata
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return bare.lower().replace("\u0131", "i")  # Turkish: I is the capital of the dotless i


@lru_cache(maxsize=4096)  # every rule asks for those of every column
def name_words(name: str) -> tuple[str, ...]:
    """The words of a column's name: `orderDate (UTC)` gives order, date, utc."""
    return tuple(re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def is_named(name: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(name_words(name))


def is_time(name: str) -> bool:
    return is_named(name, TIME)


MISSING = _words(
    "- -- --- \u2013 \u2014 . .. ... : ? m na n/a n.a. n/e nan nat null none nil nd n.d. k.a. missing"
) | {"", *("*" * n for n in range(2, 12))}
UNIT = re.compile(r"[\[(].*|\S*[/°%]\S*|deg ?\w*|[km]?wh?|[ck]m|kg|hpa|ppm|eur|usd|[$€£]|yyyy.*|dd\W.*")
TOTAL = _words("total totals totaal totale subtotal sum summe gesamt insgesamt somme average mean")

MONTH_NAMES = [name.lower() for name in calendar.month_name[1:]]
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)}
ANY_MONTH = "|".join(MONTHS)
# Weekdays, ordinal endings and the like, which add nothing to a date.
DATE_FILLER = _words(fold("st nd rd th er of at to fy yr utc z \u0433 년 월 일")) | {
    name[:length].lower() for name in calendar.day_name for length in (3, 4, 5, None)
}
_ZONES = {0: "z Z UTC GMT", 1: "BST CET MEZ", 2: "CEST MESZ EET", 3: "EEST", -4: "EDT", -5: "EST CDT"}
_ZONES |= {-6: "CST MDT", -7: "MST PDT", -8: "PST"}
ZONES = {name: f"{hours:+03}" for hours, names in _ZONES.items() for name in names.split()}

YEAR = _words("year yr yyyy yy jahr annee an ano anno jaar")
WEEK = _words("week wk woche kw semaine semana epiweek yearweek")
MONTH = _words("month mon mo mth mnth mm monat mois mes mese maand yyyymm")
QUARTER = _words("quarter qtr quartal trimestre kwartaal")
HOUR = _words("hour hr hh he stunde heure hora ora uur")
# The parts over which a time can be split: the least and the greatest of each, and the names of its column.
PARTS = {
    "year": (0, 2500, YEAR),
    "month": (1, 12, MONTH),
    "day": (1, 31, _words("day dy dd da tag jour dia giorno dag")),
    "yearday": (1, 366, _words("doy yday")),
    "quarter": (1, 4, QUARTER),
    "week": (0, 53, WEEK),
    "hour": (0, 25, HOUR),
    "minute": (0, 59, _words("minute min mn mi mm minuto")),
    "second": (0, 60, _words("second sec ss sekunde")),
    "clock": (0, 240_000, frozenset()),  # 24:00:00 as one number
}
NAME_FILLER = _words(
    "number num nbr no nr name ending end beginning start calendar fiscal iso epi mmwr utc gmt lst local "
    "settlement delivery trading decimal nth"
)
PERIOD = _words("period periode periodo perioden fiscper interval slot")
CLOCK = _words("time zeit uhrzeit tijd start from von hhmm") | PERIOD | HOUR
ANY_PART = CLOCK.union(*(names for *_, names in PARTS.values()))
DATE = _words(
    "date datetime timestamp datum fecha zeitstempel zeitpunkt time zeit unix epoch ts dt yyyymmdd yyyymm"
)
TIME = DATE | PERIOD | WEEK | QUARTER | _words("ds year jahr annee ano anno jaar month monat day tag")
COUNTER = _words("t step timestep index idx no nr row column unnamed rownames instant record")

SERIES = _words("unique_id series_id item_id")
CODE = _words("code zip postcode plz fips sku")
KEY = CODE | _words(
    "id key nbr nr no number series store shop item product article dept department "
    "station site sensor meter device ticker symbol country region state city zone location name "
    "filiale artikel category family type entity"
)
