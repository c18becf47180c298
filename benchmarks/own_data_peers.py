"""statsforecast on one task, for own_data.py. Without ssmcast, so that it can have its own environment.

The forecast is the mean of AutoTheta's and AutoETS's, or MSTL's on hourly data. Each is fitted before a
series' first cutoff and then applied to the later ones.
"""

import sys
import time

import numpy as np
from statsforecast.models import MSTL, AutoETS, AutoTheta

LEVELS = [20, 40, 60, 80, 95]
COLUMNS = [*(f"lo-{level}" for level in reversed(LEVELS)), "mean", *(f"hi-{level}" for level in LEVELS)]


def quantiles_of(model, histories: list[np.ndarray], horizon: int) -> np.ndarray:
    forecasts = [model.fit(histories[0]).predict(horizon, level=LEVELS)]
    forecasts += [model.forward(history, horizon, level=LEVELS) for history in histories[1:]]
    return np.concatenate([np.column_stack([one[name] for name in COLUMNS]) for one in forecasts])


def main(source: str, horizon: int, season: int, cutoffs: int, out: str) -> None:
    histories, parts, started = list(np.load(source).values()), [], time.process_time()
    for first in range(0, len(histories), cutoffs):
        models = (MSTL([24, 168]) if season == 24 else AutoETS(season), AutoTheta(season))
        own = histories[first : first + cutoffs]
        parts.append(np.mean([quantiles_of(model, own, horizon) for model in models], axis=0))
    np.savez(out, quantiles=np.concatenate(parts), seconds=time.process_time() - started)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:5]), sys.argv[5])
