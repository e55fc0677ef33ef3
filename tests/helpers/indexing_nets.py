"""Programs that take indices into an axis of five, one for each of ONNX's ways to index."""

import numpy as np
import pytest
from graphs import Net

import paddleio

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3)


def _along(net, op_type, **inputs):
    result = net.op(op_type, slot="Result", **inputs)
    net.graph.main.ops[-1].attrs["Axis"] = 0
    return result


OPERATORS = {
    "lookup_table_v2": lambda net, x, at: net.op("lookup_table_v2", Ids=at, W=net.weight(values=TABLE)),
    "gather_nd": lambda net, x, at: net.op("gather_nd", X=x, Index=at),
    "take_along_axis": lambda net, x, at: _along(net, "take_along_axis", Input=x, Index=at),
    "scatter_nd_add": lambda net, x, at: net.op("scatter_nd_add", X=x, Index=at, Updates=net.weight(2, 3)),
    "put_along_axis": lambda net, x, at: _along(net, "put_along_axis", Input=x, Index=at, Value=net.weight(2, 1)),
}


def assert_indices_are_checked(operator, folder, **options):
    net, inside = Net(), np.int64([[0], [4]])
    picked = OPERATORS[operator](net, net.given(TABLE, (-1, -1)), net.given(inside, (-1, 1)))
    net.fetch(net.arithmetic("add", picked, net.weight(1)))
    predictor = paddleio.Predictor(net.save(folder), **options)
    for outside in (5, -6, 2**40):
        with pytest.raises(paddleio.FormatError, match="an index is out of range"):
            predictor.run(TABLE, np.int64([[0], [outside]]))
        np.testing.assert_array_equal(predictor.run(TABLE, inside)[0], net.run(net.graph)[0].data, strict=True)
