"""What a Predictor says when a run fails."""

import numpy as np
import pytest
from graphs import Net

import paddleio


def failure(net, result, folder, *inputs, **options):
    net.fetch(net.arithmetic("add", result, net.weight(1)))
    predictor = paddleio.Predictor(net.save(folder), threads=1, **options)
    predictor.run(net.feeds)
    with pytest.raises(paddleio.FormatError) as raised:
        predictor.run(*inputs)
    predictor.run(net.feeds)
    return raised.value.problem


def ones(*shape):
    return np.ones(shape, "float32")


@pytest.mark.parametrize("optimize", [False, True])
def test_a_size_that_a_pyramid_cannot_halve_is_explained_as_convert_does(optimize, tmp_path):
    net = Net()
    x = net.input(1, 3, 8, 8)
    total = net.arithmetic("add", x, net.enlarge(net.conv(x, 3, 3, pad=1, strides=[2, 2]), 2))
    problem = failure(net, total, tmp_path, ones(1, 3, 8, 7), optimize=optimize)
    with pytest.raises(paddleio.FormatError) as converting:
        paddleio.convert(tmp_path / "net.pdmodel", tmp_path / "net.onnx", input_shapes={x: [1, 3, 8, 7]})
    assert problem == f"the program failed on {x} [1, 3, 8, 7]: {converting.value.problem}"
    assert f"elementwise_add that makes {total}" in problem
    assert "[1, 3, 8, 7] and [1, 3, 8, 8]" in problem


def test_the_exported_sizes_are_named_if_others_were_given(tmp_path):
    net = Net()
    x = net.given(ones(2, 6), (-1, 6))
    problem = failure(net, net.op("reshape2", X=x, shape=[-1, 2, 3]), tmp_path, ones(2, 5))
    assert problem.endswith(f"the shape [2, 5] cannot become [-1, 2, 3]; {x} was exported as [-1, 6]")


def test_the_wrong_number_of_channels(tmp_path):
    net = Net()
    x = net.input(1, 3, 8, 8)
    problem = failure(net, net.conv(x, 3, 4), tmp_path, ones(1, 4, 8, 8))
    assert "the conv2d that makes" in problem
    assert "takes 3 channels" in problem
    assert problem.endswith(f"{x} was exported as [-1, 3, -1, -1]")
    assert "ONNXRuntimeError" not in problem


def test_a_size_that_depends_on_values_gets_the_runtimes_reason_without_its_source_code(tmp_path):
    net = Net()
    x, shape = net.given(ones(2, 6), (-1, -1)), net.given(np.int32([3, 4]), (2,))
    problem = failure(net, net.op("reshape2", X=x, Shape=shape, shape=[]), tmp_path, ones(2, 6), np.int32([5, 4]))
    assert "cannot be reshaped" in problem
    assert not any(noise in problem for noise in ("onnxruntime::", ".h:", "was false", "Status"))


def test_an_index_out_of_range_is_named(tmp_path):
    net = Net()
    rows = net.op("lookup_table_v2", Ids=net.given(np.int64([1, 2]), (-1,)), W=net.weight(5, 3))
    problem = failure(net, rows, tmp_path, np.int64([1, 77]))
    assert "77" in problem
    assert "Status" not in problem


def test_an_axis_that_is_not_1_stays_as_in_paddle_and_is_no_failure(tmp_path):
    net = Net()
    squeezed = net.op("squeeze2", X=net.given(ones(1, 4), (-1, 4)), axes=[0])
    net.graph.main.vars[squeezed].shape = (4,)
    net.fetch(net.op("softmax", X=net.arithmetic("mul", squeezed, net.weight(1)), axis=-1))
    predictor = paddleio.Predictor(net.save(tmp_path), threads=1)
    for rows, shape in [(1, (4,)), (3, (3, 4)), (3, (3, 4)), (1, (4,))]:
        np.testing.assert_array_equal(predictor.run(ones(rows, 4))[0], ones(*shape) / 4, strict=True)


@pytest.mark.parametrize("column", [3, -4])
def test_a_scatter_past_the_end_of_a_row_does_not_land_in_another_place(column, tmp_path):
    net = Net()
    x, index = net.given(ones(5, 3), (-1, -1)), net.given(np.int64([[1, -3]]), (-1, 2))
    added = net.op("scatter_nd_add", X=x, Index=index, Updates=net.weight(1))
    assert f"idx={column}" in failure(net, added, tmp_path, ones(5, 3), np.int64([[1, column]]))
