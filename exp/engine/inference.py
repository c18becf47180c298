"""Forecasts of many windows, a bounded chunk at a time, by whichever way suits the model."""

from collections.abc import Callable, Iterator, Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ssmcast.contract import Batch, Prediction, State
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.blend import Blend, mixed
from ssmcast.exp.engine.network import Network

Model = Callable[[Batch], Prediction]  # a Network, a Blend or a plain function
# What each part of a forecast leaves for the next, by that part's name, the series' id and the target's name.
Carry = dict[tuple[str, str, str], State]
CHUNK_VALUES = 2**21
REMEMBERED_CHUNKS = 4

# A frozen pretrained model is costly, and validation, blending and scoring all ask for the same forecasts.
_remembered: WeakKeyDictionary[Timeline, dict[tuple[Network, bytes], Prediction]] = WeakKeyDictionary()


@torch.no_grad()
def forecasts(
    model: Model, windows: Windows, samples: Tensor, batch_size: int, carry: Carry | None = None
) -> Iterator[tuple[Tensor, Prediction]]:
    """The samples of each chunk, which holds whole windows, and their prediction.

    With one window a series, the models that can do so go on from a `carry`, and renew it.
    """
    if isinstance(model, nn.Module):
        model.eval()
    per_window = windows.samples_per_window
    size = max(CHUNK_VALUES // (windows.horizon * windows.targets_per_sample * per_window), 1) * per_window
    for start in range(0, len(samples), size):
        chunk = samples[start : start + size]
        yield chunk, _predict(model, windows, chunk, batch_size, carry)


def _predict(
    model: Model, windows: Windows, samples: Tensor, batch_size: int, carry: Carry | None
) -> Prediction:
    if isinstance(model, Blend):
        shares = model.shares(windows.timeline.ids[windows.locate(samples)])
        members = zip(model.members.values(), shares.sum(dim=(2, 3)) > 0, strict=True)
        return mixed(
            [_predict_some(one, windows, samples, used, batch_size, carry) for one, used in members], shares
        )
    if not isinstance(model, Network):
        return _by_batches(model, windows, samples, batch_size)
    if carry is not None and (forecast_on := model.hooks.forecast_on):
        return _going_on(forecast_on, model.name, windows, samples, carry)
    if not model.traits.pretrained or model.configs.fine_tuned:
        return _by_network(model, windows, samples, batch_size)
    known = _remembered.setdefault(windows.timeline, {})
    places = torch.cat([*windows.locate(samples), windows.rows_seen(samples)[:, None]], dim=1)
    key = (model, places.cpu().numpy().tobytes())
    if key not in known:
        if len(known) >= REMEMBERED_CHUNKS:
            del known[next(iter(known))]
        known[key] = _by_network(model, windows, samples, batch_size)
    return known[key]


def _predict_some(
    model: Network, windows: Windows, samples: Tensor, used: Tensor, batch_size: int, carry: Carry | None
) -> Prediction:
    """Zero for the samples that are not `used`."""
    if used.all():
        return _predict(model, windows, samples, batch_size, carry)
    point = torch.zeros(len(samples), windows.horizon, windows.targets_per_sample, device=samples.device)
    if not used.any():
        return Prediction(point)
    some, quantiles = _predict(model, windows, samples[used], batch_size, carry), None
    point[used] = some.point
    if some.quantiles is not None:
        quantiles = point.new_zeros(len(samples), *some.quantiles.shape[1:])
        quantiles[used] = some.quantiles
    return Prediction(point, quantiles)


def _by_network(network: Network, windows: Windows, samples: Tensor, batch_size: int) -> Prediction:
    if forecast_along := network.hooks.forecast_along:
        return _in_one_pass(forecast_along, network.lookback, windows, samples)
    longest = int(windows.timeline.data.lengths.max())
    return _by_batches(network, windows.looking_back(network.padding(longest)), samples, batch_size)


def _by_batches(model: Model, windows: Windows, samples: Tensor, batch_size: int) -> Prediction:
    parts = [model(windows.gather(batch)) for batch in samples.split(batch_size)]
    quantiles = [part.quantiles for part in parts if part.quantiles is not None]
    return Prediction(torch.cat([part.point for part in parts]), torch.cat(quantiles) if quantiles else None)


def _in_one_pass(
    forecast_along: Callable[[Sequence[Tensor], Sequence[Tensor]], Prediction],
    context: int,
    windows: Windows,
    samples: Tensor,
) -> Prediction:
    """Each target of each series is read once, from `context` rows before its first cutoff to its last."""
    line, layout = windows.timeline, windows.timeline.data.layout
    series, target = windows.locate(samples)
    channel = (series * len(layout.targets) + target).flatten().cpu()
    seen = windows.rows_seen(samples)[:, None].expand_as(target).flatten().cpu()
    channel, order = channel.sort(stable=True)
    channels, counts = channel.unique_consecutive(return_counts=True)
    histories, cutoffs = [], []
    for one, own in zip(channels.tolist(), seen[order].split(counts.tolist()), strict=True):
        start, (index, column) = max(int(own[0]) - context, 0), divmod(one, len(layout.targets))
        histories.append(line.history(index, len(layout.past) + column, start, int(own[-1])))
        cutoffs.append(own - start)
    return _by_sample(forecast_along(histories, cutoffs), order.argsort().view_as(target))


def _going_on(
    forecast_on: Callable[[Sequence[Tensor], Sequence[int], Sequence[State]], Prediction],
    name: str,
    windows: Windows,
    samples: Tensor,
    carry: Carry,
) -> Prediction:
    line, data = windows.timeline, windows.timeline.data
    series, target = torch.broadcast_tensors(*windows.locate(samples))
    seen = windows.rows_seen(samples)[:, None].expand_as(target)
    places = torch.stack([series, len(data.layout.past) + target, seen], dim=2).flatten(0, 1)
    histories = [line.history(index, column, 0, rows) for index, column, rows in places.tolist()]
    ends = (line.tensor(data.series.positions[data.bounds[:-1]])[series] + seen).flatten().tolist()
    states = states_of(carry, name, data, (series * len(data.layout.targets) + target).flatten().tolist())
    return _by_sample(forecast_on(histories, ends, states), torch.arange(len(states)).view_as(target))


def states_of(carry: Carry, part: str, data: Dataset, channels: Sequence[int]) -> list[State]:
    """Of the channels `series * targets + target`. One that the carry lacks is added, and is empty."""
    ids, targets = data.series.ids or [""], data.layout.targets
    places = (divmod(channel, len(targets)) for channel in channels)
    return [carry.setdefault((part, ids[series], targets[target]), {}) for series, target in places]


def _by_sample(prediction: Prediction, rows: Tensor) -> Prediction:
    """From single channels, and the one that each sample has for each of its targets, `[b,t]`."""

    def arranged(values: Tensor) -> Tensor:
        return values[rows.to(values.device), :, 0].transpose(1, 2).float()

    quantiles = prediction.quantiles
    return Prediction(arranged(prediction.point), None if quantiles is None else arranged(quantiles))
