"""Finds and reads the data that a config names."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import Any

from ssmcast.config.schema import DataConfig
from ssmcast.data_provider.demo import demo_table
from ssmcast.data_provider.download import preset_files
from ssmcast.data_provider.m4 import read_m4
from ssmcast.data_provider.matrix import is_archive, read_matrix
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError, unknown


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    for name in given.keys() - set(known):
        raise unknown("reading option", name, known)
    return ReadOptions(**given)


def load_series(data: DataConfig) -> SeriesSet:
    options = read_options(data.read)
    if data.path:
        return _read(Path(data.path).expanduser(), data, options)
    if not data.files:
        return read_series(demo_table(), options)
    paths = preset_files(data)
    for path, sha256 in zip(paths, data.files.values(), strict=True):
        if sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise InputError(
                f"{path} is not the published {data.name}: its checksum differs. Move it away to download "
                "the right one, or pass it as data.path to use it as it is."
            )
    if data.format == "m4":
        return read_m4(paths[0], paths[1], options)
    series = _read(paths[0], data, options)
    if data.shape and series.values.shape != data.shape:
        raise InputError(
            f"{paths[0]} is not the published {data.name}: its rows and columns are {series.values.shape}, "
            f"not {data.shape}. Move it away to download the right one, or pass it as data.path."
        )
    return series


def _read(path: Path, data: DataConfig, options: ReadOptions) -> SeriesSet:
    if data.format == "matrix" or is_archive(path):
        return read_matrix(path, options)
    return read_series(path, options, repair=data.repair)


def data_title(data: DataConfig) -> str:
    """A preset's name, unless a file of another name has taken the place of its own."""
    own = {Path(file).name.removesuffix(".gz") for file in data.files}
    replaced = data.path and own and Path(data.path).name.removesuffix(".gz") not in own
    if data.name != "demo" and not replaced:
        return data.name
    return Path(data.path).name if data.path else "demo (synthetic)"


def fingerprint(series: SeriesSet) -> str:
    """A hash of what was read, whatever the file's style."""
    return hashlib.sha256(series.values.tobytes() + series.positions.tobytes()).hexdigest()
