"""A new item borrows from its panel: a forecast by analogy with the established items that it resembles.

Each analogue's forecast is rescaled by how the two compare over the new item's few rows. Their mixture has
the panel's seasons and trend, and its spread holds the doubt about a level that rests on so few rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.demand import Demand, Flags
from ssmcast.forecast.effects import Estimate
from ssmcast.forecast.outlook import Ints, Outlook, masses
from ssmcast.forecast.paths import PROBABILITIES, on_grid

NEW_STEPS = 60  # the borrowed share falls to none over these; by then an item's own forecast was as good
SENIORITY = 3  # times a new item's history, which an analogue has at least
ANALOGUES = (3, 16)  # fewer say nothing of the spread; more add little to it
CANDIDATES = 200  # of a large panel, among which the analogues are sought
HALF_LIVES = np.array([0.5, 2, 8, np.inf])  # in steps, of the means that may stand for a level
BLENDED = ("forecast", "mean", "quantiles")


def borrow_for_newcomers(outlook: Outlook, data: Dataset, estimate: Estimate) -> Outlook:
    """Only rows with the same target and cutoff lend to each other. Each keeps its own known effects."""
    history, result = outlook.observations(data), outlook
    for rows in outlook.by_cutoff(data).values() if (history < NEW_STEPS).any() else ():
        new = rows[(history[rows] < NEW_STEPS) & (SENIORITY * history[rows] <= history[rows].max())]
        if not len(new):
            continue
        senior = rows[history[rows] >= min(SENIORITY * history[new].max(), np.median(history[rows]))]
        senior = senior[:: 1 + len(senior) // CANDIDATES]
        items, panel = (Items.of(outlook, some, data, estimate) for some in (new, senior))
        if result is outlook:
            result = replace(outlook, **{name: vars(outlook)[name].copy() for name in BLENDED})
        for item in np.flatnonzero(items.steady):
            row = new[item]
            lenders = panel.steady & (history[senior] >= SENIORITY * history[row])
            for name, values in panel.lent_to(items.past[item], lenders, outlook.probabilities).items():
                borrowed = (values.T * items.gain[item] + items.offset[item]).T.clip(0)
                own = vars(result)[name][row]
                own += (1 - history[row] / NEW_STEPS) * (borrowed - own)
    return result


@dataclass(frozen=True)
class Items:
    """Some rows of an outlook, and their latest values, both without the known effects."""

    past: Floats  # [rows, NEW_STEPS]
    mean: Floats
    quantiles: Floats  # at PROBABILITIES
    gain: Floats  # with `offset`, what puts the effects back
    offset: Floats
    steady: Flags  # not negative, and no slow mover: those borrow in their own way

    @classmethod
    def of(cls, outlook: Outlook, rows: Ints, data: Dataset, estimate: Estimate) -> "Items":
        where = outlook.series[rows], outlook.target[rows], outlook.seen[rows]
        real, (gain, offset) = Demand(data, *where), estimate.gain_and_offset(*where, outlook.mean.shape[1])
        quantiles = on_grid(outlook, rows)
        return cls(
            Demand(estimate.rest, *where).latest(NEW_STEPS),
            (outlook.mean[rows] - offset) / gain,
            (quantiles - offset[..., None]) / gain[..., None],
            gain,
            offset,
            (np.fmin.reduce(real.values, axis=1) >= 0) & ~real.intermittent,
        )

    def lent_to(self, own: Floats, lenders: Flags, probabilities: Floats) -> dict[str, Floats]:
        """What they say of an item with this past, for each of BLENDED. Nothing, without enough analogues."""
        steps = np.flatnonzero(~np.isnan(own))
        weights = 0.5 ** ((steps.max(initial=0) - steps)[:, None] / HALF_LIVES)
        own, past = own[steps], self.past[:, steps]
        levels, ahead = past @ weights, self.mean.mean(axis=1)
        fit = np.flatnonzero(lenders & (levels > 0).all(axis=1) & (ahead > 0))
        if len(fit) < ANALOGUES[0] or (own @ weights).min() <= 0:
            return {}
        like = fit[np.argsort(_distances(own, past[fit]), kind="stable")[: ANALOGUES[1]]]
        # The mean by which the analogues' own levels are best foretold: long for noise, short for a walk.
        best = np.log(levels[like] / ahead[like, None]).var(axis=0).argmin()
        then_over_now = levels[like, best] / ahead[like]
        # Dividing by a noisy level overshoots on average, by the last factor.
        scales = (
            own @ weights[:, best] / levels[like, best] / (then_over_now.mean() * (1 / then_over_now).mean())
        )
        mixed = _mixture(self.quantiles[like] * scales[:, None, None], np.r_[0.5, probabilities])
        return dict(
            zip(BLENDED, (mixed[:, 0], scales @ self.mean[like] / len(like), mixed[:, 1:]), strict=True)
        )


def _distances(own: Floats, others: Floats) -> Floats:
    """In shape, and in noise for their size. Neither depends on a series' unit."""
    values = np.vstack([own, others])
    deviations = values / values.mean(axis=1, keepdims=True) - 1
    noise = deviations.std(axis=1) + 1e-3  # a thousandth of the level is as good as none
    shapes = deviations / noise[:, None]
    return ((shapes[1:] - shapes[0]) ** 2).mean(axis=1) + np.log(noise[1:] / noise[0]) ** 2


def _mixture(quantiles: Floats, probabilities: Floats) -> Floats:
    """`[h, probabilities]`: of the even mixture of distributions `[k, h, PROBABILITIES]`."""
    knots = np.hstack(list(quantiles))
    order = knots.argsort(axis=1)
    shares = np.tile(masses(PROBABILITIES) / len(quantiles), len(quantiles))[order]
    ranks, steps = shares.cumsum(axis=1) - shares / 2, np.arange(len(knots))[:, None]
    # One interpolation serves all steps, as each has a range of ranks to itself.
    wanted = probabilities.clip(ranks[:, :1], ranks[:, -1:]) + steps
    return np.interp(wanted, (ranks + steps).ravel(), np.take_along_axis(knots, order, axis=1).ravel())
