"""Names come back as typed, and are matched loosely only where that merges nothing."""

import pytest

from ssmcast.data_provider.names import match_names


@pytest.mark.parametrize(
    ("names", "known", "places"),
    [
        (["Tile 5㎡ ½ pack™", "b"], ["b", "Tile 5m2 1\u20442 packTM"], [1, 0]),
        (["Box 10²", "Box 102"], ["Box 102"], [-1, 0]),
        (["Zoe\u0301", "Sales\n(EUR)", "A /x"], ["A/x", "Zoé", "Sales (EUR)"], [1, 2, 0]),
        (["m²", "m₂"], ["m2"], [-1, -1]),
        (["north"], ["North"], [-1]),
    ],
)
def test_names_are_matched_to_those_of_a_run(names, known, places):
    assert match_names(names, known) == places
