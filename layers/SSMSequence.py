"""A sequence encoder and a sequence decoder, each one Mamba block as wide as its input."""

from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.errors import InputError
from ssmcast.layers.Fast import LayerNorm
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock


def _narrow_block(d_model: int, d_state: int, d_conv: int, gate: str, backend: str) -> MambaBlock:
    return MambaBlock(
        d_model, d_state, d_conv, inner=d_model, rank=d_state, bias=True, gate=gate, backend=backend
    )


class SSMSequenceEncoder(ResidualBlock):
    """`[b,l,d]` to `[b,l,d]`: x + block(LayerNorm(x)), with the block's recurrent mode."""

    def __init__(
        self,
        d_model: int,
        d_state: int = 64,
        d_conv: int = 3,
        *,
        gate: str = "multiply",
        backend: str = "auto",
    ) -> None:
        super().__init__(_narrow_block(d_model, d_state, d_conv, gate, backend), LayerNorm(d_model))


class SSMSequenceDecoder(nn.Module):
    """`[b,d]` to `[b,pred_len,d]`: repeat the vector, convolve causally, SiLU, then as the encoder.

    A repeated vector cannot hold a season. `steps`, `[b,pred_len,d]` or `[1,pred_len,d]`, is added to it
    to tell the steps apart.
    """

    def __init__(
        self,
        d_model: int,
        pred_len: int,
        d_state: int = 64,
        d_conv: int = 3,
        *,
        gate: str = "multiply",
        backend: str = "auto",
    ) -> None:
        super().__init__()
        self.pred_len = pred_len
        self.conv1d = nn.Conv1d(d_model, d_model, d_conv, groups=d_model)
        self.mixer = _narrow_block(d_model, d_state, d_conv, gate, backend)
        self.norm = LayerNorm(d_model)

    def forward(self, x: Tensor, steps: Tensor | None = None) -> Tensor:
        h, d, taps = self.pred_len, self.conv1d.in_channels, self.conv1d.kernel_size[0]
        if x.shape[1:] != (d,) or (steps is not None and steps.shape[1:] != (h, d)):
            given = [list(tensor.shape) for tensor in (x, steps) if tensor is not None]
            raise InputError(f"Expected a vector [b,{d}] and, if any, steps [b,{h},{d}]; got {given}.")
        x = x[:, None].expand(-1, h, -1)
        x = F.pad(x if steps is None else x + steps, (0, 0, taps - 1, 0))
        x = F.silu(self.conv1d(x.mT).mT.contiguous())
        return x + self.mixer(self.norm(x))
