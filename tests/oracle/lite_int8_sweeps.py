"""Exports quantised layers with Paddle 2.6, for each of Lite's int8 kernels: lite_int8_sweeps.py FOLDER [CASE]

They are spelt as quantisation-aware training leaves them, which every release of Lite's own converter takes too.
"""

import itertools
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "exports"))

import numpy as np
import worker
from building import declare, floats, integers, normal, op, raw, rng, stored, uniform, weight
from lite_sweeps import ACTIVATIONS, paddings_for, pick

sweep = raw("2.6", clip_extra=False)  # Lite's converter wants attributes that Paddle would drop
INPUT_RANGE = 4.0
SIZES = [(1, 1), (2, 3), (5, 7), (6, 10), (9, 18), (7, 19), (12, 35)]


def quantised(x, largest):
    kind, scale = "fake_quantize_dequantize_moving_average_abs_max", stored([largest])
    return op(kind, "Out OutScale=InScale", X=x, InScale=scale, is_test=True, bit_length=8)


def levels(*shape):
    """Some inputs are out of range, and none is so near the middle of two levels that the rounding is in doubt."""
    sizes = [abs(size) for size in shape]
    return declare((np.round(normal(*sizes) * 55) + uniform(-0.4, 0.4, *sizes)) * (INPUT_RANGE / 127), shape)


def int8_input(*shape):
    return quantised(levels(*shape), INPUT_RANGE)


def int8_weight(*shape, axis=0, values=None):
    """A layer's results are about as large as its inputs. With a negative axis, one scale serves all channels."""
    if values is None:
        values = normal(*shape) / np.sqrt(np.prod(shape) / shape[max(axis, 0)])
    if axis < 0:
        return op("fake_quantize_dequantize_abs_max", "Out -OutScale", X=stored(values), bit_length=8)
    largest = stored(abs(np.moveaxis(values, axis, 0)).reshape(shape[axis], -1).max(1))
    kind = "fake_channel_wise_quantize_dequantize_abs_max"
    return op(kind, "Out OutScale=OutScale", X=stored(values), OutScale=largest, quant_axis=axis, bit_length=8)


def finished(y, channels, has_bias, activation, gives_int8, axis=1):
    y = op("elementwise_add", X=y, Y=weight(channels), axis=axis) if has_bias else y
    y = op(activation[0], X=y, **activation[1]) if activation[0] else y
    return quantised(y, 7.0) if gives_int8 else y


def finished_somehow(y, channels, axis=1):
    return finished(y, channels, pick(True, True, False), pick(*ACTIVATIONS), pick(True, False), axis)


def images(channels, sizes=SIZES):
    return [(int8_input(-pick(1, 2), each, -h, -w), each, h, w) for each in channels for h, w in sizes]


def convolutions(count, inputs, kernels, filters, groups=lambda channels: 1):
    outputs = []
    while len(outputs) < count:
        (x, channels, height, width), kernel = inputs[len(outputs) % len(inputs)], pick(*kernels)
        paddings, dilation, parts = paddings_for(kernel), pick(1, 1, 1, 1, 1, 2), groups(channels)
        room = height + sum(paddings[:2]), width + sum(paddings[2:])
        if any(size <= dilation * (length - 1) for size, length in zip(room, kernel, strict=True)):
            continue
        attrs = {"strides": pick([1, 1], [1, 1], [2, 2], [2, 2], [2, 1]), "dilations": [dilation] * 2, "groups": parts}
        attrs |= {"padding_algorithm": pick("SAME", *["EXPLICIT"] * 6), "paddings": paddings}
        results = parts * pick(*filters)
        values = int8_weight(results, channels // parts, *kernel, axis=pick(0, 0, 0, -1))
        kind = pick("conv2d", "depthwise_conv2d") if parts == channels > 1 else "conv2d"
        outputs.append(finished_somehow(op(kind, "Output", Input=x, Filter=values, **attrs), results))
    return outputs


@sweep
def depthwise_3x3():
    return convolutions(240, images([3, 9]), [(3, 3)], [1], groups=int)


@sweep
def depthwise_5x5():
    return convolutions(140, images([3, 9]), [(5, 5)], [1], groups=int)


@sweep
def dense_3x3():
    return convolutions(200, images([1, 3, 8]) + images([17], [(6, 6), (40, 44)]), [(3, 3)], [1, 3, 8, 17])


@sweep
def pointwise():
    return convolutions(140, images([3, 16]), [(1, 1)], [1, 3, 5, 8, 20])


@sweep
def other_convolutions():
    kernels = [(1, 1), (2, 2), (3, 3), (1, 3), (5, 5), (7, 7)]
    return convolutions(140, images([2, 6]), kernels, [1, 2, 8], groups=lambda channels: pick(1, 2, channels))


@sweep
def every_fusion():
    """Not a sample: each kind of convolution with each ending, on a point, a narrow image and a wide one."""
    outputs, inputs = [], [x for x, *_ in images([4], [(1, 1), (6, 7), (9, 21)])]
    kinds = [("conv2d", 1, 1), ("conv2d", 1, 3), ("depthwise_conv2d", 4, 3), ("depthwise_conv2d", 4, 5)]
    for x, (kind, groups, length), stride, *ending in itertools.product(
        inputs, kinds, (1, 2), (False, True), ACTIVATIONS, (False, True)
    ):
        attrs = {"groups": groups, "strides": [stride] * 2, "paddings": [length // 2] * 2}
        y = op(kind, "Output", Input=x, Filter=int8_weight(4, 4 // groups, length, length), **attrs)
        outputs.append(finished(y, 4, *ending))
    return outputs


@sweep
def largest_sums():
    """Levels of the greatest size, with like signs and unlike: a kernel's narrow sums must not overflow."""
    outputs = []
    for channels, size, signs in itertools.product((8, 64, 256), (6, 24), ([1], [-1, 1])):
        shape = (1, channels, size, size)
        x = quantised(declare(rng.choice(signs, shape).astype("f4") * INPUT_RANGE, shape), INPUT_RANGE)
        for length, stride, groups in ((1, 1, 1), (3, 1, 1), (3, 2, 1), (3, 1, channels), (5, 1, channels)):
            filters = (max(groups, 8), channels // groups, length, length)
            values = int8_weight(*filters, values=rng.choice(signs, filters))
            attrs = {"groups": groups, "strides": [stride] * 2, "paddings": [length // 2] * 2}
            outputs.append(op("conv2d", "Output", Input=x, Filter=values, **attrs))
    return outputs


@sweep
def transposed():
    outputs, inputs = [], images([4, 6], [(1, 1), (3, 5), (6, 11)])
    while len(outputs) < 120:
        (x, channels, *_), length, filters = inputs[len(outputs) % len(inputs)], pick(1, 2, 3, 4), pick(1, 3, 8)
        attrs = {"groups": pick(1, 1, 1, 2), "strides": [pick(1, 2)] * 2, "paddings": [pick(0, (length - 1) // 2)] * 2}
        values = int8_weight(channels, filters, length, length, axis=pick(1, 1, -1))
        y = op("conv2d_transpose", "Output", Input=x, Filter=values, **attrs)
        outputs.append(finished_somehow(y, filters * attrs["groups"]))
    return outputs


@sweep
def products():
    outputs = []
    for rows, inner, columns in itertools.product(([-1], [-3], [-2, -9]), (1, 7, 40), (1, 5, 19)):
        x = int8_input(*rows, inner)
        for kind in ("mul", "matmul", "matmul_v2", "matmul_v2", "flipped"):
            attrs = {"mul": {"x_num_col_dims": len(rows)}, "flipped": {"trans_y": True}}.get(kind, {})
            shape, axis = ((columns, inner), 0) if kind == "flipped" else ((inner, columns), 1)
            values = int8_weight(*shape, axis=pick(axis, axis, -1))
            y = op(kind.replace("flipped", "matmul_v2"), X=x, Y=values, **attrs)
            outputs.append(finished_somehow(y, columns, len(rows)))
    return outputs


@sweep
def products_of_activations():
    outputs = []
    for stack, (rows, inner, columns), flip_x, flip_y in itertools.product(
        ([], [2], [2, 3]), ((1, 8, 1), (1, 5, 9), (7, 16, 1), (9, 3, 21)), (False, True), (False, True)
    ):
        x = int8_input(*stack, *((inner, rows) if flip_x else (rows, inner)))
        y = int8_input(*stack, *((columns, inner) if flip_y else (inner, columns)))
        outputs.append(op("matmul_v2", X=x, Y=y, trans_x=flip_x, trans_y=flip_y))
    return outputs


@sweep
def shared_and_mixed():
    """Levels and weights with several readers, of which some take floats, and images with their channels last."""
    x, plain, last = int8_input(-2, 4, -6, -7), levels(-2, 4, -6, -7), int8_input(-2, -6, -7, 4)
    filters, spread, matrix = int8_weight(4, 4, 3, 3), int8_weight(4, 4, 2, 2, axis=1), int8_weight(4, 5, axis=1)

    def conv(x, values=filters, kind="conv2d", **attrs):
        return op(kind, "Output", Input=x, Filter=values, **attrs)

    shared = [conv(x), conv(x, paddings=[1, 1]), conv(plain), conv(last, data_format="NHWC")]
    shared += [conv(each, spread, "conv2d_transpose", strides=[2, 2]) for each in (x, x, plain)]
    shared += [op("matmul_v2", X=each, Y=matrix) for each in (last, last, levels(-3, 4))]
    alone = [conv(plain, int8_weight(3, 4, 1, 1)), conv(plain, int8_weight(4, 1, 3, 3), "depthwise_conv2d", groups=4)]
    alone += [op("matmul_v2", X=levels(-3, 4), Y=int8_weight(4, 5, axis=axis)) for axis in (1, 0, -1)]
    ids = integers(0, 9, -2, 3)
    alone += [op("lookup_table_v2", W=int8_weight(9, 4, axis=axis), Ids=ids) for axis in (1, 0)]
    y = conv(x, int8_weight(4, 4, 1, 1))
    return shared, alone, y, quantised(y, 3.0), quantised(y, 5.0), op("relu", X=x), filters


@sweep
def sparse():
    """For Lite's converter, which packs such filters: by pairs of rows where their zeros agree."""
    outputs, plain = [], levels(1, 12, 2, 3)
    x = quantised(plain, INPUT_RANGE)
    for filters, rows_alike, is_int8, columns in itertools.product((1, 7, 8), (1, 2), (True, False), (1, 2)):
        is_kept = np.repeat(uniform(0, 1, filters, 12, 1, 1) < 0.3, rows_alike, 0)[:filters]
        is_kept[2:4], is_kept[:, ::2], is_kept[0, 3] = False, is_kept[:, ::2] & (columns == 1), True
        values = normal(filters, 12, 1, 1) * is_kept
        values = int8_weight(*values.shape, axis=-1, values=values) if is_int8 else stored(values)
        y = op("conv2d", "Output", Input=x if is_int8 else plain, Filter=values)
        outputs.append(finished(y, filters, pick(True, False), pick(*ACTIVATIONS[:2]), False))
    return outputs


@sweep
def recurrent():
    """Only Lite's converter acts on these marks."""

    def marked(kind, outputs, gates, **attrs):
        x, values = floats(-9, 6 * gates, lod=[[0, 4, 9]]), normal(6, 6 * gates) * 0.4
        y = op(kind, outputs, Input=x, Weight=stored(values), Bias=weight(1, 6 * gates), **attrs)
        marks = {"quantization_type": "post_avg", "bit_length": 8, "Weight0_threshold": float(abs(values).max())}
        for name, value in marks.items():
            y.block.ops[-1]._set_attr(name, value)
        return y

    gru = marked("gru", "Hidden -BatchGate -BatchResetHiddenPrev -BatchHidden", 3)
    return gru, marked("lstm", "Hidden -Cell -BatchGate -BatchCellPreAct", 4, use_peepholes=False)


@sweep
def attention():
    """Lite's converter makes one operator of it, from 2.13 on."""

    def heads():
        y = op("elementwise_add", X=op("matmul_v2", X=x, Y=int8_weight(16, 16, axis=1)), Y=weight(16), axis=2)
        return op(
            "transpose2", "Out -XShape", X=op("reshape2", "Out -XShape", X=y, shape=[0, 0, 2, 8]), axis=[0, 2, 1, 3]
        )

    x = int8_input(1, 9, 16)
    query, key, value = op("scale", X=heads(), scale=0.25), heads(), heads()
    scores = op("matmul_v2", X=quantised(query, 1.5), Y=quantised(key, 6.0), trans_y=True)
    shares = op("softmax", X=op("elementwise_add", X=scores, Y=floats(1, 1, 1, 9)))
    shares = op("dropout", "Out -Mask:uint8", X=shares, is_test=True, dropout_implementation="upscale_in_train")
    return op("matmul_v2", X=quantised(shares, 1.0), Y=quantised(value, 5.0))


if __name__ == "__main__":
    sys.exit(worker.main(Path(sys.argv[1]).absolute(), f"__main__/{sys.argv[2] if sys.argv[2:] else '*'}"))
