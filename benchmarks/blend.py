"""`model=Blend` beside its members, PatchSSM with `seq_len=auto` and FlowState, on ETT and Weather.

    python -m benchmarks.blend [DATA...] [--windows 150]

One run forecasts 720 steps from the thinned test windows, and the shorter horizons are the first steps of the
same forecasts. Each data set's scores are kept in `--work`, so a second call computes only what is missing.
"""

from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
import torch

from benchmarks.accuracy import LONG_TERM
from ssmcast.config.compose import compose
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.experiment import prepare

HORIZONS = [96, 192, 336, 720]


def measure(data: str, windows: int) -> pd.DataFrame:
    """The test MSE, with a row for each horizon and a column for each model."""
    keys = f"model=Blend data={data} seq_len=auto pred_len={HORIZONS[-1]} eval_windows={windows}"
    trainer, _ = prepare(compose(keys.split()), torch.device("cpu"))
    blend = trainer.fit()
    models = blend.members | {"Blend": blend}
    by_step = {name: trainer.task.score(model, TEST).by_step["mse"].numpy() for name, model in models.items()}
    return pd.DataFrame(by_step, index=range(1, HORIZONS[-1] + 1)).expanding().mean().loc[HORIZONS]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=LONG_TERM)
    parser.add_argument("--windows", type=int, default=150)
    parser.add_argument("--work", type=Path, default=Path("runs/blend"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    means = {}
    for data in args.data:
        file = args.work / f"{data}.{args.windows}.csv"
        if not file.exists():
            measure(data, args.windows).to_csv(file)
        means[data] = pd.read_csv(file, index_col=0).mean()
    table = pd.DataFrame(means)
    table["mean"] = table.mean(axis=1)
    table.loc["Blend below PatchSSM, %"] = 100 * (1 - table.loc["Blend"] / table.loc["PatchSSM"])
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
