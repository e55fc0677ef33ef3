"""Spellings from model zoos that one of the target runtimes takes differently from the Paddle that exported them."""

import numpy as np
import paddle
from building import api, between, feed, floats, int32, integers, weight


@api()
def negative_axes():
    x = floats(-2, 3, -4, 5)
    return x.transpose([0, -1, 1, -2]), paddle.roll(integers(0, 9, -2, 5), [1, -7], [0, -1])


@api("3.3")
def negative_axes_of_paddle_3():
    x = floats(-2, 3, -4)
    repeated = [paddle.repeat_interleave(x, 2, -1), paddle.repeat_interleave(x, int32(1, 3, 2), -2)]
    return paddle.gather(x, integers(-3, 3, 5), -2), repeated


@api("3.3")
def pixels_transposed_before_the_cast():
    return integers(0, 256, -2, -4, -5, 3, dtype="uint8").transpose([0, 3, 1, 2]).astype("float32")


@api()
def batch_of_one_compared():
    one, many = floats(-1, 4), floats(-3, 4)
    return one > many, many > one, paddle.logical_and(one > 0, many > 0)


@api()
def tanh_gelu():
    """Scaled so that the exact form is out of tolerance."""
    x = between(-3, -2, -2, 9)
    return paddle.nn.functional.gelu(x, approximate=True) * 20


@api()
def cropping_pads():
    pad, x = paddle.nn.functional.pad, floats(-2, 3, -4, -5)
    return pad(x, [-1, 2, 0, -1]), pad(x, int32(0, 3, 1, 0), value=2.0), pad(integers(0, 9, -2, 1, 2, 3), [1, 0, 0, 2])


@api()
def output_padding_of_unknown_sizes():
    """Paddle declares the sizes of the result as 0."""
    return paddle.nn.functional.conv2d_transpose(floats(-2, 2, -3, -4), weight(2, 3, 3, 3), weight(3), 2, 1, 1)


@api()
def masked_assignment():
    return paddle.static.setitem(floats(-2, -5, 3) * 2, integers(0, 9, -2, -5) > 4, 0.5)


@api()
def integer_statistics():
    x, y = integers(-9, 9, -2, 3, -4), integers(-9, 9, -4)
    return (x > 0).sum(1), x.sum(), x.sum([0, 2], keepdim=True), x.min(-1), paddle.minimum(x, y), paddle.abs(x)


@api()
def attention_by_einsum():
    q, k = floats(-2, -5, 2, 4), floats(-2, -3, 2, 4)
    scores = paddle.nn.functional.softmax(paddle.einsum("bqhd,bkhd->bhqk", q, k))
    return paddle.einsum("bhqk,bkhd->bqhd", scores, k), paddle.einsum("...d,...d->...", q, q)


@api()
def unique_along_the_last_axis():
    """Paddle swaps the axis with the first, which decides the order."""
    return paddle.unique(feed([[[0, 0], [0, 1]], [[1, 0], [0, 0]]], "int64"), True, True, True, axis=-1)


@api()
def first_cache_of_a_stream():
    """It is empty, so `squeeze` leaves its axis, and the branch that would mind is not taken."""

    def attend(x, cache):
        past = cache.squeeze(0)
        return paddle.static.nn.cond(paddle.shape(cache)[0] > 0, lambda: paddle.concat([past, x]), lambda: x * 2)

    caches = [feed(np.ones(sizes), "f4", [-1, -1, -1]) for sizes in ([1, 2, 4], [0, 0, 0], [0, 2, 4])]
    return [attend(floats(-3, 4), cache) for cache in caches]


@api("2.6")
def sizes_cut_from_a_vector():
    """As R-CNNs repeat an image's scale for each of its boxes. Such a slice has no known length."""
    counts, at, row = feed([2, 3], "i4", [-1]), int32(1), floats(1, 4)
    count = paddle.slice(counts, [0], [at], [at + 1])
    made = paddle.expand(row, [count, 4]), paddle.tile(row, [count, 1]), paddle.full([count, 4], 1.5)
    return [paddle.split(each, 2, -1) for each in (*made, floats(12).reshape([count, 4]))]
