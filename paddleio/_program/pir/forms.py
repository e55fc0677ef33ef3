"""The operators whose JSON form differs from the IR's only in names and places. Reading and writing both follow it."""

from __future__ import annotations

from typing import Any

from ..._ir.schemas import SCHEMAS
from .form import Attr, Form, Int32, Int64, Promoted

# By JSON name. Where several stand for one operator of the IR, the first that fits is written.
FORMS: dict[str, Form] = {}


def form(names: str, *slots: Any, op: str = "{}", **differences: Any) -> None:
    """One `Form` for each name, which takes the place of `{}` in `op`."""
    for name in names.split():
        FORMS[name] = Form(name, *slots, op=op.format(name), **differences)


# fmt: off
PROMOTED, BOTH_PROMOTED = [Promoted("X")], [Promoted("X"), Promoted("Y")]
_TESTING = {"is_test": True}

# Making tensors
SHAPE = Attr("shape", "ShapeTensor", "ShapeTensorList")
form("assign shape bernoulli poisson binomial standard_gamma dirichlet tril_indices triu_indices")
form("assign_out_", ["X", None], op="assign")
form("share_data memcpy memcpy_d2h memcpy_h2d shadow_feed", op="assign", ignored={"dst_place_type": 0})
form("cast", renamed={"dtype": "out_dtype"})
form("increment", renamed={"value": "step"})
form("arange", op="range", also="dtype")
form("range_v2", [Promoted("Start"), Promoted("End"), Promoted("Step")], written=False)
form("linspace", [Promoted("Start"), Promoted("Stop"), Int32("Num")])
form("logspace", ["Start", "Stop", Int32("Num"), "Base"])
form("full_like", ["X", Attr("value")], op="fill_any_like")
form("full_with_tensor", ["ValueTensor", SHAPE], op="fill_constant", lacks="dtype value str_value", written=False)
form("full_batch_size_like", op="fill_constant_batch_size_like", lacks="value str_value", written=False)
form("eye", [Attr("num_rows"), Attr("num_columns")])
form("one_hot", ["X", Attr("depth", "depth_tensor")], op="one_hot_v2",
    implied={"dtype": 5, "allow_out_of_range": False})
form("sequence_mask", ["X", Attr("maxlen", "MaxLenTensor")])
form("gaussian", [SHAPE], op="gaussian_random")
form("uniform", [SHAPE, Attr("min"), Attr("max")], op="uniform_random")
form("randint", [SHAPE], implied={"seed": 0})
form("randperm", lacks="seed")
form("multinomial", ["X", Attr("num_samples")])
form("exponential_", op="exponential", renamed={"lam": "lambda"})

# Rearranging
_NEW_SHAPE, _AXIS = Attr("shape", "Shape", "ShapeTensor"), Attr("axis", "AxisTensor")
form("stack unbind broadcast_tensors meshgrid is_empty flip diag_embed diagonal fill_diagonal fill_diagonal_tensor")
form("pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel temporal_shift unfold fold frame overlap_add")
form("reshape legacy_reshape", ["X", _NEW_SHAPE], op="reshape2")
form("view_shape", ["X"], op="reshape2", renamed={"dims": "shape"}, required={"offset": 0}, written=False)
form("flatten", op="flatten_contiguous_range")
form("squeeze", ["X", Attr("axes")], op="squeeze2")
form("unsqueeze", ["X", Attr("axes", "AxesTensor", "AxesTensorList")], op="unsqueeze2")
form("transpose", op="transpose2", renamed={"perm": "axis"})
form("concat", ["X", _AXIS])
form("split", ["X", Attr("sections", scalars="SectionsTensorList"), _AXIS], implied={"num": 0})
form("split_with_num", ["X", _AXIS], op="split", implied={"sections": []})
form("unstack", also="num")
form("tile", ["X", Attr("repeat_times", "RepeatTimes", "repeat_times_tensor")])
form("expand", ["X", Attr("shape", "Shape", "expand_shapes_tensor")], op="expand_v2")
form("repeat_interleave", ["X"], renamed={"repeats": "Repeats", "axis": "dim"})
form("repeat_interleave_with_tensor_index", op="repeat_interleave", renamed={"axis": "dim"}, implied={"Repeats": 0})
form("shape_broadcast", BOTH_PROMOTED, written=False)
form("numel", op="size")
form("reverse", ["X", Attr("axis")], op="flip")
form("roll", ["X", Attr("shifts", "ShiftsTensor")])
form("tril", op="tril_triu", implied={"lower": True})
form("triu", op="tril_triu", implied={"lower": False})
form("diag", op="diag_v2")
form("crop", ["X", _NEW_SHAPE, Attr("offsets", "Offsets", "OffsetsTensor")], op="crop_tensor")
form("pad", ["X", Attr("pad_value")])
form("pad3d", ["X", Attr("paddings", "Paddings")], renamed={"pad_value": "value"})

# Indexing, sorting and counting
form("gather_nd index_add scatter scatter_nd_add gather_tree index_sample masked_select multiplex shard_index")
form("kthvalue mode searchsorted")
form("gather", ["X", "Index", Attr("axis", "Axis")])
form("index_select", renamed={"axis": "dim"})
form("take_along_axis", renamed={"axis": "Axis"})
form("put_along_axis", ["Input", "Index", Promoted("Value")],
    renamed={"axis": "Axis", "reduce": "Reduce", "include_self": "Include_self"})
# From its second run on, that of Paddle 3.0 starts from its last result.
form("index_put", ["x", "indices", Promoted("value")], written=False)
form("where", ["Condition", *BOTH_PROMOTED])
form("masked_fill", written=False)
form("nonzero", op="where_index")
form("argsort", also="stable")
form("topk", ["X", Attr("k", "K")], op="top_k_v2", also="sorted")
form("argmax", ["X", Attr("axis")], op="arg_max")
form("argmin", ["X", Attr("axis")], op="arg_min")
form("bincount", ["X", "Weights", Attr("minlength")])
form("histogram", also="density", renamed={"min": "float_min", "max": "float_max"}, implied={"min": 0, "max": 0})
form("unique", also="return_index return_inverse return_counts", implied={"is_sorted": True},
    ignored={"is_sorted": True})
form("unique_consecutive", also="return_inverse return_counts")
form("median nanmedian", also="mode", written=False)  # their `axis` is an IntArray, which no schema has a type for

# Tensor arrays
form("array_length lod_array_length", op="lod_array_length", written=False)
form("array_read", ["X", Int64("I")], op="read_from_array")
form("write_to_array", ["I", "X"], written=False)
form("assign_array", op="assign")
form("array_to_tensor", op="tensor_array_to_tensor", written=False)
form("assert", ["Cond", "Data"], [], also="summarize", written=False)

# Arithmetic
REAL_FUNCTIONS = """acos acosh asin asinh atan atanh cos cosh digamma erf erfinv exp expm1 lgamma log log10 log1p log2
    reciprocal rsqrt sin sinh sqrt tan tanh"""
COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
_ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "elementwise_pow": "pow",
    "remainder": "mod", "maximum": "max", "minimum": "min"}
form("abs floor ceil trunc logit bitwise_not logical_not equal_all nextafter gammaincc polygamma")
form("angle as_complex as_real conj real imag complex fft_c2c fft_r2c fft_c2r stft")
form(f"{REAL_FUNCTIONS} square sign", PROMOTED)
form("gammaln", PROMOTED, op="lgamma")
form("i0 i0e i1 i1e", [Promoted("x")])
form("isfinite isinf isnan", op="{}_v2")
for _name, _op in _ARITHMETIC.items():
    form(_name, BOTH_PROMOTED, op=f"elementwise_{_op}", implied={"axis": -1})
form("floor_divide", op="elementwise_floordiv", implied={"axis": -1})
form("trunc_divide", BOTH_PROMOTED, op="elementwise_floordiv", implied={"axis": -1, "truncates": True}, written=False)
form("fmax fmin heaviside", BOTH_PROMOTED, op="elementwise_{}")
form("bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor dot kron", BOTH_PROMOTED)
form(COMPARISONS, implied={"axis": -1})
form("allclose isclose", ["Input", "Other", Attr("rtol", "Rtol"), Attr("atol", "Atol")])
form("add_n", op="sum")
form("scale", [*PROMOTED, Attr("scale")])
form("clip", [*PROMOTED, Attr("min", Promoted("Min")), Attr("max", Promoted("Max"))])
form("pow", PROMOTED, renamed={"y": "factor"})
form("atan2", [Promoted("X1"), Promoted("X2")])
form("lerp", [*BOTH_PROMOTED, Promoted("Weight")])

# Reductions and linear algebra
form("logsumexp cummax cummin reduce_as dist renorm clip_by_norm squared_l2_norm trace mv multi_dot")
form("inverse matrix_power cholesky cholesky_solve solve triangular_solve lu_solve qr")
form("mean_all", op="mean")
form("cumsum", [*PROMOTED, Attr("axis")])
form("logcumsumexp", PROMOTED)
form("cumprod", PROMOTED, required={"exclusive": False, "reverse": False})
form("var std", ignored={"unbiased": True}, written=False)
form("variance", op="var", lacks="correction", written=False)
form("p_norm", also="epsilon")
form("norm", also="is_test")
form("frobenius_norm", ["X", Attr("dim")], lacks="out_dtype")
form("matmul", BOTH_PROMOTED, op="matmul_v2", renamed={"transpose_x": "trans_x", "transpose_y": "trans_y"})
form("bmm", op="matmul_v2", implied={"trans_x": False, "trans_y": False})
form("legacy_matmul", op="matmul", renamed={"transpose_x": "transpose_X", "transpose_y": "transpose_Y"}, written=False)
form("matmul_with_flatten", op="mul", written=False)
form("addmm", renamed={"beta": "Beta", "alpha": "Alpha"})
form("baddbmm", renamed={"beta": "Beta", "alpha": "Alpha"}, written=False)
form("cross", renamed={"axis": "dim"})
form("det", op="determinant")
form("slogdet", op="slogdeterminant")
form("slogdet_v2", written=False)
form("lu", required={"pivot": True}, implied={"scalar_infos": True})
form("lu_unpack", ignored={"unpack_ludata": True, "unpack_pivots": True})

# Activations
form("elu celu selu gelu softplus soft_relu stanh prelu maxout softmax log_softmax gumbel_softmax")
form("relu relu6 sigmoid swish logsigmoid softsign tanh_shrink", PROMOTED, lacks="threshold beta")
form("silu", PROMOTED, op="swish", lacks="beta")
form("hardswish", op="hard_swish", implied={"threshold": 6.0, "scale": 6.0, "offset": 3.0})
form("hardsigmoid", op="hard_sigmoid")
form("hardshrink", op="hard_shrink")
form("hardtanh", ["X"], op="clip", renamed={"t_min": "min", "t_max": "max"})
form("softshrink", renamed={"threshold": "lambda"})
form("leaky_relu", renamed={"negative_slope": "alpha"})
form("thresholded_relu", also="value")
form("swiglu", written=False)
form("mish", renamed={"lambda": "threshold"})
form("rrelu", required=_TESTING, implied=_TESTING)

# Layers
RESIZINGS = "nearest_interp linear_interp bilinear_interp bicubic_interp trilinear_interp"
_RESIZED, _LAYOUT = ["X", Int32("OutSize"), "SizeTensor", "Scale"], {"data_format": "data_layout"}
form("layer_norm instance_norm lrn spectral_norm affine_channel")
form("add_position_encoding label_smooth crf_decoding viterbi_decode")
form("conv2d depthwise_conv2d conv3d conv3d_transpose", ["Input", "Filter"])
form("conv2d_transpose depthwise_conv2d_transpose", ["Input", "Filter", Attr("output_size")])
form("pool2d", ["X", Attr("ksize")])
form("pool3d max_pool2d_with_index max_pool3d_with_index", renamed={"kernel_size": "ksize"}, also="ceil_mode")
form("fractional_max_pool2d fractional_max_pool3d", ignored={"return_mask": True})
form("unpool", ["X", "Indices", Attr("output_size")], also="data_format", renamed={"padding": "paddings"},
    implied={"unpooling_type": "max"})
form("unpool3d", also="data_format")
form(RESIZINGS, _RESIZED, op="{}_v2", renamed=_LAYOUT)
form("interp_antialias", _RESIZED, renamed=_LAYOUT, written=False)
form("grid_sample", op="grid_sampler")
form("affine_grid", ["Theta", Attr("output_shape", "OutputShape")])
form("batch_norm", ["X", "Mean", "Variance", "Scale", "Bias"], [*SCHEMAS["batch_norm"].outputs, None],
    also="is_test momentum use_global_stats trainable_statistics", renamed=_LAYOUT)
form("rms_norm", op="plain_rms_norm", written=False)  # Paddle 2.6 has a fused operator of that name
form("group_norm", renamed=_LAYOUT)
form("dropout", ["X", "Seed", Attr("dropout_prob")], also="is_test seed fix_seed",
    renamed={"mode": "dropout_implementation"}, written=False)
form("embedding", op="lookup_table_v2", ignored={"sparse": False})
form("embedding_with_scaled_gradient", op="lookup_table_v2", written=False)
form("lookup_table", ["W", "Ids"], ignored={**SCHEMAS["lookup_table"].unused, **_TESTING}, written=False)
form("bilinear", op="bilinear_tensor_product")
form("rnn", ["Input", "PreState", "WeightList", Int32("SequenceLength"), None],
    ["Out", "DropoutState", "State", "Reserve"], also="dropout_prob input_size seed is_test")

# On LoD, which Paddle 3 has no way to feed
form("lod_reset sequence_expand", written=False)
form("sequence_pool", also="is_test", written=False)
form("sequence_softmax", PROMOTED, written=False)
form("sequence_conv", ["X", "PaddingData", "Filter"], written=False, renamed={"context_length": "contextLength",
    "context_start": "contextStart", "context_stride": "contextStride", "padding_trainable": "paddingTrainable"})
form("gru", ["Input", "H0", "Weight", "Bias"], ["BatchGate", "BatchResetHiddenPrev", "BatchHidden", "Hidden"],
    ignored=_TESTING, written=False)
form("lstm", ["Input", "H0", "C0", "Weight", "Bias"], ignored=_TESTING, written=False)

# Losses and graphs
_EDGES = ["Src_index", "Dst_index", Attr("out_size", "Out_size")]
form("bce_loss log_loss huber_loss hinge_loss identity_loss accuracy segment_pool")
form("cross_entropy_with_softmax", op="softmax_with_cross_entropy", ignored={"numeric_stable_mode": True})
form("nll_loss", written=False)
form("sigmoid_cross_entropy_with_logits", implied={"weighs_all": True})
form("kldiv_loss", also="log_target")
form("hsigmoid_loss", ["X", "Label", "W", "Bias", "PathTable", "PathCode"], op="hierarchical_sigmoid",
    ignored={"is_sparse": False})
form("warpctc", ignored={"norm_by_times": False})
form("warprnnt", ignored={"fastemit_lambda": 0.0})
form("yolo_loss", op="yolov3_loss")
form("send_u_recv", ["X", *_EDGES], op="graph_send_recv")
form("send_ue_recv", ["X", "Y", *_EDGES], op="graph_send_ue_recv")
form("send_uv", op="graph_send_uv")
form("reindex_graph", ["X", "Neighbors", "Count", None, None], op="graph_reindex")

# Detection
form("matrix_nms prior_box anchor_generator box_clip")
form("multiclass_nms3", ["BBoxes", "Scores", Int32("RoisNum")])
form("nms", renamed={"threshold": "iou_threshold"})
form("yolo_box", ["X", Int32("ImgSize")])
form("box_coder", ["PriorBox", "PriorBoxVar", "TargetBox"])
form("roi_align roi_pool psroi_pool", ["X", "ROIs", Int32("RoisNum")])
form("deformable_conv", ["Input", "Offset", "Filter", "Mask"], also="im2col_step")
form("generate_proposals", ["Scores", "BboxDeltas", "ImShape", "Anchors", "Variances"], op="generate_proposals_v2",
    renamed={"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"})
form("distribute_fpn_proposals", ["FpnRois", Int32("RoisNum")], ["MultiFpnRois", "MultiLevelRoIsNum", "RestoreIndex"])
form("collect_fpn_proposals", renamed={"post_nms_topn": "post_nms_topN"})

# Quantisation
_AVERAGED = ["Out", "OutScale", "OutState", "OutAccum"]
form("fake_quantize_abs_max fake_quantize_dequantize_abs_max fake_dequantize_max_abs")
form("fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max")
form("fake_channel_wise_dequantize_max_abs")
form("fake_quantize_range_abs_max", gives=["Out", "OutScale", "OutScales"], also="window_size", required=_TESTING,
    implied=_TESTING)
form("fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max", gives=_AVERAGED,
    also="moving_rate", required=_TESTING, implied=_TESTING)
form("moving_average_abs_max_scale", ["X", "InAccum", "InState"], _AVERAGED, also="moving_rate is_test", written=False)
form("quantize_linear dequantize_linear", ["X", "Scale", "ZeroPoint", None, None], ["Y", None, None, None],
    required=_TESTING, implied=_TESTING, written=False)  # on the CPU, Paddle 3's dequantize_linear is wrong
