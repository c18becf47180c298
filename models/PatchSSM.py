"""A closed-form forecast, corrected by a selective state-space network over patches of the window."""

from torch import Tensor

from ssmcast.contract import ModelConfig, WindowSource
from ssmcast.layers.ClosedForm import ClosedForm
from ssmcast.layers.Correction import Correction, context_of, scale_of
from ssmcast.layers.Rows import rows_of_call
from ssmcast.layers.StatisticsGate import StatisticsGate


class Model(Correction):
    """All channels share the network, so the cost is linear in their number."""

    capturable = True

    def __init__(self, configs: ModelConfig) -> None:
        super().__init__(configs, configs.seq_len, configs.pred_len)
        self.configs = configs
        self.closed_form = ClosedForm(configs)
        self.statistics = StatisticsGate(configs.n_ids)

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
        scale = scale_of(window.deviation)
        statistics = self.statistics(rows.ids, window.level, scale)
        context = context_of(rows, statistics, self.closed_form.profiled, self.configs.cycles)
        correction = self.decode(self.embed(window.values / scale, context, rows.ids))
        forecast = forecast.addcmul(correction, scale * self.closed_form.familiar(rows.ids))
        return forecast.unflatten(0, (-1, self.configs.c_out)).mT

    def fit_closed_form(self, train: WindowSource, val: WindowSource) -> None:
        self.closed_form.fit(train, val)
        self.statistics.fit(train)

    def fit_series(self, train: WindowSource, sample: "Model") -> None:
        self.closed_form.fit_series(train, sample.closed_form)
        self.statistics.fit(train)
