"""Operators decomposed into basic ones give what Paddle gave. tests/oracle/test_decomposed.py asks the real one."""

import zlib

import numpy as np
import pytest
from decomposed import check_in_onnx_runtime, decomposed, has_least, is_left_alone
from differential import Export
from graphs import Net, types_of
from packed_cases import packed, unpack

from paddleio._dtypes import VarType
from paddleio._errors import FormatError
from paddleio._ir.decomposing import decompose
from paddleio._ir.editor import Editor
from paddleio._ir.normal import normalise
from paddleio._ir.normal.sweeping import drop_unused
from paddleio._ir.rewriting import rewrite
from paddleio._program.protobuf.kernels import has_kernel, kernel_type

SHARE = [case for case in packed() if zlib.crc32(case.encode()) % 16 == 0 and "/networks/" not in case]


@pytest.mark.parametrize("case", SHARE)
def test_a_target_with_few_operators_gets_the_same_results(case, tmp_path):
    export = Export(unpack(case, tmp_path))
    graph, declined = decomposed(export, has_least)
    e = Editor(graph)
    beyond = {
        op.type for op in graph.main.walk() if not (is_left_alone(e, op) or has_least(op.type, kernel_type(e, op)))
    }
    assert beyond - {"assign", "cast"} == {op.type for op in declined}
    assert all("LoD" in reason for reason in declined.values())
    check_in_onnx_runtime(export, graph)


def rewritten(net, has):
    graph = normalise(net.graph)
    rewrite(Editor(graph), {net.graph.main.ops[-2].type: lambda e, op: decompose(e, op, has)})
    drop_unused(graph)
    return graph


def test_a_primitive_that_the_target_has_is_not_built_from_simpler_ones():
    net = Net()
    net.fetch(net.op("mish", X=net.input(2, 3)))
    assert types_of(rewritten(net, has_kernel)) == {"softplus": 1, "tanh": 1, "elementwise_mul": 1}


def test_a_narrow_type_is_widened_where_the_target_lacks_it():
    net = Net()
    net.fetch(net.op("tile", X=net.given(np.array([[1, 255]], np.uint8), (-1, 2)), repeat_times=[2, 1]))
    graph = rewritten(net, has_kernel)
    assert types_of(graph) == {"cast": 2, "tile": 1}
    net.assert_same(graph)


@pytest.mark.parametrize(
    ("op_type", "dtype", "lacking", "reason"),
    [
        ("square", "float64", {VarType.FP64}, "float64 data"),
        ("erf", "float32", {"gelu"}, "no equivalent among the operators at hand"),  # each stands in for the other
    ],
)
def test_what_cannot_be_exact_is_declined_with_nothing_added(op_type, dtype, lacking, reason):
    net = Net()
    net.fetch(net.op(op_type, X=net.given(np.ones(3, dtype), (-1,))))
    graph = rewritten(net, lambda *kernel: has_least(*kernel) and lacking.isdisjoint(kernel))
    assert [(op.type, op.obstacle) for op in graph.main.ops[1:-1]] == [(op_type, reason)]


def test_a_remainder_of_floats_is_exact_next_to_a_multiple():
    x = (np.arange(-3000, 3000) * np.float64(np.float32(0.1))).astype(np.float32)
    net = Net()
    net.fetch(net.arithmetic("mod", net.given(x, (-1,)), net.weight(values=np.array([0.1], np.float32))))
    np.testing.assert_array_equal(net.run(rewritten(net, has_least))[0].data, np.mod(x, np.float32(0.1)))


def test_a_trainable_weight_stays_an_operand():
    net = Net()
    weight = net.weight(2, 3, 4)
    net.fetch(net.op("mul", X=net.input(5, 2), Y=weight))
    net.graph.trainable = frozenset({weight})
    assert list(rewritten(net, has_kernel).weights) == [weight]


def test_numbers_that_only_raising_finds_absurd_are_reported_as_damage():
    net = Net()
    net.fetch(net.op("pixel_shuffle", X=net.given(np.ones((1, 4, 2, 2), "f4"), (-1,) * 4), upscale_factor=2**40))
    with pytest.raises(FormatError, match="the pixel_shuffle that makes v1 is not valid"):
        rewritten(net, has_least)
