"""`Program.ops`, and writing a graph as a protobuf program."""

import numpy as np
import pytest
from cases import Case, cases

import paddleio
from paddleio import UnsupportedError, VarType
from paddleio._ir.graph import AttrType, Block, Graph, Op, VarRef
from paddleio._program import read_graph
from paddleio._program.protobuf.declarations import read_declarations
from paddleio._program.protobuf.writer import encode_program
from paddleio._tensor.entry import ArrayEntry

MODELS = cases("paddle", "model")


def program_file(case):
    with paddleio.open(*case.paths) as model:
        return model._contents.program


def reread(graph, **options):
    return read_graph(read_declarations(encode_program(graph, **options), "written"), {})


@pytest.mark.parametrize("name", ["v1_control_flow", "v2_control_flow", "v3_control_flow"])
def test_ops_have_one_spelling_and_show_their_blocks(name):
    with paddleio.open(*Case(f"paddle/{name}").paths) as model:
        ops = model.program.ops
        assert model.program.ops is ops
    loop = next(op for op in ops if op.type == "while")
    assert "tanh" in [op.type for op in loop.blocks[0]]
    assert "sub_block" not in loop.attrs
    assert (ops[0].type, ops[0].inputs, ops[0].blocks) == ("feed", {"X": ("feed",)}, ())


def test_ops_are_read_only():
    with paddleio.open(*Case("paddle/v2_convnet").paths) as model:
        conv = next(op for op in model.program.ops if op.type == "conv2d")
        with pytest.raises(AttributeError):
            model.program.ops = ()
    assert isinstance(conv.attrs["strides"], tuple)
    with pytest.raises(TypeError):
        conv.attrs["groups"] = 2
    with pytest.raises(AttributeError):
        conv.type = "relu"


@pytest.mark.parametrize("case", [case for case in MODELS if "/v3_" not in case.name], ids=str)
def test_protobuf_programs_are_written_back_byte_for_byte(case):
    file = program_file(case)
    assert encode_program(read_graph(file, {})) == file.data


@pytest.mark.parametrize("case", [case for case in MODELS if "/v3_" in case.name], ids=str)
def test_json_programs_keep_their_inputs_outputs_and_weights(case):
    file = program_file(case)
    written = read_declarations(encode_program(read_graph(file, {})), "written")
    assert (written.inputs, written.outputs, written.weights) == (file.inputs, file.outputs, file.weights)
    assert written.writer == "Paddle 2.6.2"


def test_callstacks_can_be_dropped():
    graph = read_graph(program_file(Case("paddle/v1_control_flow")), {})
    before = [set(op.attrs) for op in graph.main.walk()]
    assert any("op_callstack" in names for names in before)
    after = [set(op.attrs) for op in reread(graph, keep_callstack=False).main.walk()]
    assert after == [names - {"op_callstack"} for names in before]


def test_a_changed_declaration_is_written():
    graph = read_graph(program_file(Case("paddle/v2_convnet")), {})
    var = graph.main.vars[graph.inputs[0]]
    var.shape, var.data_type, var.lod_level = (1, 2), VarType.FP16, 1
    written = reread(graph).main.vars[var.name]
    assert (written.shape, written.data_type, written.lod_level) == ((1, 2), VarType.FP16, 1)


@pytest.mark.parametrize(
    ("value", "attr_type"),
    [
        (True, "BOOLEAN"),
        (-3, "INT"),
        (2**40, "LONG"),
        (0.5, "FLOAT"),
        ("é\udcff", "STRING"),
        (VarRef("x"), "VAR"),
        (1j, "SCALAR"),
        ([], "INTS"),
        ([1, np.int64(2)], "INTS"),
        ([1, 2**40], "LONGS"),
        ([1, 0.5], "FLOATS"),
        ([True], "BOOLEANS"),
        (["a"], "STRINGS"),
    ],
    ids=ascii,
)
def test_attribute_types_are_inferred(value, attr_type):
    (op,) = reread(Graph("made", Block([Op("any", attrs={"a": value})]))).main.ops
    assert (op.attrs, op.attr_types) == ({"a": value}, {"a": AttrType[attr_type]})


def test_a_value_that_does_not_fit_its_type_is_named():
    op = Op("any", attrs={"count": 2**40}, attr_types={"count": AttrType.INT})
    with pytest.raises(UnsupportedError, match="attribute count of any"):
        encode_program(Graph("made", Block([op])))


def test_undeclared_variables_are_declared():
    ops = [
        Op("feed", {"X": ["feed"]}, {"Out": ["x"]}, {"col": 0}),
        Op("elementwise_add", {"X": ["x"], "Y": ["w"]}, {"Out": ["sum"]}),
        Op("swish", {"X": ["sum"]}, {"Out": ["y"]}),
        Op("fetch", {"X": ["y"]}, {"Out": ["fetch"]}, {"col": 0}),
    ]
    graph = reread(Graph("made", Block(ops), {"w": ArrayEntry(np.ones(3, np.float64))}))
    declared = graph.main.vars
    assert list(declared) == ["feed", "x", "w", "sum", "y", "fetch"]
    assert (declared["w"].persistable, declared["w"].data_type, declared["w"].shape) == (True, VarType.FP64, (3,))
    assert (declared["feed"].kind, declared["fetch"].kind) == (VarType.FEED_MINIBATCH, VarType.FETCH_LIST)
