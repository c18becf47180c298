"""Our tables as files: CSV for spreadsheets, or Parquet for programs."""

from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from ssmcast.errors import InputError
from ssmcast.exp.runs.folder import CONFIG, EFFECTS, FORECAST, Run
from ssmcast.exp.runs.spreadsheet import csv_bytes

Format = Literal["csv", "parquet"]
_UNWRITTEN = (".xlsx", ".xls", ".ods", ".json")  # what people may hope to get by naming a file so


def file_name(name: str, format: Format) -> str:
    return Path(name).with_suffix(f".{format}").name


def encoded(table: pd.DataFrame, format: Format) -> bytes:
    return csv_bytes(table) if format == "csv" else table.to_parquet(index=False)


def format_of_forecast_file(path: Path | None, wanted: Format | None) -> Format:
    """Refuses an `--out` whose name belies its content, or that holds anything but an earlier forecast."""
    if path is None:
        if wanted == "parquet":
            raise InputError("Parquet is not printed. Name a file with --out, such as forecast.parquet.")
        return "csv"
    suffix = path.suffix.lower()
    format: Format = wanted or ("parquet" if suffix == ".parquet" else "csv")
    if suffix != f".{format}" and suffix in (".csv", ".parquet", *_UNWRITTEN):
        title = "CSV" if format == "csv" else "Parquet"
        raise InputError(f"The forecast is written as {title}. Use --out {path.with_suffix(f'.{format}')}.")
    if path.exists():
        of_a_run = (file_name(name, format) for name in (FORECAST, EFFECTS))
        if path.name in of_a_run and Run(path.resolve().parent).has(CONFIG):
            raise InputError(f"{path} belongs to the run, and is never overwritten. Choose another name.")
        if not _is_forecast(path, format):
            raise InputError(f"{path} exists and is no earlier forecast. Choose another name for --out.")
    return format


def _is_forecast(path: Path, format: Format) -> bool:
    """Whether the file holds a forecast, or nothing, so that replacing it loses nobody's data."""
    from pyarrow.parquet import read_schema

    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(100)
    if header and format == "parquet":
        try:
            header = ",".join(read_schema(path).names)
        except (pa.ArrowException, OSError):
            return False
    return not header or header.removeprefix("unique_id,").startswith("ds,target,forecast")
