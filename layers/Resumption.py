"""FlowState's forecasts from the end of each series, going on from the state that the last one left.

A state holds the inputs that led to it, and counts only while the series still begins with those. So a
revised value, or a context that has moved on, simply has the series read anew.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ssmcast.contract import State
from ssmcast.layers.Rollout import Rollout, like_lengths

# A context that slid with every step would leave no state valid. Its start stands still on the time axis, and
# jumps so many times in a context's length. The steps that are read are then within a sixteenth of it.
JUMPS = 8
UNSETTLED = 3  # the latest steps, which are the likeliest to be revised: the state is kept from before them
BATCH_VALUES = 2**16  # that are normalised at once, which the caches hold


def resumed(
    rollout: Rollout, series: Sequence[Tensor], ends: Sequence[int], states: Sequence[State]
) -> Tensor:
    """`[series,h,q]`, from the arguments of the hook `forecast_on`."""
    windows = [_window(rollout, values.cpu(), end) for values, end in zip(series, ends, strict=True)]
    inputs, units, order = [], [], []
    for batch in like_lengths(list(map(len, windows)), BATCH_VALUES):
        lengths = [len(windows[index]) for index in batch]
        found = rollout.normalised(
            [windows[i] for i in batch], torch.arange(len(batch)), torch.tensor(lengths)
        )
        inputs += [steps[:length] for steps, length in zip(found[0], lengths, strict=True)]
        units.append(found[1])
        order += batch
    states = [states[index] for index in order]
    for steps, state in zip(inputs, states, strict=True):
        if not _leads_to(steps, state, rollout.cycle):
            at_rest = rollout.stack.at_rest(1)[:, 0].cpu()
            state.update(cycle=torch.tensor(float(rollout.cycle)), inputs=steps[:0], layers=at_rest)

    _settle(rollout, inputs, states)
    latest = [steps[len(state["inputs"]) :] for steps, state in zip(inputs, states, strict=True)]
    curves = torch.stack(_at_the_ends(rollout.curves, rollout, latest, states))
    parts = zip(units, curves.split([len(one.mean) for one in units]), strict=True)
    return torch.cat([one.restore(part) for one, part in parts])[torch.tensor(order).argsort()]


def _window(rollout: Rollout, values: Tensor, end: int) -> Tensor:
    jump, length = max(rollout.context // JUMPS, 1), len(values)
    longest = rollout.context + jump // 2
    start = length - longest + (longest - end) % jump if length > longest else 0
    return rollout.trimmed(values, torch.tensor([length]), start)[0]


def _leads_to(inputs: Tensor, state: State, cycle: float) -> bool:
    """Whether the first of these inputs, but not all, leave that state.

    Nearly equal ones will not do: in bfloat16 the least change grows to a hundredth of a deviation.
    """
    if not state or state["cycle"] != cycle or len(read := state["inputs"]) >= len(inputs):
        return False
    return torch.equal(inputs[: len(read)], read)


def _settle(rollout: Rollout, inputs: Sequence[Tensor], states: Sequence[State]) -> None:
    """Moves the states on to before the unsettled steps."""
    unread = [steps[len(state["inputs"]) : -UNSETTLED] for steps, state in zip(inputs, states, strict=True)]
    moving = [state for steps, state in zip(unread, states, strict=True) if len(steps)]
    unread = list(filter(len, unread))
    reached = _at_the_ends(rollout.states, rollout, unread, moving)
    for state, steps, layers in zip(moving, unread, reached, strict=True):
        # A copy, or one series that lags would keep the tensor of its whole batch alive.
        state.update(inputs=torch.cat([state["inputs"], steps]), layers=layers.to("cpu", copy=True))


def _at_the_ends(
    read: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor],
    rollout: Rollout,
    inputs: Sequence[Tensor],
    states: Sequence[State],
) -> list[Tensor]:
    """What `read` gives after all the inputs of each series."""
    found: dict[int, Tensor] = {}
    for batch in like_lengths(list(map(len, inputs)), rollout.tile):
        steps = [inputs[index] for index in batch]
        layers = torch.stack([states[index]["layers"] for index in batch], dim=1).to(rollout.device)
        stops = torch.arange(len(batch)), torch.tensor(list(map(len, steps)))
        found.update(zip(batch, read(pad_sequence(steps, True), layers, *stops), strict=True))
    return [found[index] for index in range(len(inputs))]
