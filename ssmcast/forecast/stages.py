"""What stands around the models: effects and odd values are taken out before them, and put back after."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.scaling import Floats, Scaler
from ssmcast.data_provider.series import SeriesSet
from ssmcast.exp.engine.inference import Carry
from ssmcast.exp.runs.fitted import Fitted
from ssmcast.forecast.caution import Caution
from ssmcast.forecast.correlation import StepCorrelation
from ssmcast.forecast.counts import Counts
from ssmcast.forecast.demand import Flags
from ssmcast.forecast.effects import Effects, Estimate, Memory, choose_effects
from ssmcast.forecast.options import Options
from ssmcast.forecast.outlook import Ints
from ssmcast.forecast.totals import at_one_origin, with_totals
from ssmcast.forecast.unusual import Screened, from_launch, screen, without_periods
from ssmcast.validation import parse, plain

POOLED = ("shared_", "group_")  # the arrays of the effects' memory that belong to no one series
CHOICES, REAL_MEAN, REAL_STD = "correlation", "real_mean", "real_std"


@dataclass(frozen=True)
class Stages:
    """As they are by default, they do nothing: that is how an experiment's model forecasts."""

    options: Options = field(default_factory=Options)
    effects: Effects = field(default_factory=Effects)
    screens: bool = False
    counts: Counts | None = None
    correlation: StepCorrelation | None = None
    caution: Caution = field(default_factory=Caution)

    @classmethod
    def choose(cls, options: Options, data: Dataset, rows: Ints, horizon: int) -> "Stages":
        """From the first `rows` of each series."""
        effects = choose_effects(data, options, rows, horizon) if options.takes_out_effects else Effects()
        adapts = options.budget.adapts
        counts = Counts.fit(data, rows, horizon, options.holidays) if adapts else None
        return cls(options, effects, adapts, counts)

    def prepare(
        self,
        data: Dataset,
        known: Ints,
        horizon: int,
        memory: Memory | None = None,
        carry: Carry | None = None,
    ) -> "History":
        """No row after the first `known` of a series changes how an earlier one is seen."""
        estimate = self.effects.estimate(data, known, horizon, memory)
        slow = self.slow(data, known)
        screened = screen(estimate.rest, known, slow, carry) if self.screens else None
        return History(data, estimate, screened, slow)

    def slow(self, data: Dataset, seen: Ints) -> Flags:
        """`[series, targets]`: the slow movers, which need no model."""
        shape = len(seen), len(data.layout.targets)
        return self.counts.needs_no_model(data, seen) if self.counts else np.zeros(shape, dtype=bool)


@dataclass(frozen=True)
class History:
    """A table as it is, and as the models see it. Forecasts are `[n,h,...]`, made after `seen` rows."""

    real: Dataset
    estimate: Estimate
    screened: Screened | None
    slow: Flags  # [series, targets]: forecast from their real values alone, so nothing is unusual in them

    @property
    def usual(self) -> Dataset:
        return self.screened.usual if self.screened else self.estimate.rest

    def at_its_level(self, values: Floats, series: Ints, target: Ints, seen: Ints) -> Floats:
        """With the shifts put back, but not yet the effects."""
        return self.screened.restore(values, series, target, seen) if self.screened else values

    def with_effects(self, values: Floats, series: Ints, target: Ints, seen: Ints) -> Floats:
        """The zero of an outage stays zero on any day."""
        return np.where(values == 0, 0, self.estimate.restore(values, series, target, seen))


def extended(series: SeriesSet, options: Options, horizon: int, future: list[str]) -> SeriesSet:
    return with_totals(series, horizon, future) if options.totals else series


def arranged(series: SeriesSet, layout: Layout, options: Options, horizon: int, masks: bool) -> Dataset:
    """Without the periods to ignore, and if it `masks`, without the zeros before a launch."""
    data = Dataset.arrange(series, layout)
    data = at_one_origin(data, horizon) if options.totals else data
    data = without_periods(data, options.ignore)
    return from_launch(data) if masks else data


def stored_with(fitted: Fitted, stages: Stages, memory: Memory, real: Scaler) -> Fitted:
    """What is known of each series goes into that series' shard."""
    arrays, count = memory | {REAL_MEAN: real.mean, REAL_STD: real.std}, len(fitted.scaler.mean)
    if stages.correlation:
        arrays[CHOICES] = np.array(stages.correlation.choices, np.int16)
        stages = replace(stages, correlation=replace(stages.correlation, choices=[]))
    tensors = {name: torch.from_numpy(np.array(values, order="C")) for name, values in arrays.items()}
    own = {
        name: one.unflatten(0, (count, -1)) for name, one in tensors.items() if not name.startswith(POOLED)
    }
    pooled = {name: one for name, one in tensors.items() if name not in own}
    return replace(fitted, stages=plain(stages), stage_tensors=pooled, series_tensors=own)


def stored_in(fitted: Fitted) -> tuple[Stages, Memory, Scaler]:
    """Also the scale of the real values. The model's own is that of what the stages leave."""
    stages = parse(Stages, fitted.stages)
    own = {name: one.flatten(0, 1) for name, one in fitted.series_tensors.items()}
    memory: dict[str, Any] = {name: one.numpy() for name, one in (fitted.stage_tensors | own).items()}
    if stages.correlation:
        stages = replace(
            stages, correlation=replace(stages.correlation, choices=memory.pop(CHOICES).tolist())
        )
    mean, std = memory.pop(REAL_MEAN, fitted.scaler.mean), memory.pop(REAL_STD, fitted.scaler.std)
    return stages, memory, replace(fitted.scaler, mean=mean, std=std)
