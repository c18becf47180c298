"""A closed-form forecast, corrected by a selective state-space network over patches of the window."""

import math

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.layers.ClosedForm import ClosedForm, Window
from ssmcast.layers.Fast import Dropout, Linear, RMSNorm
from ssmcast.layers.Mamba import MambaBlock, ResidualBlock
from ssmcast.layers.Rows import Rows, as_rows
from ssmcast.layers.StatisticsGate import StatisticsGate

HARMONICS = 4  # of the shortest cycle, which tell the network the time of day
VARIANCE_FLOOR = 1e-4
MIN_PATCHES = 6


def patch_steps(configs: ModelConfig) -> int:
    """A multiple of `patch_len` that gives at most `max_patches`; less for a short window."""
    multiple = math.ceil(configs.seq_len / (configs.patch_len * configs.max_patches))
    return int(min(multiple * configs.patch_len, math.ceil(configs.seq_len / MIN_PATCHES)))


class Model(nn.Module):
    """All channels share the network, so the cost is linear in their number."""

    capturable = True
    per_series = ("id_embedding",)

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.configs, width = configs, configs.d_model
        self.token_steps = patch_steps(configs)
        self.tokens = math.ceil(configs.seq_len / self.token_steps)
        self.period = configs.cycles[0] if configs.cycles else 1
        self.closed_form = ClosedForm(configs)
        self.statistics = StatisticsGate(configs.n_ids)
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
        self.out_layer = Linear(configs.head_rank, configs.pred_len)
        for parameter in self.out_layer.parameters():
            nn.init.zeros_(parameter)  # training starts from the closed form

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
        position: Tensor | None = None,
        ids: Tensor | None = None,
        future: Tensor | None = None,
    ) -> Tensor:
        rows = self._rows(x_enc, observed, position, ids, future)
        forecast, window = self.closed_form(rows)
        scale = (window.deviation.square() + VARIANCE_FLOOR).sqrt()
        tokens = self._patches(window.values / scale) + self._context(rows, window, scale)[:, None]
        features = self.head(self.layers(tokens)[:, -self.read :].flatten(1))
        # A network that was trained on windows without their cycles cannot correct those of a new series.
        familiar = (rows.ids[:, None] < self.configs.n_ids) | ~self.closed_form.profiled.any()
        return (
            forecast.addcmul(self.out_layer(features), scale * familiar)
            .unflatten(0, (-1, self.configs.c_out))
            .mT
        )

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        self.closed_form.fit(train, val)
        self.statistics.fit(train)

    def fit_series(self, train: WindowSource, sample: "Model") -> None:
        self.closed_form.fit_series(train, sample.closed_form)
        self.statistics.fit(train)

    def _rows(
        self,
        x: Tensor,
        observed: Tensor | None,
        position: Tensor | None,
        ids: Tensor | None,
        future: Tensor | None,
    ) -> Rows:
        """Without its place in time a window counts as a new series, which has no cycle profiles."""
        configs, size = self.configs, x.shape[0]
        if ids is None or position is None:
            ids = x.new_full((size, configs.c_out), configs.n_ids, dtype=torch.int64)
        if position is None:
            position = ids.new_zeros(size)
        if future is None:
            future = x.new_zeros(size, configs.seq_len + configs.pred_len, configs.n_future)
        observed = torch.ones_like(x, dtype=torch.bool) if observed is None else observed
        return as_rows(x, observed, position, ids, future)

    def _patches(self, values: Tensor) -> Tensor:
        """`[rows,tokens,d]`. The last patch ends with the window, and the first is padded."""
        padded = nn.functional.pad(values, (-values.shape[1] % self.token_steps, 0))
        embedded: Tensor = self.patch_embedding(padded.unflatten(1, (self.tokens, self.token_steps)))
        return embedded + self.order_embedding

    def _context(self, rows: Rows, window: Window, scale: Tensor) -> Tensor:
        """`[rows,d]`: which series this is, the window's statistics, and the phase if a cycle was kept."""
        statistics = self.statistics(rows.ids, window.level, scale)
        blank = 1 - rows.observed.to(scale.dtype).mean(dim=1, keepdim=True)
        turns = (rows.position % self.period)[:, None] * torch.arange(1, HARMONICS + 1, device=scale.device)
        angles = turns.to(scale.dtype) * (2 * math.pi / self.period)
        phase = torch.cat([angles.sin(), angles.cos()], dim=1) * self.closed_form.profiled[rows.ids, None]
        context: Tensor = self.context_embedding(torch.cat([statistics, blank, phase], dim=1))
        return context + nn.functional.embedding(rows.ids, self.id_embedding)
