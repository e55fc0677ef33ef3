"""Numbers that pass through float64 on their way to another type get that type at once."""

import numpy as np
import pytest
from graphs import Net

from paddleio._dtypes import VarType
from paddleio._ir.normal import normalise


def cast(net, x, to):
    return net.op("cast", X=x, out_dtype=int(to))


def number(net, value):
    return net.op("fill_constant", shape=[1], dtype=int(VarType.FP64), value=value, str_value=repr(value))


def has_float64(graph):
    return any(graph.main.vars[name].data_type is VarType.FP64 for op in graph.main.ops for name in op.reads())


@pytest.mark.parametrize(("step", "stays"), [(1.0, False), (0.3, True)])
def test_a_range_of_whole_numbers_is_counted_in_integers(step, stays):
    net = Net()
    end = cast(net, net.given(np.array([3], np.int32), (1,)), VarType.FP64)
    numbers = net.op("range", Start=number(net, -1.0), End=end, Step=number(net, step))
    graph = normalise(net.fetch(cast(net, net.op("unsqueeze2", X=numbers, axes=[0]), VarType.FP32)))
    assert has_float64(graph) == stays
    np.testing.assert_allclose(net.run(graph)[0].data, np.arange(-1, 3, step, np.float32)[None], atol=1e-6)


def test_a_number_that_is_spread_over_a_shape_is_cast_first():
    net = Net()
    spread = net.op("expand_v2", X=number(net, -9.1), Shape=net.op("shape", Input=net.input(2, 3)))
    graph = normalise(net.fetch(cast(net, spread, VarType.FP32)))
    assert not has_float64(graph) and not graph.weights
    np.testing.assert_array_equal(net.run(graph)[0].data, np.full((2, 3), -9.1, np.float32), strict=True)


def test_arithmetic_in_float64_stays():
    net = Net()
    total = net.arithmetic("add", cast(net, net.input(2, 3), VarType.FP64), number(net, 1e-9))
    assert has_float64(normalise(net.fetch(cast(net, total, VarType.FP32))))
