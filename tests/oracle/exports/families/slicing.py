"""Reading and writing slices."""

import paddle
from building import VERSION, api, feed, floats, int32, int64, integers, op, raw

NEW = "2.6 3.3"
END = 2**31 - 1


def sizes(*values):
    return [int32(value) for value in values]


@api("3.3")
def set_value_in_place():
    x, i = floats(-3, 4) * 2, int64(1)
    before = x + 1
    x = paddle._C_ops.set_value_with_tensor_(x, floats(-3), [i], [i + 1], [1], [1], [1], [])
    between = x * 3
    return before, between, paddle._C_ops.set_value_(x, [0], [2], [1], [0], [], [], [1], [7.5])


def set_backwards():
    x, choices = floats(-3, 5), [(3, -1, -1), (4, -4, -2), (-1, -9, -1), (3, 0, -1)]
    outputs = [paddle.static.setitem(x * 2, (slice(None), slice(*bounds)), 7.5) for bounds in choices]
    return outputs, paddle.static.setitem(x * 2, (slice(None), slice(int64(4), int64(-4), int64(-1))), 7.5)


@api("3.3")
def set_value_backwards():
    return set_backwards()


@api("3.3", protobuf=True)
def set_value_backwards_as_protobuf():
    return set_backwards()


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


@api()
def set_value_several_axes():
    x, s, i = floats(-3, 4, -5), slice, feed(-1, "int32")
    values = [((1, s(None), s(1, 4)), (4, 3)), ((s(0, 2), None, 1), (2, 1, 5)), ((s(None), -1, s(0, 4, 2)), (2,))]
    outputs = [paddle.static.setitem(x * 1.5, place, floats(*shape)) for place, shape in values]
    return outputs, x[:, i], paddle.static.setitem(floats(3, 2) > 0, 1, True)


@raw(NEW)
def crop_tensor():
    x = floats(-3, 5)
    fixed = op("crop_tensor", X=x, shape=[2, -1], offsets=[1, 2])
    return fixed, op("crop_tensor", X=x, Shape=int32(2, 2), Offsets=int32(0, 3))


@raw("1.8 2.6")
def crop():
    x = floats(3, 5)
    return op("crop", X=x, shape=[2, 2], offsets=[1, 2]), op("crop", X=x, Y=floats(1, 3), Offsets=int32(2, 1))
