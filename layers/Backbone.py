"""The frame that MambaSimple, Mamba and S4 share around their sequence layers."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Embed import DataEmbedding
from ssmcast.layers.Fast import Linear
from ssmcast.layers.Heads import forecast_head
from ssmcast.layers.RevIN import RevIN


class SequenceForecaster(nn.Module):
    """Normalise, embed, `mix` over time, project to the targets, map to the horizon, restore the scale.

    It reads `d_model`, `dropout` and `head` from the model's keys.
    """

    capturable = True

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.revin = RevIN(configs.enc_in)
        self.embedding = DataEmbedding(
            configs.enc_in, configs.d_model, configs.embed, configs.freq, configs.dropout
        )
        self.out_layer = Linear(configs.d_model, configs.c_out, bias=False)
        self.head = forecast_head(configs.head, configs.seq_len, configs.pred_len)

    def mix(self, x: Tensor) -> Tensor:
        """The model's sequence layers: `[b,l,d]` to `[b,l,d]`."""
        raise NotImplementedError

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
    ) -> Tensor:
        x, statistics = self.revin(x_enc, observed)
        x = self.mix(self.embedding(x, x_mark_enc))
        return self.revin.restore(self.head(self.out_layer(x)), statistics)
