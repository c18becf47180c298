"""Numbers as people write them: 1.234,5  $1,200  (35)  12%  1.2M  7 kWh."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from ssmcast.data_provider.tables import vocabulary

_SPACES = " '\u2019\u00a0\u202f\u2009"
CELL = re.compile(
    r"^(?P<before>[^\d.,]{0,8}(?:\. -?)?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{_SPACES}]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(?P<after>\D.{0,11})?$",
    re.ASCII,
)
CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₱₦₴円元원]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN"
    r"|kr\.?|R[sp]\.?|Fr\.|S/|zł|Kč)"
)
_BEFORE = re.compile(rf"[<>~=\"']*[-+(]?(?P<unit>{CURRENCY})?[-+(]?")
_AFTER = re.compile(
    r"(?P<scale>[KMBTk]|bn|mn|Mio\.?|Mrd\.?)?-?\)?"
    rf"(?P<unit>{CURRENCY}|%| (?:[^\W\d]|°)[\w/°]*|°\w?|[kMG]?Wh?|kg|[mck]m|[CD]R)??\)?"
    r"(?P<flag>(?!^ s$) [bcdefnprsuz]{1,3}| ?\*+| ?[(\[][a-zA-Z][)\]]| [EPR]|\")?"  # provisional, estimated
)
_MINUS = str.maketrans("\u2212\u2013", "--", "\u200e\u200f")  # and no marks of direction
_SCALES = {"k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9, "t": 12}
_NO_VALUE = re.compile(r"#[A-Z/0]+[!?]?|: ?[a-z]+")
_YEAR = r"(?:1[89]|2[01])\d\d"
_PERIOD = re.compile(rf"{_YEAR} (?!m[23]$)[a-zA-Z]+\d\d?")  # 2020 Q1 has no unit, as 2020 m3 has
_MONTH = re.compile(rf"{_YEAR} ([^\W\d]{{3,}})|0?([0-5]?\d)\.{_YEAR}")  # 2020 Mai, 05.2020; or amounts
PLAIN = re.compile(rf"(?!0?\d\d?\.{_YEAR}$)[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED, _EXPONENT = r"[1-9]\d{0,2}(?:[%s]\d{3})+", r"(?:[eE][-+]?\d+)?"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"
STYLES = {  # the digits under each decimal mark
    ".": re.compile(rf"^(?:\d*|{_GROUPED % f',{_SPACES}'}|{_LAKHS})(?:\.\d*)?{_EXPONENT}$"),
    ",": re.compile(rf"^(?:\d*|{_GROUPED % f'.{_SPACES}'})(?:,\d*)?{_EXPONENT}$"),
}


class Affix(NamedTuple):
    sign: float
    exponent: int
    unit: str


def is_number(text: str) -> bool:
    return bool(PLAIN.fullmatch(text) or fitting_marks(text))


def mostly_numbers(texts: list[str]) -> bool:
    """Each distinct text counts once, so that an unknown word for 'missing' cannot outvote the numbers."""
    texts = [text for text in set(texts) if not is_missing(text)]
    months = [found.groups() for found in map(_MONTH.fullmatch, texts) if found]
    if len(set(months)) > 1 and len(months) > 0.8 * len(texts):  # a unit would stay the same
        return False
    return 2 * sum(map(is_number, texts)) >= len(texts)


def fitting_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    cell = CELL.match(text) if len(text) < 100 and not _PERIOD.fullmatch(text) else None
    if not cell or affix(cell["before"], cell["after"] or "") is None:
        return []
    return [mark for mark, style in STYLES.items() if style.match(cell["digits"])]


@lru_cache(maxsize=1024)
def affix(before: str, after: str) -> Affix | None:
    """What the text around the digits stands for; None if it is no part of a number."""
    before, after = (unicodedata.normalize("NFKC", side).translate(_MINUS) for side in (before, after))
    after = re.sub(r" +(?=[-)%]|(?:[MB]|bn|Mio\.?|Mrd\.?)$)", "", re.sub(f" +(?={CURRENCY})", "", after))
    after = re.sub(r"^[.,]--?(?=$| ?\D)", "", after)  # 20,- has no cents
    after = after.upper() if after in ("m", "b") and re.search(CURRENCY, before) else after
    left, right = _BEFORE.fullmatch(before.replace(" ", "")), _AFTER.fullmatch(after)
    if not left or not right or ("(" in before and ")" not in after):
        return None
    negative = "-" in before or "(" in before or "-" in after
    scale = _SCALES.get((right["scale"] or "").lower().rstrip("."), 0)
    unit = (left["unit"] or right["unit"] or "").strip()
    return None if vocabulary.fold(unit) in vocabulary.MONTHS else Affix(-1 if negative else 1, scale, unit)


def is_missing(cell: str) -> bool:
    """A word for 'missing', a spreadsheet's error, or Eurostat's colon with a flag."""
    return cell.lower() in vocabulary.MISSING or bool(_NO_VALUE.fullmatch(cell))
