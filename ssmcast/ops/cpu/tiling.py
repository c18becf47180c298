"""The sizes by which `kernels.tiles` cuts a batch, and the scratch that a scan of such tiles needs."""

from typing import NamedTuple

from torch import Tensor

from ssmcast.ops.cpu.heap import large_empty
from ssmcast.ops.cpu.launch import PADDING

_STEPS = 32  # in a chunk: the backward strip then takes 32 KiB
_ROUND = 8  # chunks are a multiple of this many steps, so that a matrix product wastes no rows

Shapes = dict[str, tuple[int, int]]


class Tiling(NamedTuple):
    batch: int
    batch_parts: int
    group: int
    length: int
    chunk: int
    chunks: int
    depth: int

    @classmethod
    def of(
        cls, batch: int, batch_parts: int, length: int, depth: int, rows: int = _STEPS, steps: int = _STEPS
    ) -> "Tiling":
        """Tiles of at most `rows` rows. By default they are so small that their rows are neighbours."""
        chunk = min(length, -(-_even_part(length, steps) // _ROUND) * _ROUND)
        group = _even_part(-(-batch // batch_parts), rows // max(chunk, 4))
        return cls(batch, batch_parts, group, length, chunk, -(-length // chunk), depth)

    @property
    def rows(self) -> int:
        return self.group * self.chunk

    def checkpoints(self, width: int) -> Tensor:
        return large_empty((self.chunks - 1) * self.batch * self.depth, width)

    def scan_scratch(self, d: int, n: int, selected: int, backward: bool) -> Shapes:
        strip = self.chunk + self.depth - n, 8 * PADDING
        shapes = {"selection": (self.rows, selected), "states": (self.group * self.depth, d)}
        shapes |= {"A": (n, d), "D": (1, d)}
        if backward:
            shapes |= {f"d_{name}": shape for name, shape in shapes.items()}
            shapes["lane_sums"] = n, self.chunk * PADDING
        return shapes | {"strip": strip}


def _even_part(count: int, at_most: int) -> int:
    """The size of the fewest equal parts of `count` that are no larger than `at_most`."""
    parts = -(-count // at_most)
    return -(-count // parts)
