"""Names are kept as typed. This is how two spellings of one are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# Control characters, soft hyphens, zero-width spaces, marks of direction and byte-order marks.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # from the full-width forms of ASCII


def as_seen(name: str) -> str:
    """The same for all spellings that look the same on a screen."""
    if name.isascii() and name.isprintable() and "  " not in name:
        return name.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name).translate(_NARROW)).split())


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Each name's place among `known`, or -1. No two different names get one place.

    A name that is not known as typed may take the place of a look-alike, if neither has a rival.
    """
    exact = {name: place for place, name in enumerate(known)}
    wanted = {name: _loosely(name) for name in set(names) - exact.keys()}
    free = {name: _loosely(name) for name in exact.keys() - set(names)} if wanted else {}
    seekers, offers = Counter(wanted.values()), Counter(free.values())
    alike = {form: exact[name] for name, form in free.items() if seekers[form] == offers[form] == 1}
    return [exact[name] if name in exact else alike.get(wanted[name], -1) for name in names]


def _loosely(name: str) -> str:
    """Also takes m² for m2, and ignores the spaces around the parts of a joined id."""
    return "/".join(map(as_seen, unicodedata.normalize("NFKC", name).split("/")))
