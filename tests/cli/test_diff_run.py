"""paddleio diff --run: a fault is put into a known place, and has to be found there."""

import json
import shutil

import numpy as np
import pytest
from cases import DATA, Case, samples
from graphs import Net
from reported import MARKUP, chain

import paddleio
from paddleio._cli import main
from paddleio._onnx import exporting

CONVNET = Case("paddle/v2_convnet")
COPIES = {"m.onnx": {}, "m.nb": {}, "m.json": {}, "fast.json": {"optimize": True}, "m.pdmodel": {"optimize": True}}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spoilt(name, change, case=CONVNET):
    weights = paddleio.load(case.folder)
    paddleio.save("bad/m.pdiparams", {**weights, name: change(weights[name])})
    shutil.copy(case.paths[0], f"bad/m{case.paths[0].suffix}")
    return "bad"


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("name", ["paddle/v3_convnet", "paddle/v2_control_flow"])
def test_a_model_does_not_part_from_its_copy(name, copy):
    paddleio.convert(Case(name).folder, copy, **COPIES[copy])
    result = paddleio.diff(Case(name).folder, copy, run=True)
    assert (result.ok, result.first) == (True, None) and len(result.variables) > 5


@pytest.mark.parametrize("change", [lambda w: w * 1.01, lambda w: -w, lambda w: w * np.nan], ids=["near", "far", "NaN"])
@pytest.mark.parametrize("copy", [None, *COPIES])
def test_a_wrong_weight_is_found_at_its_layer(copy, change):
    other = spoilt("conv2d_2.w_0", change)
    if copy:
        paddleio.convert(other, other := copy, **COPIES[copy])
    result = paddleio.diff(CONVNET.folder, other, run=True)
    assert not result.ok and result.first.name in ("conv2d_1.tmp_0", "conv2d_1.tmp_1")  # before and after its bias
    if copy in (None, "m.json"):
        assert (result.first.name, result.first.operator) == ("conv2d_1.tmp_0", "conv2d")
    assert [gap.name for gap in result.variables if gap.name.startswith("relu") and not gap.difference] == [
        "relu_0.tmp_0",
        "relu_1.tmp_0",
    ]


def test_the_command_and_the_size_of_the_error(capsys):
    np.save("x.npy", samples(CONVNET)[0][0])
    paddleio.convert(spoilt("linear_0.b_0", lambda b: b + 0.5), "m.onnx", optimize=False)
    arguments = ["diff", "--run", str(CONVNET.folder), "m.onnx", "x.npy"]
    assert main(arguments) == 1  # though softmax hides it from the outputs
    assert "they first part at linear_0.tmp_1 (elementwise_add): 10 of 10 values differ" in capsys.readouterr().out
    assert main([*arguments, "--json"]) == 1
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert report["first"]["max_abs_error"] == pytest.approx(0.5) and not report["inputs"][0]["random"]
    for flags in (["--atol", "0.51"], ["--tolerance", "10"], ["--include", "save*"]):
        assert main([*arguments, *flags]) == 0
    assert paddleio.diff("m.onnx", CONVNET.folder, run=True, inputs=np.load("x.npy")).first.name == "linear_0.tmp_1"


def test_the_values_of_a_float16_file_are_followed():
    paddleio.convert(CONVNET.folder, "m.onnx", dtype="float16")
    result = paddleio.diff(CONVNET.folder, "m.onnx", run=True, tolerance=0.02)
    assert result.ok and len(result.variables) > 10 and all(gap.name == gap.counterpart for gap in result.variables)


def test_names_that_paddle_lite_has_reused_do_not_mislead():
    paddleio.convert(lite := Case("lite/fusions_arm_v2_12").folder, "m.json")
    result = paddleio.diff(lite, "m.json", run=True)
    assert result.ok and len(result.variables) > 20


def test_an_onnx_file_of_the_first_release_has_no_names():
    result = paddleio.diff(Case("paddle/v3_json_version1").folder, DATA / "written/onnx/m.onnx", run=True)
    assert result.ok and any(gap.name != gap.counterpart for gap in result.variables)


def test_weights_beside_an_onnx_file(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_FILE_BYTES", 0)
    paddleio.convert(source := Case("paddle/v2_transformer").folder, "inner/m.onnx")
    assert (tmp_path / "inner/m.onnx.data").exists() and paddleio.diff(source, "inner/m.onnx", run=True).ok


@pytest.mark.parametrize("command", ["diff --run a b", "inspect --program a", "run --profile a"])
def test_names_cannot_drive_the_terminal(tmp_path, capsys, command):
    chain(tmp_path / "a", 1), chain(tmp_path / "b", 1, last="tanh")
    main(command.split())
    text = capsys.readouterr().out
    assert MARKUP[:20] in text and text.replace("\n", "").isprintable()


def test_another_shape_and_further_outputs(tmp_path):
    paths = []
    for stride in (1, 2):
        net = Net()
        hidden = net.conv(net.op("relu", X=net.input(1, 3, 8, 8)), 3, 4, strides=[stride, stride])
        net.fetch(*[net.op("tanh", X=hidden), hidden][:stride])
        paths.append(net.save(tmp_path / str(stride)))
    result = paddleio.diff(*paths, run=True, input_shapes={"v0": [1, 3, 9, 9]})
    assert result.first.difference == "its shape is [1, 4, 7, 7] against [1, 4, 4, 4]"
    assert result.unpaired_outputs == [hidden]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("model m.onnx", 1, "--run"),
        ("model model x.npy", 2, "--run"),
        ("--run m.onnx m.onnx", 2, "both are ONNX"),
        ("--run model cut.onnx", 1, "cut.onnx: is not a whole ONNX file"),
        ("--run model odd.onnx", 1, "odd.onnx: has a name that is not UTF-8"),
        ("--run model w.npz", 1, "w.npz: holds tensors but no program"),
        ("--run model two", 1, "two: takes 2 inputs"),
        ("--run model model --include nothing", 2, "no variable that both have matches"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, capsys, arguments, status, words):
    CONVNET.copy_to("model")
    Case("paddle/v1_no_params").copy_to("two")
    for target in ("m.onnx", "w.npz"):
        paddleio.convert("model", target)
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "m.onnx").read_bytes()[:-300])
    (tmp_path / "odd.onnx").write_bytes((tmp_path / "m.onnx").read_bytes().replace(b"relu_0", b"relu_\xff"))
    assert main(["diff", *arguments.split()]) == status
    out, err = capsys.readouterr()
    assert words in err and (out, err.count("\n")) == ("", 1)
