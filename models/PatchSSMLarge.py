"""PatchSSM with more care: a robust closed form, a regression for each series, and a mean of networks."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.layers.ClosedForm import VAL_ROWS, ClosedForm, Window, deviation_of
from ssmcast.layers.Correction import Correction, context_of, scale_of
from ssmcast.layers.Fast import Linear
from ssmcast.layers.OwnRegression import OwnRegression
from ssmcast.layers.Rows import Rows, examples, rows_of_call
from ssmcast.layers.StatisticsGate import StatisticsGate, reverting

OWN_ROWS, OWN_ROWS_A_SERIES = 48_000, 500  # the least that the series' own regressions learn from
FEWEST_WINDOWS = 5  # in a shorter history, even a random walk often seems to return to its mean
SWING_CYCLES = 2  # a cycle that is stronger or weaker than usual stays so for about so many repeats


class View(NamedTuple):
    """What the networks are given, each with `rows` first."""

    values: Tensor  # the window without its profiles, less its level
    level: Tensor
    profile: Tensor  # over the horizon
    rows: Rows


class Member(Correction):
    """Beside its correction it says by how much the profile's swing will differ, lastingly and at first."""

    def __init__(self, configs: ModelConfig, steps: int) -> None:
        super().__init__(configs, steps, configs.pred_len + 2)
        self.steps, self.cycles = steps, configs.cycles

    def normalised(self, values: Tensor) -> tuple[Tensor, Tensor]:
        values = values[:, -self.steps :]
        scale = scale_of(deviation_of(values))
        return values / scale, scale

    def correction(self, tokens: Tensor, scale: Tensor, profile: Tensor) -> Tensor:
        horizon, period = profile.shape[1], self.cycles[0] if self.cycles else 1
        curve, lasting, passing = self.decode(tokens).split([horizon, 1, 1], dim=1)
        fading = (torch.arange(horizon, device=scale.device) / (-SWING_CYCLES * period)).exp()
        return curve * scale + profile * (lasting + passing * fading)


class Mirrored(Member):
    """Reads the whole window, and learns from half of them upside down: so no drift of the training rows."""

    def forward(self, view: View, chosen: Tensor | slice, gate: StatisticsGate, profiled: Tensor) -> Tensor:
        values, level, profile, rows = _some(view, chosen)
        values, scale = self.normalised(values)
        sign = (2 * torch.randint_like(level, 2) - 1) if self.training else torch.ones_like(level)
        context = context_of(rows, gate(rows.ids, level * sign, scale), profiled, self.cycles)
        return sign * self.correction(self.embed(values * sign, context, rows.ids), scale, profile)


class Recent(Member):
    """Reads the latest steps, with a few learned mixtures of all targets as a summary of the others."""

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs, min(configs.recent_len, configs.seq_len))
        targets = configs.c_out
        self.mixtures = nn.Parameter(torch.randn(configs.mixtures, targets) / targets**0.5)
        self.summary_embedding = Linear(configs.mixtures * self.token_steps, configs.d_model)
        self.heed = nn.Parameter(torch.zeros(targets, 1, configs.d_model))

    def forward(self, view: View, chosen: Tensor | slice, gate: StatisticsGate, profiled: Tensor) -> Tensor:
        everyone, scale = self.normalised(view.values)
        mixed = self.mixtures @ everyone.unflatten(0, (-1, len(self.heed)))
        summary = self.summary_embedding(self.patches(mixed).transpose(1, 2).flatten(2))
        heard = (summary[:, None] * self.heed).flatten(0, 1)[chosen]
        _, level, profile, rows = _some(view, chosen)
        context = context_of(rows, gate(rows.ids, level, scale[chosen]), profiled, self.cycles)
        tokens = self.embed(everyone[chosen], context, rows.ids) + heard
        return self.correction(tokens, scale[chosen], profile)


class Model(nn.Module):
    reverts: Tensor  # [n_ids + 1] bool: whose own regression may see the level
    per_series = ("reverts",)

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.configs = configs
        self.closed_form = ClosedForm(configs, robust=True)
        self.own = OwnRegression(configs.n_ids, configs.seq_len, configs.pred_len)
        self.register_buffer("reverts", torch.zeros(configs.n_ids + 1, dtype=torch.bool))
        self.statistics = StatisticsGate(configs.n_ids)
        self.networks = nn.ModuleList(
            Recent(configs) if index % 2 else Mirrored(configs, configs.seq_len)
            for index in range(configs.networks)
        )
        self.token_steps = self.networks[0].token_steps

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
        rows = rows_of_call(self.configs, x_enc, observed, position, ids, future)
        forecast, window = self.closed_form(rows)
        forecast = forecast + self.own(rows.ids, self._own_features(rows, window))
        view = View(window.values, window.level, window.flat_forecast - window.level, rows)
        correction = self._dealt(view) if self.training else self.configs.trust * self._mean(view)
        forecast = forecast + correction * self.closed_form.familiar(rows.ids)
        return forecast.unflatten(0, (-1, self.configs.c_out)).mT

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        self.closed_form.fit(train, val)
        self._fit_own(train, val)

    def fit_series(self, train: WindowSource, sample: "Model") -> None:
        self.closed_form.fit_series(train, sample.closed_form)
        self._fit_own(train)

    def _mean(self, view: View) -> Tensor:
        parts = [one(view, slice(None), self.statistics, self.closed_form.profiled) for one in self.networks]
        return torch.stack(parts).mean(dim=0)

    def _dealt(self, view: View) -> Tensor:
        """Each row goes to one network, so that they learn apart and their errors differ."""
        order = torch.randperm(len(view.values), device=view.values.device)
        parts = [
            network(view, chosen, self.statistics, self.closed_form.profiled)
            for network, chosen in zip(self.networks, order.tensor_split(len(self.networks)), strict=True)
            if len(chosen)
        ]
        return torch.cat(parts).index_select(0, order.argsort())

    def _own_features(self, rows: Rows, window: Window) -> Tensor:
        return self.own.features(window.values, window.level * self.reverts[rows.ids, None])

    def _fit_own(self, train: WindowSource, val: WindowSource | None = None) -> None:
        def errors(windows: WindowSource, at_most: int) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
            for rows, y, observed in examples(windows, at_most):
                forecast, window = self.closed_form(rows)
                yield rows.ids, self._own_features(rows, window), y - forecast, observed

        self.statistics.fit(train)
        self.reverts.copy_(reverting(train, self.reverts, FEWEST_WINDOWS))
        wanted = max(OWN_ROWS, OWN_ROWS_A_SERIES * self.configs.n_ids)
        self.own.fit(errors(train, wanted), None if val is None else errors(val, VAL_ROWS))


def _some(view: View, chosen: Tensor | slice) -> View:
    rows = Rows(*(part[chosen] for part in view.rows))
    return View(view.values[chosen], view.level[chosen], view.profile[chosen], rows)
