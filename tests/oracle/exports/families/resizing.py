"""Resizing, padding, sampling and rearranging images."""

import paddle
from building import VERSION, api, between, feed, floats, grid, int32, op, raw, weight
from vision import NEW, conv, image

ALIGNMENTS = [{"align_corners": True}, *grid(align_corners=[False], align_mode=[0, 1])]


def resize(kind, x, **attrs):
    method = kind.split("_")[0]
    return [
        op(kind, X=x, interp_method=method, **attrs, **a) for a in ALIGNMENTS[: 3 if method.endswith("linear") else 2]
    ]


def resize_to_sizes(kind):
    x = image(1, 4, 5)
    outputs = [resize(kind, x, out_h=h, out_w=w) for h, w in ((7, 9), (3, 2), (1, 5), (8, 10))]
    return outputs, resize(kind, image(2, 3, 3, "NHWC"), out_h=4, out_w=5, data_layout="NHWC")


def resize_by_scales(kind):
    scales = [[2.0, 2.0], [1.5, 0.7], [0.5, 1.3]] if kind.endswith("v2") else [2.0, 1.5, 0.7]
    x = image(1, 5, 5)
    return [resize(kind, x, scale=scale, out_h=-1, out_w=-1) for scale in scales]


def resize_by_tensors(kind):
    x, scale = image(1, 4, 5), feed([1.5, 0.7] if kind.endswith("v2") else [1.5], "f4")
    given = [{"OutSize": int32(6, 3)}, {"SizeTensor": [int32(3), int32(7)]}, {"Scale": scale}]
    return [resize(kind, x, out_h=-1, out_w=-1, **a) for a in given]


for method in ("nearest", "bilinear", "bicubic"):
    for kind, versions in (
        (f"{method}_interp", "1.8" if method == "bicubic" else "1.8 2.6"),
        (f"{method}_interp_v2", NEW),
    ):
        for build in (resize_to_sizes, resize_by_scales, resize_by_tensors):
            raw(versions)(lambda build=build, kind=kind: build(kind), build.__name__.replace("resize", kind))


@api()
def interpolate():
    x, resized = image(1, 4, 5), paddle.nn.functional.interpolate
    like = paddle.shape(image(1, 6, 7))
    options = [{"size": like[2:]}, {"size": [like[2], 4]}, {"scale_factor": 2}, {"scale_factor": 1.3}]
    return [resized(x, mode=mode, **a) for mode in ("nearest", "bilinear") for a in options], resized(
        x, [3, 2], mode="area"
    )


@api()
def interpolate_other_ranks():
    resized = paddle.nn.functional.interpolate
    line = resized(floats(-1, 2, 4), [7], mode="linear", data_format="NCW")
    return line, resized(floats(-1, 1, 2, 3, 2), [3, 4, 3], mode="trilinear", data_format="NCDHW")


@raw("1.8")
def pad2d():
    options = grid(mode=["constant", "reflect", "edge"], data_format=["NCHW", "NHWC"])
    x = floats(-1, 3, 3, 3)
    return [op("pad2d", X=x, paddings=[1, 0, 2, 1], pad_value=0.5, **a) for a in options], op(
        "pad2d", X=x, Paddings=int32(0, 1, 1, 2), paddings=[0] * 4
    )


@raw(NEW)
def pad3d():
    x = floats(-1, 2, -3, -3, 3)
    options = grid(mode=["constant", "reflect", "replicate", "circular"], data_format=["NCDHW", "NDHWC"])
    outputs = [op("pad3d", X=x, paddings=[2, 0, 0, 1, 1, 0], value=0.5, **a) for a in options]
    return outputs, op("pad3d", X=x, Paddings=int32(0, 1, 2, 0, 0, 1), paddings=[0] * 6)


@raw()
def pixel_shuffle():
    nhwc = (
        [op("pixel_shuffle", X=image(8, 2, 3, "NHWC"), upscale_factor=2, data_format="NHWC")]
        if VERSION != "1.8"
        else []
    )
    return op("pixel_shuffle", X=floats(-1, 8, 2, 3), upscale_factor=2), nhwc


@raw("1.8 2.6")
def shuffle_channel():
    return op("shuffle_channel", X=image(6, 2, 2), group=2)


@raw()
def grid_sampler():
    x, places = floats(-2, 2, 4, 3), between(-1.4, 1.4, -2, 4, 3, 2)
    options = grid(
        mode=["bilinear", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[True, False]
    )
    return [op("grid_sampler", "Output", X=x, Grid=places, **a) for a in (options if VERSION != "1.8" else [{}])]


def deformable(kind):
    def run(stride, padding, dilation, groups, offsets):
        height, width = ((size + 2 * padding - dilation * (k - 1) - 1) // stride + 1 for size, k in ((5, 3), (4, 2)))
        given = {"Offset": floats(-2, 12 * offsets, height, width)}
        if kind == "deformable_conv":
            given["Mask"] = between(0, 1, -2, 6 * offsets, height, width)
        attrs = {"strides": [stride] * 2, "paddings": [padding] * 2, "dilations": [dilation] * 2, "im2col_step": 1}
        return conv(kind, x, weight(2, 4 // groups, 3, 2), groups=groups, deformable_groups=offsets, **given, **attrs)

    x = floats(-2, 4, 5, 4)
    return run(1, 0, 1, 1, 1), run(2, 1, 1, 2, 2), run(1, 1, 2, 1, 1)


@raw()
def deformable_conv():
    return deformable("deformable_conv")


@raw()
def deformable_conv_v1():
    return deformable("deformable_conv_v1")


@raw(NEW)
def nearest_rounding():
    """Sizes at which multiplying by a rounded ratio and dividing by its inverse pick other neighbours."""
    x, kind = image(1, 26, 14), "nearest_interp_v2"
    sized = [resize(kind, x, out_h=h, out_w=w) for h, w in ((22, 46), (44, 3), (51, 27))]
    return sized, resize(kind, image(1, 2, 3), scale=[41.0, 3.0]), resize(kind, floats(1, 1, 2, 3), out_h=4, out_w=9)


@raw(NEW)
def scales_that_change_little():
    x, kinds = image(1, 4, 5), [f"{method}_interp_v2" for method in ("nearest", "bilinear", "bicubic")]
    return [resize(kind, x, scale=scale) for kind in kinds for scale in ([1.1, 1.1], [1.1, 2.0], [0.3, 1.0])]


@raw(NEW)
def scale_beside_size():
    x = image(1, 4, 5)
    return [resize(f"{m}_interp_v2", x, scale=[2.0, 2.0], OutSize=int32(6, 7)) for m in ("nearest", "bilinear")]


def other_ranks(ending):
    line, volume = floats(-1, 2, -4), floats(-1, 2, -2, 3, -3)
    layouts = ("NCHW", "NHWC")
    lines = [resize(f"linear_interp{ending}", line, out_w=7, data_layout=layout) for layout in layouts]
    sizes = {"out_d": 3, "out_h": 2, "out_w": 5}
    volumes = [resize(f"trilinear_interp{ending}", volume, data_layout=layout, **sizes) for layout in layouts]
    return lines, volumes


@raw("1.8")
def trilinear_interp():
    return resize("trilinear_interp", floats(-1, 2, -2, 3, -3), out_d=3, out_h=2, out_w=5)


@raw("2.6")
def linear_and_trilinear_interp():
    return other_ranks("")


@raw(NEW)
def linear_and_trilinear_interp_v2():
    volume = floats(-1, 1, -2, 3, -3)
    scaled = [resize(f"{m}_interp_v2", volume, scale=[2.0, 0.7, 1.5]) for m in ("nearest", "trilinear")]
    return other_ranks("_v2"), scaled, resize("linear_interp_v2", floats(-1, 2, -5), scale=[1.5])


@raw(NEW)
def resize_doubles():
    x = floats(-1, 1, -3, 4, dtype="float64")
    return [resize(f"{method}_interp_v2", x, out_h=5, out_w=3) for method in ("nearest", "bilinear", "bicubic")]


@raw(NEW)
def pixel_unshuffle():
    return [op("pixel_unshuffle", X=floats(-1, 4, 2, 6), downscale_factor=2, data_format=d) for d in ("NCHW", "NHWC")]


@raw(NEW)
def channel_shuffle():
    return [op("channel_shuffle", X=image(6, 2, 2, d), groups=3, data_format=d) for d in ("NCHW", "NHWC")]


@raw()
def maxout():
    return op("maxout", X=image(6, 2, 2), groups=2), op("maxout", X=image(6, 2, 2, "NHWC"), groups=3, axis=3)


@raw()
def temporal_shift():
    nhwc = (
        [] if VERSION == "1.8" else [op("temporal_shift", X=image(4, 1, 2, "NHWC", 4), seg_num=2, data_format="NHWC")]
    )
    return op("temporal_shift", X=image(7, 1, 2, batch=6), seg_num=3, shift_ratio=0.3), nhwc


@raw()
def unfold():
    x, options = (
        floats(-2, 2, 5, 6),
        grid(strides=[[1, 1], [2, 3]], dilations=[[1, 2]], paddings=[[0] * 4, [1, 2, 0, 1]]),
    )
    return [op("unfold", "Y", X=x, kernel_sizes=[3, 2], **a) for a in options]


@raw(NEW)
def fold():
    window = {"output_sizes": [4, 5], "kernel_sizes": [3, 2]}
    return (
        op("fold", "Y", X=floats(-2, 12, 8), strides=[1, 1], paddings=[0] * 4, dilations=[1, 1], **window),
        op("fold", "Y", X=floats(-1, 6, 14), strides=[2, 1], paddings=[1, 2, 1, 2], dilations=[1, 2], **window),
    )


@raw()
def affine_grid():
    theta, options = floats(-2, 2, 3), [{}] if VERSION == "1.8" else grid(align_corners=[True, False])
    shapes = [{"output_shape": [2, 1, 3, 4]}, {"OutputShape": int32(2, 1, 2, 5)}]
    return [op("affine_grid", "Output", Theta=theta, **shape, **a) for shape in shapes for a in options]


@api()
def sampled_volumes():
    x, f = floats(-2, 2, 3, -4, 2), paddle.nn.functional
    options = grid(mode=["bilinear", "nearest"], padding_mode=["zeros", "border", "reflection"])
    grids = {corners: f.affine_grid(floats(2, 3, 4), [2, 1, 2, 3, 2], corners) for corners in (True, False)}
    return [f.grid_sample(x, grids[corners], align_corners=corners, **a) for corners in grids for a in options]


@raw(NEW)
def grid_sampler_between_pixels():
    places = feed([[[[x, y] for x in (-1.25, -0.75, -0.25, 0.25, 0.75)] for y in (-0.5, 0.5)]], "float32")
    return op("grid_sampler", "Output", X=floats(1, 1, 3, 5), Grid=places, mode="nearest")
