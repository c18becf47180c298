"""Stand-ins for torch's layers, with the same parameters, that run faster on the CPU."""

from torch import Tensor, nn

from ssmcast.ops.dense import dropout, linear, rms_norm

LayerNorm = nn.LayerNorm  # no kernel of ours is faster


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class RMSNorm(nn.RMSNorm):
    eps: float

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        super().__init__(width, eps)

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight, self.eps)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x
