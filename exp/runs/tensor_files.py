"""safetensors files that carry a checksum, so that damage of the right length is found too."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import safe_open
from torch import Tensor

Tensors = dict[str, Tensor]
NOTES = "ssmcast"  # one entry of JSON: safetensors writes several in a random order


def encoded(tensors: Tensors, notes: dict[str, Any]) -> bytes:
    copies = {name: value.detach().cpu().clone().contiguous() for name, value in tensors.items()}
    return safetensors.torch.save(copies, {NOTES: json.dumps(notes | {"sha256": checksum(copies, notes)})})


def read(path: Path) -> tuple[Tensors, dict[str, str]]:
    """The tensors and the metadata, unchecked."""
    with safe_open(path, "pt") as stored:
        return {name: stored.get_tensor(name).clone() for name in stored.keys()}, stored.metadata() or {}  # noqa: SIM118


def checked_notes(tensors: Tensors, metadata: dict[str, str]) -> dict[str, Any]:
    notes = dict(json.loads(metadata.get(NOTES, "{}")))
    if notes.pop("sha256", None) != checksum(tensors, notes):
        raise ValueError("its content does not match its checksum")
    return notes


def checksum(tensors: Tensors, notes: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(notes, sort_keys=True).encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        digest.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: value for name, value in tensors.items()}


def taken(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `under`, which removes them from `tensors`."""
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
