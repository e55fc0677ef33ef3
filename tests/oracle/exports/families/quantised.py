"""The operators that quantisation-aware training and post-training quantisation leave in a model."""

from building import feed, floats, integers, op, raw, stored, weight

OLD = "1.8 2.6"
BITS = (8, 4)


def with_stored_scale(kind, **attrs):
    x = floats(-3, 8)
    return [op(kind, "Out -OutScale", X=x, InScale=stored([1.3]), bit_length=n, is_test=True, **attrs) for n in BITS]


@raw()
def fake_quantize_abs_max():
    return [op("fake_quantize_abs_max", "Out OutScale", X=floats(-3, 8), bit_length=n) for n in BITS]


@raw("2.6 3.3")
def fake_quantize_dequantize_abs_max():
    return [
        op("fake_quantize_dequantize_abs_max", "Out OutScale", X=x, bit_length=8) for x in (floats(-3, 8), weight(3, 4))
    ]


@raw()
def fake_quantize_range_abs_max():
    return with_stored_scale("fake_quantize_range_abs_max")


@raw()
def fake_quantize_moving_average_abs_max():
    return with_stored_scale("fake_quantize_moving_average_abs_max")


@raw()
def fake_quantize_dequantize_moving_average_abs_max():
    return with_stored_scale("fake_quantize_dequantize_moving_average_abs_max")


@raw("2.6 3.3")
def fake_quantize_rounding():
    given = {"X": feed([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 200, -200], "float32"), "InScale": stored([127])}
    kinds = "fake_quantize_moving_average_abs_max", "fake_quantize_dequantize_moving_average_abs_max"
    return [op(kind, "Out -OutScale", is_test=True, round_type=n, **given) for kind in kinds for n in (0, 1)]


@raw("1.8 2.6")
def fake_channel_wise_quantize_abs_max():
    """1.8 computes the scales, and 2.6 reads the stored ones."""
    given = {"X": weight(3, 2, 2, 2), "OutScale": stored([0.5, 1, 2])}
    return op("fake_channel_wise_quantize_abs_max", "Out OutScale=OutScale", bit_length=8, **given)


@raw("2.6 3.3")
def fake_channel_wise_quantize_dequantize_abs_max():
    kind, inputs = "fake_channel_wise_quantize_dequantize_abs_max", (weight(3, 2, 2, 2), floats(3, 4))
    return [
        op(kind, "Out OutScale", X=x, bit_length=n, quant_axis=axis) for x, n in zip(inputs, BITS) for axis in (0, 1)
    ]


def levels(*shape):
    return integers(-127, 128, *shape, dtype="float32")


@raw()
def fake_dequantize_max_abs():
    return op("fake_dequantize_max_abs", X=levels(-3, 4), Scale=stored([1.7]), max_range=127.0)


@raw()
def fake_channel_wise_dequantize_max_abs():
    kind, scales = "fake_channel_wise_dequantize_max_abs", stored([0.5, 1, 2])
    both = op(kind, X=levels(-2, 3, 2, 2), Scales=[scales, stored([90])], quant_bits=[8, 8])
    return op(kind, X=levels(3, 2, 2), Scales=[scales], quant_bits=[8]), both


@raw("2.6 3.3")
def fake_channel_wise_dequantize_other_axes():
    kind, scales = "fake_channel_wise_dequantize_max_abs", stored([0.5, 1, 2])
    both = op(
        kind, X=levels(-2, 2, 3), Scales=[scales, stored([90])], quant_bits=[8, 8], quant_axis=1, x_num_col_dims=2
    )
    return op(kind, X=levels(2, 3), Scales=[scales], quant_bits=[8], quant_axis=1), both


@raw(OLD)
def moving_average_abs_max_scale():
    return op("moving_average_abs_max_scale", "Out -OutScale", X=floats(-3, 4), is_test=True)


def linear(kind, x, scales, **attrs):
    return op(kind, "Y", X=x, Scale=stored(scales), ZeroPoint=stored([0] * len(scales)), is_test=True, **attrs)


@raw("2.6 3.3")
def quantize_linear():
    x, halves = floats(-3, 3, 2), feed([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 200, -200], "float32")
    outputs = [linear("quantize_linear", x, [1.1], quant_axis=-1, bit_length=n) for n in BITS]
    outputs += [linear("quantize_linear", x, [0.5, 1, 2], quant_axis=axis) for axis in (0, 1)]
    return outputs, [linear("quantize_linear", halves, [127], quant_axis=-1, round_type=n) for n in (0, 1)]


@raw("2.6")  # on the CPU, 3.3 quantises instead
def dequantize_linear():
    x = levels(3, 3, 2)
    outputs = [linear("dequantize_linear", x, [1.1], quant_axis=-1, bit_length=n) for n in BITS]
    return outputs, [linear("dequantize_linear", x, [0.5, 1, 2], quant_axis=axis) for axis in (0, 1)]


@raw("2.6")
def quantize_linear_only_observing():
    x = floats(-3, 4)
    return [
        linear(kind, x, [1.1], quant_axis=-1, only_observer=True) for kind in ("quantize_linear", "dequantize_linear")
    ]


@raw("2.6")
def quantised_convolution():
    x = linear(
        "dequantize_linear", linear("quantize_linear", floats(-1, 2, 4, 4), [2], quant_axis=-1), [2], quant_axis=-1
    )
    kernel = linear("dequantize_linear", stored([[[[100]], [[-127]]], [[[5]], [[64]]]]), [0.5, 0.8], quant_axis=0)
    return op("conv2d", "Output", Input=x, Filter=kernel)


@raw("2.6")
def int8_weights():
    kernel = op("cast", "Out:int8", X=levels(3, 4), in_dtype=5, out_dtype=21)
    given = {"X": kernel, "Scale": stored([0.5, 1, 2, 3]), "ZeroPoint": stored([0] * 4)}
    whole = op("dequantize_abs_max", "Out:float32", X=kernel, Scale=stored([1.7]), max_range=127.0)
    return op("dequantize_linear", "Y:float32", quant_axis=1, **given), whole


@raw("2.6")
def dequantize_log():
    codes = op("cast", "Out:int8", X=integers(-128, 128, 5, 8, dtype="float32"), in_dtype=5, out_dtype=21)
    return op("dequantize_log", "Out:float32", X=codes, Dict=weight(128))
