"""One peer on one table, for own_data.py. Without ssmcast, so that it can have its own environment."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

CUTOFFS = 5


def statistical(name: str, table: pd.DataFrame, horizon: int, season: int) -> pd.DataFrame:
    from statsforecast import StatsForecast, models

    if name == "MSTL":
        # MSTL without a season is its trend forecaster.
        seasons = [24, 168] if season == 24 else [season]
        model = models.MSTL(seasons, alias=name) if season > 1 else models.AutoETS(model="ZZN", alias=name)
    else:
        model = getattr(models, name)(season_length=season)
    return StatsForecast([model], freq=1).cross_validation(
        df=table, h=horizon, step_size=horizon, n_windows=CUTOFFS, refit=False, level=[80]
    )


def neural(name: str, table: pd.DataFrame, horizon: int, season: int) -> pd.DataFrame:
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import NHITS

    model = NHITS(
        h=horizon,
        input_size=7 * horizon if season == 24 else 3 * horizon,
        loss=MQLoss(level=[80]),
        scaler_type="robust",
        # A quarter of the default, which would take it four times as long on a CPU.
        windows_batch_size=256,
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
    )
    forecasts = NeuralForecast([model], freq=1).cross_validation(
        df=table, step_size=horizon, n_windows=CUTOFFS
    )
    return forecasts.rename(columns={"NHITS-median": name})


def main(name: str, source: str, horizon: str, season: str, out: str) -> None:
    method = neural if name == "NHITS" else statistical
    __import__("neuralforecast" if name == "NHITS" else "statsforecast")  # start-up is not timed
    table, started = pd.read_parquet(source), time.process_time()
    forecasts = method(name, table, int(horizon), int(season))
    seconds = time.process_time() - started
    columns = {name: "forecast", f"{name}-lo-80": "lo_80", f"{name}-hi-80": "hi_80"}
    forecasts = forecasts.rename(columns=columns)[["unique_id", "ds", *columns.values()]]
    Path(out).write_text(json.dumps({"seconds": seconds, "forecasts": forecasts.to_dict("list")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
