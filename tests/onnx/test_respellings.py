"""Each respelling is applied, and computes what NumPy does. tests/oracle/test_runtimes.py runs them elsewhere."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from respellings import CASES, FILTERS, IMAGE, VECTOR, VOLUME, Case, _softplus

from paddleio._ir.operators.logic import _shared_bits


def run(case, path, opset=17):
    nodes, feeds = case.written(path, opset)
    return nodes, onnxruntime.InferenceSession(path).run(None, feeds)[0]


@pytest.mark.parametrize("name", CASES)
def test_the_respelling_is_applied_and_right(name, tmp_path):
    case = CASES[name]
    nodes, found = run(case, tmp_path / "m.onnx")
    counts = Counter(node.op_type for node in nodes)
    assert {op_type: counts[op_type] for op_type in case.spelling} == case.spelling
    assert found.shape == case.expected.shape
    np.testing.assert_allclose(found, case.expected, atol=1e-6, rtol=1e-7)


@pytest.mark.parametrize("name", [name for name in CASES if "slice (" not in name])
def test_it_is_right_in_the_oldest_opset(name, tmp_path):
    np.testing.assert_allclose(run(CASES[name], tmp_path / "m.onnx", 11)[1], CASES[name].expected, atol=1e-6)


def test_a_transposed_convolution_loses_its_dilations(tmp_path):
    (layer, _), _ = CASES["dilated transposed convolution"].written(tmp_path / "m.onnx")
    assert onnx.helper.get_node_attr_value(layer, "dilations") == [1, 1]


def test_a_huge_dilation_makes_no_huge_filter(tmp_path):
    case = Case(lambda g, x: g.ConvTranspose(x, FILTERS, dilations=[30_000] * 2), [IMAGE], None, {}, "")
    (layer, _), _ = case.written(tmp_path / "m.onnx")
    assert onnx.helper.get_node_attr_value(layer, "dilations") == [30_000] * 2


def test_a_scatter_of_many_still_refuses_a_wrong_index(tmp_path):
    case = CASES["scatter many"]
    with pytest.raises(Exception, match="out of data bounds"):
        run(case._replace(inputs=[VECTOR, np.int64([0, 1, 2, 3, 0]), case.inputs[2]]), tmp_path / "m.onnx")


def test_a_quotient_of_large_integers_stays_exact(tmp_path):
    x = np.int64([2**62 + 5, -(2**62) - 5])
    found = run(Case(lambda g, x: g.Div(x, 3), [x], None, {}, ""), tmp_path / "m.onnx")[1]
    assert found.tolist() == [(2**62 + 5) // 3, -((2**62 + 5) // 3)]


def test_rounding_keeps_the_sign_of_a_zero(tmp_path):
    x = np.float32([-0.5, -0.3, -0.0, 0, 0.3, 0.5])
    found = run(CASES["halves"]._replace(inputs=[x]), tmp_path / "m.onnx")[1]
    assert found.tobytes() == x.round().tobytes()


def test_a_gather_by_constants_still_refuses_a_wrong_index(tmp_path):
    case = Case(lambda g, x: g.Gather(x, [0, 3]), [VECTOR], None, {}, "")
    with pytest.raises(Exception, match="out of data bounds"):
        run(case, tmp_path / "m.onnx")


def test_softplus_with_a_threshold_keeps_special_values(tmp_path):
    x = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, -0.25, -0.24999999])
    found = run(CASES["softplus with a threshold"]._replace(inputs=[x]), tmp_path / "m.onnx")[1]
    np.testing.assert_allclose(found, [np.nan, np.inf, 0, x[3], 0, np.logaddexp(-0.5, 0) / 2, x[-1]], rtol=1e-6)


@pytest.mark.parametrize(("dtype", "conjunctions"), [("i1", 0), ("i2", 0), ("i4", 1), ("i8", 1)])
def test_only_bits_that_a_float_cannot_hold_need_an_and(dtype, conjunctions, tmp_path):
    def shared(g, x, y):
        g.origin = "bitwise_and"
        return _shared_bits(g, x, y)

    x = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, -1, 0, 77, -77], dtype)
    nodes, found = run(Case(shared, [x[:, None], x], None, {}, ""), tmp_path / "m.onnx")
    assert sum(node.op_type == "And" for node in nodes) == conjunctions
    np.testing.assert_array_equal(found, x[:, None] & x, strict=True)


def test_a_scatter_of_very_many_makes_no_large_file(tmp_path):
    case = CASES["scatter many"]._replace(inputs=[VECTOR, np.zeros(100_000, "i8"), np.zeros(100_000, "f4")])
    case.written(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 10_000


@pytest.mark.parametrize("free", [False, True])
def test_a_tile_of_no_copies_is_empty(free, tmp_path):
    x = np.ones((2, 3, 2), "i8")
    found = run(Case(lambda g, x: g.Tile(x, [0, 1, 2]), [x], None, {}, "", free), tmp_path / "m.onnx")[1]
    assert found.shape == np.tile(x, [0, 1, 2]).shape


@pytest.mark.parametrize("batch", [0, None])
def test_an_empty_batch_of_volumes_is_resized(batch, tmp_path):
    def doubled(g, x):
        return g.Resize(x.typed((batch, *VOLUME.shape[1:])), None, np.float32([1, 1, 2, 2, 2]), mode="linear")

    assert run(Case(doubled, [VOLUME[:0]], None, {}, "", free=True), tmp_path / "m.onnx")[1].shape == (0, 3, 8, 4, 6)


@pytest.mark.parametrize(("shapes", "axis"), [([(2, 0), (3, 0)], 0), ([(0, 2), (0, 3)], 1), ([(2, 3), (2, 0)], 1)])
def test_an_empty_part_still_adds_its_length_to_a_join(shapes, axis, tmp_path):
    parts = [np.ones(shape, "f4") for shape in shapes]
    case = Case(lambda g, x, y: g.concat([x, y.typed(shapes[1])], axis), parts, None, {}, "", free=True)
    assert run(case, tmp_path / "m.onnx")[1].shape == np.concatenate(parts, axis).shape


@pytest.mark.parametrize(("beta", "threshold"), [(1, -np.inf), (1, -3e38), (2e-38, 5), (-1, 1)])
def test_softplus_is_right_where_its_bound_would_overflow(beta, threshold, tmp_path):
    x = np.float32([np.inf, -np.inf, 1, -1, 0])
    case = Case(lambda g, x: _softplus(g, x, beta, threshold), [x], None, {}, "")
    expected = np.where(beta * x > threshold, x, np.logaddexp(beta * x, 0) / beta)
    np.testing.assert_allclose(run(case, tmp_path / "m.onnx")[1], expected, rtol=1e-6)


def test_a_repetition_is_exact_past_the_whole_numbers_of_float32(tmp_path):
    x = np.arange(2**23 + 4, dtype="f4").reshape(1, 1, 1, -1)
    case = Case(lambda g, x: g.Gather(x, np.arange(x.size, dtype="i4").repeat(2), axis=3), [x], None, {}, "")
    assert np.array_equal(run(case, tmp_path / "m.onnx")[1], x.repeat(2, 3))
