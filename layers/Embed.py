"""Embeddings of values, positions and time marks.

Class names, constructor signatures and parameter names are TSLib's, so that its models and checkpoints fit.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import unknown
from ssmcast.layers.Fast import Dropout, Linear
from ssmcast.ops.dense import linear

# How many `timeF` marks each frequency letter has.
MARK_WIDTHS = {"s": 6, "t": 5, "h": 4, "d": 3, "b": 3, "w": 2, "m": 1, "q": 1, "a": 1}
# The integer marks in column order, each with the size of its table. `minute` counts quarter hours.
MARK_FIELDS = {"month": 13, "day": 32, "weekday": 7, "hour": 24, "minute": 4}


def sinusoids(length: int, width: int, device: torch.device | None = None) -> Tensor:
    """`[length,width]`: sines in the even columns, cosines in the odd ones, each pair slower."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10000.0) / width))
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class PositionalEmbedding(nn.Module):
    """`[b,l,*]` to the `[1,l,d]` sinusoids of its positions. Windows may be longer than `max_len`."""

    table: Tensor

    def __init__(self, d_model: int, max_len: int = 1024) -> None:
        super().__init__()
        self.register_buffer("table", sinusoids(max_len, d_model), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        l, (ready, d) = x.shape[1], self.table.shape
        return (self.table[:l] if l <= ready else sinusoids(l, d, x.device).to(self.table.dtype))[None]


class TokenEmbedding(nn.Module):
    """`[b,l,c]` to `[b,l,d]` by a circular convolution over three steps."""

    def __init__(self, c_in: int, d_model: int) -> None:
        super().__init__()
        self.tokenConv = nn.Conv1d(c_in, d_model, 3, padding=1, padding_mode="circular", bias=False)
        nn.init.kaiming_normal_(self.tokenConv.weight, mode="fan_in", nonlinearity="leaky_relu")

    def forward(self, x: Tensor) -> Tensor:
        return linear(*self.as_product(x))

    def as_product(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The convolution as a linear map's input and weight, which saves transposing the output."""
        return torch.cat(
            [x.roll(1, dims=1), x, x.roll(-1, dims=1)], dim=-1
        ), self.tokenConv.weight.mT.flatten(1)


class FixedEmbedding(nn.Module):
    """A table of sinusoids that is never trained."""

    def __init__(self, c_in: int, d_model: int) -> None:
        super().__init__()
        self.emb = nn.Embedding.from_pretrained(sinusoids(c_in, d_model).contiguous(), freeze=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.emb(x)


class TemporalEmbedding(nn.Module):
    """Integer marks `[b,l,m]` to `[b,l,d]`: the sum of one table per field, `fixed` or `learned`."""

    def __init__(self, d_model: int, embed_type: str = "fixed", freq: str = "h") -> None:
        super().__init__()
        table = FixedEmbedding if embed_type == "fixed" else nn.Embedding
        for field, size in MARK_FIELDS.items():
            if field != "minute" or freq in ("t", "s"):
                self.add_module(f"{field}_embed", table(size, d_model))

    def forward(self, x: Tensor) -> Tensor:
        fields = x.long()
        first, *others = (table(fields[..., column]) for column, table in enumerate(self.children()))
        return sum(others, first)


class TimeFeatureEmbedding(nn.Module):
    """`timeF` marks `[b,l,m]` to `[b,l,d]` by a linear map."""

    def __init__(self, d_model: int, embed_type: str = "timeF", freq: str = "h") -> None:
        super().__init__()
        if freq not in MARK_WIDTHS:
            raise unknown("frequency letter", freq, MARK_WIDTHS)
        self.embed = Linear(MARK_WIDTHS[freq], d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.embed(x)


def mark_embedding(d_model: int, embed_type: str, freq: str) -> nn.Module:
    """The embedding for time marks of the kind `timeF`, `fixed` or `learned`."""
    kinds = {"timeF": TimeFeatureEmbedding, "fixed": TemporalEmbedding, "learned": TemporalEmbedding}
    # TSLib's Pyraformer passes its dropout rate here, and gets learned tables for it.
    if isinstance(embed_type, str) and embed_type not in kinds:
        raise unknown("kind of time marks", embed_type, kinds)
    return kinds.get(embed_type, TemporalEmbedding)(d_model, embed_type, freq)


class DataEmbedding_wo_pos(nn.Module):
    """Values `[b,l,c]` and, if given, marks `[b,l,m]` to `[b,l,d]`."""

    def __init__(
        self, c_in: int, d_model: int, embed_type: str = "fixed", freq: str = "h", dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.value_embedding = TokenEmbedding(c_in, d_model)
        self.position_embedding = PositionalEmbedding(d_model)
        self.temporal_embedding = mark_embedding(d_model, embed_type, freq)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, x_mark: Tensor | None = None) -> Tensor:
        return self.dropout(self._values_and_marks(x, x_mark))

    def _values_and_marks(self, x: Tensor, x_mark: Tensor | None) -> Tensor:
        if x_mark is None:
            return self.value_embedding(x)
        if not isinstance(self.temporal_embedding, TimeFeatureEmbedding):
            return self.value_embedding(x) + self.temporal_embedding(x_mark)
        # One product of the inputs side by side, where two and their sum would each write the wide output.
        values, weight = self.value_embedding.as_product(x)
        return linear(
            torch.cat([values, x_mark], -1), torch.cat([weight, self.temporal_embedding.embed.weight], -1)
        )


class DataEmbedding(DataEmbedding_wo_pos):
    """Values `[b,l,c]`, their positions and, if given, marks `[b,l,m]` to `[b,l,d]`."""

    def forward(self, x: Tensor, x_mark: Tensor | None = None) -> Tensor:
        return self.dropout(self._values_and_marks(x, x_mark) + self.position_embedding(x))


class DataEmbedding_inverted(nn.Module):
    """One token for each channel and mark: `[b,l,c]` to `[b,c+m,d]`. Here `c_in` is the window's length."""

    def __init__(
        self, c_in: int, d_model: int, embed_type: str = "fixed", freq: str = "h", dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.value_embedding = Linear(c_in, d_model)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, x_mark: Tensor | None = None) -> Tensor:
        series = x if x_mark is None else torch.cat([x, x_mark], dim=-1)
        return self.dropout(self.value_embedding(series.transpose(1, 2)))


class PatchEmbedding(nn.Module):
    """One token for each patch of each channel: `[b,c,l]` to `[b*c,patches,d]`, and `c`."""

    def __init__(self, d_model: int, patch_len: int, stride: int, padding: int, dropout: float) -> None:
        super().__init__()
        self.patch_len, self.stride, self.padding = patch_len, stride, padding
        self.value_embedding = Linear(patch_len, d_model, bias=False)
        self.position_embedding = PositionalEmbedding(d_model)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> tuple[Tensor, int]:
        padded = F.pad(x, (0, self.padding), mode="replicate")
        patches = padded.flatten(0, 1).unfold(1, self.patch_len, self.stride)
        return self.dropout(self.value_embedding(patches) + self.position_embedding(patches)), x.shape[1]
