"""`ssmcast.Forecaster`: from a table to its future, with no settings but the horizon."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch

from ssmcast.config.presets import options
from ssmcast.config.schema import Config, Horizon, Level
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.sources import read_options
from ssmcast.data_provider.tables import read_series
from ssmcast.errors import InputError, unknown
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.runs import folder
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.runs.meta import Meta
from ssmcast.forecast.plan import AUTO
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.report import render_report
from ssmcast.forecast.selection import Selection, select
from ssmcast.forecast.tables import csv_bytes
from ssmcast.validation import parse

logger = logging.getLogger(__name__)
Table: TypeAlias = str | Path | pd.DataFrame | pd.Series


@dataclass(frozen=True)
class Fit:
    data: Dataset
    findings: list[str]
    selection: Selection


class Forecaster:
    """The arguments are the options of `ssmcast forecast`; `reading` holds those of `read_table`."""

    def __init__(
        self,
        horizon: int,
        *,
        target: str | Sequence[str] = (),
        future: str | Sequence[str] = (),
        level: float | Sequence[float] = (80, 95),
        model: str = AUTO,
        seed: int = Config.seed,
        device: str = "auto",
        **reading: Any,
    ) -> None:
        if model not in (AUTO, *options("model")):
            raise unknown("model", model, (AUTO, *options("model")))
        target, future = (
            list(map(str, np.ravel(np.array(names, dtype=object)))) for names in (target, future)
        )
        settings = {
            "task": "rolling_forecast",
            "model": {"name": model},
            "data": {"name": "table", "target": target, "future": future, "read": reading},
            "features": "MS" if target else "M",
            "embed": "none" if model == AUTO else "timeF",
            "pred_len": parse(Horizon, horizon, "horizon"),
            "levels": parse(list[Level], [level] if isinstance(level, int | float) else level, "level"),
            "seed": seed,
            "device": device,
        }
        self.config = parse(Config, settings)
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
        config, layout = predictor.config, predictor.layout
        forecaster = cls(
            config.pred_len,
            target=() if config.features == "M" else layout.targets,
            future=list(layout.future),
            level=config.levels,
            model=config.model_name if config.model_name in options("model") else AUTO,
            seed=config.seed,
            device=device,
            **config.data.read,
        )
        forecaster._predictor, forecaster._run = predictor, run
        return forecaster

    def fit(self, table: Table) -> "Forecaster":
        return self.fit_series(self.read(table), Path(table) if isinstance(table, str | Path) else None)

    def read(self, table: Table) -> SeriesSet:
        return read_series(table, read_options(self.config.data.read), ahead=bool(self.config.data.future))

    def fit_series(self, series: SeriesSet, path: Path | None) -> "Forecaster":
        config, device = self.config, choose_device(self.config.device)
        if path:
            config = replace(config, data=replace(config.data, name=path.name, path=str(path.resolve())))
        layout, notes = choose_layout(series, config)
        data = Dataset.arrange(series, layout)
        with torch.random.fork_rng(devices=[]):  # seeding must not change the caller's random numbers
            selection = select(config, data, device)
        self._predictor = selection.predictor
        self._fit = Fit(data, series.findings + notes + selection.notes, selection)
        return self

    def predict(self, table: Table | None = None, **reading: Any) -> pd.DataFrame:
        """The rows of forecast.csv: for the table that was fitted, or for one with newer rows."""
        if self._predictor is None:
            raise InputError("There is no model yet. Call fit(table) first, or use Forecaster.load(folder).")
        if table is None:
            if self._fit is None:
                raise InputError(
                    "A loaded run holds no data. Pass the table to forecast from: predict(table)."
                )
            series = self._fit.data.series
        else:
            layout = self._predictor.layout
            series = read_series(
                table,
                read_options(reading),
                like=layout.reading,
                frequency=layout.frequency,
                ahead=bool(layout.future),
            )
            for finding in series.findings:
                logger.info("%s", finding)
        forecast, notes = self._predictor.predict(series, self.config.levels)
        for note in notes:
            logger.warning("%s", note)
        return forecast

    @property
    def fitted(self) -> Fit:
        if self._fit is None:
            raise InputError("Nothing has been fitted. Call fit(table) first.")
        return self._fit

    @property
    def metrics(self) -> dict[str, Any]:
        return self._run.metrics if self._run and not self._fit else self.fitted.selection.metrics

    @property
    def backtest(self) -> pd.DataFrame:
        return self.fitted.selection.backtest

    def save(self, path: str | Path | None = None) -> Run:
        """Writes a run folder with forecast.csv, backtest.csv and report.html; by default under runs/."""
        fit, predictor = self.fitted, self.fitted.selection.predictor
        config = replace(predictor.config, out=None if path is None else str(path))
        forecast, notes = predictor.predict(fit.data.series)
        findings = fit.findings + notes
        report = render_report(config, fit.data, forecast, self.backtest, self.metrics, findings)
        run = Run.for_config(config)
        with run.locked(), run.all_or_nothing():
            run.write_json(
                folder.META, Meta.of(config, fit.data, predictor.scaler, predictor.device, findings)
            )
            run.write_tensors(folder.WEIGHTS, predictor.network.state_dict())
            run.write_tensors(folder.INTERVALS, vars(predictor.intervals))
            run.write(folder.HISTORY, fit.selection.history.to_csv(index=False))
            run.write(folder.FORECAST, csv_bytes(forecast))
            run.write(folder.BACKTEST, csv_bytes(self.backtest))
            run.write(folder.REPORT, report)
            run.write_config(config)
            run.write_json(folder.METRICS, self.metrics)
        return run
