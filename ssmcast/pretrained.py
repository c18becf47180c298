"""Published weights: fetched once from Hugging Face, or read from the folder that SSMCAST_WEIGHTS names.

What is fetched is fixed here, by revision and checksum. No config or run folder has a say in it.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ssmcast.errors import InputError

FOLDER_VARIABLE = "SSMCAST_WEIGHTS"
PATIENCE = 5.0  # seconds for the hub's first answer; huggingface_hub alone would retry for minutes


class WeightsUnavailable(InputError):
    """The weights are not on this machine, and cannot be fetched."""


@dataclass(frozen=True)
class Published:
    name: str
    repository: str
    revision: str
    files: Mapping[str, str]  # the SHA-256 of each

    def at_hand(self) -> bool:
        """Whether the files are on this machine. It never uses the network."""
        return all(self._local(file) for file in self.files)

    def folder(self) -> Path:
        """The folder with the checked files. Any that is missing or damaged is downloaded."""
        paths = [self._checked(file) for file in self.files]
        return paths[0].parent

    def _checked(self, file: str) -> Path:
        path = self._local(file)
        return path if path and self._is_intact(path) else self._download(file, again=path is not None)

    def _is_intact(self, path: Path) -> bool:
        status = path.stat()
        return _checksum(path, status.st_size, status.st_mtime_ns) == self.files[path.name]

    def _local(self, file: str) -> Path | None:
        if named := self._named_folder():
            return named / file if (named / file).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repository, file, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def _named_folder(self) -> Path | None:
        root = os.environ.get(FOLDER_VARIABLE)
        return Path(root).expanduser() / self.name if root else None

    def _download(self, file: str, again: bool) -> Path:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{file}"
        if named := self._named_folder():
            fault = f"{named / file} has the wrong checksum" if again else f"There is no {named / file}"
            raise WeightsUnavailable(f"{fault}. Save {address} there, or unset {FOLDER_VARIABLE}.")
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        try:
            get_hf_file_metadata(hf_hub_url(self.repository, file, revision=self.revision), timeout=PATIENCE)
            path = Path(hf_hub_download(self.repository, file, revision=self.revision, force_download=again))
        except Exception as error:  # their kinds depend on the HTTP library under huggingface_hub
            # Reports show the cause, and the error's own text may hold a mirror's password.
            cause = getattr(error, "strerror", None) or type(error).__name__
        else:
            if self._is_intact(path):
                return path
            cause = "what arrived has the wrong checksum"
        raise WeightsUnavailable(
            f"{self.name}'s weights could not be downloaded ({cause}). Try again online, or save "
            f"{address} in FOLDER/{self.name}/ and set {FOLDER_VARIABLE}=FOLDER."
        )


@cache
def _checksum(path: Path, size: int, changed: int) -> str:
    """A file is read again only once its size or time of change differs."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


FLOWSTATE = Published(
    "FlowState",
    "ibm-granite/granite-timeseries-flowstate-r1",
    "05effc6cb39ee16dce9dd0064ed1a76e4b8ff464",
    {"model.safetensors": "07a7844db841047d3a99ce9c6ce0ce5139a24d1f42e919c37c2d1e285fa0ff98"},
)
CHRONOS2 = Published(
    "Chronos2",
    "amazon/chronos-2",
    "915ec4364a8c2ad819c5cbfaf17fb092943969b0",
    {
        "config.json": "ef1143bfdc9c0376d9a056eefca46cb4b1ec3d0ffacd541ff56feb40fb708031",
        "model.safetensors": "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42",
    },
)
