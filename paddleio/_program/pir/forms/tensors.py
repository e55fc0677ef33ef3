"""Operators that make, reshape, join, index and sort tensors."""

from .form import Attr, Form, Int32, Promoted

SHAPE = Attr("shape", "ShapeTensor", "ShapeTensorList")
_NEW_SHAPE, _AXIS = Attr("shape", "Shape", "ShapeTensor"), Attr("axis", "AxisTensor")
_WINDOWS = "kernel_sizes strides paddings dilations"
_RANKED = ["Out", "Indices"]
_COPIES = "share_data memcpy memcpy_d2h memcpy_h2d shadow_feed"

_MAKING = [
    Form("assign"),
    Form("assign_out_", ["X", None], op="assign"),
    *(Form(name, op="assign", ignored={"dst_place_type": 0}) for name in _COPIES.split()),
    Form("cast", renamed={"dtype": "out_dtype"}),
    Form("shape", ["Input"]),
    Form("arange", ["Start", "End", "Step"], attrs="dtype", op="range"),
    Form("full_like", ["X", Attr("value")], attrs="dtype", op="fill_any_like"),
    Form("increment", renamed={"value": "step"}),
    Form("full_with_tensor", ["ValueTensor", SHAPE], op="fill_constant", written=False),
    Form("eye", [Attr("num_rows"), Attr("num_columns")], attrs="dtype"),
    Form("linspace", [Promoted("Start"), Promoted("Stop"), Int32("Num")], attrs="dtype"),
    Form("gaussian", [SHAPE], attrs="mean std seed dtype", op="gaussian_random"),
    Form("uniform", [SHAPE, Attr("min"), Attr("max")], attrs="seed dtype", op="uniform_random"),
    Form("randint", [SHAPE], attrs="low high dtype", implied={"seed": 0}),
    Form("randperm", [], attrs="n dtype"),
    Form("bernoulli"),
    Form("multinomial", ["X", Attr("num_samples")], attrs="replacement"),
    Form("tril_indices", [], ["out"], "rows cols offset dtype"),
    Form("triu_indices", [], ["out"], "row col offset dtype"),
    Form(
        "one_hot",
        ["X", Attr("depth", "depth_tensor")],
        op="one_hot_v2",
        implied={"dtype": 5, "allow_out_of_range": False},
    ),
    Form("sequence_mask", ["X", Attr("maxlen", "MaxLenTensor")], ["Y"], "out_dtype"),
    Form(
        "full_batch_size_like",
        ["Input"],
        attrs="shape input_dim_idx output_dim_idx dtype",
        op="fill_constant_batch_size_like",
        written=False,
    ),
]
_SHAPING = [
    *(Form(name, ["X", _NEW_SHAPE], op="reshape2", spare="XShape") for name in ("reshape", "legacy_reshape")),
    Form("flatten", attrs="start_axis stop_axis", op="flatten_contiguous_range", spare="XShape"),
    Form("squeeze", ["X", Attr("axes")], op="squeeze2", spare="XShape"),
    Form("unsqueeze", ["X", Attr("axes", "AxesTensor", "AxesTensorList")], op="unsqueeze2", spare="XShape"),
    Form("transpose", op="transpose2", renamed={"perm": "axis"}, spare="XShape"),
    Form("concat", ["X", _AXIS]),
    Form("stack", ["X"], ["Y"], "axis"),
    Form("split", ["X", Attr("sections", scalars="SectionsTensorList"), _AXIS], implied={"num": 0}),
    Form("split_with_num", ["X", _AXIS], attrs="num", op="split", implied={"sections": []}),
    Form("unbind", attrs="axis"),
    Form("unstack", ["X"], ["Y"], "axis num"),
    Form("tile", ["X", Attr("repeat_times", "RepeatTimes", "repeat_times_tensor")]),
    Form("expand", ["X", Attr("shape", "Shape", "expand_shapes_tensor")], op="expand_v2"),
    Form("repeat_interleave", renamed={"repeats": "Repeats", "axis": "dim"}),
    Form(
        "repeat_interleave_with_tensor_index",
        ["X", "RepeatsTensor"],
        op="repeat_interleave",
        renamed={"axis": "dim"},
        implied={"Repeats": 0},
    ),
    *map(Form, ("broadcast_tensors", "meshgrid", "is_empty")),
    Form("numel", ["Input"], op="size"),
    Form("flip", attrs="axis"),
    Form("reverse", ["X", Attr("axis")], op="flip"),
    Form("roll", ["X", Attr("shifts", "ShiftsTensor")], attrs="axis"),
    *(Form(name, attrs="diagonal", op="tril_triu", implied={"lower": name == "tril"}) for name in ("tril", "triu")),
    Form("diag", attrs="offset padding_value", op="diag_v2"),
    Form("diag_embed", ["Input"], attrs="offset dim1 dim2"),
    Form("diagonal", ["Input"], attrs="offset axis1 axis2"),
    Form("fill_diagonal", attrs="value offset wrap"),
    Form("fill_diagonal_tensor", ["X", "Y"], attrs="offset dim1 dim2"),
    Form("crop", ["X", _NEW_SHAPE, Attr("offsets", "Offsets", "OffsetsTensor")], op="crop_tensor"),
    Form("pad", ["X", Attr("pad_value")], attrs="paddings"),
    Form("pad3d", ["X", Attr("paddings", "Paddings")], attrs="mode data_format", renamed={"pad_value": "value"}),
    Form("pixel_shuffle", attrs="upscale_factor data_format"),
    Form("pixel_unshuffle", attrs="downscale_factor data_format"),
    Form("channel_shuffle", attrs="groups data_format"),
    Form("shuffle_channel", attrs="group"),
    Form("temporal_shift", attrs="seg_num shift_ratio data_format"),
    Form("unfold", ["X"], ["Y"], _WINDOWS),
    Form("fold", ["X"], ["Y"], f"output_sizes {_WINDOWS}"),
    Form("frame", attrs="frame_length hop_length axis"),
    Form("overlap_add", attrs="hop_length axis"),
]
# The index is the second operand of each.
GATHERS = [
    Form("gather", ["X", "Index", Attr("axis", "Axis")]),
    Form("gather_nd", ["X", "Index"]),
    Form("index_select", ["X", "Index"], renamed={"axis": "dim"}),
    Form("index_add", ["X", "Index", "AddValue"], attrs="axis"),
    Form("take_along_axis", ["Input", "Index"], ["Result"], renamed={"axis": "Axis"}),
    Form(
        "put_along_axis",
        ["Input", "Index", Promoted("Value")],
        ["Result"],
        renamed={"axis": "Axis", "reduce": "Reduce", "include_self": "Include_self"},
    ),
    Form("scatter", ["X", "Ids", "Updates"], attrs="overwrite"),
    Form("scatter_nd_add", ["X", "Index", "Updates"]),
]
_CHOOSING = [
    # From its second run on, that of Paddle 3.0 starts from its last result.
    Form("index_put", ["x", "indices", Promoted("value")], ["out"], "accumulate", written=False),
    Form("gather_tree", ["Ids", "Parents"]),
    Form("index_sample", ["X", "Index"]),
    Form("masked_select", ["X", "Mask"], ["Y"]),
    Form("multiplex", ["X", "Ids"]),
    Form("where", ["Condition", Promoted("X"), Promoted("Y")]),
    Form("nonzero", ["Condition"], op="where_index"),
    Form("argsort", ["X"], _RANKED, "axis descending stable"),
    Form("topk", ["X", Attr("k", "K")], _RANKED, "axis largest sorted", op="top_k_v2"),
    Form("kthvalue", ["X"], _RANKED, "k axis keepdim"),
    Form("mode", ["X"], _RANKED, "axis keepdim"),
    *(
        Form(f"arg{end}", ["X", Attr("axis")], attrs="keepdims flatten dtype", op=f"arg_{end}")
        for end in ("max", "min")
    ),
    Form("searchsorted", ["SortedSequence", "Values"], attrs="out_int32 right"),
    Form("bincount", ["X", "Weights", Attr("minlength")]),
    Form(
        "unique",
        ["X"],
        [*_RANKED, "Index", "Counts"],
        "return_index return_inverse return_counts axis dtype",
        implied={"is_sorted": True},
        ignored={"is_sorted": True},
    ),
    Form("unique_consecutive", ["X"], ["Out", "Index", "Counts"], "return_inverse return_counts axis dtype"),
]
_ARRAYS = [
    *(Form(name, op="lod_array_length", written=False) for name in ("array_length", "lod_array_length")),
    Form("array_read", ["X", "I"], op="read_from_array", written=False),
    Form("write_to_array", ["I", "X"], written=False),
    Form("assign_array", op="assign"),
    Form("array_to_tensor", ["X"], ["Out", "OutIndex"], "axis use_stack", op="tensor_array_to_tensor", written=False),
    Form("assert", ["Cond", "Data"], [], "summarize", written=False),
]
FORMS = [*_MAKING, *_SHAPING, *GATHERS, *_CHOOSING, *_ARRAYS]
