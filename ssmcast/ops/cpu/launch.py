"""Runs a kernel as tasks on torch's threads.

A kernel reads its arguments by name from a `job`. An argument is a number or a float32 matrix: a tensor
of two axes; of one, which is a row that repeats; of three, which is a matrix for each task; or None, which
has no rows. Each task has its own share of the work and its own sums, so no result depends on timing.
"""

import struct
from array import array
from functools import lru_cache
from threading import get_ident

import torch
from torch import Tensor

from ssmcast.ops.cpu.kernel import LoadError
from ssmcast.ops.cpu.threads import run_together

PADDING = 32  # scratch rows are whole vectors of this many floats, the widest that a kernel uses
_GAP = 16_384  # floats between the tasks' scratch, or one core's prefetcher takes lines from the next
_TASK_WORK = 2_000_000  # multiply-adds that make it worth waking another thread


def padded(width: int) -> int:
    return -(-width // PADDING) * PADDING


def count_tasks(pieces: int, work: int) -> int:
    """Into how many tasks to cut `work` multiply-adds that come in independent `pieces`."""
    return max(1, min(torch.get_num_threads(), pieces, work // _TASK_WORK))


class Workspace:
    """Padded scratch matrices, by name, for each task. They keep whatever the last kernel left in them."""

    def __init__(self, tasks: int, shapes: dict[str, tuple[int, int]]) -> None:
        self.tasks = tasks
        # Rows an odd number of vectors apart spread a column over all sets of the cache.
        steps = [padded(width) | PADDING for _, width in shapes.values()]
        sizes = [rows * step for (rows, _), step in zip(shapes.values(), steps, strict=True)]
        memory = torch.zeros(tasks, sum(sizes) + _GAP, dtype=torch.float32, device="cpu")
        self.spacing = memory.shape[1]
        blocks = memory[:, :-_GAP].split(sizes, dim=1) if shapes else ()
        self.matrices = {
            name: block.view(tasks, rows, step)[..., :width]
            for (name, (rows, width)), step, block in zip(shapes.items(), steps, blocks, strict=True)
        }
        self.fields = tuple((name, "matrix") for name in shapes)
        self.words = array("q", [word for matrix in self.matrices.values() for word in _describe(matrix)])

    def total(self, name: str) -> Tensor:
        """A new tensor with the sum of a matrix over the tasks."""
        return self.matrices[name].sum(0)


def workspace(tasks: int, **shapes: tuple[int, int]) -> Workspace:
    """The calling thread's workspace with these `(rows, width)`, kept between calls: fresh pages are slow."""
    return _workspace(get_ident(), tasks, tuple(shapes.items()))


@lru_cache(maxsize=24)
def _workspace(thread: int, tasks: int, shapes: tuple[tuple[str, tuple[int, int]], ...]) -> Workspace:
    return Workspace(tasks, dict(shapes))


def launch(kernel: str, scratch: Workspace, /, **arguments: Tensor | float | None) -> None:
    """Runs `kernel`, a "module.function" in `ops.kernels`, once for each task of the workspace."""
    words = [0, scratch.tasks]  # the next task to claim, and how many there are
    fields = []
    for name, argument in arguments.items():
        if isinstance(argument, int):
            fields.append((name, "int"))
            words.append(argument)
        elif isinstance(argument, float):
            fields.append((name, "float"))
            words += struct.unpack("q", struct.pack("d", argument))
        else:
            fields.append((name, "matrix"))
            words += _describe(argument)
    frame = array("q", words) + scratch.words
    run_together(_load(kernel, (*fields, *scratch.fields)), frame.buffer_info()[0], scratch.tasks)


def _load(kernel: str, fields: tuple[tuple[str, str], ...]) -> int:
    try:
        from ssmcast.ops.cpu.machine_code import kernel_address

        return kernel_address(kernel, fields)
    except Exception as error:  # of llvmlite or numba, or of a system that forbids new machine code
        raise LoadError(f"{type(error).__name__}: {error}") from error


def _describe(matrix: Tensor | None) -> tuple[int, ...]:
    """Address, rows, columns, and the distance in floats between rows, columns and tasks."""
    if matrix is None:
        return 0, 0, 0, 0, 1, 0
    shape, steps = matrix.shape, matrix.stride()
    if len(steps) == 1:
        return matrix.data_ptr(), 1, shape[0], 0, steps[0], 0
    return matrix.data_ptr(), shape[-2], shape[-1], steps[-2], steps[-1], steps[0] if len(steps) == 3 else 0
