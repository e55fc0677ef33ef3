"""Convolutions, pools, norms, resizing and quantisation."""

from ..graph import AttrType as T
from ..schema import Family, Unused, beyond, one_of, only, typed, varying

# fmt: off
_TRANSPOSED = {"output_padding": [], "output_size": varying([])}
_RESIZED = "X OutSize? SizeTensor*? Scale?"
_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


def _window(axes: int) -> dict[str, object]:
    return {"strides": [1] * axes, "paddings": [0] * axes, "data_format": "NCHW" if axes == 2 else "NCDHW",
        "padding_algorithm": one_of("EXPLICIT", "SAME", "VALID")}


def _convolution(axes: int) -> dict[str, object]:
    # Only Paddle's GPU kernel acts on the last.
    return {**_window(axes), "dilations": [1] * axes, "groups": 1, "fuse_relu_before_depthwise_conv": only(False)}


def _pool(axes: int) -> dict[str, object]:
    return {**_window(axes), "pooling_type": one_of("max", "avg", required=True), "ksize": varying(T.INTS),
        "global_pooling": False, "adaptive": False, "exclusive": True, "ceil_mode": False,
        "whole_window": beyond(False)}


def _resizing(method: str) -> dict[str, object]:
    return {"interp_method": one_of(method, *_METHODS), "out_d": -1, "out_h": -1, "out_w": -1, "align_corners": True,
        "align_mode": 1, "data_layout": "NCHW"}


convolution = Family("convolution")
convolution("conv2d depthwise_conv2d", "Input Filter Bias?", "Output", **_convolution(2))
convolution("conv3d", "Input Filter Bias?", "Output", **_convolution(3))
convolution("conv2d_transpose depthwise_conv2d_transpose", "Input Filter Bias?", "Output", **_convolution(2),
    **_TRANSPOSED)
convolution("conv3d_transpose", "Input Filter Bias?", "Output", **_convolution(3), **_TRANSPOSED)

pooling = Family("pooling")
pooling("pool2d", **_pool(2))
pooling("pool3d", **_pool(3))
pooling("max_pool2d_with_index", "X", "Out Mask", ksize=T.INTS, strides=[1, 1], paddings=[0, 0], global_pooling=False,
    adaptive=False, ceil_mode=beyond(False))
pooling("max_pool3d_with_index", "X", "Out Mask", ksize=T.INTS, strides=[1, 1, 1], paddings=[0, 0, 0],
    global_pooling=False, adaptive=False, ceil_mode=beyond(False))
pooling("fractional_max_pool2d fractional_max_pool3d", "x", "out mask", output_size=T.INTS, kernel_size=T.INTS,
    random_u=0.0)
pooling("unpool", "X Indices", ksize=T.INTS, strides=T.INTS, paddings=T.INTS, output_size=varying([0, 0]),
    unpooling_type=only("max"), data_format=only("NCHW", "NCDHW"))
pooling("unpool3d", "X Indices", ksize=T.INTS, strides=T.INTS, paddings=T.INTS, output_size=varying([0, 0, 0]),
    unpooling_type=only("max"), data_format=only("NCHW", "NCDHW"))

normalisation = Family("normalisation")
normalisation("batch_norm", "X Mean Variance Scale? Bias? -MomentumTensor",
    "Y -MeanOut -VarianceOut -SavedMean -SavedVariance", epsilon=1e-05, data_layout="NCHW", by_batch=beyond(False),
    momentum=Unused.TRAINING, trainable_statistics=Unused.IMPLIED, use_global_stats=Unused.IMPLIED)
normalisation("layer_norm", "X Scale? Bias?", "Y -Mean -Variance", epsilon=1e-05, begin_norm_axis=1)
normalisation("plain_rms_norm", "x scale?", "y -invvar", normalized_shape=typed(T.LONGS, []), epsilon=1e-05)
normalisation("affine_channel", "X Scale Bias", data_layout="NCHW")
normalisation("instance_norm", "X Scale? Bias?", "Y -SavedMean -SavedVariance", epsilon=1e-05)
normalisation("group_norm", "X Scale? Bias?", "Y -Mean -Variance", groups=T.INT, epsilon=1e-05, data_layout="NCHW",
    channels=Unused.IMPLIED)
normalisation("lrn", "X", "Out -MidOut", n=5, k=2.0, alpha=0.0001, beta=0.75, data_format="NCHW",
    norm_region=only("AcrossChannels"))
normalisation("spectral_norm", "Weight U V", dim=0, power_iters=1, eps=1e-12)

pixels = Family("pixels")
pixels("pad2d", "X Paddings?", paddings=varying([]),
    mode=one_of("constant", "reflect", "edge", "replicate", "circular"), pad_value=0.0, data_format="NCHW",
    variable_padding=Unused.UNREAD, variable_paddings=Unused.UNREAD)
pixels("pad3d", "X Paddings?", paddings=varying([]),
    mode=one_of("constant", "reflect", "edge", "replicate", "circular"), value=varying(0.0), data_format="NCDHW")
pixels("pixel_shuffle", upscale_factor=1, data_format="NCHW")
pixels("pixel_unshuffle", downscale_factor=1, data_format="NCHW")
pixels("shuffle_channel", group=1)
pixels("channel_shuffle", groups=T.INT, data_format="NCHW")
pixels("maxout", groups=T.INT, axis=1)
pixels("temporal_shift", seg_num=T.INT, shift_ratio=0.25, data_format="NCHW")
pixels("unfold", "X", "Y", kernel_sizes=T.INTS, strides=T.INTS, paddings=T.INTS, dilations=T.INTS)
pixels("fold", "X", "Y", output_sizes=T.INTS, kernel_sizes=T.INTS, strides=T.INTS, paddings=T.INTS, dilations=T.INTS)

resize = Family("resize")
for _method in _METHODS:
    resize(f"{_method}_interp", _RESIZED, scale=0.0, **_resizing(_method))
    resize(f"{_method}_interp_v2", _RESIZED, scale=typed(T.FLOATS, []), **_resizing(_method))
resize("interp_antialias", _RESIZED, scale=typed(T.FLOATS, []),
    **_resizing("bilinear") | {"interp_method": one_of("bilinear", "bicubic")})

sampling = Family("sampling")
sampling("grid_sampler", "X Grid", "Output", mode=one_of("bilinear", "nearest"),
    padding_mode=one_of("zeros", "border", "reflection"), align_corners=True, to_even=beyond(False))
sampling("affine_grid", "Theta OutputShape?", "Output", output_shape=varying([]), align_corners=True)
sampling("deformable_conv deformable_conv_v1", "Input Offset Filter Mask? Bias?", "Output", strides=[1, 1],
    paddings=[0, 0], dilations=[1, 1], groups=1, deformable_groups=1, im2col_step=Unused.DEVICE,
    padding_algorithm=only("EXPLICIT"))

quantisation = Family("quantisation")
quantisation("fake_quantize_abs_max fake_quantize_dequantize_abs_max", "X", "Out OutScale", bit_length=8,
    round_type=one_of(1, 0))
quantisation("fake_channel_wise_quantize_abs_max", "X", "Out OutScale", bit_length=8, round_type=one_of(1, 0),
    quant_axis=0, is_test=False)
quantisation("fake_channel_wise_quantize_dequantize_abs_max", "X", "Out OutScale", bit_length=8,
    round_type=one_of(1, 0), quant_axis=0)
quantisation("fake_quantize_range_abs_max", "X InScale -Iter", "Out -OutScale", bit_length=8, round_type=one_of(1, 0),
    window_size=Unused.TRAINING)
quantisation("fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max",
    "X InScale -InAccum -InState", "Out -OutScale", bit_length=8, round_type=one_of(1, 0), moving_rate=Unused.TRAINING)
quantisation("moving_average_abs_max_scale", "X -InAccum -InState -Iter", "Out -OutScale", moving_rate=Unused.TRAINING,
    window_size=Unused.TRAINING)
quantisation("fake_dequantize_max_abs dequantize_abs_max", "X Scale", max_range=T.FLOAT)
quantisation("dequantize_log", "X Dict")
quantisation("fake_channel_wise_dequantize_max_abs", "X Scales*", quant_bits=[8], quant_axis=0, x_num_col_dims=1)
quantisation("quantize_linear dequantize_linear", "X Scale -InAccum -InState -ZeroPoint", "Y", quant_axis=0,
    bit_length=8, round_type=one_of(0, 1), only_observer=False, qmax=beyond(typed(T.INT)), qmin=Unused.UNREAD,
    lowest=beyond(-128), moving_rate=Unused.TRAINING)
