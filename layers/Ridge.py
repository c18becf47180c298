"""Ridge regression in closed form, with its strength chosen on validation."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

# Features [rows,in], targets [rows,out] and which targets were observed, a batch at a time.
Rows = Iterable[tuple[Tensor, Tensor, Tensor]]

# Penalties, relative to the features' mean square: from next to none up to an all but empty map.
STRENGTHS = torch.logspace(-6, 3, 19, dtype=torch.float64)
FEWEST_REFITS, MOST_REFITS = 4, 40
REFIT_BUDGET = 5e10  # multiply-adds for all refits beyond the fewest
LEAST_ERROR = 0.1  # of the mean one: keeps a window that is forecast exactly from taking all the weight


def fit_ridge(train_rows: Rows, val_rows: Rows) -> Tensor:
    """The `[in,out]` weights. Blank targets take the fit's own forecasts, and the fit is repeated (EM)."""
    train, val = _Moments(train_rows), _Moments(val_rows)
    eigenvalues, basis = torch.linalg.eigh(train.gram)
    eigenvalues = eigenvalues.clamp(min=0)
    gains = 1 / (eigenvalues + STRENGTHS[:, None] * eigenvalues.mean() + 1e-12)
    val_gram = basis.T @ val.gram @ basis
    weight = torch.zeros(train.cross.shape)
    for _ in range(1 + train.refits_needed() * bool(train.incomplete or val.incomplete)):
        cross, val_cross = (basis.T @ moments.cross_filled_by(weight) for moments in (train, val))
        # The validation error of diag(gain) @ cross, less a constant, without forming each candidate.
        errors = ((gains @ (val_gram * (cross @ cross.T)) - 2 * (cross * val_cross).sum(1)) * gains).sum(1)
        weight = (basis @ (gains[errors.argmin(), :, None] * cross)).float()
    return weight


def row_weights(errors: Tensor, observed: Tensor) -> Tensor:
    """`[rows,1]`: with these, least squares minimises the sum of the rows' RMS errors (IRLS)."""
    counts = observed.sum(dim=1, keepdim=True)
    size = (errors.where(observed, 0).square().sum(dim=1, keepdim=True) / counts.clamp(min=1)).sqrt()
    return (counts > 0) / (size + LEAST_ERROR * size.mean() + 1e-6)


class _Moments:
    """X'X and X'Y, summed in float64 on the CPU (MPS has none), and the rows with blank targets."""

    def __init__(self, rows: Rows) -> None:
        self.gram = self.cross = torch.zeros((), dtype=torch.float64)
        self.incomplete: list[tuple[Tensor, Tensor]] = []
        self.count = 0
        for x, y, observed in rows:
            if not observed.all():
                used = observed.any(dim=1)
                partly = used & ~observed.all(dim=1)
                self.incomplete.append((x[partly], ~observed[partly]))
                x, y = x[used], y.where(observed, 0)[used]
            self.count += len(x)
            self.gram = self.gram + (x.T @ x).cpu().double()
            self.cross = self.cross + (x.T @ y).cpu().double()

    def refits_needed(self) -> int:
        """Each refit leaves about that share of the way to go which is blank, in the worst target."""
        blanks = sum((blank.sum(dim=0).cpu() for _, blank in self.incomplete), torch.zeros(1))
        share = float((blanks / max(self.count, 1)).clamp(0.01, 0.99).max())
        cost = 1 + sum(x.numel() * blank.shape[1] for x, blank in self.incomplete)
        return max(
            min(math.ceil(math.log(0.05, share)), MOST_REFITS, int(REFIT_BUDGET / cost)), FEWEST_REFITS
        )

    def cross_filled_by(self, weight: Tensor) -> Tensor:
        fills = (x.T @ (x @ weight.to(x.device) * blank) for x, blank in self.incomplete)
        return sum((fill.cpu().double() for fill in fills), self.cross)
