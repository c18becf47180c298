"""Running out of memory, as an error that says what was too large and what to lower."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ssmcast.errors import InputError

# torch's allocators raise a plain RuntimeError on the CPU and on MPS.
TORCH_REFUSAL = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc", re.IGNORECASE)
BYTES = re.compile(r"allocate (\d+) bytes|alloc of size (\d+)")  # torch on the CPU, and Arrow
AMOUNT = re.compile(r"allocate ([\d.]+ [KMGTPE]i?B)")  # numpy, and torch on a GPU
SHAPE = re.compile(r"with shape \((.*?),?\)")
FOR_TRAINING = "train.batch_size, seq_len, pred_len or the model's width"
FOR_A_TABLE = "the horizon, or the number of series, columns or rows"


@contextmanager
def memory_errors(to_lower: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or TORCH_REFUSAL.search(str(error))):
            raise
        place = "GPU memory" if re.search(r"\b(CUDA|HIP|MPS)\b", str(error)) else "memory"
        raise InputError(
            f"Out of {place}: there was no room for {_too_large(str(error))}. Lower {to_lower}."
        ) from error


def _too_large(complaint: str) -> str:
    shape = SHAPE.search(complaint)
    array = f"a [{shape[1]}] array" if shape else "an array"
    if amount := AMOUNT.search(complaint):
        return f"{array} of {amount[1]}"
    if count := BYTES.search(complaint):
        mebibytes = int(count[1] or count[2]) / 2**20
        return f"{array} of " + (
            f"{mebibytes / 1024:,.1f} GiB" if mebibytes >= 1024 else f"{mebibytes:.1f} MiB"
        )
    return "the work"
