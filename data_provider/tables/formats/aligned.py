"""Cells from the text that database clients and shells print: columns in line below their names."""

import re
from itertools import pairwise

import pyarrow.compute as pc

from ssmcast.data_provider.tables.cells import Cells, as_text, matches, text_cells
from ssmcast.data_provider.tables.sheet import Sheet

RULER = re.compile(r" *-+( +-+)+\s*")


def cut_along(ruler: str, raw: bytes) -> Sheet | None:
    """The `ruler` has a word or a run of dashes for each column. None if the rows are not in line."""
    lines = text_cells(raw.decode().splitlines())
    lines = pc.replace_substring_regex(lines, r"^[- ]+$|^# .*|^\(\d+ \D+\)$|^Completion time: .*", "")
    starts = [word.start() for word in re.finditer(r"\S+", ruler)]
    cuts = [_blank_before(start, lines) for start in starts[1:]]
    if any(cut <= start for cut, start in zip(cuts, starts, strict=False)):
        return None
    bounds = pairwise([0, *cuts, len(raw)])
    return Sheet([as_text(pc.utf8_slice_codeunits(lines, start, end)) for start, end in bounds], {})


def _blank_before(place: int, lines: Cells) -> int:
    """Numbers that are set flush right may begin before their name does."""
    while place and matches(pc.utf8_slice_codeunits(lines, place - 1, place), r"\S").any():
        place -= 1
    return place
