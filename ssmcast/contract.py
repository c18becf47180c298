"""What models and the data provider agree on, without knowing each other.

Shape letters, used throughout the project:

    b batch        l length (look-back)    h horizon     c input channels    t target channels
    d width        n state size            m time marks  f known-future columns q quantiles

A model is a class `Model(configs: ModelConfig)` whose
`forward(x_enc, x_mark_enc, x_dec, x_mark_dec, mask=None)` maps `[b,l,c]` to `[b,h,t]`, or to a `Prediction`.
The targets are always the last `t` input channels. It is given those of `EXTRA_INPUTS` that it names as
keyword-only parameters of `forward`. `Hooks` and `LayerHooks` list what else it may define, and its YAML file
has its traits (config/traits.py).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, Self

from torch import Tensor

EXTRA_INPUTS = ("observed", "position", "ids", "future", "zero")
QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MEDIAN = QUANTILES.index(0.5)
State = dict[str, Tensor]  # what a forecast leaves of one series for the next; empty at first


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
    fine_tuned: bool  # a pretrained model is to learn, or has learned, from the data at hand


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


@dataclass(frozen=True)
class Prediction:
    """What a model returns if it has more to say than a point forecast."""

    point: Tensor  # [b,h,t]
    quantiles: Tensor | None = None  # [b,h,t,q], at QUANTILES
    auxiliary_loss: Tensor | None = None  # a scalar, which training adds to the loss


class _Optional:
    @classmethod
    def of(cls, module: object) -> Self:
        names = (hook.name for hook in fields(cls))  # type: ignore[arg-type]
        return cls(**{name: getattr(module, name) for name in names if hasattr(module, name)})


@dataclass(frozen=True)
class Hooks(_Optional):
    """The attributes and methods that a model may have."""

    lookback: int | None = None  # the steps that it reads, if not `seq_len`
    token_steps: int = 1  # the steps of the data in one step of its state-space layers
    capturable: bool = False  # a training step never waits for the host, so a CUDA graph can record it
    published_weights: Path | None = None  # a safetensors file that it uses, but does not hold
    # Called once before gradient descent, with the training and the validation windows.
    fit_closed_form: Callable[[WindowSource, WindowSource], None] | None = None
    # For a shard of a large panel, in place of training: fits only the tensors that are `per_series`. It gets
    # the shard's training windows, and the model of the sample, whose other tensors it has been given.
    fit_series: Callable[[WindowSource, Any], None] | None = None
    # For a causal model of single series, which forecasts from many cutoffs in one pass. It gets series
    # `[steps]` with NaN for blanks, and for each the ascending numbers of steps that its forecasts have seen.
    # It returns `[all cutoffs, h, 1]`, series after series.
    forecast_along: Callable[[Sequence[Tensor], Sequence[Tensor]], Prediction] | None = None
    # For such a model that can go on where it stopped. It gets whole series, the position after each, and
    # their states, which it renews in place. Any earlier value may have changed. It returns `[series, h, 1]`.
    forecast_on: Callable[[Sequence[Tensor], Sequence[int], Sequence[State]], Prediction] | None = None


@dataclass(frozen=True)
class LayerHooks(_Optional):
    """Those that any module inside a model may have, the model included."""

    state_parameters: tuple[str, ...] = ()  # its parameters that train at `train.state_lr`, without decay
    # Its tensors with a row for each id, and a last one for new series. They are stored with the series.
    per_series: tuple[str, ...] = ()
    time_scales: Callable[[], Tensor] | None = None  # how many of its steps each state remembers
