"""A stack of residual S4 layers."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Backbone import SequenceForecaster
from ssmcast.layers.Fast import LayerNorm
from ssmcast.layers.Mamba import ResidualBlock
from ssmcast.layers.S4 import S4Layer


class Model(SequenceForecaster):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs)
        d = configs.d_model
        self.layers = nn.Sequential()
        for _ in range(configs.e_layers):
            layer = S4Layer(d, configs.d_state, kernel=configs.kernel, dropout=configs.dropout)
            self.layers.append(ResidualBlock(layer, LayerNorm(d)))

    def mix(self, x: Tensor) -> Tensor:
        return self.layers(x)
