"""Attributes that look harmless, at values other than their defaults: most change nothing, and a few do."""

import paddle
from building import VERSION, api, between, floats, grid, int64, integers, op, raw, stored, uniform, weight

OLD, NEW = "1.8 2.6", "2.6 3.3"
BY_BATCH = "1.8 3.3"  # Paddle 2.6 cannot run such a batch norm once it has saved it


def batch_norm(x, **attrs):
    given = {"Scale": weight(3), "Bias": weight(3), "Mean": weight(3), "Variance": stored(uniform(0.1, 2, 3))}
    slots = "Y MeanOut=Mean VarianceOut=Variance -SavedMean -SavedVariance" + " -ReserveSpace" * (VERSION == "3.3")
    return op("batch_norm", slots, X=x, is_test=True, **given, **attrs)


@raw(BY_BATCH)
def choice_of_statistics():
    choices = grid(use_global_stats=(False, True), trainable_statistics=(False, True))
    return [batch_norm(floats(-2, 3, -4, 2), momentum=0.3, **choice) for choice in choices]


@raw(BY_BATCH)
def batch_statistics():
    first = [floats(-4, 3), floats(-2, 3, 5), floats(-1, 3, -2, -2), floats(2, 3, 2, 2, 2)]
    last = [floats(-2, 4, 3), floats(-2, -2, 4, 3)]
    return [
        batch_norm(x, trainable_statistics=True, epsilon=9e-4, data_layout=layout)
        for layout, tensors in (("NCHW", first), ("NHWC", last))
        for x in tensors
    ]


@raw(BY_BATCH)
def batch_statistics_of_one_element():
    return [batch_norm(x, trainable_statistics=True) for x in (floats(-1, 3), floats(-1, 3, -1, -1))]


@api("3.3")
def batch_statistics_between_convolutions():
    norm = paddle.nn.BatchNorm2D(4, use_global_stats=False)
    norm.eval()
    return paddle.nn.Conv2D(4, 2, 1)(norm(paddle.nn.Conv2D(3, 4, 3)(floats(-2, 3, -6, -5))))


@api("3.3")
def training_mode_in_a_loop():
    """Saving leaves it on there. What is random is seen through its share of zeros and its largest value."""
    norm, functional = paddle.nn.BatchNorm1D(3), paddle.nn.functional

    def step(i, x, up, down, none):
        dropped = functional.dropout(up, 0.3), functional.dropout(down, 0.8, mode="downscale_in_infer")
        return [i + 1, norm(x), *dropped, functional.dropout(none, 1.0)]

    ones = [paddle.ones([n]) for n in (50_000, 50_000, 4)]
    start = [paddle.zeros([], "int64"), floats(-4, 3), *ones]
    _, x, *dropped = paddle.static.nn.while_loop(lambda i, *_: i < 1, step, start)
    return x, [(paddle.round((y == 0).astype("float32").mean() * 10), y.max()) for y in dropped]


@api("3.3")
def training_mode():
    """Saving turns it off."""
    x = floats(-4, 3)
    return paddle.nn.functional.dropout(x, 0.5), paddle.nn.functional.rrelu(x), paddle.nn.BatchNorm1D(3)(x)


@raw(NEW)
def layout_hints():
    x = floats(-2, 3, 4, 5)
    return (
        op("softmax", X=x, axis=-1, data_format="NHWC"),
        op("transpose2", "Out -XShape", X=x, axis=[0, 3, 1, 2], data_format="NHWC"),
        op("elementwise_add", X=x, Y=weight(3), axis=1, x_data_format="NHWC", y_data_format="NCHW"),
    )


@raw("1.8")
def fusions_of_an_absent_onednn():
    x, matrix = floats(-2, 3, 4, 4), floats(-2, 4)
    fusions = {"fuse_relu": True, "fuse_activation": "relu", "fuse_brelu": True, "fuse_residual_connection": True}
    scales = {"Scale_in": 3.0, "Scale_out": 2.0, "Scale_weights": [4.0], "force_fp32_output": True}
    return (
        op("conv2d", "Output", Input=x, Filter=weight(2, 3, 1, 1), **fusions, **scales),
        op("matmul", X=matrix, Y=weight(4, 3), Scale_x=3.0, Scale_y=2.0, Scale_out=5.0),
        op("mul", X=matrix, Y=weight(4, 3), scale_x=3.0, scale_y=[2.0], scale_out=5.0),
        batch_norm(x, fuse_with_relu=True),
    )


@raw("1.8")
def retired_settings_of_activations():
    x = floats(-2, 8, scale=4)
    convolved = op("conv2d", "Output", Input=floats(-1, 2, 3, 3, scale=6), Filter=weight(2, 2, 1, 1))
    return (
        op("relu6", X=x, threshold=2.0),
        op("swish", X=x, beta=2.0),
        op("hard_swish", X=x, threshold=4.0, scale=5.0, offset=1.0),
        op("relu6", X=convolved, threshold=1.0),
    )


@raw()
def hints_for_gradients():
    ids, table = integers(0, 5, -2, 3), weight(5, 4)
    return (
        op("gather", X=floats(-4, 3), Index=int64(1, 1, 3), overwrite=False),
        op("lookup_table_v2", W=table, Ids=ids, is_sparse=True, is_distributed=True),
        op("p_norm", X=floats(-2, 4, scale=0.1), porder=2.0, axis=1, epsilon=0.5),
    )


@raw()
def dropout_seeds():
    settings = {"dropout_prob": 0.25, "is_test": True, "fix_seed": True, "seed": 7}
    kinds = ("downgrade_in_infer", "upscale_in_train")
    return [op("dropout", "Out -Mask:uint8", X=floats(-2, 4), dropout_implementation=k, **settings) for k in kinds]


@raw(OLD)
def stale_types():
    x = floats(-2, 4, scale=3)
    return op("cast", "Out:int32", X=x, in_dtype=3, out_dtype=2), op("reduce_sum", X=x, dim=[1], in_dtype=2)


@raw("1.8")
def types_of_reductions():
    x, kinds = between(1, 3, -2, 4), ("sum", "mean", "max", "min", "prod")
    return [op(f"reduce_{kind}", "Out:float64", X=x, dim=[1], in_dtype=5, out_dtype=6) for kind in kinds]


@raw("1.8")
def one_hot_out_of_range():
    return op("one_hot_v2", "Out:float32", X=int64(1, 7, -1, 2), depth=3, allow_out_of_range=True)


@raw(NEW)
def flags_of_slices():
    x, bounds = floats(-3, 4, 5), {"axes": [1, 2], "starts": [-1, 1], "ends": [4, 3]}
    sliced = [op("slice", Input=x, infer_flags=[flag, flag], **bounds) for flag in (1, -1)]
    return sliced, [op("strided_slice", Input=x, infer_flags=[flag] * 2, strides=[1, 2], **bounds) for flag in (1, -1)]


@raw(NEW)
def steps_of_deformable_conv():
    given = {"Input": floats(4, 4, 4, 4), "Offset": floats(4, 18, 2, 2), "Mask": between(0, 1, 4, 9, 2, 2)}
    settings = {"strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1, "deformable_groups": 1}
    kernel = weight(2, 4, 3, 3)
    return [op("deformable_conv", "Output", Filter=kernel, im2col_step=n, **given, **settings) for n in (1, 2, 64)]


@raw("2.6")
def zero_points():
    given = {"Scale": stored([1.5]), "ZeroPoint": stored([9]), "quant_axis": -1, "bit_length": 8, "is_test": True}
    levels = op("quantize_linear", "Y", X=floats(-2, 8), **given)
    return levels, op("dequantize_linear", "Y", X=levels, **given)


@api()
def dropout_between_recurrent_layers():
    layer = paddle.nn.LSTM(2, 3, 2, dropout=0.5)
    layer._dropout_state.persistable = False
    return layer(floats(-2, -4, 2))[0]


@api()
def unbiased_variance():
    x = floats(-3, 4)
    found = [f(x, axis=1, unbiased=unbiased) for f in (paddle.var, paddle.std) for unbiased in (False, True)]
    return found if VERSION == "2.6" else [found, paddle.var(x, axis=1, correction=2)]


@api("3.3")
def stable_sorting():
    x = integers(0, 3, -2, -70, dtype="float32")
    return [paddle.argsort(x, descending=descending, stable=True) for descending in (False, True)]


@api()
def ties_with_a_rule():
    x = integers(0, 3, -3, -70, dtype="float32")
    extremes = paddle.argmax(x, 1), paddle.argmin(x, 1), paddle.cummax(x, 1), paddle.cummin(x, 1)
    return extremes, paddle.unique(x, return_index=True), paddle.topk(x, 30)[0], paddle.sort(x, descending=True)


@api()
def cross_on_the_first_axis_of_3():
    shapes = (-3, 3), (-2, 3), (-2, -3, 3), (-4, -2, 3), (2, -3, -3)
    return [paddle.cross(floats(*shape), floats(*shape)) for shape in shapes]


@api()
def diagonal_scatter():
    return (
        paddle.diagonal_scatter(floats(3, 3), floats(3)),
        paddle.diagonal_scatter(floats(3, 5), floats(3), 1),
        paddle.diagonal_scatter(floats(4, 3), floats(2), -2),
        paddle.diagonal_scatter(floats(2, 3, 4, 5), floats(2, 4, 3), 1, 1, 3),
        paddle.diagonal_scatter(floats(3, 2, 4), floats(2, 2), 1, 2, 0),
    )
