"""Factors of matrices, and special functions of two operands."""

import numpy as np
import paddle
from building import api, between, feed, floats, grid, int64, normal

SHAPES = (-2, 4, 4), (3, 5), (5, 3)


@api()
def lu():
    factored = [paddle.linalg.lu(floats(*shape), get_infos=True) for shape in SHAPES]
    singular = paddle.linalg.lu(feed([[1, 2, 3], [2, 4, 6], [4, 8, 1]], "f8"), get_infos=True)
    return factored, singular, [paddle.linalg.lu_unpack(packed, pivots) for packed, pivots, _ in factored]


@api("3.3")
def lu_solve():
    factors, b = paddle.linalg.lu(feed(normal(2, 4, 4) + 2 * np.eye(4)[::-1], "f4")), floats(2, 4, 3)
    return [paddle.linalg.lu_solve(b, *factors, trans) for trans in "NT"]


@api()
def cholesky_solve():
    factor, b = feed(normal(2, 3, 3) + 3 * np.eye(3), "f4"), floats(2, 3, 2)
    return [paddle.linalg.cholesky_solve(b, factor, upper) for upper in (False, True)]


@api()
def slogdet():
    matrices = floats(2, 4, 4), floats(3, 3, dtype="float64"), feed([[1, 2], [2, 4]], "f4"), floats(1, 1)
    apart = [paddle.compat.slogdet(x) for x in matrices] if paddle.__version__ > "3" else []
    return [paddle.linalg.slogdet(x) for x in matrices], [tuple(pair) for pair in apart]


@api()
def qr():
    matrices = [*(floats(*shape) for shape in SHAPES), feed([[2, 1, 0], [0, 0, 1], [0, 0, -3]], "f8")]
    return [paddle.linalg.qr(x, mode) for x in matrices for mode in ("reduced", "complete", "r")]


@api()
def polygamma():
    x = feed([0.3, 0.9, 1, 2.5, 14, 80], "f4")
    return [paddle.polygamma(x, n) * x**n for n in (1, 2, 5)], paddle.polygamma(feed([-0.4, -3.3], "f8"), 1)


@api("3.3")
def incomplete_gamma():
    a, x = feed([[0.1], [1], [4.5], [30], [900]], "f4"), feed([0, 0.02, 1, 5, 28, 45, 880, 950], "f4")
    a, x = paddle.broadcast_tensors([a, x.unsqueeze(0)])
    return paddle.gammaincc(a, x), paddle.gammainc(between(0.5, 3, -4), between(0, 3, -4))


@api()
def nextafter():
    """Each step is given in units that make it visible."""
    x = feed([1, 1, -2, -2, 3.7, 0.1, 1024, 1e30, 5], "f4")
    y = feed([2, 0, 0, -9, 9, -1, 0, np.inf, 5], "f4")
    wide = x.astype("float64")
    steps = (
        (paddle.nextafter(x, y) - x) / x * 2**23,
        (paddle.nextafter(wide, y.astype("float64")) - wide) / wide * 2.0**52,
    )
    return steps, paddle.nextafter(feed([np.nan, 1, np.inf], "f4"), feed([1, np.nan, np.inf], "f4"))


@api("3.3")
def ranges_and_shards():
    spaced = [paddle.logspace(0, 2, **a) for a in grid(num=[1, 5], base=[10.0, 0.5], dtype=["float32", "float64"])]
    closed = [paddle.range(*bounds) for bounds in ((0, 4), (1, 2, 0.3), (5, 1, -2))]
    shards = [paddle.shard_index(int64(0, 6, 11, 19).unsqueeze(1), 20, 3, shard, -5) for shard in range(3)]
    given = paddle.logspace(floats(1), 2, 4), paddle.range(0, int64(6), 2, dtype="int64")
    return spaced, closed, shards, given, paddle.diagonal_scatter(floats(3, 4), floats(3), 1)
