"""What `ssmcast tune` searches: overrides whose values are ranges, in Hydra's grammar for sweeps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep

from ssmcast.config.compose import as_input_errors, compose, key_of, latest, normalised
from ssmcast.config.schema import Config
from ssmcast.config.sweep import values_of
from ssmcast.errors import InputError

# These change what a validation score means, or, like the seed, would only be searched for luck.
NOT_SEARCHABLE = (
    "data",
    "task",
    "features",
    "pred_len",
    "seed",
    "train.monitor",
    "train.val_samples",
    "tune",
)


@dataclass(frozen=True)
class Interval:
    low: float  # whole numbers are searched if both ends are ints
    high: float
    log: bool


@dataclass(frozen=True)
class Search:
    fixed: list[str]
    ranges: dict[str, Interval | list[str]]

    def overrides(self, chosen: Mapping[str, object]) -> list[str]:
        return [*self.fixed, *(f"{key}={value}" for key, value in chosen.items())]

    def config(self, chosen: Mapping[str, object]) -> Config:
        return compose(self.overrides(chosen))

    def end(self, which: int) -> Config:
        """The config at the start (0) or the end (-1) of every range."""
        ends = {key: [r.low, r.high] if isinstance(r, Interval) else r for key, r in self.ranges.items()}
        return self.config({key: values[which] for key, values in ends.items()})


def read_search(overrides: Sequence[str]) -> Search:
    """The ranges among the overrides, or without any, those of the config's `tune.space`."""
    search = _split(overrides)
    if not search.ranges:
        search = _split([*compose(overrides).tune.space, *overrides])
    if not search.ranges:
        raise InputError("There is nothing to search. Give a range: 'train.lr=tag(log,interval(1e-4,1e-2))'.")
    for key in search.ranges:
        if key in NOT_SEARCHABLE or key.partition(".")[0] in NOT_SEARCHABLE:
            raise InputError(f"Trials that differ in {key} cannot be compared. Give it one value.")
    search.end(0), search.end(-1)  # a mistyped key or an impossible end is reported before any trial
    return search


def _split(overrides: Sequence[str]) -> Search:
    search = Search([], {})
    for override in latest(overrides):
        with as_input_errors():
            parsed = OverridesParser.create().parse_override(normalised(override, sweep=True))
        if not parsed.is_sweep_override():
            search.fixed.append(override)
        elif isinstance(span := parsed.value(), IntervalSweep):
            search.ranges[key_of(override)] = _interval(span, override)
        else:
            search.ranges[key_of(override)] = [value.partition("=")[2] for value in values_of(override)]
            if not search.ranges[key_of(override)]:
                raise InputError(f"The range in '{override}' is empty. Check its ends.")
    return search


def _interval(span: IntervalSweep, override: str) -> Interval:
    low, high, log = span.start, span.end, "log" in span.tags
    if low is None or high is None or not -math.inf < low < high < math.inf or (log and low <= 0):
        raise InputError(f"The interval in '{override}' must rise, and start above 0 if it is a log.")
    return Interval(low, high, log)
