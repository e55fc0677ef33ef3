"""Reshaping, joining and repeating tensors."""

import paddle
from building import api, floats, grid, int32, int64, integers, op, raw

NEW = "2.6 3.3"
SHAPED = "Out -XShape"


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


@raw("1.8")
def first_generation_repeats():
    x = floats(-2, 3)
    return op("expand_as", X=x, target_tensor=floats(-4, 3)), op("reverse", X=x, axis=[0, 1])


@raw("1.8 2.6")
def concat_with_lod():
    return op("concat", X=[floats(5, 2, lod=[[0, 2, 5]]), floats(3, 2, lod=[[0, 1, 3]])], axis=0)


@api()
def broadcast_tensors():
    return paddle.broadcast_tensors([floats(-2, 1, 3), floats(4, 1), floats(1, 3)])


@api()
def repeat_interleave():
    x = floats(-3, 2)
    counted = [paddle.repeat_interleave(x, 2, axis) for axis in (0, 1, None)]
    return counted, paddle.repeat_interleave(x, int32(2, 0, 3), 0), paddle.repeat_interleave(x, int64(0, 2), 1)


@api()
def diagonals():
    x, v = floats(-3, 4, -5), floats(-3)
    outputs = [paddle.diagonal(x, *a) for a in ((0, 0, 1), (1, 2, 0), (-2, -2, -1))]
    outputs += [paddle.diag(v, offset, 0.5) for offset in (0, 2, -1)]
    outputs += [paddle.nn.functional.diag_embed(floats(-2, 3), *a) for a in ((0, -2, -1), (1, 2, 0), (-1, 0, 1))]
    return outputs, paddle.diag(floats(3, 4), 1), paddle.trace(x, 1, 1, 2), paddle.trace(floats(3, 3))


@raw("1.8")
def diag():
    return op("diag", Diagonal=floats(3))


@raw(NEW)
def fill_diagonal():
    outputs = [op("fill_diagonal", X=floats(7, 3), value=9.0, **a) for a in grid(offset=[0, 1, -1], wrap=[False, True])]
    return outputs, op("fill_diagonal", X=floats(3, 3, 3), value=9.0, wrap=True)


@raw("2.6")
def fill_diagonal_tensor():
    x = floats(3, 2, 4)
    return [op("fill_diagonal_tensor", X=x, Y=floats(2, n), offset=k, dim1=0, dim2=2) for k, n in ((1, 3), (-1, 2))]


@raw(NEW)
def frames():
    framed = [op("frame", X=floats(-9, -9), frame_length=4, hop_length=2, axis=axis) for axis in (0, -1)]
    added = [op("overlap_add", X=floats(3, 4, 5), hop_length=2, axis=axis) for axis in (0, -1)]
    return framed, added, [op("frame", X=floats(9), frame_length=4, hop_length=3, axis=axis) for axis in (0, -1)]


@api()
def moves_of_other_types():
    outputs = []
    for dtype in ("bool", "int32", "float64"):
        x = integers(0, 2, -2, 3, dtype=dtype)
        outputs += [paddle.tile(x, [2]), x.expand([2, 2, 3]), paddle.tril(x), paddle.flip(x, 0), paddle.concat([x, x])]
    return outputs
