"""Paddle 3 writes protobuf programs too, with attributes and meanings that Paddle 2.6 does not share."""

import numpy as np
import paddle
from building import api, feed, floats, integers, op, stored


@api("3.3", protobuf=True)
def listed_constants():
    constants = [paddle.assign(np.array([1, 0, 500]).astype(dtype)) for dtype in ("int32", "int64", "float32", "bool")]
    return [floats(3) + constant.astype("float32") for constant in constants]


@api("3.3", protobuf=True)
def halves():
    grid = feed([[[[-0.75, -0.25], [0.25, 0.75], [-0.25, 0.25]]]], "float32")
    nearest = op("grid_sampler", "Output", X=floats(1, 2, 5, 5), Grid=grid, mode="nearest")
    return op("round", X=feed([0.5, 1.5, 2.5, -0.5, -2.5, 0.7], "float32")), nearest


@api("3.3", protobuf=True)
def exact_equality():
    x, y = feed([0, 1, 2], "float32"), feed([1e-9, 1, 3], "float32")
    return x == y, x != y


@api("3.3", protobuf=True)
def stable_sorting():
    x = integers(0, 3, -2, -70, dtype="float32")
    return [paddle.argsort(x, descending=descending, stable=True) for descending in (False, True)]


@api("3.3", protobuf=True)
def backward_slices():
    x = floats(-5, 4, 3)
    return x[::-1], x[3:-9:-1], x[:, ::-2], x[::-2, 1], x[::-2, -1], x[1:, :0:-1, ::2]


@api("3.3", protobuf=True)
def levels_from_qmax():
    given = {"Scale": stored([1.5]), "ZeroPoint": stored([0]), "quant_axis": -1, "is_test": True}
    return op("quantize_linear", "Y", X=floats(-2, 8), qmin=-8, qmax=7, **given)


@api("3.3", protobuf=True)
def decimals_and_filling():
    x = floats(-3, 4) * 40
    rounded = [op("round", X=x, decimals=decimals) for decimals in (1, -1)]
    return rounded, op("thresholded_relu", X=x, threshold=0.5, value=-3.0)
