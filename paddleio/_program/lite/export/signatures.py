"""The slots and attributes that Paddle-Lite's operators read. It has no defaults, and aborts on a wrong type.

A row is `operators | inputs | outputs | attributes`.

- A slot `Name:l` has a fixed dtype (see `DTYPES`), `Name:*` any, and any other that of the first operand.
  `Name>attr` becomes that attribute if it is constant; with `!` it has to be. `?` marks an input that
  must be listed even if empty, and an output that need not be.
- An attribute is `name:type` or `name:type=default`. `name==value` must have that value, and `-name` has no effect.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from ...._ir.attributes import is_harmless
from ...._ir.graph import AttrType, Block, Op

_ACTIVATION = """with_act:b act_type:s fuse_brelu_threshold:f leaky_relu_alpha:f hard_swish_threshold:f
    hard_swish_scale:f hard_swish_offset:f"""
_CONV = f"""strides:is=1,1 paddings:is=0,0 dilations:is=1,1 groups:i=1 padding_algorithm:s=EXPLICIT -data_format
    -fuse_relu_before_depthwise_conv -scale_activation_type {_ACTIVATION}"""
_RESIZE = "out_h:i=-1 out_w:i=-1 -out_d align_corners:b=1 align_mode:i=1 interp_method:s -data_layout"
_LOOKUP = """padding_idx:l=-1 -is_sparse -is_distributed -remote_prefetch -trainer_id -height_sections -epmap
    -table_names -grad_inplace -entry -entry_config -slot -table_class"""
_NMS = "background_label:i=0 score_threshold:f nms_top_k:i keep_top_k:i normalized:b=1"
_HARD_NMS = f"{_NMS} nms_threshold:f=0.3 nms_eta:f=1"
_PRIORS = "variances:fs clip:b=1 step_w:f=0 step_h:f=0 offset:f=0.5"
_BOUNDS = "StartsTensor:i>starts EndsTensor:i>ends StartsTensorList:i>starts EndsTensorList:i>ends"
_SLICE = "axes:is starts:is= ends:is= infer_flags:is decrease_axis:is="

_TABLE = f"""
feed | X:* | Out | col:i=0;
fetch | X | Out | col:i=0 -data_type;
while | Condition:b X:*? | Out:* StepScopes:* | sub_block:i;
conditional_block | Cond:* Input:*? | Out:* Scope:* | sub_block:i is_scalar_condition:b=0;
select_input | X:* Mask:i | Out | ;
write_to_array read_from_array | X I:l | Out | ;
lod_array_length | X | Out:l | ;
tensor_array_to_tensor | X | Out OutIndex | axis:i=0 use_stack:b=0;
increment | X | Out | step:f=1;
assign abs exp log sin cos floor reciprocal sqrt rsqrt square relu sigmoid tanh erf | X | Out | ;
relu6 | X | Out | threshold:f=6;
leaky_relu | X | Out | alpha:f=0.02;
elu | X | Out | alpha:f=1;
swish | X | Out | beta:f=1;
mish | X | Out | threshold:f=20;
thresholded_relu | X | Out | threshold:f=1;
softplus | X | Out | beta:f=1 threshold:f=20;
gelu | X | Out | approximate:b=0;
hard_sigmoid | X | Out | slope:f=0.2 offset:f=0.5;
hard_swish | X | Out | threshold:f=6 scale:f=6 offset:f=3;
prelu | X Alpha | Out | mode:s=all -data_format;
softmax log_softmax | X | Out | axis:i=-1 -data_format;
scale | X ScaleTensor>scale | Out | scale:f=1 bias:f=0 bias_after_scale:b=1;
clip | X Min>min Max>max | Out | min:f max:f;
cast | X | Out | in_dtype:i out_dtype:i;
elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_max elementwise_min elementwise_pow
    elementwise_mod elementwise_floordiv | X Y | Out | axis:i=-1;
fusion_elementwise_add_activation fusion_elementwise_sub_activation fusion_elementwise_mul_activation
    | X Y | Out | axis:i=-1 act_type:s;
equal not_equal less_than less_equal greater_than greater_equal | X Y | Out:b | axis:i=-1 force_cpu:b=0;
logical_and logical_or logical_xor | X:b Y:b | Out:b | ;
logical_not | X:b | Out:b | ;
reduce_sum reduce_mean reduce_max reduce_min reduce_prod
    | X | Out | dim:is=0 keep_dim:b=0 reduce_all:b=0 -in_dtype -out_dtype;
arg_max | X | Out:l | axis:l=0 keepdims:b=0 dtype:i=3 flatten==0;
argsort | X | Out Indices:l | axis:i=-1 descending:b=0;
top_k_v2 | X K:i>k | Out Indices:l | k:i=1 axis:i=-1 largest==1 -sorted;
cumsum | X | Out | axis:i=-1 flatten:b=0 exclusive:b=0 reverse:b=0;
norm | X | Out Norm | axis:i=1 epsilon:f=1e-10;
conv2d depthwise_conv2d | Input Filter Bias | Output | {_CONV};
conv2d_transpose | Input Filter Bias | Output | {_CONV} output_size:is output_padding:is;
deformable_conv | Input Offset Mask Filter | Output | {_CONV} deformable_groups:i=1 im2col_step:i=64;
pool2d | X | Out | pooling_type:s ksize:is strides:is=1,1 paddings:is=0,0 global_pooling:b=0 exclusive:b=1
    adaptive:b=0 ceil_mode:b=0 padding_algorithm:s=EXPLICIT -data_format;
batch_norm | X Scale Bias Mean Variance | Y MeanOut VarianceOut SavedMean SavedVariance | epsilon:f=1e-5
    momentum:f=0.9 is_test:b=1 use_global_stats:b=1 data_layout:s=NCHW -trainable_statistics;
layer_norm | X Scale Bias | Y Mean Variance | epsilon:f=1e-5 begin_norm_axis:i=1;
group_norm | X Scale Bias | Y Mean Variance | epsilon:f=1e-5 groups:i data_layout:s=NCHW;
instance_norm | X Scale Bias | Y SavedMean SavedVariance | epsilon:f=1e-5;
lrn | X | Out MidOut | n:i=5 k:f=2 alpha:f=1e-4 beta:f=0.75 -data_format;
fc | Input W Bias | Out | in_num_col_dims:i=1 activation_type:s -op_type -trans_x -trans_y -transpose_X -transpose_Y
    -x_num_col_dims -y_num_col_dims -alpha -head_number padding_weights==0;
mul | X Y | Out | x_num_col_dims:i=1 y_num_col_dims:i=1;
matmul | X Y | Out | transpose_X:b=0 transpose_Y:b=0 alpha:f=1;
matmul_v2 | X Y | Out | trans_x:b=0 trans_y:b=0;
lookup_table lookup_table_v2 | W Ids:l | Out | {_LOOKUP};
nearest_interp bilinear_interp | X OutSize:i SizeTensor:i Scale:f>scale | Out | scale:f=0 {_RESIZE};
nearest_interp_v2 bilinear_interp_v2 | X OutSize:i SizeTensor:i Scale:f>scale | Out | scale:fs= {_RESIZE};
grid_sampler | X Grid | Output | align_corners:b=1 mode:s=bilinear padding_mode:s=zeros;
pad2d | X Paddings>paddings | Out | paddings:is mode:s=constant pad_value:f=0 data_format:s=NCHW;
pad3d | X Paddings>paddings | Out | paddings:is mode:s=constant value:f=0 data_format:s=NCDHW;
pixel_shuffle | X | Out | upscale_factor:i=1 -data_format;
shuffle_channel | X | Out | group:i=1;
rnn | Input PreState WeightList | Out State DropoutState Reserve | mode:s is_bidirec:b=0
    input_size:i hidden_size:i num_layers:i=1 dropout_prob:f=0 is_test:b=1 seed:i=0;
gru | Input Weight Bias? H0? | Hidden BatchGate BatchResetHiddenPrev BatchHidden | activation:s=tanh
    gate_activation:s=sigmoid is_reverse:b=0 origin_mode:b=0;
lstm | Input Weight Bias? H0? C0? | Hidden Cell BatchGate BatchCellPreAct | use_peepholes:b=1 is_reverse:b=0
    gate_activation:s=sigmoid cell_activation:s=tanh candidate_activation:s=tanh;
crf_decoding | Emission Transition Label:l Length:l | ViterbiPath:l | ;
sequence_conv | X Filter | Out | contextLength:i contextStart:i=0 contextStride:i=1 paddingTrainable==0;
sequence_pool | X | Out MaxIndex | pooltype:s=AVERAGE pad_value:f=0;
sequence_softmax | X | Out | -data_format;
sequence_reverse | X | Y | ;
sequence_expand | X Y:* | Out | ref_level:i=-1;
sequence_expand_as | X Y:* | Out | ;
sequence_pad | X PadValue | Out Length:l | padded_length:i=-1;
sequence_unpad | X Length:l | Out | ;
sequence_mask | X MaxLenTensor:i>maxlen | Y | maxlen:i=-1 out_dtype:i=3;
lod_reset | X Y:* | Out | target_lod:is= append:b=0;
shape | Input | Out:i | ;
reshape2 | X Shape:i>shape ShapeTensor:i>shape | Out XShape | shape:is= -inplace;
squeeze2 | X | Out XShape | axes:is= -inplace;
unsqueeze2 | X AxesTensor!>axes AxesTensorList!>axes | Out XShape | axes:is= -inplace;
flatten2 | X | Out XShape | axis:i=1 -inplace;
flatten_contiguous_range | X | Out XShape | start_axis:i=1 stop_axis:i=1;
transpose2 | X | Out XShape | axis:is -data_format;
concat | X AxisTensor!>axis | Out | axis:i=0;
stack | X | Y | axis:i=0;
unbind | X | Out | axis:i=0;
split | X AxisTensor!>axis SectionsTensorList:i>sections | Out | axis:i=0 num:i=0 sections:is=;
slice | Input {_BOUNDS} | Out | {_SLICE};
strided_slice | Input {_BOUNDS} StridesTensor!>strides StridesTensorList!>strides | Out | {_SLICE} strides:is;
tile | X RepeatTimes:i>repeat_times repeat_times_tensor:i>repeat_times | Out | repeat_times:is=;
expand | X ExpandTimes:i>expand_times expand_times_tensor:i>expand_times | Out | expand_times:is=;
expand_v2 | X Shape:i>shape expand_shapes_tensor:i>shape | Out | shape:is=;
flip | X | Out | axis:is;
roll | X ShiftsTensor>shifts | Out | shifts:ls axis:ls=;
tril_triu | X | Out | diagonal:i=0 lower:b=1;
gather | X Index:l Axis:l!>axis | Out | axis:i=0 -overwrite;
gather_nd | X Index:l | Out | ;
scatter_nd_add | X Index:l Updates | Out | ;
where | X Y Condition:b | Out | ;
where_index | Condition:b | Out:l | ;
one_hot one_hot_v2 | X:l depth_tensor:i>depth | Out:f | depth:i=-1 dtype:i=5 allow_out_of_range:b=0;
fill_constant | ShapeTensor:i>shape ShapeTensorList:i>shape | Out | dtype:i=5 shape:ls= value:f=0 force_cpu:b=0;
fill_constant_batch_size_like | Input | Out | dtype:i=5 shape:is value:f=0 input_dim_idx:i=0 output_dim_idx:i=0
    force_cpu:b=0 -str_value;
fill_any_like | X | Out | dtype:i=-1 value:f=0;
range | Start End Step | Out | ;
linspace | Start Stop Num:i | Out | dtype:i=5;
anchor_generator | Input | Anchors Variances | anchor_sizes:fs aspect_ratios:fs variances:fs stride:fs offset:f=0.5;
prior_box | Input Image | Boxes Variances | min_sizes:fs max_sizes:fs= aspect_ratios:fs flip:b=1 {_PRIORS}
    min_max_aspect_ratios_order:b=0;
density_prior_box | Input Image | Boxes Variances | densities:is fixed_sizes:fs fixed_ratios:fs {_PRIORS}
    flatten_to_2d:b=0;
box_coder | TargetBox PriorBox PriorBoxVar | OutputBox | code_type:s box_normalized:b=1 axis:i=0 variance:fs=;
yolo_box | X ImgSize:i | Boxes Scores | anchors:is class_num:i conf_thresh:f downsample_ratio:i=32 clip_bbox:b=1
    scale_x_y:f=1 iou_aware==0 -iou_aware_factor;
roi_align | X ROIs RoisNum:i | Out | spatial_scale:f=1 pooled_height:i=1 pooled_width:i=1 sampling_ratio:i=-1
    aligned:b=0;
multiclass_nms | BBoxes Scores | Out | {_HARD_NMS};
multiclass_nms2 | BBoxes Scores | Out Index:i | {_HARD_NMS};
multiclass_nms3 | BBoxes Scores RoisNum:i | Out Index:i NmsRoisNum:i | {_HARD_NMS};
matrix_nms | BBoxes Scores | Out Index:i RoisNum:i | {_NMS} post_threshold:f=0 use_gaussian:b=0 gaussian_sigma:f=2;
generate_proposals_v2 | Scores BboxDeltas ImShape Anchors Variances | RpnRois RpnRoiProbs RpnRoisNum:i
    | pre_nms_topN:i post_nms_topN:i nms_thresh:f min_size:f eta:f=1 pixel_offset:b=1;
distribute_fpn_proposals | FpnRois RoisNum:i | MultiFpnRois RestoreIndex:i MultiLevelRoIsNum:i? | min_level:i
    max_level:i refer_level:i refer_scale:i pixel_offset:b=1
"""

_TYPES = {"i": "INT", "l": "LONG", "f": "FLOAT", "b": "BOOLEAN", "s": "STRING"}
_CONVERTERS: dict[str, Any] = {"i": int, "l": int, "f": float, "b": lambda value: bool(int(value)), "s": str}


class Refusal(Exception):
    """What about an operator Lite cannot do, to follow "with"; empty if it lacks the operator altogether."""


class Slot(NamedTuple):
    dtype: str  # "" for that of the first operand
    mark: str  # "!", "?" or ""
    attribute: str


class Attribute(NamedTuple):
    code: str
    is_list: bool
    default: Any

    @property
    def type(self) -> AttrType:
        return AttrType[_TYPES[self.code] + "S" * self.is_list]

    def converted(self, value: Any) -> Any:
        convert = _CONVERTERS[self.code]
        if self.is_list:
            return [convert(item) for item in (value if isinstance(value, list | tuple) else [value])]
        (item,) = value if isinstance(value, list | tuple) else [value]
        return convert(item)


class Signature(NamedTuple):
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]
    attrs: dict[str, Attribute]
    fixed: dict[str, int]
    ignored: frozenset[str]


def _slots(text: str) -> dict[str, Slot]:
    return {name: Slot(*rest) for name, *rest in re.findall(r"(\w+):?([\w*]?)([!?]?)>?(\w*)", text)}


def _signature(inputs: str, outputs: str, text: str) -> Signature:
    attrs = {}
    for name, code, plural, equals, default in re.findall(r"(\w+):(\w)(s?)(=?)(\S*)", text):
        attribute = Attribute(code, bool(plural), None)
        values = default.split(",") if default else []
        attrs[name] = attribute._replace(default=attribute.converted(values)) if equals else attribute
    fixed = {name: int(value) for name, value in re.findall(r"(\w+)==(\d)", text)}
    return Signature(_slots(inputs), _slots(outputs), attrs, fixed, frozenset(re.findall(r"\s-(\w+)", text)))


SIGNATURES = {
    op_type: signature
    for op_types, *parts in (row.split("|") for row in _TABLE.split(";"))
    for signature in [_signature(*parts)]
    for op_type in op_types.split()
}


def attributes(op: Op, signature: Signature) -> dict[str, Any]:
    attrs = {name: each.default for name, each in signature.attrs.items() if each.default is not None}
    for name, value in op.attrs.items():
        if name in signature.attrs:
            attrs[name] = value if isinstance(value, Block) else signature.attrs[name].converted(value)
            if signature.attrs[name].code == "i" and isinstance(value, list):  # bounds may be "to the end"
                limited = np.clip(attrs[name], -(2**31) + 1, 2**31 - 1)
                attrs[name] = limited.astype(int).tolist()
        elif signature.fixed.get(name, value) != value:
            raise Refusal(f"{name}={value}")
        elif not (name in signature.fixed or name in signature.ignored or is_harmless(op, name)):
            raise Refusal(f"the attribute {name}")
    return attrs
