"""Any program as `.pdmodel`, and the edits that every program target takes."""

import numpy as np
import onnxruntime
import pytest
from cases import DATA, digests
from graphs import Net
from runnable import Runnable, runnable

import paddleio
from paddleio import FormatError, UnsupportedError
from paddleio._cli import main
from paddleio._ir.graph import Block, Graph, Op, Var
from paddleio._ir.passes.stored_types import with_weights_as
from paddleio._program.protobuf.for_paddle import for_paddle_2

CONVNET, JSON_CONVNET = (Runnable(DATA / "paddle" / name) for name in ("v2_convnet", "v3_convnet"))
ARM = Runnable(DATA / "lite/conv_arm_v2_12_fp16")
TARGETS = ["m.pdmodel", "m.onnx", "m.nb"]


def run(path, inputs):
    """The names of the inputs and of the outputs, and the outputs."""
    if path.suffix == ".onnx":
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        names = [[port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs())]
        return *names, session.run(None, inputs)
    predictor = paddleio.Predictor(path, threads=1)
    return list(predictor.input_names), list(predictor.output_names), predictor.run(inputs)


def program_of(case):
    with case.open() as model:
        return model.program


def last_input_of(case, op_type, slot):
    return [op for op in program_of(case).ops if op.type == op_type][-1].inputs[slot][0]


@pytest.mark.parametrize("case", [*runnable(DATA, "paddle/v3_*"), *runnable(DATA, "lite/*")], ids=repr)
def test_any_program_becomes_protobuf(case, tmp_path):
    shapes = {name: x.shape for name, x in case.inputs.items()}
    path = case.convert(tmp_path / "m.pdmodel", input_shapes=shapes if case.name.endswith("v2_6_folder") else None)
    assert path.read_bytes()[:1] == b"\n" and b"kernel_type" not in path.read_bytes()
    assert not case.faults(case.run(path))


@pytest.mark.parametrize("target", ["m.pdmodel", "m.pdiparams", "folder/"])
@pytest.mark.parametrize("case", [CONVNET, JSON_CONVNET], ids=repr)
def test_paddles_layouts_take_an_optimised_program(case, target, tmp_path):
    path = case.convert(f"{tmp_path}/{target}", optimize=True)
    with paddleio.open(path) as model:
        assert {"batch_norm", "fc"}.isdisjoint(op.type for op in model.program.ops)
    assert not case.faults(case.run(path))


def test_an_optimised_model_is_written_with_its_program(tmp_path):
    with paddleio.open(*CONVNET.paths, optimize=True) as model:
        paddleio.convert(model, tmp_path / "m.pdiparams")
    assert not CONVNET.faults(CONVNET.run(tmp_path / "m.pdmodel"))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, True),
        ({"keep_callstack": False}, False),
        ({"outputs": "linear_0.tmp_1"}, False),
        ({"optimize": True}, False),
        ({"dtype": "float16"}, False),
        ({"optimize": True, "keep_callstack": True}, True),
    ],
    ids=str,
)
def test_only_a_copy_keeps_the_call_stacks_unasked(options, kept, tmp_path):
    assert (b"op_callstack" in CONVNET.convert(tmp_path / "m.pdmodel", **options).read_bytes()) == kept


def test_a_program_runs_without_its_call_stacks(tmp_path):
    CONVNET.convert(tmp_path / "m.pdmodel", keep_callstack=False)
    assert (tmp_path / "m.pdiparams.info").exists() and not CONVNET.faults(CONVNET.run(tmp_path / "m.pdmodel"))


@pytest.mark.parametrize("target", ["m.onnx", "m.nb"])
def test_no_other_format_carries_the_exporters_paths(target, tmp_path):
    assert b'File "' in CONVNET.paths[0].read_bytes()
    assert b'File "' not in CONVNET.convert(tmp_path / target, optimize=False).read_bytes()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("target", ["m.pdmodel", "m.pdiparams", "folder/"])
@pytest.mark.parametrize("case", [CONVNET, JSON_CONVNET], ids=repr)
def test_a_program_casts_its_halved_weights(case, target, dtype, tmp_path):
    path = case.convert(f"{tmp_path}/{target}", dtype=dtype)
    halves = {name: paddleio.cast(array, dtype) for name, array in paddleio.load(*case.paths).items()}
    assert digests(paddleio.load(path)) == digests(halves)
    with paddleio.open(path) as model:
        assert {each.data_type.dtype.name for each in model._contents.program.weights} == {dtype}
        users = [op for op in model.program.ops for names in op.inputs.values() for name in names if name in model]
    assert {op.type for op in users} == {"cast"}

    case.convert(tmp_path / "plain/m.pdmodel")
    paddleio.save(tmp_path / "plain/m.pdiparams", halves, dtype="float32")
    paddleio.convert(path, tmp_path / "back/m.pdmodel", dtype="float32")
    assert digests(paddleio.load(tmp_path / "back")) == digests(paddleio.load(tmp_path / "plain"))
    for written in (path, tmp_path / "back"):
        np.testing.assert_allclose(case.run(written)[0], case.run(tmp_path / "plain")[0], atol=1e-5)


@pytest.mark.parametrize("target", ["m.json", "m.pdmodel", "m.nb"])
def test_halved_weights_become_what_the_program_declares(target, tmp_path):
    paddleio.save(tmp_path / "half.pdiparams", paddleio.load(*JSON_CONVNET.paths), dtype="float16")
    (tmp_path / "half.json").write_bytes(JSON_CONVNET.paths[0].read_bytes())
    paddleio.convert(tmp_path / "half.json", tmp_path / target, optimize=False)
    found = paddleio.load(tmp_path / target)
    for name, half in paddleio.load(tmp_path / "half.json").items():
        np.testing.assert_array_equal(found[name], half.astype("float32"), strict=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", [CONVNET, JSON_CONVNET], ids=repr)
def test_two_halves_make_the_whole(case, target, tmp_path):
    middle = last_input_of(case, "matmul_v2", "X")
    head = case.convert(tmp_path / "head" / target, outputs=middle, rename={middle: "features"})
    first = program_of(case).outputs[0].name
    tail = case.convert(tmp_path / "tail" / target, inputs=[middle], outputs=[first], rename={middle: "features"})
    _, names, (features,) = run(head, case.inputs)
    inputs, _, outputs = run(tail, {"features": features})
    assert names == inputs == ["features"] and not case.faults(outputs, [0])
    if target != "m.onnx":
        assert {array.ndim for array in paddleio.load(tail).values()} == {1, 2}


@pytest.mark.parametrize("target", TARGETS)
def test_shapes_and_names_of_the_ports(target, tmp_path):
    ((name, x),), old = ARM.inputs.items(), [output.name for output in program_of(ARM).outputs]
    inner = next(op for op in program_of(ARM).ops if op.type == "conv2d").outputs["Output"][0]
    path = ARM.convert(tmp_path / target, input_shapes={name: x.shape}, rename={name: inner, old[0]: name})
    inputs, outputs, values = run(path, {inner: x})
    assert (inputs, outputs) == ([inner], [name, *old[1:]]) and not ARM.faults(values)
    if target != "m.onnx":
        with paddleio.open(path) as model:
            assert model.program.inputs[0].shape == x.shape


@pytest.mark.parametrize("case", runnable(DATA, "paddle/*_control_flow"), ids=repr)
def test_cutting_and_renaming_reach_into_blocks(case, tmp_path):
    last, new = len(case.outputs) - 1, {name: f"new_{name}" for name in case.inputs}
    path = case.convert(
        tmp_path / "m.pdmodel", inputs=list(new)[::-1], outputs=[program_of(case).outputs[last].name], rename=new
    )
    inputs, _, outputs = run(path, {new[name]: x for name, x in case.inputs.items()})
    assert inputs == list(new.values())[::-1] and not case.faults(outputs, [last])


@pytest.mark.parametrize("target", [*TARGETS, "m.json"])
def test_an_output_that_is_a_weight_can_be_renamed(target, tmp_path):
    weight, y = "linear_0.w_0", program_of(CONVNET).outputs[0].name
    path = CONVNET.convert(tmp_path / target, outputs=[weight, y], rename={weight: "table"}, optimize=False)
    _, names, (table, found) = run(path, CONVNET.inputs)
    assert names == ["table", y] and not CONVNET.faults([found], [0])
    with CONVNET.open() as source:
        np.testing.assert_array_equal(table, source[weight])
    assert target == "m.onnx" or weight in paddleio.load(path)


@pytest.mark.parametrize("target", TARGETS)
def test_edits_that_make_no_sense(target, tmp_path):
    (x,), y = CONVNET.inputs, program_of(CONVNET).outputs[0].name
    for options, error, message in [
        ({"outputs": ["conv2d_0.tmp_"]}, FormatError, r"called conv2d_0.tmp_; there are .*conv2d_0\.tmp_0"),
        ({"inputs": ["nothing"]}, FormatError, "inputs: no tensor"),
        ({"inputs": ["linear_0.w_0"]}, FormatError, f"also depend on {x}"),
        ({"inputs": [x, x]}, ValueError, "twice"),
        ({"outputs": []}, FormatError, "no outputs"),
        ({"input_shapes": {y: [1]}}, FormatError, f"the inputs are {x}"),
        ({"input_shapes": {x: [1]}}, FormatError, "has 4 axes"),
        ({"rename": {"nothing": "z"}}, FormatError, "no input or output is called nothing"),
        ({"rename": {x: y}}, ValueError, "taken"),
        ({"rename": {x: "linear_0.w_0"}}, ValueError, "taken"),
    ]:
        with pytest.raises(error, match=message):
            CONVNET.convert(tmp_path / target, **options)
    assert not any(tmp_path.iterdir())


def test_an_input_of_unknown_rank_needs_its_shape(tmp_path):
    net = Net()
    net.fetch(net.op("relu", X=net.given(np.ones(3, np.float32), None)))
    with pytest.raises(UnsupportedError, match="give input_shapes"):
        for_paddle_2(net.graph)
    paddleio.convert(DATA / "lite/mlp_x86_v2_6_folder", tmp_path / "m.pdmodel")  # its first layer tells
    with paddleio.open(tmp_path / "m.pdmodel") as model:
        assert {each.shape for each in model.program.inputs} == {(-1, -1)}


@pytest.mark.parametrize(("case", "options"), [(JSON_CONVNET, {"optimize": True}), (CONVNET, {}), (ARM, {})], ids=str)
def test_any_program_becomes_json(tmp_path, case, options):
    path = case.convert(tmp_path / "m.json", **options)
    assert path.read_bytes().startswith(b'{"base_code":{"magic":"pir","trainable":true,"version":1}')
    assert case.faults(case.run(path)) == {}


def test_the_command(tmp_path):
    (x,), middle = CONVNET.inputs, last_input_of(CONVNET, "matmul_v2", "X")
    flags = f"--input {x} --output {middle} --rename {x}=image --input-shape {x}=1,3,-1,-1 --no-optimize".split()
    for target, more in (("m.nb", "--targets arm --quantize int8"), ("m.pdmodel", "--drop-callstack")):
        assert main(["convert", str(CONVNET.paths[0]), str(tmp_path / target), *flags, *more.split()]) == 0
        with paddleio.open(tmp_path / target, dequantize=False) as model:
            (first,), (last,) = model.program.inputs, model.program.outputs
            assert (first.name, first.shape, last.name) == ("image", (1, 3, -1, -1), middle)
            assert any(array.dtype == np.int8 for array in model.values()) == (target == "m.nb")


def test_an_int8_fc_of_onednn_stays_whole_with_its_weights():
    with JSON_CONVNET.open() as model:
        entry = model._contents.index["linear_0.w_0"]
        attrs = {"in_num_col_dims": 1, "mkldnn_data_type": "int8"}
        ops = [Op("fc", {"Input": ["x"], "W": ["w"]}, {"Out": ["y"]}, attrs)]
        graph = Graph("m", Block(ops, {"w": Var("w", entry.code, entry.shape, persistable=True)}), {"w": entry})
        written = with_weights_as(for_paddle_2(graph), paddleio.VarType.FP16)
    assert [op.type for op in written.main.ops] == ["fc"] and written.weights["w"].code is paddleio.VarType.FP32
