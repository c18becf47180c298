"""Forecast heads: from one output per step of the window, `[b,l,*]`, to the horizon, `[b,h,*]`."""

from torch import Tensor, nn

from ssmcast.errors import InputError, unknown
from ssmcast.layers.Fast import Linear


class TailHead(nn.Module):
    """Reads the outputs of the window's last steps as the forecast."""

    def __init__(self, seq_len: int, pred_len: int) -> None:
        super().__init__()
        if pred_len > seq_len:
            raise InputError(
                f"model.head=tail cannot forecast {pred_len} steps from a window of {seq_len}. "
                f"Use model.head=linear, or a seq_len of at least {pred_len}."
            )
        self.pred_len = pred_len

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1] < self.pred_len:
            raise InputError(f"The window has {x.shape[1]} steps; this model needs at least {self.pred_len}.")
        return x[:, -self.pred_len :]


class LinearHead(Linear):
    """A learned map from the window's steps to the horizon's, shared by all channels."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.transpose(1, 2)).transpose(1, 2)


def forecast_head(kind: str, seq_len: int, pred_len: int) -> nn.Module:
    """The head called `kind`; `auto` is the tail wherever the window is long enough for it."""
    heads = {"auto": TailHead if pred_len <= seq_len else LinearHead, "tail": TailHead, "linear": LinearHead}
    if kind not in heads:
        raise unknown("model.head", kind, heads)
    return heads[kind](seq_len, pred_len)
