"""The one scorer: means over every observed element, in memory that does not grow with the windows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ssmcast.contract import Prediction
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.backtest import Backtest, kept_samples
from ssmcast.exp.engine.distributed import from_every_process, own_share, summed_over_processes
from ssmcast.exp.engine.inference import Model, forecasts
from ssmcast.exp.engine.losses import ERRORS, Truth

LEAST_RATIO = 1e-3  # so that one series without error cannot decide a geometric mean


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    by_step: dict[str, Tensor]  # each [h]
    absolute_by_id: Tensor  # [n_ids + 1]: the summed absolute error
    rows: Backtest | None = None  # a sample of what was scored, if it was asked for

    def relative_to(self, reference: "Scores") -> float:
        """The geometric mean, over the series, of the MAE over the reference's."""
        usable = reference.absolute_by_id > 1e-6
        ratios = (self.absolute_by_id / reference.absolute_by_id)[usable]
        return float(ratios.clamp(min=LEAST_RATIO).log().mean().nan_to_num().exp())


class Scorer:
    """Sums the errors `names` on the standardised scale. `mae_units` is the MAE in the data's own units."""

    def __init__(self, names: tuple[str, ...], horizon: int, n_ids: int) -> None:
        self.names = names
        self.sums = torch.zeros(len(names) + 1, horizon, dtype=torch.float64)
        self.by_id = torch.zeros(n_ids + 1, dtype=torch.float64)

    def add(self, forecast: Tensor, truth: Truth, unit: Tensor) -> None:
        """`forecast` is `[b,h,t]`, and `unit` `[b,t]` holds what 1 is in the data's units, on the CPU."""
        for row, name in enumerate(self.names):
            errors = ERRORS[name.removesuffix("_units")](forecast, truth).where(truth.y_observed, 0).cpu()
            if name == "mae":
                self.by_id.index_add_(
                    0, truth.ids.flatten().cpu(), errors.sum(1, dtype=torch.float64).flatten()
                )
            if name.endswith("_units"):
                errors = errors * unit[:, None]
            self.sums[row] += errors.sum(dim=(0, 2), dtype=torch.float64)
        self.sums[-1] += truth.y_observed.sum(dim=(0, 2)).cpu()

    def scores(self, rows: Backtest | None = None) -> Scores:
        *totals, counts = self.sums
        named = dict(zip(self.names, totals, strict=True))
        means = {name: float(total.sum() / counts.sum()) for name, total in named.items()}
        by_step = {name: (total / counts)[counts > 0] for name, total in named.items()}
        return Scores(means, by_step, self.by_id, rows)


def score(
    model: Model,
    windows: Windows,
    names: tuple[str, ...],
    batch_size: int,
    at_most: int | None = None,
    keep_rows: bool = False,
) -> Scores:
    """Under torchrun the processes divide the windows, and each ends with the whole result."""
    line, truths = windows.timeline, windows.looking_back(1)
    scorer, unit = Scorer(names, windows.horizon, line.data.layout.n_ids), torch.from_numpy(line.std)
    wanted, parts = kept_samples(windows) if keep_rows else None, []
    for samples, prediction in forecasts(model, windows, own_share(windows.spread(at_most)), batch_size):
        where = tuple(index.cpu() for index in windows.locate(samples))
        scorer.add(prediction.point, truths.gather(samples), unit[where])
        if wanted is not None and (kept := torch.isin(samples, wanted)).any():
            quantiles = None if prediction.quantiles is None else prediction.quantiles[kept]
            parts.append(Backtest.of(Prediction(prediction.point[kept], quantiles), windows, samples[kept]))
    for sums in (scorer.sums, scorer.by_id):
        summed_over_processes(sums)
    if not keep_rows:
        return scorer.scores()
    rows = Backtest.joined([part for theirs in from_every_process(parts) for part in theirs])
    by_origin = rows.series * (rows.seen.max() + 1) + rows.seen
    return scorer.scores(rows.select((by_origin * len(line.data.layout.targets) + rows.target).argsort()))
