"""Backtests `ssmcast forecast` beside Chronos-2 on tables with drivers and holidays.

    python -m benchmarks.business FOLDER --methods normal best Chronos-2

FOLDER holds a file NAME.csv.gz for each of TASKS; docs/effects.md says where they come from. A method is
Chronos-2 or an effort of ssmcast. Results are kept in `--work`: delete a file there to measure it again.
"""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import pandas as pd
import torch

import ssmcast
from benchmarks import protocol
from benchmarks.protocol import Task

PEER = "Chronos-2"
TASKS: dict[str, tuple[tuple[int, int, int], dict]] = {  # horizon, season and cutoffs; what is known ahead
    "load": ((24, 24, 45), {"future": ("Temperature", "Holiday")}),
    "rentals": ((24, 24, 45), {"future": ("temp", "weather", "holiday")}),
    "transit": ((14, 7, 19), {"holidays": "ES-MD"}),
    "views": ((28, 7, 5), {}),
    "stores": ((13, 52, 2), {"holidays": "US"}),
    "parts": ((6, 1, 1), {}),
}
SLOW_MOVERS = "parts"  # its MAE rewards a forecast of zero, so only its pinball loss counts


def business_task(folder: Path, name: str) -> Task:
    sizes, known = TASKS[name]
    return Task.of(name, ssmcast.read_table(folder / f"{name}.csv.gz"), *sizes, pooled=True, **known)


def over_peer(table: pd.DataFrame) -> pd.DataFrame:
    """Each method's figures in `protocol.summary`, divided by the peer's."""
    tasks = table.drop("all").unstack(sort=False)
    mae, pinball = (tasks[score].div(tasks[score][PEER], axis=0) for score in ("MAE", "pinball"))
    ratios = {
        "MAE": mae.drop(SLOW_MOVERS, errors="ignore").apply(protocol.geometric_mean),
        "pinball": pinball.apply(protocol.geometric_mean),
        "worst task's pinball": pinball.max(),
        "CPU time": tasks["CPU s"].sum() / tasks["CPU s"][PEER].sum(),
    }
    return pd.DataFrame(ratios).drop(PEER).round(3)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--methods", nargs="+", default=["normal", PEER])
    parser.add_argument("--earlier", action="store_true", help="use only the rows before the test")
    parser.add_argument("--work", type=Path, default=Path("runs/business"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    scores = {}
    for name in args.tasks:
        task = business_task(args.folder, name)
        task = task.earlier() if args.earlier else task
        for method in args.methods:
            run = protocol.run_chronos if method == PEER else partial(protocol.run_ssmcast, effort=method)
            scores[task.name, method] = protocol.score(task, protocol.stored(task, method, run, args.work))
    table = protocol.summary(scores)
    print(table.to_string())
    if PEER in args.methods and len(args.methods) > 1:
        print(f"\nOver {PEER}:\n{over_peer(table).to_string()}")


if __name__ == "__main__":
    main()
