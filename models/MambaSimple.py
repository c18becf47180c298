"""A stack of residual Mamba blocks. TSLib's checkpoints of the same name load into it."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Backbone import SequenceForecaster
from ssmcast.layers.Fast import RMSNorm
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock


class Model(SequenceForecaster):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs)
        d = configs.d_model
        self.layers = nn.Sequential()
        for _ in range(configs.e_layers):
            block = MambaBlock(
                d, configs.d_state, configs.d_conv, inner=d * configs.expand, backend=configs.backend
            )
            self.layers.append(ResidualBlock(block, RMSNorm(d, eps=1e-5)))
        self.norm = RMSNorm(d, eps=1e-5)

    def mix(self, x: Tensor) -> Tensor:
        return self.norm(self.layers(x))
