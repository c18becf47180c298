"""Goes from cutoff to cutoff as a nightly job would. No model or stage is ever handed a later row."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.tables.timetable import Timetable
from ssmcast.errors import InputError
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.engine.isolation import isolated
from ssmcast.forecast.backtesting.schedule import spelled
from ssmcast.forecast.fitting import Fit, fit
from ssmcast.forecast.future import Future
from ssmcast.forecast.options import Options


@dataclass
class Replay:
    table: Timetable
    config: Config
    options: Options
    device: torch.device
    refit: bool
    fitted: Fit | None = None  # the latest
    frequency: Frequency | None = None  # that the first cutoff's rows showed, and all later ones keep
    carry: Carry = field(default_factory=dict)  # with it, a causal model reads each row once
    skipped: list[str] = field(default_factory=list)

    def future(self, cutoff: int) -> Future | None:
        """Call it with ascending cutoffs. None if a later one cannot be forecast, as `skipped` then says."""
        try:
            with _quiet():
                return (
                    self._fit(cutoff) if self.refit or not self.fitted else self._predict(self.fitted, cutoff)
                )
        except InputError as error:
            where = spelled(self.table.frequency, cutoff)
            if not self.fitted:
                raise InputError(
                    f"At the first cutoff, {where}: {error} Or choose a later cutoff."
                ) from error
            self.skipped.append(f"No forecast from the cutoff {where}. {error}")
            return None

    def _fit(self, cutoff: int) -> Future:
        series = self.table.until(cutoff, self.config.pred_len, frequency=self.frequency)
        with isolated(self.device):
            self.fitted = fit(series, self.config, self.options, self.device)
        self.frequency = self.frequency or series.frequency
        assert isinstance(self.fitted.selection.future, Future)
        return self.fitted.selection.future

    def _predict(self, fitted: Fit, cutoff: int) -> Future:
        predictor = fitted.selection.predictor
        series = self.table.until(
            cutoff, self.config.pred_len, predictor.fitted.layout.reading, self.frequency
        )
        return predictor.predict(series, self.carry)


@contextmanager
def _quiet() -> Iterator[None]:
    """Each fit would describe the same table again."""
    logger = logging.getLogger("ssmcast.forecast")
    before = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(before)
