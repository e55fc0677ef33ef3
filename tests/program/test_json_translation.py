"""JSON programs become the operators of protobuf programs. tests/oracle/test_pdmodel.py checks what they compute."""

import copy
import json
import math
import random

import numpy as np
import pytest
from cases import Case, cases

import paddleio
from paddleio import FormatError, PaddleIOError, UnsupportedError
from paddleio._ir.graph import AttrType
from paddleio._program import ProgramFile, read_graph
from paddleio._program.pir.reading import RULES, translations
from paddleio._program.protobuf.writer import encode_program

JSON_CASES = [case for case in cases("paddle", "model") if case.name.startswith("paddle/v3_")]
DTYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64", "bool": "bool"}
DTYPES |= {"f16": "float16", "bf16": "bfloat16"}


def tensor(element, *dims):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, list(dims), "NCHW", [], 0]}


def attribute(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [attribute(item) for item in value]}
    if isinstance(value, dict):
        return value
    return {"#": {bool: "0.a_bool", int: "0.a_i64", float: "0.a_f64", str: "0.a_str"}[type(value)], "D": value}


MATRIX, FLAG = tensor("f32", -1, 4), tensor("bool", 1)


class Document:
    """Writes a JSON program, an operator at a time."""

    def __init__(self):
        self.ops, self.count = [], 0

    def op(self, tag, /, *operands, result=MATRIX, blocks=(), **attrs):
        types = result if isinstance(result, list) else [result]
        numbers = range(self.count + 1, self.count + 1 + len(types))
        self.count += len(types)
        op = {"#": tag if "." in tag else f"1.{tag}", "I": [{"%": number} for number in operands]}
        op["O"] = [{"%": number, "TT": value_type} for number, value_type in zip(numbers, types, strict=True)]
        op["A"] = [{"N": name, "AT": attribute(value)} for name, value in attrs.items()]
        self.ops.append(op | ({"regions": [{"blocks": [block]} for block in blocks]} if blocks else {}))
        return numbers if isinstance(result, list) else numbers[0]

    def data(self, name="x", value_type=MATRIX):
        return self.op("data", result=value_type, name=name)

    def full(self, value, element="f32", shape=(1,)):
        return self.op("full", result=tensor(element, *shape), shape=list(shape), value=value, dtype=DTYPES[element])

    def ints(self, *values):
        return self.op("full_int_array", result=tensor("i64", len(values)), value=list(values), dtype="int64")

    def block(self, fill, *arguments):
        outer, self.ops = self.ops, []
        self.op("2.yield", *fill(), result=[])
        block = {"args": [{"#": number, "TT": MATRIX} for number in arguments], "ops": self.ops}
        self.ops = outer
        return block

    def graph(self, *outputs, version=4):
        for column, output in enumerate(outputs):
            self.op("fetch", output, name=f"out{column}", col=column)
        return translate({"base_code": {"version": version}, "program": {"regions": [{"blocks": [{"ops": self.ops}]}]}})


def translate(document):
    return read_graph(ProgramFile("model.json", "JSON", json.dumps(document).encode(), None, (), (), ()), {})


def inner_ops(graph):
    return [op for op in graph.main.ops if op.type not in ("feed", "fetch")]


@pytest.fixture
def doc():
    return Document()


@pytest.mark.parametrize("case", JSON_CASES, ids=str)
def test_real_programs_translate_whole(case):
    with paddleio.open(*case.paths) as model:
        graph = read_graph(model._contents.program, {})
        assert graph.inputs == case.expected["run"]["inputs"]
        assert graph.outputs == [output.name for output in model.program.outputs]
    variables = graph.variables()
    assert {name for name, var in variables.items() if var.persistable} == {*case.tensors, "feed", "fetch"}
    for op in graph.main.walk():
        assert "." not in op.type
        assert op.attrs.keys() == op.attr_types.keys()
        assert {*op.reads(), *op.writes()} <= variables.keys()


def test_constant_operands_become_attributes_and_their_makers_go(doc):
    sizes = doc.op("0.combine", doc.full(2, "i64", ()), doc.full(-1, "i64", ()))
    (op,) = inner_ops(doc.graph(doc.op("reshape", doc.op("tile", doc.data(), doc.ints(1, 3)), sizes)))[1:]
    assert (op.type, op.attrs, op.attr_types) == ("reshape2", {"shape": [2, -1]}, {"shape": AttrType.INTS})
    assert list(op.outputs) == ["Out", "XShape"]


def test_sizes_known_only_when_running_go_to_tensor_slots_as_int32(doc):
    x, scalar = doc.data(), tensor("i64")
    shape = doc.op("shape64", x, result=tensor("i64", 2))
    rows = doc.op("slice", shape, doc.ints(0), doc.ints(1), result=scalar, axes=[0], decrease_axis=[0])
    sizes = doc.op("stack", doc.op("0.combine", rows, doc.full(4, "i64", ())), result=tensor("i64", 2), axis=0)
    graph = doc.graph(doc.op("reshape", x, sizes))
    ops = inner_ops(graph)
    assert [op.type for op in ops] == ["shape", "slice", "fill_constant", "reshape2"]
    assert [graph.variables()[name].data_type.name for name in ops[-1].inputs["ShapeTensor"]] == ["INT32"] * 2


def test_a_constant_that_a_loop_changes_is_not_folded(doc):
    x, axis, go = doc.data(), doc.full(0, "i64"), doc.data("go", FLAG)

    def body():
        joined = doc.op("concat", doc.op("0.combine", -1, -1), axis)
        doc.op("increment_", axis, result=tensor("i64", 1), value=1.0)
        return go, joined

    graph = doc.graph(doc.op("while", go, x, blocks=[doc.block(body, -1)]))
    (counter,) = next(op for op in graph.main.ops if op.type == "fill_constant").writes()
    loop = next(op for op in graph.main.ops if op.type == "while")
    assert counter in loop.inputs["X"] and counter in loop.outputs["Out"]
    assert "AxisTensor" in next(op for op in loop.blocks[0].ops if op.type == "concat").inputs


def test_both_names_of_a_value_changed_in_place_give_the_new_contents(doc):
    x = doc.op("exp", doc.data())
    before, changed = doc.op("sin", x), doc.op("relu_", x)
    exp, sin, relu, cos, tan = inner_ops(doc.graph(before, doc.op("cos", x), doc.op("tan", changed)))
    assert sin.reads() == relu.reads() == exp.writes()
    assert cos.reads() == tan.reads() == relu.writes() != exp.writes()


def test_loop_values_that_trade_places_are_copied_first(doc):
    go = doc.data("go", FLAG)
    body = doc.block(lambda: (go, -2, -1), -1, -2)
    graph = doc.graph(*doc.op("while", go, doc.data("a"), doc.data("b"), result=[MATRIX, MATRIX], blocks=[body]))
    loop = next(op for op in graph.main.ops if op.type == "while")
    first, second = loop.outputs["Out"][:2]
    held = {first: "a", second: "b"}
    for op in loop.blocks[0].ops:
        held[op.writes()[0]] = held.get(op.reads()[0])
    assert (held[first], held[second]) == ("b", "a")


def test_generated_names_avoid_those_of_the_model(doc):
    names = ["relu_1.tmp", "relu_2.tmp", "feed", "out0"]
    values = [doc.data(name) for name in names]
    graph = doc.graph(doc.op("relu", doc.op("relu", values[0])))
    written = [name for op in graph.main.ops if op.type != "fetch" for name in op.writes()]
    assert graph.inputs == names
    assert len(set(written)) == len(written)
    assert graph.main.ops[0].reads()[0] not in names


@pytest.mark.parametrize(("spelling", "text"), [("INF", "inf"), ("-INF", "-inf"), ("NaN", "nan"), ("NAN", "nan")])
def test_non_finite_constants(doc, spelling, text):
    (op,) = inner_ops(doc.graph(doc.full({"#": "0.a_f64", "VD": spelling})))
    assert op.attrs["str_value"] == text
    assert not math.isfinite(op.attrs["value"])


@pytest.mark.parametrize(("version", "to_even"), [(1, False), (2, True), (4, True)])
def test_only_paddle_3_0_rounds_halves_as_paddle_2_does(doc, version, to_even):
    graph = doc.graph(doc.op("round", doc.data(), decimals=0), version=version)
    assert [(op.type, op.attrs) for op in inner_ops(graph)] == [("round", {"to_even": to_even})]


def test_mixed_operands_are_cast(doc):
    total = doc.op("add", doc.data(), doc.data("y", tensor("f64", 4)), result=tensor("f64", -1, 4))
    cast, add = inner_ops(doc.graph(total))
    assert (cast.reads(), cast.attrs) == (["x"], {"in_dtype": 5, "out_dtype": 6})
    assert add.reads() == [*cast.writes(), "y"]


def test_only_indices_that_may_be_negative_are_converted(doc):
    x, positions = doc.data(), tensor("i64", -1)
    best = doc.op("argmax", x, doc.full(1, "i64"), result=positions, keepdims=False, flatten=False, dtype="int64")
    given = doc.data("given", positions)
    graph = doc.graph(*(doc.op("gather", x, index, doc.full(0, "i32")) for index in (best, given)))
    makers = {name: op.type for op in graph.main.ops for name in op.writes()}
    indices = [op.inputs["Index"][0] for op in graph.main.ops if op.type == "gather"]
    assert [makers[name] for name in indices] == ["arg_max", "elementwise_add"]


def test_what_cannot_be_translated_is_kept_and_named_in_one_error(doc):
    x = doc.data()
    unknown = doc.op("3.mine", x, depth=3)
    inexpressible = doc.op("cumprod", unknown, dim=0, exclusive=True, reverse=False)
    graph = doc.graph(doc.op("relu", inexpressible, ceiling=2.0))
    assert [op.type for op in inner_ops(graph)] == ["custom_op.mine", "pd_op.cumprod", "pd_op.relu"]
    assert inner_ops(graph)[0].attrs == {"depth": 3}
    expected = "custom_op.mine, pd_op.cumprod with exclusive=True, pd_op.relu with the attribute ceiling"
    with pytest.raises(UnsupportedError, match=expected):
        encode_program(graph)


def test_a_result_that_the_protobuf_form_lacks_may_not_be_used(doc):
    _, second = doc.op("relu", doc.data(), result=[MATRIX, MATRIX])
    assert inner_ops(doc.graph(second))[0].obstacle == "a use of result 1"


def test_an_undefined_value_is_a_format_error(doc):
    with pytest.raises(FormatError, match=r"model\.json: .*value 99 is used where it is not defined"):
        doc.graph(doc.op("relu", 99))


@pytest.mark.parametrize(
    ("element", "number", "from_paddle"),  # 3.3.1
    [("f16", 0.7, 0.7001953125), ("f16", 1e5, math.inf), ("bf16", 0.7, 0.69921875), ("bf16", 1e5, 99840.0)],
)
def test_a_constant_has_the_precision_of_its_type(doc, element, number, from_paddle):
    scaled = doc.op("scale", doc.data(), doc.full(number, element), bias=0.0, bias_after_scale=True)
    assert [op.attrs["scale"] for op in doc.graph(scaled).main.ops if op.type == "scale"] == [from_paddle]


def test_nesting_has_a_limit(doc):
    go = doc.data("go", FLAG)

    def nest(depth):
        if depth:
            doc.op("if", go, result=[], blocks=[doc.block(lambda: nest(depth - 1)), doc.block(tuple)])
        return ()

    nest(70)
    with pytest.raises(FormatError, match="nested 64 deep"):
        doc.graph(go)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("name", ["v3_control_flow", "v3_lstm_gru", "v3_json_version1"])
def test_damaged_documents_raise_only_our_errors(name):
    document = json.loads(Case(f"paddle/{name}").paths[0].read_bytes())
    rng, spots, refused = random.Random(name), list(places(document["program"])), 0
    for container, key in rng.sample(spots, 150):
        original = container[key]
        container[key] = copy.copy(rng.choice([None, -1, 0, 3, 2**70, 1.5, "", "\ud800", [], [[]], {}, True]))
        try:
            encode_program(translate(document))
        except PaddleIOError:
            refused += 1
        container[key] = original
    assert refused > 20


@pytest.mark.parametrize(
    ("build", "finding"),
    [
        (lambda doc, x: doc.op("slice", x, 0, x, axes=[0], decrease_axis=[]), "slice: it lacks the operand starts"),
        (lambda doc, x: doc.op("less_than", x), "less_than: it lacks the operand y"),
        (lambda doc, x: doc.op("softmax", x, axis="last"), "softmax: its attribute axis cannot be 'last'"),
        (lambda doc, x: doc.op("transpose", x, perm=[1, 0.5]), r"transpose: its attribute perm cannot be \[1, 0.5\]"),
        (lambda doc, x: doc.op("sequence_mask", x, x, out_dtype="int7"), "no dtype is called 'int7'"),
        (lambda doc, x: doc.op("topk", x, doc.full(1), axis=0, largest=True, sorted=True), "has 1 of its 2 results"),
    ],
)
def test_an_operator_is_checked_against_what_its_rule_expects(doc, build, finding):
    with pytest.raises(FormatError, match=f"not a well-formed .*{finding}"):
        doc.graph(build(doc, doc.data()))


@pytest.mark.parametrize("bug", [TypeError, AttributeError, KeyError])
def test_a_bug_in_a_rule_is_not_blamed_on_the_file(doc, monkeypatch, bug):
    def faulty(b, node):
        raise bug

    monkeypatch.setitem(RULES, "pd_op.abs", RULES["pd_op.abs"]._replace(translate=faulty))
    with pytest.raises(bug):
        doc.graph(doc.op("abs", doc.data()))


def test_the_list_of_translations():
    listed = translations()
    assert listed["hardswish"] == ("hard_swish",)
    assert listed["if"] == ("conditional_block", "select_input")


@pytest.mark.parametrize("start", [-1, -2, -3])
def test_setting_backwards_from_before_the_front_sets_nothing(tmp_path, doc, start):
    bounds = map(doc.ints, (start, -(2**31), -1))
    y = doc.op("set_value", doc.data(), *bounds, axes=[0], decrease_axes=[], none_axes=[], shape=[1], values=[2.0])
    doc.op("fetch", y, name="y", col=0)
    document = {"base_code": {"magic": "pir", "version": 4}, "program": {"regions": [{"blocks": [{"ops": doc.ops}]}]}}
    (tmp_path / "m.json").write_text(json.dumps(document))
    expected = np.zeros((2, 4), "f4")
    expected[start::-1] = 2
    np.testing.assert_array_equal(paddleio.Predictor(tmp_path / "m.json").run(np.zeros((2, 4), "f4"))[0], expected)
