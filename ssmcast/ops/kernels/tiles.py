"""Cuts a task's sequences into tiles that stay in the cache, and carries their states from tile to tile.

A tile is up to `job.chunk` steps of up to `job.group` sequences, one sequence's rows after another's. A state
is `job.depth` rows. The forward pass keeps the state at the start of each chunk, and the backward pass works
through the tiles in reverse, recomputing each from that checkpoint.
"""

from typing import NamedTuple

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, clear, copy, rows_of
from ssmcast.ops.kernels.routines import inlined, routine


class Tile(NamedTuple):
    sequence: int  # the first one
    sequences: int
    step: int  # the first one
    steps: int
    length: int  # of the whole sequences


@inlined
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The bounds of one of `parts` equal shares of `count` things."""
    return count * part // parts, count * (part + 1) // parts


@inlined
def count_tiles(job: Job) -> int:
    first, end = share(job.batch, job.task % job.batch_parts, job.batch_parts)
    return (end - first + job.group - 1) // job.group * job.chunks


@inlined
def tile_at(job: Job, index: int) -> Tile:
    first, end = share(job.batch, job.task % job.batch_parts, job.batch_parts)
    sequence, step = first + index // job.chunks * job.group, index % job.chunks * job.chunk
    return Tile(sequence, min(job.group, end - sequence), step, min(job.chunk, job.length - step), job.length)


@inlined
def live(scratch: Matrix, tile: Tile) -> Matrix:
    """The rows that the tile fills."""
    return rows_of(scratch, 0, tile.sequences * tile.steps)


@inlined
def kept(tensor: Matrix, tile: Tile) -> Matrix:
    """The tile's own rows in a tensor that only the kernels read, which holds one tile after another."""
    first = tile.sequence * tile.length + tile.step * tile.sequences
    return rows_of(tensor, first, tile.sequences * tile.steps)


@inlined
def first_row(tile: Tile) -> int:
    """Where the tile begins in a tensor that holds one sequence after another."""
    return tile.sequence * tile.length + tile.step


@inlined
def _spaced(m: Matrix, rows: int) -> Matrix:
    """For prefetching: a matrix that begins with a tile, and whose `rows` lead to the next sequence."""
    return Matrix(m.address, rows if m.rows > 0 else 0, m.columns, m.row_step, m.column_step)


@inlined
def upcoming(tensor: Matrix, tile: Tile) -> Matrix:
    return _spaced(rows_of(tensor, first_row(tile), tile.sequences), tile.length)


@inlined
def upcoming_kept(tensor: Matrix, tile: Tile) -> Matrix:
    return _spaced(kept(tensor, tile), tile.steps)


@routine
def gather(scratch: Matrix, tensor: Matrix, tile: Tile) -> None:
    for k in range(tile.sequences):
        part = rows_of(tensor, first_row(tile) + k * tile.length, tile.steps)
        copy(rows_of(scratch, k * tile.steps, tile.steps), part)


@routine
def scatter(tensor: Matrix, scratch: Matrix, tile: Tile) -> None:
    for k in range(tile.sequences):
        part = rows_of(tensor, first_row(tile) + k * tile.length, tile.steps)
        copy(part, rows_of(scratch, k * tile.steps, tile.steps))


@inlined
def _states(job: Job, tensor: Matrix, tile: Tile, chunk: int) -> Matrix:
    """The tile's part of a tensor that holds the batch's states for one chunk after another."""
    return rows_of(tensor, (chunk * job.batch + tile.sequence) * job.depth, tile.sequences * job.depth)


@inlined
def enter(job: Job, tile: Tile) -> None:
    if tile.step == 0:
        clear(job.states)
        copy(job.states, _states(job, job.initial, tile, 0))


@inlined
def _states_before(job: Job, tile: Tile) -> Matrix:
    source, chunk = (job.initial, 0) if tile.step == 0 else (job.checkpoints, tile.step // job.chunk - 1)
    return _states(job, source, tile, chunk)


@inlined
def _states_after(job: Job, tile: Tile) -> Matrix:
    ended = tile.step + tile.steps == tile.length
    to, chunk = (job.final, 0) if ended else (job.checkpoints, tile.step // job.chunk)
    return _states(job, to, tile, chunk)


@inlined
def upcoming_start(job: Job, tile: Tile) -> Matrix:
    return _spaced(_states_before(job, tile), job.depth)


@inlined
def upcoming_end(job: Job, tile: Tile) -> Matrix:
    return _spaced(_states_after(job, tile), job.depth)


@inlined
def leave(job: Job, tile: Tile) -> None:
    copy(_states_after(job, tile), job.states)


@inlined
def enter_backward(job: Job, tile: Tile) -> None:
    clear(job.states)
    copy(job.states, _states_before(job, tile))
    if tile.step + tile.steps == tile.length:
        clear(job.d_states)
        copy(job.d_states, _states(job, job.d_final, tile, 0))


@inlined
def leave_backward(job: Job, tile: Tile) -> None:
    if tile.step == 0:
        copy(_states(job, job.d_initial, tile, 0), job.d_states)
