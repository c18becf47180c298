"""How forecasts of a user's table are scored: a task, the methods that run on it, and the scores.

The test is the last `cutoffs` horizons of each series. A method sees only the rows before a cutoff, and the
columns known ahead. It returns a row for each of KEYS, with a `forecast` and the columns of QUANTILES.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import ssmcast

LEVELS = [20, 40, 60, 80, 95]
QUANTILES = {f"lo_{level}": (100 - level) / 200 for level in reversed(LEVELS)} | {"forecast": 0.5}
QUANTILES |= {f"hi_{level}": (100 + level) / 200 for level in LEVELS}
DECILES = list(QUANTILES)[1:-1]
KEYS = ["unique_id", "target", "left", "ds"]  # `left`: the horizons between the cutoff and the series' end
CONTEXT = 2048  # the rows that a peer is given


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    table: pd.DataFrame  # unique_id, ds, targets, columns known ahead; in order, with a row for every step
    horizon: int
    season: int
    cutoffs: int
    future: tuple[str, ...] = ()
    holidays: str | None = None
    pooled: bool = False  # one score of all rows, in place of the geometric mean over the series

    @classmethod
    def of(cls, name: str, table: pd.DataFrame, *sizes: int, **settings) -> "Task":
        """From what `ssmcast.read_table` returns. Columns of numbers that reach the test are the targets."""
        task = cls(name, table if "unique_id" in table else table.assign(unique_id=name), *sizes, **settings)
        test = task.table[task.rows_left < task.cutoffs * task.horizon]
        live = test.drop(columns=["unique_id", "ds"]).select_dtypes("number").dropna(axis=1, how="all")
        return replace(task, table=task.table[list(dict.fromkeys(["unique_id", "ds", *live, *task.future]))])

    @property
    def targets(self) -> list[str]:
        return [name for name in self.table if name not in ("unique_id", "ds", *self.future)]

    @cached_property
    def rows_left(self) -> pd.Series:
        return self.table.groupby("unique_id").cumcount(ascending=False)

    def earlier(self) -> "Task":
        """The same task on the rows before the test, for choosing designs. Half of them stay history."""
        table = self.table[self.rows_left >= self.cutoffs * self.horizon]
        cutoffs = int(np.clip(table.groupby("unique_id").size().min() // 2 // self.horizon, 1, self.cutoffs))
        return replace(self, name=f"{self.name}.earlier", table=table, cutoffs=cutoffs)

    def thinned(self, rows: int) -> "Task":
        """Every k-th series of a panel, so that about this many rows are left."""
        step = round(len(self.table) / rows)
        if step <= 1:
            return self
        kept = self.table["unique_id"].isin(self.table["unique_id"].unique()[::step])
        return replace(self, name=f"{self.name}.1in{step}", table=self.table[kept])

    def known(self, left: int) -> pd.DataFrame:
        """What a user has at a cutoff: the past, and the next horizon of the columns known ahead."""
        ahead = self.rows_left < left * self.horizon
        table = self.table.assign(**{name: self.table[name].mask(ahead) for name in self.targets})
        return table[self.rows_left >= (left - bool(self.future)) * self.horizon]

    def windows(self) -> Iterator[tuple[dict, np.ndarray, pd.DataFrame, pd.DataFrame]]:
        """For each forecast: its keys, its history filled from the past, those rows, and the next ones."""
        for name, rows in self.table.groupby("unique_id", sort=False):
            for target in self.targets:
                filled = rows[target].ffill().to_numpy(float)
                for left in range(self.cutoffs, 0, -1):
                    end = len(rows) - left * self.horizon
                    start = max(end - CONTEXT, int(np.isnan(filled).sum()))
                    keys = {"unique_id": name, "target": target, "left": left}
                    yield keys, filled[start:end], rows.iloc[start:end], rows.iloc[end : end + self.horizon]

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The steps of `windows`, in that order, with the `actual` value and seasonal naive's forecast."""
        parts = []
        for keys, history, _, ahead in self.windows():
            naive = np.resize(history[-self.season :], self.horizon)
            parts.append(keys | {"ds": ahead["ds"], "actual": ahead[keys["target"]], "naive": naive})
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def forecaster_for(task: Task, **options) -> "ssmcast.Forecaster":
    """Fitted once, on the rows before the first cutoff."""
    if task.future:
        options |= {"future": task.future, "target": task.targets}
    if task.holidays:
        options |= {"holidays": task.holidays}
    return ssmcast.Forecaster(task.horizon, level=LEVELS, device="cpu", **options).fit(
        task.known(task.cutoffs)
    )


def run_ssmcast(task: Task, **options) -> pd.DataFrame:
    ssmcast.Forecaster(task.horizon)  # its imports are not timed
    started = time.process_time()
    forecaster = forecaster_for(task, **options)
    tables = [forecaster.predict(task.known(left)).assign(left=left) for left in range(task.cutoffs, 0, -1)]
    result = pd.concat(tables, ignore_index=True)
    if "unique_id" not in result:
        result["unique_id"] = task.table["unique_id"].iloc[0]
    result.attrs["seconds"] = time.process_time() - started
    return result


@cache
def chronos_pipeline():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def run_chronos(task: Task) -> pd.DataFrame:
    """Chronos-2 on one target at a time. Its batches hold histories of like length, to spare it padding."""
    pipeline, inputs = chronos_pipeline(), []
    for _, history, past, ahead in task.windows():
        known = {"past_covariates": covariates(task, past), "future_covariates": covariates(task, ahead)}
        inputs.append({"target": history} | (known if task.future or task.holidays else {}))
    order, started = np.argsort([len(one["target"]) for one in inputs]), time.process_time()
    quantiles, _ = pipeline.predict_quantiles(
        [inputs[place] for place in order], task.horizon, list(QUANTILES.values()), batch_size=32
    )
    seconds = time.process_time() - started
    return as_result(task, np.concatenate([quantiles[place][0] for place in order.argsort()]), seconds)


def covariates(task: Task, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    import holidays

    columns = {
        name: rows[name].to_numpy(float) if rows[name].dtype.kind in "fiub" else rows[name].to_numpy(str)
        for name in task.future
    }
    if task.holidays:
        calendar = holidays.country_holidays(*task.holidays.split("-"))
        days = max((rows["ds"].iloc[1] - rows["ds"].iloc[0]).days, 1)  # a week's stamp is its last day
        flags = [any(day in calendar for day in pd.date_range(end=ds, periods=days)) for ds in rows["ds"]]
        columns["calendar"] = np.array(flags, dtype=float)
    return columns


def as_result(task: Task, quantiles: np.ndarray, seconds: float) -> pd.DataFrame:
    """From `[steps, QUANTILES]`, in the order of `task.steps`."""
    result = task.steps[KEYS].join(pd.DataFrame(quantiles, columns=list(QUANTILES)))
    result.attrs["seconds"] = seconds
    return result


def stored(task: Task, name: str, method: Callable[[Task], pd.DataFrame], work: Path) -> pd.DataFrame:
    """The method's result, computed only if `work` does not hold it under this name."""
    file = work / f"{task.name}.{name}.parquet"
    if not file.exists():
        work.mkdir(parents=True, exist_ok=True)
        method(task).to_parquet(file)
    return pd.read_parquet(file)


def beside_truth(task: Task, result: pd.DataFrame) -> pd.DataFrame:
    """The observed test steps with their forecasts. One that a method left out gets seasonal naive's."""
    rows = task.steps.dropna(subset="actual").merge(result[[*KEYS, *QUANTILES]], on=KEYS, how="left")
    return rows.assign(**{name: rows[name].fillna(rows["naive"]) for name in QUANTILES})


def score(task: Task, result: pd.DataFrame) -> dict[str, float]:
    """MAE, and twice the mean quantile loss of the deciles, both over seasonal naive's MAE."""
    rows, probabilities = beside_truth(task, result), np.array([QUANTILES[name] for name in DECILES])
    actual = rows["actual"]
    over = actual.to_numpy()[:, None] - rows[DECILES].to_numpy()
    losses = rows[["forecast", "naive"]].sub(actual, axis=0).abs()
    losses["pinball"] = 2 * np.maximum(probabilities * over, (probabilities - 1) * over).mean(axis=1)
    groups = np.zeros(len(rows)) if task.pooled else [rows["unique_id"], rows["target"]]
    means = losses.groupby(groups).mean().query("naive > 0")
    return {
        "MAE": geometric_mean(means["forecast"] / means["naive"]),
        "pinball": geometric_mean(means["pinball"] / means["naive"]),
        "80% band": 100 * actual.between(rows["lo_80"], rows["hi_80"]).mean(),
        "95% band": 100 * actual.between(rows["lo_95"], rows["hi_95"]).mean(),
        "CPU s": result.attrs["seconds"],
    }


def geometric_mean(values: pd.Series) -> float:
    return np.exp(np.log(values).mean())


def summary(scores: dict[tuple[str, str], dict[str, float]]) -> pd.DataFrame:
    """From the scores of each (task, method): a row for each, and for each method one over all tasks."""
    table = pd.DataFrame(scores).T
    means = {"MAE": geometric_mean, "pinball": geometric_mean, "80% band": "mean", "95% band": "mean"}
    overall = table.groupby(level=1, sort=False).agg(means | {"CPU s": "sum"})
    return pd.concat([table, pd.concat({"all": overall})]).round(3)
