"""From a path to cells: unpacks the file and hands it to the reader of its format, known by its content."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from ssmcast.data_provider.tables import limits
from ssmcast.data_provider.tables.cells import Cells
from ssmcast.data_provider.tables.formats.delimited import read_delimited
from ssmcast.data_provider.tables.formats.frames import read_parquet
from ssmcast.data_provider.tables.formats.workbook import read_workbook
from ssmcast.data_provider.tables.reading import Reading
from ssmcast.errors import InputError, unknown

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_DECOMPRESSORS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
# What the libraries raise for a broken container.
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
_PIECE = 2**26


def read_file(path: Path, reading: Reading) -> Cells:
    try:
        path = path.expanduser()
        limits.check("bytes", path.stat().st_size)
        raw = path.read_bytes()
    except (OSError, RuntimeError) as error:  # the latter for a ~name that is no user's
        cause = getattr(error, "strerror", "no such home folder")
        raise InputError(f"The file cannot be opened ({cause}). Check its path.") from error
    try:
        return _read_content(_unpack(raw, reading), reading)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"The file is damaged or cut short ({error}). Save or download it again.") from error


def _read_content(raw: bytes, reading: Reading) -> Cells:
    if raw.startswith(_PARQUET):
        return read_parquet(raw)
    if raw.startswith((_ZIP, _OLD_EXCEL)):
        return read_workbook(raw, reading)
    return read_delimited(raw, reading)


def _unpack(raw: bytes, reading: Reading) -> bytes:
    if raw.startswith(_ZIP):
        archive = zipfile.ZipFile(BytesIO(raw))
        is_workbook = not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
        return raw if is_workbook else _read_bounded(lambda: archive.open(_choose_member(archive, reading)))
    opener = next((opener for magic, opener in _DECOMPRESSORS.items() if raw.startswith(magic)), None)
    return _read_bounded(lambda: opener(BytesIO(raw))) if opener else raw


def _choose_member(archive: zipfile.ZipFile, reading: Reading) -> str:
    """The largest file: downloads come with notes and metadata beside the data."""
    sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
    if not sizes:
        raise InputError("The archive holds no file.")
    name = reading.options.sheet or max(sizes, key=sizes.__getitem__)
    if name not in sizes:
        raise unknown("file in the archive", name, sizes)
    if len(sizes) > 1:
        reading.conclude(sheet=name)
    return name


def _read_bounded(open_stream: Callable[[], Any]) -> bytes:
    """A large stream is measured before it is kept, so that refusing it takes no memory."""
    stream = open_stream()
    first = stream.read(_PIECE)
    size = len(first)
    while piece := stream.read(_PIECE):
        size += len(piece)
        limits.check("bytes", size)
    return bytes(first if size == len(first) else open_stream().read(size))
