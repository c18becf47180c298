"""MambaSimple from stock torch layers, around the plain loop or another library's block."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.layers.Embed import sinusoids
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock
from ssmcast.ops.scan_torch import loop_scan


class PlainLoopBlock(MambaBlock):
    def forward(self, x: Tensor) -> Tensor:
        x, z = self.in_proj(x).chunk(2, dim=-1)
        u = F.silu(self.conv1d(F.pad(x.mT, (self.conv1d.kernel_size[0] - 1, 0)))).mT.contiguous()
        n = self.A_log.shape[1]
        low_rank, B, C = self.x_proj(u).split([self.dt_proj.in_features, n, n], dim=-1)
        y, _ = loop_scan(u, F.softplus(self.dt_proj(low_rank)), -self.A_log.exp(), B, C, self.D, None)
        return self.out_proj(y * F.silu(z))


def _mambapy_block(d_model: int, d_state: int) -> nn.Module:
    from mambapy import mamba

    return mamba.MambaBlock(mamba.MambaConfig(d_model, n_layers=1, d_state=d_state))


def _mamba_ssm_block(d_model: int, d_state: int) -> nn.Module:
    from mamba_ssm import Mamba

    return Mamba(d_model, d_state)


def rival_blocks(device: torch.device) -> dict[str, Callable[[int, int], nn.Module]]:
    """The blocks that are installed and run on the device, as functions of the width and the state size."""
    blocks: dict[str, Callable[[int, int], nn.Module]] = {"plain loop": PlainLoopBlock}
    if find_spec("mambapy"):
        blocks["mambapy"] = _mambapy_block
    if device.type == "cuda" and find_spec("mamba_ssm"):
        blocks["mamba-ssm"] = _mamba_ssm_block
    return blocks


class StockMambaSimple(nn.Module):
    """Has the weights of `model`, ssmcast's MambaSimple, in the same order."""

    def __init__(self, model: nn.Module, block: Callable[[int, int], nn.Module], seq_len: int) -> None:
        super().__init__()
        (c, d), n = model.out_layer.weight.shape, model.layers[0].mixer.A_log.shape[1]
        self.pred_len = model.head.pred_len
        self.values = nn.Conv1d(c, d, 3, padding=1, padding_mode="circular", bias=False)
        self.marks = nn.Linear(4, d, bias=False)
        self.dropout = nn.Dropout(model.embedding.dropout.p)
        self.out_layer = nn.Linear(d, c, bias=False)
        self.layers = nn.ModuleList(ResidualBlock(block(d, n), nn.RMSNorm(d, 1e-5)) for _ in model.layers)
        self.norm = nn.RMSNorm(d, 1e-5)
        self.register_buffer("positions", sinusoids(seq_len, d), persistent=False)
        self.load_state_dict(dict(zip(self.state_dict(), model.state_dict().values(), strict=True)))

    def forward(self, x: Tensor, marks: Tensor) -> Tensor:
        mean, deviation = x.mean(1, keepdim=True), (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
        x = self.dropout(self.values(((x - mean) / deviation).mT).mT + self.marks(marks) + self.positions)
        for layer in self.layers:
            x = x + layer.mixer(layer.norm(x))
        return (self.out_layer(self.norm(x)) * deviation + mean)[:, -self.pred_len :]


def usual_loop(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor) -> Tensor:
    """The plain loop as it is usually written: unbound over time, with the paper's state `[b,d,n]`."""
    h, outputs = u.new_zeros(len(u), *A.shape), []
    series = delta[..., None], (delta * u)[..., None], B[:, :, None], C[..., None]
    for delta_t, drive_t, B_t, C_t in zip(*(x.unbind(1) for x in series), strict=True):
        h = torch.addcmul(drive_t * B_t, (delta_t * A).exp_(), h)
        outputs.append(torch.bmm(h, C_t)[..., 0])
    return torch.stack(outputs, dim=1) + D * u
