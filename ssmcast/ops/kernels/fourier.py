"""Causal convolution of each channel with its own kernel, by an FFT whose vector lanes are the channels.

Sequences are polynomials, multiplied modulo x^m - i for an m of at least their length. What overflows comes
back imaginary, so the real part is the causal convolution, at half the size of a zero-padded transform.
Node k of a binary tree splits x^2s - w_k^2 into x^s - w_k and x^s + w_k, its children 2k and 2k+1; the leaves
are the spectrum. A complex matrix holds m rows of real parts, then m of imaginary parts, each followed by a
spare row that keeps the two in different sets of the cache.
"""

from ssmcast.ops.kernels.compiler import Job
from ssmcast.ops.kernels.matrix import Matrix, clear, columns_of, copy, item, load, rows_of, store
from ssmcast.ops.kernels.routines import inlined, routine
from ssmcast.ops.kernels.tiles import share
from ssmcast.ops.kernels.vector import LANES, Vector

Complex = tuple[Vector, Vector]


@inlined
def _get(z: Matrix, i: int) -> Complex:
    return load(z, i, 0), load(z, i + (z.rows >> 1), 0)


@inlined
def _put(z: Matrix, i: int, value: Complex) -> None:
    store(z, i, 0, value[0])
    store(z, i + (z.rows >> 1), 0, value[1])


@inlined
def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inlined
def _times_conjugate(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


@inlined
def _plus(a: Complex, b: Complex) -> Complex:
    return a[0] + b[0], a[1] + b[1]


@inlined
def _minus(a: Complex, b: Complex) -> Complex:
    return a[0] - b[0], a[1] - b[1]


@inlined
def _split(low: Complex, high: Complex, w: Complex) -> tuple[Complex, Complex]:
    turned = _times(high, w)
    return _plus(low, turned), _minus(low, turned)


@inlined
def _join(left: Complex, right: Complex, w: Complex) -> tuple[Complex, Complex]:
    """Twice the inverse of `_split`."""
    return _plus(left, right), _times_conjugate(_minus(left, right), w)


@inlined
def _root(roots: Matrix, node: int) -> Complex:
    return item(roots, node, 0), item(roots, node, 1)


@routine
def _top_level(z: Matrix, roots: Matrix, inverse: bool) -> None:
    half, w = z.rows >> 2, _root(roots, 1)
    for i in range(half):
        a, b = _get(z, i), _get(z, i + half)
        a, b = _join(a, b, w) if inverse else _split(a, b, w)
        _put(z, i, a)
        _put(z, i + half, b)


@routine
def _two_levels(z: Matrix, roots: Matrix, level: int, inverse: bool) -> None:
    """This level of the tree and the next, in one pass over memory."""
    nodes, quarter = 1 << level, z.rows >> (level + 3)
    for node in range(nodes, 2 * nodes):
        w, left, right = _root(roots, node), _root(roots, 2 * node), _root(roots, 2 * node + 1)
        first = 4 * quarter * (node - nodes)
        for i in range(first, first + quarter):
            a, b, c, d = _get(z, i), _get(z, i + quarter), _get(z, i + 2 * quarter), _get(z, i + 3 * quarter)
            if inverse:
                (a, b), (c, d) = _join(a, b, left), _join(c, d, right)
                (a, c), (b, d) = _join(a, c, w), _join(b, d, w)
            else:
                (a, c), (b, d) = _split(a, c, w), _split(b, d, w)
                (a, b), (c, d) = _split(a, b, left), _split(c, d, right)
            _put(z, i, a)
            _put(z, i + quarter, b)
            _put(z, i + 2 * quarter, c)
            _put(z, i + 3 * quarter, d)


@routine
def _transform(job: Job, z: Matrix, sequence: Matrix) -> None:
    copy(z, sequence)
    clear(rows_of(z, sequence.rows, z.rows))
    if job.levels & 1:
        _top_level(z, job.roots, False)
    for level in range(job.levels & 1, job.levels, 2):
        _two_levels(z, job.roots, level, False)


@routine
def _transform_back(job: Job, sequence: Matrix, z: Matrix) -> None:
    """m times the inverse of `_transform`."""
    for level in range(job.levels - 2, -1, -2):
        _two_levels(z, job.roots, level, True)
    if job.levels & 1:
        _top_level(z, job.roots, True)
    copy(sequence, z)


@inlined
def _sequence(all_steps: Matrix, index: int, length: int, j: int) -> Matrix:
    return columns_of(rows_of(all_steps, index * length, length), j, LANES)


@routine
def convolve(job: Job) -> None:
    """m times the convolution."""
    l = job.kernel.rows
    for j in range(0, job.kernel.columns, LANES):
        _transform(job, job.response, columns_of(job.kernel, j, LANES))
        for index in range(*share(job.all_u.rows // l, job.task, job.tasks)):
            _transform(job, job.u, _sequence(job.all_u, index, l, j))
            for i in range(1 << job.levels):
                _put(job.u, i, _times(_get(job.u, i), _get(job.response, i)))
            _transform_back(job, _sequence(job.all_y, index, l, j), job.u)


@routine
def convolve_backward(job: Job) -> None:
    l = job.kernel.rows
    for j in range(0, job.kernel.columns, LANES):
        _transform(job, job.response, columns_of(job.kernel, j, LANES))
        clear(job.d_response)
        for index in range(*share(job.all_u.rows // l, job.task, job.tasks)):
            _transform(job, job.u, _sequence(job.all_u, index, l, j))
            _transform(job, job.d_y, _sequence(job.all_d_y, index, l, j))
            for i in range(1 << job.levels):
                d_y = _get(job.d_y, i)
                _put(job.d_response, i, _plus(_get(job.d_response, i), _times_conjugate(d_y, _get(job.u, i))))
                _put(job.d_y, i, _times_conjugate(d_y, _get(job.response, i)))
            _transform_back(job, _sequence(job.all_d_u, index, l, j), job.d_y)
        _transform_back(job, columns_of(job.d_kernels, j, LANES), job.d_response)
