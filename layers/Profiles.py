"""What is known of a series before looking at it: its calendar cycles and the effect of known-future columns.

Each part is fitted in closed form, per series, and has one further row for series that training did not see.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

FOLDS = 8
SIGNIFICANT = 2  # a cycle counts if, over all series, it has this many times the power that chance gives
# In observations of a standardised column: how strongly a series' effects are drawn to those of all series.
POOLING = 0.5


class CycleProfile(nn.Module):
    """The usual value at each phase of one cycle."""

    table: Tensor
    per_series = ("table",)

    def __init__(self, n_ids: int, period: int) -> None:
        super().__init__()
        self.period = period
        self.register_buffer("table", torch.zeros(n_ids + 1, period))

    def forward(self, ids: Tensor, start: Tensor, steps: int) -> Tensor:
        """`[rows,steps]`, from the position `start` on."""
        phases = _phases(start, min(steps, self.period), self.period)
        return self.table[ids[:, None], phases].repeat(1, -(-steps // self.period))[:, :steps]

    def fit(self, windows: Iterable[tuple[Tensor, Tensor, Tensor, Tensor]], proven: bool = False) -> None:
        """From batches of ids, starts, centred values `[rows,steps]` and which of them were observed.

        The repeats of the cycle are dealt into folds, and each harmonic is shrunk by how much the folds
        disagree about it (James-Stein). A cycle that the data lacks, or shows only once, so stays flat,
        unless other series have `proven` it.
        """
        span = FOLDS * self.period
        sums, counts = self.table.new_zeros(2, len(self.table) * span)
        for ids, start, values, observed in windows:
            cells = (ids[:, None] * span + _phases(start, values.shape[1], span)).flatten()
            sums.index_add_(0, cells, values.flatten())
            counts.index_add_(0, cells, observed.flatten().to(counts.dtype))
        harmonics = torch.fft.rfft((sums / counts.clamp(min=1)).view(-1, FOLDS, self.period).cpu())
        mean, noise = harmonics.mean(dim=1), harmonics.var(dim=1) / FOLDS
        power = mean.abs().square()
        if proven or power.sum() > SIGNIFICANT * noise.sum():
            trust = (1 - noise / (power + 1e-12)).clamp(min=0)
            self.table.copy_(torch.fft.irfft(mean * trust, self.period))


class KnownEffects(nn.Module):
    """A regression of each step's value on that step's known-future columns."""

    weight: Tensor
    per_series = ("weight",)

    def __init__(self, n_ids: int, n_future: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(n_ids + 1, n_future))

    def forward(self, ids: Tensor, future: Tensor) -> Tensor:
        """`[rows,steps]` from `[rows,steps,f]`."""
        return (future @ self.weight[ids, :, None])[..., 0]

    def fit(self, windows: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """From batches of ids, columns `[rows,steps,f]` and values `[rows,steps]`, both centred."""
        series, width = self.weight.shape
        gram, cross = self.weight.new_zeros(series, width, width), self.weight.new_zeros(series, width, 1)
        steps = 1
        for ids, columns, values in windows:
            steps = values.shape[1]
            gram.index_add_(0, ids, columns.mT @ columns)
            cross.index_add_(0, ids, columns.mT @ values[..., None])
        gram, cross = (part.cpu().double() / steps for part in (gram, cross))  # a step lies in many windows
        penalty = POOLING * torch.eye(width, dtype=torch.float64)
        shared = torch.linalg.solve(gram.sum(0) + penalty, cross.sum(0))
        self.weight.copy_(torch.linalg.solve(gram + penalty, cross + penalty @ shared)[..., 0])


def _phases(start: Tensor, steps: int, period: int) -> Tensor:
    return (start[:, None] + torch.arange(steps, device=start.device)) % period
