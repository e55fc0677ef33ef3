"""Losses, medians, factors of matrices, graphs and the rarer distributions."""

from .form import Attr, Form, Int32, Promoted

_EDGES: list[str | Attr] = ["Src_index", "Dst_index", Attr("out_size", "Out_size")]
_CLASSES = "soft_label use_softmax ignore_index axis"
_YOLO = "anchors anchor_mask class_num ignore_thresh downsample_ratio use_label_smooth scale_x_y"

_LOSSES = [
    Form(
        "cross_entropy_with_softmax",
        ["Logits", "Label"],
        ["Softmax", "Loss"],
        _CLASSES,
        op="softmax_with_cross_entropy",
        ignored={"numeric_stable_mode": True},
    ),
    Form("nll_loss", ["X", "Label", "Weight"], ["Out", "Total_weight"], "ignore_index reduction", written=False),
    Form("bce_loss", ["X", "Label"]),
    Form("log_loss", ["Predicted", "Labels"], ["Loss"], "epsilon"),
    Form(
        "sigmoid_cross_entropy_with_logits",
        ["X", "Label", "pos_weight"],
        attrs="normalize ignore_index",
        implied={"weighs_all": True},
    ),
    Form("kldiv_loss", ["X", "Target"], ["Loss"], "reduction log_target"),
    Form("huber_loss", ["X", "Y"], ["Out", "Residual"], "delta"),
    Form("identity_loss", attrs="reduction"),
    Form("accuracy", ["Out", "Indices", "Label"], ["Accuracy", "Correct", "Total"]),
    Form("hinge_loss", ["Logits", "Labels"], ["Loss"]),
    Form(
        "hsigmoid_loss",
        ["X", "Label", "W", "Bias", "PathTable", "PathCode"],
        ["Out", "PreOut", "W_Out"],
        "num_classes",
        op="hierarchical_sigmoid",
        ignored={"is_sparse": False},
    ),
    Form(
        "warpctc",
        ["Logits", "Label", "LogitsLength", "LabelLength"],
        ["Loss", "WarpCTCGrad"],
        "blank",
        ignored={"norm_by_times": False},
    ),
    Form(
        "warprnnt",
        ["input", "label", "input_lengths", "label_lengths"],
        ["loss", "warprnntgrad"],
        "blank",
        ignored={"fastemit_lambda": 0.0},
    ),
    Form(
        "yolo_loss",
        ["X", "GTBox", "GTLabel", "GTScore"],
        ["Loss", "ObjectnessMask", "GTMatchMask"],
        _YOLO,
        op="yolov3_loss",
    ),
]
_GRAPHS = [
    Form("segment_pool", ["X", "SegmentIds"], ["Out", "SummedIds"], "pooltype"),
    Form("send_u_recv", ["X", *_EDGES], ["Out", "Dst_count"], "reduce_op", op="graph_send_recv"),
    Form("send_ue_recv", ["X", "Y", *_EDGES], ["Out", "Dst_count"], "message_op reduce_op", op="graph_send_ue_recv"),
    Form("send_uv", ["x", "y", "src_index", "dst_index"], ["out"], "message_op", op="graph_send_uv"),
    Form(
        "reindex_graph",
        ["X", "Neighbors", "Count", None, None],
        ["Reindex_Src", "Reindex_Dst", "Out_Nodes"],
        op="graph_reindex",
    ),
]
_FACTORS = [
    Form("lu", ["X"], ["Out", "Pivots", "Infos"], required={"pivot": True}, implied={"scalar_infos": True}),
    Form("lu_unpack", ["X", "Pivots"], ["Pmat", "L", "U"], ignored={"unpack_ludata": True, "unpack_pivots": True}),
    Form("lu_solve", ["b", "lu", "pivots"], ["out"], "trans"),
    Form("cholesky_solve", ["X", "Y"], attrs="upper"),
    Form("slogdet", ["Input"], op="slogdeterminant"),
    Form("slogdet_v2", ["Input"], ["sign", "logdet"], written=False),
    Form("qr", ["X"], ["Q", "R"], "mode"),
]
_DISTRIBUTIONS = [
    Form("poisson"),
    Form("binomial", ["count", "prob"], ["out"]),
    Form("standard_gamma", ["x"], ["out"]),
    Form("dirichlet", ["Alpha"]),
    Form("exponential_", op="exponential", renamed={"lam": "lambda"}),
]

FORMS = [
    *_LOSSES,
    *_GRAPHS,
    *_FACTORS,
    *_DISTRIBUTIONS,
    # Their `axis` is an IntArray, which no schema has a type for.
    *(
        Form(name, ["X"], ["Out", "MedianIndex"], "axis keepdim mode", written=False)
        for name in ("median", "nanmedian")
    ),
    *(Form(name, ["x", "y"], ["out"]) for name in ("nextafter", "gammaincc")),
    *(
        Form(name, ["x"], ["out", "mask"], "output_size kernel_size random_u", ignored={"return_mask": True})
        for name in ("fractional_max_pool2d", "fractional_max_pool3d")
    ),
    Form(
        "histogram",
        ["X", "Weight"],
        attrs="bins density",
        renamed={"min": "float_min", "max": "float_max"},
        implied={"min": 0, "max": 0},
    ),
    Form("polygamma", ["x"], ["out"], "n"),
    Form("reduce_as", ["x", "target"], ["out"]),
    Form("logspace", ["Start", "Stop", Int32("Num"), "Base"], attrs="dtype"),
    Form("shard_index", attrs="index_num nshards shard_id ignore_value"),
    Form("stft", ["X", "Window"], attrs="n_fft hop_length normalized onesided"),
    Form("range_v2", [Promoted("Start"), Promoted("End"), Promoted("Step")], attrs="dtype", written=False),
    Form("embedding_with_scaled_gradient", ["Ids", "W"], attrs="padding_idx", op="lookup_table_v2", written=False),
    Form("clip_by_norm", attrs="max_norm"),
    Form("squared_l2_norm"),
]
