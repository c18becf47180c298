"""Goes from cutoff to cutoff as a nightly job would. No model or stage is ever handed a later row."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ssmcast.config.schema import Config
from ssmcast.data_provider.frequency import Frequency
from ssmcast.data_provider.panels import Panel
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.timetable import Timetable
from ssmcast.errors import InputError
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.forecast.backtesting.record import Made
from ssmcast.forecast.backtesting.schedule import spelled
from ssmcast.forecast.options import Options
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.shards.fitting import fitting, require_summable
from ssmcast.forecast.shards.workers import Cluster, map_shards


@dataclass
class Replay:
    table: Timetable
    config: Config
    options: Options
    cluster: Cluster
    refit: bool
    predictor: Predictor | None = None  # the latest
    frequency: Frequency | None = None  # that the first cutoff's rows showed, and all later ones keep
    carry: Carry = field(default_factory=dict)  # with it, a causal model reads each row once
    missing: list[str] = field(default_factory=list)  # as a Fit's
    skipped: list[str] = field(default_factory=list)  # the findings on cutoffs that could not be forecast

    def forecasts(self, cutoff: int) -> list[Made]:
        """Those of each shard. Call it with ascending cutoffs."""
        try:
            with _quiet():
                return self._forecasts(cutoff)
        except InputError as error:
            where = spelled(self.table.frequency, cutoff)
            if not self.predictor:
                raise InputError(
                    f"At the first cutoff, {where}: {error} Fewer or later --cutoffs leave more history."
                ) from error
            self.skipped.append(f"No forecast from the cutoff {where}. {error}")
            return []

    def _forecasts(self, cutoff: int) -> list[Made]:
        earlier, horizon = None if self.refit else self.predictor, self.config.pred_len
        like = earlier.fitted.layout.reading if earlier else None
        series = self.table.until(cutoff, horizon, like, self.frequency)
        panel = require_summable(Panel.whole(series)) if self.options.totals else Panel.of(series, horizon)
        predictor = earlier or self._fit(panel)

        def forecast(shard: SeriesSet, _: int) -> Made:
            with usual_modes(predictor.fitted.device):
                future = predictor.predict(shard, self.carry)
                return Made.of(future, self.config, self.table.frequency.stamps([cutoff]))

        made = map_shards(forecast, panel)
        self.predictor, self.frequency = predictor, self.frequency or series.frequency
        return made

    def _fit(self, panel: Panel) -> Predictor:
        with fitting(panel, self.config, self.options, self.cluster) as fit:
            self.carry, self.missing = {}, self.missing or fit.missing
            return fit.selection.predictor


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
