"""S-Mamba (Wang et al. 2024): a token for each channel's window, and Mamba blocks across them both ways."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Embed import DataEmbedding_inverted
from ssmcast.layers.Fast import Dropout, LayerNorm, Linear
from ssmcast.layers.Mamba import PAPERS_STEPS, MambaBlock
from ssmcast.layers.RevIN import RevIN


class Layer(nn.Module):
    """A Transformer's encoder layer, with two Mamba blocks in place of attention."""

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        d, inner = configs.d_model, configs.d_model * configs.expand
        self.onward, self.back = (
            MambaBlock(
                d,
                configs.d_state,
                configs.d_conv,
                inner=inner,
                step_range=PAPERS_STEPS,
                backend=configs.backend,
            )
            for _ in range(2)
        )
        self.feed_forward = nn.Sequential(
            Linear(d, configs.d_ff),
            nn.GELU(),
            Dropout(configs.dropout),
            Linear(configs.d_ff, d),
            Dropout(configs.dropout),
        )
        self.mixed_norm, self.out_norm = LayerNorm(d), LayerNorm(d)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.mixed_norm(tokens + self.onward(tokens) + self.back(tokens.flip(1)).flip(1))
        return self.out_norm(tokens + self.feed_forward(tokens))


class Model(nn.Module):
    """No weight depends on the number of channels. Each time mark is a further token."""

    capturable = True

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.targets, self.revin = configs.c_out, RevIN(configs.enc_in)
        self.embedding = DataEmbedding_inverted(configs.seq_len, configs.d_model, dropout=configs.dropout)
        self.layers = nn.Sequential(*(Layer(configs) for _ in range(configs.e_layers)))
        self.norm = LayerNorm(configs.d_model)
        self.head = Linear(configs.d_model, configs.pred_len)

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
        tokens = self.layers(self.embedding(x, None if x_mark_enc is None else x_mark_enc.to(x.dtype)))
        of_targets = tokens[:, : x.shape[2]][:, -self.targets :]
        return self.revin.restore(self.head(self.norm(of_targets)).mT, statistics)
