"""Numbers and lengths of time as a person would write them."""

import math
import unicodedata

from ssmcast.data_provider.frequency import DURATIONS, MONTHS, Frequency

DIGITS = 3  # an error is known no better than this
PLAIN_RANGE = (1e-4, 1e15)  # beyond, zeros are too many to count


def affixes(unit: str) -> tuple[str, str]:
    """What stands before and after a number: $5, 5%, 5 kWh."""
    if any(unicodedata.category(letter) == "Sc" for letter in unit):
        return unit, ""
    return "", unit if unit in ("", "%") else f" {unit}"


def error_unit(unit: str) -> str:
    """A share of 30% that is off by 2 is not off by 2%."""
    return "points" if unit == "%" else unit


def amount(value: float, unit: str) -> str:
    """Of a value that is not negative."""
    text = f"{value:.{DIGITS}g}"
    if PLAIN_RANGE[0] <= value < PLAIN_RANGE[1]:
        decimals = max(DIGITS - 1 - math.floor(math.log10(float(text))), 0)
        text = f"{float(text):,.{decimals}f}"
    before, after = affixes(unit)
    return before + text + after


def percent(share: float) -> str:
    if math.isinf(share):
        return "∞"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 else f"{share:,.0%}"


def counted(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"


def span(steps: int, frequency: Frequency) -> str:
    """14 days, or 24 hours for 96 steps of 15 minutes. Steps that leave out nights or weekends stay steps."""
    if frequency.unit in MONTHS and len(frequency.days) == 1:
        return counted(steps * frequency.units_per_step, frequency.unit)
    if frequency.unit not in DURATIONS or frequency.weekdays or frequency.times:
        return counted(steps, "steps")
    length, longest = steps * frequency.duration, max(DURATIONS[frequency.unit], DURATIONS["hours"])
    unit = next(name for name, size in DURATIONS.items() if size <= longest and length % size == 0)
    return counted(length // DURATIONS[unit], unit)
