"""Losses, which are left in a program that was exported with its labels, or that scores its own guesses."""

import numpy as np
import paddle
from building import VERSION, api, between, feed, floats, grid, int32, int64, integers, op, raw, uniform, weight

F = None if paddle.__version__ < "2" else paddle.nn.functional
REDUCTIONS = ("none", "mean", "sum")


@api()
def cross_entropy():
    x, labels = floats(-5, 4, scale=3), feed([1, 0, 3, 2, 1], "i8", dims=[-1])
    choices = grid(weight=[None, between(0.5, 2, 4)], ignore_index=[-100, 1], reduction=REDUCTIONS)
    narrow = F.cross_entropy(x, feed([1, -100, 3, 2, 1], "i4"), reduction="none")
    return [F.cross_entropy(x, labels, **a) for a in choices], narrow, F.cross_entropy(x, labels, label_smoothing=0.1)


@api()
def cross_entropy_along_other_axes():
    x, labels, shares = floats(-2, 3, 4), integers(0, 3, -2, 1, 4), F.softmax(floats(-2, 3, 4), 1)
    hard = F.softmax_with_cross_entropy(x, labels, ignore_index=2, return_softmax=True, axis=1)
    soft = F.softmax_with_cross_entropy(x, shares, soft_label=True, return_softmax=True, axis=1)
    given = [
        F.cross_entropy(F.softmax(x, 1), each, reduction="none", soft_label=each is shares, axis=1, use_softmax=False)
        for each in (labels, shares)
    ]
    return hard, soft, given, F.cross_entropy(floats(3, 4, dtype="float64"), int64(0, 3, 1))


@api()
def cross_entropy_of_certainties():
    x, labels = feed([[0, 200, -200], [90, 0, 1], [0, -np.inf, 1]], "f4"), int64(2, 1, 1)
    certain, shares = feed([[0, 1, 0], [1, 0, 0], [0.5, 0, 0.5]], "f4"), feed([[0.5, 0.25, 0.25]] * 3, "f4")
    return (
        F.softmax_with_cross_entropy(x, labels.unsqueeze(1), return_softmax=True),
        F.cross_entropy(x, shares, reduction="none", soft_label=True),
        F.cross_entropy(certain, labels, reduction="none", use_softmax=False),
    )


@raw("1.8 2.6")
def older_cross_entropies():
    x, labels, shares = between(0.1, 1, -4, 3), integers(0, 3, -4, 1), between(0, 1, -4, 3)
    return (
        op("cross_entropy", "Y", X=x, Label=labels, ignore_index=1),
        op("cross_entropy", "Y", X=x, Label=shares, soft_label=True),
        op("cross_entropy2", "Y -XShape -MatchX", X=x, Label=labels, ignore_index=2),
        op("softmax_with_cross_entropy", "Softmax Loss", Logits=x, Label=labels),
    )


@api()
def binary_cross_entropy():
    x, labels = floats(-3, 4, scale=9), between(0, 1, -3, 4)
    ends = F.binary_cross_entropy(feed([0, 1, 0, 1], "f4"), feed([0, 0, 1, 1], "f4"), reduction="none")
    weighted = F.binary_cross_entropy_with_logits(x, labels, reduction="none", pos_weight=between(0.5, 3, 4))
    plain = F.binary_cross_entropy(between(0, 1, -3, 4), labels), F.binary_cross_entropy_with_logits(x, labels)
    return ends, weighted, plain, F.sigmoid_focal_loss(x, labels, reduction="none")


@raw()
def sigmoid_cross_entropy():
    x, labels = floats(-3, 4, scale=4), integers(-1, 2, -3, 4, dtype="float32")
    choices = grid(normalize=[False, True], ignore_index=[-100, -1])
    outputs = [op("sigmoid_cross_entropy_with_logits", X=x, Label=labels, **a) for a in choices]
    if VERSION != "1.8":
        outputs.append(op("sigmoid_cross_entropy_with_logits", X=x, Label=labels, pos_weight=between(1, 3, -3, 4)))
    return outputs


@api()
def nll_loss():
    choices = grid(weight=[None, between(0.5, 2, 3)], ignore_index=[-100, 1], reduction=REDUCTIONS)
    rows, images = (floats(-4, 3), integers(0, 3, -4)), (floats(2, 3, 2, 4), integers(0, 3, 2, 2, 4))
    # Paddle writes out of bounds when it reduces the loss of images with an ignored label.
    of_images = [F.nll_loss(*images, **a) for a in choices if a["reduction"] == "none" or a["ignore_index"] < 0]
    return [F.nll_loss(*rows, **a) for a in choices], of_images, F.nll_loss(floats(2, 3), int64(-100, -100))


@api()
def distances_as_losses():
    x, y = floats(-3, 4), floats(-3, 4)
    huber = [F.smooth_l1_loss(x, y, "none", delta) for delta in (1.0, 0.3)]
    return huber, F.log_loss(between(0, 1, -3, 1), between(0, 1, -3, 1), 0.01), F.mse_loss(x, y), F.l1_loss(x, y)


@api()
def kl_divergence():
    x, target = floats(-2, 3), feed([[0.2, 0, 0.8], [-0.5, 1, 0.3]], "f4")
    outputs = [F.kl_div(x, target, reduction) for reduction in (*REDUCTIONS, "batchmean")]
    return outputs, [F.kl_div(x, target, "none", log_target=True)] if VERSION == "3.3" else []


@raw("1.8 2.6")
def older_losses():
    x, y, flags = floats(-4, 1), floats(-4, 1), integers(0, 2, -4, 1, dtype="float32")
    reductions = (*REDUCTIONS, "batchmean")
    return (
        [op("kldiv_loss", "Loss", X=floats(-2, 3), Target=between(0, 1, -2, 3), reduction=each) for each in reductions],
        op("huber_loss", "Out Residual", X=x, Y=y, delta=0.5),
        op("hinge_loss", "Loss", Logits=x, Labels=flags),
        op("rank_loss", Label=flags, Left=x, Right=y),
    )


@api()
def hierarchical_sigmoid():
    x, labels = floats(4, 3, scale=2), int64(0, 5, 3, 6)
    table = feed([[0, 2, -1], [1, 3, 4], [0, -1, -1], [5, 1, -1]], "i8")
    custom = F.hsigmoid_loss(x, labels, 7, weight(6, 3), weight(6, 1), table, integers(0, 2, 4, 3))
    trees = [F.hsigmoid_loss(x, labels, count, weight(count - 1, 3), weight(count - 1, 1)) for count in (7, 8, 9)]
    return custom, trees, F.hsigmoid_loss(x * 50, labels, 7, weight(6, 3))


@api()
def ctc_loss():
    x, labels = floats(-6, -4, 5, scale=2), feed([[1, 1, 2], [3, 2, 3], [2, 0, 0], [1, 0, 0]], "i4")
    lengths = int64(6, 4, 1, 3), int64(3, 3, 1, 0)
    choices = grid(blank=[0, 4], reduction=["none", "sum"], norm_by_times=[False, True])
    too_short = F.ctc_loss(x, labels, int64(3, 2, 1, 3), lengths[1], reduction="none")
    return [F.ctc_loss(x, labels, *lengths, **a) for a in choices], too_short


@raw("1.8 2.6")
def ctc_loss_by_sequence():
    x, labels = floats(7, 4, lod=[[0, 4, 7]]), integers(1, 4, 3, 1, dtype="int32", lod=[[0, 2, 3]])
    return op("warpctc", "Loss -WarpCTCGrad", Logits=x, Label=labels)


@api()
def transducer_loss():
    x, labels = F.log_softmax(floats(-3, -4, -3, 5)), integers(1, 4, -3, -2, dtype="int32")
    choices = grid(blank=[0, 4], fastemit_lambda=[0.0, 0.1], reduction=["none"])
    raw_scores = F.rnnt_loss(floats(3, 4, 3, 5), labels, int32(4, 2, 1), int32(2, 0, 1), reduction="none")
    return [F.rnnt_loss(x, labels, int32(4, 2, 1), int32(2, 0, 1), **a) for a in choices], raw_scores


@api()
def yolo_loss():
    x, labels, scores = floats(-2, 16, 4, 4), integers(0, 3, -2, 5, dtype="int32"), between(0.2, 1, -2, 5)
    truths = np.concatenate([uniform(0.1, 0.9, 2, 5, 2), uniform(0.05, 0.5, 2, 5, 2)], 2)
    truths[0, 3], truths[1, 2] = 0, truths[1, 0] * 1.01  # padding, and two in one cell
    fixed = x, feed(truths, dims=[-1, 5, 4]), labels, [10, 13, 30, 25, 40, 60], [2, 1], 3
    choices = [{}, {"gt_score": scores, "use_label_smooth": False}, {"scale_x_y": 1.2}]
    return [paddle.vision.ops.yolo_loss(*fixed, threshold, 32, **a) for threshold in (0.7, 0.2) for a in choices]


@raw()
def accuracy():
    best, guesses = op("top_k" if VERSION == "1.8" else "top_k_v2", "Out Indices:int64", X=floats(-7, 5), k=2)
    return op("accuracy", "Accuracy Correct:int32 Total:int32", Out=best, Indices=guesses, Label=integers(0, 5, -7, 1))


@api("3.3")
def hints_for_training():
    rows = F.embedding(int64(0, 1, 2, 1), weight(3, 2), padding_idx=1, scale_grad_by_freq=True)
    return rows, [paddle.incubate.identity_loss(floats(-2, 3), reduction) for reduction in REDUCTIONS]
