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
        """The folder with the checked files, which are downloaded if need be."""
        for file, sha256 in self.files.items():
            path = self._local(file) or self._download(file)
            if _checksum(path, path.stat().st_mtime_ns) != sha256:
                raise InputError(
                    f"{path} is damaged, or is not {self.name}'s published file: its checksum is wrong. "
                    f"Replace it with {self._address(file)}."
                )
        return path.parent

    def _local(self, file: str) -> Path | None:
        if named := self._named_folder():
            return named / file if (named / file).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repository, file, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def _named_folder(self) -> Path | None:
        root = os.environ.get(FOLDER_VARIABLE)
        return Path(root).expanduser() / self.name if root else None

    def _download(self, file: str) -> Path:
        if named := self._named_folder():
            raise WeightsUnavailable(
                f"There is no {named / file}. Save {self._address(file)} there, or unset {FOLDER_VARIABLE}."
            )
        from huggingface_hub import get_hf_file_metadata, hf_hub_download

        try:
            get_hf_file_metadata(self._address(file), timeout=PATIENCE)
            return Path(hf_hub_download(self.repository, file, revision=self.revision))
        except Exception as error:  # their kinds depend on the HTTP library under huggingface_hub
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise WeightsUnavailable(
                f"{self.name}'s weights could not be downloaded ({cause:.120}). Try again online, or save "
                f"{self._address(file)} in FOLDER/{self.name}/ and set {FOLDER_VARIABLE}=FOLDER."
            ) from error

    def _address(self, file: str) -> str:
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.repository, file, revision=self.revision)


@cache
def _checksum(path: Path, changed: int) -> str:
    """A file is read again only once its time of change differs."""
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
