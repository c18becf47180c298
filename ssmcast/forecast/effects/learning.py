"""The coefficients of the effects, from a table's rows and from what earlier rows left in memory.

A memory is a flat dictionary of arrays. It holds sums of products, so new rows add to it exactly, and a
table that is short, or holds one series of a panel, loses nothing. Its rows are the units of its table.
"""

from dataclasses import fields, replace
from functools import lru_cache

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.scaling import Floats, steady, within
from ssmcast.forecast.effects import drivers, fitting
from ssmcast.forecast.effects.design import Batch, Design, Rows, Table
from ssmcast.forecast.effects.fitting import Priors, per_column
from ssmcast.forecast.effects.ridge import Sums
from ssmcast.forecast.effects.scales import LEAST_FACTOR, Scales
from ssmcast.forecast.effects.smoothing import mean_of
from ssmcast.forecast.effects.terms import DATES, FEASTS, MONTH, TREND, WEEK, Singles, total, values_by_effect

Memory = dict[str, np.ndarray]
OF_WHOLE_DAYS = {DATES, FEASTS, MONTH}  # effects that do not depend on the profile having been taken out
# New rows teach in lots of this share of the training's. In between, the past without its effects stays as it
# is, so that an update can go on from its state. So few more rows would hardly move a coefficient.
LOT_SHARE = 1 / 32
LOT = "shared_lot"  # in the memory: the steps in a lot
CROWDED = 2  # times a lot's usual number of rows at a curve's ends, as in a heat wave: those cannot wait
REGIONS, REGION_BYTES = "regions", 48  # in the memory of frozen effects: each series' holidays, as text


def input_scales(data: Dataset, rows: Ints) -> Floats:
    """`[series, 2, columns]`: the mean and the deviation of each column, if there is any but the targets."""
    if not (data.layout.past or data.layout.future):
        return np.zeros((len(rows), 2, 0))
    scaler = data.fit_scaler(rows)
    return np.stack([scaler.mean, scaler.std], axis=1)


def regions_in(memory: Memory) -> np.ndarray:
    """`[series]`, as cells of a column: `ES-MD`, or None."""
    return np.array([bytes(row).rstrip(b"\0").decode() or None for row in memory[REGIONS]], object)


class Learnt:
    def __init__(
        self, design: Design, priors: Priors, data: Dataset, rows: Ints, horizon: int, memory: Memory | None
    ) -> None:
        self.priors, self._earlier, targets = priors, memory or {}, len(data.layout.targets)
        recalls = "noise" in self._earlier  # a shard of a large panel gets only what its sample pooled
        slots = data.slots if recalls else np.full(len(rows), -1)
        self._slot = np.where(slots[:, None] < 0, -1, slots[:, None] * targets + np.arange(targets)).ravel()
        inputs = input_scales(data, steady(rows) if recalls else rows)
        if memory and recalls:
            if not design.frozen:  # what was constant may have come to life
                self._slot[memory["noise"][self._slot] == 0] = -1
            inputs[slots >= 0] = memory["inputs"][slots[slots >= 0]]
        self.known = Table(data, rows, horizon, design, inputs)
        self._lot = self._earlier.get(LOT, np.array([max(int(LOT_SHARE * rows.max()), 1)]))
        rows = self._in_whole_lots(data, rows) if recalls and LOT in self._earlier else rows
        self.table = table = replace(self.known, rows=rows)
        self.units = np.arange(len(self._slot))
        # Cached methods would hold `self` in a cycle, and the table with it, until a rare collection.
        self._rows = rows_of = lru_cache(1)(lambda units: Rows(table, np.array(units)))

        first = np.repeat(data.series.positions[data.bounds[:-1]], targets)
        before = self._recalled("until", first.copy())
        self._until = np.maximum(before, first + np.repeat(rows, targets))
        before = np.where(design.frozen & (self._slot >= 0), self._until, before)
        self._learnt = before - first
        self._fading = fitting.forgetting(self.table, self._until - before)
        self.scales = scales = self._fit_scales()
        self._batch = lru_cache(1)(lambda units: Batch(rows_of(units), scales.of(np.array(units))))
        self._without_effects = self._recalled("without_effects", np.full(len(self.units), np.nan))
        self._arrays: Memory = {"without_effects": self._without_effects, LOT: self._lot}
        if design.frozen:
            regions = np.array([one.encode() for one in self.table.regions], f"S{REGION_BYTES}")
            self._arrays[REGIONS] = regions[:, None].view(np.uint8)
        self.shared = self._fit_shared()
        self.own = self._fit_own() if priors.own else np.zeros((len(self.units), 0))

    @property
    def memory(self) -> Memory:
        return vars(self.scales) | self._arrays | {"inputs": self.table.inputs, "until": self._until}

    def batch(self, units: Ints) -> Batch:
        return self._batch(tuple(units))

    def values(self, batch: Batch) -> dict[str, Singles]:
        """What each effect adds on the working scale, `[u, t]`."""
        shared = self._shared_values(batch)
        own = values_by_effect(fitting.own_terms(batch, self.priors.own, shared), self.own[batch.rows.units])
        values = {WEEK: batch.profile}
        for name, value in (*shared.items(), *own.items()):
            values[name] = values[name] + value if name in values else value
        values.pop(TREND, None)  # the models forecast that
        if batch.clock.per_day > 1 and set(self.priors.effects) <= OF_WHOLE_DAYS:
            del values[WEEK]  # the models follow the day's changing shape better than a fixed profile does
        units, scales = batch.rows.units, batch.scales
        if np.isnan(usual := self._without_effects[units]).any():
            share = np.maximum(1 - mean_of(total(values), ~np.isnan(batch.z)), LEAST_FACTOR)
            usual = self._without_effects[units] = np.where(np.isnan(usual), share, usual)
        # A slow mover's effects were measured against its mean, which holds them. A constant has none.
        factor = (np.where(scales.sparse, 1 / usual, 1) * (scales.noise > 0)).astype(np.float32)
        return {name: value * factor[:, None] for name, value in values.items()}

    def _in_whole_lots(self, data: Dataset, rows: Ints) -> Ints:
        """The rows that teach. Lots end together in all series. A new series teaches only itself."""
        first, slots = data.series.positions[data.bounds[:-1]], self._slot.reshape(len(rows), -1)
        until = np.maximum((first + rows) // self._lot * self._lot, self._earlier["until"][slots[:, 0]])
        until = np.maximum(until, self._after_extremes(data, rows, until - first))
        in_step = (slots >= 0).all(axis=1) & (until - first >= self._lot)
        return np.where(in_step, rows.clip(max=until - first), steady(rows))

    def _after_extremes(self, data: Dataset, rows: Ints, taught: Ints) -> int:
        """The position after the last waiting row at the end of a curve, if a lot has seen many such."""
        design, means = self.known.design, self.known.inputs[:, 0]
        curves, after = design.curves_in(self.priors.effects), np.iinfo(np.int64).min
        if not curves:
            return after
        waiting = np.flatnonzero(within(data.bounds, rows) & ~within(data.bounds, taught))
        ends = drivers.at_the_ends(data, curves, means, waiting)
        crowded = ends.sum(axis=1) > CROWDED * max(drivers.RARE * self._lot[0] * len(rows), 1)
        return int((data.series.positions[waiting] + 1).max(where=ends[crowded].any(axis=0), initial=after))

    def _recalled(self, name: str, fresh: np.ndarray) -> np.ndarray:
        """`fresh`, with the rows of the units that the memory knows replaced by its own."""
        if (known := self._slot >= 0).any():
            fresh[known] = self._earlier[name][self._slot[known]]
        return fresh

    def _fit_scales(self) -> Scales:
        new = list(self.table.batches(self.units[self._slot < 0]))
        parts, columns = [vars(self._rows(tuple(units)).fit_scales()) for units in new], {}
        for name in (field.name for field in fields(Scales)):
            like = (parts[0] if parts else self._earlier)[name]
            columns[name] = self._recalled(
                name, np.zeros_like(like, shape=(len(self.units), *like.shape[1:]))
            )
            for units, part in zip(new, parts, strict=True):
                columns[name][units] = part[name]
        return Scales(**columns)

    def _shared_values(self, batch: Batch) -> dict[str, Singles]:
        return values_by_effect(batch.terms(self.priors.shared), self.shared)

    def _fit_shared(self) -> Floats:
        """`[1, q]`. With a memory, a new series borrows from it and does not change it."""
        batch, priors = self.batch(sample := fitting.sample_of(self.table)), self.priors
        terms = batch.terms(priors.shared)
        variances, learnt = per_column(priors.shared.values(), terms), self._learnt[sample]
        sums = Sums(np.zeros((1, len(variances), len(variances))), np.zeros((1, len(variances))))
        if self._earlier:
            learnt = np.where(self._slot[sample] < 0, batch.rows.taught, learnt)
            sums = Sums(self._earlier["shared_gram"], self._earlier["shared_moment"])
        if (new := learnt < batch.rows.taught).any() and terms:
            units = fitting.regression(batch, terms, batch.z, learnt, priors.left)
            sums = sums.scaled(np.median(self._fading[sample[new]])[None])
            sums = fitting.as_one(units, priors.overlap).robust_sums(variances, sums)
        self._arrays |= {"shared_gram": sums.gram, "shared_moment": sums.moment}
        return sums.solve(variances)

    def _fit_own(self) -> Floats:
        """`[units, q]`: each unit's departure from the shared coefficients, shrunk towards its groups'."""
        priors, batch = self.priors, self.batch(fitting.sample_of(self.table))
        terms = fitting.own_terms(batch, priors.own, self._shared_values(batch))
        variances = per_column(priors.own.values(), terms)
        shape = (len(self.units), len(variances))
        gram = self._recalled("own_gram", np.zeros((*shape, shape[1]), np.float32))
        moment = self._recalled("own_moment", np.zeros(shape))
        for units in self.table.batches(self.units):
            if (self._learnt[units] < self.table.rows[units // self.table.targets]).any():
                earlier = Sums(gram[units], moment[units]).scaled(self._fading[units])
                gram[units], moment[units] = vars(self._own_sums(units, variances, earlier)).values()

        sums, start = Sums(gram, moment), np.zeros(shape)
        # The shared regression follows the quietest units. A short one is to borrow from the typical unit.
        levels = [(np.zeros(len(self.table.rows), int), 1, variances)] + [
            (grouping.groups(self.table.data.series), grouping.size, per_column(spreads, terms))
            for grouping, spreads in priors.groups
        ]
        for place, (group, size, spreads) in enumerate(levels):
            group, name = np.repeat(group, self.table.targets), f"group_{place}"
            if (found := self._earlier.get(name)) is None:
                below = sum((level[2] for level in levels[place + 1 :]), variances)
                found = sums.less(start).marginal(below).pooled(group, size).solve(spreads)
            self._arrays[name] = found
            start += found[group] * (group >= 0)[:, None]
        start = self._recalled("own_start", start)
        self._arrays |= {"own_gram": gram, "own_moment": moment, "own_start": start}
        return start + sums.less(start).solve(variances)

    def _own_sums(self, units: Ints, variances: Floats, earlier: Sums) -> Sums:
        shared = self._shared_values(batch := self.batch(units))
        terms, z = fitting.own_terms(batch, self.priors.own, shared), batch.z - sum(shared.values())
        fit = fitting.regression(batch, terms, z, self._learnt[units], self.priors.left)
        return replace(fit, weight=fit.weight / self.priors.own_overlap).robust_sums(variances, earlier)
