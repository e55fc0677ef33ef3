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
SIGNATURES: dict[str, Signature] = {}


def _reads(op_types: str, but: str = "", stated: Any = (), tolerated: str = "", **slots: VarType | None) -> None:
    """All that the schema has `but` these, what came after Paddle 2.6, and the twins that `slots` does not name."""
    for op_type in op_types.split():
        schema, unread = SCHEMAS[op_type], {*but.split(), *tolerated.split(), *stated, *slots}
        unread.update(slot for slot, name in TWINS.items() if name in schema.attrs)
        if not op_type.startswith("pad"):  # the only kernels that heed a layout
            unread.update(LAYOUTS)
        shared = tuple(name for name, slot in schema.inputs.items() if name not in unread and not slot.unused)
        attrs = tuple(name for name, each in schema.attrs.items() if name not in unread and not each.beyond_paddle_2)
        SIGNATURES[op_type] = Signature(slots, shared, attrs, dict(stated), tuple(tolerated.split()))


# fmt: off
_ON_DEVICE = {"force_cpu": False}
_FLAGS = {"infer_flags": lambda op, _: [-1 if len(op.inputs) > 1 else 1] * len(op.attrs["axes"])}

_reads("""assign abs exp log sin cos floor reciprocal sqrt rsqrt square relu sigmoid tanh erf relu6 mish
    thresholded_relu leaky_relu elu swish softplus hard_sigmoid hard_swish prelu softmax scale clip increment
    elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min elementwise_pow
    argsort cumsum norm conv2d depthwise_conv2d conv2d_transpose layer_norm instance_norm lrn fc mul matmul matmul_v2
    grid_sampler pad2d pad3d pixel_shuffle shuffle_channel gru lstm gather_tree sequence_pool sequence_softmax
    sequence_reverse sequence_pad shape concat stack unbind split flatten2 flatten_contiguous_range squeeze2 unsqueeze2
    flip transpose2 roll tril_triu range anchor_generator prior_box density_prior_box box_coder generate_proposals_v2
    tensor_array_to_tensor""")

_reads("gelu", stated={"approximate": False})  # the kernel for x86 ignores it
_reads("cast", stated={"in_dtype": lambda _, x: int(FP32 if x.data_type is None else x.data_type)})
_reads("elementwise_mod", "truncates")
_reads("elementwise_floordiv", tolerated="truncates")
_reads("equal not_equal less_than less_equal greater_than greater_equal", stated=_ON_DEVICE, tolerated="exact")
_reads("logical_and logical_or logical_xor logical_not", X=BOOL, Y=BOOL)
_reads("where where_index", Condition=BOOL)
_reads("reduce_sum reduce_mean reduce_max reduce_min reduce_prod", "AxisTensor AxisTensorList",
    tolerated="out_dtype keeps_int32")
_reads("arg_max", "flatten")
_reads("top_k_v2", "largest", K=INT32)

_reads("deformable_conv", "Bias", {"im2col_step": 1})  # with a longer step, Lite mixes up the images of a batch
_reads("pool2d", tolerated="whole_window")
_reads("batch_norm", "by_batch", {"momentum": 0.9, "is_test": True, "use_global_stats": True, "data_layout": "NCHW"})
_reads("group_norm", stated={"data_layout": "NCHW"})
_reads("lookup_table lookup_table_v2", Ids=INT64)
_reads("nearest_interp bilinear_interp nearest_interp_v2 bilinear_interp_v2", tolerated="out_d",
    OutSize=INT32, SizeTensor=INT32, Scale=FP32)

_reads("rnn", "SequenceLength",
    {"input_size": lambda _, x: (x.shape or [-1])[-1], "dropout_prob": 0.0, "is_test": True, "seed": 0})
_reads("crf_decoding", Label=INT64, Length=INT64)
_reads("sequence_conv", "PaddingData paddingTrainable", {"contextStride": 1})
_reads("sequence_expand sequence_expand_as", Y=None)
_reads("sequence_unpad", Length=INT64)
_reads("sequence_mask", MaxLenTensor=INT32)
_reads("lod_reset", stated={"append": False}, Y=None)

_reads("reshape2", Shape=INT32, ShapeTensor=INT32)
_reads("slice", stated=_FLAGS, StartsTensor=INT32, EndsTensor=INT32, StartsTensorList=INT32, EndsTensorList=INT32)
_reads("strided_slice", stated={**_FLAGS, "decrease_axis": []})
_reads("tile", RepeatTimes=INT32)
_reads("expand", ExpandTimes=INT32, expand_times_tensor=INT32)
_reads("expand_v2", Shape=INT32, expand_shapes_tensor=INT32)
_reads("gather gather_nd scatter_nd_add", Index=INT64)

_reads("one_hot one_hot_v2", stated={"allow_out_of_range": True}, X=INT64, depth_tensor=INT32)
_reads("fill_constant", "ValueTensor", _ON_DEVICE, "str_value", ShapeTensor=INT32, ShapeTensorList=INT32)
_reads("fill_constant_batch_size_like", stated=_ON_DEVICE, tolerated="str_value", Input=None)
_reads("fill_any_like", X=None)
_reads("uniform_random", ShapeTensor=INT32)
_reads("linspace", Num=INT32)

_reads("yolo_box", "iou_aware", tolerated="iou_aware_factor", ImgSize=INT32)
_reads("roi_align distribute_fpn_proposals", RoisNum=INT32)
_reads("multiclass_nms multiclass_nms2 multiclass_nms3", tolerated="gives_lod", RoisNum=INT32)
_reads("matrix_nms", tolerated="gives_lod")
_reads("write_to_array read_from_array", I=INT64, Array=None)
_reads("lod_array_length", tolerated="scalar")
# fmt: on

# Slots that Lite wants listed even when they are empty, and outputs that it wants beyond those of the schema.
LISTED_INPUTS = {"gru": ("Bias", "H0"), "lstm": ("Bias", "H0", "C0"), "while": ("X",), "conditional_block": ("Input",)}
FURTHER_OUTPUTS = {"rnn": ("DropoutState",)}
