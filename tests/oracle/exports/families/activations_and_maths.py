"""Activations, arithmetic, comparisons, reductions and matrix products."""

import paddle
from building import VERSION, api, between, booleans, feed, floats, grid, integers, op, raw, stored, weight

INTEGERS = ("int32", "int64")


def one_case_each(kinds, build, versions="1.8 2.6 3.3"):
    for kind in kinds.split():
        raw(versions)(lambda kind=kind: build(kind), kind)


def wide():
    return feed([[-30, -7, -3, -2.5, -1.5, -0.5, -0.01, 0], [0.01, 0.3, 0.5, 1.5, 2.5, 3, 6.5, 30]], "f4", [-1, 8])


def broadcasts(kind, low=-3):
    x = between(low, 3, -2, 3, 4, 2)
    shapes = [((-2, 3, 4, 2), -1), ((3,), 1), ((3, 4), 1), ((2,), 0), ((4, 2), -1), ((1,), -1), ((2, 1, 4, 1), -1)]
    outputs = [op(kind, X=x, Y=between(0.5, 2, *shape), axis=axis) for shape, axis in shapes]
    if VERSION == "2.6":  # with a smaller X, 1.8 swaps some operands and 3.3's translator fails
        outputs.append(op(kind, X=between(0.5, 2, 3), Y=between(0.5, 2, -2, 3, 2), axis=1))
    return outputs


def arithmetic(kind):
    x, y = [7, -7, 7, -7, 6, 0, 2**24 + 1], [2, 2, -2, -2, 3, 5, 1]
    outputs = [op(kind, X=feed(x, dtype), Y=feed(y, dtype), axis=-1) for dtype in INTEGERS]
    return outputs if kind == "elementwise_floordiv" else [outputs, broadcasts(kind)]


def comparison(kind):
    pairs = [(integers(0, 3, -2, 3, 4, dtype=d), integers(0, 3, 4, dtype=d)) for d in ("float32", *INTEGERS)]
    return [op(kind, "Out:bool", X=x, Y=y) for x, y in pairs]


def reduction(kind):
    make = booleans if kind in ("reduce_all", "reduce_any") else floats
    x = make(-2, 3, 2)
    axes = [[1], [-1], [0, 2]] + [[0, 1, 2]] * (VERSION != "1.8")  # without reduce_all, 1.8 computes nothing
    outputs = [op(kind, X=x, **a) for a in grid(dim=axes, keep_dim=[False, True])]
    outputs += [op(kind, X=x, dim=[0], reduce_all=True, keep_dim=keep) for keep in (False, True)]
    if kind in ("reduce_sum", "reduce_max", "reduce_min", "reduce_prod"):
        outputs += [op(kind, X=integers(-4, 5, -2, 3, dtype=dtype), dim=[1]) for dtype in INTEGERS]
    return [outputs, op(kind, X=make(3))]


one_case_each(
    "relu sigmoid tanh abs floor ceil sin cos atan erf square softsign logsigmoid tanh_shrink sign softplus",
    lambda kind: op(kind, X=wide()),
)
one_case_each("silu tan sinh cosh expm1", lambda kind: op(kind, X=floats(-2, 5)), "2.6 3.3")
one_case_each("exp", lambda kind: op(kind, X=floats(-2, 5)))
one_case_each("sqrt rsqrt log log1p reciprocal asin acos", lambda kind: op(kind, X=between(0.05, 1, -2, 5)))
one_case_each("log2 log10", lambda kind: op(kind, X=between(0.05, 9, -2, 5)), "2.6 3.3")
one_case_each(" ".join("elementwise_" + k for k in "add sub mul div max min mod floordiv".split()), arithmetic)
one_case_each("equal not_equal less_than less_equal greater_than greater_equal", comparison)
one_case_each("logical_and logical_or logical_xor", lambda kind: op(kind, X=booleans(-3, 4), Y=booleans(-3, 4)))
one_case_each(" ".join("reduce_" + k for k in "sum mean max min prod all any".split()), reduction)


@raw()
def logical_not():
    return op("logical_not", X=booleans(-3, 4))


@raw("1.8 2.6")
def elementwise_pow():
    return broadcasts("elementwise_pow", low=0.2)


@api()
def pow_of_tensors():
    return between(0.2, 3, -2, 3) ** floats(3), integers(-3, 4, 5) ** integers(0, 4, 5), integers(-3, 4, 5) ** 2


@raw()
def round_():
    """Halves go away from zero in 2.6 and to even in 3.3. In 1.8 it depends on their place in a SIMD register."""
    return op("round", X=floats(-2, 8, scale=3) if VERSION == "1.8" else wide())


@raw()
def relu6():
    return op("relu6", X=wide())


@raw("1.8")
def activations_with_old_attributes():
    x = wide()
    return (
        op("relu6", X=x, threshold=2.0),
        op("swish", X=x, beta=0.5),
        op("hard_swish", X=x, threshold=5.0, scale=4.0, offset=2.0),
    )


@raw()
def leaky_relu():
    return [op("leaky_relu", X=wide(), alpha=alpha) for alpha in (0.02, 0.3, 0.9 if VERSION == "1.8" else 1.5)]


@raw()
def hard_sigmoid():
    return [op("hard_sigmoid", X=wide(), slope=slope, offset=offset) for slope, offset in ((0.2, 0.5), (1 / 6, 0.3))]


@raw()
def hard_swish():
    return op("hard_swish", X=wide())


@raw()
def swish():
    return op("swish", X=wide())


@raw()
def gelu():
    return [op("gelu", X=floats(-2, 16), approximate=approximate) for approximate in (False, True)]


@raw("2.6 3.3")
def mish():
    return [op("mish", X=wide(), threshold=threshold) for threshold in (20.0, 1.0)]


@raw()
def elu():
    return op("elu", X=wide(), alpha=0.7)


@raw()
def brelu():
    return op("brelu", X=wide(), t_min=-1.0, t_max=2.0)


@raw()
def softmax():
    return [op("softmax", X=floats(-2, 3, 4, scale=4), axis=axis) for axis in (-1, 0, 1)]


@raw("2.6 3.3")
def log_softmax():
    return [op("log_softmax", X=floats(-2, 3, 4, scale=4), axis=axis) for axis in (-1, 0, 1)]


@raw()
def scale():
    x, n = floats(-2, 3), integers(-9, 9, 5)
    outputs = [op("scale", X=v, scale=3.0, bias=2.0, bias_after_scale=after) for v in (x, n) for after in (True, False)]
    return outputs, op("scale", X=x, ScaleTensor=floats(1), bias=1.0), op("scale", X=feed([2**40 + 1]), bias=1.0)


@raw()
def scale_integers_by_fractions():
    return [op("scale", X=integers(-9, 9, 8, dtype=dtype), scale=2.5, bias=0.5) for dtype in INTEGERS]


@raw()
def clip():
    x = floats(-3, 4)
    return op("clip", X=x, min=-0.5, max=0.3), op(
        "clip", X=x, Min=feed([-0.2], "f4"), Max=feed([0.6], "f4"), min=0.0, max=0.0
    )


@raw()
def pow_():
    x = between(0.1, 3, -2, 4)
    outputs = [op("pow", X=x, factor=factor) for factor in (2.0, 0.5, -1.5)]
    return outputs, op("pow", X=wide(), factor=3.0)


@raw("1.8 2.6")
def pow_by_tensor():
    return op("pow", X=between(0.1, 3, -2, 4), FactorTensor=feed([1.5], "f4"))


@raw()
def sum_():
    return op("sum", X=[floats(-2, 3) for _ in range(3)]), op("sum", X=[floats(4)])


@raw()
def mean():
    return op("mean", X=floats(-2, 3))


@raw()
def cumsum():
    x = floats(-2, 3, 2)
    outputs = [op("cumsum", X=x, **a) for a in grid(axis=[1, -1], exclusive=[False, True], reverse=[False, True])]
    flat = [op("cumsum", X=x, flatten=True)] if VERSION != "1.8" else []
    return outputs, flat, op("cumsum", X=integers(0, 5, -2, 4), axis=1)


@raw("2.6 3.3")
def p_norm():
    x = floats(-2, 3, 4)
    orders = [2.0, 1.0, 3.0, 0.0, float("inf"), float("-inf")]
    outputs = [op("p_norm", X=x, **a) for a in grid(porder=orders, axis=[1, -1], keepdim=[False, True])]
    return outputs, op("p_norm", X=x, porder=2.0, asvector=True, axis=-1)


@raw()
def norm():
    return op("norm", "Out -Norm", X=floats(-2, 3, 4), axis=1, epsilon=1e-10)


@raw()
def cast():
    x, codes = wide(), {"bool": 0, "int32": 2, "int64": 3, "float64": 6}
    outputs = {dtype: op("cast", "Out:" + dtype, X=x, in_dtype=5, out_dtype=code) for dtype, code in codes.items()}
    back = [op("cast", "Out:float32", X=outputs[d], in_dtype=code, out_dtype=5) for d, code in codes.items()]
    return list(outputs.values()), back


@raw()
def matmul():
    x, y, v = floats(-2, 3, 3), floats(-2, 3, 3), floats(3)
    outputs = [
        op("matmul", X=x, Y=y, alpha=0.5, **a) for a in grid(transpose_X=[False, True], transpose_Y=[False, True])
    ]
    return outputs, op("matmul", X=x, Y=weight(3, 2)), op("matmul", X=x, Y=v), op("matmul", X=v, Y=v)


@raw("2.6 3.3")
def matmul_v2():
    x, y, v = floats(-2, 1, 3, 3), floats(2, 3, 3), floats(3)
    pairs = [(x, y), (x, weight(3, 3)), (x, v), (v, y), (v, v)]
    return [
        op("matmul_v2", X=a, Y=b, **t) for a, b in pairs for t in grid(trans_x=[False, True], trans_y=[False, True])
    ]


@raw()
def mul():
    x = floats(-2, 3, 4)
    outputs = op("mul", X=x, Y=weight(12, 2)), op("mul", X=x, Y=weight(4, 5), x_num_col_dims=2)
    return outputs, op("mul", X=x, Y=weight(3, 4, 2, 2), y_num_col_dims=2)


@raw()
def bmm():
    return op("bmm", X=floats(-2, 3, 4), Y=floats(-2, 4, 2))


@api()
def python_operators():
    x, y, n = floats(-2, 3), floats(3), integers(1, 9, -2, 3)
    return (
        (x + 1) * 2,
        2 - x,
        x * y,
        1 / x,
        -x,
        x**2,
        x / y,
        x @ y,
        x > 0.1,
        x == y,
        n // 2,
        n % 3,
        n * 3 + 1 - n,
        n / 2,
        n * 0.5,
    )


@api()
def zero_dimensional_maths():
    x, s = floats(-2, 3), floats()
    return x * s, s + s, paddle.exp(s), s.sum(), s.mean(), x.max(), x.sum() > s, paddle.nn.functional.softmax(s)


@api()
def reductions_of_other_types():
    b, n = booleans(-3, 4), integers(-5, 5, -3, 4, dtype="int32")
    return (
        b.sum(),
        b.sum(1),
        n.sum(0),
        n.sum(1, "float32"),
        n.max(),
        paddle.all(b),
        paddle.any(b, 0),
        n.cumsum(1, "int64"),
    )


@api()
def functional_activations():
    x, f = wide(), paddle.nn.functional
    plain = [
        f.relu6,
        f.hardswish,
        f.hardsigmoid,
        f.swish,
        f.silu,
        f.mish,
        f.gelu,
        f.leaky_relu,
        f.hardtanh,
        f.normalize,
    ]
    return [function(x) for function in plain], f.softplus(x, 2, 3), f.linear(x, weight(8, 2), stored([1, 2]))


@api()
def clip_one_side():
    x, n = floats(-2, 4), integers(-9, 9, 8)
    return paddle.clip(x, min=0), paddle.clip(x, max=0.2), paddle.clip(n, -2, 3), paddle.clip(x, max=floats(1))


@api()
def double_precision():
    x = floats(-2, 3, dtype="float64")
    return x * x + 1, paddle.exp(x), paddle.tanh(x), x.mean(1), paddle.matmul(x, x, transpose_y=True)
