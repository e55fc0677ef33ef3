"""Detection and quantisation."""

from __future__ import annotations

from .builder import Builder
from .document import Node
from .rules import rename, require, same_form, table, translates

_POOLED = "pooled_height:int pooled_width:int spatial_scale:float"
_ROUNDED = "bit_length:int round_type:int"
_AT_INFERENCE = "is_test==True is_test=True"
table(f"""
multiclass_nms3  BBoxes Scores RoisNum#? > Out Index NmsRoisNum | score_threshold:float nms_top_k:int keep_top_k:int
    nms_threshold:float normalized:bool nms_eta:float background_label:int
matrix_nms  BBoxes Scores > Out Index RoisNum | score_threshold:float nms_top_k:int keep_top_k:int
    post_threshold:float use_gaussian:bool gaussian_sigma:float background_label:int normalized:bool
nms  Boxes > KeepBoxesIdxs | threshold>iou_threshold:float
yolo_box  X ImgSize# > Boxes Scores | anchors:ints class_num:int conf_thresh:float downsample_ratio:int clip_bbox:bool
    scale_x_y:float iou_aware:bool iou_aware_factor:float
prior_box  Input Image > Boxes Variances | min_sizes:floats max_sizes:floats aspect_ratios:floats variances:floats
    flip:bool clip:bool step_w:float step_h:float offset:float min_max_aspect_ratios_order:bool
anchor_generator  Input > Anchors Variances
    | anchor_sizes:floats aspect_ratios:floats variances:floats stride:floats offset:float
box_coder  PriorBox PriorBoxVar? TargetBox > OutputBox | code_type:str box_normalized:bool axis:int variance:floats
box_clip  Input ImInfo > Output
roi_align  X ROIs RoisNum#? > Out | {_POOLED} sampling_ratio:int aligned:bool
roi_pool  X ROIs RoisNum#? > Out Argmax | {_POOLED}
psroi_pool  X ROIs RoisNum#? > Out | {_POOLED} output_channels:int
generate_proposals>generate_proposals_v2  Scores BboxDeltas ImShape Anchors Variances > RpnRois RpnRoiProbs RpnRoisNum
    | pre_nms_top_n>pre_nms_topN:int post_nms_top_n>post_nms_topN:int nms_thresh:float min_size:float eta:float
    pixel_offset:bool
collect_fpn_proposals  MultiLevelRois MultiLevelScores MultiLevelRoIsNum? > FpnRois RoisNum
    | post_nms_topn>post_nms_topN:int
fake_quantize_abs_max  X > Out OutScale | {_ROUNDED}
fake_quantize_dequantize_abs_max  X > Out OutScale | {_ROUNDED}
fake_channel_wise_quantize_abs_max  X > Out OutScale | {_ROUNDED} quant_axis:int is_test:bool
fake_channel_wise_quantize_dequantize_abs_max  X > Out OutScale | {_ROUNDED} quant_axis:int
fake_quantize_range_abs_max  X InScale Iter? > Out OutScale OutScales | {_ROUNDED} window_size:int {_AT_INFERENCE}
fake_dequantize_max_abs  X Scale > Out | max_range:float
fake_channel_wise_dequantize_max_abs  X Scales > Out | quant_bits:ints quant_axis:int x_num_col_dims:int
moving_average_abs_max_scale  X InAccum? InState? > Out OutScale OutState OutAccum | moving_rate:float is_test:bool
""")
same_form(
    "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max",
    f"X InScale InAccum? InState? > Out OutScale OutState OutAccum | {_ROUNDED} moving_rate:float {_AT_INFERENCE}",
)


@translates("deformable_conv", "deformable_conv deformable_conv_v1")
def _deformable_conv(b: Builder, node: Node) -> None:
    signature = """Input Offset Filter Mask? > Output
        | strides:ints paddings:ints dilations:ints deformable_groups:int groups:int im2col_step:int"""
    rename("deformable_conv" if node.inputs[3] else "deformable_conv_v1", signature, b, node)


@translates("distribute_fpn_proposals", "distribute_fpn_proposals")
def _distribute_fpn_proposals(b: Builder, node: Node) -> None:
    signature = f"""FpnRois RoisNum#? > MultiFpnRois {"MultiLevelRoIsNum" if node.inputs[1] else "-"} RestoreIndex
        | min_level:int max_level:int refer_level:int refer_scale:int pixel_offset:bool"""
    rename("distribute_fpn_proposals", signature, b, node)


def _linear_quantisation(b: Builder, node: Node) -> None:
    """Paddle 3 takes the range from `qmax`, and Paddle 2 from the number of bits."""
    if "qmax" in node.attrs:
        node.attrs["bit_length"] = node.attrs["qmax"].bit_length() + 1
        half = 1 << (node.attrs["bit_length"] - 1)
        require(node, "qmax", half - 1)
        require(node, "qmin", -half)
    require(node, "is_test", True)
    signature = f"X Scale ZeroPoint - - > Y | {_ROUNDED} quant_axis:int only_observer:bool is_test=True"
    rename(node.name, signature, b, node)


for _name in ("quantize_linear", "dequantize_linear"):
    translates(_name, _name)(_linear_quantisation)
