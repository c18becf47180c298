"""Scores over every observed element of every window, in memory that does not grow with the windows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ssmcast.contract import Batch
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.distributed import own_share, summed_over_processes
from ssmcast.exp.engine.losses import ERRORS

Forecast = Callable[[Batch], Tensor]


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    by_step: dict[str, Tensor]  # each [h]


@torch.no_grad()
def forecasts(
    model: Forecast, windows: Windows, samples: Tensor, batch_size: int
) -> Iterator[tuple[Tensor, Batch, Tensor]]:
    """The samples of each batch, the batch, and its forecast."""
    if isinstance(model, nn.Module):
        model.eval()
    for start in range(0, len(samples), batch_size):
        part = samples[start : start + batch_size]
        batch = windows.gather(part)
        yield part, batch, model(batch)


def score(
    model: Forecast, windows: Windows, names: tuple[str, ...], batch_size: int, at_most: int | None = None
) -> Scores:
    """The errors `names` on the standardised scale, where `mae_units` is the MAE in the data's own units."""
    line = windows.timeline
    wide = torch.float32 if line.device.type == "mps" else torch.float64
    unit = torch.from_numpy(line.std).to(line.device, wide)
    sums = torch.zeros(len(names) + 1, windows.horizon, dtype=wide, device=line.device)
    for samples, batch, forecast in forecasts(model, windows, own_share(windows.spread(at_most)), batch_size):
        for row, name in enumerate(names):
            errors = ERRORS[name.removesuffix("_units")](forecast, batch).where(batch.y_observed, 0)
            if name.endswith("_units"):
                errors = errors * unit[windows.locate(samples)][:, None]
            sums[row] += errors.sum(dim=(0, 2), dtype=wide)
        sums[-1] += batch.y_observed.sum(dim=(0, 2))
    *totals, counts = summed_over_processes(sums.cpu().double())
    return Scores(
        means={name: float(total.sum() / counts.sum()) for name, total in zip(names, totals, strict=True)},
        by_step={name: (total / counts)[counts > 0] for name, total in zip(names, totals, strict=True)},
    )
