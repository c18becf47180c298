"""What each column is for. A run stores this, and arranges any later table by it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ssmcast.config.schema import Config, Count
from ssmcast.data_provider.cycles import find_cycles
from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.series import SeriesSet, last_observed
from ssmcast.data_provider.tables import ReadOptions
from ssmcast.errors import InputError, listed, unknown

MAX_CATEGORIES = 50


@dataclass(frozen=True)
class Layout:
    past: list[str]  # inputs that are not forecast
    targets: list[str]
    future: dict[str, list[str] | None]  # known ahead: the categories of text or a flag; None for numbers
    ids: list[str] | None
    frequency: Frequency
    season: Count
    cycles: tuple[Count, ...]
    marks: str | None  # TSLib's letter for the calendar marks
    reading: ReadOptions

    @property
    def inputs(self) -> list[str]:
        return self.past + self.targets

    @property
    def target_columns(self) -> slice:
        return slice(len(self.past), len(self.inputs))

    @property
    def n_future(self) -> int:
        return sum(1 if categories is None else len(categories) for categories in self.future.values())

    @property
    def n_ids(self) -> int:
        return len(self.ids or [None]) * len(self.targets)

    def arrange(self, series: SeriesSet) -> NDArray[np.float64]:
        """`[rows, c + f]`: past inputs, targets, then known-future columns, with text as one-hot columns."""
        series = spelled_as(series, [*self.inputs, *self.future])
        place = {name: index for index, name in enumerate(series.columns)}
        for name in (*self.inputs, *self.future):
            if name not in place and not (name in series.labels and self.future.get(name)):
                raise InputError(
                    f"The table has no column of numbers named '{name}', which the run was trained with. "
                    f"It has: {listed(series.columns)}. Add or rename it, or train again without it."
                )
        parts: list[np.ndarray] = [series.values[:, [place[name] for name in self.inputs]]]
        for name, categories in self.future.items():
            if categories is None:
                parts.append(series.values[:, [place[name]]])
            else:  # a blank is a category too: most days have no holiday's name
                parts.append(_indicators(series, name, categories))
        return np.hstack(parts, dtype=np.float64)


def choose_layout(
    series: SeriesSet, config: Config, describing: Sequence[str] = ()
) -> tuple[Layout, list[str]]:
    """The layout that a config asks for, and notes on the columns that it skips.

    Columns `describing` the series are neither inputs nor targets.
    """
    names = [*series.columns, *series.labels]
    target, future = (
        [
            name if place < 0 else names[place]
            for name, place in zip(given, match_names(given, names), strict=True)
        ]
        for given in (config.data.target, config.data.future)
    )
    data = replace(config.data, target=target, future=future)
    for name in (*data.target, *data.future):
        if name not in (*series.columns, *series.labels):
            raise unknown("column", name, (*series.columns, *series.labels))
    for name in data.target:
        if name in series.labels:
            raise InputError(f"The column '{name}' holds text. Choose a column of numbers as the target.")
        if name in data.future:
            raise InputError(f"The column '{name}' cannot be both a target and known ahead. Choose one.")
    numeric = [name for name in series.columns if name not in data.future]
    numeric = [name for name in numeric if name in data.target or name not in describing]
    alive = _live_columns(series, numeric, keep=data.target)
    live = _without_attributes(series, alive, keep=data.target)
    if not live:
        raise InputError(
            "No column of numbers is left to forecast. See `ssmcast inspect` for how it was read."
        )
    named = list(dict.fromkeys(data.target)) or ["OT" if "OT" in live else live[-1]]
    targets = sorted(live, key=data.target.__contains__) if config.features == "M" else named  # named last
    marks = data.marks or series.frequency.letter
    searched = config.protocol.searches_cycles or not series.frequency.cycles
    layout = Layout(
        past=[name for name in live if name not in targets] if config.features == "MS" else [],
        targets=targets,
        future={name: _categories(series, name) for name in data.future},
        ids=series.ids,
        frequency=series.frequency,
        season=data.season or series.frequency.season,
        cycles=find_cycles(series, targets) if searched else series.frequency.cycles,
        marks=marks if series.frequency.dated and "none" not in (marks, config.embed) else None,
        reading=series.reading,
    )
    skipped = {
        "Skipped as empty or long dead": [name for name in numeric if name not in alive],
        "Not forecast, as constant within every series": [name for name in alive if name not in live],
    }
    return layout, [f"{why}: {listed(map(repr, names))}." for why, names in skipped.items() if names]


def spelled_as(series: SeriesSet, wanted: list[str]) -> SeriesSet:
    """With each column that only looks like one of `wanted` under that name."""
    names = [*series.columns, *series.labels]
    new = {
        names[place]: name
        for name, place in zip(wanted, match_names(wanted, names), strict=True)
        if place >= 0
    }
    labels = {new.get(name, name): cells for name, cells in series.labels.items()}
    return replace(series, columns=[new.get(name, name) for name in series.columns], labels=labels)


def _live_columns(series: SeriesSet, names: list[str], keep: list[str]) -> list[str]:
    """A column is dead once it has been blank in every series for the last tenth of the rows, or more."""
    ends = last_observed(~np.isnan(series.values), series.bounds)
    ends = ends[:, np.isin(series.columns, names)]
    series_end = ends.max(axis=1, keepdims=True, initial=0)
    patience = np.maximum(series_end / 10, max(2 * series.frequency.season, 24))
    alive = ((ends > 0) & (series_end - ends <= patience)).any(axis=0)
    for name, filled in zip(names, ends.max(axis=0), strict=True):
        if name in keep and not filled:
            raise InputError(f"The column '{name}' is empty. Choose another target.")
    return [name for name, is_alive in zip(names, alive, strict=True) if is_alive or name in keep]


def _without_attributes(series: SeriesSet, names: list[str], keep: list[str]) -> list[str]:
    """A number that never changes within a panel's series, such as a shop's area, only describes them."""
    if len(series.ids or ()) < 2 or len(names) < 2:
        return names
    values, starts = series.values[:, [series.columns.index(name) for name in names]], series.bounds[:-1]
    varies = np.any(np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts), axis=0)
    return [name for name, does in zip(names, np.ravel(varies), strict=True) if does or name in keep] or names


def _categories(series: SeriesSet, name: str) -> list[str] | None:
    """Numbers have none, but for a flag: one value, or blank."""
    if name in series.columns and pd.Series(series.values[:, series.columns.index(name)]).nunique() != 1:
        return None
    counts = Counter(label for label in _as_text(series, name) if label is not None)
    return sorted(label for label, _ in counts.most_common(MAX_CATEGORIES))


def _indicators(series: SeriesSet, name: str, categories: list[str]) -> NDArray[np.bool_]:
    labels = _as_text(series, name)
    matches = labels[:, None] == np.array(categories, dtype=object)
    if not (series.is_shard or matches.any()) and (found := {label for label in labels if label is not None}):
        raise InputError(
            f"The column '{name}' holds {listed(sorted(found), 5)}, but the run knows it as "
            f"{listed(categories, 5)}. Spell the values as in training, or train again."
        )
    return matches


def _as_text(series: SeriesSet, name: str) -> np.ndarray:
    """In lower case, as a spreadsheet turns True into TRUE."""
    cells = series.labels[name] if name in series.labels else series.values[:, series.columns.index(name)]
    places, values = pd.factorize(cells)
    spelled = [value.casefold() if isinstance(value, str) else f"{value:g}" for value in values]
    return np.array([*spelled, None], dtype=object)[places]  # a blank's place is -1
