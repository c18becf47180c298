"""`ssmcast.backtest`, and what it returns."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.sources import read_options
from ssmcast.data_provider.tables.read import naming
from ssmcast.data_provider.tables.summary import describe
from ssmcast.data_provider.timetable import Timetable
from ssmcast.errors import listed
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.exp.engine.progress import tracked
from ssmcast.exp.runs import folder
from ssmcast.exp.runs.folder import Run
from ssmcast.forecast.backtesting.record import Record
from ssmcast.forecast.backtesting.replay import Replay
from ssmcast.forecast.backtesting.schedule import Schedule
from ssmcast.forecast.forecaster import Forecaster, config_for
from ssmcast.forecast.frames import Frame, FrameKind, Table, with_typed_ids
from ssmcast.forecast.report.backtest import BacktestResults, render_backtest
from ssmcast.forecast.report.standards import comparable_metrics
from ssmcast.forecast.table_files import Format, encoded, file_name
from ssmcast.memory import FOR_A_TABLE, memory_errors

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class BacktestResult:
    """The tables are frames of the library that the user's came from."""

    results: BacktestResults
    _kind: FrameKind
    _format: Format

    @cached_property
    def forecasts(self) -> Frame:
        """As backtest.csv."""
        return self._returned(self._record.forecasts)

    @cached_property
    def scores(self) -> Frame:
        """As scores.csv: a row for each series and target."""
        return self._returned(self._record.by_series)

    @cached_property
    def by_step(self) -> Frame:
        return self._returned(self._record.by_step)

    @cached_property
    def by_cutoff(self) -> Frame:
        return self._returned(self._record.by_cutoff)

    @property
    def metrics(self) -> dict[str, Any]:
        """As metrics.json."""
        return comparable_metrics(self.results)

    @property
    def findings(self) -> list[str]:
        return self.results.findings

    def save(self, path: str | Path | None = None) -> Path:
        """Writes the tables, metrics.json and report.html into a new folder; by default under runs/."""
        record, report = self._record, render_backtest(self.results)
        tables = (record.forecasts, record.by_series, record.by_step, record.by_cutoff)
        run = folder_for(record.config, path)
        with run.all_or_nothing():
            for name, table in zip(folder.BACKTEST_TABLES, tables, strict=True):
                content = encoded(with_typed_ids(table, record.data.series), self._format)
                run.write(file_name(name, self._format), content)
            run.write(folder.REPORT, report)
            run.write_json(folder.METRICS, self.metrics)
        return run.path

    @property
    def _record(self) -> Record:
        return self.results.ahead.record

    def _returned(self, table: pd.DataFrame) -> Frame:
        return self._kind.returned(table, self._record.data.series)


def backtest(
    table: Table,
    horizon: int,
    cutoffs: int | Sequence[Any] = 5,
    *,
    step: int | None = None,
    refit: bool = False,
    **options: Any,
) -> BacktestResult:
    """Forecasts from each cutoff as if the table ended there. The `options` are those of `Forecaster`.

    `cutoffs` are times, or a number of them that lie `step` apart, by default a horizon. The models are
    fitted at the first, or with `refit` at each.
    """
    asked = Forecaster(horizon, **options)
    config, device = config_for(asked.config, table), choose_device(asked.config.device)
    schedule = Schedule.of(cutoffs, step, config.pred_len)
    with memory_errors(FOR_A_TABLE), usual_modes(device):
        timetable = Timetable.read(table, read_options(config.data.read), config.data.future)
        with naming(table):
            whole = timetable.whole()
        layout, skipped = choose_layout(whole, config, asked.options.describing)
        positions = schedule.positions(timetable, Dataset.arrange(whole, layout), config.pred_len)
        for line in describe(whole):
            logger.info("%s", line)

        replay = Replay(timetable, config, asked.options, asked.cluster, refit)
        made = [
            one
            for cutoff in tracked(positions, len(positions), "Cutoffs")
            for one in replay.forecasts(cutoff)
        ]
        assert replay.predictor
        if replay.frequency != whole.frequency:
            whole = timetable.whole(replay.frequency)
        record = Record.of(made, whole, replay.predictor, config)
        findings = [*replay.missing, *whole.findings, *skipped, *replay.skipped]
        findings += record.unforeseen() + _hindsight(config.data.future)
        for finding in findings:
            logger.warning("%s", finding)
        results = BacktestResults.of_record(record, replay.predictor, refit, findings, replay.missing)
    return BacktestResult(results, FrameKind.of(table), asked.format)


def folder_for(config: Config, path: str | Path | None) -> Run:
    """Which is not made yet. A default name tells it from a run's."""
    model = config.model | {"name": f"backtest_{config.model_name}"}
    return Run.for_config(replace(config, model=model, out=None if path is None else str(path)))


def _hindsight(future: list[str]) -> list[str]:
    return [
        f"Each forecast knew the real values of {listed(map(repr, future))} over its horizon. If those would "
        "have been forecasts themselves, as weather is, expect larger errors than these."
    ] * bool(future)
