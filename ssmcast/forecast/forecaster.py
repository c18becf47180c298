"""`ssmcast.Forecaster`: from a table to its future, with no settings but the horizon."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from ssmcast.config.presets import model_files, named_folders
from ssmcast.config.presets import options as choices
from ssmcast.config.schema import Config, Count, Horizon, Level, Seed
from ssmcast.data_provider.sources import read_options
from ssmcast.errors import InputError, unknown
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.exp.runs.folder import Run
from ssmcast.forecast.fitting import Fit
from ssmcast.forecast.frames import Frame, FrameKind, Table
from ssmcast.forecast.members import AUTO
from ssmcast.forecast.options import Options
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.report import notebook
from ssmcast.forecast.report.results import Forecasts
from ssmcast.forecast.saving import save_run
from ssmcast.forecast.shards.fitting import fitting, panel_of
from ssmcast.forecast.shards.future import AnyFuture, future_of
from ssmcast.forecast.shards.workers import Cluster
from ssmcast.forecast.stream import Stream
from ssmcast.forecast.table_files import Format
from ssmcast.memory import FOR_A_TABLE, memory_errors
from ssmcast.validation import parse

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

logger = logging.getLogger(__name__)
Levels: TypeAlias = float | Sequence[float]


class Forecaster:
    """The arguments are the options of `ssmcast forecast`; `reading` holds those of `read_table`.

    Each method that takes a `table` forecasts from its end, and without one from the table that was fitted.
    It returns a frame of that table's library, and of pandas for a path.
    """

    def __init__(
        self,
        horizon: int,
        *,
        target: str | Sequence[str] = (),
        future: str | Sequence[str] = (),
        level: Levels = (80, 95),
        model: str = AUTO,
        model_dir: str | Path | None = None,
        effort: str = "normal",
        holidays: str | None = None,
        static: str | Sequence[str] = (),
        ignore: Sequence[Any] = (),
        bounds: Sequence[float | None] | None = None,
        aim: str = "median",
        totals: bool = False,
        format: str = "csv",
        cluster: Cluster = None,
        seed: int = Config.seed,
        device: str = "auto",
        **reading: Any,
    ) -> None:
        folders = named_folders(model_dir)
        if model not in (known := (AUTO, *choices("model"), *model_files(folders))):
            raise unknown("model", model, known)
        read_options(reading)
        settings = {
            "task": "rolling_forecast",
            "model": {"name": model},
            "data": {"name": "table", "target": _names(target), "future": _names(future), "read": reading},
            "features": "MS" if _names(target) else "M",
            "embed": "none" if model == AUTO else "timeF",
            "pred_len": parse(Horizon, horizon, "horizon"),
            "levels": _levels(level),
            "seed": seed,
            "device": device,
        }
        self.config = replace(parse(Config, settings), model_dirs=folders)
        self.options = Options.of(
            effort=effort,
            holidays=holidays,
            static=_names(static),
            ignore=ignore,
            bounds=bounds,
            aim=aim,
            totals=totals,
        )
        self.format, self.cluster = _format(format), cluster
        self._kind = FrameKind()
        self.findings: list[str] = []  # about the table that was last fitted or forecast
        self._predictor: Predictor | None = None
        self._fit: Fit | None = None
        self._run: Run | None = None

    @classmethod
    def load(
        cls, path: str | Path, *, model_dir: str | Path | None = None, device: str = "auto"
    ) -> "Forecaster":
        """From any finished run folder. A run of someone's own model file needs that file's `model_dir`."""
        run = Run.open(path, model_dir)
        predictor = Predictor.load(run, device)
        config, layout = predictor.fitted.config, predictor.fitted.layout
        forecaster = cls(
            config.pred_len,
            target=() if config.features == "M" else layout.targets,
            future=list(layout.future),
            level=config.levels,
            model=config.model_name,
            model_dir=model_dir,
            seed=config.seed,
            device=device,
            **config.data.read,
        )
        if not config.members:  # so that `fit` trains the same model
            forecaster.config = replace(forecaster.config, model=config.model)
        forecaster.options, forecaster._predictor, forecaster._run = predictor.stages.options, predictor, run
        return forecaster

    def fit(self, table: Table) -> "Forecaster":
        with self.fitting(table):
            return self

    @contextmanager
    def fitting(self, table: Table) -> Iterator[None]:
        """Fits. A large panel's finished shards are kept until the block ends, which may save the run."""
        config = config_for(self.config, table)
        reading, ahead = read_options(config.data.read), bool(config.data.future)
        with memory_errors(FOR_A_TABLE):
            panel = panel_of(table, reading, config.pred_len, self.options, ahead=ahead)
            with fitting(panel, config, self.options, self.cluster) as fit:
                self._fit, self._kind = fit, FrameKind.of(table)
                self._predictor, self.findings = fit.selection.predictor, fit.findings
                yield

    def predict(self, table: Table | None = None, *, level: Levels | None = None, **reading: Any) -> Frame:
        """The rows of forecast.csv, with the bands of any `level`."""
        levels = self.config.levels if level is None else _levels(level)
        with self._future(table, reading) as future:
            return self._returned(future.table(levels), future, table)

    def predict_sum(
        self,
        steps: int | None = None,
        table: Table | None = None,
        *,
        level: Levels | None = None,
        **reading: Any,
    ) -> Frame:
        """A row for each series: the sum over the next `steps`, by default all, with its bands."""
        steps = self.config.pred_len if steps is None else parse(Count, steps, "steps")
        levels = self.config.levels if level is None else _levels(level)
        with self._future(table, reading) as future:
            return self._returned(future.sums(steps, levels), future, table)

    def sample(self, n: int, table: Table | None = None, *, seed: int | None = None, **reading: Any) -> Frame:
        """`n` paths of each series, whose errors go together over the steps as they did in the backtest."""
        n, seed = parse(Count, n, "n"), self.config.seed if seed is None else parse(Seed, seed, "seed")
        with self._future(table, reading) as future:
            return self._returned(future.samples(n, seed), future, table)

    def explain(self, table: Table | None = None, **reading: Any) -> Frame:
        """The rows of effects.csv: the parts that add up to the forecast."""
        with self._future(table, reading) as future:
            return self._returned(future.effects(), future, table)

    def plot(
        self,
        table: Table | None = None,
        *,
        series: object = None,
        target: str | None = None,
        effects: bool = False,
        **reading: Any,
    ) -> "Figure":
        """The report's chart of one series, by default the largest, or with `effects` that of its effects."""
        with self._future(table, reading) as future:
            backtest = self.fitted.selection.verdict.backtest if table is None else None
            return notebook.plot(Forecasts(self.config, future), backtest, series, target, effects)

    def stream(self, table: Table, *, level: Levels | None = None, **reading: Any) -> Stream:
        """From the history so far. Its `update` then takes only the new rows."""
        levels = self.config.levels if level is None else _levels(level)
        return Stream.start(self.predictor, table, levels, read_options(reading))

    def open_stream(self, path: str | Path) -> Stream:
        """From the folder of `Stream.save` or `ssmcast update --state`."""
        return Stream.open(self.predictor, path)

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise InputError("There is no model yet. Call fit(table) first, or use Forecaster.load(folder).")
        return self._predictor

    @property
    def fitted(self) -> Fit:
        if self._fit is None:
            raise InputError(
                "Nothing has been fitted. Call fit(table) first."
                + (f" A stored run's tables are in {self._run.path}." if self._run else "")
            )
        return self._fit

    @property
    def metrics(self) -> dict[str, Any]:
        return self._run.metrics if self._run and not self._fit else self.fitted.selection.metrics

    @property
    def backtest(self) -> Frame:
        return self._returned(self.fitted.selection.verdict.backtest, self.fitted.selection.future)

    @property
    def scores(self) -> Frame:
        return self._returned(self.fitted.selection.verdict.scores, self.fitted.selection.future)

    def save(self, path: str | Path | None = None, *, format: str | None = None) -> Run:
        """Writes a run folder with forecast.csv, report.html and the other tables; by default under runs/."""
        fit = self.fitted
        with memory_errors(FOR_A_TABLE), usual_modes(fit.selection.predictor.fitted.device):
            return save_run(fit, path, _format(format or self.format))

    def _returned(self, rows: pd.DataFrame, future: AnyFuture, table: Table | None = None) -> Frame:
        return (self._kind if table is None else FrameKind.of(table)).returned(rows, future.data.series)

    @contextmanager
    def _future(self, table: Table | None, reading: dict[str, Any]) -> Iterator[AnyFuture]:
        options, predictor = read_options(reading), self.predictor
        if table is None and reading:
            raise InputError(f"{next(iter(reading))}= says how a table is read. Pass that table too.")
        if table is None and self._fit is None:
            raise InputError("A loaded run holds no data. Pass the table to forecast from: predict(table).")
        layout = predictor.fitted.layout
        with memory_errors(FOR_A_TABLE), usual_modes(predictor.fitted.device):
            if table is None:
                yield self.fitted.selection.future
                return
            how = {"like": layout.reading, "frequency": layout.frequency, "ahead": bool(layout.future)}
            panel = panel_of(table, options, self.config.pred_len, self.options, **how)
            future = future_of(predictor, panel, self.config.levels)
            yield future
            self.findings = future.data.series.findings + future.findings
            for finding in self.findings:
                logger.warning("%s", finding)


def config_for(config: Config, table: Table) -> Config:
    """With the name and path of the table, if it is a file."""
    if not isinstance(table, str | Path):
        return config
    return replace(config, data=replace(config.data, name=Path(table).name, path=str(Path(table).resolve())))


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else list(map(str, np.ravel(np.array(names, dtype=object))))


def _format(name: str) -> Format:
    return parse(Format, name, "format")  # type: ignore[arg-type]


def _levels(level: Levels) -> list[float]:
    return parse(list[Level], np.ravel(level).tolist(), "level")
