"""Cells from the formats that hold one series a line: Monash's .tsf, and JSON Lines as GluonTS writes it."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import DAY, Ints
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.tables.cells import Column, Table, text_cells
from ssmcast.data_provider.tables.formats.frames import read_frame
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.data_provider.tables.time.dates import NO_TIME, read_dates
from ssmcast.data_provider.tables.time.spacing import anchor
from ssmcast.errors import InputError

Record = dict[str, Any]
# The spellings of a start that give its step away, as pandas prints a period.
_PERIODS = {r"\d{4}": "YS", r"\d{4}Q\d": "QS", r"\d{4}-\d\d": "MS", r"[\d-]{10}/[\d-]{10}": "W"}


def read_tsf(raw: bytes, reading: Reading) -> Table:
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


def read_json_lines(raw: bytes, path: Path, reading: Reading) -> Table:
    try:
        records = [dict(json.loads(line)) for line in raw.splitlines() if line.strip()]
        notes = [file for folder in path.resolve().parents[:2] if (file := folder / "metadata.json").exists()]
        step = dict(json.loads(notes[0].read_bytes())).get("freq") if notes else None
    except (ValueError, TypeError) as error:
        raise InputError(f"The file is JSON, but not one object a line ({error}). Save it as CSV.") from error
    if not isinstance(records[0].get("target"), list):
        if len(records) == 1 and any(isinstance(item, list | dict) for item in records[0].values()):
            raise InputError("The file is JSON, but not one row a line. Save it as CSV.")
        return read_frame(pd.DataFrame(records), reading)
    spelled = (step for form, step in _PERIODS.items() if re.fullmatch(form, str(records[0].get("start"))))
    return _long_table(records, "item_id", str(step or records[0].get("freq") or next(spelled, "")), reading)


def _long_table(records: list[Record], key: str, step: str, reading: Reading) -> Table:
    """A row for each step. A record's lists become columns of numbers, and the rest of it labels."""
    parts = [_labels_and_numbers(record, number) for number, record in enumerate(records, 1)]
    numbers = [columns for _, columns in parts]
    lengths = np.array([max(map(len, columns.values()), default=0) for columns in numbers], np.int64)
    series, firsts = np.repeat(np.arange(len(records)), lengths), lengths.cumsum() - lengths
    table: Record = {"ds": np.arange(len(series)) - firsts[series]}
    if records and "start" in records[0]:
        table["ds"] = _stamps(records, series, table["ds"], step or reading.option("freq"), reading)
    labels = pd.DataFrame([{key: n} | texts for n, (texts, _) in enumerate(parts)], dtype=object)
    table |= {name: column.astype("string").array.take(series) for name, column in labels.items()}
    for first, columns in zip(firsts, numbers, strict=True):
        for name, values in columns.items():
            if name not in table:
                table[name] = np.full(len(series), np.nan)
            table[name][first : first + len(values)] = values
    reading.labels = set(labels)
    if reading.options.id is None:
        reading.options = replace(reading.options, id=(key,))
    return read_frame(pd.DataFrame(table), reading)


def _stamps(records: list[Record], series: Ints, steps: Ints, step: str, reading: Reading) -> Any:
    if not step:
        raise InputError("The file does not say how long a step is. Pass --freq, such as h, D or MS.")
    texts = text_cells(str(record.get("start")) for record in records)
    times, grid = read_dates(Column("start", texts, np.arange(len(records))), reading), parse_frequency(step)
    if ((starts := times.ticks) == NO_TIME).any():
        raise InputError(f"Series {starts.argmin() + 1:,} has no date from 1500 on as its start. Correct it.")
    if times.offsets is not None and grid.duration < DAY:
        return pd.DatetimeIndex((times.instants[series] + steps * grid.duration).view("M8[us]"), tz="UTC")
    if not (grid.months or grid.weekdays):
        return (starts[series] + steps * grid.duration).view("M8[us]")
    grid = anchor(grid, starts) if not grid.lead else grid
    return grid.ticks(grid.positions(starts)[series] + steps).view("M8[us]")


def _labels_and_numbers(record: Record, number: int) -> tuple[Record, dict[str, np.ndarray]]:
    labels: Record = {}
    columns: dict[str, np.ndarray] = {}
    for name, item in record.items():
        if not isinstance(item, list):
            labels |= {} if name in ("start", "freq") else {name: item}
        elif "static" in name or name == "cat":  # as SageMaker calls its static features
            labels |= {f"{name}_{n}": part for n, part in enumerate(item)}
        else:
            try:
                rows = np.array(item, np.float64)
                rows = rows.reshape(rows.shape[:2])
            except (ValueError, TypeError) as error:
                raise InputError(f"Series {number:,} has no numbers as '{name}' ({error}).") from error
            columns |= {name: rows} if rows.ndim == 1 else {f"{name}_{n}": row for n, row in enumerate(rows)}
    return labels, columns
