"""Figures from papers, read from a table and put beside those runs that followed the same protocol."""

import math
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from ssmcast.config.presets import options, preset
from ssmcast.config.schema import DataConfig
from ssmcast.data_provider.sources import data_title
from ssmcast.data_provider.tables import ReadOptions
from ssmcast.data_provider.tables.formats.files import read_source
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import InputError, listed
from ssmcast.exp.results import AVERAGE, COLUMNS, SCORES
from ssmcast.exp.scored import Scored
from ssmcast.validation import parse

HEADINGS = {
    "data": "data dataset benchmark",
    "horizon": "horizon predlen predictionlength",
    "model": "model models method",
    "metric": "metric",
    "value": "value mean score",
    "seq_len": "seqlen lookback",
    "features": "features",
    "source": "source paper",
}
ROLES = {word: role for role, words in HEADINGS.items() for word in words.split()}
OTHER_NAMES = {"ecl": "electricity", "solarenergy": "solar", "exchangerate": "exchange", "illness": "ili"}
MEANS = ("avg", "average", "mean")
BLANKS = ("", "na", "nan", "oom", "null", "none")  # in letters and digits alone, so also - and n/a
FIGURE = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(?:(?:±|\+/?-).*)?", re.IGNORECASE)
MEASURE = re.compile(rf"(?:(.+?)[\s_/:(-]+)?({'|'.join(SCORES)})\)?", re.IGNORECASE)


def published_rows(file: Path, scores: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """As the rows of a table of results, and notes on the figures that have no place in it."""
    try:
        figures = _figures(_cells(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    rows, notes, unmatched = [], [], dict.fromkeys(figures["data"])
    for data, ours in scores.groupby("data", sort=False):
        scored: Scored = ours["scored"].iloc[0]
        named = figures[figures["data"].map(_data_key) == _data_key(_name(scored))]
        unmatched = {name: None for name in unmatched if name not in set(named["data"])}
        theirs = named[named["features"] == scored.config.features]
        if len(named) and (cause := _departure(scored) or (theirs.empty and "features")):
            notes.append(
                f"No published figures beside {data}, whose runs differ from the papers' in {cause}."
            )
            continue
        horizons = [str(horizon) for horizon in sorted(set(ours["horizon"]))]
        usual = horizons == [str(horizon) for horizon in _usual(scored.config.data).usual_horizons]
        for (model, metric), cells in theirs.groupby(["model", "metric"], sort=False):
            given = dict(zip(cells["horizon"], cells["value"], strict=True))
            if AVERAGE in given and not usual:
                notes.append(f"Published means on {data} are left out, as the runs have other horizons.")
            rows += [
                (data, at, model, metric, value, math.nan, 0) for at, value in _at(horizons, given, usual)
            ]
    if unmatched:
        notes.append(f"Published figures are left out where there is no run: {listed(unmatched)}.")
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"mean": float, "std": float, "seeds": int})
    return table, list(dict.fromkeys(notes))


def _at(horizons: list[str], given: dict[str, float], usual: bool) -> Iterator[tuple[str, float]]:
    """A paper's own mean is over the usual horizons. Beside others, it is taken anew."""
    yield from ((horizon, given[horizon]) for horizon in horizons if horizon in given)
    if usual and AVERAGE in given:
        yield AVERAGE, given[AVERAGE]
    elif len(horizons) > 1 and given.keys() >= set(horizons):
        yield AVERAGE, sum(given[horizon] for horizon in horizons) / len(horizons)


def _name(scored: Scored) -> str:
    return " to ".join(data_title(one.config.data) for one in (scored.trained_on, scored) if one)


def _departure(scored: Scored) -> str | None:
    """The keys in which a run leaves its benchmark's protocol."""
    keys = ["eval_windows"] * bool(scored.config.eval_windows)
    for config in (one.config for one in (scored.trained_on, scored) if one):
        usual = _usual(config.data)
        differing = ("split", "separate_splits", "repair")
        keys += [f"data.{key}" for key in differing if getattr(config.data, key) != getattr(usual, key)]
        if usual is not config.data and config.features != "M" and config.data.target not in ([], ["OT"]):
            keys.append("data.target")
    return listed(dict.fromkeys(keys)) or None


def _usual(data: DataConfig) -> DataConfig:
    """For a table of one's own, whatever its runs did."""
    return _benchmarks().get(_data_key(data_title(data)), data)


@cache
def _benchmarks() -> dict[str, DataConfig]:
    return {_data_key(name): parse(DataConfig, preset(f"data/{name}")["data"]) for name in options("data")}


def _data_key(name: str) -> str:
    parts = re.split(r"\s+to\s+|→|->", name.lower().replace("(zero-shot)", ""))
    keys = (_bare(part.strip().removesuffix(".csv")) for part in parts)
    return " ".join(OTHER_NAMES.get(key, key) for key in keys)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _cells(file: Path) -> pd.DataFrame:
    """As text, under each row's number in the file."""
    columns = read_source(file, Reading(ReadOptions(), ReadOptions()))
    cells = {one.name.strip(): pd.Series(one.text.to_pylist(), one.rows, dtype=object) for one in columns}
    table = pd.DataFrame(cells).dropna(how="all").map(partial(normalize, "NFKC"), na_action="ignore")
    table = table.rename(columns=lambda name: ROLES.get(_bare(name), name))
    if repeated := list(table.columns[table.columns.duplicated()]):
        raise InputError(f"Two columns stand for '{repeated[0]}'. Keep one.")
    return table


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    """One row a figure, whether the file has a column for each metric, for each model's, or one for all."""
    measures = {name: found for name in table if (found := MEASURE.fullmatch(name))}
    is_long = {"metric", "value"} <= set(table)
    by_model = bool(measures) and all(found[1] for found in measures.values())
    if not ({"data", "horizon"} <= set(table) and (by_model or ("model" in table and (measures or is_long)))):
        raise InputError(
            f"It needs the columns data, horizon and model, and one of {listed(SCORES)}. "
            f"It has: {listed(table.columns)}."
        )
    # A name that spans several rows is written in the first.
    merged = table.columns.intersection(["data", "horizon", "model"])
    table = table.assign(**{name: table[name].astype("string").ffill() for name in merged}).fillna("")
    rows = []
    for number, row in table.iterrows():
        cells = [(row["model"], row["metric"], row["value"])] if is_long and not by_model else []
        cells += [(found[1] or row["model"], found[2], row[name]) for name, found in measures.items()]
        for model, metric, text in cells:
            if _bare(text) not in BLANKS:
                rows.append({"row": number} | _figure(row, model, metric.lower(), text))
    if not rows:
        raise InputError("It holds no figure.")
    figures = pd.DataFrame(rows)
    figures["model"] = figures.groupby(figures["model"].str.casefold())["model"].transform("first")
    key = [
        figures["data"].map(_data_key),
        *(figures[name] for name in ("features", "horizon", "model", "metric")),
    ]
    for _, same in figures.groupby(key):
        if same["value"].nunique() > 1:
            raise InputError(
                f"The rows {listed(map(str, same['row']))} have different figures for one cell. "
                "Tell them apart in a column `source` or `seq_len`."
            )
    return figures


def _figure(row: pd.Series, model: str, metric: str, text: str) -> dict[str, object]:
    """A score is never in thousands, so a comma is a decimal mark."""
    number, horizon = FIGURE.fullmatch(text.strip("*_ ")), row["horizon"].removesuffix(".0")
    features = row.get("features", "").upper() or "M"
    faults = {
        f"'{text}' is no score": not number,
        f"'{horizon}' is no horizon. Write a number, or Avg": not (
            horizon.isdecimal() or _bare(horizon) in MEANS
        ),
        f"'{metric}' is none of {listed(SCORES)}": metric not in SCORES,
        f"'{features}' is none of M, S and MS": features not in ("M", "S", "MS"),
        "the data set or the model is blank": not (row["data"] and model),
    }
    for fault in filter(faults.get, faults):
        raise InputError(f"In row {row.name}, {fault}.")
    assert number
    source = f" in {row['source']}" if row.get("source") else ""
    lookback = f" seq_len={row['seq_len'].removesuffix('.0')}" if row.get("seq_len") else ""
    return {
        "data": row["data"],
        "features": features,
        "horizon": str(int(horizon)) if horizon.isdecimal() else AVERAGE,
        "model": f"{model} (published{source}){lookback}",
        "metric": metric,
        "value": float(number[1].replace(",", ".")),
    }
