"""The value that a series keeps coming to rest on and never falls below, as rain does at zero."""

import torch
from torch import Tensor

# So many of its values, and such a share of them, are no chance low.
FEWEST, LEAST_SHARE = 10, 0.05


def resting_floor(values: Tensor) -> Tensor:
    """`[rows, steps + 1]` from `[rows, steps]` with NaN for blanks: after so many steps, or else -inf."""
    seen = values.isfinite()
    lowest, _ = values.where(seen, torch.inf).cummin(dim=1)
    at_lowest = (values == lowest).cumsum(dim=1)
    fell = torch.cat([seen[:, :1], lowest[:, 1:] < lowest[:, :-1]], dim=1)
    times = at_lowest - ((at_lowest - 1) * fell).cummax(dim=1).values
    rests = (times >= FEWEST) & (times >= LEAST_SHARE * seen.cumsum(dim=1))
    return torch.nn.functional.pad(lowest.where(rests, -torch.inf), (1, 0), value=-torch.inf)
