"""PatchSSM's network: Mamba blocks over the patches of a window, which correct its closed-form forecast."""

import math

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Fast import Dropout, Linear, RMSNorm
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock
from ssmcast.layers.Rows import Rows

HARMONICS = 4  # of the shortest cycle, which tell the network the time of day
VARIANCE_FLOOR = 1e-4
MIN_PATCHES = 6


class Correction(nn.Module):
    """From the latest `steps` of a normalised window to `outputs` values, which start at zero."""

    per_series: tuple[str, ...] = ("id_embedding",)

    def __init__(self, configs: ModelConfig, steps: int, outputs: int) -> None:
        super().__init__()
        width = configs.d_model
        self.token_steps = _patch_steps(configs, steps)
        self.tokens = math.ceil(steps / self.token_steps)
        self.patch_embedding = Linear(self.token_steps, width)
        self.context_embedding = Linear(3 + 2 * HARMONICS, width, bias=False)
        self.order_embedding = nn.Parameter(0.02 * torch.randn(self.tokens, width))
        self.id_embedding = nn.Parameter(torch.zeros(configs.n_ids + 1, width))
        self.layers = nn.Sequential(
            *(
                ResidualBlock(
                    MambaBlock(width, configs.d_state, configs.d_conv, inner=configs.expand * width),
                    RMSNorm(width),
                )
                for _ in range(configs.e_layers)
            )
        )
        self.read = min(configs.head_patches, self.tokens)
        self.head = nn.Sequential(Linear(self.read * width, configs.head_rank), Dropout(configs.dropout))
        self.out_layer = Linear(configs.head_rank, outputs)
        for parameter in self.out_layer.parameters():
            nn.init.zeros_(parameter)  # training starts from the closed form

    def patches(self, values: Tensor) -> Tensor:
        """`[...,tokens,token_steps]`. The last patch ends with the window, and the first is padded."""
        padded = nn.functional.pad(values, (-values.shape[-1] % self.token_steps, 0))
        return padded.unflatten(-1, (self.tokens, self.token_steps))

    def embed(self, values: Tensor, context: Tensor, ids: Tensor) -> Tensor:
        """`[rows,tokens,d]`"""
        shared = self.context_embedding(context) + nn.functional.embedding(ids, self.id_embedding)
        tokens: Tensor = self.patch_embedding(self.patches(values)) + self.order_embedding + shared[:, None]
        return tokens

    def decode(self, tokens: Tensor) -> Tensor:
        """`[rows,outputs]`"""
        outputs: Tensor = self.out_layer(self.head(self.layers(tokens)[:, -self.read :].flatten(1)))
        return outputs


def scale_of(deviation: Tensor) -> Tensor:
    """What a window is divided by, even a flat one."""
    return (deviation.square() + VARIANCE_FLOOR).sqrt()


def context_of(rows: Rows, statistics: Tensor, profiled: Tensor, cycles: tuple[int, ...]) -> Tensor:
    """`[rows,k]`: the window's two statistics, its share of blanks, and the phase if it is `profiled`."""
    period, dtype = cycles[0] if cycles else 1, statistics.dtype
    blank = 1 - rows.observed.to(dtype).mean(dim=1, keepdim=True)
    turns = (rows.position % period)[:, None] * torch.arange(1, HARMONICS + 1, device=statistics.device)
    angles = turns.to(dtype) * (2 * math.pi / period)
    phase = torch.cat([angles.sin(), angles.cos()], dim=1) * profiled[rows.ids, None]
    return torch.cat([statistics, blank, phase], dim=1)


def _patch_steps(configs: ModelConfig, steps: int) -> int:
    """A multiple of `patch_len` that gives at most `max_patches`; less for a short window."""
    multiple = math.ceil(steps / (configs.patch_len * configs.max_patches))
    return int(min(multiple * configs.patch_len, math.ceil(steps / MIN_PATCHES)))
