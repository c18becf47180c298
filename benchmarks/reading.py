"""Prints the reader's time beside that of `pandas.read_csv`, as a Markdown table. See docs/reading.md."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ssmcast.data_provider.tables import read_series

Columns = dict[str, object]
ROWS = 1_000_000
RANDOM = np.random.default_rng(0)


def minutes(rows: int, width: int) -> Columns:
    values = {f"v{index}": np.round(RANDOM.normal(100, 20, rows), 3) for index in range(width)}
    return {"date": pd.date_range("2015", periods=rows, freq="min", unit="s"), **values}


def shops(rows: int) -> Columns:
    day, series = np.divmod(np.arange(rows), rows // 1000)
    dates = np.datetime64("2015-01-01") + day
    return {"date": dates, "store": series // 10, "item": series % 10, "sold": RANDOM.poisson(20, rows)}


def european(rows: int) -> Columns:
    columns = {name: pa.array(column) for name, column in minutes(rows, 3).items()}
    dates = pc.strftime(columns.pop("date"), "%d.%m.%Y %H:%M")
    return {"date": dates} | {
        name: pc.replace_substring(c.cast("str"), ".", ",") for name, c in columns.items()
    }


# Each table at a given number of rows, and what pandas must be told about it.
TABLES: dict[str, tuple[Callable[[int], Columns], dict]] = {
    "1 column": (partial(minutes, width=1), {}),
    "7 columns": (partial(minutes, width=7), {}),
    "1,000 series under two keys": (shops, {}),
    "3 columns, decimal commas, day first": (european, {"sep": ";", "decimal": ",", "dayfirst": True}),
    "2,000 rows of 1,000 columns": (lambda rows: minutes(2000, rows // 1000), {}),
}


def write(columns: Columns, path: Path, sep: str = ",") -> Path:
    pa.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(delimiter=sep, quoting_style="none"))
    return path


def cpu_time() -> float:
    """Of this process and its children, so that other work on the machine does not count."""
    return time.process_time() + os.times().children_user + os.times().children_system


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    return min(timeit.repeat(partial(work, *arguments, **options), timer=cpu_time, number=1, repeat=3))


def print_row(name: str, ours: float, theirs: float, growth: str = "") -> None:
    print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} | {growth} |", flush=True)


def main() -> None:
    print("| table | ssmcast | pandas | ratio | against a tenth |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, (make, hints) in TABLES.items():
            large, small = (
                write(make(n), Path(folder, f"{n}.csv"), hints.get("sep", ",")) for n in (ROWS, ROWS // 10)
            )
            ours, theirs = (
                seconds(read_series, large),
                seconds(pd.read_csv, large, parse_dates=["date"], **hints),
            )
            print_row(name, ours, theirs, f"{ours / seconds(read_series, small):.1f}x")
        path = str(write(minutes(ROWS, 7), Path(folder, "table.csv")))
        scripts = (
            "import ssmcast.cli as c; c.main(['inspect', {!r}])",
            "import pandas as p; p.read_csv({!r}, parse_dates=['date'])",
        )
        commands = ([sys.executable, "-c", script.format(path)] for script in scripts)
        ours, theirs = (
            seconds(subprocess.run, command, check=True, capture_output=True) for command in commands
        )
        print_row("`inspect` on 7 columns, a whole process", ours, theirs)


if __name__ == "__main__":
    main()
