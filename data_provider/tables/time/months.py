"""Names of months and weekdays in any language, from Unicode's locale data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from itertools import product

from ssmcast.data_provider.tables.reading import quote
from ssmcast.data_provider.tables.time.spellings import KNOWN_WORDS
from ssmcast.data_provider.tables.vocabulary import MONTH_NAMES, MONTHS, TOTAL, fold
from ssmcast.errors import InputError

_WORD = re.compile(r"[^\d\s!-@\[-`{-~\u2013\u2019\u060c年月日]+")  # \w would split words at Indic vowel signs
_DATE = re.compile(r"\D*(\d\d?\D+)?(\d\d?\D+)?(\d\d|\d{4})(\D+\d\d?){0,2}\D*")
_TRIED_FIRST = ("de", "de_AT", "fr", "es", "it", "pt", "nl")  # loading all languages takes half a second
_MOST_WORDS = 30  # twelve months, seven weekdays and some more


def in_english(texts: Sequence[str], *, bare: bool = False, search: bool = True) -> Sequence[str]:
    """The texts, translated from the language that explains most of their words, if there is one.

    `bare` texts are names alone, without a day or year. `search` goes beyond the languages tried first.
    """
    dates = [text for text in texts if _WORD.search(text) and (bare or _DATE.fullmatch(text))]
    words = set(_WORD.findall(fold(" ".join(dates)))) - TOTAL
    whole = any(re.search(r"\d\D+\d{4}|\d{4}\D+\d|\d\D+\d\d$", text) for text in dates[:10])
    english = words <= KNOWN_WORDS or len(words & MONTHS.keys()) >= 12
    if english or len(words) > _MOST_WORDS or not (whole or bare or len(words) > 1):
        return texts
    found = [_explain(words, language) for language in _TRIED_FIRST]
    explained = any(
        words <= KNOWN_WORDS - MONTHS.keys() | each.keys() or len(set(each.values())) > 11 for each in found
    )
    if search and not explained and any(len(word.encode()) > 2 for word in words):
        found = [_explain(words, language) for language in _languages()]
    most = max(map(len, found))
    best, *rivals = (each for each in found if len(each) == most)
    if most <= len(words & MONTHS.keys()) or 2 * len(words & (KNOWN_WORDS | best.keys())) <= len(words):
        return texts
    for word in best:
        if len({each.get(word, "") for each in (best, *rivals)} - {""}) > 1:
            raise InputError(f"{quote(word)} is not the same month in all languages. Write it as a number.")
    # A weekday comes first and can be spelled like a month: mar, 5 mar.
    translated = (_WORD.sub(lambda word: best.get(word[0], word[0]), fold(text)) for text in texts)
    return [re.sub(r"^march\b(?=.*[a-z]{3})", "", text).strip() for text in translated]


def is_word_for(unit: str, name: str) -> bool:
    """Whether it means 'month', 'hour' or another such unit in any language."""
    from babel.units import format_unit

    ones = (fold(format_unit(1, f"duration-{unit}", locale=language)) for language in _languages())
    return any(one.endswith(f" {fold(name)}" if name.isascii() else fold(name)) for one in ones)


def _languages() -> list[str]:
    from babel.localedata import locale_identifiers

    return [name for name in locale_identifiers() if re.fullmatch(r"[a-z]+(_Latn|_Cyrl)?", name)]


def _explain(words: set[str], language: str) -> dict[str, str]:
    return {word: meaning for word, meaning in _dictionary(language).items() if word in words}


@cache
def _dictionary(language: str) -> dict[str, str]:
    """The English month for each name or beginning of one, and '' for the other words of a date."""
    from babel.dates import Locale, format_date

    locale, whole, begun = Locale.parse(language), defaultdict[str, set](set), defaultdict(set)
    names = [(month, format_date(date(2001, month, 1), "long", locale)) for month in range(1, 13)]
    names += [(3, "Mrz Maerz")] if language == "de" else []  # as spreadsheets write it
    for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
        names += [*locale.months[context][width].items(), (0, " ".join(locale.days[context][width].values()))]
    for month, name in names:
        for word in _WORD.findall(fold(name)):
            whole[word] |= {month} - {0}
            for length in range(3, len(word)) if month else ():
                begun[word[:length]].add(month)
    # A word that many months share is none of their names, like 'de' in 'de maig'.
    meanings = {word: whole[word] or begun[word] for word in whole | begun}
    clear = {word: months for word, months in meanings.items() if len(months) != 2}
    return {word: MONTH_NAMES[min(months) - 1] if len(months) == 1 else "" for word, months in clear.items()}
