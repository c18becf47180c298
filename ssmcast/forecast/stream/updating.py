"""A table that grows, and its latest forecast."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ssmcast.data_provider.growing.table import GrowingTable, Intake
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.sources import read_options
from ssmcast.data_provider.tables import ReadOptions
from ssmcast.data_provider.tables.reading import count
from ssmcast.errors import InputError
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.exp.runs.tensor_files import checksum
from ssmcast.forecast.frames import Frame, FrameKind, Table
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.shards.future import future_of
from ssmcast.forecast.stream.breaches import Breaches
from ssmcast.forecast.stream.folder import StateFolder
from ssmcast.forecast.stream.packing import Holdings
from ssmcast.forecast.stream.sharding import columns_of, history_of, panel_of
from ssmcast.memory import FOR_A_TABLE, memory_errors

logger = logging.getLogger(__name__)


class Stream:
    """Made by `Forecaster.stream` and `Forecaster.open_stream`. An update that fails changes nothing.

    `intake`, `outside` and `findings` speak of the latest update alone.
    """

    def __init__(self, predictor: Predictor, held: Holdings, version: str | None = None) -> None:
        self._predictor, self._held, self._kind = predictor, held, FrameKind()
        self._versions = {version} if version else set()  # of saved states whose rows it has
        self._outside = Breaches.none(held.forecast)
        self.unsaved = version is None
        self.intake = Intake()
        self.findings: list[str] = []

    @classmethod
    def start(
        cls,
        predictor: Predictor,
        history: Table,
        levels: Sequence[float],
        options: ReadOptions,
        least: int = 0,
    ) -> "Stream":
        """Some series must have the `least` rows."""
        with memory_errors(FOR_A_TABLE):
            table, intake = history_of(history, options, predictor)
        if (longest := table.lengths.max()) < least:
            raise InputError(
                f"There is no state yet, and the longest series here has {count(longest, 'row')}. Check "
                f"--state. The first call takes the whole history, which is at least {least} rows."
            )
        held, _, findings = _advanced(predictor, table, list(levels), [], {})
        stream = cls(predictor, held)
        stream._report(intake, findings, FrameKind.of(history))
        return stream

    @classmethod
    def open(cls, predictor: Predictor, path: str | Path) -> "Stream":
        folder = StateFolder(Path(path).expanduser())
        if not folder.begun:
            raise InputError(f"{path} holds no state. Give a folder of `Stream.save` or `ssmcast update`.")
        with folder.locked():
            return cls.read(predictor, folder)

    @classmethod
    def read(cls, predictor: Predictor, folder: StateFolder) -> "Stream":
        """The caller holds the folder's lock."""
        with memory_errors(FOR_A_TABLE):
            return cls(predictor, *folder.read(mark_of(predictor)))

    def update(self, rows: Table, **reading: Any) -> Frame:
        """Takes in new, late and revised rows, and returns the forecast from the end of all rows so far."""
        held = self._held
        with memory_errors(FOR_A_TABLE):
            table, intake = held.table.grown(rows, read_options(reading), columns_of(self._predictor))
        outside, findings = Breaches.none(held.forecast), list[str]()
        if intake.taken or table.habits.options != held.table.habits.options:
            self._held, series, findings = _advanced(
                self._predictor, table, held.levels, held.told, held.carry
            )
            outside, self.unsaved = Breaches.of(held.forecast, series, held.levels), True
        self._outside = outside
        self._report(intake, findings + outside.findings, FrameKind.of(rows))
        return self.forecast

    @property
    def forecast(self) -> Frame:
        """The rows of forecast.csv."""
        return self._returned(self._held.forecast)

    @property
    def outside(self) -> Frame:
        """The rows of the forecast before, with their `actual` value, where that left the widest band."""
        return self._returned(self._outside.rows)

    def save(self, path: str | Path) -> None:
        folder = StateFolder(Path(path).expanduser())
        with folder.locked():
            self.write(folder)

    def write(self, folder: StateFolder) -> None:
        """The caller holds the folder's lock."""
        with memory_errors(FOR_A_TABLE):
            self._versions.add(folder.write(self._held, mark_of(self._predictor), self._versions))
        self.unsaved = False

    def _report(self, intake: Intake, findings: list[str], kind: FrameKind) -> None:
        self._kind, self.intake, self.findings = kind, intake, intake.findings + findings
        for finding in self.findings:
            logger.warning("%s", finding)

    def _returned(self, rows: pd.DataFrame) -> Frame:
        return self._kind.returned(rows.copy(), self._held.table)


def _advanced(
    predictor: Predictor, table: GrowingTable, levels: list[float], told: list[str], carry: Carry
) -> tuple[Holdings, SeriesSet, list[str]]:
    """The table's forecast, just as `predict` makes it. Also its series, and the findings not yet `told`."""
    with memory_errors(FOR_A_TABLE), usual_modes(predictor.fitted.device):
        future = future_of(predictor, panel_of(table, predictor), levels, carry)
        forecast, series = future.table(levels), future.data.series
    held = Holdings(table, levels, forecast, series.findings, carry)
    return held, series, [finding for finding in series.findings if finding not in told] + future.findings


def mark_of(predictor: Predictor) -> str:
    """The same before and after a run is saved or moved. The bands depend on all that was fitted."""
    fitted = predictor.fitted
    tensors = {"draws": fitted.intervals.draws, "by_step": fitted.intervals.by_step}
    tensors["mean"] = torch.from_numpy(np.ascontiguousarray(fitted.scaler.mean))
    return checksum(tensors, {"targets": fitted.layout.targets, "members": list(fitted.network.members)})
