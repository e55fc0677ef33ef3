import argparse
import json
import pickle
import shutil

import ml_dtypes
import numpy as np
import pytest
from cases import DATA
from program_desc import ProgramDesc

import paddleio
from paddleio._cli import main

CONVNET = DATA / "paddle/v2_convnet"


@pytest.fixture
def diff(tmp_path, capsys):
    """The JSON report on two paths or mappings, after checking that the text and the status agree with it."""

    def run(a, b, *options):
        paths = []
        for name, source in (("a", a), ("b", b)):
            if isinstance(source, dict):
                records = any(isinstance(v, paddleio.DenseTensor | paddleio.SelectedRows) for v in source.values())
                path = f"{tmp_path}/{name}/" if records else f"{tmp_path}/{name}.safetensors"
                paddleio.save(path, source, durable=False)
            paths.append(path if isinstance(source, dict) else str(source))
        arguments = ["diff", *paths, *map(str, options)]
        status, text = main(arguments), capsys.readouterr()
        assert main([*arguments, "--json"]) == status and text.err == ""
        report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
        assert status == (0 if report["equal"] else 1) and ("different: " in text.out) == bool(status)
        return report

    return run


def test_a_model_equals_its_weights_in_another_format(diff, tmp_path):
    paddleio.convert(CONVNET, tmp_path / "w.npz")
    report = diff(CONVNET, tmp_path / "w.npz")
    assert report["equal"] and len(report["tensors"]) == 15


def test_names_shapes_and_dtypes(diff):
    one = np.ones(2, "float32")
    report = diff({"a": one, "s": one, "d": one}, {"b": one, "s": one[None], "d": one.astype(ml_dtypes.bfloat16)})
    assert (report["only_in_a"], report["only_in_b"]) == (["a"], ["b"])
    assert {tensor["name"]: tensor["reasons"] for tensor in report["tensors"]} == {"s": ["shape"], "d": ["dtype"]}
    assert diff({"d": one}, {"d": one.astype("float16")}, "--atol", 0)["equal"]
    assert not diff({"d": one}, {"d": one.astype("int32")}, "--atol", 1)["equal"]


def test_lod_and_rows(diff):
    data = np.ones((2, 1))
    a = {"l": paddleio.DenseTensor(data, [[0, 2]]), "r": paddleio.SelectedRows([0, 1], 5, data)}
    b = {"l": paddleio.DenseTensor(data, [[0, 1, 2]]), "r": paddleio.SelectedRows([0, 2], 5, data)}
    assert diff(a, a)["equal"]
    assert [tensor["reasons"] for tensor in diff(a, b)["tensors"]] == [["lod"], ["rows"]]


def test_errors_and_tolerances_over_several_pieces(diff):
    b = np.full(600_000, 4.0, "float32")
    b[-1] = 0.5
    a = b.copy()
    a[[0, -1]] = 5.0, 0.75
    report = diff({"w": a}, {"w": b})
    assert (report["max_abs_error"], report["max_rel_error"], report["tensors"][0]["mismatched"]) == (1.0, 0.5, 2)
    for options, equal in (("--atol 1", True), ("--rtol 0.25", False), ("--rtol 0.25 --atol 0.125", True)):
        assert diff({"w": a}, {"w": b}, *options.split())["equal"] == equal


@pytest.mark.parametrize(
    ("a", "b", "mismatched", "nonfinite", "error"),
    [
        ([np.nan, np.inf, -np.inf, 0.0], [-np.nan, np.inf, -np.inf, -0.0], 0, 0, 0),
        ([np.nan, np.inf, np.inf, 1.0, 3.0], [1.0, -np.inf, np.nan, np.inf, 0.0], 5, 4, 3),
        ([1e308], [-1e308], 1, 0, np.finfo("float64").max),
        ([2**62 + 1, -(2**62)], [2**62, -(2**62) - 1], 2, 0, 1),
        ([2**63 - 1], [-(2**63)], 1, 0, 2.0**64),
        (np.array([2**64 - 1], "uint64"), np.array([2**64 - 3], "uint64"), 1, 0, 2),
        (np.array([2**60 + 1]), np.array([2.0**60]), 1, 0, 1),
        (np.array([0], "uint8"), np.array([255], "uint8"), 1, 0, 255),
        ([True, False], [True, True], 1, 0, 1),
        (np.array([3 + 4j], "complex64"), np.array([0j], "complex64"), 1, 0, 5),
        (np.ones((0, 2)), np.ones((0, 2)), 0, 0, 0),
    ],
)
def test_awkward_values(diff, a, b, mismatched, nonfinite, error):
    (tensor,) = diff({"w": np.array(a)}, {"w": np.array(b)})["tensors"]
    assert (tensor["mismatched"], tensor["nonfinite"], tensor["max_abs_error"]) == (mismatched, nonfinite, error)


def test_rtol_does_not_blur_integers(diff):
    assert not diff({"w": np.array([10**9])}, {"w": np.array([10**9 + 1])}, "--rtol", 0.1)["equal"]


def test_values_that_are_not_tensors(diff, tmp_path):
    for name, epoch in (("a.pdparams", 1), ("b.pdparams", 2)):
        paddleio.save(tmp_path / name, {"w": np.ones(1), "epoch": epoch, "loss": float("nan")})
    assert diff(tmp_path / "a.pdparams", tmp_path / "b.pdparams")["different_extras"] == ["epoch"]


def test_objects_that_are_never_read_are_not_called_equal(diff, tmp_path):
    for name, rate in (("a", 0.1), ("b", 0.2), ("copy", 0.1)):
        (tmp_path / name).write_bytes(pickle.dumps({"w": np.ones(1), "args": argparse.Namespace(rate=rate)}))
    report = diff(tmp_path / "a", tmp_path / "b")
    assert not report["equal"] and report["not_compared"] == ["objects of argparse.Namespace"]
    assert diff(tmp_path / "a", tmp_path / "copy")["equal"]


def test_a_model_matches_a_checkpoint_by_training_names(diff, tmp_path):
    checkpoint, plain, bare = tmp_path / "net.pdparams", tmp_path / "net.npz", CONVNET / "inference.pdiparams"
    for target in (checkpoint, plain):
        paddleio.convert(CONVNET, target, names="training")
    paddleio.convert(bare, tmp_path / "internal.npz")
    assert not diff(CONVNET, checkpoint)["tensors"]
    assert diff(CONVNET, plain, "--names", "training")["equal"]
    assert diff(checkpoint, tmp_path / "internal.npz", "--names", "training")["equal"]
    assert diff(tmp_path / "internal.npz", plain, "--names", "training", "--names-from", checkpoint)["equal"]


def edited(path, edit):
    """CONVNET with another program."""
    program = ProgramDesc.FromString((CONVNET / "inference.pdmodel").read_bytes())
    edit(program.blocks[0])
    path.with_suffix(".pdmodel").write_bytes(program.SerializeToString())
    shutil.copy(CONVNET / "inference.pdiparams", path.with_suffix(".pdiparams"))
    return path


def first(block, op_type):
    return next(op for op in block.ops if op.type == op_type)


def another_activation(block):
    first(block, "relu").type = "tanh"


def another_epsilon(block):
    next(attr for attr in first(block, "batch_norm").attrs if attr.name == "epsilon").f = 0.5


def swapped_weights(block):
    slots = {slot.parameter: slot.arguments for slot in first(block, "batch_norm").inputs}
    slots["Bias"][0], slots["Scale"][0] = slots["Scale"][0], slots["Bias"][0]


def another_result(block):
    first(block, "fetch").inputs[0].arguments[0] = first(block, "relu").outputs[0].arguments[0]


def another_input_size(block):
    name = first(block, "feed").outputs[0].arguments[0]
    next(var for var in block.vars if var.name == name).type.dense_tensor.tensor.dims[-1] = 99


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (another_activation, "is relu against tanh"),
        (another_epsilon, "epsilon 1e-05 against 0.5"),
        (swapped_weights, "the input Bias"),
        (another_result, "the list of outputs"),
        (another_input_size, "99]"),
    ],
)
def test_equal_weights_do_not_make_equal_networks(diff, tmp_path, edit, words):
    for options in ([], ["--atol", 1], ["--names", "training"]):
        report = diff(CONVNET, edited(tmp_path / "m", edit), *options)
        assert not report["equal"] and words in report["program_difference"]


def test_the_names_between_operators_do_not_count(diff, tmp_path):
    def rename(block):
        old = first(block, "relu").outputs[0].arguments[0]
        next(var for var in block.vars if var.name == old).name = "other"
        for slot in (slot for op in block.ops for slot in (*op.inputs, *op.outputs)):
            slot.arguments[:] = ["other" if name == old else name for name in slot.arguments]

    report = diff(CONVNET, edited(tmp_path / "m", rename))
    assert report["equal"] and report["programs_compared"]


@pytest.mark.parametrize("name", ["v2_convnet", "v2_control_flow", "v3_convnet", "v3_control_flow", "v3_transformer"])
def test_a_program_equals_its_conversion(diff, tmp_path, name):
    paddleio.convert(DATA / "paddle" / name, tmp_path / "m.pdmodel", keep_callstack=False)
    assert diff(DATA / "paddle" / name, tmp_path / "m.pdmodel")["equal"]


@pytest.mark.parametrize("name", ["v2_convnet", "v2_control_flow", "v2_lstm_gru"])
def test_a_program_equals_its_json(diff, tmp_path, name):
    paddleio.convert(DATA / "paddle" / name, tmp_path / "m.json")
    assert diff(tmp_path / "m.json", DATA / "paddle" / name)["equal"]


def test_json_of_another_network_differs(diff, tmp_path):
    paddleio.convert(edited(tmp_path / "m", another_activation), tmp_path / "other/m.json")
    assert diff(CONVNET, tmp_path / "other/m.json")["program_difference"]


def test_eight_bit_weights_against_their_original(diff, tmp_path):
    paddleio.convert(CONVNET, tmp_path / "q.pdmodel", quantize_fold=1)
    report = diff(CONVNET, tmp_path / "q.pdmodel", "--quantization-fold", 1, "--atol", 0.05)
    assert report["equal"] and report["max_abs_error"] > 0


@pytest.mark.parametrize(("options", "status"), [(["missing"], 1), ([], 2), (["x", "--atol", "nan"], 2)])
def test_failures_take_one_line(options, status, capsys):
    try:
        found = main(["diff", str(CONVNET), *options])
    except SystemExit as stop:
        found = stop.code
    assert found == status and len(capsys.readouterr().err.splitlines()) == 1
