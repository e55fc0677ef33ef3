"""Programs of a few operators on empty tensors and on unusual types, with what NumPy says that they give."""

import json

import numpy as np
from graphs import Net
from runnable import Runnable

from paddleio import VarType

ROWS = np.float32([[1.5, -2.25, 3, 0.5], [6, -1, 2.75, 9], [8, 1, 0.25, -2]])
FAR = 2**31 - 1


def saved(folder, net, y, expected, version=2006002):
    folder.mkdir(parents=True)
    net.weight(1)
    net.fetch(y).version = version
    np.savez(folder / "run.npz", out_0=expected, **{f"in_{at}": x.data for at, x in enumerate(net.feeds.values())})
    run = {"file": "run.npz", "inputs": list(net.feeds), "n_outputs": 1}
    (folder / "expected.json").write_text(json.dumps({"open": [net.save(folder).name], "options": {}, "run": run}))
    return Runnable(folder)


def cast(net, x, start, end):
    return net.op("cast", net._declare(data_type=end), X=x, in_dtype=int(start), out_dtype=int(end))


def cast_between(folder, *types):
    """The path of a program whose input and output have the types of these names."""
    net, (start, end) = Net(), (VarType[name] for name in types)
    x = cast(net, net.given(ROWS[:, :3].astype(start.dtype), (-1, 3)), start, VarType.FP32)
    net.fetch(cast(net, net.arithmetic("mul", x, net.weight(3)), VarType.FP32, end))
    return net.save(folder)


def sliced(x, *key, version=3000000, as_tensors=False):
    """Paddle 3 reads the bounds as Python does."""

    def build(folder):
        net, steps = Net(), [each.step or 1 for each in key]
        starts = [-(step < 0) if each.start is None else each.start for each, step in zip(key, steps, strict=True)]
        last = -FAR if version >= 3000000 else -1
        ends = [
            (FAR if step > 0 else last) if each.stop is None else each.stop
            for each, step in zip(key, steps, strict=True)
        ]
        settings = {"Input": net.given(x, (-1, -1)), "axes": list(range(len(key))), "starts": starts, "ends": ends}
        if as_tensors:
            settings["StartsTensor"] = net.given(np.array(starts, "i8" if max(starts) > FAR else "i4"), (len(key),))
            settings["starts"] = [-1] * len(key)
        y = net.op("slice", **settings) if set(steps) == {1} else net.op("strided_slice", strides=steps, **settings)
        return saved(folder, net, y, x[key], version)

    return build


def gathered_from_no_rows(folder):
    net, x = Net(), ROWS[:0]
    y = net.op("gather", X=net.given(x, (-1, 4)), Index=net.weight(values=np.int64([2, 0])), axis=1)
    return saved(folder, net, y, x[:, [2, 0]])


def no_images_enlarged(folder):
    net, x = Net(), np.zeros((0, 1, 2, 2), "f4")
    return saved(folder, net, net.enlarge(net.given(x, (-1, 1, -1, -1)), 2), x.repeat(2, 2).repeat(2, 3))


def nothing_set(start, end, version=3000000):
    """x[start:end:-1] = 2"""

    def build(folder):
        net, x = Net(), ROWS[:1]
        bounds = {"axes": [0], "starts": [start], "ends": [end], "steps": [-1]}
        y = net.op("set_value", Input=net.given(x, (-1, 4)), ValueTensor=net.weight(values=np.float32([2])), **bounds)
        return saved(folder, net, y, x, version)

    return build


def nothing_put(folder):
    net = Net()
    operands = {"x": (ROWS, (-1, 4)), "indices": (np.zeros(0, "i8"), (-1,)), "value": (ROWS[:0], (-1, 4))}
    inputs = {slot: [net.given(*each)] for slot, each in operands.items()}
    y = net.op("index_put", slot="out", accumulate=False)
    net.graph.main.ops[-1].inputs = inputs
    return saved(folder, net, y, ROWS)


ALL, BACK = slice(None), slice(None, None, -1)
EMPTY = {
    "all_but_the_only_row": sliced(ROWS[:1], slice(1, None)),
    "all_before_the_only_row": sliced(ROWS[:1], slice(None, -1), version=2006002),
    "backwards_to_a_later_column": sliced(ROWS, ALL, slice(1, 3, -1)),
    "backwards_to_the_only_column": sliced(ROWS[:, :1], ALL, slice(None, 0, -1), version=2006002),
    "backwards_to_the_largest_integer": sliced(ROWS, slice(2, FAR, -1)),
    "no_rows_mirrored": sliced(ROWS[:0], ALL, BACK),
    "no_columns_mirrored": sliced(ROWS[:, :0], ALL, BACK),
    "backwards_along_both": sliced(ROWS[:1], slice(None, 0, -1), slice(None, None, -2), version=2006002),
    "backwards_from_before_the_front": sliced(ROWS[:1], slice(-2, None, -1)),
    "backwards_from_a_given_start": sliced(ROWS, ALL, slice(-5, None, -1), as_tensors=True),
    "something_backwards": sliced(ROWS, slice(-2, None, -1), slice(9, 0, -2)),
    "something_from_the_largest_start": sliced(ROWS, ALL, slice(2**63 - 1, 1, -1), as_tensors=True),
    "something_from_a_given_start": sliced(ROWS, BACK, slice(-2, None, -2), version=2006002, as_tensors=True),
    "nothing_set_backwards": nothing_set(-1, 0, version=2006002),
    "nothing_set_from_before_the_front": nothing_set(-2, -FAR),
    "nothing_set_up_to_the_largest_integer": nothing_set(0, FAR),
} | {each.__name__: each for each in (gathered_from_no_rows, no_images_enlarged, nothing_put)}
_BACKWARDS = (BACK, slice(1, 3, -1), slice(2, 0, -1), slice(-2, None, -2), slice(-9, None, -1), slice(9, -9, -3))
BACKWARD_SLICES = {
    f"{rows}x{columns}-{at}": sliced(ROWS[:rows, :columns], ALL, key, as_tensors=at % 2)
    for rows, columns in ((3, 4), (0, 4), (3, 0))
    for at, key in enumerate(_BACKWARDS)
}


def in_halves(half, operation, reference, version=2006002):
    """Each result is exact in either type."""

    def build(folder):
        net = Net()
        y = operation(net, cast(net, net.given(ROWS, (-1, 4)), VarType.FP32, half))
        return saved(folder, net, cast(net, y, half, VarType.FP32), reference(ROWS), version)

    return build


def gathered_integers(narrow):
    def build(folder):
        net, x = Net(), np.abs(ROWS).round()
        integers = cast(net, net.given(x, (-1, 4)), VarType.FP32, narrow)
        y = net.op("gather", X=integers, Index=net.weight(values=np.int64([2, 0])), axis=1)
        return saved(folder, net, cast(net, y, narrow, VarType.FP32), x[:, [2, 0]])

    return build


NARROW = {f"gather-{each.name}": gathered_integers(each) for each in (VarType.INT8, VarType.UINT8, VarType.INT16)}


def sorted_rows(net, x):
    y = net.op("argsort", X=x, axis=1)
    net.graph.main.ops[-1].outputs["Indices"] = [net._declare(data_type=VarType.INT64)]
    return y


def as_image(net, x):
    return net.op("reshape2", X=x, shape=[1, 1, 3, 4])


_POOL = {"ksize": [1, 2], "strides": [1, 2], "pooling_type": "max"}
_ON_HALVES = {
    "floor": (lambda net, x: net.op("floor", X=x), np.floor),
    "ceil": (lambda net, x: net.op("ceil", X=x), np.ceil),
    "argsort": (sorted_rows, np.sort),
    "add": (lambda net, x: net.arithmetic("add", x, x), lambda x: x + x),
    "flip": (lambda net, x: net.op("flip", X=x, axis=[1]), np.fliplr),
    "pool2d": (
        lambda net, x: net.op("pool2d", X=as_image(net, x), **_POOL),
        lambda x: x.reshape(1, 1, 3, 2, 2).max(4),
    ),
    "nearest_interp": (
        lambda net, x: net.enlarge(as_image(net, x), 2),
        lambda x: x.repeat(2, 0).repeat(2, 1)[None, None],
    ),
}
IN_HALVES = {
    f"{name}-{half.name}": in_halves(half, *functions)
    for name, functions in _ON_HALVES.items()
    for half in (VarType.FP16, VarType.BF16)
}


def _set_in_bfloat16(net, x):
    value = cast(net, net.weight(values=np.float32([2])), VarType.FP32, VarType.BF16)
    return net.op(
        "set_value", Input=x, ValueTensor=value, axes=[0], starts=[0], ends=[1], steps=[1], dtype=int(VarType.BF16)
    )


def _sum_of_rows(net, x):
    return net.op("reduce_sum", X=x, dim=[1])


# Paddle 2.6 has these kernels, and yet refuses to use them.
REFUSED_HALVES = {
    "set_in_bfloat16": in_halves(VarType.BF16, _set_in_bfloat16, lambda x: np.float32([[2] * 4, *x[1:]])),
    "sum_in_float16": in_halves(VarType.FP16, _sum_of_rows, lambda x: x.sum(1), version=3000000),
}
