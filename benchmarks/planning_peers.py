"""hierarchicalforecast's MinT on AutoETS, for planning.py. Without ssmcast, to have its own environment."""

import sys

import numpy as np
from hierarchicalforecast.methods import MinTrace
from statsforecast.models import AutoETS


def main(source: str, horizon: int, season: int, out: str) -> None:
    """The file has `history` and `summing`, each with the totals' rows before the parts'."""
    with np.load(source) as arrays:
        history, summing = arrays["history"], arrays["summing"]
    fits = [AutoETS(season).forecast(series, horizon, fitted=True) for series in history]
    base, fitted = (np.stack([fit[name] for fit in fits]) for name in ("mean", "fitted"))
    forecasts = {"AutoETS": base}
    for method in ("mint_shrink", "wls_var"):
        reconciled = MinTrace(method).fit_predict(summing, base, y_insample=history, y_hat_insample=fitted)
        forecasts[f"AutoETS, {method}"] = reconciled["mean"]
    np.savez(out, **forecasts)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
