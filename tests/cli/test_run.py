"""paddleio run."""

import json
import sys
import tempfile

import numpy as np
import pytest
from cases import Case
from graphs import Net

import paddleio
from paddleio._cli import main
from paddleio._ir.normal.checking import PORTS

CONVNET, TWO_INPUTS, SEQUENCES = Case("paddle/v2_convnet"), Case("paddle/v1_no_params"), Case("paddle/v1_lod_sequence")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(case):
    with np.load(case.folder / "run.npz") as file:
        return dict(file)


def report_of(capsys, case, *more):
    assert main(["run", str(case.folder), *more, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def assert_saved(case):
    found, expected = paddleio.load("out.npz"), stored(case)
    for at, name in enumerate(paddleio.Predictor(case.folder).output_names):
        np.testing.assert_allclose(found[name], expected[f"out_{at}"], atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "inputs", [["b.npy", "a.npy"], ["a=a.npy", "b=b.npy"], ["a.npy", "b=b.npy"], ["named.npz"], ["unnamed.npz"]]
)
def test_inputs_from_files(capsys, inputs):
    b, a = (stored(TWO_INPUTS)[f"in_{at}"] for at in range(2))
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("named.npz", a=a, b=b)
    np.savez("unnamed.npz", b, a)
    report = report_of(capsys, TWO_INPUTS, *inputs, "--save", "out.npz", "--repeat", "3")
    assert_saved(TWO_INPUTS)
    expected = stored(TWO_INPUTS)["out_0"]
    summary = [report["outputs"][0][key] for key in ("min", "max", "mean")]
    assert summary == pytest.approx([expected.min(), expected.max(), expected.mean()], abs=1e-5)
    assert [(each["name"], each["random"]) for each in report["inputs"]] == [("b", False), ("a", False)]
    assert report["latency"]["runs"] == 3 and 0 < report["latency"]["min_ms"] <= report["latency"]["median_ms"]


@pytest.mark.parametrize("flags", [["--no-optimize"], ["--parallel-branches", "--threads", "2"]])
def test_ways_of_running(capsys, flags):
    np.save("x.npy", stored(CONVNET)["in_0"])
    assert main(["run", *map(str, CONVNET.paths), "-o", "out.npz", *flags, "x.npy"]) == 0
    assert_saved(CONVNET)
    assert "latency" in capsys.readouterr().out


def test_lod_from_a_file(capsys):
    lod = SEQUENCES.expected["run"]["input_lod"]["words"]
    np.savez("in.npz", **{"words": stored(SEQUENCES)["in_0"], "words.lod0": lod[0]})
    assert report_of(capsys, SEQUENCES, "in.npz", "--save", "out.npz")["inputs"][0]["lod"] == lod
    assert_saved(SEQUENCES)


@pytest.mark.parametrize(
    "name",
    "paddle/v1_lod_sequence paddle/v1_transformer paddle/v3_lstm_gru paddle/v3_control_flow lite/seq_x86_v2_12_lod "
    "lite/conv_arm_v2_6_meta0 lite/mlp_x86_v2_6_folder".split(),
)
def test_random_inputs_suit_the_model(capsys, name):
    case = Case(name)
    report = report_of(capsys, case, "--repeat", "0")
    real = [stored(case)[f"in_{at}"] for at in range(len(report["inputs"]))]
    assert [(each["dtype"], len(each["shape"])) for each in report["inputs"]] == [(x.dtype, x.ndim) for x in real]
    assert [each["nonfinite"] for each in report["outputs"]] == [0] * case.expected["run"]["n_outputs"]
    assert report["latency"] is None


def test_random_inputs_follow_the_seed_and_the_shape(capsys):
    flags = ["--input-shape", "image=2,3,8,-1", "--repeat", "0", "--seed"]
    first, again, other = (report_of(capsys, CONVNET, *flags, seed) for seed in "112")
    assert first["inputs"][0]["shape"][:3] == [2, 3, 8]
    assert first["outputs"] == again["outputs"] != other["outputs"]


def test_a_single_output_as_npy(capsys):
    case = Case("paddle/v2_names")
    np.save("x.npy", stored(case)["in_0"])
    report_of(capsys, case, "x.npy", "--save", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), stored(case)["out_0"], atol=1e-5)


@pytest.mark.parametrize(
    ("case", "more", "status", "words"),
    [
        (CONVNET, ["double.npy"], 1, "must be float32[-1, 3, -1, -1], but is float64"),
        (CONVNET, ["double.npy", "double.npy"], 1, "the model takes image"),
        (CONVNET, ["cut.npy"], 1, "cut.npy: is not a whole .npy file"),
        (CONVNET, ["objects.npy"], 1, "objects.npy: is not a whole .npy file of numbers"),
        (CONVNET, ["absent.npy"], 1, "absent.npy"),
        (CONVNET, ["--input-shape", "x=1"], 1, "the inputs are image"),
        (CONVNET, ["--input-shape", "image=1,2,8,8"], 1, "the program failed on image [1, 2, 8, 8]"),
        (CONVNET, ["--device", "tpu"], 2, "device must be"),
        (CONVNET, ["--save", "y.npy"], 2, "use .npz"),
        (TWO_INPUTS, ["a=double.npy"], 1, "takes 2 inputs"),
        (TWO_INPUTS, ["a=double.npy", "a=double.npy"], 2, "given twice"),
        (SEQUENCES, ["lengths.npz"], 1, "offsets, not lengths"),
        (Case("paddle/v2_pdparams_protocol4"), [], 1, "no program"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, capsys, case, more, status, words):
    np.save("double.npy", np.zeros((1, 3, 8, 8)))
    np.save("objects.npy", np.array([None]))
    np.savez("lengths.npz", **{"words": np.zeros((4, 1), "int64"), "words.lod0": [1, 3]})
    (tmp_path / "cut.npy").write_bytes((tmp_path / "double.npy").read_bytes()[:-1])
    assert main(["run", str(case.paths[0]), *more]) == status
    out, err = capsys.readouterr()
    assert words in err and (out, err.count("\n")) == ("", 1)


def test_without_onnx_runtime(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["run", str(CONVNET.folder)]) == 1
    err = capsys.readouterr().err
    assert "pip install 'paddleio[run]'" in err and err.count("\n") == 1
    assert main(["inspect", "--optimize", str(CONVNET.folder)]) == 0


def test_any_variable_as_an_output(capsys):
    np.save("x.npy", stored(CONVNET)["in_0"])
    report = report_of(capsys, CONVNET, "x.npy", "--output", "linear_0.tmp_1", "--output", "image", "-o", "out.npz")
    assert [each["name"] for each in report["outputs"]] == ["linear_0.tmp_1", "image"]
    powers = np.exp(paddleio.load("out.npz")["linear_0.tmp_1"])
    np.testing.assert_allclose(powers / powers.sum(1, keepdims=True), stored(CONVNET)["out_0"], atol=1e-5)


def test_quantising_gives_what_the_predictor_gives(tmp_path, capsys):
    net = Net()
    net.fetch(net.conv(net.op("relu", X=net.conv(net.input(1, 64, 8, 8), 64, 64)), 64, 64))
    np.save("x.npy", x := net.feeds["v0"].data)
    flags = ["--quantize", "int8", "--calibration", "x.npy", "--profile", "--repeat", "1", "-o", "y.npy"]
    path = net.save(tmp_path)
    assert main(["run", str(path), "x.npy", *flags]) == 0
    predictor = paddleio.Predictor(path, quantize="int8", calibration=[x])
    assert np.array_equal(np.load("y.npy"), predictor.run(x)[0])
    assert not np.array_equal(np.load("y.npy"), paddleio.Predictor(path).run(x)[0])
    assert str(predictor.quantization) in capsys.readouterr().out


def test_a_cache_is_filled_and_used(tmp_path, capsys):
    first, second = (report_of(capsys, CONVNET, "--cache", "kept", "--profile", "--repeat", "1") for _ in range(2))
    assert first["outputs"] == second["outputs"] and any((tmp_path / "kept").iterdir())


@pytest.mark.parametrize(
    ("name", "timed", "untimed"),
    [
        ("paddle/v2_convnet", "conv2d depthwise_conv2d matmul_v2 pool2d softmax", "batch_norm dropout scale"),
        ("lite/conv_x86_v2_12", "conv2d depthwise_conv2d pool2d softmax", ""),
        ("paddle/v3_control_flow", "while conditional_block", ""),
    ],
)
def test_the_profile_is_of_the_models_own_operators(tmp_path, monkeypatch, capsys, name, timed, untimed):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    case = Case(name)
    operators = report_of(capsys, case, "--profile", "--repeat", "2")["profile"]
    with paddleio.open(case.folder) as model:
        assert [each["type"] for each in operators] == [op.type for op in model.program.ops if op.type not in PORTS]
    with_time = {each["type"] for each in operators if each["ms"] is not None}
    assert with_time >= set(timed.split()) and with_time.isdisjoint(untimed.split())
    assert all(each["ms"] is not None for each in operators if each["multiply_adds"])
    assert main(["run", str(case.folder), "--profile", "--repeat", "0"]) == 0
    assert "slowest" in capsys.readouterr().out and not list(tmp_path.iterdir())


def test_each_convolution_of_a_fused_chain_has_its_own_time(tmp_path, capsys):
    net = Net()
    x = net.conv(net.input(1, 3, 8, 8), 3, 32, pad=1)
    for _ in range(3):
        y = net.op("relu", X=net.batch_norm(net.conv(x, 32, 32, pad=1), 32))
        x = net.op("hard_swish", X=net.arithmetic("add", x, net.conv(y, 32, 32, pad=1, groups=32)))
    net.fetch(x)
    assert main(["run", str(net.save(tmp_path)), "--input-shape", "v0=1,3,8,8", "--profile", "--json"]) == 0
    operators = json.loads(capsys.readouterr().out)["profile"]
    assert [each["ms"] is not None for each in operators if each["type"] == "conv2d"] == [True] * 7


@pytest.mark.parametrize("command", ["run m", "diff --run m m", "report m --input", "convert m m.onnx --verify-input"])
@pytest.mark.parametrize(("argument", "head"), [("page", b"\x89PNG\r\n\x1a\n"), ("image=page.bmp", b"BM")])
def test_an_image_is_told_what_the_model_takes(tmp_path, capsys, command, argument, head):
    (tmp_path / argument.removeprefix("image=")).write_bytes(head + bytes(100))
    CONVNET.copy_to("m")
    assert main([*command.split(), argument]) == 1
    error = capsys.readouterr().err
    assert all(words in error for words in ("is an image", "image float32[-1, 3, -1, -1]", "docs/inference.md"))
