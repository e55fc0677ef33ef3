"""What stands in for the operators that old opsets lack. `test_operators.py` has their results beside Paddle's."""

import numpy as np
import onnxruntime
import pytest
from graphs import Net
from onnx_graphs import X, built

import paddleio
from paddleio._ir.primitives.value import INT64

ANY = (None,) * 4
EQUATIONS = {
    "abcd,abed->ace": lambda x: (x, x),
    "abcd,abcd->": lambda x: (x, x),
    "abcd->dab": lambda x: (x,),
    "abbd,abed->ebd": lambda x: (x[:, :, :4], x),
    "abcd,abcd->ad": lambda x: (x, x[:1, :1]),
    "abcd,efgh,abgh->ce": lambda x: (x, x, x),
}


class Sliced:
    """Lets one function slice both an array and a value."""

    def __init__(self, g, value):
        self.g, self.value = g, value

    def __getitem__(self, slices):
        ends = [each.stop or 99 for each in slices]
        return Sliced(self.g, self.g.slice(self.value, range(len(ends)), [0] * len(ends), ends))


@pytest.mark.parametrize("shape", [X.shape, ANY])
@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation, shape):
    def make(g, x):
        return [g.Einsum(*(each.value for each in EQUATIONS[equation](Sliced(g, x))), equation=equation)]

    np.testing.assert_allclose(built(make, 11, shape)[0], np.einsum(equation, *EQUATIONS[equation](X)), 1e-4, 1e-3)


def exported_result(net, y, folder, opset):
    net.weight(1)
    net.fetch(y)
    paddleio.convert(net.save(folder), folder / "m.onnx", opset=opset)
    return onnxruntime.InferenceSession(folder / "m.onnx").run(None, {name: x.data for name, x in net.feeds.items()})[0]


def test_a_constant_size_of_zero_is_not_a_copy(tmp_path):
    net, x = Net(), np.zeros((2, 3, 0, 18), "f4")
    found = exported_result(net, net.op("flip", X=net.given(x, x.shape), axis=[3]), tmp_path, 11)
    assert found.shape == np.flip(x, 3).shape


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_a_padded_pool_of_no_volumes(tmp_path, kind, opset):
    net, window = Net(), {"ksize": [3] * 3, "strides": [2] * 3, "paddings": [1] * 3, "pooling_type": kind}
    y = net.op("pool3d", X=net.given(np.zeros((0, 2, 4, 4, 5), "f4"), (-1, 2, 4, 4, 5)), **window)
    assert exported_result(net, y, tmp_path, opset).shape == (0, 2, 2, 2, 3)  # as in Paddle 3.3


@pytest.mark.parametrize("target", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (0, 0), (0,)])
def test_a_computed_size_of_zero_is_not_a_copy(target):
    def make(g, x):
        none = g.Sub(g.dim(x, 0), 2)
        return [g.reshape(g.slice(x, 3, 0, none), g.Add(none, target), allowzero=True)]

    assert built(make, 11, ANY)[0].shape == target


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.parametrize(("reduction", "function"), [("add", np.add), ("mul", np.multiply)])
def test_updates_for_one_place_are_combined(reduction, function, count):
    places, updates = np.array([3, -4, 0, 3, 3])[:count], X.copy()
    updates[0, 0, 2] = np.inf  # must reach its own place only

    def make(g, x):
        values = g.slice(g.const(updates), 2, 0, g.Add(g.dim(x, 0), count - 2))
        indices = g.Expand(g.const(places[:, None], INT64), g.shape(values))
        indices, values = (g.slice(each, 3, 0, 5) for each in (indices, values))
        return [g.ScatterElements(g.transpose(x, [0, 1, 3, 2]), indices, values, axis=2, reduction=reduction)]

    expected = X.transpose(0, 1, 3, 2).copy()
    function.at(expected, (slice(None), slice(None), places), updates[:, :, :count, :5])
    np.testing.assert_allclose(built(make, 11, ANY)[0], expected, 1e-5, 1e-6)


def test_a_sequence_is_copied_without_identity():
    def make(g, x):
        copy = g.named(g.SequenceConstruct(x, g.Neg(x)), "copy")
        return [g.ConcatFromSequence(copy, axis=0)]

    np.testing.assert_array_equal(built(make, 13)[0], np.concatenate([X, -X]))


def test_nan_is_neither_at_least_nor_at_most():
    def make(g, x):
        return [g.GreaterOrEqual(g.Sqrt(x), 0), g.LessOrEqual(g.Sqrt(x), 99)]

    np.testing.assert_array_equal(built(make, 11), [X >= 0] * 2)


def test_integers_keep_all_their_bits():
    def make(g, x):
        large = g.Add(g.cast(g.Greater(x, 0), INT64), 2**60)
        return [g.Max(large, 5), g.Min(large, 2**61), g.Clip(large, 0, 2**61)]

    np.testing.assert_array_equal(built(make, 11), [(X > 0) + 2**60] * 3)


@pytest.mark.parametrize("axis", range(4))
def test_softmax_works_on_one_axis(axis):
    (found,) = built(lambda g, x: [g.Softmax(x, axis=axis)], 11)
    np.testing.assert_allclose(found, np.exp(X) / np.exp(X).sum(axis, keepdims=True), 1e-5)


def test_all_that_an_opset_lacks_is_named_at_once(tmp_path):
    net = Net()
    x, boxes, counts = net.input(1, 2, 8, 8), net.input(3, 4), net.weight(values=np.array([3], "i4"))
    regions = net.op("roi_align", X=x, ROIs=boxes, RoisNum=counts, aligned=True)
    coarse = net.op("cast", X=net.op("cast", X=x, in_dtype=5, out_dtype=22), in_dtype=22, out_dtype=5)
    net.fetch(regions, coarse, x)
    source, target = net.save(tmp_path), tmp_path / "m.onnx"
    message = r"opset 11 .* cast with bfloat16 .*opset 13.*; roi_align with aligned.*opset 16.*give opset=16 or later"
    with pytest.raises(paddleio.UnsupportedError, match=message):
        paddleio.convert(source, target, opset=11)
    assert not target.exists()
    paddleio.convert(source, target, opset=16)
    paddleio.convert(source, target, opset=13, outputs=[coarse])


@pytest.mark.parametrize("opset", [10, 22])
def test_the_range_of_opsets(opset, tmp_path):
    net = Net()
    net.fetch(net.conv(net.input(1, 2, 8, 8), 2, 2))
    with pytest.raises(ValueError, match="from 11 to 21"):
        paddleio.convert(net.save(tmp_path), tmp_path / "m.onnx", opset=opset)
