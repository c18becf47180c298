"""Running out of memory, as an error that says what was too large and what to lower."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ssmcast.errors import InputError

# torch's allocators raise a plain RuntimeError on the CPU and on MPS.
TORCH_REFUSAL = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc", re.IGNORECASE)
AMOUNT = re.compile(r"allocate ([\d.]+ ?(?:bytes|[KMGTPE]i?B))")
FOR_TRAINING = "train.batch_size, seq_len, pred_len or the model's width"
FOR_A_TABLE = "the horizon, or the number of series, columns or rows"


@contextmanager
def memory_errors(to_lower: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or TORCH_REFUSAL.search(str(error))):
            raise
        amount = AMOUNT.search(str(error))
        what = f"an array of {amount[1]}" if amount else "the work"
        raise InputError(f"Out of memory: there was no room for {what}. Lower {to_lower}.") from error
