"""Gives a table and its new rows the same series and columns, or says why they cannot go together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.growing.compact import bounds_of, series_type
from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Floats, places_of, text_cells
from ssmcast.data_provider.tables.formats.frames import spell
from ssmcast.data_provider.tables.ids import natural_order
from ssmcast.data_provider.tables.observations import Observations
from ssmcast.data_provider.tables.reading import quote
from ssmcast.errors import InputError


def require_like_times(old: Observations, new: Observations) -> None:
    if old.times.dated != new.times.dated:
        kinds = ["dates", "step numbers"][:: 1 if old.times.dated else -1]
        raise InputError(f"The earlier rows have {kinds[0]}, and these have {kinds[1]}. Check --time.")
    if (old.times.offsets is None) != (new.times.offsets is None):
        have = (
            "have no time zone, and these do"
            if old.times.offsets is None
            else "have a time zone, and these don't"
        )
        raise InputError(f"The times of the earlier rows {have}. Write them as before.")


def with_all_series(old: Observations, new: Observations) -> tuple[Observations, Observations]:
    """In the order in which the reader would list them."""
    if len(old.keys) != len(new.keys):
        remedy = (
            "Add those columns, or name them with --id." if old.keys else "Pass --id none, if they are one."
        )
        raise InputError(
            f"The earlier rows name their series in {quote(old.keys) or 'no column'}, and these in "
            f"{quote(new.keys) or 'none'}. {remedy}"
        )
    if old.ids is None or new.ids is None:
        return old, new
    places = np.array(match_names(new.ids, old.ids))
    if len(joining := np.flatnonzero(places < 0)):
        limits.check("series", len(old.ids) + len(joining))
        places[joining] = len(old.ids) + np.arange(len(joining))
        order = natural_order(old.ids + [new.ids[one] for one in joining])

        def joined(earlier: list[str], later: list[str]) -> list[str]:
            return np.append(np.array(earlier, object), np.array(later, object)[joining])[order].tolist()

        keys = dict(zip(old.keys, map(joined, old.keys.values(), new.keys.values()), strict=True))
        ranks = order.argsort()
        renumbered = ranks[: len(old.ids)].astype(series_type(ids := joined(old.ids, new.ids)))
        old = replace(old, series=renumbered.repeat(np.diff(bounds_of(old))), ids=ids, keys=keys)
        places = ranks[places]
    series: Ints = places[new.series]
    return old, replace(new, series=series, ids=old.ids, keys=old.keys).take(series.argsort(kind="stable"))


def with_same_columns(
    old: Observations, new: Observations, needed: Sequence[str]
) -> tuple[Observations, Observations]:
    """Those of the old rows, blank where the new lack them. The new rows' `names` are those that they had."""
    given = {
        own: new.names[place]
        for own, place in zip(old.names, places_of(old.names, new.names), strict=True)
        if place >= 0
    }
    lacking = [name for name in needed if name not in given]
    unknown = [name for name in new.names if name not in given.values()]
    if lacking and (unknown or len(lacking) == len(needed)):
        raise InputError(
            f"These rows have no column {quote(lacking)}. They have {quote(new.names, 8)}. Name the columns "
            "as before. To send only some, leave out every column that the earlier rows did not have."
        )
    blank = np.full(len(new.series), np.nan)
    cells: dict[str, Any] = {
        own: (new.numbers | new.labels).get(given.get(own, ""), blank) for own in old.names
    }
    for own in [own for own in old.numbers if not isinstance(cells[own], np.ndarray)]:
        if np.isnan(old.numbers[own]).all():  # an empty column passes for numbers
            others = {name: values for name, values in old.numbers.items() if name != own}
            old = replace(
                old,
                numbers=others,
                labels=old.labels | {own: _as_labels(old.numbers[own]).dictionary_encode()},
            )
        elif own in needed and (texts := cells[own].drop_null()[:1].to_pylist()):
            raise InputError(f"{quote(texts)} in column {quote([own])} is no number. Correct or remove it.")
        else:
            cells[own] = blank
    numbers = {own: cells[own] for own in old.numbers}
    labels = {own: _as_labels(cells[own]) for own in old.labels}
    return old, replace(new, numbers=numbers, labels=labels, names=list(given))


def _as_labels(cells: Floats | pa.ChunkedArray) -> pa.ChunkedArray:
    if not isinstance(cells, np.ndarray):
        return cells
    codes, values = pd.factorize(cells)
    return text_cells([*map(spell, values), None]).take(codes % (len(values) + 1))
