"""The one scorer: means over every observed element, which keeps only a few sums for each window."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ssmcast.contract import Prediction
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.backtest import Backtest, kept_samples
from ssmcast.exp.engine.distributed import from_every_process, own_share, summed_over_processes
from ssmcast.exp.engine.inference import Model, forecasts
from ssmcast.exp.engine.losses import ERRORS, Truth, quantile_error

CRPS = "crps"  # scored only for a model with quantiles
IN_UNITS, COUNT = "mae_units", "count"
LEAST_RATIO = 1e-3  # so that one series without error cannot decide a geometric mean


@dataclass(frozen=True)
class Scores:
    means: dict[str, float]
    by_step: dict[str, Tensor]  # each [h]
    absolute_by_id: Tensor  # [n_ids + 1]: the summed absolute error
    rows: Backtest | None = None  # a sample of what was scored, if it was asked for
    # Each [windows]: the summed errors, and the `count` of their elements.
    by_window: dict[str, Tensor] = field(default_factory=dict)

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

    def add(self, forecast: Tensor, truth: Truth, unit: Tensor, quantiles: Tensor | None = None) -> Tensor:
        """`forecast` is `[b,h,t]`, and `unit` `[b,t]` holds what 1 is in the data's units, on the CPU.

        Returns each sample's sums and their number of elements, `[names + 1, b]`.
        """
        kinds = [_kind(name, quantiles) for name in self.names]
        found = {kind: _errors(kind, forecast, quantiles, truth) for kind in set(kinds) - {IN_UNITS}}
        if IN_UNITS in kinds:
            found[IN_UNITS] = found["mae"] * unit[:, None]
        found[COUNT] = truth.y_observed.to("cpu", torch.float32)
        # A sample's own sum is short enough for float32.
        by_target = {kind: values.sum(dim=1).double() for kind, values in found.items()}
        by_step = {kind: values.sum(dim=(0, 2), dtype=torch.float64) for kind, values in found.items()}
        if "mae" in by_target:
            self.by_id.index_add_(0, truth.ids.flatten().cpu(), by_target["mae"].flatten())
        self.sums += torch.stack([by_step[kind] for kind in (*kinds, COUNT)])
        return torch.stack([by_target[kind].sum(dim=1) for kind in (*kinds, COUNT)])

    def scores(self, rows: Backtest | None = None) -> Scores:
        *totals, counts = self.sums
        named = dict(zip(self.names, totals, strict=True))
        means = {name: float(total.sum() / counts.sum()) for name, total in named.items()}
        by_step = {name: (total / counts)[counts > 0] for name, total in named.items()}
        return Scores(means, by_step, self.by_id, rows)


def _kind(name: str, quantiles: Tensor | None) -> str:
    return "mae" if name == CRPS and quantiles is None else name


def _errors(kind: str, forecast: Tensor, quantiles: Tensor | None, truth: Truth) -> Tensor:
    if kind == CRPS and quantiles is not None:  # a blend's are NaN where only its points have a share
        errors = quantile_error(quantiles.where(~quantiles.isnan(), forecast[..., None]), truth)
    else:
        errors = ERRORS[kind](forecast, truth)
    return errors.where(truth.y_observed, 0).cpu()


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
    by_window = torch.zeros(len(names) + 1, windows.count, dtype=torch.float64)
    with_quantiles = torch.zeros(1)
    for samples, prediction in forecasts(model, windows, own_share(windows.spread(at_most)), batch_size):
        where = tuple(index.cpu() for index in windows.locate(samples))
        with_quantiles += prediction.quantiles is not None
        sums = scorer.add(prediction.point, truths.gather(samples), unit[where], prediction.quantiles)
        by_window.index_add_(1, (samples // windows.samples_per_window).cpu(), sums)
        if wanted is not None and (kept := torch.isin(samples, wanted)).any():
            quantiles = None if prediction.quantiles is None else prediction.quantiles[kept]
            parts.append(Backtest.of(Prediction(prediction.point[kept], quantiles), windows, samples[kept]))
    for sums in (scorer.sums, scorer.by_id, by_window, with_quantiles):
        summed_over_processes(sums)
    scores = scorer.scores(_in_order(parts, len(line.data.layout.targets)) if keep_rows else None)
    scores = replace(scores, by_window=dict(zip((*names, COUNT), by_window, strict=True)))
    if not with_quantiles:
        for table in (scores.means, scores.by_step, scores.by_window):
            table.pop(CRPS, None)
    return scores


def _in_order(parts: list[Backtest], targets: int) -> Backtest:
    rows = Backtest.joined([part for theirs in from_every_process(parts) for part in theirs])
    by_origin = rows.series * (rows.seen.max() + 1) + rows.seen
    return rows.select((by_origin * targets + rows.target).argsort())
