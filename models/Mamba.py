"""One Mamba block with no norm and no residual, as TSLib's model of the same name."""

from torch import Tensor

from ssmcast.contract import ModelConfig
from ssmcast.layers.Backbone import SequenceForecaster
from ssmcast.layers.Mamba import PAPERS_STEPS, MambaBlock


class Model(SequenceForecaster):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs)
        self.mamba = MambaBlock(
            configs.d_model,
            configs.d_state,
            configs.d_conv,
            inner=configs.d_model * configs.expand,
            step_range=PAPERS_STEPS,
            backend=configs.backend,
        )

    def mix(self, x: Tensor) -> Tensor:
        return self.mamba(x)
