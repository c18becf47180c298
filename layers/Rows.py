"""A batch as independent rows, one for each target channel of each window."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ssmcast.contract import ModelConfig, WindowSource

BATCH_ROWS, BATCH_VALUES = 1024, 2**21  # very long windows come in fewer rows
COVERAGE = 16


class Rows(NamedTuple):
    x: Tensor  # [rows,l]
    observed: Tensor  # [rows,l] bool
    past: Tensor  # [rows,l,c-t]: the inputs that are not forecast
    position: Tensor  # [rows]
    ids: Tensor  # [rows]
    future: Tensor  # [rows,l+h,f]


class Examples(NamedTuple):
    rows: Rows
    y: Tensor  # [rows,h]
    y_observed: Tensor  # [rows,h] bool


def as_rows(x: Tensor, observed: Tensor, position: Tensor, ids: Tensor, future: Tensor) -> Rows:
    """From the fields of a Batch."""
    t = ids.shape[1]

    def repeated(shared: Tensor) -> Tensor:
        return shared[:, None].expand(-1, t, *shared.shape[1:]).flatten(0, 1)

    own, seen = (_by_channel(part[..., -t:]) for part in (x, observed))
    return Rows(own, seen, repeated(x[..., :-t]), repeated(position), ids.flatten(), repeated(future))


def rows_of_call(
    configs: ModelConfig,
    x: Tensor,
    observed: Tensor | None,
    position: Tensor | None,
    ids: Tensor | None,
    future: Tensor | None,
) -> Rows:
    """From a model's arguments. Without its place in time a window counts as a new series."""
    size = x.shape[0]
    if ids is None or position is None:
        ids = x.new_full((size, configs.c_out), configs.n_ids, dtype=torch.int64)
    if position is None:
        position = ids.new_zeros(size)
    if future is None:
        future = x.new_zeros(size, configs.seq_len + configs.pred_len, configs.n_future)
    observed = torch.ones_like(x, dtype=torch.bool) if observed is None else observed
    return as_rows(x, observed, position, ids, future)


def examples(windows: WindowSource, at_most: int) -> Iterator[Examples]:
    """About `at_most` rows, spread over a split."""
    targets, steps = sample_size(windows)
    size = min(BATCH_ROWS, max(BATCH_VALUES // steps, 1))
    for batch in windows.batches(-(-size // targets), -(-at_most // targets)):
        rows = as_rows(batch.x, batch.observed, batch.position, batch.ids, batch.future)
        yield Examples(rows, _by_channel(batch.y), _by_channel(batch.y_observed))


def whole_windows(windows: WindowSource) -> Iterator[tuple[Rows, Tensor, Tensor]]:
    """Rows, their values `[rows,l+h]` and which are observed: enough to see each step COVERAGE times."""
    targets, steps = sample_size(windows)
    for rows, y, y_observed in examples(windows, max(COVERAGE * len(windows) * targets // steps, 4096)):
        yield rows, torch.cat([rows.x, y], dim=1), torch.cat([rows.observed, y_observed], dim=1)


def centred(values: Tensor, observed: Tensor) -> Tensor:
    """Less the mean of the observed steps along dimension 1, and zero at the others."""
    total = torch.where(observed, values, 0).sum(dim=1, keepdim=True)
    return torch.where(observed, values - total / observed.sum(dim=1, keepdim=True).clamp(min=1), 0)


def sample_size(windows: WindowSource) -> tuple[int, int]:
    """Its targets, and its steps with the horizon."""
    batch = next(windows.batches(1, 1))
    return batch.y.shape[2], batch.x.shape[1] + batch.y.shape[1]


def _by_channel(values: Tensor) -> Tensor:
    return values.mT.flatten(0, 1)
