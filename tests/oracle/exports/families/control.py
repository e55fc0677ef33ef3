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


@api(ALL)
def array_with_gaps():
    x, array = floats(-2, 3), arrays.create_array("float32")
    for index in (2, 0, 1, 2):
        x = x * 2.0
        arrays.array_write(x, int64(index), array)
    return joined(array, 0, False)[0], arrays.array_length(array)


@api("1.8 2.6")  # 3.3 joins only elements of one shape
def array_filled_by_loop():
    def step(i, h):
        arrays.array_write(maths.cast(h, "int64"), i, array)
        return [maths.concat([h * 2.0, h], 0)]

    array = arrays.create_array("int64")
    (last,) = repeat(int64(3), step, floats(-2, 3) * 9.0)
    return last, joined(array, 0, False)[0]


@api("2.6")
def array_sliced():
    def item(at):
        out = floats(-2, 3) * 2.0
        op("slice", "Out=Out", Input=array, Out=out, axes=[0], starts=[at], ends=[at + 1], decrease_axis=[0])
        return out

    def part(start, end):
        out = arrays.create_array("float32")
        op("slice", "Out=Out", Input=array, Out=out, axes=[0], starts=[start], ends=[end])
        return joined(out, 0, True)[0]

    array = filled_array(floats(-2, 3))
    return [item(at) for at in (1, -2)], part(1, 9), part(0, -1)


@api("1.8 2.6")
def array_assigned():
    x = floats(-2, 3)
    array, copy = filled_array(x), arrays.create_array("float32")
    maths.assign(array, copy)
    arrays.array_write(x * x, constant(3), copy)
    return joined(array, 0, True)[0], joined(copy, 0, True)[0]


@api("1.8")
def array_keeps_lod():
    x = floats(-5, 2, lod=[[0, 2, 5]])
    item = arrays.array_read(filled_array(x), int64(1))
    return item, fluid.layers.sequence_pool(item, "sum")


@api("1.8")
def while_keeps_lod():
    x = floats(-5, 2, lod=[[0, 2, 5]])
    (last,) = repeat(int64(2), lambda i, h: [fluid.layers.sequence_concat([h, x])], x * 2.0)
    return last, flow.cond(feed([True]), lambda: last * 2.0, lambda: x * 3.0)


def counted(count, body):
    """The older form, in which the body assigns outer variables."""
    i = constant(0)
    going = i < count
    loop = flow.control_flow.While(going)
    with loop.block():
        body()
        maths.assign(i + constant(1), i)
        maths.assign(i < count, going)


@api("1.8 2.6")
def while_changing_rank():
    def run(count):
        summed, replaced = constant(0, "float32"), constant(0, "float32")
        counted(count, lambda: (maths.assign(summed + x, summed), maths.assign(x * 2.0, replaced)))
        return summed, replaced

    x = floats(-2, 3)
    return run(int64(0)), run(int64(2)), [maths.transpose(each, [1, 0]) for each in run(int64(3))]


@api("1.8 2.6")
def while_gaining_axes():
    h = fresh(2)
    counted(int64(3), lambda: maths.assign(maths.unsqueeze(h, [0]), h))
    return h


@api("1.8")
def while_assigning_first():
    x = floats(-2, 3)
    late = fluid.default_main_program().global_block().create_var(name="late", dtype="float32", shape=[-1, 3])
    counted(int64(2), lambda: maths.assign(x * 2.0, late))
    return maths.transpose(late, [1, 0])


@api(ALL)
def while_deeply_nested():
    def nest(depth, h):
        if not depth:
            return maths.concat([h, x], 0)
        return repeat(count, lambda i, inner: [maths.concat([nest(depth - 1, x * 0.5), inner], 0)], h * 2.0)[0]

    x, count = floats(-1, 2), int64(1)
    return nest(12, x)


def traced(function, *inputs):
    guard = "to_static_mode_guard" if VERSION == "3.3" else "_to_static_mode_guard_"
    with getattr(fluid.dygraph.base, guard)(True):
        return paddle.jit.dy2static.convert_to_static(function)(*inputs)


@api()
def traced_python_loop():
    def function(x, count):
        summed, items = paddle.zeros([1]), []
        for i in range(count):
            doubled = x * 2.0 + summed
            if i > 2:
                break
            summed = summed + doubled.mean()
            items.append(doubled)
        return summed, doubled.transpose([1, 0]), paddle.stack(items)

    return traced(function, floats(-2, 3), int64(5))


@api()
def traced_python_branches():
    def function(x, flag):
        if flag:
            return x * 2.0
        y = x
        if x.sum() < 100:
            y = x + 1.0
        return y.transpose([1, 0])

    return [traced(function, floats(-2, 3), feed([flag])) for flag in (True, False)]


@api("1.8")
def switch_block():
    def run(n):
        result = x * 1.5
        with flow.Switch() as switch:
            with switch.case(n < constant(1)):
                maths.assign(x + 1.0, result)
            with switch.case(n < constant(3)):
                maths.assign(result * result, result)
        return result

    x = floats(-2, 3)
    return [run(int64(n)) for n in (0, 2, 4)]


@api("1.8")
def if_else_by_row():
    def run(*mask):
        rows = flow.IfElse(feed([[flag] for flag in mask], "bool", [-1, 1]))
        with rows.true_block():
            rows.output(maths.matmul(rows.input(x), w))
        with rows.false_block():
            rows.output(rows.input(x) * 2.0)
        return rows()

    x, w = floats(-4, 3), weight(3, 3)
    return run(1, 0, 0, 1), run(1, 1, 1, 1), run(0, 0, 0, 0)


@raw("1.8 2.6")
def select_output():
    mask = feed([1], "int32")
    return op("select_input", X=op("select_output", "Out*3", X=floats(-2, 3), Mask=mask), Mask=mask)


@api("1.8")
def static_rnn():
    x, first, w, rnn = floats(4, 2, 3), floats(2, 3), weight(3, 3), flow.StaticRNN()
    with rnn.step():
        word, state = rnn.step_input(x), rnn.memory(init=first)
        following = maths.tanh(maths.matmul(state, w) + word)
        rnn.update_memory(state, following)
        rnn.output(following, word * 2.0)
    return rnn()


@api("1.8")
def dynamic_rnn():
    x, first, w = floats(-9, 3, lod=[[0, 2, 6, 8, 9]]), floats(-4, 3), weight(3, 3)
    context, rnn = floats(-7, 3, lod=[[0, 1, 3, 6, 7]]), flow.DynamicRNN()
    with rnn.block():
        word, seen = rnn.step_input(x), fluid.layers.sequence_pool(rnn.static_input(context), "sum")
        state, other = rnn.memory(init=first, need_reorder=True), rnn.memory(shape=[3], value=0.5)
        following = maths.tanh(maths.matmul(state, w) + word + seen * other)
        rnn.update_memory(state, following)
        rnn.update_memory(other, word)
        rnn.output(following)
    return rnn()


@api("2.6")
def print_and_assert():
    def step(i, h):
        flow.control_flow.Assert(i < constant(9))
        return [paddle.static.Print(h) * 2.0]

    return repeat(int64(2), step, fresh(-2, 3))


@api("1.8")
def while_remembering():
    def body():
        with flow.Switch() as switch, switch.case(total(h) < constant(0.5, "float32")):
            maths.assign(h + x, late)
        maths.assign(h + late, h)

    x, h = feed([1.0, 2.0], "float32"), arrays.fill_constant([2], "float32", 0)
    late = fluid.default_main_program().global_block().create_var(name="late", dtype="float32", shape=[2])
    counted(int64(3), body)
    return h


@api()
def beam_search():
    nn = paddle.nn
    decoder = nn.BeamSearchDecoder(nn.GRUCell(4, 4), 0, 1, 3, nn.Embedding(7, 4), nn.Linear(4, 7))
    tokens, _, lengths = nn.dynamic_decode(decoder, floats(-2, 4), max_step_num=4, is_test=True, return_length=True)
    return tokens, lengths


@api()
def cell_in_loop():
    layer = paddle.nn.BiRNN(paddle.nn.LSTMCell(3, 2), paddle.nn.LSTMCell(3, 2))
    return layer(floats(-2, -4, 3), sequence_length=feed([2, 4], dims=[-1]))


@api("3.3", skip_prune_program=True)
def assertion():
    x = floats(-2, 3)
    flow.control_flow.Assert(total(x * x) > 0)
    return x * 2.0


@api("1.8")
def if_else_for_inference():
    outputs = if_else_by_row()
    for each in fluid.default_main_program().global_block().ops:
        if each.type in ("conditional_block", "merge_lod_tensor"):
            each.desc.set_type(each.type + "_infer")
    return outputs
