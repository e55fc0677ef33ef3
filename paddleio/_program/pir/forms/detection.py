"""Detection and quantisation."""

from .form import Form, Int32

_POOLED, _REGIONS = "pooled_height pooled_width spatial_scale", ["X", "ROIs", Int32("RoisNum")]
_KEPT = "score_threshold nms_top_k keep_top_k normalized background_label"
_MATRIX = f"{_KEPT} post_threshold use_gaussian gaussian_sigma"
_YOLO = "anchors class_num conf_thresh downsample_ratio clip_bbox scale_x_y iou_aware iou_aware_factor"
_PRIORS = "min_sizes max_sizes aspect_ratios variances flip clip step_w step_h offset min_max_aspect_ratios_order"
_DEFORMED = "strides paddings dilations deformable_groups groups im2col_step"
_LEVELS = "min_level max_level refer_level refer_scale pixel_offset"
_ROUNDED, _SCALED, _TESTING = "bit_length round_type", ["Out", "OutScale"], {"is_test": True}
_AVERAGED, _LINEAR = [*_SCALED, "OutState", "OutAccum"], f"{_ROUNDED} quant_axis only_observer"

FORMS = [
    Form(
        "multiclass_nms3",
        ["BBoxes", "Scores", Int32("RoisNum")],
        ["Out", "Index", "NmsRoisNum"],
        f"{_KEPT} nms_threshold nms_eta",
    ),
    Form("matrix_nms", ["BBoxes", "Scores"], ["Out", "Index", "RoisNum"], _MATRIX),
    Form("nms", ["Boxes"], ["KeepBoxesIdxs"], renamed={"threshold": "iou_threshold"}),
    Form("yolo_box", ["X", Int32("ImgSize")], ["Boxes", "Scores"], _YOLO),
    Form("prior_box", ["Input", "Image"], ["Boxes", "Variances"], _PRIORS),
    Form("anchor_generator", ["Input"], ["Anchors", "Variances"], "anchor_sizes aspect_ratios variances stride offset"),
    Form(
        "box_coder", ["PriorBox", "PriorBoxVar", "TargetBox"], ["OutputBox"], "code_type box_normalized axis variance"
    ),
    Form("box_clip", ["Input", "ImInfo"], ["Output"]),
    Form("roi_align", _REGIONS, attrs=f"{_POOLED} sampling_ratio aligned"),
    Form("roi_pool", _REGIONS, ["Out", "Argmax"], _POOLED),
    Form("psroi_pool", _REGIONS, attrs=f"{_POOLED} output_channels"),
    Form("deformable_conv", ["Input", "Offset", "Filter", "Mask"], ["Output"], _DEFORMED),
    Form(
        "generate_proposals",
        ["Scores", "BboxDeltas", "ImShape", "Anchors", "Variances"],
        ["RpnRois", "RpnRoiProbs", "RpnRoisNum"],
        "nms_thresh min_size eta pixel_offset",
        op="generate_proposals_v2",
        renamed={"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"},
    ),
    Form(
        "distribute_fpn_proposals",
        ["FpnRois", Int32("RoisNum")],
        ["MultiFpnRois", "MultiLevelRoIsNum", "RestoreIndex"],
        _LEVELS,
    ),
    Form(
        "collect_fpn_proposals",
        ["MultiLevelRois", "MultiLevelScores", "MultiLevelRoIsNum"],
        ["FpnRois", "RoisNum"],
        renamed={"post_nms_topn": "post_nms_topN"},
    ),
    *(Form(f"fake_{steps}_abs_max", ["X"], _SCALED, _ROUNDED) for steps in ("quantize", "quantize_dequantize")),
    Form("fake_channel_wise_quantize_abs_max", ["X"], _SCALED, f"{_ROUNDED} quant_axis is_test"),
    Form("fake_channel_wise_quantize_dequantize_abs_max", ["X"], _SCALED, f"{_ROUNDED} quant_axis"),
    Form("fake_dequantize_max_abs", ["X", "Scale"], attrs="max_range"),
    Form("fake_channel_wise_dequantize_max_abs", ["X", "Scales"], attrs="quant_bits quant_axis x_num_col_dims"),
    Form("moving_average_abs_max_scale", ["X", "InAccum", "InState"], _AVERAGED, "moving_rate is_test", written=False),
    *(
        Form(name, ["X", "InScale", *state], results, f"{_ROUNDED} {attr}", required=_TESTING, implied=_TESTING)
        for name, state, results, attr in (
            ("fake_quantize_range_abs_max", ["Iter"], [*_SCALED, "OutScales"], "window_size"),
            ("fake_quantize_moving_average_abs_max", ["InAccum", "InState"], _AVERAGED, "moving_rate"),
            ("fake_quantize_dequantize_moving_average_abs_max", ["InAccum", "InState"], _AVERAGED, "moving_rate"),
        )
    ),
    *(
        Form(
            name,
            ["X", "Scale", "ZeroPoint", None, None],
            ["Y", None, None, None],
            _LINEAR,
            required=_TESTING,
            implied=_TESTING,
            written=False,  # on the CPU, Paddle 3's dequantize_linear is wrong
        )
        for name in ("quantize_linear", "dequantize_linear")
    ),
]
