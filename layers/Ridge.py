"""Ridge regression in closed form, with its strength chosen on validation."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

# Features [rows,in], targets [rows,out] and which targets were observed, a batch at a time.
Rows = Callable[[], Iterable[tuple[Tensor, Tensor, Tensor]]]

# Penalties, relative to the features' mean square: from next to none up to an all but empty map.
STRENGTHS = torch.logspace(-6, 3, 19, dtype=torch.float64)
REFITS_FOR_BLANKS = 4


def fit_ridge(train: Rows, val: Rows) -> Tensor:
    """The `[in,out]` weights. Blank targets take the fit's own forecasts, and the fit is repeated (EM)."""
    weight = None
    for _ in range(1 + REFITS_FOR_BLANKS):
        gram, cross, complete = _moments(train, weight)
        val_gram, val_cross, val_complete = _moments(val, weight)
        eigenvalues, basis = torch.linalg.eigh(gram)
        eigenvalues = eigenvalues.clamp(min=0)
        cross, val_cross, val_gram = basis.T @ cross, basis.T @ val_cross, basis.T @ val_gram @ basis
        gains = 1 / (eigenvalues + STRENGTHS[:, None] * eigenvalues.mean() + 1e-12)
        # The validation error of diag(gain) @ cross, less a constant, without forming each candidate.
        errors = ((gains @ (val_gram * (cross @ cross.T)) - 2 * (cross * val_cross).sum(1)) * gains).sum(1)
        weight = (basis @ (gains[errors.argmin(), :, None] * cross)).float()
        if complete and val_complete:
            break
    assert weight is not None
    return weight


def _moments(rows: Rows, weight: Tensor | None) -> tuple[Tensor, Tensor, bool]:
    """X'X and X'Y, summed in float64 on the CPU (MPS has none), and whether no target was blank."""
    gram = cross = torch.zeros((), dtype=torch.float64)
    complete = True
    for x, y, observed in rows():
        if not observed.all():
            complete = False
            x = x * observed.any(dim=1, keepdim=True)
            y = y.where(observed, 0 if weight is None else x @ weight.to(x.device))
        gram, cross = gram + (x.T @ x).cpu().double(), cross + (x.T @ y).cpu().double()
    return gram, cross, complete
