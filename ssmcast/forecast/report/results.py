"""What the report is made of: the tables that the run folder holds too."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.forecast.fitting import Fit
from ssmcast.forecast.origins import Flags
from ssmcast.forecast.shards.future import AnyFuture
from ssmcast.forecast.stages import Stages
from ssmcast.forecast.totals import ALL
from ssmcast.forecast.trial import Verdict

TOTAL = "Total"  # what people read for the sum of all series


@dataclass(frozen=True)
class Subjects(ABC):
    """The series that a report is about."""

    config: Config

    @property
    @abstractmethod
    def data(self) -> Dataset: ...

    @property
    @abstractmethod
    def stages(self) -> Stages: ...

    @property
    @abstractmethod
    def named(self) -> pd.DataFrame:
        """A row for each, with the columns of `naming`."""

    @property
    @abstractmethod
    def sizes(self) -> pd.Series:
        """Of each, for where no test gives one."""

    @property
    def totals(self) -> bool:
        """Whether some of the series are sums of others."""
        return self.stages.options.totals

    @cached_property
    def slow(self) -> Flags:
        """Which of `series` are slow movers. They get their mean, whose MAE exceeds a useless zero's."""
        targets = pd.Index(self.data.layout.targets).get_indexer(self.series["target"])
        return self._slow_targets()[self.series["place"], targets]

    def _slow_targets(self) -> Flags:
        return self.stages.slow(self.data, self.data.lengths)

    @property
    def naming(self) -> list[str]:
        """The columns that say, in any of the tables, which series a row is of."""
        return ["unique_id", "target"] if self.data.series.ids else ["target"]

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row for each id and target: its `name` for people, its `unit`, and its `place` among the ids."""
        source, rows = self.data.series, self.named[self.naming].reset_index(drop=True)
        names, places = rows["target"], 0
        if source.ids:
            places, whole = pd.Index(source.ids).get_indexer(rows["unique_id"]), [ALL] * len(source.keys)
            names = rows["unique_id"].replace("/".join(whole), TOTAL) if self.totals else rows["unique_id"]
            names = names + ": " + rows["target"] if len(self.data.layout.targets) > 1 else names
        units = {target: source.units.get(target, "") for target in self.data.layout.targets}
        return rows.assign(name=names, unit=rows["target"].map(units), place=places)


@dataclass(frozen=True)
class Forecasts(Subjects):
    """A table's future. `forecast` and `effects` have a block of `pred_len` rows for each of `series`."""

    future: AnyFuture

    @property
    def data(self) -> Dataset:
        return self.future.data

    @property
    def stages(self) -> Stages:
        return self.future.stages

    def _slow_targets(self) -> Flags:
        return self.future.slow

    @property
    def named(self) -> pd.DataFrame:
        return self.forecast.iloc[:: self.config.pred_len]

    @cached_property
    def sizes(self) -> pd.Series:
        return pd.Series(abs(self.forecast["forecast"].to_numpy()).reshape(len(self.series), -1).mean(axis=1))

    @cached_property
    def forecast(self) -> pd.DataFrame:
        return self.future.table(self.config.levels)

    @cached_property
    def effects(self) -> pd.DataFrame:
        return self.future.effects()

    @cached_property
    def unusual(self) -> pd.DataFrame | None:
        return self.future.unusual()


About = TypeVar("About", bound=Subjects)


@dataclass(frozen=True)
class Results(Generic[About]):
    """The series that are forecast, and how that procedure did on their past."""

    ahead: About
    tested: Verdict
    metrics: dict[str, Any]  # as in metrics.json
    findings: list[str]
    missing: list[str]  # the findings on models that could not take part

    @staticmethod
    def of(fit: Fit) -> "Results[Forecasts]":
        chosen = fit.selection
        ahead = Forecasts(chosen.predictor.fitted.config, chosen.future)
        return Results(ahead, chosen.verdict, chosen.metrics, fit.findings, fit.missing)

    @property
    def test(self) -> str:
        """How a sentence on the test begins."""
        return "In a test on the newest rows"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`ahead.series` with their scores, which are blank for one that was not tested."""
        tested, naming = self.tested.scores, self.ahead.naming
        scores = self.ahead.series.merge(tested[[*naming, *tested.select_dtypes("float")]], "left", naming)
        # Where the rule made no error at all there is no ratio, and any error loses.
        loses = (scores["relative_mae"] > 1) | (scores["relative_mae"].isna() & (scores["mae"] > 0))
        return scores.assign(
            size=scores["size"].fillna(self.ahead.sizes),
            relative_mae=scores["relative_mae"].mask(self.ahead.slow),
            loses=loses & ~self.ahead.slow,
            slow=self.ahead.slow,
        )
