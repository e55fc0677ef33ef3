"""Losses of classes and of numbers. As in Paddle's kernels, most give one loss for each element or row."""

from __future__ import annotations

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, INT32, INT64, Value

_LEAST_LOG = -1e20  # what Paddle takes for the logarithm of 0
_LEAST_SHIFTED_SCORE = -64  # below the best of its row
_LEAST_BINARY_LOG = -100
_LARGEST_NODE_SCORE = 40
_REDUCTION_CODES = {0: "Sum", 1: "Mean"}


def logistic_loss(g: Builder, x: Value, label: Value | float) -> Value:
    """The cross entropy of sigmoid(x), in a form that cannot overflow."""
    return g.Add(g.Sub(g.Relu(x), g.Mul(x, label)), _soft_tail(g, x))


def _soft_tail(g: Builder, x: Value) -> Value:
    return g.Log(g.Add(g.Exp(g.Neg(g.Abs(x))), 1))


def _of_labels(g: Builder, x: Value, labels: Value, axis: int, ignore_index: int) -> tuple[Value, Value]:
    """The element that each label picks along `axis`, and whether that label is to be ignored."""
    labels = g.cast(labels, INT64)
    ignored = g.Equal(labels, ignore_index)
    return g.GatherElements(x, g.Where(ignored, 0, labels), axis=axis), ignored


def _entropy(g: Builder, shares: Value, label: Value, axis: int, soft_label: bool, ignore_index: int) -> Value:
    if soft_label:
        return g.Neg(g.reduce("Sum", g.Mul(label, g.Max(g.Log(shares), _LEAST_LOG)), [axis], keep=True))
    label = g.unsqueeze(label, axis) if label.rank < shares.rank else label
    share, ignored = _of_labels(g, shares, label, axis, ignore_index)
    return g.Where(ignored, 0, g.Neg(g.Max(g.Log(share), _LEAST_LOG)))


@lowers("softmax_with_cross_entropy")
def softmax_with_cross_entropy(
    g: Builder, logits: Value, label: Value, *, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Value, Value]:
    shares, axis = logits, logits.axis(axis)
    if use_softmax:
        shifted = g.Sub(logits, g.reduce("Max", logits, [axis], keep=True))
        shares = g.Softmax(g.Max(shifted, _LEAST_SHIFTED_SCORE), axis=axis)
    return shares, _entropy(g, shares, label, axis, soft_label, ignore_index)


@lowers("cross_entropy", "cross_entropy2")
def cross_entropy(g: Builder, x: Value, label: Value, *, soft_label: bool = False, ignore_index: int) -> Value:
    loss = _entropy(g, x, label, x.rank - 1, soft_label, ignore_index)
    return g.squeeze(loss, -1) if label.rank < x.rank else loss


@lowers("nll_loss")
def nll_loss(
    g: Builder, x: Value, label: Value, weight: Value | None = None, *, ignore_index: int, reduction: str
) -> tuple[Value, Value]:
    picked, ignored = (g.squeeze(each, 1) for each in _of_labels(g, x, g.unsqueeze(label, 1), 1, ignore_index))
    weights = g.Where(ignored, 0, g.Gather(weight, g.Where(ignored, 0, label)) if weight else g.const(1, x.dtype))
    losses = g.Where(ignored, 0, g.Neg(g.Mul(picked, weights)))
    if reduction == "none":
        return losses, g.const(0, x.dtype)
    loss, total = g.reduce("Sum", losses), g.reduce("Sum", weights)
    return g.Div(loss, g.Where(g.Equal(total, 0), 1, total)) if reduction == "mean" else loss, total


def _binary_entropy(g: Builder, label: Value, log_yes: Value, log_no: Value) -> Value:
    return g.Sub(g.Mul(g.Sub(label, 1), log_no), g.Mul(label, log_yes))


@lowers("bce_loss")
def bce_loss(g: Builder, x: Value, label: Value) -> Value:
    return _binary_entropy(g, label, *(g.Max(g.Log(share), _LEAST_BINARY_LOG) for share in (x, g.Sub(1, x))))


@lowers("log_loss")
def log_loss(g: Builder, predicted: Value, labels: Value, *, epsilon: float) -> Value:
    return _binary_entropy(g, labels, *(g.Log(g.Add(share, epsilon)) for share in (predicted, g.Sub(1, predicted))))


@lowers("sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy(
    g: Builder,
    x: Value,
    label: Value,
    pos_weight: Value | None = None,
    *,
    normalize: bool,
    ignore_index: int,
    weighs_all: bool,
) -> Value:
    """`pos_weight` multiplies the whole loss of a positive label. Paddle 2 applies it to one term of that."""
    loss = logistic_loss(g, x, label)
    if pos_weight:
        term = logistic_loss(g, x, 1) if weighs_all else _soft_tail(g, x)
        loss = g.Add(loss, g.Mul(term, g.Sub(pos_weight, 1)))
    loss = g.Where(g.Equal(g.cast(label, INT64), ignore_index), 0, loss)
    if not normalize:
        return loss
    return g.Div(loss, g.reduce("Sum", g.cast(g.Greater(g.Abs(g.Sub(label, ignore_index)), 1e-6), x.dtype)))


@lowers("kldiv_loss")
def kldiv_loss(g: Builder, x: Value, target: Value, *, reduction: str, log_target: bool) -> Value:
    if log_target:
        losses = g.Mul(g.Exp(target), g.Sub(target, x))
    else:
        losses = g.Where(g.LessOrEqual(target, 0), 0, g.Mul(target, g.Sub(g.Log(target), x)))
    if reduction == "batchmean":
        return g.Div(g.reduce("Sum", losses), g.cast(g.dim(x, 0), x.dtype))
    return losses if reduction == "none" else g.reduce(reduction.title(), losses)


@lowers("huber_loss")
def huber_loss(g: Builder, x: Value, y: Value, *, delta: float) -> tuple[Value, Value]:
    residual = g.Sub(y, x)
    size = g.Abs(residual)
    near = g.Min(size, delta)
    return g.Mul(near, g.Sub(size, g.Mul(near, 0.5))), residual


@lowers("hinge_loss")
def hinge_loss(g: Builder, logits: Value, labels: Value) -> Value:
    return g.Relu(g.Sub(1, g.Mul(logits, g.Sub(g.Mul(labels, 2), 1))))


@lowers("rank_loss")
def rank_loss(g: Builder, label: Value, left: Value, right: Value) -> Value:
    return logistic_loss(g, g.Sub(left, right), label)


@lowers("identity_loss", lod=False)
def identity_loss(g: Builder, x: Value, *, reduction: int) -> Value:
    return g.reduce(_REDUCTION_CODES[reduction], x) if reduction in _REDUCTION_CODES else x


@lowers("accuracy", lod=False)
def accuracy(g: Builder, indices: Value, label: Value) -> tuple[Value, Value, Value]:
    """The share of the rows whose label is among their best guesses, their number, and that of all rows."""
    hits = g.cast(g.Equal(g.cast(indices, INT64), g.reshape(g.cast(label, INT64), [-1, 1])), INT32)
    correct, total = g.reduce("Sum", g.reduce("Max", hits, [1])), g.cast(g.dim(indices, 0), INT32)
    return g.Div(g.cast(correct, FLOAT32), g.cast(g.Max(total, 1), FLOAT32)), correct, total


def _paths_in_a_full_tree(g: Builder, label: Value, num_classes: int) -> tuple[Value, Value]:
    """From each leaf upwards, the nodes and the side taken at each. Past the root, the node is -1."""
    leaves = g.Add(g.reshape(label, [-1, 1]), num_classes)  # numbered as in a heap
    below = g.Div(leaves, [2**level for level in range((num_classes - 1).bit_length())])
    return g.Sub(g.Div(below, 2), 1), g.Mod(below, 2)


@lowers("hierarchical_sigmoid")
def hierarchical_sigmoid(
    g: Builder,
    x: Value,
    w: Value,
    label: Value,
    path_table: Value | None = None,
    path_code: Value | None = None,
    bias: Value | None = None,
    *,
    num_classes: int,
) -> Value:
    """As in Paddle, a path that is shorter than the longest is filled up with scores of 0."""
    nodes, sides = (path_table, path_code) if path_table and path_code else _paths_in_a_full_tree(g, label, num_classes)
    on_path = g.Equal(g.CumSum(g.cast(g.Less(nodes, 0), INT64), 1), 0)
    nodes = g.Max(nodes, 0)
    scores = g.reduce("Sum", g.Mul(g.Gather(w, nodes), g.unsqueeze(x, 1)), [2])
    scores = g.Add(scores, g.Gather(g.flatten(bias), nodes)) if bias else scores
    scores = g.Where(on_path, g.Clip(scores, -_LARGEST_NODE_SCORE, _LARGEST_NODE_SCORE), 0)
    return g.reduce("Sum", logistic_loss(g, scores, g.cast(g.Greater(sides, 0), x.dtype)), [1], keep=True)
