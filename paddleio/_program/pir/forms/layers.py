"""Activations, convolutions, pools, norms, resizing and recurrent layers."""

from .form import PROMOTED, Attr, Form, Int32

RESIZINGS = ("nearest", "linear", "bilinear", "bicubic", "trilinear")
_CONV = "strides paddings padding_algorithm dilations groups data_format"
_POOL = "strides paddings ceil_mode exclusive data_format pooling_type global_pooling adaptive padding_algorithm"
_INDEXED_POOL = "strides paddings global_pooling adaptive ceil_mode"
_RESIZE = "out_d out_h out_w scale interp_method align_corners align_mode"
_FILTERED, _AFFINE = ["Input", "Filter"], ["X", "Scale", "Bias"]
_LAYOUT, _WINDOW, _TESTING = {"data_format": "data_layout"}, {"kernel_size": "ksize"}, {"is_test": True}
_SAVED = ["SavedMean", "SavedVariance"]
_SERVER = """is_sparse is_distributed remote_prefetch entry_config is_test entry table_class table_names trainer_id slot
    grad_inplace epmap height_sections"""
_CONTEXT = {"context_length": "contextLength", "context_start": "contextStart", "context_stride": "contextStride"}

_ACTIVATIONS = [
    *(Form(name, PROMOTED) for name in "relu relu6 sigmoid swish logsigmoid softsign tanh_shrink".split()),
    Form("silu", PROMOTED, op="swish"),
    Form("hardswish", op="hard_swish", implied={"threshold": 6.0, "scale": 6.0, "offset": 3.0}),
    Form("hardsigmoid", attrs="slope offset", op="hard_sigmoid"),
    Form("hardshrink", attrs="threshold", op="hard_shrink"),
    Form("hardtanh", op="clip", renamed={"t_min": "min", "t_max": "max"}),
    Form("softshrink", renamed={"threshold": "lambda"}),
    Form("leaky_relu", renamed={"negative_slope": "alpha"}),
    Form("thresholded_relu", attrs="threshold", required={"value": 0.0}),
    *(Form(name, attrs="alpha") for name in ("elu", "celu")),
    Form("selu", attrs="scale alpha"),
    Form("gelu", attrs="approximate"),
    Form("mish", renamed={"lambda": "threshold"}),
    Form("softplus", attrs="beta threshold"),
    Form("soft_relu", attrs="threshold"),
    Form("stanh", attrs="scale_a scale_b"),
    Form("prelu", ["X", "Alpha"], attrs="data_format mode"),
    Form("rrelu", ["X"], ["Out", "Noise"], "lower upper", required=_TESTING, implied=_TESTING),
    Form("maxout", attrs="groups axis"),
    *(Form(name, attrs="axis") for name in ("softmax", "log_softmax")),
    Form("gumbel_softmax", attrs="temperature hard axis"),
]
_IMAGES = [
    *(Form(name, _FILTERED, ["Output"], _CONV) for name in ("conv2d", "depthwise_conv2d", "conv3d")),
    *(
        Form(name, [*_FILTERED, Attr("output_size")], ["Output"], f"{_CONV} output_padding")
        for name in ("conv2d_transpose", "depthwise_conv2d_transpose")
    ),
    Form("conv3d_transpose", _FILTERED, ["Output"], f"{_CONV} output_padding output_size"),
    Form("pool2d", ["X", Attr("ksize")], attrs=_POOL),
    Form("pool3d", attrs=_POOL, renamed=_WINDOW),
    *(
        Form(name, ["X"], ["Out", "Mask"], _INDEXED_POOL, renamed=_WINDOW)
        for name in ("max_pool2d_with_index", "max_pool3d_with_index")
    ),
    Form(
        "unpool",
        ["X", "Indices", Attr("output_size")],
        attrs="ksize strides data_format",
        renamed={"padding": "paddings"},
        implied={"unpooling_type": "max"},
    ),
    Form("unpool3d", ["X", "Indices"], attrs="ksize strides paddings output_size data_format"),
    *(
        Form(name, ["X", Int32("OutSize"), "SizeTensor", "Scale"], attrs=_RESIZE, op=f"{name}_v2", renamed=_LAYOUT)
        for name in (f"{method}_interp" for method in RESIZINGS)
    ),
    Form(
        "interp_antialias",
        ["X", Int32("OutSize"), "SizeTensor", "Scale"],
        attrs=_RESIZE,
        renamed=_LAYOUT,
        written=False,
    ),
    Form("grid_sample", ["X", "Grid"], ["Output"], "mode padding_mode align_corners", op="grid_sampler"),
    Form("affine_grid", ["Theta", Attr("output_shape", "OutputShape")], ["Output"], "align_corners"),
]
_NORMS = [
    Form(
        "batch_norm",
        ["X", "Mean", "Variance", "Scale", "Bias"],
        ["Y", "MeanOut", "VarianceOut", *_SAVED, None],
        "is_test momentum epsilon use_global_stats trainable_statistics",
        renamed=_LAYOUT,
    ),
    Form("layer_norm", _AFFINE, ["Y", "Mean", "Variance"], "epsilon begin_norm_axis"),
    Form("group_norm", _AFFINE, ["Y", "Mean", "Variance"], "epsilon groups", renamed=_LAYOUT),
    Form("instance_norm", _AFFINE, ["Y", *_SAVED], "epsilon"),
    Form("lrn", ["X"], ["Out", "MidOut"], "n k alpha beta data_format"),
    Form("spectral_norm", ["Weight", "U", "V"], attrs="dim power_iters eps"),
    Form("affine_channel", _AFFINE, attrs="data_layout"),
    Form(
        "dropout",
        ["X", "Seed", Attr("dropout_prob")],
        ["Out", "Mask"],
        "is_test seed fix_seed",
        renamed={"mode": "dropout_implementation"},
        written=False,
    ),
]
_TEXT = [
    Form("embedding", ["Ids", "W"], attrs="padding_idx", op="lookup_table_v2", ignored={"sparse": False}),
    Form("lookup_table", ["W", "Ids"], attrs="padding_idx", ignored=dict.fromkeys(_SERVER.split()), written=False),
    Form("bilinear", ["X", "Y", "Weight", "Bias"], op="bilinear_tensor_product"),
    Form("add_position_encoding", attrs="alpha beta"),
    Form("label_smooth", ["X", "PriorDist"], attrs="epsilon"),
    Form(
        "rnn",
        ["Input", "PreState", "WeightList", Int32("SequenceLength"), None],
        ["Out", "DropoutState", "State", "Reserve"],
        "dropout_prob is_bidirec input_size hidden_size num_layers mode seed is_test",
    ),
    Form("crf_decoding", ["Emission", "Transition", "Label", "Length"], ["ViterbiPath"]),
    Form("viterbi_decode", ["Input", "Transition", "Length"], ["Scores", "Path"], "include_bos_eos_tag"),
]
ON_LOD = [
    Form(
        "gru",
        ["Input", "H0", "Weight", "Bias"],
        ["BatchGate", "BatchResetHiddenPrev", "BatchHidden", "Hidden"],
        "activation gate_activation is_reverse origin_mode",
        ignored=_TESTING,
    ),
    Form(
        "lstm",
        ["Input", "H0", "C0", "Weight", "Bias"],
        ["Hidden", "Cell", "BatchGate", "BatchCellPreAct"],
        "use_peepholes is_reverse gate_activation cell_activation candidate_activation",
        ignored=_TESTING,
    ),
    Form("lod_reset", ["X", "Y"], attrs="target_lod append"),
    Form("sequence_conv", ["X", "PaddingData", "Filter"], renamed=_CONTEXT | {"padding_trainable": "paddingTrainable"}),
    Form("sequence_expand", ["X", "Y"], attrs="ref_level"),
    Form("sequence_pool", ["X"], ["Out", "MaxIndex"], "is_test pooltype pad_value"),
    Form("sequence_softmax", PROMOTED),
]
FORMS = [*_ACTIVATIONS, *_IMAGES, *_NORMS, *_TEXT, *ON_LOD]
