"""Convolutions, pooling and normalisation."""

import paddle
from building import VERSION, api, floats, grid, integers, op, raw, stored, uniform, weight

NEW = "2.6 3.3"


def image(channels=2, height=7, width=6, layout="NCHW", batch=1):
    return floats(-batch, channels, -height, -width) if layout == "NCHW" else floats(-batch, -height, -width, channels)


def conv(kind, x, kernel, **attrs):
    return op(kind, "Output", Input=x, Filter=kernel, **attrs)


def pool(x, **attrs):
    """Paddle's kernel ignores `adaptive` for the maximum: its exporters write max_pool2d_with_index instead."""
    kinds = ["avg"] if attrs.get("adaptive") else ["max", "avg"]
    return [op("pool2d", X=x, pooling_type=kind, **attrs) for kind in kinds]


@raw()
def conv2d():
    x, kernel = image(4, batch=2), weight(2, 4, 3, 2)
    options = [{}, {"strides": [2, 1], "paddings": [1, 2]}, {"paddings": [0, 1, 2, 0]}, {"dilations": [2, 3]}]
    return [conv("conv2d", x, kernel, **a) for a in options], conv("conv2d", x, weight(2, 2, 1, 1), groups=2)


@raw()
def conv2d_same():
    options = grid(padding_algorithm=["SAME", "VALID"], strides=[[1, 1], [2, 3]], dilations=[[1, 1], [2, 2]])
    kernel = weight(1, 2, 3, 2)
    return [conv("conv2d", x, kernel, paddings=[1, 1], **a) for x in (image(), floats(1, 2, 6, 7)) for a in options]


@raw()
def conv2d_nhwc():
    x, kernel = image(layout="NHWC"), weight(3, 2, 3, 2)
    options = [{"paddings": [0, 1, 2, 0]}, {"padding_algorithm": "SAME", "strides": [2, 2]}]
    return [conv("conv2d", x, kernel, data_format="NHWC", **a) for a in options]


@raw()
def depthwise_conv2d():
    x = image()
    outputs = [
        conv("depthwise_conv2d", x, weight(n, 1, 3, 3), groups=2, paddings=[1, 1], strides=[2, 2]) for n in (2, 4)
    ]
    return outputs, conv(
        "depthwise_conv2d",
        image(layout="NHWC"),
        weight(2, 1, 3, 3),
        groups=2,
        data_format="NHWC",
        padding_algorithm="SAME",
    )


@raw()
def conv2d_transpose():
    x, kernel = image(2, 3, 4), weight(2, 1, 3, 2)
    options = [
        {},
        {"strides": [2, 3], "paddings": [1, 0]},
        {"paddings": [0, 1, 1, 0]},
        {"dilations": [2, 2]},
        {"groups": 2},
    ]
    nhwc = conv("conv2d_transpose", image(2, 3, 4, "NHWC"), kernel, strides=[2, 2], data_format="NHWC")
    return [conv("conv2d_transpose", x, kernel, **a) for a in options], nhwc


@raw()
def conv2d_transpose_same():
    x, kernel = floats(-1, 2, 3, 4), weight(2, 1, 3, 4)
    return [
        conv("conv2d_transpose", x, kernel, **a)
        for a in grid(padding_algorithm=["SAME", "VALID"], strides=[[1, 1], [2, 2]])
    ]


@raw()
def conv2d_transpose_output_size():
    x, kernel = floats(-1, 2, 3, 4), weight(2, 1, 3, 3)
    options = [{"output_size": [6, 8]}] + [{"output_padding": [1, 0]}] * (VERSION != "1.8")
    return [conv("conv2d_transpose", x, kernel, strides=[2, 2], paddings=[1, 1], **a) for a in options]


@raw()
def depthwise_conv2d_transpose():
    return conv(
        "depthwise_conv2d_transpose", image(3, 3, 3), weight(3, 1, 4, 4), groups=3, strides=[2, 2], paddings=[1, 1]
    )


@raw()
def conv3d():
    return conv("conv3d", floats(-1, 2, 4, 4, 3), weight(2, 2, 2, 3, 2), paddings=[0, 1, 1], strides=[2, 1, 1])


@raw()
def conv3d_transpose():
    return conv(
        "conv3d_transpose", floats(-1, 2, 2, 3, 2), weight(2, 1, 2, 3, 2), paddings=[0, 1, 0], strides=[2, 1, 2]
    )


@raw()
def pool3d():
    x, window = floats(-1, 1, 4, 5, 3), {"ksize": [2, 3, 2], "strides": [2, 2, 1], "paddings": [0, 1, 0]}
    outputs = [
        op("pool3d", X=x, **window, **a) for a in grid(pooling_type=["max", "avg"], global_pooling=[False, True])
    ]
    return outputs, op("pool3d", X=x, pooling_type="avg", ksize=[2, 2, 2], adaptive=True)


@api()
def layers_of_one_dimension():
    x, nn = floats(-2, 2, -9), paddle.nn
    layers = (
        nn.Conv1D(2, 3, 3, 2, 1),
        nn.Conv1DTranspose(2, 1, 3, 2),
        nn.MaxPool1D(2),
        nn.AvgPool1D(3, 2, 1),
        nn.AdaptiveAvgPool1D(1),
    )
    return [layer(x) for layer in layers]


@api()
def conv_layers():
    x, nn = image(), paddle.nn
    padded = [nn.Conv2D(2, 1, 3, padding=1, padding_mode=mode) for mode in ("reflect", "replicate", "circular")]
    return [layer(x) for layer in (*padded, nn.Conv2D(2, 2, 3, groups=2), nn.Conv2DTranspose(2, 1, 2, 2))]


@raw()
def pool2d():
    x = image()
    options = grid(ksize=[[3, 2]], strides=[[2, 1]], paddings=[[0, 0], [1, 1], [0, 2, 1, 0]], exclusive=[True, False])
    return [pool(x, **a) for a in options]


@raw()
def pool2d_ceil_mode():
    options = grid(
        ksize=[[3, 3]], strides=[[2, 2]], paddings=[[0, 0], [1, 1]], exclusive=[True, False], ceil_mode=[True]
    )
    return [pool(x, **a) for x in (image(1, 6, 7), floats(1, 1, 8, 5)) for a in options]


@raw()
def pool2d_same():
    x = image(1)
    options = grid(padding_algorithm=["SAME", "VALID"], strides=[[1, 1], [2, 3]], exclusive=[True, False])
    return [pool(x, ksize=[3, 2], paddings=[1, 1], **a) for a in options]


@raw()
def pool2d_global():
    x = image(batch=2)
    return pool(x, ksize=[2, 2], paddings=[1, 1], global_pooling=True), pool(x, ksize=[1, 1], adaptive=True)


@raw()
def pool2d_adaptive():
    sizes = [[3, 2], [4, 5], [1, 3], [8, 9]]
    return [pool(x, ksize=size, adaptive=True) for x in (image(1), floats(-1, 2, 6, 6)) for size in sizes]


@raw()
def pool2d_nhwc():
    x = image(layout="NHWC")
    options = [{"paddings": [1, 0], "strides": [2, 2]}, {"global_pooling": True}, {"adaptive": True}]
    return [pool(x, ksize=[3, 2], data_format="NHWC", **a) for a in options]


@raw()
def max_pool2d_with_index():
    x = image()
    options = [{"ksize": [3, 2], "strides": [2, 2], "paddings": [1, 0]}, *grid(ksize=[[1, 1], [3, 4]], adaptive=[True])]
    return [op("max_pool2d_with_index", "Out -Mask:int32", X=x, **a) for a in options]


@api()
def adaptive_pool_layers():
    x, f = image(), paddle.nn.functional
    return (
        f.adaptive_avg_pool2d(x, 3),
        f.adaptive_avg_pool2d(x, 1),
        f.adaptive_max_pool2d(x, [2, 4]),
        f.adaptive_max_pool2d(x, 1),
    )


@raw()
def batch_norm():
    def normalised(x, **attrs):
        given = {"Scale": weight(3), "Bias": weight(3), "Mean": weight(3), "Variance": stored(uniform(0.1, 2, 3))}
        slots = "Y MeanOut=Mean VarianceOut=Variance -SavedMean -SavedVariance"
        return op("batch_norm", slots, X=x, is_test=True, **given, **attrs)

    nhwc = normalised(image(3, 2, 2, "NHWC"), data_layout="NHWC")
    return normalised(image(3, 2, 2), epsilon=1e-3), nhwc, normalised(floats(-2, 3)), normalised(floats(-2, 3, 4))


@raw()
def layer_norm():
    x, slots = floats(-2, 3, 4), "Y -Mean -Variance"
    return (
        op("layer_norm", slots, X=x, Scale=weight(4), Bias=weight(4), begin_norm_axis=2),
        op("layer_norm", slots, X=x, Scale=weight(12), Bias=weight(12), begin_norm_axis=1, epsilon=1e-3),
        op("layer_norm", slots, X=x, Bias=weight(4), begin_norm_axis=2),
        op("layer_norm", slots, X=x, begin_norm_axis=1),
    )


@raw()
def group_norm():
    x, slots, affine = image(4, 2, 3, batch=2), "Y -Mean -Variance", {"Scale": weight(4), "Bias": weight(4)}
    nhwc = op("group_norm", slots, X=image(4, 2, 3, "NHWC"), groups=2, data_layout="NHWC", **affine)
    return (
        [op("group_norm", slots, X=x, groups=n, **affine) for n in (1, 2, 4)],
        op("group_norm", slots, X=x, groups=2),
        nhwc,
    )


@raw()
def instance_norm():
    x, slots = image(2, 3, 3, batch=2), "Y -SavedMean -SavedVariance"
    outputs = [
        op("instance_norm", slots, X=v, Scale=weight(2), Bias=weight(2), epsilon=1e-3) for v in (x, floats(-2, 2, 5))
    ]
    return outputs, [op("instance_norm", slots, X=x)] if VERSION != "1.8" else []


@raw("1.8 2.6")
def lrn():
    nhwc = op("lrn", "Out -MidOut", X=image(6, 2, 2, "NHWC"), data_format="NHWC", alpha=0.1)
    return op("lrn", "Out -MidOut", X=image(6, 2, 2), n=3, k=1.5, alpha=0.2, beta=0.75), nhwc


@raw("1.8 2.6")
def affine_channel():
    return [
        op("affine_channel", X=image(3, 2, 2, d), Scale=weight(3), Bias=weight(3), data_layout=d)
        for d in ("NCHW", "NHWC")
    ]


@raw()
def prelu():
    x, modes = floats(-2, 3, 2, 2), {"all": (1,), "channel": (3,), "element": (1, 3, 2, 2)}
    outputs = [op("prelu", X=x, Alpha=weight(*shape), mode=mode) for mode, shape in modes.items()]
    nhwc = [op("prelu", X=x, Alpha=weight(2), mode="channel", data_format="NHWC")] if VERSION != "1.8" else []
    return outputs, nhwc, op("prelu", X=floats(-2, 3), Alpha=weight(3), mode="channel")


@raw()
def pool2d_windows_in_the_padding():
    """ONNX drops a last window that starts beyond the image, and allows no padding as wide as a window."""
    x, window = image(1, 5, 6), {"ksize": [2, 2], "strides": [2, 3], "ceil_mode": True}
    uneven = [
        pool(x, ksize=[3, 3], strides=[2, 2], paddings=[0, 1, 2, 1], ceil_mode=True, exclusive=e) for e in (False, True)
    ]
    return op("pool2d", X=x, pooling_type="max", paddings=[1, 0], **window), uneven


@raw()
def pool2d_same_with_gaps():
    x = image(1)
    return [pool(x, ksize=[2, 2], strides=[3, 4], padding_algorithm="SAME", exclusive=e) for e in (True, False)]


@raw()
def pool3d_options():
    x, window = floats(-1, -4, -5, 4, 2), {"ksize": [3, 3, 2], "strides": [2, 2, 1], "data_format": "NDHWC"}
    options = [{"paddings": [0, 1, 0], "ceil_mode": True}, {"padding_algorithm": "SAME"}]
    kinds = [{"pooling_type": "max"}, *grid(pooling_type=["avg"], exclusive=[True, False])]
    return [op("pool3d", X=x, **window, **a, **kind) for a in options for kind in kinds]


@raw()
def positions_of_maxima():
    def pooled(x, count):
        window = {"ksize": [3, 2, 2][:count], "strides": [2] * count, "paddings": [1, 0, 0][:count]}
        options = [{}, {"adaptive": True, "paddings": [0] * count}, {"global_pooling": True}]
        return [op(f"max_pool{count}d_with_index", "Out Mask:int32", X=x, **{**window, **a}) for a in options]

    return pooled(integers(0, 5, -2, 2, -7, -5, dtype="float32"), 2), pooled(floats(-1, 2, 4, 3, 5), 3)


@api()
def unpooling():
    f, x, volume = paddle.nn.functional, floats(2, 2, 5, 6), floats(1, 2, 4, 2, 4)
    pooled = f.max_pool2d(x, 2, return_mask=True)
    flat = f.max_unpool2d(*pooled, 2, output_size=[5, 6]), f.max_unpool2d(*f.max_pool2d(x, 3, 1, 1, True), 3, 1, 1)
    return flat, f.max_unpool3d(*f.max_pool3d(volume, 2, return_mask=True), 2)


@raw()
def spectral_norm():
    kernel = weight(3, 2, 2)
    return [
        op("spectral_norm", Weight=kernel, U=weight(rows), V=weight(12 // rows), dim=dim, power_iters=2 - dim)
        for dim, rows in enumerate((3, 2))
    ]


@raw()
def conv2d_transpose_same_any_size():
    x, kernel = image(2, 3, 4), weight(2, 1, 3, 4)
    return conv("conv2d_transpose", x, kernel, padding_algorithm="SAME", strides=[2, 3])


@raw("1.8")
def chains_that_lite_fuses():
    def convolved(kind="conv2d"):
        y = conv(kind, x, weight(2, 2, 3, 3), paddings=[1, 1])
        return op("elementwise_add", X=y, Y=weight(2), axis=1)

    x, kinds = floats(-1, 2, 4, 3, scale=3), "relu relu6 leaky_relu hard_swish hard_sigmoid sigmoid tanh swish abs"
    normalised = op("instance_norm", "Y -SavedMean -SavedVariance", X=x, Scale=weight(2), Bias=weight(2))
    scaled = op("scale", X=op("relu6", X=op("scale", X=x, scale=2.0, bias=1.0)), scale=0.5, bias=0.25)
    return (
        [op(kind, X=convolved()) for kind in kinds.split()],
        [op(kind, X=convolved("conv2d_transpose")) for kind in ("relu", "leaky_relu")],
        [op("prelu", X=convolved(), Alpha=weight(n), mode=mode) for n, mode in ((1, "all"), (2, "channel"))],
        op("elementwise_add", X=convolved(), Y=convolved()),
        op("scale", X=convolved(), scale=2.0, bias=1.0),
        op("relu", X=normalised),
        op("abs", X=scaled),
    )
