"""Bare numbers, a row for each step and a column for each sensor: PEMS's .npz files, and Solar's text."""

from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError


def is_archive(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".npz"


def read_matrix(path: Path, options: ReadOptions) -> SeriesSet:
    """The rows are as they come, and `options.freq` apart, from a midnight on."""
    bare = replace(options, time=(), id=(), freq=None, layout="down")
    if is_archive(path):
        series = read_series(_archived(path), bare, repair=False)
    else:
        series = read_series(path, replace(bare, header=options.header or 0), repair=False)
    if series.labels:
        raise InputError(
            f"{path} must hold numbers alone, but '{next(iter(series.labels))}' has text. "
            "Read a table with names or dates as data.format=table."
        )
    return replace(series, frequency=parse_frequency(options.freq)) if options.freq else series


def _archived(path: Path) -> pd.DataFrame:
    """Of several readings for each sensor the first, which in PEMS is the flow. Nothing is unpickled."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            values = arrays["data"]
        values = (values[:, :, 0] if values.ndim == 3 else values).astype(np.float64)
        return pd.DataFrame(values, columns=[f"column {number + 1}" for number in range(values.shape[1])])
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}). Check its path.") from error
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or has no array `data` of numbers, [steps, sensors] or "
            "[steps, sensors, readings]. Fetch it again, or save one with numpy.savez(FILE, data=ARRAY)."
        ) from error
