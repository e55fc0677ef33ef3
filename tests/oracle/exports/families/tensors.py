"""Reshaping, slicing, indexing, joining and making tensors."""

import numpy as np
import paddle
from building import VERSION, api, booleans, feed, floats, grid, int32, int64, integers, op, raw, weight

NEW = "2.6 3.3"
SHAPED = "Out -XShape"
END = 2**31 - 1


def sizes(*values):
    return [int32(value) for value in values]


@raw()
def reshape2():
    x = floats(-2, 3, -4)
    return [op("reshape2", SHAPED, X=x, shape=shape) for shape in ([-1], [0, -1], [0, 0, 2, 2], [6, 4], [-1, 0, 2])]


@raw()
def reshape2_by_tensors():
    x = floats(-2, 3, -4)
    listed = op("reshape2", SHAPED, X=x, ShapeTensor=sizes(0, -1, 2), shape=[-1, -1, 2])
    return listed, op("reshape2", SHAPED, X=x, Shape=int32(4, 6), shape=[-1, 6])


@raw("1.8")
def first_generation_reshaping():
    x = floats(-2, 1, 4)
    outputs = op("reshape", X=x, shape=[0, 2, 2]), op("transpose", X=x, axis=[2, 0, 1]), op("flatten", X=x, axis=2)
    return outputs, op("squeeze", X=x, axes=[1]), op("unsqueeze", X=x, axes=[0])


@raw()
def transpose2():
    return [op("transpose2", SHAPED, X=floats(-2, 3, 4), axis=axis) for axis in ([0, 2, 1], [2, 0, 1], [0, 1, 2])]


@raw()
def squeeze2():
    x = floats(2, 1, 3, 1)
    outputs = [op("squeeze2", SHAPED, X=x, axes=axes) for axes in ([1], [-1], [1, 3], [])]
    return outputs, op("squeeze2", SHAPED, X=floats(1, 1), axes=[0, 1])


@raw(NEW)
def squeeze2_unknown_sizes():
    x = floats(-2, -1, 3)
    return [op("squeeze2", SHAPED, X=x, axes=axes) for axes in ([1], [0, 1], [1, 2])]


@raw()
def unsqueeze2():
    x = floats(-2, 3)
    return [op("unsqueeze2", SHAPED, X=x, axes=axes) for axes in ([0], [-1], [1, 3], [2, 0], [0, 0], [-1, -1], [-2, 1])]


@raw()
def unsqueeze2_by_constant_tensors():
    x, one = floats(-2, 3), op("fill_constant", "Out:int32", shape=[1], value=1.0, dtype=2)
    return op("unsqueeze2", SHAPED, X=x, AxesTensor=one), op("unsqueeze2", SHAPED, X=x, AxesTensorList=[one, one])


@raw("1.8 2.6")
def flatten2():
    return [op("flatten2", SHAPED, X=floats(-2, 3, -4), axis=axis) for axis in (0, 1, 2)]


@raw(NEW)
def flatten_contiguous_range():
    x, ranges = floats(-2, 3, -2, 2), [(1, 2), (0, -1), (-2, -1), (1, 1), (0, 1)]
    return [op("flatten_contiguous_range", SHAPED, X=x, start_axis=a, stop_axis=b) for a, b in ranges]


@raw()
def shape():
    return op("shape", "Out:int32", Input=floats(-2, 3, -4))


@raw()
def assign():
    return op("assign", X=floats(-2, 3))


@raw("2.6")
def share_data():
    return op("share_data", X=floats(-2, 3))


@raw("1.8 2.6")
def assign_value():
    x, kinds = floats(3), [("float32", 5, "fp32_values"), ("int32", 2, "int32_values"), ("int64", 3, "int64_values")]
    values = {"float32": [0.5, 1.0, -2.0, 4.0], "int32": [1, -2, 3, 4], "int64": [1, -2, 2**40, 4]}
    return op("relu", X=x), [
        op("assign_value", "Out:" + d, shape=[2, 2], dtype=c, **{k: values[d]}) for d, c, k in kinds
    ]


@api()
def assign_arrays():
    arrays = [np.array([[0.5, -2], [0, 7]], dtype) for dtype in ("float32", "int32", "int64", "bool")]
    return floats(-2, 2) + paddle.assign(arrays[0]), [paddle.assign(array) for array in arrays]


@api("3.3")
def set_value_in_place():
    x, i = floats(-3, 4) * 2, int64(1)
    before = x + 1
    x = paddle._C_ops.set_value_with_tensor_(x, floats(-3), [i], [i + 1], [1], [1], [1], [])
    between = x * 3
    return before, between, paddle._C_ops.set_value_(x, [0], [2], [1], [0], [], [], [1], [7.5])


@raw()
def slice_():
    x = floats(-3, 4, -5)
    cuts = [([1], [1], [3]), ([0, 2], [-2, 1], [END, -1]), ([2], [-99], [99]), ([2, 0], [0, 1], [2, 2])]
    outputs = [op("slice", Input=x, axes=a, starts=s, ends=e, infer_flags=[1] * len(a)) for a, s, e in cuts]
    picks = [([1], [2], [3]), ([0, 2], [1, -1], [2, END]), ([0, 1, 2], [0, 1, 2], [1, 2, 3])]
    return outputs, [
        op("slice", Input=x, axes=a, starts=s, ends=e, infer_flags=[1] * len(a), decrease_axis=a) for a, s, e in picks
    ]


@raw()
def slice_by_tensors():
    common = {"Input": floats(-3, 4, -5), "axes": [0, 2], "infer_flags": [-1, -1]}
    return (
        op("slice", StartsTensor=int32(1, -3), EndsTensor=int32(3, 99), **common),
        op("slice", StartsTensorList=sizes(0, 2), starts=[-1, -1], ends=[2, 4], **common),
        op("slice", EndsTensorList=sizes(2, -1), starts=[1, 1], ends=[-1, -1], decrease_axis=[0], **common),
    )


@raw()
def strided_slice():
    x = floats(-5, 6)
    cuts = [([1], [0], [6], [2]), ([0, 1], [1, -1], [5, 0], [3, -2]), ([1], [-5], [-1], [3])]
    if VERSION != "1.8":  # which does not clamp the ends
        cuts += [([0, 1], [1, -1], [99, 1], [3, -2]), ([0], [4], [-99], [-1]), ([0], [-1], [-1], [-1])]
    return [
        op("strided_slice", Input=x, axes=a, starts=s, ends=e, strides=t, infer_flags=[1] * len(a))
        for a, s, e, t in cuts
    ]


@raw()
def strided_slice_by_tensors():
    common = {"Input": floats(-5, 6), "axes": [0, 1], "infer_flags": [-1, -1]}
    whole = op("strided_slice", StartsTensor=int32(0, 5), EndsTensor=int32(4, 0), StridesTensor=int32(2, -2), **common)
    lists = {"StartsTensorList": sizes(1, 0), "EndsTensorList": sizes(5, 5), "StridesTensorList": sizes(1, 3)}
    return whole, op("strided_slice", starts=[-1, -1], ends=[-1, -1], strides=[-1, -1], **lists, **common)


@api()
def python_slices():
    x = floats(-3, 4, -5)
    return x[1], x[-1], x[:, 1:3], x[..., ::2], x[:, ::-2], x[::-1], x[:, None, 0], x[0, 1, 2], x[:, 2:2], x[1, ::2, -1]


@api()
def python_indices_from_tensors():
    x, i = floats(-3, 4, 2), feed(1, "int32")
    return x[i], x[:, i:], x[:, : paddle.shape(x)[0]], x[int64(2, 0)], x[:, int64(3, 3, 1)], x[int64(0, 1), int64(2, 3)]


@api()
def python_mask():
    x = floats(-3, 4)
    return x[x > 0], floats(3, 2)[feed([True, False, True])], paddle.masked_select(x, x < 0)


@api()
def set_value_constant():
    x, s = floats(-3, 4, 2), slice
    places = [1, (s(None), -1), (s(0, 2), s(1, 4, 2)), (..., 0), (s(None), s(None, None, -2)), (0, 1, 1), (None, 1)]
    return [paddle.static.setitem(x * 1.5, place, 7.5) for place in places], paddle.static.setitem(
        integers(0, 9, 4) + 1, 2, -3
    )


@api()
def set_value_tensor():
    x, s, i = floats(-3, 4, 2), slice, feed(1, "int32")
    values = [(1, (4, 2)), ((s(None), 2), (-3, 2)), ((s(None), s(0, 4, 2)), (2,)), ((s(None), i), (-3, 2))]
    values += [((s(i, None), s(None, None, -1)), (4, 1)), ((s(None), s(1, 2)), ())]
    return [paddle.static.setitem(x * 1.5, place, floats(*shape)) for place, shape in values]


@raw()
def concat():
    x, y = floats(-2, 3), floats(-2, 3)
    axis = op("fill_constant", "Out:int32", shape=[1], value=1.0, dtype=2)
    return (
        [op("concat", X=[x, y, x], axis=a) for a in (0, 1, -1)],
        op("concat", X=[x]),
        op("concat", X=[x, y], AxisTensor=axis),
    )


@raw()
def split():
    x = floats(-2, 6)
    outputs = op("split", "Out*3", X=x, num=3, axis=1), op("split", "Out*2", X=x, num=2, axis=0)
    outputs += (
        op("split", "Out*3", X=x, sections=[1, 2, 3], axis=1),
        op("split", "Out*2", X=x, sections=[-1, 2], axis=1),
    )
    return outputs, op("split", "Out*2", X=x, SectionsTensorList=sizes(4, -1), sections=[-1, -1], axis=1)


@raw()
def stack():
    x, y = floats(-2, 3), floats(-2, 3)
    return [op("stack", "Y", X=[x, y], axis=axis) for axis in (0, 1, -1)]


@raw()
def unstack():
    return op("unstack", "Y*3", X=floats(-2, 3, 2), axis=1, num=3)


@raw()
def gather():
    x = floats(-4, 3)
    outputs = [op("gather", X=x, Index=index) for index in (int64(3, 0, 0), int32(1), feed([[2], [1]]))]
    return outputs, [op("gather", X=x, Index=int64(2, 0), axis=1)] if VERSION != "1.8" else []


@api()
def gather_other_indices():
    x = floats(-4, 3)
    axis = paddle.full([1], 1, "int32")
    return paddle.gather(x, feed(2), 1), paddle.gather(x, int64(1, 0), axis), paddle.index_select(x, int32(2, 2), 1)


@raw()
def gather_nd():
    x = floats(-3, 3, 3)
    return [
        op("gather_nd", X=x, Index=integers(0, 3, *s, dtype=d))
        for s, d in (((2, 1), "i4"), ((2, 2, 2), "i8"), ((-4, 3), "i8"))
    ]


@raw()
def scatter():
    x, updates = floats(-4, 2), floats(3, 2)
    summed = op("scatter", X=x, Ids=int64(2, 0, 2), Updates=updates, overwrite=False)
    return op("scatter", X=x, Ids=int32(3, 0, 1), Updates=updates, overwrite=True), summed


@raw()
def scatter_nd_add():
    return op("scatter_nd_add", X=floats(-3, 2), Index=feed([[1], [2], [1]]), Updates=floats(3, 2))


@api()
def take_along_axis():
    return paddle.take_along_axis(floats(3, 4), integers(0, 4, 3, 2), 1)


@raw()
def where():
    mask = booleans(-3, 4)
    return op("where", "Out:float32", Condition=mask, X=floats(-3, 4), Y=floats(-3, 4)), op(
        "where", "Out:int64", Condition=mask, X=integers(0, 9, -3, 4), Y=integers(0, 9, -3, 4)
    )


@api()
def where_broadcast():
    x = floats(-3, 4)
    return paddle.where(x > 0, x, floats(4)), paddle.where(booleans(4), x, floats(-3, 1))


@raw()
def where_index():
    nothing = [feed([False, False])] if VERSION != "1.8" else []  # 1.8 cannot fetch an empty tensor
    return [op("where_index", "Out:int64", Condition=c) for c in (booleans(-3, 4), booleans(6), *nothing)]


@raw(NEW)
def tile():
    x = floats(-2, 3)
    outputs = [op("tile", X=x, repeat_times=times) for times in ([2], [2, 1], [2, 1, 2])]
    return (
        outputs,
        op("tile", X=x, RepeatTimes=int32(1, 2)),
        op("tile", X=x, repeat_times_tensor=sizes(2, 1, 2), repeat_times=[-1] * 3),
    )


@raw("1.8 2.6")
def expand():
    x = floats(-2, 3)
    listed = op("expand", X=x, expand_times_tensor=sizes(2, 1), expand_times=[-1, -1])
    return op("expand", X=x, expand_times=[2, 2]), op("expand", X=x, ExpandTimes=int32(1, 2)), listed


@raw(NEW)
def expand_v2():
    x = floats(-2, 1)
    outputs = [op("expand_v2", X=x, shape=shape) for shape in ([2, 3], [-1, 3], [2, -1, -1])]
    return (
        outputs,
        op("expand_v2", X=x, Shape=int32(2, -1, 3)),
        op("expand_v2", X=x, expand_shapes_tensor=sizes(-1, 4), shape=[-1, -1]),
    )


@api()
def expand_as():
    return paddle.expand_as(floats(3, 1), floats(2, 3, 4))


@raw()
def range_():
    bounds = [(0, 7, 2, "i8"), (5, -2, -3, "i4"), (0.5, 2.1, 0.25, "f4")]
    return [op("range", Start=feed([a], d), End=feed([b], d), Step=feed([c], d)) for a, b, c, d in bounds]


@api()
def arange():
    n = paddle.shape(floats(-5))[0]
    return (
        paddle.arange(n),
        paddle.arange(1, n, 2, "float32"),
        paddle.arange(4),
        paddle.arange(0, 1, 0.3, "float32"),
        paddle.linspace(0, 1, 5),
    )


@raw()
def fill_constant():
    kinds = [("float32", 5, 1.5), ("int32", 2, -3.0), ("int64", 3, 7.0), ("bool", 0, 1.0)]
    outputs = [op("fill_constant", "Out:" + d, shape=[2, 1], dtype=code, value=value) for d, code, value in kinds]
    return outputs, (
        op("fill_constant", "Out:int64", shape=[1], dtype=3, value=float(2**40), str_value=str(2**40 + 1)),
        op("fill_constant", "Out:float32", ShapeTensor=int32(2, 3), shape=[], dtype=5, value=2.0),
        op("fill_constant", "Out:float32", ShapeTensorList=sizes(3, 1), shape=[-1, -1], dtype=5, value=2.0),
        op("fill_constant", "Out:float32", ValueTensor=floats(1), shape=[2, 2], dtype=5),
    )


@api()
def full():
    x = floats(-2, 3)
    outputs = (
        paddle.full([paddle.shape(x)[0], 2], float("-inf")),
        paddle.full([], 3, "int64"),
        paddle.zeros(paddle.shape(x)),
    )
    return outputs, paddle.full([2], floats()), paddle.ones_like(x, "int32"), paddle.eye(2, 3), paddle.numel(x)


@raw()
def fill_constant_batch_size_like():
    common = {"Input": floats(-2, -5), "value": 2.0}
    first = op("fill_constant_batch_size_like", shape=[-1, 3], dtype=5, **common)
    return first, op(
        "fill_constant_batch_size_like",
        "Out:int64",
        shape=[2, -1],
        dtype=3,
        input_dim_idx=1,
        output_dim_idx=1,
        **common,
    )


@raw()
def fill_any_like():
    x = floats(-2, 3)
    return op("fill_any_like", X=x, value=1.5), [
        op("fill_any_like", "Out:int64", X=x, value=3.0, dtype=3)
    ] if VERSION != "1.8" else []


@raw("1.8 2.6")
def fill_zeros_like():
    return op("fill_zeros_like", X=floats(-2, 3))


@raw("1.8")
def one_hot():
    return op("one_hot", "Out:float32", X=integers(0, 4, -3, 1), depth=4)


@raw()
def one_hot_v2():
    outputs = [
        op("one_hot_v2", "Out:float32", X=x, depth=4) for x in (integers(0, 4, -3, 1), integers(0, 4, 2, dtype="i4"))
    ]
    return outputs, op("one_hot_v2", "Out:float32", X=integers(0, 4, -3), depth_tensor=int32(5))


@raw("1.8 2.6")
def top_k():
    x = floats(-2, 6)
    return op("top_k", "Out Indices:int64", X=x, k=2), op("top_k", "Out Indices:int64", X=x, K=int32(3))


@raw(NEW)
def top_k_v2():
    x, slots = floats(-3, 5), "Out Indices:int64"
    outputs = [op("top_k_v2", slots, X=x, k=2, **a) for a in grid(axis=[0, -1], largest=[True, False])]
    return outputs, op("top_k_v2", slots, X=x, K=int32(3), axis=1), op("top_k_v2", slots, X=feed([4, 9, -1, 7]), k=2)


@raw()
def argsort():
    return [
        op("argsort", "Out Indices:int64", X=floats(-3, 4), **a) for a in grid(axis=[0, -1], descending=[False, True])
    ]


@raw()
def arg_max():
    x = integers(0, 3, -3, 4, dtype="float32")
    return [op(kind, "Out:int64", X=x, axis=axis) for kind in ("arg_max", "arg_min") for axis in (0, -1)]


@api()
def arg_max_options():
    x = floats(-3, 4, 2)
    return [paddle.argmax(x, **a) for a in grid(axis=[None, 1], keepdim=[False, True], dtype=["int32", "int64"])]


@api()
def roll():
    x = floats(-3, -4)
    outputs = paddle.roll(x, 1, 0), paddle.roll(x, [-1, 6], [0, 1]), paddle.roll(x, 5), paddle.roll(x, 0, -1)
    return outputs, paddle.roll(x, int64(2, -1), [0, 1])


@api()
def flip():
    return [paddle.flip(floats(-2, 3), axis) for axis in ([0], [-1], [0, 1])]


@raw()
def tril_triu():
    x = floats(-2, 3, -4)
    return [op("tril_triu", X=x, **a) for a in grid(lower=[True, False], diagonal=[0, 1, -1])], op(
        "tril_triu", X=integers(1, 9, 3, 3), lower=True
    )


@raw()
def meshgrid():
    return op("meshgrid", "Out*2", X=[floats(-2), floats(3)]), op(
        "meshgrid", "Out*3", X=[int64(1, 2), int64(3), int64(4, 5)]
    )


@raw()
def lookup_table():
    ids, table = feed([[0], [3], [4], [3]], dims=[-1, 1]), weight(5, 3)
    return [op("lookup_table", "Out:float32", Ids=ids, W=table, padding_idx=index) for index in (-1, 3)]


@raw()
def lookup_table_v2():
    ids, table = feed([[0, 3], [4, 3]], dims=[-1, -1]), weight(5, 3)
    return [op("lookup_table_v2", "Out:float32", Ids=ids, W=table, padding_idx=index) for index in (-1, 0, 3)]


@raw()
def dropout():
    x, modes = floats(-2, 3), ("upscale_in_train", "downgrade_in_infer")
    return [
        op("dropout", "Out -Mask:uint8", X=x, dropout_prob=0.3, is_test=True, dropout_implementation=m) for m in modes
    ]


@raw()
def pad():
    return op("pad", X=floats(-2, 3), paddings=[1, 0, 2, 1], pad_value=0.5)


@api()
def shapes_from_other_tensors():
    x = floats(-2, 3, -4)
    n, _, w = (paddle.shape(x)[axis] for axis in range(3))
    outputs = x.reshape([n, w, 3]), x.reshape([n * 3, -1]), paddle.tile(x[:, 0], [1, n]), x[:1].expand([n, 3, w])
    return outputs, paddle.stack([n, w]), paddle.split(x, [n, -1], 2), paddle.unbind(x, 1), paddle.chunk(x, 2, -1)


@api()
def zero_dimensional_tensors():
    s = floats()
    return (
        s.reshape([1, 1]),
        s.unsqueeze(0),
        s.flatten(),
        s.expand([2]),
        paddle.tile(s, [2]),
        floats(1).reshape([]),
        s.astype("int32"),
    )
