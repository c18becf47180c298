"""The error that the user can mend, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, key or value is at fault. The message names the cause and the remedy; the command exits 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the closest one as a suggestion."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return InputError(f"Unknown {kind} '{name}'. Did you mean '{by_lower_case[close[0]]}'?")
    return InputError(f"Unknown {kind} '{name}'. Choose from: {listed(names)}.")


def listed(names: Iterable[str], at_most: int = 30) -> str:
    names = list(names)
    return ", ".join(names[:at_most]) + (
        f" and {len(names) - at_most:,} more" if len(names) > at_most else ""
    )
