"""Antialiased resizing, the rarer pools, and suppression of polygons."""

import numpy as np
import paddle
from building import api, between, feed, floats, grid, int32, integers, op, raw, rng, uniform

F = None if paddle.__version__ < "2" else paddle.nn.functional
NMS = {"score_threshold": 0.1, "nms_top_k": -1, "keep_top_k": -1, "nms_threshold": 0.2, "background_label": -1}


@api("3.3")
def antialias_to_sizes():
    x = floats(-1, 2, -11, -9)
    choices = grid(size=[[4, 5], [13, 3], [1, 9], [11, 9]], mode=["bilinear", "bicubic"], align_corners=[False, True])
    return [F.interpolate(x, antialias=True, **a) for a in choices]


@api("3.3")
def antialias_by_scales():
    x = floats(1, 2, 11, 9)
    choices = grid(scale_factor=[0.5, [0.3, 1.5], 1.05, [1.05, 0.6]], mode=["bilinear", "bicubic"])
    given = {"size": int32(4, 6)}, {"size": [int32(3), 4]}, {"scale_factor": feed([0.45], "f4")}
    outputs = [F.interpolate(x, antialias=True, **{"mode": "bilinear", **a}) for a in (*choices, *given)]
    last = F.interpolate(
        floats(1, 7, 8, 2, dtype="float64"), [3, 3], None, "bicubic", data_format="NHWC", antialias=True
    )
    return outputs, last


@api("3.3")
def maxima_with_ceil_mode():
    x, choices = floats(-1, 2, -7, -6), grid(kernel_size=[2, 3], stride=[2, 3], padding=[0, 1])
    planes = [F.max_pool2d(x, return_mask=True, ceil_mode=True, **a) for a in choices]
    line = F.max_pool1d(floats(2, 2, 7), 2, return_mask=True, ceil_mode=True)
    return planes, line, F.max_pool3d(floats(1, 2, 3, 5, 4), 2, return_mask=True, ceil_mode=True)


@api("3.3")
def lp_pool_of_infinite_order():
    x, choices = floats(-1, 2, -7, 6), grid(padding=[0, 1], ceil_mode=[False, True])
    outputs = [F.lp_pool2d(x, float("inf"), 3, 2, **a) for a in choices]
    return outputs, F.lp_pool1d(floats(2, 2, 6), float("inf"), 2), F.lp_pool2d(x.abs(), -2.0, 2)


@api("3.3")
def fractional_max_pool():
    x, choices = floats(-1, 2, -11, -9), grid(output_size=[4, [7, 2]], kernel_size=[None, 2], random_u=[0.3, 0.85])
    planes = [F.fractional_max_pool2d(x, return_mask=True, **a) for a in choices]
    ties = F.fractional_max_pool2d(integers(0, 2, 1, 1, 7, 7, dtype="float32"), 3, random_u=0.5, return_mask=True)
    return planes, ties, F.fractional_max_pool3d(floats(1, 2, 5, 6, 7), [2, 4, 3], random_u=0.6, return_mask=True)


def suppressed(polygons, **options):
    count = polygons.shape[1]
    boxes, scores = (
        feed(polygons.reshape(2, count, -1), "f4", [-1, -1, polygons[0, 0].size]),
        between(0, 1, -2, 3, -count),
    )
    choices = [{}, {"nms_threshold": 0.05, "keep_top_k": 9}, {"nms_threshold": 0.6, "nms_eta": 0.8, "nms_top_k": 15}]
    outputs = "Out Index:int32 NmsRoisNum:int32"
    return [op("multiclass_nms3", outputs, BBoxes=boxes, Scores=scores, **{**NMS, **a, **options}) for a in choices]


def around(radii, angles):
    """Polygons whose corners lie at these distances and angles from scattered centres."""
    return uniform(100, 120, *radii.shape[:2], 1, 2) + radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], -1)


@raw("2.6 3.3")
def nms_of_rotated_boxes():
    """Half of them run clockwise."""
    turns, spread = uniform(0, 7, 2, 24, 1), uniform(0.3, 1.5, 2, 24, 1)
    angles = (turns + spread * [0, 1, 0, 1] + np.pi * np.array([0, 0, 1, 1])) * rng.choice([-1, 1], (2, 24, 1))
    return suppressed(around(uniform(4, 12, 2, 24, 1), angles), normalized=False)


@raw("2.6")
def nms_of_upright_polygons():
    """With shared edges, repeats, and some that have no area."""
    corner, size = rng.randint(0, 4, (2, 24, 1, 2)), rng.randint(0, 4, (2, 24, 1, 2))
    return suppressed(corner + size * np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), nms_threshold=0.27, nms_eta=1.0)


@raw("3.3")
def nms_of_stars():
    angles = {count: np.linspace(0, 2 * np.pi, count, endpoint=False) for count in (8, 16)}
    return [suppressed(around(uniform(2, 14, 2, 16, count), each)) for count, each in angles.items()]


@raw("3.3")
def nms_of_twisted_polygons():
    """As from a detector that was never trained."""
    return suppressed(uniform(0, 1, 2, 24, 4, 2))


@raw("2.6")
def nms_of_no_polygons():
    return suppressed(uniform(0, 1, 2, 4, 4, 2), score_threshold=2.0)
