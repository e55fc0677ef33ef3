"""Medians, histograms, and pooling over segments and over the edges of a graph."""

import numpy as np
import paddle
from building import api, between, feed, floats, grid, int32, int64, integers, normal


def with_gaps():
    x = normal(4, 6)
    x[1, 2] = x[2, [0, 3]] = x[3] = np.nan
    x[0, 1], x[1, 0] = np.inf, np.inf
    return feed(x, dims=[-1, -1])


@api()
def median():
    x = floats(3, 4, 5)
    outputs = [paddle.median(x, **a) for a in grid(axis=[None, 0, 1, -1], keepdim=[False, True])]
    return outputs, paddle.median(integers(0, 9, 3, 4), 1), paddle.median(floats(6, dtype="float64"))


@api("3.3")
def median_with_places():
    x, ties = floats(-3, -4, 5), integers(0, 3, -4, 6)
    outputs = [paddle.median(x, mode="min", **a) for a in grid(axis=[None, 0, 1], keepdim=[False, True])]
    gaps = [paddle.median(with_gaps(), 1, mode=mode) for mode in ("avg", "min")]
    return (
        outputs,
        gaps,
        paddle.median(ties, 1, mode="min")[0],
        paddle.median(floats()),
        paddle.median(x, 1),
        paddle.median(floats(3, 0), 1),
    )


@api("2.6", clip_extra=False)
def nanmedian_of_paddle_2():
    """Saving would otherwise drop the output MedianIndex, without which Paddle crashes."""
    choices = grid(x=[with_gaps(), floats(2, 3, 4)], axis=[None, 1, [0, 1]], keepdim=[False, True])
    return [paddle.nanmedian(**a) for a in choices]


@api("3.3")
def nanmedian():
    x, gaps = floats(-2, 3, 4), with_gaps()
    outputs = [paddle.nanmedian(x, **a) for a in grid(axis=[None, 1, [0, 2], [-1, 1]], keepdim=[False, True])]
    outputs += [paddle.nanmedian(gaps, axis) for axis in (None, 0, 1)]
    lower = paddle.nanmedian(gaps, 1, mode="min"), paddle.nanmedian(x, [0, 2], mode="min")
    return outputs, lower, paddle.nanmedian(floats()), paddle.nanmedian(integers(-9, 9, 5, 4), 1)


@api("3.3")
def histogram_with_weights():
    x, weights, n = floats(-3, 8), between(0, 2, -3, 8), integers(-5, 9, 20)
    choices = grid(weight=[None, weights], density=[False, True])
    outputs = [paddle.histogram(x, 5, *span, **a) for span in ((0, 0), (-0.5, 1.25)) for a in choices]
    whole = paddle.histogram(n, 4), paddle.histogram(n, 3, -2, 7, density=True), paddle.histogram(n, 3, weight=n)
    return outputs, whole, paddle.histogram(feed([2, 2], "f4"), 4), paddle.histogram(floats(9, dtype="float64"), 3)


@api()
def segment_pool():
    pools = [getattr(paddle.geometric, f"segment_{kind}") for kind in ("sum", "mean", "max", "min")]
    pairs = [
        (floats(-6, 3), feed([0, 0, 1, 3, 3, 3], "i4", dims=[-1])),
        (floats(4, 2, 2, dtype="float64"), int64(1, 1, 1, 2)),
        (integers(-9, 9, 5), int64(0, 0, 2, 2, 2)),
    ]
    return [pool(*pair) for pool in pools for pair in pairs]


@api()
def send_and_receive():
    x, sources, targets = floats(-4, 3), int32(0, 1, 2, 0, 3), int32(1, 2, 1, 0, 1)
    choices = grid(reduce_op=["sum", "mean", "max", "min"], out_size=[None, 6, int32(3)])
    whole = paddle.geometric.send_u_recv(integers(-9, 9, 4, 2), int64(0, 1, 3), int64(2, 2, 0), "mean")
    return [paddle.geometric.send_u_recv(x, sources, targets, **a) for a in choices], whole


@api()
def messages_along_edges():
    x, y, sources, targets = floats(4, 2, 3), between(1, 2, 5, 1, 3), int64(0, 1, 2, 0, 3), int64(1, 2, 1, 0, 1)
    choices = grid(message_op=["add", "sub", "mul", "div"], reduce_op=["sum", "mean", "max", "min"])
    received = [paddle.geometric.send_ue_recv(x, y, sources, targets, **a) for a in choices]
    by_number = paddle.geometric.send_ue_recv(x, floats(5, 1, 1), sources, targets, "mul", out_size=5)
    kinds = ("add", "sub", "mul", "div")
    return received, by_number, [paddle.geometric.send_uv(x, y[:4], sources, targets, kind) for kind in kinds]


@api()
def reindex_graph():
    nodes, neighbours, counts = int64(7, 1, 2), int64(8, 9, 7, 4, 8, 2, 0), int32(2, 0, 5)
    several = paddle.geometric.reindex_heter_graph(nodes, [neighbours, int64(3, 9, 1)], [counts, int32(1, 1, 1)])
    return paddle.geometric.reindex_graph(nodes, neighbours, counts), several


@api("3.3")
def reduce_as():
    x = floats(-2, 3, 4)
    targets = floats(4), floats(3, 1), floats(-1, 3, -4), floats(-2, -1, 4), floats()
    return [paddle.reduce_as(x, target) for target in targets], paddle.reduce_as(integers(0, 9, 2, 3), int64(1, 2, 3))


def has_moments(drawn, mean, variance):
    """Whether each column has them, within six standard errors or more. `drawn` has 4,000 rows."""
    drawn, mean, variance = drawn.astype("float32"), mean.astype("float32"), variance.astype("float32")
    squares = (drawn - mean) * (drawn - mean)
    return (drawn.mean(0) - mean).abs() <= variance.sqrt() * 0.1, (squares.mean(0) - variance).abs() <= variance * 0.5


@api()
def poisson():
    rate = feed([0, 0.3, 4, 60, 2500], "f4")
    return has_moments(paddle.poisson(rate.tile([4000, 1])), rate, rate)


@api("3.3")
def binomial():
    count, chance = feed([0, 1, 9, 9, 40, 3000], "f4"), feed([0.5, 0.3, 0, 1, 0.9, 0.4], "f4")
    drawn = paddle.binomial(count.tile([4000, 1]), chance.tile([4000, 1]))
    return has_moments(drawn, count * chance, count * chance * (1 - chance)), drawn[0] * 0


@api("3.3")
def gamma_and_its_kin():
    shape, ones = feed([0.4, 1, 2.5, 90], "f4"), feed([1], "f4")
    share = shape / shape.sum()
    shares = paddle._C_ops.dirichlet(shape.tile([4000, 1]))
    return (
        has_moments(paddle.standard_gamma(shape.tile([4000, 1])), shape, shape),
        has_moments(shares, share, share * (1 - share) / (shape.sum() + 1)),
        has_moments(paddle._C_ops.exponential_(ones.tile([4000, 1]), 4.0), ones / 4, ones / 16),
    )
