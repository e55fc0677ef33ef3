"""The anchors, boxes and regions of detectors."""

from ..graph import AttrType as T
from ..schema import Family, beyond, one_of, typed

# fmt: off
_NMS = {"score_threshold": T.FLOAT, "nms_top_k": T.INT, "keep_top_k": T.INT, "normalized": True, "background_label": 0}
_HARD_NMS = {**_NMS, "nms_threshold": 0.3, "nms_eta": 1.0}

anchors = Family("anchors")
anchors("prior_box", "Input Image", "Boxes Variances", min_sizes=T.FLOATS, variances=T.FLOATS,
    max_sizes=typed(T.FLOATS, []), aspect_ratios=typed(T.FLOATS, []), flip=True, clip=True, step_w=0.0, step_h=0.0,
    offset=0.5, min_max_aspect_ratios_order=False)
anchors("density_prior_box", "Input Image", "Boxes Variances", variances=T.FLOATS, fixed_sizes=T.FLOATS,
    fixed_ratios=T.FLOATS, densities=T.INTS, clip=True, flatten_to_2d=False, step_w=0.0, step_h=0.0, offset=0.5)
anchors("anchor_generator", "Input", "Anchors Variances", anchor_sizes=T.FLOATS, aspect_ratios=T.FLOATS,
    variances=T.FLOATS, stride=[16.0, 16.0], offset=0.5)

boxes = Family("boxes")
boxes("box_coder", "PriorBox TargetBox PriorBoxVar?", "OutputBox",
    code_type=one_of("encode_center_size", "decode_center_size"), box_normalized=True, axis=0,
    variance=typed(T.FLOATS, []))
boxes("box_clip", "Input ImInfo", "Output")
boxes("iou_similarity", "X Y", box_normalized=True)
boxes("yolo_box", "X ImgSize", "Boxes Scores", anchors=T.INTS, class_num=1, conf_thresh=0.01, downsample_ratio=32,
    clip_bbox=True, scale_x_y=1.0, iou_aware=False, iou_aware_factor=0.5)

regions = Family("regions")
regions("roi_align", "X ROIs RoisNum?", pooled_height=1, pooled_width=1, spatial_scale=1.0, sampling_ratio=-1,
    aligned=False)
regions("roi_pool", "X ROIs RoisNum?", "Out -Argmax", pooled_height=1, pooled_width=1, spatial_scale=1.0)
regions("psroi_pool", "X ROIs RoisNum?", output_channels=1, pooled_height=1, pooled_width=1, spatial_scale=1.0)
regions("generate_proposals", "Scores BboxDeltas Anchors Variances ImInfo?",
    "RpnRois RpnRoiProbs RpnRoisNum RpnRoisLod", pre_nms_topN=T.INT, post_nms_topN=T.INT, nms_thresh=T.FLOAT,
    min_size=T.FLOAT, eta=1.0)
regions("generate_proposals_v2", "Scores BboxDeltas Anchors Variances ImShape?", "RpnRois RpnRoiProbs RpnRoisNum",
    pre_nms_topN=T.INT, post_nms_topN=T.INT, nms_thresh=T.FLOAT, min_size=T.FLOAT, eta=1.0, pixel_offset=True)
regions("distribute_fpn_proposals", "FpnRois RoisNum?", "MultiFpnRois* RestoreIndex MultiLevelRoIsNum*",
    min_level=T.INT, max_level=T.INT, refer_level=T.INT, refer_scale=T.INT, pixel_offset=True)
regions("collect_fpn_proposals", "MultiLevelRois* MultiLevelScores* MultiLevelRoIsNum*?", "FpnRois RoisNum",
    post_nms_topN=T.INT)

suppression = Family("suppression")
suppression("multiclass_nms", "BBoxes Scores", **_HARD_NMS)
suppression("multiclass_nms2", "BBoxes Scores", "Out Index", **_HARD_NMS)
suppression("multiclass_nms3", "BBoxes Scores RoisNum?", "Out Index NmsRoisNum", **_HARD_NMS, gives_lod=beyond(False))
suppression("matrix_nms", "BBoxes Scores", "Out Index RoisNum", **_NMS, post_threshold=0.0, use_gaussian=False,
    gaussian_sigma=2.0, gives_lod=beyond(False))
suppression("nms", "Boxes", "KeepBoxesIdxs", iou_threshold=1.0)
