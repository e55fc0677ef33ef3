"""Anchors, box decoding, suppression and regions of interest."""

import numpy as np
import paddle
from building import VERSION, api, between, feed, floats, grid, int32, op, raw, uniform

NEW = "2.6 3.3"
OLD = "1.8 2.6"
VARIANCES = [0.1, 0.1, 0.2, 0.2]


def corners(*shape, size=1):
    """Boxes that often overlap, as x1, y1, x2, y2."""
    start = uniform(0, 0.4, *shape, 2)
    return np.concatenate([start, start + uniform(0.3, 0.6, *shape, 2)], -1) * np.float32(size)


def maps():
    return {"Input": floats(-1, 1, -2, -3), "Image": floats(-1, 1, -8, -9)}


@raw()
def prior_box():
    common = {**maps(), "variances": VARIANCES}
    options = [
        {"min_sizes": [2.0], "aspect_ratios": [1.0], "flip": False, "clip": False},
        {
            "min_sizes": [2.0, 3.0],
            "max_sizes": [4.0, 7.0],
            "aspect_ratios": [2.0, 0.5, 3.0],
            "flip": True,
            "clip": True,
        },
        {"min_sizes": [2.0], "max_sizes": [5.0], "aspect_ratios": [2.0], "min_max_aspect_ratios_order": True},
        {"min_sizes": [3.0], "aspect_ratios": [1.0, 2.0], "step_w": 2.0, "step_h": 5.0, "offset": 0.3, "clip": False},
    ]
    return [op("prior_box", "Boxes Variances", **common, **a) for a in options]


@raw(OLD)
def density_prior_box():
    common = {**maps(), "variances": VARIANCES, "densities": [2, 1], "fixed_sizes": [3.0, 5.0]}
    options = [
        {"fixed_ratios": [1.0], "clip": False},
        {"fixed_ratios": [1.0, 2.0], "clip": True, "flatten_to_2d": True},
    ]
    options += [{"fixed_ratios": [0.5], "step_w": 3.0, "step_h": 6.0, "offset": 0.3}]
    return [op("density_prior_box", "Boxes Variances", **common, **a) for a in options]


@raw(OLD)
def anchor_generator():
    attrs = {"anchor_sizes": [8.0, 16.0], "aspect_ratios": [0.5, 1.0], "stride": [4.0, 4.0], "variances": VARIANCES}
    return op("anchor_generator", "Anchors Variances", Input=floats(-1, 1, -2, -3), **attrs)


def coded(code_type, target, **attrs):
    priors, spreads = feed(corners(3, size=10)), [{"PriorBoxVar": between(0.1, 0.3, 3, 4)}, {"variance": VARIANCES}, {}]
    common = {"PriorBox": priors, "TargetBox": target, "code_type": code_type, **attrs}
    return [op("box_coder", "OutputBox", box_normalized=n, **common, **a) for a in spreads for n in (True, False)]


@raw()
def box_coder_decode():
    return coded("decode_center_size", floats(-2, 3, 4), axis=0), coded("decode_center_size", floats(3, 2, 4), axis=1)


@raw()
def box_coder_encode():
    return coded("encode_center_size", feed(corners(2, size=10)))


def yolo(channels, **attrs):
    width = 2 if VERSION == "1.8" else 3  # 1.8 assumes a square
    given = {"X": floats(-2, channels, 2, width), "ImgSize": feed([[60, 90], [48, 40]], "int32", [-1, 2])}
    return op("yolo_box", "Boxes Scores", anchors=[10, 13, 33, 23], class_num=2, downsample_ratio=16, **given, **attrs)


@raw()
def yolo_box():
    return yolo(14, conf_thresh=0.4), yolo(14, conf_thresh=0.01, clip_bbox=False)


@raw(NEW)
def yolo_box_scaled():
    return yolo(14, conf_thresh=0.3, scale_x_y=1.05), yolo(16, conf_thresh=0.4, iou_aware=True, iou_aware_factor=0.4)


def candidates(size=1, gains=(1, 1)):
    scores = uniform(0, 1, len(gains), 3, 10) * np.float32(gains)[:, None, None]
    return {
        "BBoxes": feed(corners(len(gains), 10, size=size), dims=[-1, -1, 4]),
        "Scores": feed(scores, dims=[-1, 3, -1]),
    }


NMS_OUTPUTS = {
    "multiclass_nms": "Out",
    "multiclass_nms2": "Out Index:int32",
    "multiclass_nms3": "Out Index:int32 NmsRoisNum:int32",
    "matrix_nms": "Out Index:int32 RoisNum:int32",
}


def suppress(kind, given, **attrs):
    usual = {"score_threshold": 0.3, "nms_top_k": -1, "keep_top_k": -1, "background_label": -1, "normalized": True}
    usual.update({"post_threshold": 0.25} if kind == "matrix_nms" else {"nms_threshold": 0.45})
    return op(kind, NMS_OUTPUTS[kind], **given, **{**usual, **attrs})


def nms_options(kind):
    given, options = candidates(), [{}, {"background_label": 0}, {"nms_top_k": 3}, {"keep_top_k": 4}]
    return [suppress(kind, given, **a) for a in options], suppress(kind, candidates(6, [1]), normalized=False)


def nms_empty(kind):
    some = suppress(kind, candidates(gains=(1, 0.1, 1)))
    if (VERSION, kind) == ("1.8", "multiclass_nms2"):  # 1.8 cannot fetch an empty tensor
        return some
    return some, suppress(kind, candidates(gains=(0.1, 0.1)))


for kind, versions in zip(NMS_OUTPUTS, (OLD, OLD, NEW, NEW)):
    raw(versions)(lambda kind=kind: nms_options(kind), kind)
    raw(versions)(lambda kind=kind: nms_empty(kind), kind + "_empty")


@raw(NEW)
def multiclass_nms3_adaptive():
    return suppress("multiclass_nms3", candidates(), nms_threshold=0.8, nms_eta=0.8)


@raw(NEW)
def multiclass_nms3_boxes_per_class():
    given = {"BBoxes": feed(corners(9, 3), dims=[-1, 3, 4]), "Scores": between(0, 1, -9, 3), "RoisNum": int32(5, 4)}
    return suppress("multiclass_nms3", given), suppress("multiclass_nms3", given, keep_top_k=3, background_label=2)


@raw(NEW)
def matrix_nms_gaussian():
    return suppress("matrix_nms", candidates(), use_gaussian=True, gaussian_sigma=1.5, keep_top_k=8)


@api()
def nms():
    return paddle.vision.ops.nms(feed(corners(10, size=20), dims=[-1, 4]), 0.4)


@raw(NEW)
def roi_align():
    boxes = np.concatenate([corners(3, size=14), np.float32([[-4, -3, 20, 18], [3, 3, 3.2, 3.4]])])
    given = {"X": floats(-2, 2, 6, 7), "ROIs": feed(boxes, dims=[-1, 4]), "RoisNum": int32(2, 3)}
    options = grid(aligned=[False, True], sampling_ratio=[-1, 2])
    return [op("roi_align", pooled_height=2, pooled_width=3, spatial_scale=0.5, **given, **a) for a in options]


@raw(OLD)
def roi_align_by_lod():
    given = {"X": floats(-2, 2, 6, 7), "ROIs": feed(corners(3, size=6), lod=[[0, 1, 3]])}
    return op("roi_align", pooled_height=2, pooled_width=2, spatial_scale=1.0, sampling_ratio=2, **given)


@raw(NEW)
def generate_proposals_v2():
    given = anchored(ImShape=feed([[30, 40], [24, 20]], "float32", [-1, 2]))
    options = grid(pre_nms_topN=[12], post_nms_topN=[5, 20], min_size=[0.1, 9.0], pixel_offset=[True, False])
    slots = "RpnRois RpnRoiProbs RpnRoisNum:int32"
    return [op("generate_proposals_v2", slots, nms_thresh=0.5, eta=1.0, **given, **a) for a in options]


@raw(NEW)
def distribute_fpn_proposals():
    boxes = corners(7) * np.float32([[90], [800], [200], [60], [900], [220], [30]])
    given = {"FpnRois": feed(boxes, dims=[-1, 4]), "RoisNum": int32(4, 3)}
    slots = "MultiFpnRois*4 RestoreIndex:int32 MultiLevelRoIsNum*4:int32"
    levels = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224}
    return [op("distribute_fpn_proposals", slots, pixel_offset=offset, **given, **levels) for offset in (True, False)]


@raw()
def suppression_of_odd_boxes():
    """Empty and inverted boxes, tied scores, and pixel boxes that lie less than a pixel apart."""
    boxes = np.round(uniform(0, 1, 2, 24, 4), 1)
    given = {"BBoxes": feed(boxes, dims=[-1, -1, 4]), "Scores": feed(np.round(uniform(0, 1, 2, 2, 24), 1))}
    options = grid(normalized=[True, False], nms_threshold=[0.0, 0.33], keep_top_k=[-1, 5], score_threshold=[0.25])
    return [suppress("multiclass_nms2" if VERSION == "1.8" else "multiclass_nms3", given, **a) for a in options]


@raw(NEW)
def suppression_of_many():
    given = {"BBoxes": feed(corners(1, 300, size=90), dims=[-1, -1, 4]), "Scores": between(0, 1, -1, 2, -300)}
    return [suppress(kind, given, normalized=False, keep_top_k=40) for kind in ("multiclass_nms3", "matrix_nms")]


@raw(OLD)
def multiclass_nms_boxes_per_class():
    lod = [[0, 4, 9] if VERSION == "1.8" else [0, 4, 4, 9]]  # 1.8 fails on an image without boxes
    given = {"BBoxes": feed(corners(9, 3), lod=lod), "Scores": feed(uniform(0, 1, 9, 3), lod=lod)}
    return suppress("multiclass_nms", given, nms_top_k=3), suppress("multiclass_nms2", given, keep_top_k=3)


@raw(NEW)
def no_regions():
    rois, counts = feed(np.zeros((0, 4), "float32"), dims=[-1, 4]), int32(0)
    given = {"BBoxes": feed(np.zeros((0, 2, 4), "float32"), dims=[-1, 2, 4]), "Scores": between(0, 1, 0, 2)}
    pooled = op("roi_align", X=floats(-1, 2, 3, 3), ROIs=rois, RoisNum=counts)
    return pooled, suppress("multiclass_nms3", {**given, "RoisNum": counts})


@raw()
def box_clip():
    info, lod = feed([[30, 40, 2], [25, 17, 2]], "float32", [-1, 3]), [[0, 1, 3]]
    return [
        op("box_clip", "Output", Input=feed(uniform(-5, 25, *s), lod=lod), ImInfo=info) for s in ((3, 4), (3, 2, 4))
    ]


@raw(OLD)
def iou_similarity():
    given = {"X": feed(corners(3, size=5), dims=[-1, 4]), "Y": feed(corners(4, size=9))}
    return [op("iou_similarity", box_normalized=normalized, **given) for normalized in (True, False)]


def regions(channels):
    boxes = np.concatenate([corners(3, size=14), np.float32([[-4, -3, 20, 18], [3, 3, 3.2, 3.4], [30, 30, 33, 35]])])
    rois = {"ROIs": feed(boxes, lod=[[0, 2, 6]])} if VERSION == "1.8" else {"ROIs": feed(boxes), "RoisNum": int32(2, 4)}
    return {"X": floats(-2, channels, 6, 7), **rois, "pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}


@raw()
def roi_pool():
    return op("roi_pool", "Out -Argmax:int64", **regions(2))


@raw()
def psroi_pool():
    return op("psroi_pool", output_channels=2, **regions(12))


def anchored(**image):
    maps = {"Scores": between(0, 1, -2, 2, 3, 4), "BboxDeltas": floats(-2, 8, 3, 4, scale=0.5)}
    return {**maps, **image, "Anchors": feed(corners(3, 4, 2, size=36)), "Variances": between(0.5, 1, 3, 4, 2, 4)}


@raw(OLD)
def generate_proposals():
    given = anchored(ImInfo=feed([[30, 40, 1.5], [24, 20, 0.8]], "float32", [-1, 3]))
    options = grid(pre_nms_topN=[12, 100], post_nms_topN=[6], min_size=[0.1, 7.0], eta=[1.0, 0.9])
    slots = "RpnRois RpnRoiProbs " + ("RpnRoisLod:int64" if VERSION == "1.8" else "RpnRoisNum:int32")
    return [op("generate_proposals", slots, nms_thresh=0.7, **given, **a) for a in options]


@raw(NEW)
def generate_proposals_v2_of_none():
    given = anchored(ImShape=feed([[3, 4], [24, 20]], "float32", [-1, 2]))
    options = grid(pre_nms_topN=[-1], post_nms_topN=[-1], nms_thresh=[0.6, 0.0], min_size=[6.0], eta=[1.0])
    return [op("generate_proposals_v2", "RpnRois RpnRoiProbs RpnRoisNum:int32", **given, **a) for a in options]


@raw(OLD)
def distribute_fpn_proposals_by_lod():
    rois = feed(corners(5) * np.float32([[90], [800], [500], [60], [900]]), lod=[[0, 2, 5]])
    levels = {"min_level": 3, "max_level": 4, "refer_level": 4, "refer_scale": 224}
    return op("distribute_fpn_proposals", "MultiFpnRois*2 RestoreIndex:int32", FpnRois=rois, **levels)


@raw()
def collect_fpn_proposals():
    lods, slots = ([[0, 2, 5]], [[0, 3, 5]]), "FpnRois"
    given = {
        "MultiLevelRois": [feed(corners(5), lod=lod) for lod in lods],
        "MultiLevelScores": [feed(uniform(0, 1, 5, 1), lod=lod) for lod in lods],
    }
    if VERSION != "1.8":
        given["MultiLevelRoIsNum"], slots = [int32(2, 3), int32(3, 2)], "FpnRois RoisNum:int32"
    return [op("collect_fpn_proposals", slots, post_nms_topN=most, **given) for most in (6, 20)]
