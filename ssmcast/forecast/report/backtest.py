"""The report of `ssmcast backtest`: that of a forecast, with errors by step and by cutoff."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.data_provider.dataset import Dataset
from ssmcast.exp.engine.blend import Blend
from ssmcast.forecast.backtesting.record import Record
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.report import figures
from ssmcast.forecast.report.amounts import amount, counted, error_unit, percent, span
from ssmcast.forecast.report.backtest_charts import MOST_MARKS, BacktestCharts, errors_chart
from ssmcast.forecast.report.charts import shown_times
from ssmcast.forecast.report.page import render_page
from ssmcast.forecast.report.results import Results, Subjects
from ssmcast.forecast.report.standards import coverage_tone
from ssmcast.forecast.stages import Stages
from ssmcast.forecast.trial import Verdict


@dataclass(frozen=True)
class Tested(Subjects):
    """Every series of the table, as any may have been forecast from some cutoff."""

    record: Record
    latest: Stages

    @property
    def data(self) -> Dataset:
        return self.record.data

    @property
    def stages(self) -> Stages:
        return self.latest

    @property
    def named(self) -> pd.DataFrame:
        parts = [self.data.series.ids or [""], self.data.layout.targets]
        return pd.MultiIndex.from_product(parts, names=["unique_id", "target"]).to_frame(index=False)

    @cached_property
    def sizes(self) -> pd.Series:
        return pd.Series(np.abs(self.record.judge.scaler.mean).ravel())


@dataclass(frozen=True)
class BacktestResults(Results[Tested]):
    refit: bool

    @classmethod
    def of_record(
        cls, record: Record, latest: Predictor, refit: bool, findings: list[str], missing: list[str]
    ) -> "BacktestResults":
        config, reach = record.config, int(record.by_step["step"].max())
        metrics = record.judge.metrics(record.outlook, config.levels)
        blend = latest.fitted.network
        assert isinstance(blend, Blend)
        metrics |= {"weights": blend.mean_weights()}
        untested = [f"Only {reach} of the {config.pred_len} steps had values to be scored by."]
        tested = Verdict(metrics, record.forecasts, record.by_series, untested * (reach < config.pred_len))
        subjects = Tested(config, record, latest.stages)
        return cls(subjects, tested, metrics, findings, missing, refit)

    @property
    def test(self) -> str:
        return f"Over {counted(len(self.ahead.record.cutoffs), 'cutoffs')}"


def render_backtest(results: BacktestResults) -> str:
    record, frequency = results.ahead.record, results.ahead.data.series.frequency
    times, time_axis = shown_times(frequency.stamps(record.cutoffs))
    unit = results.ahead.series["unit"][0] if len(record.data.layout.targets) == 1 else None
    by_step, by_cutoff = _pooled(record.by_step, "step"), _pooled(record.by_cutoff, "cutoff")
    scored, level = shown_times(by_cutoff.index)[0], min(record.config.levels)
    marks = figures.unit_marks("%" if unit is None else error_unit(unit))
    steps_axis = {"type": "linear", "title": {"text": "Steps ahead"}, "tickformat": "d"}
    summaries = {
        "steps": errors_chart(by_step.index.tolist(), by_step, {"xaxis": steps_axis, "yaxis": marks}),
        "cutoffs": errors_chart(scored, by_cutoff, {"xaxis": time_axis, "yaxis": marks}),
    }
    return render_page(
        results,
        "backtest.html",
        "Backtest",
        lambda rows, history: BacktestCharts(record, results.ahead.series.loc[rows], history),
        summaries,
        scope=f"{span(record.config.pred_len, frequency)} ahead of {counted(len(times), 'cutoffs')}: "
        f"{times[0]}{f' to {times[-1]}' * (len(times) > 1)}.",
        refit=results.refit,
        overlap=bool((np.diff(record.cutoffs) < record.config.pred_len).any()),
        marked=len(times) <= MOST_MARKS,
        one_target=unit is not None,
        level=level,
        cutoffs=[
            _row(time, one, unit, level) for time, (_, one) in zip(scored, by_cutoff.iterrows(), strict=True)
        ],
    )


def _pooled(scores: pd.DataFrame, key: str) -> pd.DataFrame:
    """A row for each value of `key`. Several targets' errors are in percent of the rule's usual one."""
    if scores["target"].nunique() > 1:
        usual = scores.groupby("target")[f"mae_{baselines().seasonal}"].transform("mean")
        errors = scores.filter(regex="^mae").div(usual.where(usual > 0), axis="index") * 100
        scores = scores.assign(**errors)
    return scores.groupby(key).mean(numeric_only=True)


def _row(time: object, scores: pd.Series, unit: str | None, level: float) -> dict[str, Any]:
    own, rule, share = scores["mae"], scores[f"mae_{baselines().seasonal}"], scores[f"coverage_{level:g}"]
    bias = amount(abs(scores["bias"]), error_unit(unit or ""))
    return {
        "time": time,
        "error": amount(own, error_unit(unit or "")),
        "bias": ("\N{MINUS SIGN}" if scores["bias"] < 0 else "+") + bias,
        "relative": percent(own / rule) if rule > 0 else "",
        "loses": own > rule,
        "coverage": percent(share),
        "narrow": coverage_tone(level, share) == "bad",
    }
