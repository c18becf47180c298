"""Cells from the formats that hold one series a line: Monash's .tsf, and JSON Lines as GluonTS writes it."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import parse_frequency
from ssmcast.data_provider.tables.cells import Cells, text_column
from ssmcast.data_provider.tables.formats.frames import read_frame
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.time.dates import NO_TIME, read_dates
from ssmcast.data_provider.tables.time.spacing import anchor
from ssmcast.errors import InputError

# The spellings of a start that give its step away, as pandas prints a period.
_PERIODS = {r"\d{4}": "YS", r"\d{4}Q\d": "QS", r"\d{4}-\d\d": "MS", r"[\d-]{10}/[\d-]{10}": "W"}


def read_tsf(raw: bytes, reading: Reading) -> Cells:
    head, _, body = raw.decode().partition("@data")
    kinds = dict(re.findall(r"(?m)^@attribute +(\S+) +(\w+)", head))
    names = ["start" if kind == "date" else name for name, kind in kinds.items()]
    lines = [line.split(":", len(names)) for line in body.splitlines() if line.strip() and line[0] != "#"]
    records = [
        dict(zip(names, line[:-1], strict=False), value=line[-1].replace("?", "nan").split(","))
        for line in lines
    ]
    step = "".join(re.findall(r"(?m)^@frequency +(\S+)", head)).replace("half_hourly", "30min")
    key = next((name for name in names if name != "start"), "series_name")
    return _long_table(records, key, step.replace("minutely", "min").replace("_", " "), reading)


def read_json_lines(raw: bytes, path: Path, reading: Reading) -> Cells:
    try:
        records = [dict(json.loads(line)) for line in raw.splitlines() if line.strip()]
        notes = [file for folder in path.resolve().parents[:2] if (file := folder / "metadata.json").exists()]
        step = dict(json.loads(notes[0].read_bytes())).get("freq") if notes else None
    except (ValueError, TypeError) as error:
        raise InputError(f"The file is JSON, but not one object a line ({error}). Save it as CSV.") from error
    if not isinstance(records[0].get("target"), list):
        return read_frame(pd.DataFrame(records), reading)
    spelled = (step for form, step in _PERIODS.items() if re.fullmatch(form, str(records[0].get("start"))))
    return _long_table(records, "item_id", step or next(spelled, ""), reading)


def _long_table(records: list[dict[str, Any]], key: str, step: str, reading: Reading) -> Cells:
    """A row for each step. Lists become columns of numbers, and whatever else a record holds labels."""
    numbers = [_numbers(record, number) for number, record in enumerate(records, 1)]
    lengths = np.array([max(map(len, columns.values()), default=0) for columns in numbers], np.int64)
    series, firsts = np.repeat(np.arange(len(records)), lengths), lengths.cumsum() - lengths
    table: dict[str, Any] = {"ds": np.arange(len(series)) - firsts[series]}
    if records and "start" in records[0]:
        if not (step := step or reading.option("freq")):
            raise InputError("The file does not say how long a step is. Pass --freq, such as h, D or MS.")
        starts = read_dates(
            text_column(str(record.get("start")) for record in records), "start", reading
        ).ticks
        if (starts == NO_TIME).any():
            raise InputError(f"Series {starts.argmin() + 1:,} has no date as its start. Correct that line.")
        frequency = anchor(replace(parse_frequency(step), lead=0), starts)
        table["ds"] = frequency.stamps(frequency.positions(starts)[series] + table["ds"])
    labels = pd.DataFrame(map(_labels, records, range(len(records)), [key] * len(records)), dtype=object)
    table |= {name: pd.array(column.map(str), "string").take(series) for name, column in labels.items()}
    for first, columns in zip(firsts, numbers, strict=True):
        for name, values in columns.items():
            if name not in table:
                table[name] = np.full(len(series), np.nan)
            table[name][first : first + len(values)] = values
    reading.options = replace(
        reading.options, id=(key,) if reading.options.id is None else reading.options.id
    )
    reading.labels = set(labels)
    return read_frame(pd.DataFrame(table), reading)


def _labels(record: dict[str, Any], number: int, key: str) -> dict[str, Any]:
    static = {
        f"{name}_{place}": item
        for name, items in record.items()
        if "static" in name and isinstance(items, list)
        for place, item in enumerate(items)
    }
    plain = {name: item for name, item in record.items() if name != "start" and not isinstance(item, list)}
    return {key: number} | plain | static


def _numbers(record: dict[str, Any], number: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, items in record.items():
        if isinstance(items, list) and "static" not in name:
            try:
                values = np.array(items, np.float64)
            except (ValueError, TypeError) as error:
                raise InputError(f"Series {number:,} has no numbers as '{name}' ({error}).") from error
            columns |= (
                {name: values} if values.ndim == 1 else {f"{name}_{n}": v for n, v in enumerate(values)}
            )
    return columns
