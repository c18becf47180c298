"""From a source to cells. A file is unpacked and handed to the reader of its format, known by its content."""

import re
import zipfile
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from xopen import xopen

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Table
from ssmcast.data_provider.tables.formats.delimited import read_delimited, to_utf8
from ssmcast.data_provider.tables.formats.frames import (
    as_pandas,
    read_frame,
    read_parquet,
    read_parquet_folder,
)
from ssmcast.data_provider.tables.formats.series_files import read_json_lines, read_tsf
from ssmcast.data_provider.tables.formats.workbook import read_workbook
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import InputError

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_PIECE = 2**26


def read_source(source: object, reading: Reading) -> Table:
    if not isinstance(source, str | PathLike):
        return read_frame(as_pandas(source), reading)
    try:
        if (path := Path(source).expanduser()).is_dir():
            return read_parquet_folder(path, reading)
        limits.check("bytes", path.stat().st_size)
        raw = path.read_bytes()
    except (OSError, RuntimeError) as error:  # the latter for a ~name that is no user's
        cause = getattr(error, "strerror", "no such home folder")
        raise InputError(f"The file cannot be opened ({cause}). Check its path.") from error
    raw = _unpack(raw, reading)
    if raw.startswith(_PARQUET):
        return read_parquet(raw, reading)
    if raw.startswith((_ZIP, _OLD_EXCEL)):
        return read_workbook(raw, reading)
    raw = to_utf8(raw, reading)
    if re.match(rb'\s*\{\s*"', raw):
        return read_json_lines(raw, path, reading)
    if re.match(rb"(?i)\s*(\[\s*[{\[]|<!doctype|<html|<table|<\?xml)", raw):
        raise InputError("The file is JSON, XML or a web page. Save the table as CSV, Excel or Parquet.")
    if re.match(rb"(?:#[^\n]*\n|\s)*+@(relation|attribute) ", raw):
        return read_tsf(raw, reading)
    return read_delimited(raw, reading)


def _unpack(raw: bytes, reading: Reading) -> bytes:
    """What is large goes through the disk, so that refusing it takes no memory."""
    packed = BytesIO(raw)
    with limits.unless_damaged(), SpooledTemporaryFile(_PIECE) as unpacked:
        stream = _open_member(packed, reading) if raw.startswith(_ZIP) else xopen(packed, "rb", threads=0)
        if stream is packed:
            return raw
        while unpacked.write(stream.read(_PIECE)):
            limits.check("bytes", unpacked.tell())
        unpacked.seek(0)
        return unpacked.read()


def _open_member(packed: BytesIO, reading: Reading) -> IO[bytes]:
    """The largest file: downloads come with notes and metadata beside the data. A workbook stays whole."""
    archive = zipfile.ZipFile(packed)
    sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
    if sizes.keys() & {"[Content_Types].xml", "mimetype"}:
        return packed
    if not sizes:
        raise InputError("The archive holds no file.")
    return archive.open(reading.choose("file", dict.fromkeys(sizes, ""), max(sizes, key=sizes.__getitem__)))
