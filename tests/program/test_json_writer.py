"""Programs written as Paddle 3's JSON. tests/oracle/test_json.py runs them in Paddle itself."""

import json
import shutil

import numpy as np
import pytest
from cases import DATA
from empty_cache import with_empty_cache
from graphs import Net
from packed_cases import unpack
from runnable import Runnable, runnable
from small_programs import EMPTY, IN_HALVES, NARROW

import paddleio
from paddleio import UnsupportedError
from paddleio._cli import main

MODELS = [case for case in runnable(DATA, "[pl]*/*") if not case.lods]
CONVNET, RECURRENT, JSON_CONVNET = (
    Runnable(DATA / "paddle" / name) for name in ("v2_convnet", "v2_lstm_gru", "v3_convnet")
)


def ops_of(path):
    return json.loads(path.read_bytes())["program"]["regions"][0]["blocks"][0]["ops"]


def types_in(path):
    return {op["#"] for op in ops_of(path)}


def trainable_in(path):
    return {op["A"][3]: op["OA"] == [1, 0, 1] for op in ops_of(path) if op["#"] == "p"}


def rewritten(case, path, **options):
    """Even a JSON source, which would be copied."""
    with case.open() as model:
        return case.convert(path, outputs=[output.name for output in model.program.outputs], **options)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("case", MODELS, ids=str)
def test_models_keep_their_ports_and_outputs(tmp_path, case, optimize):
    path = rewritten(case, tmp_path / "m.json", optimize=optimize)
    with case.open() as source, paddleio.open(path) as written:
        assert json.loads(path.read_bytes())["base_code"] == {"magic": "pir", "trainable": True, "version": 1}
        for side in ("inputs", "outputs"):
            assert [port.name for port in getattr(written.program, side)] == [
                port.name for port in getattr(source.program, side)
            ]
    assert case.faults(case.run(path)) == {}


def test_an_unedited_json_program_is_copied(tmp_path):
    assert JSON_CONVNET.convert(tmp_path / "m.json").read_bytes() == JSON_CONVNET.paths[0].read_bytes()


@pytest.mark.parametrize("case", [CONVNET, RECURRENT], ids=str)
def test_it_shares_the_weights_of_the_program_beside_it(tmp_path, case):
    folder = shutil.copytree(case.paths[0].parent, tmp_path / "model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    source = folder / case.paths[0].name
    paddleio.convert(source, source.with_suffix(".json"))
    assert {path: path.read_bytes() for path in before} == before
    assert case.faults(case.run(source.with_suffix(".json"))) == {}


@pytest.mark.parametrize("name", ["v1_convnet_combined", "v2_convnet", "v3_convnet"])
def test_all_weights_are_trainable_but_the_statistics(tmp_path, name):
    case = Runnable(DATA / "paddle" / name)
    with case.open() as model:
        norms = [op for op in model.program.ops if op.type == "batch_norm"]
        statistics = {op.inputs[slot][0] for op in norms for slot in ("Mean", "Variance")}
        expected = {name: name not in statistics for name in model}
    assert statistics and trainable_in(rewritten(case, tmp_path / "m.json")) == expected


def with_input_renamed(document, tmp_path):
    (tmp_path / "source.json").write_text(json.dumps(document))
    weights = JSON_CONVNET.paths[0].with_suffix(".pdiparams")
    paddleio.convert(
        tmp_path / "source.json",
        tmp_path / "m.json",
        params=weights,
        rename={next(iter(JSON_CONVNET.inputs)): "picture"},
    )
    return tmp_path / "m.json"


def test_a_weight_that_the_source_does_not_train_stays_so(tmp_path):
    document = json.loads(JSON_CONVNET.paths[0].read_bytes())
    for op in document["program"]["regions"][0]["blocks"][0]["ops"]:
        if op["#"] == "p" and op["A"][3] == "conv2d_0.w_0":
            op["OA"] = [1, 1, 0]
    flags = trainable_in(with_input_renamed(document, tmp_path))
    assert (flags["conv2d_0.w_0"], flags["conv2d_1.w_0"]) == (False, True)


def test_the_layers_that_optimising_makes_are_trainable(tmp_path):
    flags = trainable_in(CONVNET.convert(tmp_path / "m.json", optimize=True))
    assert "1.batch_norm_" not in types_in(tmp_path / "m.json")
    assert flags and all(flags.values())


def test_recurrent_layers_keep_what_their_gradients_need(tmp_path):
    ops = ops_of(RECURRENT.convert(tmp_path / "m.json"))
    layers = [op for op in ops if op["#"] == "1.rnn"]
    assert layers and {op["O"][2]["%"] for op in layers} <= {op["I"][0]["%"] for op in ops if op["#"] == "0.split"}
    assert all({"N": "is_test", "AT": {"#": "0.a_bool", "D": False}} in op["A"] for op in layers)


def test_edits(tmp_path):
    (x,) = CONVNET.inputs
    with CONVNET.open() as model:
        middle = next(op.outputs["Out"][0] for op in model.program.ops if op.type == "relu")
    shape, names = CONVNET.inputs[x].shape, {x: "picture", middle: "features"}
    path = CONVNET.convert(tmp_path / "m.json", outputs=[middle], input_shapes={x: shape}, rename=names)
    with paddleio.open(path) as model:
        assert [(port.name, port.shape) for port in model.program.inputs] == [("picture", shape)]
        assert [port.name for port in model.program.outputs] == ["features"]
        assert "linear_0.w_0" not in model
    expected = paddleio.Predictor(CONVNET.convert(tmp_path / "cut/m.pdmodel", outputs=[middle])).run(CONVNET.inputs)
    np.testing.assert_allclose(paddleio.Predictor(path).run({"picture": CONVNET.inputs[x]})[0], expected[0], atol=1e-5)


@pytest.mark.parametrize("case", [CONVNET, JSON_CONVNET], ids=str)
def test_half_weights_are_cast_by_the_program(tmp_path, case):
    path = case.convert(tmp_path / "m.json", dtype="float16")
    assert {array.dtype.name for array in paddleio.load(path).values()} == {"float16"}
    for found, expected in zip(case.run(path), case.outputs, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.02, strict=True)


def test_an_operator_that_only_paddle_3_has_survives_an_edit(tmp_path):
    document = json.loads(JSON_CONVNET.paths[0].read_bytes())
    novel = next(op for op in document["program"]["regions"][0]["blocks"][0]["ops"] if op["#"] == "1.relu")
    novel["#"], novel["A"] = "1.novelty", [{"AT": {"#": "0.a_i64", "D": 3}, "N": "depth"}]
    novel["I"].append({"%": 0})
    ops = ops_of(with_input_renamed(document, tmp_path))
    (kept,) = (op for op in ops if op["#"] == "1.novelty")
    assert (kept["A"], kept["I"][1:], kept["O"][0]["TT"]) == (novel["A"], [{"%": 0}], novel["O"][0]["TT"])
    assert any({"%": kept["O"][0]["%"]} in op.get("I", ()) for op in ops)


def test_operators_on_lod_are_refused_by_name(tmp_path):
    with pytest.raises(UnsupportedError, match=r"cannot express .*sequence_pool with LoD.*; write \.pdmodel or \.onnx"):
        paddleio.convert(DATA / "paddle/v1_lod_sequence", tmp_path / "m.json")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("case", "disputed"),
    [
        ("2.6/activations_and_maths/round", "1.round"),
        ("3.3/activations_and_maths/round", "1.round"),
        ("2.6/networks/yolo_detector", "1.nearest_interp"),
        ("2.6/quantised/dequantize_linear", "1.dequantize_linear"),
        ("2.6/indexing/index_put", "1.index_put"),
    ],
)
def test_what_some_release_gets_wrong_is_spelt_otherwise(tmp_path, case, disputed):
    source = Runnable(unpack(case, tmp_path / "source"))
    assert disputed not in types_in(path := rewritten(source, tmp_path / "m.json"))
    assert source.faults(source.run(path)) == {}


def test_the_command_verifies_it(tmp_path, capsys):
    assert main(["convert", str(CONVNET.paths[0]), str(tmp_path / "m.json"), "--format", "combined", "--verify"]) == 0
    assert CONVNET.faults(CONVNET.run(tmp_path / "m.json")) == {}


def test_onednn_gets_no_slice_from_before_the_front_and_no_open_section(tmp_path):
    for case, wanted in (("2.6/slicing/slice", "1.strided_slice"), ("2.6/tensors/split", "1.split")):
        source = Runnable(unpack(case, tmp_path / wanted))
        ops = ops_of(path := rewritten(source, tmp_path / wanted / "written/m.json"))
        lists = {op["O"][0]["%"]: op["A"][0]["AT"]["D"] for op in ops if op["#"] == "1.full_int_array"}
        firsts = [lists.get(op["I"][1]["%"], []) for op in ops if op["#"] in ("1.slice", "1.split")]
        least = min(item["D"] for listed in firsts for item in listed)
        assert wanted in types_in(path) and least >= (0 if wanted == "1.split" else -1)
        assert source.faults(source.run(path)) == {}


def test_equal_decompositions_are_written_once(tmp_path):
    """Its eight operators have two sizes of `pre_nms_topN`, and each size has one way to decode the boxes."""
    source = Runnable(unpack("2.6/detection/generate_proposals", tmp_path / "source"))
    path = rewritten(source, tmp_path / "m.json")
    assert [op["#"] for op in ops_of(path)].count("1.exp") == 2
    assert source.faults(source.run(path)) == {}


def test_a_cache_that_starts_empty_is_moved_as_float64(tmp_path):
    source = with_empty_cache(tmp_path)
    path = source.convert(tmp_path / "m.json")
    (loop,) = (op for op in ops_of(path) if op["#"] == "1.while")
    moves = [op for op in loop["regions"][0]["blocks"][0]["ops"] if op["#"] == "1.transpose"]
    assert [op["O"][0]["TT"]["D"][0]["#"] for op in moves] == ["0.t_f64"] * 2
    assert source.faults(source.run(path)) == {}


def test_paddle_gets_no_fc_with_a_passing_bias_and_no_negative_axis_to_split(tmp_path):
    ops = ops_of(rewritten(Runnable(DATA / "lite_int8" / "attention"), tmp_path / "m.json"))
    makers = {result["%"]: op for op in ops if op["#"] != "p" for result in op["O"]}

    def operand_of(op, at):
        return makers[op["I"][at]["%"]]

    (split,) = [op for op in ops if op["#"] == "1.split_with_num"]
    assert [operand_of(operand_of(split, 0), at)["#"] for at in (0, 1)] == ["1.assign", "1.assign_value"]
    assert [item["AT"]["D"] for item in operand_of(split, 1)["A"] if item["N"] == "value"] == [2]


def test_a_complex_einsum(tmp_path):
    source = Runnable(unpack("3.3/spectra/fourier_layer", tmp_path / "source"))
    assert "1.einsum" in types_in(path := rewritten(source, tmp_path / "m.json"))
    assert source.faults(source.run(path)) == {}


def operands_in(path):
    """Each operator with the element type of its first operand."""
    ops = [op for op in ops_of(path) if op["#"] != "p"]
    types = {result["%"]: result["TT"]["D"][0]["#"] for op in ops for result in op["O"]}
    return {(op["#"], types.get(op["I"][0]["%"])) for op in ops if op["I"]}


@pytest.mark.parametrize("name", EMPTY)
def test_what_may_be_empty_avoids_the_kernels_that_mishandle_it(tmp_path, name):
    case = EMPTY[name](tmp_path / "source")
    path = rewritten(case, tmp_path / "m.json")
    faulty = ["gather"] if "images" in name else ["gather", "slice", "reshape", "expand"]
    assert not operands_in(path) & {(f"1.{each}", "0.t_f32") for each in faulty}
    for each in (case.paths[0], path):
        assert case.faults(case.run(each)) == {}


@pytest.mark.parametrize("name", IN_HALVES)
def test_halves_reach_only_operators_with_kernels_for_them(tmp_path, name):
    case = IN_HALVES[name](tmp_path / "source")
    path = case.convert(tmp_path / "m.json")
    assert {op for op, element in operands_in(path) if element in ("0.t_f16", "0.t_bf16")} <= {"1.cast", "1.reshape"}
    assert case.faults(case.run(path)) == {}


@pytest.mark.parametrize("name", NARROW)
def test_narrow_integers_keep_their_gather_since_index_select_has_no_kernel_for_them(tmp_path, name):
    case = NARROW[name](tmp_path / "source")
    path = case.convert(tmp_path / "m.json")
    assert "1.index_select" not in dict(operands_in(path))
    assert case.faults(case.run(path)) == {}


@pytest.mark.parametrize("op_type", ["frobenius_norm", "novelty"])
def test_a_refusal_advises_no_target_that_would_refuse_too(tmp_path, op_type):
    net = Net()
    net.weight(1)
    net.fetch(net.op(op_type, X=net.given(np.complex64([[1j, 2]]), (1, 2)), dim=[0, 1]))
    with pytest.raises(UnsupportedError, match=rf"cannot express {op_type}[^;]*$"):
        paddleio.convert(net.save(tmp_path), tmp_path / "out/m.json")


def test_a_scatter_gets_a_copy_that_it_may_overwrite(tmp_path):
    source = Runnable(unpack("3.3/indexing/index_put", tmp_path / "source"))
    path = rewritten(source, tmp_path / "m.json")
    ops = [op for op in ops_of(path) if op["#"] != "p"]
    makers = {result["%"]: op["#"] for op in ops for result in op["O"]}
    assert {makers[op["I"][0]["%"]] for op in ops if op["#"] == "1.scatter"} == {"1.concat"}
    assert source.faults(source.run(path)) == {}
