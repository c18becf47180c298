"""FlowState's forecasts from many cutoffs of many series, in one pass over each.

The steps go through the network in tiles, so memory does not grow with the length or number of series. One
decoding reaches a cycle ahead. For more, a branch goes on from the state at the cutoff, over blank steps.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ssmcast.layers.CausalRevIN import causal_revin
from ssmcast.layers.RestingFloor import resting_floor
from ssmcast.layers.S5Stack import Passage, S5Stack

TRAINED_CYCLE = 24  # the steps in a cycle at scale 1
TRAINED_STEPS = 2048  # the context at that scale
LONGEST_CONTEXT = 16_384  # as the authors have it
CPU_TILE, GPU_TILE = 512, 32_768  # steps at once: what the caches hold, and what keeps a GPU busy
# Truncated backpropagation: gradients reach this far back from a cutoff. A step keeps about 0.2 MB for them.
GRADIENT_STEPS = 512
LEADING_BLANKS = 8  # so few are gaps, as to the authors; more mean that the series had not begun


def context_of(cycle: float, horizon: int) -> int:
    """The steps of history to read. A branch's blanks count against them, up to a half."""
    steps = min(round(TRAINED_STEPS * cycle / TRAINED_CYCLE), LONGEST_CONTEXT)
    return max(steps - max(horizon - int(cycle), 0), steps // 2)


class Units(NamedTuple):
    """`[forecasts,1,1]` each."""

    mean: Tensor
    deviation: Tensor
    floor: Tensor

    def restore(self, curves: Tensor) -> Tensor:
        mean, deviation, floor = (part.to(curves) for part in self)
        return (curves.sort(-1).values * deviation + mean).maximum(floor)


class Rollout:
    def __init__(self, stack: S5Stack, cycle: float, horizon: int) -> None:
        self.cycle = cycle
        self.stack, self.factors = stack, stack.at_scale(TRAINED_CYCLE / cycle)
        self.device = self.factors[0].device
        self.tile = CPU_TILE if self.device.type == "cpu" else GPU_TILE
        self.context = context_of(cycle, horizon)
        self.reach = min(int(cycle), horizon)
        self.basis = _legendre_basis(stack.degrees, cycle, self.reach).to(self.device)
        self.blanks = horizon - self.reach
        # The blanks after which a branch decodes: each `reach`, and the last for any remainder.
        self.branch_stops = torch.tensor([*range(self.reach, self.blanks, self.reach), self.blanks])
        self.remainder = horizon % self.reach or self.reach

    def quantiles(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> list[Tensor]:
        """`[cutoffs,h,q]` for each series, from the arguments of the hook `forecast_along`."""
        trimmed = [
            self.trimmed(values.cpu(), seen.cpu(), int(seen[0]) - self.context)
            for values, seen in zip(series, cutoffs, strict=True)
        ]
        found: dict[int, Tensor] = {}
        for batch in like_lengths([len(values) for values, _ in trimmed], self.tile):
            values, seen = zip(*(trimmed[index] for index in batch), strict=True)
            found.update(zip(batch, self._forecast(values, seen).split(list(map(len, seen))), strict=True))
        return [found[index] for index in range(len(trimmed))]

    @staticmethod
    def trimmed(values: Tensor, cutoffs: Tensor, start: int) -> tuple[Tensor, Tensor]:
        """From `start` to the last cutoff, without padding, and at least one step."""
        start, end = max(start, 0), int(cutoffs[-1])
        observed = torch.nonzero(values[start:end].isfinite())
        if not len(observed):
            return values.new_full((1,), torch.nan), torch.zeros_like(cutoffs)
        start += int(observed[0]) if observed[0] > LEADING_BLANKS else 0
        return values[start:end], (cutoffs - start).clamp(min=0)

    def _forecast(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> Tensor:
        rows = torch.repeat_interleave(torch.tensor(list(map(len, cutoffs))))
        seen = torch.cat(list(cutoffs))
        inputs, units = self.normalised(series, rows, seen)
        return units.restore(self.curves(inputs, self.stack.at_rest(len(series)), rows, seen.clamp(min=1)))

    def normalised(self, series: Sequence[Tensor], rows: Tensor, seen: Tensor) -> tuple[Tensor, Units]:
        """The network's inputs `[b,l,2]`, and the units of forecasts after so many steps of these rows."""
        values = pad_sequence(list(series), True, torch.nan)
        inputs, mean, deviation = causal_revin(values, self.context)
        parts = (part[rows, seen, None, None] for part in (mean, deviation, resting_floor(values)))
        return inputs, Units(*parts)

    def curves(self, inputs: Tensor, state: Tensor, rows: Tensor, seen: Tensor) -> Tensor:
        """`[stops,h,q]`: the normalised forecasts after so many steps of these rows, read on from `state`."""
        passages = self._read(inputs.to(self.device), state, rows, seen)
        return _in_order((stops, self._from_cutoffs(passage)) for stops, passage in passages)

    def states(self, inputs: Tensor, state: Tensor, rows: Tensor, seen: Tensor) -> Tensor:
        """`[stops,layers,2n]`: likewise, the states."""
        passages = self._read(inputs.to(self.device), state, rows, seen)
        return _in_order((stops, passage.states.transpose(0, 1)) for stops, passage in passages)

    def _from_cutoffs(self, trunk: Passage) -> Tensor:
        first = self._decoded(trunk)
        if not self.blanks:
            return first
        count, each = len(first), len(self.branch_stops)
        blank = torch.tensor([0.0, 1.0], device=self.device).expand(count, self.blanks, 2)
        rows, seen = torch.arange(count).repeat_interleave(each), self.branch_stops.repeat(count)
        passages = self._read(blank, trunk.states, rows, seen)
        later = _in_order((stops, self._decoded(passage)) for stops, passage in passages)
        later = later.unflatten(0, (count, each))
        return torch.cat([first, later[:, :-1].flatten(1, 2), later[:, -1, -self.remainder :]], 1)

    def _decoded(self, passage: Passage) -> Tensor:
        return (passage.coefficients @ self.basis).mT

    def _read(
        self, inputs: Tensor, state: Tensor, rows: Tensor, seen: Tensor
    ) -> Iterator[tuple[Tensor, Passage]]:
        """For each tile in which some of these rows have seen so many steps: which, and what they left."""
        steps = max(1, self.tile // len(inputs))
        learning_from = int(seen.min()) - GRADIENT_STEPS
        for start in range(0, inputs.shape[1], steps):
            tile = inputs[:, start : start + steps]
            inside = torch.nonzero((seen > start) & (seen <= start + steps))[:, 0]
            stops, order = (rows[inside] * tile.shape[1] + seen[inside] - 1 - start).sort()
            with torch.set_grad_enabled(torch.is_grad_enabled() and start + steps > learning_from):
                passage = self.stack.advance(tile, self.factors, state, stops.to(self.device))
            state = passage.final
            if len(inside):
                yield inside[order], passage


def _in_order(parts: Iterator[tuple[Tensor, Tensor]]) -> Tensor:
    places, values = zip(*parts, strict=True)
    return torch.cat(values)[torch.cat(places).argsort()]


def like_lengths(lengths: list[int], tile: int) -> Iterator[list[int]]:
    """Series of like length that fill a tile between them."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        size = max(1, tile // lengths[order[start]])
        yield order[start : start + size]
        start += size


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _legendre_basis(degrees: int, cycle: float, steps: int) -> Tensor:
    """`[degrees,steps]`. As trained, a cycle runs from -1 to 0.95, and the series counts a quarter."""
    places = -1 + 1.95 * np.arange(1, steps + 1) / cycle
    return torch.from_numpy(np.polynomial.legendre.legvander(places, degrees - 1).T / 4).float()
