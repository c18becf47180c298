"""What an update costs, and what it survives: `python -m benchmarks.production_update PART`.

live     one new row of 1,000 hourly series, against `predict` on the whole table, in one process
command  the same row from a cold start, or with --retail a night of a panel like M5's
kills    twenty SIGKILLs at random times
"""

import logging
import multiprocessing
import os
import random
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ssmcast
from benchmarks import retail
from benchmarks.speed_commands import MEASURING_PARENT
from ssmcast.cli import main as command

ROWS, HORIZON, KILLS = 2048, 24, 20


def meters(series: int, rows: int) -> pd.DataFrame:
    """A daily and a weekly cycle, a wandering level, and an outlier in about every second series."""
    generator, hour = np.random.default_rng(0), np.arange(ROWS + 1000)
    size, phase = generator.lognormal(4, 1, (series, 1)), generator.uniform(0, 24, (series, 1))
    cycles = 1 + 0.3 * np.sin(2 * np.pi * (hour + phase) / 24) + 0.1 * (hour // 24 % 7 >= 5)
    wander = np.exp(generator.normal(0, 0.003, cycles.shape).cumsum(axis=1))
    noise = generator.normal(1, 0.06, cycles.shape) + 3 * (generator.random(cycles.shape) < 0.5 / ROWS)
    columns = {
        "unique_id": np.repeat([f"meter_{number}" for number in range(series)], rows),
        "ds": np.tile(pd.date_range("2024-01-01", periods=rows, freq="h"), series),
        "y": (size * cycles * wander * noise)[:, :rows].round(3).ravel(),
    }
    return pd.DataFrame(columns, index=np.tile(hour[:rows], series)).reset_index(names="hour")


def hours(table: pd.DataFrame, first: int, stop: int) -> pd.DataFrame:
    return table[table["hour"].between(first, stop - 1)].drop(columns="hour")


def fitted(table: pd.DataFrame, args: Namespace) -> Path:
    if not (run := args.run or args.work / "run").exists():
        ssmcast.Forecaster(HORIZON, model=args.model).fit(hours(table, 0, ROWS)).save(run)
    return run


def timed(work: Callable[..., pd.DataFrame], table: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    start = time.process_time()
    return work(table), time.process_time() - start


def live(args: Namespace) -> None:
    table = meters(args.series, ROWS + args.updates)
    forecaster = ssmcast.Forecaster.load(fitted(table, args))
    stream, seconds = forecaster.stream(hours(table, 0, ROWS)), []
    for hour in range(ROWS, ROWS + args.updates):
        updated, took = timed(stream.update, hours(table, hour, hour + 1))
        seconds.append(took)
    expected, whole = timed(forecaster.predict, hours(table, 0, ROWS + args.updates))
    deviation = expected["unique_id"].map(table.groupby("unique_id")["y"].std())
    gap = (updated.select_dtypes(float) - expected.select_dtypes(float)).abs().max(axis=1) / deviation
    print(f"predict: {whole:.2f} CPU seconds. The largest difference is {gap.max():.2g} deviations.")
    for name, summary in pd.Series(seconds).agg(["median", "mean", "max"]).items():
        print(f"{name} update: {summary:.3f} CPU seconds, {whole / summary:.1f}x as fast")


def cold(args: Namespace) -> None:
    history, night, state = args.work / "history.parquet", args.work / "night.csv", args.work / "state"
    if args.retail:
        run, history = args.retail
        day = slice(retail.DAYS, retail.DAYS + 1)
        retail.panel(range(len(ssmcast.Forecaster.load(run).predictor.fitted.layout.ids)), days=day).to_csv(
            night, index=False
        )
    else:
        run = fitted(table := meters(args.series, ROWS + 1), args)
        hours(table, 0, ROWS).to_parquet(history, index=False)
        hours(table, ROWS, ROWS + 1).to_csv(night, index=False)
    for name, file in {"history": history, "one row a series": night}.items():
        arguments = ["update", run, file, "--state", state, "--out", args.work / "forecast.parquet"]
        before = sum(os.times()[2:4])
        printed = subprocess.check_output(
            [sys.executable, "-c", MEASURING_PARENT, sys.executable, "run.py", *arguments]
        )
        (seconds, kilobytes), cpu = map(float, printed.split()), sum(os.times()[2:4]) - before
        size = sum(path.stat().st_size for path in state.rglob("*")) / 1e6
        print(f"{name}: {seconds:.1f} s, {cpu:.1f} CPU s, {kilobytes / 2**20:.2f} GB; state {size:.0f} MB")


def kills(args: Namespace) -> None:
    """The command is forked with its imports done, or most kills would meet it before it has begun."""
    table, state = meters(3, ROWS + 4 * KILLS), args.work / "state"
    forecaster = ssmcast.Forecaster.load(run := fitted(table, args))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ssmcast.forecast.forecaster"])

    def update(
        first: int, stop: int, aimed: bool = False, patience: float | None = None
    ) -> tuple[int, float]:
        """The time counts from the start, or if `aimed` from that of the short save."""
        hours(table, first, stop).to_csv(file := args.work / "rows.csv", index=False)
        arguments = ["update", run, file, "--state", state, "--out", args.work / "forecast.csv"]
        process, versions = (
            context.Process(target=_quietly, args=([*map(str, arguments)],)),
            {*state.glob("state-*")},
        )
        process.start()
        while aimed and process.is_alive() and {*state.glob("state-*")} == versions:
            time.sleep(0.002)
        start = time.monotonic()
        process.join(patience)
        process.kill()
        process.join()
        return process.exitcode, time.monotonic() - start

    update(0, ROWS)
    usual = [update(ROWS + aimed, ROWS + aimed + 1, aimed)[1] for aimed in (False, True)]
    hour, outcomes, chance = ROWS + 2, [], random.Random(0)
    while len(outcomes) < KILLS and hour <= table["hour"].max():  # a call may end before its kill
        aimed = len(outcomes) % 2 == 1
        status, took = update(hour, hour + 1, aimed, usual[aimed] * chance.random())
        unfinished = len(list(state.glob("state-*"))) > 1
        stream = forecaster.open_stream(state)
        stream.update(hours(table, 0, hour := hour + 1))  # all that it lacks must be this hour's
        assert stream.intake.taken in (0, 3) and stream.intake.revised == stream.intake.late == 0
        stream.save(state)
        usual[aimed] = usual[aimed] if status else took  # the machine's load changes
        if status:
            outcomes.append("while saving" if unfinished else "before" if stream.intake.taken else "after")
    pd.testing.assert_frame_equal(stream.forecast, forecaster.predict(hours(table, 0, hour)))
    print("No row was lost or counted twice. Kills:", pd.Series(outcomes).value_counts().to_dict())


def _quietly(arguments: list[str]) -> None:
    sys.stderr = sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    sys.exit(command(arguments))


def main() -> None:
    parts = {"live": live, "command": cold, "kills": kills}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--updates", type=int, default=256, help="so many hold one new reading by FlowState")
    parser.add_argument("--retail", nargs=2, type=Path, metavar=("RUN", "TABLE"), help="of benchmarks.retail")
    parser.add_argument("--run", type=Path, help="a folder that keeps the fitted run for the next time")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        args.work = Path(scratch)
        parts[args.part](args)


if __name__ == "__main__":
    main()
