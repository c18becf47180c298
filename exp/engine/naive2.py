"""Naive2, the M4 competition's yardstick: the last value, seasonally adjusted where a test finds a season."""

import numpy as np
import torch

from ssmcast.contract import Batch, Prediction
from ssmcast.data_provider.scaling import Floats

NORMAL_95TH_PERCENTILE = 1.645


class Naive2:
    """Forecasts a batch whose look-back covers each series' whole history."""

    def __init__(self, season: int) -> None:
        self.season = season

    def __call__(self, batch: Batch) -> Prediction:
        _, horizon, targets = batch.y.shape
        values = (batch.x[..., -targets:] - batch.zero).mT.flatten(0, 1).cpu().double().numpy()
        starts = batch.observed[..., -targets:].mT.flatten(0, 1).byte().argmax(dim=1).tolist()
        rows = [naive2(row[start:], self.season, horizon) for row, start in zip(values, starts, strict=True)]
        return Prediction(
            torch.from_numpy(np.stack(rows)).to(batch.x).unflatten(0, (-1, targets)).mT + batch.zero
        )


def naive2(history: Floats, season: int, horizon: int) -> Floats:
    if not _is_seasonal(history, season):
        return np.full(horizon, history[-1])
    indices, last = _seasonal_indices(history, season), len(history) - 1
    return history[-1] / indices[last % season] * indices[(last + 1 + np.arange(horizon)) % season]


def _is_seasonal(history: Floats, season: int) -> bool:
    """Whether the autocorrelation at the seasonal lag is significant. Ratios need positive values."""
    if season == 1 or len(history) < 3 * season or history.min() <= 0 or np.ptp(history) == 0:
        return False
    centred = history - history.mean()
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in range(1, season + 1)]) / (
        centred @ centred
    )
    error = np.sqrt((1 + 2 * np.square(correlations[:-1]).sum()) / len(history))
    return bool(abs(correlations[-1]) > NORMAL_95TH_PERCENTILE * error)


def _seasonal_indices(history: Floats, season: int) -> Floats:
    """Classical multiplicative decomposition: the mean ratio to a centred moving average, per phase."""
    weights = np.ones(season) if season % 2 else np.convolve(np.ones(season), [0.5, 0.5])
    trend = np.convolve(history, weights / season, mode="valid")
    rows = season // 2 + np.arange(len(trend))
    return np.bincount(rows % season, history[rows] / trend) / np.bincount(rows % season)
