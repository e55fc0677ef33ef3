"""Losses, medians, and pooling over segments and graphs."""

from ..graph import AttrType as T
from ..schema import Family, Unused, beyond, one_of, typed, varying

# fmt: off
_PARAMETER_SERVER = dict.fromkeys(
    "is_sparse remote_prefetch trainer_id height_sections epmap table_names".split(), Unused.TRAINING)
_POOLING = one_of("SUM", "MEAN", "MAX", "MIN")
_MESSAGE = one_of("ADD", "MUL")
_SIZE = varying(typed(T.LONGS, [0]))

losses = Family("losses")
losses("softmax_with_cross_entropy", "Logits Label", "Softmax Loss", soft_label=False, use_softmax=True,
    ignore_index=-100, axis=-1, numeric_stable_mode=Unused.DEVICE)
losses("cross_entropy", "X Label", "Y", soft_label=False, ignore_index=-100)
losses("cross_entropy2", "X Label", "Y -XShape -MatchX", ignore_index=-100)
losses("nll_loss", "X Label Weight?", "Out Total_weight", ignore_index=typed(T.LONG, -100),
    reduction=one_of("mean", "sum", "none"))
losses("bce_loss", "X Label")
losses("log_loss", "Predicted Labels", "Loss", epsilon=T.FLOAT)
losses("sigmoid_cross_entropy_with_logits", "X Label pos_weight?", normalize=False, ignore_index=-100,
    weighs_all=beyond(False))
losses("kldiv_loss", "X Target", "Loss", reduction=one_of("mean", "sum", "batchmean", "none"), log_target=beyond(False))
losses("huber_loss", "X Y", "Out Residual", delta=T.FLOAT)
losses("hinge_loss", "Logits Labels", "Loss")
losses("identity_loss", reduction=one_of(1, 0, 2))
losses("accuracy", "Out Indices Label", "Accuracy Correct Total")
losses("rank_loss", "Label Left Right")
losses("hierarchical_sigmoid", "X W Label PathTable? PathCode? Bias?", "Out -PreOut -W_Out", num_classes=2,
    **_PARAMETER_SERVER)

alignments = Family("alignments")
alignments("warpctc", "Logits Label LogitsLength? LabelLength?", "Loss -WarpCTCGrad", blank=0,
    norm_by_times=Unused.TRAINING)
alignments("warprnnt", "input label input_lengths label_lengths", "loss -warprnntgrad", blank=0,
    fastemit_lambda=Unused.TRAINING)

yolo_loss = Family("yolo_loss")
yolo_loss("yolov3_loss", "X GTBox GTLabel GTScore?", "Loss -ObjectnessMask -GTMatchMask", anchors=T.INTS,
    anchor_mask=T.INTS, class_num=1, ignore_thresh=0.7, downsample_ratio=32, use_label_smooth=True, scale_x_y=1.0)

medians = Family("medians")
medians("median", "X", "Out MedianIndex", axis=[], keepdim=True, mode=one_of("avg", "min"))
medians("nanmedian", "X", "Out MedianIndex", axis=[], keepdim=True, mode=beyond(one_of("avg", "min")))

segments = Family("segments")
segments("segment_pool", "X SegmentIds", "Out -SummedIds", pooltype=_POOLING)
segments("graph_send_recv", "X Src_index Dst_index Out_size?", "Out -Dst_count", reduce_op=_POOLING, out_size=_SIZE)
segments("graph_send_ue_recv", "X Y Src_index Dst_index Out_size?", "Out -Dst_count", message_op=_MESSAGE,
    reduce_op=_POOLING, out_size=_SIZE)
segments("graph_send_uv", "x y src_index dst_index", "out", message_op=_MESSAGE)
segments("graph_reindex", "X Neighbors Count -HashTable_Value -HashTable_Index", "Reindex_Src Reindex_Dst Out_Nodes")
