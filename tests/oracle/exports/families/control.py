"""Loops, branches and tensor arrays."""

import paddle
from building import VERSION, api, feed, floats, fluid, int64, op, raw, weight

ALL = "1.8 2.6 3.3"
if VERSION == "1.8":
    flow = arrays = maths = fluid.layers
    total = maths.reduce_sum
else:
    flow, arrays, maths, total = paddle.static.nn, paddle.tensor, paddle, paddle.sum


def constant(value, dtype="int64"):
    return arrays.fill_constant([1], dtype, value)


def repeat(count, step, *values):
    """The values after `count` rounds of `values = step(round, *values)`."""

    def body(i, *values):
        return [i + constant(1), *step(i, *values)]

    return flow.while_loop(lambda i, *_: i < count, body, [constant(0), *values])[1:]


def fresh(*shape):
    """Loops write to their variables, which must not be the model's inputs."""
    return maths.tanh(floats(*shape))


@api(ALL)
def while_counted():
    w = weight(3, 3)
    return repeat(int64(4), lambda i, h: [maths.tanh(maths.matmul(h, w))], fresh(-2, 3))


@api(ALL)
def while_never_entered():
    return repeat(int64(0), lambda i, h: [h * 2.0], fresh(-2, 3))


@api(ALL)
def while_on_values():
    limit = feed([50], "float32")
    return flow.while_loop(
        lambda h, n: total(h * h) < limit, lambda h, n: [h * 1.7, n + 1.0], [fresh(-2, 3), constant(0, "float32")]
    )


@api(ALL)
def while_growing():
    x = floats(-1, 3)
    return repeat(int64(3), lambda i, h: [maths.concat([h * 0.5, x], 0)], x * 2.0)


@api(ALL)
def while_nested():
    def outer(i, h):
        return [repeat(i, lambda j, g: [g * 0.5 + 1.0], h * 1.5)[0]]

    return repeat(int64(3), outer, fresh(-2, 3))


@api(ALL)
def while_with_branch():
    return repeat(int64(4), lambda i, h: [flow.cond(i < constant(2), lambda: h * 2.0, lambda: h - 1.0)], fresh(-2, 3))


@api(ALL)
def if_both_ways():
    x, w = floats(-2, 3), weight(3, 3)
    return [flow.cond(feed([flag]), lambda: maths.matmul(x, w), lambda: x * 2.0) for flag in (True, False)]


@api(ALL)
def if_several_results():
    x, y = floats(-2, 3), floats(4)
    return [
        flow.cond(feed([flag]), lambda: (x + 1.0, y, constant(1)), lambda: (x, y * 3.0, constant(2)))
        for flag in (True, False)
    ]


@api()
def if_other_shapes():
    x = floats(-2, 3)
    return [flow.cond(feed(flag), lambda: paddle.concat([x, x]), lambda: x[:1]) for flag in (True, False)]


@api(ALL)
def if_nested():
    def choose(a, b):
        return flow.cond(a, lambda: flow.cond(b, lambda: x + 1.0, lambda: x + 2.0), lambda: x * 3.0)

    x = floats(-2, 3)
    return [choose(feed([a]), feed([b])) for a, b in ((True, True), (True, False), (False, True))]


@api(ALL)
def if_with_loop():
    x, count = floats(-2, 3), int64(3)
    return [
        flow.cond(feed([flag]), lambda: repeat(count, lambda i, h: [h * 1.5], x + 1.0)[0], lambda: x * 0.5)
        for flag in (True, False)
    ]


@api(ALL)
def switch_case():
    x = floats(-2, 3)
    return [
        flow.switch_case(feed([n], "int32"), {0: lambda: x + 1.0, 2: lambda: x * 2.0}, lambda: x * x) for n in (0, 2, 5)
    ]


@raw()
def increment():
    return op("increment", X=int64(4), step=2.0), op("increment", X=floats(1), step=0.5)


@api(ALL)
def increment_in_loop():
    count = int64(3)
    return flow.while_loop(lambda i, h: i < count, lambda i, h: [maths.increment(i), h * 2.0], [constant(0), fresh(3)])


def filled_array(x):
    array = arrays.create_array("float32")
    for index in range(3):
        arrays.array_write(x * float(index + 1), constant(index), array)
    return array


def joined(array, axis, use_stack):
    join = fluid.layers.tensor_array_to_tensor if VERSION == "1.8" else arrays.manipulation.tensor_array_to_tensor
    return join(array, axis=axis, use_stack=use_stack)


@api(ALL)
def array_read_and_write():
    x = floats(-2, 3)
    array = filled_array(x)
    arrays.array_write(x * x, constant(1), array)
    return [arrays.array_read(array, int64(index)) for index in (1, 2)], arrays.array_length(array)


@api(ALL)
def array_to_tensor():
    array = filled_array(floats(-2, 3))
    return [joined(array, axis, use_stack)[0] for axis in (0, 1) for use_stack in (False, True)]


@api("1.8")
def array_to_tensor_index():
    return joined(filled_array(floats(-2, 3)), 1, False)


@api(ALL)
def array_in_loop():
    def step(i, h):
        following = maths.tanh(arrays.array_read(array, i) + h)
        arrays.array_write(following, i + constant(1), array)
        return [following * 0.5]

    x = fresh(-2, 3)
    array = arrays.array_write(x, constant(0))
    (last,) = repeat(int64(3), step, x * 2.0)
    return last, joined(array, 0, True)[0], arrays.array_length(array)


@api()
def set_value_in_loop():
    x = floats(-2, 3)
    table = paddle.zeros([2, 4, 3])
    return repeat(
        int64(3), lambda i, t: [paddle.static.setitem(t, (slice(None), i.reshape([])), x * i.astype("float32"))], table
    )
