"""Makes the forecasts of a panel with totals add up."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.scaling import Floats
from ssmcast.forecast.demand import Demand
from ssmcast.forecast.newcomers import NEW_STEPS
from ssmcast.forecast.outlook import Outlook, masses
from ssmcast.forecast.paths import PROBABILITIES, on_grid
from ssmcast.forecast.totals import ALL

JUMP_DOUBT = 5  # deviations per unit of a jump: over 1, as every total above a new part makes the same error
RIDGE = 1e-10  # on a system with a unit diagonal: it stays solvable where totals without error repeat others


def reconcile(outlook: Outlook, data: Dataset) -> Outlook:
    """MinT with each forecast's own variance (Wickramasuriya, Athanasopoulos and Hyndman 2019).

    The forecast becomes the mean, as only means add up. A total keeps the spread that its own errors gave it,
    which holds whatever correlation there is between its parts.
    """
    parts_of, mean = summing_matrix(data.series.keys), outlook.mean.copy()
    is_total, starts = parts_of.sum(axis=1) > 0, data.series.positions[data.bounds[:-1]]
    grid = on_grid(outlook)  # so that the levels asked for do not move the forecast
    variance = ((grid - mean[..., None]) ** 2 @ masses(PROBABILITIES)).mean(axis=1)
    # A part stays within its outermost quantiles, and so keeps its sign and its bounds.
    lowest, highest = np.minimum(grid[..., 0], mean), np.maximum(grid[..., -1], mean)
    has_values = np.logical_or.reduceat(~np.isnan(data.raw[:, data.layout.target_columns]), data.bounds[:-1])
    history = outlook.observations(data).clip(1)
    for (target, origin), rows in outlook.by_cutoff(data).items():
        # A total stays as it is if one of its running parts has no forecast from this cutoff.
        lacking = (starts < origin) & (origin <= starts + data.lengths) & has_values[:, target]
        lacking[outlook.series[rows]] = False
        parts = rows[~is_total[outlook.series[rows]]]
        totals = rows[(is_total & (parts_of @ lacking == 0))[outlook.series[rows]]]
        summing = parts_of[outlook.series[totals]][:, outlook.series[parts]]
        # A total's model takes time to follow a launch or an end, and must not talk the parts out of it.
        memory = min(NEW_STEPS, history[rows].max())
        jumps = summing @ (mean[parts].mean(axis=1) * (1 - history[parts] / memory).clip(0))
        jumps -= (parts_of @ _lately_lost(data, target, origin, memory))[outlook.series[totals]]
        # Variance beyond its parts' comes from shocks that they share, which adding them up misses as well.
        doubt = np.minimum(variance[totals], summing @ variance[parts]) + (JUMP_DOUBT * jumps) ** 2
        moved = mean[parts] + _moves(summing, mean[parts], mean[totals], variance[parts], doubt)
        mean[parts] = moved.clip(lowest[parts], highest[parts])
        mean[totals] = summing @ mean[parts]
    return replace(outlook, forecast=mean, mean=mean, quantiles=_moved_with(outlook, mean))


def summing_matrix(keys: dict[str, list[str]]) -> sparse.csr_array:
    """`[series, series]`: 1 where the row is a total and the column one of its parts."""
    table = pd.DataFrame(keys, dtype=object).set_axis(range(len(keys)), axis=1)
    starred = (table == ALL).to_numpy()
    parts, index = table[~starred.any(axis=1)], pd.MultiIndex.from_frame(table)
    pairs = [np.empty((2, 0), int)]
    for level in np.unique(starred[starred.any(axis=1)], axis=0):
        names = pd.MultiIndex.from_arrays(np.where(level, ALL, parts.to_numpy()).T)
        totals = np.flatnonzero((starred == level).all(axis=1))
        pairs.append(np.stack([totals[index[totals].get_indexer(names)], parts.index]))
    rows, columns = np.hstack(pairs)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(table), len(table)))


def _lately_lost(data: Dataset, target: int, origin: int, memory: int) -> Floats:
    """`[series]`: the last level of each that has ended, fading to 0 over the `memory` steps since."""
    lost, since = np.zeros(len(data.lengths)), origin - data.ends
    gone = np.flatnonzero((since > 0) & (since < memory))
    last = np.ma.masked_invalid(
        Demand(data, gone, np.full_like(gone, target), data.lengths[gone]).latest(memory)
    )
    lost[gone] = last.mean(axis=1).filled(0) * (1 - since[gone] / memory)
    return lost


def _moves(
    summing: sparse.csr_array, parts: Floats, totals: Floats, part_variance: Floats, total_variance: Floats
) -> Floats:
    """The weighted least-squares change of the parts, from a system with one equation for each total."""
    from scipy.sparse.linalg import splu  # slow to import, and most forecasts have no totals

    # The total of a single part is that series again, and no second opinion.
    telling = (summing.sum(axis=1) > 1) & (summing @ part_variance > 0)
    if not telling.any():
        return np.zeros_like(parts)
    summing, gaps = summing[telling], (totals - summing @ parts)[telling]
    system = (summing * part_variance) @ summing.T + sparse.diags_array(total_variance[telling])
    scale = sparse.diags_array(system.diagonal() ** -0.5)
    balanced = (scale @ system @ scale + RIDGE * sparse.eye_array(len(gaps))).tocsc()
    factors = splu(balanced, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return part_variance[:, None] * (summing.T @ (scale @ factors.solve(scale @ gaps)))


def _moved_with(outlook: Outlook, mean: Floats) -> Floats:
    """The quantiles around a new mean: scaled if none is negative, else shifted. Whole ones stay whole."""
    quantiles, old = outlook.quantiles, outlook.mean
    scaled = (quantiles[..., 0] >= 0) & (old > 0) & (mean >= 0)
    ratio = np.divide(mean, old, out=np.ones_like(old), where=scaled)
    moved = quantiles * ratio[..., None] + np.where(scaled, 0, mean - old)[..., None]
    whole = (quantiles == quantiles.round()).all(axis=(1, 2))
    moved[whole] = moved[whole].round()
    return moved
