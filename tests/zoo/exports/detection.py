"""PaddleDetection's networks, with their post-processing. Its wheel has no configurations, so they are given here."""

import numpy as np
import offline
import paddle
from catalogue import PADDLE, Network, architectures_of
from seeding import images, random

architecture = architectures_of("PaddleDetection")

FIXED = [(2, 128, 128), (1, 128, 128)]
FACTORS = (0.8, 1.0, 1.25, 2.0)  # by which the original image was enlarged
FREE = [(2, 128, 160), (1, 192, 128)]
ONE_IMAGE = [(1, 128, 160), (1, 160, 128)]
NMS = {"name": "MultiClassNMS", "nms_top_k": 200, "keep_top_k": 20, "score_threshold": 0.01, "nms_threshold": 0.6}
ASSIGNERS = {"static_assigner": None, "assigner": None}  # for training


def _multiclass_nms(bboxes, scores, score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, **more):
    settings = (score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta)
    rois_num, background = more.get("rois_num"), more.get("background_label", -1)
    boxes, _, counts = paddle._C_ops.multiclass_nms3(bboxes, scores, rois_num, *settings, background)
    return boxes, counts, None


def _use_operators_of_paddle_3(ops):
    """The toolkit's last wheel builds these in Paddle 2's way. Its later source makes the calls that follow."""
    ops.multiclass_nms = _multiclass_nms
    ops.matrix_nms, ops.box_coder = paddle.vision.ops.matrix_nms, paddle.vision.ops.box_coder
    ops.prior_box = paddle.vision.ops.prior_box


def create(name, **settings):
    modeling, workspace = offline.module("ppdet.modeling"), offline.module("ppdet.core.workspace")
    if PADDLE == 3:
        _use_operators_of_paddle_3(modeling.ops)
    workspace.merge_config({"num_classes": 5, "norm_type": "bn", **settings})
    model = workspace.create(name)
    model.deploy = True
    return model


def detect(model, **inputs):
    return model({"im_shape": None, **inputs})  # some pass it on without reading it


def inputs_named(*names, factors=FACTORS):
    def draw(count, height, width):
        inputs = {
            "image": images(count, height, width),
            "im_shape": np.tile(np.float32([height, width]), (count, 1)),
            "scale_factor": np.tile(random.choice(np.float32(factors), 2), (count, 1)),
        }
        return {name: inputs[name] for name in names}

    return draw


def detector(model, sizes, inputs=("image", "im_shape", "scale_factor"), factors=FACTORS, **seeding):
    return Network(model, detect, inputs_named(*inputs, factors=factors), sizes, **seeding)


def narrow_resnet(**settings):
    return {"depth": 18, "ch_in": 16, **settings}


def _ppyoloe(head, sizes, **settings):
    model = create(
        "YOLOv3",
        YOLOv3={"backbone": "CSPResNet", "neck": "CustomCSPPAN", "yolo_head": head, "post_process": None},
        CSPResNet={"use_large_stem": True, "use_alpha": True},
        depth_mult=0.33,
        width_mult=0.25,
        **{head: {"nms": NMS, **ASSIGNERS}},
        **settings,
    )
    gains = {"attn.": 0.3, ".fc": 0.3}
    return detector(model, sizes, ("image", "scale_factor"), gains=gains, biases={"pred_cls": -3})


PAN = {"out_channels": [768, 384, 192], "act": "swish", "spp": True}


@architecture("PP-YOLOE+", "s, reduced")
def ppyoloe():
    return _ppyoloe("PPYOLOEHead", FIXED, CustomCSPPAN=PAN, eval_size=[128, 128])


@architecture("PP-YOLOE-R", "s, reduced")
def ppyoloe_r():
    network = _ppyoloe("PPYOLOERHead", FREE, CustomCSPPAN={**PAN, "use_alpha": True})
    nms = network.model.yolo_head.nms
    nms.normalized, nms.nms_threshold = False, 0.1
    return network


@architecture("PicoDet", "XS")
def picodet():
    features = {"name": "PicoFeat", "feat_in": 96, "feat_out": 96, "num_convs": 2, "num_fpn_stride": 4}
    head = {
        "conv_feat": {**features, "share_cls_reg": True, "use_se": True},
        "fpn_stride": [8, 16, 32, 64],
        "reg_max": 7,
        "cell_offset": 0.5,
        "loss_class": "VarifocalLoss",
        "nms": NMS,
    }
    model = create(
        "PicoDet",
        PicoDet={"backbone": "LCNet", "neck": "LCPAN", "head": "PicoHeadV2"},
        LCNet={"scale": 0.35, "feature_maps": [3, 4, 5]},
        LCPAN={"out_channels": 96, "use_depthwise": True, "num_features": 4},
        PicoHeadV2={**head, **ASSIGNERS},
        eval_size=[128, 128],
    )
    return detector(model, FIXED, ("image", "scale_factor"), gains={"se.": 0.3}, biases={"head_cls": -3})


@architecture("YOLOX", "nano")
def yolox():
    depthwise = {"depthwise": True}
    model = create(
        "YOLOX",
        depth_mult=0.33,
        width_mult=0.25,
        CSPDarkNet=depthwise,
        YOLOCSPPAN=depthwise,
        YOLOXHead={**depthwise, "nms": NMS, "assigner": None},
    )
    return detector(model, FREE, ("image", "scale_factor"))


def _yolo(backbone, neck, nms, decode, **settings):
    return create(
        "YOLOv3",
        YOLOv3={"backbone": backbone, "neck": neck, "yolo_head": "YOLOv3Head", "post_process": "BBoxPostProcess"},
        BBoxPostProcess={"decode": {"name": "YOLOBox", **decode}, "nms": nms},
        **settings,
    )


@architecture("YOLOv3", "MobileNetV1 x0.25")
def yolov3():
    return detector(_yolo("MobileNet", "YOLOv3FPN", NMS, {}, MobileNet={"scale": 0.25}), FREE)


@architecture("PP-YOLOv2", "ResNet-vd with deformable convolutions, reduced")
def ppyolov2():
    model = _yolo(
        "ResNet",
        "PPYOLOPAN",
        {"name": "MatrixNMS", "keep_top_k": 20, "nms_top_k": 200, "background_label": -1},
        {"scale_x_y": 1.05},
        ResNet=narrow_resnet(variant="d", return_idx=[1, 2, 3], dcn_v2_stages=[3]),
        PPYOLOPAN={"drop_block": True, "spp": True},
        YOLOv3Head={"iou_aware": True, "iou_aware_factor": 0.5},
    )
    return detector(model, FIXED, gains={"conv_offset": 0.3})


@architecture("BlazeFace", "with SSD's priors and decoding")
def blazeface():
    priors = {"steps": [8, 16], "aspect_ratios": [[1.0], [1.0]], "max_sizes": [[], []], "flip": False}
    priors["min_sizes"] = [[16.0, 24.0], [32.0, 48.0, 64.0, 80.0, 96.0, 128.0]]
    model = create(
        "BlazeFace",
        BlazeFace={
            "backbone": "BlazeNet",
            "neck": "BlazeNeck",
            "blaze_head": "FaceHead",
            "post_process": "BBoxPostProcess",
        },
        BlazeNet={"act": "relu"},
        BlazeNeck={"in_channel": [96, 96]},
        FaceHead={"anchor_generator": "AnchorGeneratorSSD"},
        AnchorGeneratorSSD=priors,
        BBoxPostProcess={"decode": {"name": "SSDBox"}, "nms": NMS},
    )
    return detector(model, FREE)


@architecture("FCOS", "ResNet, reduced")
def fcos():
    model = create(
        "FCOS",
        ResNet=narrow_resnet(return_idx=[1, 2, 3]),
        FPN={"out_channel": 256, "extra_stage": 2, "has_extra_convs": True, "use_c5": False},
        FCOSHead={"fcos_feat": {"name": "FCOSFeat", "num_convs": 1, "norm_type": "gn"}, "nms": NMS},
    )
    return detector(model, FREE, ("image", "scale_factor"), biases={"head_cls": -2, "head_reg": 2})


@architecture("CenterNet", "MobileNetV1 x0.25")
def centernet():
    model = create(
        "CenterNet",
        CenterNet={"backbone": "MobileNet"},
        MobileNet={"scale": 0.25, "feature_maps": [2, 4, 6, 13]},
        CenterNetDLAFPN={"first_level": 0, "last_level": 4, "dcn_v2": False},
        CenterNetHead={"head_planes": 32, "regress_ltrb": False},
        CenterNetPostProcess={"max_per_img": 20, "regress_ltrb": False},
    )
    return detector(model, ONE_IMAGE, biases={"heatmap.2": -3, "size.2": 6})


def _rcnn(name, sizes, parts, kept, factors=FACTORS, **settings):
    anchors = {"anchor_sizes": [[32], [64], [128], [256], [512]], "strides": [4, 8, 16, 32, 64]}
    proposals = {"min_size": 0.0, "nms_thresh": 0.7, "pre_nms_top_n": 60, "post_nms_top_n": 30}
    shared = {"backbone": "ResNet", "neck": "FPN", "rpn_head": "RPNHead", "bbox_head": "BBoxHead"}
    model = create(
        name,
        **{name: {**shared, "bbox_post_process": "BBoxPostProcess", **parts}},
        ResNet=narrow_resnet(),
        FPN={"out_channel": 32},
        RPNHead={"anchor_generator": anchors, "test_proposal": proposals},
        BBoxHead={"head": "TwoFCHead", "roi_extractor": {"resolution": 7, "aligned": True}, "bbox_assigner": None},
        TwoFCHead={"out_channel": 64},
        BBoxPostProcess={"decode": "RCNNBox", "nms": {**NMS, "keep_top_k": kept}},
        **settings,
    )
    return detector(model, sizes, factors=factors, gains={"rpn_rois_delta": 0.3})


@architecture("Faster R-CNN", "ResNet with FPN, reduced")
def faster_rcnn():
    return _rcnn("FasterRCNN", FREE, {}, 20)


@architecture("Mask R-CNN", "ResNet with FPN, reduced")
def mask_rcnn():
    return _rcnn(
        "MaskRCNN",
        FREE,
        {"mask_head": "MaskHead", "mask_post_process": "MaskPostProcess"},
        6,
        factors=(4.0, 5.0),  # the masks have the original's size, and few pixels leave few to tie
        MaskHead={"head": "MaskFeat", "roi_extractor": {"resolution": 14, "aligned": True}, "mask_assigner": None},
        MaskFeat={"num_convs": 2, "out_channel": 16},
    )


@architecture("SOLOv2", "ResNet with FPN, reduced")
def solov2():
    head = {"seg_feat_channels": 64, "stacked_convs": 2, "num_grids": [12, 10, 8, 6, 4], "kernel_out_channels": 32}
    model = create(
        "SOLOv2",
        SOLOv2={"backbone": "ResNet", "neck": "FPN", "solov2_head": "SOLOv2Head", "mask_head": "SOLOv2MaskHead"},
        ResNet=narrow_resnet(),
        FPN={"out_channel": 32},
        SOLOv2Head={**head, "in_channels": 32, "mask_nms": "MaskMatrixNMS"},
        SOLOv2MaskHead={"in_channels": 32, "mid_channels": 64, "out_channels": 32},
        MaskMatrixNMS={"pre_nms_top_n": 30, "post_nms_top_n": 6},
    )
    return detector(model, [(1, 96, 128), (1, 128, 96)], biases={"solo_cate": -3})


@architecture("PP-TinyPose", "Lite-HRNet 18, naive")
def tinypose():
    pose = {"backbone": "LiteHRNet", "width": 40, "num_joints": 17, "flip": False}
    model = create("TopDownHRNet", TopDownHRNet=pose, LiteHRNet={"network_type": "wider_naive", "return_idx": [0]})
    return detector(model, [(2, 128, 96), (1, 128, 96)], ("image",))
