"""MambaSimple's stack of residual blocks, with Mamba-2's block."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Backbone import SequenceForecaster
from ssmcast.layers.Fast import RMSNorm
from ssmcast.layers.Mamba import ResidualBlock
from ssmcast.layers.Mamba2 import Mamba2Block


class Model(SequenceForecaster):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs)
        d, inner = configs.d_model, configs.d_model * configs.expand
        self.layers = nn.Sequential()
        for _ in range(configs.e_layers):
            block = Mamba2Block(
                d,
                configs.d_state,
                configs.d_conv,
                inner=inner,
                head_width=min(configs.headdim, inner),
                groups=configs.ngroups,
                backend=configs.backend,
            )
            self.layers.append(ResidualBlock(block, RMSNorm(d)))
        self.norm = RMSNorm(d)

    def mix(self, x: Tensor) -> Tensor:
        return self.norm(self.layers(x))
