"""Making and copying tensors."""

import numpy as np
import paddle
from building import VERSION, api, feed, floats, int32, integers, op, raw


def sizes(*values):
    return [int32(value) for value in values]


@raw()
def shape():
    return op("shape", "Out:int32", Input=floats(-2, 3, -4))


@raw()
def assign():
    return op("assign", X=floats(-2, 3))


@raw("2.6")
def share_data():
    return op("share_data", X=floats(-2, 3))


@raw("1.8 2.6")
def assign_value():
    x, kinds = floats(3), [("float32", 5, "fp32_values"), ("int32", 2, "int32_values"), ("int64", 3, "int64_values")]
    values = {"float32": [0.5, 1.0, -2.0, 4.0], "int32": [1, -2, 3, 4], "int64": [1, -2, 2**40, 4]}
    return op("relu", X=x), [
        op("assign_value", "Out:" + d, shape=[2, 2], dtype=c, **{k: values[d]}) for d, c, k in kinds
    ]


@api()
def assign_arrays():
    arrays = [np.array([[0.5, -2], [0, 7]], dtype) for dtype in ("float32", "int32", "int64", "bool")]
    return floats(-2, 2) + paddle.assign(arrays[0]), [paddle.assign(array) for array in arrays]


@raw()
def range_():
    bounds = [(0, 7, 2, "i8"), (5, -2, -3, "i4"), (0.5, 2.1, 0.25, "f4")]
    return [op("range", Start=feed([a], d), End=feed([b], d), Step=feed([c], d)) for a, b, c, d in bounds]


@api()
def arange():
    n = paddle.shape(floats(-5))[0]
    return (
        paddle.arange(n),
        paddle.arange(1, n, 2, "float32"),
        paddle.arange(4),
        paddle.arange(0, 1, 0.3, "float32"),
        paddle.linspace(0, 1, 5),
    )


@raw()
def fill_constant():
    kinds = [("float32", 5, 1.5), ("int32", 2, -3.0), ("int64", 3, 7.0), ("bool", 0, 1.0)]
    outputs = [op("fill_constant", "Out:" + d, shape=[2, 1], dtype=code, value=value) for d, code, value in kinds]
    return outputs, (
        op("fill_constant", "Out:int64", shape=[1], dtype=3, value=float(2**40), str_value=str(2**40 + 1)),
        op("fill_constant", "Out:float32", ShapeTensor=int32(2, 3), shape=[], dtype=5, value=2.0),
        op("fill_constant", "Out:float32", ShapeTensorList=sizes(3, 1), shape=[-1, -1], dtype=5, value=2.0),
        op("fill_constant", "Out:float32", ValueTensor=floats(1), shape=[2, 2], dtype=5),
    )


@api()
def full():
    x = floats(-2, 3)
    outputs = (
        paddle.full([paddle.shape(x)[0], 2], float("-inf")),
        paddle.full([], 3, "int64"),
        paddle.zeros(paddle.shape(x)),
    )
    return outputs, paddle.full([2], floats()), paddle.ones_like(x, "int32"), paddle.eye(2, 3), paddle.numel(x)


@raw()
def fill_constant_batch_size_like():
    common = {"Input": floats(-2, -5), "value": 2.0}
    first = op("fill_constant_batch_size_like", shape=[-1, 3], dtype=5, **common)
    return first, op(
        "fill_constant_batch_size_like",
        "Out:int64",
        shape=[2, -1],
        dtype=3,
        input_dim_idx=1,
        output_dim_idx=1,
        **common,
    )


@raw()
def fill_any_like():
    x = floats(-2, 3)
    return op("fill_any_like", X=x, value=1.5), [
        op("fill_any_like", "Out:int64", X=x, value=3.0, dtype=3)
    ] if VERSION != "1.8" else []


@raw("1.8 2.6")
def fill_zeros_like():
    return op("fill_zeros_like", X=floats(-2, 3))


@raw("1.8")
def one_hot():
    return op("one_hot", "Out:float32", X=integers(0, 4, -3, 1), depth=4)


@raw()
def one_hot_v2():
    outputs = [
        op("one_hot_v2", "Out:float32", X=x, depth=4) for x in (integers(0, 4, -3, 1), integers(0, 4, 2, dtype="i4"))
    ]
    return outputs, op("one_hot_v2", "Out:float32", X=integers(0, 4, -3), depth_tensor=int32(5))


@api()
def spaced_numbers():
    evenly = paddle.linspace(0, 10, 4, "int32"), paddle.linspace(2, 5, 1), paddle.linspace(floats(1), 3, int32(6))
    return evenly, paddle.eye(3, dtype="int64"), paddle.tril_indices(3, 4, -1), paddle.triu_indices(3, 4, 1)


@api("2.6")
def logspace():
    return paddle.logspace(0, 3, int32(5), 2)


@raw("2.6")
def rarer_fills_and_copies():
    x = floats(-2, 3)
    outputs = op("fill_any", X=x, value=2.5), op("fill_zeros_like2", X=x, dtype=5)
    copies = op("transfer_dtype", "Out:int32", X=x, in_dtype=5, out_dtype=2), op("memcpy", X=x, dst_place_type=0)
    return outputs, copies, paddle.shape(op("empty", "Out:float32", ShapeTensor=int32(2, 3), dtype=5))


def moments(x):
    """Rounded so far that any seed gives the same."""
    x = x.astype("float32")
    return paddle.shape(x), paddle.round(x.mean() * 2), paddle.round((x * x).mean())


@api()
def random_numbers():
    n = int32(200, 500)
    drawn = paddle.uniform(n, min=1, max=3), paddle.normal(2.0, 1.0, [200, 500]), paddle.randint(-1, 3, n) * 2
    coins = paddle.bernoulli(paddle.full(n, 0.25)) * 4
    return [moments(x) for x in (*drawn, coins)], paddle.sort(paddle.randperm(7))


@api()
def multinomial():
    weights = feed([[0, 1, 0, 3], [2, 0, 2, 0]], "f4")
    return paddle.sort(paddle.multinomial(weights, 2)), moments(paddle.multinomial(weights[0], 50000, True))


@raw("1.8 2.6")
def uniform_random_batch_size_like():
    drawn = op("uniform_random_batch_size_like", Input=floats(-3, 2), shape=[-1, 4], min=2.1, max=2.9, dtype=5)
    return op("floor", X=drawn)


@api()
def gumbel_softmax():
    scores, draw = paddle.log(feed([[1, 3]], "f4")).tile([50000, 1]), paddle.nn.functional.gumbel_softmax
    return paddle.round(draw(scores, hard=True).mean(0) * 8), paddle.round(draw(scores, 50.0).mean(0) * 8)
