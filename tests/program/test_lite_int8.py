"""Lite's int8 kernels, read and written. tests/oracle/test_lite_int8.py runs such files in Lite itself."""

import numpy as np
import pytest
from cases import DATA
from nb_files import graph_of, int8_kernels, one_op, written
from runnable import Runnable, runnable

import paddleio
from paddleio._ir.graph import Op
from paddleio._ir.normal import objections
from paddleio._ir.passes import optimize
from paddleio._program import read_graph
from paddleio._tensor.entry import ArrayEntry

PTQ, SPARSE = Runnable(DATA / "quantised/arm_ptq"), Runnable(DATA / "lite_int8/sparse")


def whole_graph(case):
    with case.open() as model:
        index = model._contents.index
        return read_graph(model._contents.program, {name: ArrayEntry(index[name].read(name)) for name in index})


def quantised(op_type, levels, *following, shape=(1, 4, 9, 9), **attrs):
    """One layer with a quantised input and weight. `following` are the types of the operators after it."""
    first, second, output = ("Input", "Filter", "Output") if "conv" in op_type else ("X", "Y", "Out")
    weights = {"levels": np.asarray(levels, "int8"), "scale": np.ones(1, "float32")}
    graph = one_op(op_type, {first: "rounded", second: "w"}, shape=shape, weights=weights, output=output, **attrs)

    def step(kind, x, y):
        if "quantize" not in kind:
            return Op(kind, {"X": [x]}, {"Out": [y]})
        return Op(kind, {"X": [x], "Scale": ["scale"]}, {"Y": [y]}, {"quant_axis": -1})

    feed, layer, fetch = graph.main.ops
    names = [*(f"y{at}" for at in range(len(following))), "y"]
    layer.outputs[output] = names[:1]
    before = ("quantize_linear", "x", "q"), ("dequantize_linear", "q", "rounded"), ("dequantize_linear", "levels", "w")
    graph.main.ops = [feed, *(step(*each) for each in before), layer, *map(step, following, names, names[1:]), fetch]
    return optimize(graph)


@pytest.mark.parametrize("case", runnable(DATA, "lite_int8/*"), ids=repr)
def test_a_file_of_lites_converter_runs_and_stays_in_int8(case, tmp_path):
    path = case.convert(tmp_path / "m.nb")
    assert len(int8_kernels(path)) >= len(int8_kernels(case.paths[0])) > 0
    for source in (case.paths[0], path):
        if "recurrent" in case.name:  # Lite also rounds the state
            assert max(np.abs(a - b).max() for a, b in zip(case.run(source), case.outputs, strict=True)) < 0.01
        else:
            assert not case.faults(case.run(source))


@pytest.mark.parametrize(("lite_version", "product"), [(None, "mul/def"), ("2.10", "fc/fp32out")])
def test_a_model_gets_int8_kernels_and_is_no_larger_than_lites(lite_version, product, tmp_path):
    path = PTQ.convert(tmp_path / "m.nb", lite_version=lite_version)
    assert int8_kernels(path)[-1] == product
    assert len(int8_kernels(path)) == (3 if lite_version else 4)
    assert path.stat().st_size < PTQ.paths[0].stat().st_size
    assert not PTQ.faults(PTQ.run(path))


def test_a_file_for_x86_has_int8_weights_and_float_kernels(tmp_path):
    path = PTQ.convert(tmp_path / "m.nb", targets="x86")
    assert not int8_kernels(path)
    assert sum(array.dtype == np.int8 for array in paddleio.load(path, dequantize=False).values()) == 4


@pytest.mark.parametrize(
    ("length", "activation", "alias"), [(3, "relu", "int8_out"), (1, "relu6", "int8_out"), (3, "relu6", "fp32_out")]
)
def test_levels_are_not_left_to_a_kernel_that_rescales_its_bounds(length, activation, alias):
    graph = quantised("conv2d", np.ones((4, 4, length, length)), activation, "quantize_linear", "dequantize_linear")
    assert int8_kernels(written(graph, targets="arm")) == [f"conv2d/{alias}"]


@pytest.mark.parametrize(("channels", "paddings"), [(25, [0, 0, 0, 0]), (26, [0, 0, 0, 1])])
def test_sums_that_could_overflow_avoid_the_kernel_for_3x3(channels, paddings):
    data = written(quantised("conv2d", np.full((2, channels, 3, 3), 127), shape=(1, channels, 9, 9)), targets="arm")
    assert int8_kernels(data) == ["conv2d/fp32_out"]
    assert [op.attrs["paddings"] for op in graph_of(data).main.ops if op.type == "conv2d"] == [paddings]
    (y,) = paddleio.Predictor(data, optimize=False).run(np.ones((1, channels, 9, 9), "float32"))
    np.testing.assert_allclose(y, np.full((1, 2, 7, 7), 9 * channels), rtol=1e-5)


@pytest.mark.parametrize(("groups", "kernels"), [(1, ["conv2d_transpose/fp32_out"]), (2, [])])
def test_a_transposed_convolution_with_groups_stays_in_floats(groups, kernels):
    graph = quantised("conv2d_transpose", np.ones((4, 2, 2, 2)), groups=groups)
    assert int8_kernels(written(graph, targets="arm")) == kernels


def test_an_int8_kernel_with_a_float_weight_is_refused():
    graph = whole_graph(PTQ)
    graph.weights["linear_0.w_0"] = ArrayEntry(np.ones((64, 5), "float32"))
    assert "linear_0.w_0, which Lite's converter left as floats" in objections(graph)[0]


@pytest.mark.parametrize(
    ("slot", "value"), [("OcNonZeros", 2**30), ("OcNonZeros", -1), ("Diffs", 1), ("Diffs", 6 << 20)]
)
def test_a_damaged_packed_filter_is_refused(slot, value):
    graph = whole_graph(SPARSE)
    for op in graph.main.ops:
        for name in op.inputs.get(slot, ()):
            graph.weights[name] = ArrayEntry(np.full(graph.weights[name].shape, value, "int32"))
    assert "a packed filter that does not fit its input" in objections(graph)[0]
