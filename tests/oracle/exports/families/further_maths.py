"""Rarer activations, functions, reductions and linear algebra, and the rarer element types."""

import numpy as np
import paddle
from building import api, between, booleans, feed, floats, grid, integers, normal, op, raw, weight

NEW = "2.6 3.3"
F = None if paddle.__version__ < "2" else paddle.nn.functional


def special():
    return feed([np.nan, np.inf, -np.inf, 0, -0.0, 1, -2.5], "f4")


def symmetric(batch):
    x = normal(batch, 4, 4)
    return feed(x @ x.swapaxes(-1, -2) + np.eye(4), "f4")


@raw()
def shrinking_activations():
    x = floats(-4, 8, scale=2)
    outputs = op("hard_shrink", X=x, threshold=0.7), op("softshrink", X=x, **{"lambda": 0.7})
    return outputs, op("thresholded_relu", X=x, threshold=0.4), op("selu", X=x), op("stanh", X=x, scale_a=0.5)


@raw("1.8 2.6")
def soft_relu():
    return op("soft_relu", X=floats(-4, 8, scale=2), threshold=1.5)


@api()
def newer_activations():
    x = floats(-4, 8, scale=2)
    outputs = F.celu(x, 0.5), F.celu(x, -2.0), F.selu(x, 1.5, 2.0), F.glu(x)
    return outputs, F.label_smooth(x), F.label_smooth(x, floats(1, 8), 0.3)


@api("3.3")
def rrelu():
    return F.rrelu(floats(-4, 8), 0.1, 0.4, training=False)


@raw("2.6")
def dropout_nd():
    return op("dropout_nd", "Out -Mask:uint8", X=floats(-2, 3), dropout_prob=0.3, is_test=True, axis=[0])


@api()
def inverse_functions():
    x, y = between(-0.99, 0.99, -3, 8), floats(-3, 8)
    outputs = paddle.asinh(y), paddle.acosh(x + 2), paddle.atanh(x), paddle.logit(x, 0.1), paddle.trunc(y * 3)
    corners = paddle.atan2(feed([0, 0, -0.0, 1, -1, np.inf], "f4"), feed([0, -1, -1, 0, 0, -np.inf], "f4"))
    return outputs, paddle.atan2(x, y), corners, paddle.erfinv(x), paddle.erfinv(feed([0, 1, -1, 0.99999], "f4"))


@api()
def functions_near_zero():
    x = feed([1e-9, -3e-8, 2e-6], "f4")
    return paddle.log1p(x) / x, paddle.expm1(x) / x, paddle.log1p(special()), paddle.expm1(special())


@api()
def gamma_functions():
    x = feed([-4.3, -1.5, -0.2, 0.05, 0.5, 1, 2, 3.7, 12, 40], "f4")
    return paddle.lgamma(x), paddle.digamma(x), paddle.lgamma(feed([0, -2, np.inf], "f4"))


@api()
def bessel_functions():
    x, far = floats(-16, scale=1.5), feed([-300, -19, -8, 0, 12, 25, 1e4], "f4")
    return paddle.i0(x), paddle.i1(x), [function(each) for function in (paddle.i0e, paddle.i1e) for each in (x, far)]


@api()
def special_values():
    x, y = special(), feed([1, np.inf, np.nan, 0, 2, 1 + 1e-6, np.nan], "f4")
    tests = paddle.isnan(x), paddle.isinf(x), paddle.isfinite(x), paddle.isfinite(integers(0, 9, 3)), x == y, x != y
    close = paddle.isclose(x, y), paddle.isclose(x, x, equal_nan=True), paddle.allclose(x, y), paddle.is_empty(x)
    return (
        tests,
        close,
        paddle.fmax(x, y),
        paddle.fmin(x, y),
        paddle.heaviside(feed([[-1, 0, 2], [0, 3, 0]], "f4"), floats(2, 1)),
    )


@api()
def equality():
    x = integers(0, 9, -2, 3)
    whole = [paddle.equal_all(x, y) for y in (x * 1, x + 1, x[:1], x.flatten())]
    return whole, feed([1e-9, 1e-7], "f4") == feed([0, 0], "f4"), booleans(-9) == booleans(-9)


@api()
def bitwise():
    pairs = [(booleans(-2, 8), booleans(8)), (integers(0, 256, 8, dtype="u1"), integers(0, 256, 8, dtype="u1"))]
    for dtype in ("int8", "int32", "int64"):
        span = np.iinfo(dtype)
        pairs.append((integers(span.min, span.max, -2, 8, dtype=dtype), integers(span.min, span.max, 8, dtype=dtype)))
    return [(x & y, x | y, x ^ y, ~x) for x, y in pairs]


@api()
def lerp():
    return paddle.lerp(floats(-2, 3), floats(3), 0.3), paddle.lerp(floats(3), floats(3), floats(2, 1))


@raw("1.8 2.6")
def older_maths():
    x = floats(-2, 3)
    outputs = op("minus", X=x, Y=floats(-2, 3)), op("l1_norm", X=x), op("squared_l2_norm", X=x)
    return outputs, [op("clip_by_norm", X=x, max_norm=limit) for limit in (0.5, 50.0)]


@raw("1.8")
def oldest_maths():
    x, y = floats(-3, 4), floats(-3, 4)
    tests = [op(kind, "Out:bool", X=each) for kind in ("isnan", "isinf", "isfinite") for each in (x, special())]
    parts = [op(kind, X=[x, y], start_index=1, length=n) for kind in ("partial_sum", "partial_concat") for n in (2, -1)]
    cosines = [op("cos_sim", "Out -XNorm -YNorm", X=x, Y=other) for other in (y, floats(1, 4))]
    filled = op("fill", "Out:int32", value=[1.0, 2.0], shape=[2, 1], dtype=2)
    padded = op("pad_constant_like", X=x, Y=floats(2, 1), pad_value=0.5)
    return tests, parts, cosines, filled, padded, op("trace", Input=floats(2, 3, 4), offset=1, dim1=1, dim2=2)


@api()
def further_reductions():
    x = floats(-2, 3, 4)
    functions = paddle.amax, paddle.amin, paddle.logsumexp, paddle.std
    outputs = [f(x, **a) for f in functions for a in grid(axis=[None, 1, [0, -1]], keepdim=[False, True])]
    distances = [paddle.dist(x, floats(4), p) for p in (0, 1, 2, 3, float("inf"))]
    return outputs, distances, paddle.norm(x, "fro", [1, 2]), paddle.renorm(x, 2.0, 1, 2.5)


@api()
def running_totals():
    x, n = floats(-3, 4), integers(0, 3, -2, 6)
    sums = [paddle.logcumsumexp(x, axis) for axis in (None, 0, -1)]
    extremes = [f(each, axis) for f in (paddle.cummax, paddle.cummin) for each, axis in ((x, 0), (n, -1))]
    return paddle.cumprod(x, 0), paddle.cumprod(n + 1, -1), sums, extremes


@api()
def products():
    a, b, v = floats(-2, 3), floats(3, 4), floats(3)
    outputs = paddle.mv(a, v), paddle.dot(v, v), paddle.dot(a, a), paddle.addmm(floats(1, 4), a, b, 0.5, 2.0)
    crossed = paddle.cross(floats(2, 3), floats(2, 3)), paddle.cross(floats(3, 3), floats(3, 3), 1)
    bilinear = F.bilinear(a, floats(-2, 4), weight(5, 3, 4), weight(1, 5))
    return outputs, crossed, bilinear, paddle.kron(b, v), paddle.linalg.multi_dot([a, b, floats(4)])


@api()
def einsum():
    x, y, v = floats(2, 3, 4), floats(2, 4, 5), floats(4)
    pairs = [("bij,bjk->bik", x, y), ("...ij,...jk", x, y), ("...j,j->...", x, v), ("i,j", v, v), ("i,i->", v, v)]
    singles = [("ijk->kj", x), ("ii->i", floats(3, 3)), ("b...->...", x)]
    return [paddle.einsum(*arguments) for arguments in (*pairs, *singles, ("bij,bjk,j->ik", x, y, v))]


@api()
def inverses():
    x, swapped = symmetric(2), feed([[0, 2, 1], [1, 0, 0], [3, 1, 0]], "f8")
    powers = [paddle.linalg.matrix_power(x, n) for n in (0, 1, 5, -2)]
    return paddle.inverse(x), paddle.inverse(swapped), powers, paddle.linalg.det(x), paddle.linalg.det(swapped)


@api()
def solve():
    x, y = feed(normal(2, 4, 4) + 4 * np.eye(4), "f4"), floats(2, 4, 3)
    choices = grid(upper=[False, True], transpose=[False, True], unitriangular=[False, True])
    triangular = [paddle.linalg.triangular_solve(x, y, **a) for a in choices]
    return paddle.linalg.solve(x, y), paddle.linalg.solve(x, floats(4)), triangular


@api("3.3")
def maths_of_empty_tensors():
    """As when a detector finds nothing. Paddle 2.6 refuses most of these."""
    x = floats(-3, 4)
    places = paddle.nonzero(x[:, 0] > 99)
    none = paddle.gather(x, places)
    outputs = none * 2 + x[0], none.sum(1), paddle.concat([none, x]), none[:, 1], none[:, 1:3], none.unsqueeze(1)
    return outputs, paddle.stack([none, none], -1), paddle.gather_nd(x, places), paddle.split(none, 2, 1), none > 0


@api()
def maths_of_rank_0():
    s = floats()
    outputs = paddle.cumsum(s), paddle.argmax(s), paddle.argsort(s), paddle.topk(s, 1), paddle.logsumexp(s), s.prod()
    return outputs, paddle.where(s > 0, s, -s), s.clip(0, 1), paddle.any(s > 0), s.max(0), F.log_softmax(s), s % 0.3


@api()
def cholesky():
    return [paddle.linalg.cholesky(symmetric(2), upper) for upper in (False, True)]


@api()
def double_precision_functions():
    x = floats(-2, 3, dtype="float64")
    functions = paddle.erf, paddle.tan, paddle.atan, F.gelu, F.leaky_relu, F.hardswish, F.softplus, F.elu, paddle.round
    return [function(x) for function in functions], x % 0.3, paddle.isinf(x), paddle.nonzero(x), paddle.argsort(x)


@api()
def narrow_integers():
    x, y = integers(0, 200, -2, 4, dtype="uint8"), integers(-99, 99, -2, 4, dtype="int16")
    return paddle.argmax(x), paddle.argmax(y), y + y, paddle.nonzero(y), y.astype("bool"), y.astype("uint8")


@api("3.3")
def types_that_paddle_3_0_lacks():
    whole, places = integers(-9, 9, -2, 4, dtype="int32"), integers(0, 4, -2, 1)
    small, short, byte = whole.astype("int8"), whole.astype("int16"), whole.abs().astype("uint8")
    rounded = [function(x) for function in (paddle.floor, paddle.ceil, paddle.round) for x in (whole, places)]
    narrow = [f(x) for x in (small, short, byte) for f in (lambda x: paddle._C_ops.tile(x, [2]), paddle.cumsum)]
    picked = short.take_along_axis(places, 1), paddle._C_ops.put_along_axis(short, places, short, 1, "assign", True)
    narrow = [x.astype("int32") for x in (*narrow, *picked, byte.sort(), short.sort())]
    return rounded, narrow, (whole > 0).index_select(feed([3, 0], "int64"), 1)


@api()
def half_precision():
    """Of numbers that both types hold, since on a CPU Paddle 2.6 truncates where GPUs and later versions round."""
    x = integers(-99, 99, -2, 4, dtype="float32") / 8
    outputs = []
    for dtype in ("float16", "bfloat16"):
        low = x.astype(dtype)
        outputs += [paddle.concat([low, low]).transpose([1, 0]), paddle.full([2], 1.5, dtype), low[:, 1:]]
    return [each.astype("float32") for each in outputs], x.astype("float16") > x[0].astype("float16")


@raw()
def add_position_encoding():
    return [op("add_position_encoding", X=floats(-2, 3, width), alpha=0.5, beta=2.0) for width in (2, 6)]


@raw("1.8 2.6")
def add_position_encoding_by_sequence():
    return op("add_position_encoding", X=floats(5, 4, lod=[[0, 2, 5]]), alpha=0.5, beta=2.0)


@api("3.3")
def variances():
    x, ops = floats(-3, 4, -5), paddle._C_ops
    choices = [([1], False, True, 1.0), ([0, -1], True, True, 2.0), ([], False, False, 0.0), ([1], False, True, 5.0)]
    return [function(x, *a) for function in (ops.var, ops.std) for a in choices], ops.variance(x, [2], True)


@api("3.3")
def composites_of_paddle_3():
    x, ops = floats(-3, 4), paddle._C_ops
    fills = paddle.masked_fill(x, floats(4) > 0, -2.0), paddle.masked_fill(floats(4), x > 0, floats(-3, 1))
    product = paddle.baddbmm(floats(2, 3, 2), floats(2, 3, 4), floats(2, 4, 2), 0.5, 2.0)
    quotients = ops.trunc_divide(x * 9, floats(4)), ops.trunc_divide(integers(-9, 9, 6), integers(2, 4, 6))
    return fills, product, quotients, ops.swiglu(x, None), ops.swiglu(x, x + 1)
