"""AutoETS or LightGBM on a panel, for production_panel.py. Without ssmcast, to have its own environment."""

import sys

import pandas as pd

LEVELS = [20, 40, 60, 80]


def auto_ets(table: pd.DataFrame, horizon: int) -> pd.DataFrame:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    return StatsForecast([AutoETS(7, alias="model")], "D").forecast(horizon, table, level=LEVELS)


def light_gbm(table: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Recursive, with the library's own intervals from two earlier windows."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import ExpandingMean, RollingMean
    from mlforecast.utils import PredictionIntervals

    model = MLForecast(
        {"model": LGBMRegressor(verbosity=-1, n_jobs=1)},
        "D",
        lags=[1, 7, 14, 21, 28],
        lag_transforms={1: [RollingMean(7), RollingMean(28), ExpandingMean()]},
        date_features=["dayofweek", "day", "month"],
    )
    model.fit(table, prediction_intervals=PredictionIntervals(n_windows=2, h=horizon))
    return model.predict(horizon, level=LEVELS)


def main(name: str, source: str, horizon: int, out: str) -> None:
    table = pd.read_parquet(source)
    launched = table["y"].gt(0).groupby(table["unique_id"]).cummax()  # as ssmcast leaves those zeros out
    enough = launched.groupby(table["unique_id"]).transform("sum") > 4 * horizon
    forecast = {"AutoETS": auto_ets, "LightGBM": light_gbm}[name](table[launched | ~enough], horizon)
    names = {column: column.removeprefix("model-").replace("-", "_") for column in forecast}
    forecast.rename(columns=names | {"model": "forecast"}).to_parquet(out)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
