"""What models and the data provider agree on, without knowing each other.

Shape letters, used throughout the project:

    b batch        l length (look-back)    h horizon     c input channels    t target channels
    d width        n state size            m time marks  f known-future columns

A model is a class `Model(configs: ModelConfig)` whose
`forward(x_enc, x_mark_enc, x_dec, x_mark_dec, mask=None)` maps `[b,l,c]` to `[b,h,t]`. The targets are
always the last `t` input channels. A model may also:

- name any of `EXTRA_INPUTS` as keyword-only parameters of `forward`, and is then given those;
- define `fit_closed_form(train: WindowSource, val: WindowSource)`, called once before gradient descent, which
  is skipped if no parameter needs a gradient;
- set `lookback`, if it reads another number of steps than `seq_len`;
- set `token_steps`, if one step of its state-space layers spans several steps of the data.

Any module inside it may name in `state_parameters` those of its own parameters that train at `train.state_lr`
without weight decay, and define `time_scales()`: how many of its steps each state remembers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

from torch import Tensor

EXTRA_INPUTS = ("observed", "position", "ids", "future", "zero")


class ModelConfig(SimpleNamespace):
    """What the data decides, and as further attributes the keys under `model:` in the model's YAML file."""

    task_name: str
    seq_len: int
    label_len: int
    pred_len: int
    enc_in: int
    dec_in: int
    c_out: int
    embed: str  # timeF, fixed or learned
    freq: str  # TSLib's letter for the set of time marks: s, t, h, d, b, w, m, q or a
    season: int  # the steps that SeasonalNaive repeats; 1 without a season
    cycles: tuple[int, ...]  # the data's cycles in steps, shortest first: (24, 168) for hourly data
    n_ids: int
    n_future: int


@dataclass(frozen=True)
class Batch:
    """Windows on the standardised scale. Missing values are filled from the past, so all are finite."""

    x: Tensor  # [b,l,c]
    observed: Tensor  # [b,l,c] bool: False where x is filled or padded
    y: Tensor  # [b,h,t]
    y_observed: Tensor  # [b,h,t] bool
    marks: Tensor | None  # [b,l+h,m]
    position: Tensor  # [b] int64: the first forecast step on the time axis; modulo a cycle, its phase
    ids: Tensor  # [b,t] int64: which target of which series, below n_ids; n_ids itself for a new series
    future: Tensor  # [b,l+h,f]: the known-future columns; f may be 0
    zero: Tensor  # [b,1,t]: where the data's own zero lies on this scale
    naive_error: Tensor  # [b,1,t]: the mean seasonal difference in the history, which MASE divides by


class WindowSource(Protocol):
    def __len__(self) -> int: ...

    def batches(self, size: int, at_most: int | None = None) -> Iterator[Batch]:
        """Every sample in order, or `at_most` of them, spread over the whole split."""
        ...
