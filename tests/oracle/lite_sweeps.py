"""Exports the layers that Lite has many kernels for, with Paddle 2.6: lite_sweeps.py FOLDER [CASE]

Lite chooses among them by sizes, strides, paddings and numbers of channels, and each has its own code for the ends of
rows and for fused activations. So a case is a seeded sample of all those, written as in exports/families.
"""

import itertools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "exports"))

import numpy as np
import paddle
import worker
from building import between, feed, floats, grid, int32, integers, op, raw, rng, stored, uniform, weight

sweep = raw("2.6")
SIZES = [(1, 1), (2, 3), (4, 4), (5, 7), (7, 8), (6, 9), (14, 14), (9, 17), (12, 20), (19, 35)]
ACTIVATIONS = [
    (None, {}),
    ("relu", {}),
    ("relu6", {"threshold": 6.0}),
    ("leaky_relu", {"alpha": 0.1}),
    ("hard_swish", {}),
]


def pick(*choices):
    return choices[rng.randint(len(choices))]


def images(channels, sizes=SIZES):
    return [
        (floats(-pick(1, 2), each, -height, -width, scale=4), height, width)
        for each in channels
        for height, width in sizes
    ]


def activated(x, channels, axis=1):
    x = op("elementwise_add", X=x, Y=weight(channels), axis=axis) if pick(True, True, False) else x
    kind, attrs = pick(*ACTIVATIONS)
    return op(kind, X=x, **attrs) if kind else x


def paddings_for(kernel):
    most = max(kernel) // 2
    if pick(True, True, False):
        return [pick(0, most, most, most + 1)] * 4
    return [pick(0, most, 1) for _ in range(4)]


def convolutions(count, inputs, kernels, filters, groups=lambda channels: 1):
    outputs = []
    while len(outputs) < count:
        (x, height, width), kernel = inputs[len(outputs) % len(inputs)], pick(*kernels)
        channels, paddings, dilation = x.shape[1], paddings_for(kernel), pick(1, 1, 1, 1, 1, 2)
        room = height + sum(paddings[:2]), width + sum(paddings[2:])
        if any(size <= dilation * (length - 1) for size, length in zip(room, kernel, strict=True)):
            continue
        parts = groups(channels)
        attrs = {"strides": pick([1, 1], [1, 1], [2, 2], [2, 2], [2, 1]), "dilations": [dilation] * 2, "groups": parts}
        attrs["padding_algorithm"] = pick("SAME", *["EXPLICIT"] * 6)
        values = weight(parts * pick(*filters), channels // parts, *kernel)
        kind = pick("conv2d", "depthwise_conv2d") if parts == channels > 1 else "conv2d"
        y = op(kind, "Output", Input=x, Filter=values, paddings=paddings, **attrs)
        outputs.append(activated(y, values.shape[0]))
    return outputs


@sweep
def depthwise_3x3():
    return convolutions(240, images([3, 4, 8]), [(3, 3)], [1], groups=int)


@sweep
def depthwise_5x5():
    return convolutions(160, images([3, 8]), [(5, 5)], [1], groups=int)


@sweep
def dense_3x3():
    return convolutions(200, images([1, 3, 8]) + images([17], [(6, 6), (40, 44)]), [(3, 3)], [1, 3, 8, 16])


@sweep
def pointwise():
    return convolutions(140, images([3, 16]), [(1, 1)], [1, 3, 5, 8, 20])


@sweep
def other_convolutions():
    kernels = [(1, 1), (2, 2), (3, 3), (1, 3), (5, 5), (7, 7)]
    return convolutions(140, images([2, 6]), kernels, [1, 2, 8], groups=lambda channels: pick(1, 2, channels))


@sweep
def every_fusion():
    """Not a sample: each kind of convolution with each activation, on a narrow image and a wide one."""
    outputs, inputs = [], [x for x, _, _ in images([4], [(6, 7), (9, 21)])]
    kinds = [("conv2d", 1), ("conv2d", 4), ("depthwise_conv2d", 4)]
    choices = itertools.product(inputs, kinds, (1, 3, 5), (1, 2), (False, True), ACTIVATIONS)
    for x, (kind, groups), length, stride, has_bias, (activation, settings) in choices:
        attrs = {"groups": groups, "strides": [stride] * 2, "paddings": [length // 2] * 2}
        y = op(kind, "Output", Input=x, Filter=weight(4, 4 // groups, length, length), **attrs)
        y = op("elementwise_add", X=y, Y=weight(4), axis=1) if has_bias else y
        outputs.append(op(activation, X=y, **settings) if activation else y)
    return outputs


@sweep
def fed_filters():
    """The number of filters is free, so the first run has others."""
    x, kinds = floats(-2, 4, -7, -9), itertools.product((1, 3), (1, 2), (0, 1), (1, 2))
    window = [
        {"strides": [stride] * 2, "paddings": [pad, 0, 1, pad], "length": length, "dilations": [gap] * 2}
        for length, stride, pad, gap in kinds
    ]
    outputs = [
        op("conv2d", "Output", Input=x, Filter=floats(-3, 4, *[each.pop("length")] * 2), **each) for each in window
    ]
    plain = op("conv2d", "Output", Input=x, Filter=floats(-3, 4, 1, 1))
    return (
        outputs,
        plain,
        op("conv2d", "Output", Input=x, Filter=floats(4, 1, 3, 3), groups=4, padding_algorithm="SAME"),
    )


@sweep
def transposed_convolutions():
    outputs, inputs = [], images([4], SIZES[:8])
    while len(outputs) < 120:
        (x, *sizes), length, stride, groups = pick(*inputs), pick(1, 2, 3, 4), pick(1, 2, 2), pick(1, 2, 4, 4)
        filters, padding = pick(1, 1, 3), pick(0, 0, 1)
        attrs = {"strides": [stride] * 2, "paddings": [padding] * 2, "dilations": [pick(1, 1, 2)] * 2}
        if (min(sizes) - 1) * stride + length > 2 * padding:
            values, extra = weight(4, filters, length, length), pick([], [stride - 1] * 2)
            y = op("conv2d_transpose", "Output", Input=x, Filter=values, groups=groups, output_padding=extra, **attrs)
            outputs.append(activated(y, filters * groups))
    return outputs


def pools(kind):
    outputs, inputs = [], images([2])
    while len(outputs) < 250:
        (x, *sizes), length, stride = pick(*inputs), pick(1, 2, 2, 3, 3, 3, 5), pick(1, 2, 2, 3)
        paddings = [min(each, length - 1) for each in paddings_for([length])]
        attrs = {
            "ksize": [length, pick(length, length, length, 2)],
            "strides": [stride, pick(stride, stride, stride, 1)],
        }
        attrs.update(
            pick({}, {}, {}, {"padding_algorithm": "SAME"}, {"ceil_mode": length > stride + max(paddings) - 1})
        )
        if max(attrs["ksize"]) <= min(sizes) and max(paddings) < min(attrs["ksize"]):
            outputs.append(
                op("pool2d", X=x, pooling_type=kind, paddings=paddings, exclusive=pick(True, False), **attrs)
            )
    return outputs, [op("pool2d", X=x, pooling_type=kind, ksize=[1, 1], global_pooling=True) for x, _, _ in inputs]


@sweep
def max_pools():
    return pools("max")


@sweep
def average_pools():
    options = list(itertools.product(images([2]), ([1, 1], [2, 2], [3, 3], [1, 5], [7, 7])))
    return pools("avg"), [op("pool2d", X=x, pooling_type="avg", ksize=to, adaptive=True) for (x, _, _), to in options]


@sweep
def linear_layers():
    rows = [[-1], [-2], [-5], [-13], [-1, -1], [-2, -9]]
    inputs = [floats(*each, width, scale=4) for each in rows for width in (1, 7, 32)]
    layers = [(pick(*inputs), pick(1, 3, 8, 13, 40)) for _ in range(150)]
    return [activated(op("matmul_v2", X=x, Y=weight(x.shape[-1], n)), n, axis=-1) for x, n in layers]


@sweep
def matrix_products():
    outputs = []
    for _ in range(80):
        m, k, n = (pick(1, 2, 5, 9, 17) for _ in range(3))
        flip_x, flip_y = pick(False, True), pick(False, True)
        left, right = pick(([], []), ([2], []), ([], [3]), ([2, 3], [2, 3]), ([2, 1], [3]), ([1], [2]))
        x, y = floats(*left, *([k, m] if flip_x else [m, k])), floats(*right, *([n, k] if flip_y else [k, n]))
        outputs.append(op("matmul_v2", X=x, Y=y, trans_x=flip_x, trans_y=flip_y))
    return outputs


def shape_pair():
    shape = [pick(1, 2, 3, 5) for _ in range(pick(0, 1, 2, 3, 3, 4))] + [pick(1, 3, 4, 19, 33)]
    one, other = ([pick(size, size, 1) for size in shape[pick(0, 0, rng.randint(len(shape))) :]] for _ in range(2))
    return pick(shape, one), other


@sweep
def broadcast_floats():
    outputs = []
    for one, other in (shape_pair() for _ in range(150)):
        kind = pick("add", "sub", "mul", "div", "max", "min", "pow")
        x = between(0.5, 3, *one) if kind == "pow" else floats(*one)
        y = op(f"elementwise_{kind}", X=x, Y=between(0.5, 2, *other))
        outputs.append(op("relu", X=y) if pick(True, False) else y)
    return outputs


@sweep
def broadcast_integers():
    outputs = []
    for one, other in (shape_pair() for _ in range(150)):
        kind, dtype = pick("add", "sub", "mul", "div", "max", "min", "mod", "floordiv"), pick("int32", "int64")
        x, y = integers(-50, 50, *one, dtype=dtype), integers(*pick((1, 9), (-9, 0)), *other, dtype=dtype)
        outputs.append(op(f"elementwise_{kind}", X=x, Y=y))
    return outputs


@sweep
def reductions():
    shapes = [[7], [3, 9], [2, 5, 6], [2, 3, 5, 9], [1, 4, 1, 18], [2, 1, 3, 2, 5]]
    inputs = [between(-1.5, 1.5, *shape) for shape in shapes] * 3 + [between(-9, -1, *shape) for shape in shapes]
    inputs += [integers(-2, 4, *shape, dtype=dtype) for shape in shapes[:3] for dtype in ("int32", "int64")]
    outputs = []
    while len(outputs) < 240:
        x, kind = pick(*inputs), pick("sum", "mean", "max", "min", "prod")
        axes = [axis for axis in range(len(x.shape)) if pick(True, False)] or [-1]
        is_long = np.prod([x.shape[axis] for axis in axes]) > 12
        if not (kind == "prod" and is_long) and (kind != "mean" or "FP" in x.dtype.name):
            outputs.append(op(f"reduce_{kind}", X=x, dim=axes, keep_dim=pick(True, False)))
    return outputs


@sweep
def along_each_axis():
    shapes = [[-9], [-3, 4], [-2, 70], [2, 4, -8], [-2, 5, 3, -12], [1, 4, -6, -7], [1, 3, 2, 2, -5]]
    places = [(x, axis) for x in (floats(*shape, scale=5) for shape in shapes) for axis in range(len(x.shape))]
    return [
        (
            op("softmax", X=x, axis=axis),
            op("arg_max", "Out:int64", X=x, axis=axis, dtype=3, keepdims=pick(True, False)),
            op("top_k_v2", "Out Indices:int64", X=x, axis=axis, k=1),
            op("concat", X=[x, x], axis=axis),
            op("cumsum", X=x, axis=axis, reverse=True),
        )
        for x, axis in places
    ], [op("split", "Out*2", X=x, axis=axis, sections=[1, -1]) for x, axis in places if x.shape[axis] != 1]


@sweep
def transposes():
    shapes = [[-9, 13], [-2, 5, 18], [2, 9, -4, 7], [1, 8, 8, 16], [2, 2, 3, -4, 5]]
    inputs = [make(*shape) for shape in shapes for make in (floats, lambda *shape: integers(-99, 99, *shape))]
    orders = [(x, list(order)) for x in inputs for order in itertools.permutations(range(len(x.shape)))]
    return [
        op("transpose2", "Out -XShape", X=x, axis=order) for x, order in orders if len(order) < 5 or not rng.randint(9)
    ]


@sweep
def activations():
    kinds = """relu relu6 leaky_relu sigmoid tanh swish hard_swish hard_sigmoid gelu mish elu softplus abs floor square
        erf sin cos thresholded_relu"""
    inputs = [floats(-1, 3, scale=3), floats(-2, 37, scale=3), floats(-3, 23, scale=60)]
    positive = [between(1e-3, 30, -2, 37), between(1e-9, 1e-8, 5), between(1e8, 1e9, 5)]
    options = [("softplus", {"beta": 2.0, "threshold": 3.0}), ("elu", {"alpha": 0.3}), ("gelu", {"approximate": True})]
    options += [("hard_sigmoid", {"slope": 0.3, "offset": 0.2}), ("clip", {"min": -1.0, "max": 2.5})]
    options += [("scale", {"scale": 3.0, "bias": 2.0, "bias_after_scale": False})]
    return (
        [op(kind, X=x, **attrs) for x in inputs for kind, attrs in [*((each, {}) for each in kinds.split()), *options]],
        [op(kind, X=x) for x in positive for kind in ("log", "sqrt", "rsqrt", "reciprocal")],
        [op("exp", X=x) for x in inputs[:2]],
    )


@sweep
def norms():
    outputs = []
    for x, _, _ in images([6], SIZES[1:]):
        affine = {"Scale": weight(6), "Bias": weight(6)}
        statistics = {"Mean": weight(6), "Variance": stored(uniform(0.5, 2, 6)), "is_test": True}
        saved = "-SavedMean -SavedVariance"
        outputs += [
            op("batch_norm", f"Y MeanOut=Mean VarianceOut=Variance {saved}", X=x, **affine, **statistics),
            op("instance_norm", f"Y {saved}", X=x, **affine),
            op("group_norm", "Y -Mean -Variance", X=x, groups=pick(1, 2, 6), **affine),
            op("prelu", X=x, Alpha=weight(6), mode="channel"),
        ]
    for width in (2, 7, 16, 37):
        affine = {"Scale": weight(width), "Bias": weight(width)}
        outputs.append(op("layer_norm", "Y -Mean -Variance", X=floats(-2, -3, width), begin_norm_axis=2, **affine))
    return outputs


@sweep
def resizes():
    outputs, inputs = [], images([2], SIZES[:8])
    for _ in range(240):
        (x, _, _), method = pick(*inputs), pick("nearest", "bilinear")
        height, width = pick(1, 2, 7, 16, 26), pick(1, 3, 8, 21, 34)
        scale = [float(pick(1, 2, 3, 4))] * 2
        to = pick({"out_h": height, "out_w": width}, {"scale": scale}, {"OutSize": None})
        to = {"OutSize": int32(height, width), "out_h": -1, "out_w": -1} if "OutSize" in to else to
        how = {"align_corners": pick(True, False), "align_mode": pick(0, 1), "interp_method": method}
        outputs.append(op(f"{method}_interp_v2", X=x, **to, **how))
    return outputs


@sweep
def prior_boxes():
    maps = {"Input": floats(1, 1, -3, -5), "Image": floats(1, 1, -30, -47), "variances": [0.1, 0.1, 0.2, 0.3]}
    sizes = [{"min_sizes": [6.8]}, {"min_sizes": [4.0, 9.0], "max_sizes": [9.0, 20.0]}]
    sizes += [
        {"min_sizes": [4.0, 9.0], "max_sizes": [9.5, 20.25]},
        {"min_sizes": [0.5, 7.25], "step_w": 9.5, "step_h": 7.5},
    ]
    options = grid(
        aspect_ratios=[[1.0], [2.0, 0.5, 3.0]], flip=[True, False], min_max_aspect_ratios_order=[True, False]
    )
    dense = {"densities": [3, 1], "fixed_sizes": [6.5, 11.75], "fixed_ratios": [1.0, 0.6]}
    anchors = {"anchor_sizes": [6.5, 20.25], "aspect_ratios": [0.6, 1.0], "stride": [7.5, 9.25]}
    return (
        [op("prior_box", "Boxes Variances", clip=pick(True, False), **maps, **a, **b) for a in sizes for b in options],
        [op("density_prior_box", "Boxes Variances", clip=clip, **maps, **dense) for clip in (True, False)],
        op("anchor_generator", "Anchors Variances", Input=maps["Input"], variances=maps["variances"], **anchors),
    )


@sweep
def truth_of_numbers():
    rows = [[-1, -2], [0, -3], [0, 0], [2, 1]]
    inputs = [feed(rows, dtype) for dtype in ("float32", "int32", "int64")]
    inputs += [feed(np.multiply(rows, 1e-30), "float32"), feed([[np.nan, 1], [0, np.nan]], "float32")]
    return [test(x, axis=axis) for x in inputs for test in (paddle.all, paddle.any) for axis in (1, None)]


@sweep
def bytes_and_bits():
    pixels, signed = feed([[0, 7, 255], [128, 3, 200]], "uint8"), feed([[-128, -1, 0], [5, 127, -9]], "int8")
    numbers = [feed([[-1, 256, 300], [0, 255, -257]], dtype) for dtype in ("int32", "int64")]
    masks = [x.astype("uint8") for x in (*numbers, between(0, 255, 2, 3), floats(2, 3) > 0)]
    moved = [op("concat", X=[pixels, masks[0]], axis=0), op("transpose2", "Out -XShape", X=pixels, axis=[1, 0])]
    widened = [x.astype(dtype) for x in (pixels, signed) for dtype in ("float32", "int32", "int64", "bool")]
    bits = [
        combine(x, x * 5 + 3)
        for x in numbers
        for combine in (paddle.bitwise_and, paddle.bitwise_or, paddle.bitwise_xor)
    ]
    return masks, moved, widened, bits, [~x for x in numbers], pixels & masks[0]


@sweep
def around_zero():
    x = feed([0.0, -0.0, 1e-30, -2.0], "float32")
    return 1 / paddle.abs(x), paddle.atan(x)


@sweep
def integer_powers():
    bases, exponents = [[-3], [-1], [0], [1], [2]], [0, 1, 2, 5, 13]
    large = op("elementwise_pow", X=feed([[-1], [0], [1]], "int64"), Y=feed([64, 101], "int64"))
    return large, [op("elementwise_pow", X=feed(bases, each), Y=feed(exponents, each)) for each in ("int32", "int64")]


@sweep
def single_updates():
    places = [([4], [2]), ([3, 4], [1]), ([3, 4], [2, 1]), ([2, 3, 4], [1, 2]), ([2, 3, 4], [1, 2, 3])]
    return [paddle.scatter_nd_add(floats(*to), feed(at, "int64"), floats(*to[len(at) :])) for to, at in places]


if __name__ == "__main__":
    sys.exit(worker.main(Path(sys.argv[1]).absolute(), f"__main__/{sys.argv[2] if sys.argv[2:] else '*'}"))
