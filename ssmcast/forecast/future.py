"""A table's future, and each of the tables that can be made of it without running a model again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.exp.engine.backtest import Backtest
from ssmcast.exp.engine.intervals import Intervals, band
from ssmcast.forecast import paths, tables
from ssmcast.forecast.correlation import StepCorrelation
from ssmcast.forecast.distribution import Restorer, places
from ssmcast.forecast.effects.estimate import BASE
from ssmcast.forecast.origins import Flags
from ssmcast.forecast.outlook import Outlook
from ssmcast.forecast.stages import Stages

Parts = list[tuple[Backtest, Intervals]]  # the rows of each model that took part, and their bands


@dataclass(frozen=True)
class Future:
    restorer: Restorer
    run_models: Callable[[], Parts]  # called when the first table is asked for
    findings: list[str]
    _latest: dict[tuple[float, ...], Outlook] = field(default_factory=dict)

    @cached_property
    def parts(self) -> Parts:
        return self.run_models()

    @property
    def data(self) -> Dataset:
        return self.restorer.history.real

    @property
    def stages(self) -> Stages:
        return self.restorer.stages

    @property
    def slow(self) -> Flags:
        """`[series, targets]`: the slow movers."""
        return self.restorer.history.slow

    def outlook(self, levels: Sequence[float]) -> Outlook:
        if (key := tuple(levels)) not in self._latest:
            self._latest.clear()
            self._latest[key] = self.restorer.outlook(self.parts, levels)
        return self._latest[key]

    def table(self, levels: Sequence[float]) -> pd.DataFrame:
        """As forecast.csv."""
        outlook = self.outlook(levels)
        return tables.ahead(
            outlook, self.data, {"forecast": outlook.forecast} | tables.bands(outlook, levels)
        )

    def effects(self) -> pd.DataFrame:
        """As effects.csv. What the later stages change, such as rounding and bounds, counts as `base`."""
        outlook, restorer = self._any_outlook(), self.restorer
        rows = Backtest.joined([rows for rows, _ in self.parts])
        parts = restorer.history.estimate.explain(restorer.without_effects(rows), *places(rows))
        parts = {name: values for name, values in parts.items() if name != BASE}
        unmodelled = self.slow[outlook.series, outlook.target, None]
        parts = {name: np.where(unmodelled, 0, values) for name, values in parts.items()}
        base = outlook.forecast - sum(parts.values())
        return tables.ahead(outlook, self.data, {"forecast": outlook.forecast, BASE: base} | parts)

    def sums(self, steps: int, levels: Sequence[float]) -> pd.DataFrame:
        """As sums.csv."""
        probabilities = np.unique([band(level) for level in levels])
        outlook = self._any_outlook()
        summed = paths.sum_over(outlook, self.data, self._correlation(), steps, probabilities)
        return tables.sums(summed, self.data, steps, levels)

    def samples(self, count: int, seed: int) -> pd.DataFrame:
        outlook = self._any_outlook()
        return tables.samples(
            outlook, self.data, paths.sample(outlook, self.data, self._correlation(), count, seed)
        )

    def unusual(self) -> pd.DataFrame | None:
        """As unusual.csv, if the history was screened."""
        screened = self.restorer.history.screened
        return screened.table(self.restorer.history.with_effects) if screened else None

    def _any_outlook(self) -> Outlook:
        """At the fixed probabilities alone, whichever levels were asked for last."""
        outlook = next(iter(self._latest.values()), None) or self.outlook(())
        fixed = np.isin(outlook.probabilities, paths.PROBABILITIES.round(9))
        return replace(
            outlook, quantiles=outlook.quantiles[..., fixed], probabilities=outlook.probabilities[fixed]
        )

    def _correlation(self) -> StepCorrelation:
        return self.restorer.stages.correlation or StepCorrelation.unknown(self.data)
