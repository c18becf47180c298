"""Encodes the window into one vector, and decodes the horizon from it and the future time marks."""

from torch import Tensor, nn

from ssmcast.contract import ModelConfig
from ssmcast.layers.Embed import DataEmbedding, PositionalEmbedding, mark_embedding
from ssmcast.layers.RevIN import RevIN
from ssmcast.layers.SSMSequence import SSMSequenceDecoder, SSMSequenceEncoder


class Model(nn.Module):
    capturable = True

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        d, self.pred_len = configs.d_model, configs.pred_len
        block = {key: getattr(configs, key) for key in ("d_state", "d_conv", "gate", "backend")}
        self.revin = RevIN(configs.enc_in)
        self.embedding = DataEmbedding(configs.enc_in, d, configs.embed, configs.freq, configs.dropout)
        self.encoder = nn.Sequential(*(SSMSequenceEncoder(d, **block) for _ in range(configs.e_layers)))
        self.pooling = nn.Parameter(nn.init.normal_(Tensor(configs.seq_len, d), std=1 / configs.seq_len))
        self.summary = nn.Linear(d, d)
        self.future_position = PositionalEmbedding(d)
        self.future_marks = mark_embedding(d, configs.embed, configs.freq)
        self.decoder = SSMSequenceDecoder(d, configs.pred_len, **block)
        self.out_layer = nn.Linear(d, configs.c_out, bias=False)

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
        encoded = self.encoder(self.embedding(x, x_mark_enc))
        summary = self.summary(encoded[:, -1] + (encoded * self.pooling).sum(dim=1))
        steps = self.future_position(summary.new_empty(1, self.pred_len))
        if x_mark_dec is not None:
            steps = steps + self.future_marks(x_mark_dec[:, -self.pred_len :])
        return self.revin.restore(self.out_layer(self.decoder(summary, steps)), statistics)
