"""What Paddle-Lite's kernels read of an operator. Types and defaults are those of its schema.

An operator with another slot filled, or another attribute that is not at its default, has to be rewritten first.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...._dtypes import VarType
from ...._ir.graph import Op, Var
from ...._ir.schemas import SCHEMAS

BOOL, INT32, INT64, FP32 = VarType.BOOL, VarType.INT32, VarType.INT64, VarType.FP32
LAYOUTS = ("data_format", "data_layout")


class Signature(NamedTuple):
    slots: Mapping[str, VarType | None]  # with a dtype of its own, or None for any. The others are `shared`
    shared: tuple[str, ...]  # the slots that have the kernel's dtype
    attrs: tuple[str, ...]
    # Attributes that Lite demands though they mean nothing. A function gets the operator and its first operand.
    stated: Mapping[str, Any | Callable[[Op, Var], Any]]
    tolerated: tuple[str, ...]  # attributes that a rule sees to

    def covers(self, op: Op) -> bool:
        defaults = SCHEMAS[op.type].attrs
        known = (*self.attrs, *self.tolerated, *LAYOUTS)
        others = [name for name, value in op.attrs.items() if name not in known and value != defaults[name].default]
        return not others and op.inputs.keys() <= {*self.shared, *self.slots}


SIGNATURES: dict[str, Signature] = {}


def _reads(
    op_types: str, shared: str = "X", attrs: str = "", stated: Any = (), tolerated: str = "", **slots: VarType | None
) -> None:
    signature = Signature(slots, tuple(shared.split()), tuple(attrs.split()), dict(stated), tuple(tolerated.split()))
    SIGNATURES.update(dict.fromkeys(op_types.split(), signature))


# fmt: off
_ON_DEVICE = {"force_cpu": False}
_FLAGS = {"infer_flags": lambda op, _: [-1 if len(op.inputs) > 1 else 1] * len(op.attrs["axes"])}
_WINDOW = "strides paddings padding_algorithm"
_NMS = "background_label score_threshold nms_top_k keep_top_k normalized"
_PRIORS = "variances clip step_w step_h offset"

_reads("assign abs exp log sin cos floor reciprocal sqrt rsqrt square relu sigmoid tanh erf")
_reads("relu6 mish thresholded_relu", "X", "threshold")
_reads("leaky_relu elu", "X", "alpha")
_reads("swish", "X", "beta")
_reads("softplus", "X", "beta threshold")
_reads("gelu", stated={"approximate": False})  # the kernel for x86 ignores it
_reads("hard_sigmoid", "X", "slope offset")
_reads("hard_swish", "X", "threshold scale offset")
_reads("prelu", "X Alpha", "mode")
_reads("softmax concat stack unbind flatten2 flip transpose2", "X", "axis")

_reads("scale", "X", "scale bias bias_after_scale")
_reads("clip", "X", "min max")
_reads("increment", "X", "step")
_reads("cast", "X", "out_dtype", {"in_dtype": lambda _, x: int(FP32 if x.data_type is None else x.data_type)})
_reads("elementwise_add elementwise_sub elementwise_mul elementwise_div", "X Y", "axis")
_reads("elementwise_max elementwise_min elementwise_pow elementwise_mod", "X Y", "axis")
_reads("elementwise_floordiv", "X Y", "axis", tolerated="truncates")
_reads("equal not_equal less_than less_equal greater_than greater_equal", "X Y", "axis", _ON_DEVICE, "exact")
_reads("logical_and logical_or logical_xor logical_not", "", X=BOOL, Y=BOOL)
_reads("where", "X Y", Condition=BOOL)
_reads("where_index", "", Condition=BOOL)

_reads("reduce_sum reduce_mean reduce_max reduce_min reduce_prod", "X", "dim keep_dim reduce_all",
    tolerated="out_dtype keeps_int32")
_reads("arg_max", "X", "axis keepdims dtype")
_reads("argsort", "X", "axis descending")
_reads("top_k_v2", "X", "k axis", K=INT32)
_reads("cumsum", "X", "axis flatten exclusive reverse")
_reads("norm", "X", "axis epsilon")

_reads("conv2d depthwise_conv2d", "Input Filter Bias", f"{_WINDOW} dilations groups")
_reads("conv2d_transpose", "Input Filter Bias", f"{_WINDOW} dilations groups output_size output_padding")
# With a longer step, Lite mixes up the images of a batch.
_reads("deformable_conv", "Input Offset Mask Filter", "strides paddings dilations groups deformable_groups",
    {"im2col_step": 1})
_reads("pool2d", "X", f"{_WINDOW} pooling_type ksize global_pooling exclusive adaptive ceil_mode",
    tolerated="whole_window")
_reads("batch_norm", "X Scale Bias Mean Variance", "epsilon",
    {"momentum": 0.9, "is_test": True, "use_global_stats": True, "data_layout": "NCHW"})
_reads("layer_norm", "X Scale Bias", "epsilon begin_norm_axis")
_reads("group_norm", "X Scale Bias", "epsilon groups", {"data_layout": "NCHW"})
_reads("instance_norm", "X Scale Bias", "epsilon")
_reads("lrn", "X", "n k alpha beta")
_reads("fc", "Input W Bias", "in_num_col_dims")
_reads("mul", "X Y", "x_num_col_dims y_num_col_dims")
_reads("matmul", "X Y", "transpose_X transpose_Y alpha")
_reads("matmul_v2", "X Y", "trans_x trans_y")
_reads("lookup_table lookup_table_v2", "W", "padding_idx", Ids=INT64)
_reads("nearest_interp bilinear_interp nearest_interp_v2 bilinear_interp_v2", "X",
    "scale out_h out_w align_corners align_mode interp_method", tolerated="out_d",
    OutSize=INT32, SizeTensor=INT32, Scale=FP32)
_reads("grid_sampler", "X Grid", "align_corners mode padding_mode")
_reads("pad2d", "X", "paddings mode pad_value data_format")
_reads("pad3d", "X", "paddings mode value data_format")
_reads("pixel_shuffle", "X", "upscale_factor")
_reads("shuffle_channel", "X", "group")

_reads("rnn", "Input PreState WeightList", "mode is_bidirec hidden_size num_layers",
    {"input_size": lambda _, x: (x.shape or [-1])[-1], "dropout_prob": 0.0, "is_test": True, "seed": 0})
_reads("gru", "Input Weight Bias H0", "activation gate_activation is_reverse origin_mode")
_reads("lstm", "Input Weight Bias H0 C0",
    "use_peepholes is_reverse gate_activation cell_activation candidate_activation")
_reads("crf_decoding", "Emission Transition", Label=INT64, Length=INT64)
_reads("gather_tree", "Ids Parents")
_reads("sequence_conv", "X Filter", "contextLength contextStart", {"contextStride": 1})
_reads("sequence_pool", "X", "pooltype pad_value")
_reads("sequence_softmax sequence_reverse")
_reads("sequence_expand", "X", "ref_level", Y=None)
_reads("sequence_expand_as", Y=None)
_reads("sequence_pad", "X PadValue", "padded_length")
_reads("sequence_unpad", Length=INT64)
_reads("sequence_mask", "X", "maxlen out_dtype", MaxLenTensor=INT32)
_reads("lod_reset", "X", "target_lod", {"append": False}, Y=None)

_reads("shape", "Input")
_reads("reshape2", "X", "shape", Shape=INT32, ShapeTensor=INT32)
_reads("squeeze2 unsqueeze2", "X", "axes")
_reads("flatten_contiguous_range", "X", "start_axis stop_axis")
_reads("split", "X", "axis num sections")
_reads("slice", "Input", "axes starts ends decrease_axis", _FLAGS,
    StartsTensor=INT32, EndsTensor=INT32, StartsTensorList=INT32, EndsTensorList=INT32)
_reads("strided_slice", "Input", "axes starts ends strides", {**_FLAGS, "decrease_axis": []})
_reads("tile", "X", "repeat_times", RepeatTimes=INT32)
_reads("expand", "X", "expand_times", ExpandTimes=INT32, expand_times_tensor=INT32)
_reads("expand_v2", "X", "shape", Shape=INT32, expand_shapes_tensor=INT32)
_reads("roll", "X", "shifts axis")
_reads("tril_triu", "X", "diagonal lower")
_reads("gather", "X", "axis", Index=INT64)
_reads("gather_nd", Index=INT64)
_reads("scatter_nd_add", "X Updates", Index=INT64)

_reads("one_hot one_hot_v2", "", "depth dtype", {"allow_out_of_range": True}, X=INT64, depth_tensor=INT32)
_reads("fill_constant", "", "dtype shape value", _ON_DEVICE, "str_value", ShapeTensor=INT32, ShapeTensorList=INT32)
_reads("fill_constant_batch_size_like", "", "dtype shape value input_dim_idx output_dim_idx", _ON_DEVICE, "str_value",
    Input=None)
_reads("fill_any_like", "", "dtype value", X=None)
_reads("uniform_random", "", "dtype shape min max seed", ShapeTensor=INT32)
_reads("range", "Start End Step")
_reads("linspace", "Start Stop", "dtype", Num=INT32)

_reads("anchor_generator", "Input", "anchor_sizes aspect_ratios variances stride offset")
_reads("prior_box", "Input Image", f"{_PRIORS} min_sizes max_sizes aspect_ratios flip min_max_aspect_ratios_order")
_reads("density_prior_box", "Input Image", f"{_PRIORS} densities fixed_sizes fixed_ratios flatten_to_2d")
_reads("box_coder", "TargetBox PriorBox PriorBoxVar", "code_type box_normalized axis variance")
_reads("yolo_box", "X", "anchors class_num conf_thresh downsample_ratio clip_bbox scale_x_y",
    tolerated="iou_aware_factor", ImgSize=INT32)
_reads("roi_align", "X ROIs", "spatial_scale pooled_height pooled_width sampling_ratio aligned", RoisNum=INT32)
_reads("multiclass_nms multiclass_nms2 multiclass_nms3", "BBoxes Scores", f"{_NMS} nms_threshold nms_eta",
    tolerated="gives_lod", RoisNum=INT32)
_reads("matrix_nms", "BBoxes Scores", f"{_NMS} post_threshold use_gaussian gaussian_sigma", tolerated="gives_lod")
_reads("generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
    "pre_nms_topN post_nms_topN nms_thresh min_size eta pixel_offset")
_reads("distribute_fpn_proposals", "FpnRois", "min_level max_level refer_level refer_scale pixel_offset", RoisNum=INT32)

_reads("write_to_array read_from_array", I=INT64, Array=None)
_reads("lod_array_length", tolerated="scalar")
_reads("tensor_array_to_tensor", "X", "axis use_stack")
# fmt: on

# The attribute that stands for each of these slots once it is constant. Lite ignores many of them as tensors.
TWINS = {
    **dict.fromkeys(("Shape", "ShapeTensor", "ShapeTensorList", "expand_shapes_tensor"), "shape"),
    **dict.fromkeys(("RepeatTimes", "repeat_times_tensor"), "repeat_times"),
    **dict.fromkeys(("ExpandTimes", "expand_times_tensor"), "expand_times"),
    **{f"{name.title()}Tensor{kind}": name for name in ("starts", "ends", "strides", "axes") for kind in ("", "List")},
    **{name.title(): name for name in ("min", "max", "k", "axis", "paddings", "scale")},
    **{f"{name.title()}Tensor": name for name in ("scale", "axis", "shifts")},
    "SectionsTensorList": "sections",
    "MaxLenTensor": "maxlen",
    "depth_tensor": "depth",
}
# Slots that Lite wants listed even when they are empty, and outputs that it wants beyond those of the schema.
LISTED_INPUTS = {"gru": ("Bias", "H0"), "lstm": ("Bias", "H0", "C0"), "while": ("X",), "conditional_block": ("Input",)}
FURTHER_OUTPUTS = {"rnn": ("DropoutState",)}
