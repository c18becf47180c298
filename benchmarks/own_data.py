"""Backtests `ssmcast forecast` beside statsforecast and neuralforecast, on any files.

    python -m benchmarks.own_data FILE... --peers-python PEERS_VENV/bin/python

The last five horizons of each series are the test. Every method is fitted once, on the rows before them, and
forecasts each horizon from the rows before its cutoff. Peers get the cleaned table, filled from the past.
Results are kept in `--work`, so a second call computes only what is missing.
"""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.own_data_peers import CUTOFFS
from ssmcast.config.schema import Config
from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.scaling import within
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import read_series
from ssmcast.forecast.forecaster import Forecaster

PEERS = ("AutoETS", "AutoTheta", "MSTL", "NHITS")
HORIZONS = {"h": 24, "d": 14, "b": 10, "w": 13, "m": 12, "q": 4}
KEYS = ["unique_id", "ds"]


@dataclass
class Case:
    data: Dataset
    horizon: int

    @classmethod
    def of(cls, series: SeriesSet) -> "Case":
        data = Dataset.arrange(series, choose_layout(series, Config())[0])
        return cls(data, HORIZONS.get(series.frequency.letter, 24))

    def before(self, horizons: int) -> SeriesSet:
        """Each series without its last horizons."""
        series, lengths = self.data.series, self.data.lengths - horizons * self.horizon
        kept, bounds = within(series.bounds, lengths), np.append(0, lengths.cumsum())
        return replace(
            series, values=series.values[kept], positions=series.positions[kept], bounds=bounds, labels={}
        )

    def long_table(self) -> pd.DataFrame:
        """One series for each id and target: `actual` as observed, and `y` filled from the past."""
        series = self.before(0)
        table = pd.DataFrame(self.data.layout.arrange(series), columns=self.data.layout.targets)
        table = table.assign(id=np.repeat(series.ids or [""], np.diff(series.bounds)), ds=series.positions)
        table = table.melt(["id", "ds"], var_name="target", value_name="actual")
        table["unique_id"] = table["id"] + "/" + table["target"]
        table["y"] = table.groupby("unique_id")["actual"].ffill()
        return table.dropna(subset="y")[[*KEYS, "actual", "y"]].sort_values(KEYS, ignore_index=True)

    def truth(self) -> pd.DataFrame:
        """The observed test values, and seasonal naive's forecast of them."""
        table, season = self.long_table(), self.data.layout.season
        rows_left = table.groupby("unique_id").cumcount(ascending=False).to_numpy()
        step = self.horizon - 1 - rows_left % self.horizon
        table["naive"] = table["y"].to_numpy()[np.arange(len(table)) - (step // season + 1) * season]
        return table[rows_left < CUTOFFS * self.horizon].dropna(subset="actual")

    def ours(self) -> dict:
        started = time.process_time()
        predictor = (
            Forecaster(self.horizon, device="cpu")
            .fit_series(self.before(CUTOFFS), None)
            .fitted.selection.predictor
        )
        # A series whose rows end in blanks is forecast from its last observation, which misses those steps.
        table = pd.concat([predictor.predict(self.before(left))[0] for left in range(CUTOFFS, 0, -1)])
        seconds = time.process_time() - started
        table["unique_id"] = table.get("unique_id", "") + "/" + table["target"]
        table["ds"] = self.data.series.frequency.positions(table["ds"])
        return {"seconds": seconds, "forecasts": table.drop_duplicates(KEYS).to_dict("list")}


def score(truth: pd.DataFrame, result: dict) -> dict[str, float]:
    """A step that a method left out counts as seasonal naive's forecast, outside the band."""
    rows = truth.merge(pd.DataFrame(result["forecasts"]), on=KEYS, how="left")
    errors = rows[["forecast", "naive"]].bfill(axis=1).sub(rows["actual"], axis=0).abs()
    mae = errors.groupby(rows["unique_id"]).mean().query("naive > 0")
    return {
        "relative MAE": np.exp(np.log(mae["forecast"] / mae["naive"]).mean()),
        "80% coverage": 100 * rows["actual"].between(rows["lo_80"], rows["hi_80"]).mean(),
        "CPU seconds": result["seconds"],
    }


def result_of(method: str, case: Case, stored: Path, peers_python: str) -> dict:
    if not stored.exists():
        if method == "ssmcast":
            stored.write_text(json.dumps(case.ours()))
        else:
            source, script = stored.with_suffix(".parquet"), Path(__file__).with_name("own_data_peers.py")
            case.long_table().drop(columns="actual").to_parquet(source)
            command = [peers_python, script, method, source, case.horizon, case.data.layout.season, stored]
            subprocess.run(list(map(str, command)), check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return json.loads(stored.read_text())


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", default=["ssmcast", *PEERS])
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("--work", type=Path, default=Path("runs/own_data"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    scores = {}
    for file in args.files:
        case = Case.of(read_series(file))
        for method in args.methods:
            result = result_of(method, case, args.work / f"{file.stem}.{method}.json", args.peers_python)
            scores[file.name, method] = score(case.truth(), result)
    table = pd.DataFrame(scores).T
    overall = {
        "relative MAE": lambda x: np.exp(np.log(x).mean()),
        "80% coverage": np.mean,
        "CPU seconds": np.sum,
    }
    for name, combine in overall.items():
        by_file = table[name].unstack()[args.methods]
        by_file.loc["all"] = by_file.apply(combine)
        print(f"\n{name}\n{by_file.round(3 if 'MAE' in name else 1)}")


if __name__ == "__main__":
    main()
