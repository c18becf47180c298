"""A preset's files: found in the data folder, or downloaded into it once."""

import os
from pathlib import Path

from ssmcast.config.schema import DataConfig
from ssmcast.errors import InputError

CHECKOUT = Path(__file__).resolve().parent.parent


def data_folder(data: DataConfig) -> Path:
    if root := data.root or os.environ.get("SSMCAST_DATA"):
        return Path(root).expanduser()
    if (CHECKOUT / "run.py").is_file() and (CHECKOUT / "dataset").is_dir():
        return CHECKOUT / "dataset"
    import pooch

    return Path(pooch.os_cache("ssmcast"))


def preset_files(data: DataConfig) -> list[Path]:
    paths = [_unpacked_or_packed(data_folder(data) / name) for name in data.files]
    for path, sha256 in zip(paths, data.files.values(), strict=True):
        if not path.is_file():
            _download(path, sha256, [mirror + _remote_name(path, data) for mirror in data.mirrors])
    return paths


def _unpacked_or_packed(path: Path) -> Path:
    """A file that is published compressed, but that papers pass on unpacked."""
    return path.with_suffix("") if path.suffix == ".gz" and path.with_suffix("").is_file() else path


def _remote_name(path: Path, data: DataConfig) -> str:
    if data.format == "m4":  # Hourly-train.csv lies under Train/
        return f"{path.stem.rpartition('-')[2].title()}/{path.name}"
    return path.name


def _download(path: Path, sha256: str | None, urls: list[str]) -> None:
    import pooch

    if not urls:
        raise InputError(f"There is no {path}. Put it there, or set data.root to the folder that holds it.")
    for url in urls:
        try:
            # pooch checks a temporary file and then moves it, so a broken download leaves nothing.
            pooch.retrieve(url, sha256, path.name, path.parent)
            return
        except ValueError:
            failure = "the checksum is wrong, so the download was broken or the file has changed"
        except OSError as error:
            failure = error.strerror or type(error).__name__
    raise InputError(
        f"Could not download {path.name} ({failure}). Try again, or fetch it from {' or '.join(urls)} and "
        f"save it as {path}. Set data.root or SSMCAST_DATA to use another data folder."
    )
