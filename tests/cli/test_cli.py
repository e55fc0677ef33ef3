import json
import subprocess
import sys

import numpy as np
import pytest
from cases import Case

import paddleio
from paddleio._cli import main

CONVNET = Case("paddle/v2_convnet")


def test_inspect_as_text_and_as_json(capsys):
    assert main(["inspect", str(CONVNET.folder)]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in ("Paddle 2.6.2", "protobuf program", "15 tensors", *CONVNET.tensors))
    assert main(["inspect", "--json", str(CONVNET.folder)]) == 0
    report = json.loads(capsys.readouterr().out)
    listed = {tensor["name"]: (tensor["dtype"], tensor["shape"]) for tensor in report["tensors"]}
    assert listed == {name: tensor[:2] for name, tensor in CONVNET.tensors.items()}
    assert [port["name"] for port in report["inputs"]] == CONVNET.expected["run"]["inputs"]


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "float8_e5m2", "complex64"])
def test_check_counts_nan_and_infinity(tmp_path, capsys, dtype):
    bad = paddleio.cast(np.array([1.0] * 300 + [np.nan, np.inf, -np.inf]), dtype)
    paddleio.save(tmp_path, {"bad": bad, "good": bad[:300], "ids": np.array([-1])})
    assert main(["check", "--json", str(tmp_path)]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["ok"], report["whole"], report["nonfinite"]) == (False, True, [{"name": "bad", "nan": 1, "inf": 2}])
    assert main(["check", "--allow-nonfinite", str(tmp_path)]) == 0


def test_check_of_a_whole_and_a_cut_model(tmp_path, capsys):
    weights = CONVNET.copy_to(tmp_path) / "inference.pdiparams"
    assert main(["check", str(tmp_path)]) == 0
    assert "is whole" in capsys.readouterr().out
    weights.write_bytes(weights.read_bytes()[:-5])
    assert main(["check", "--json", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert (json.loads(out)["whole"], json.loads(out)["tensor"]) == (False, max(CONVNET.tensors))
    assert "5 are missing" in err and err.count("\n") == 1


@pytest.mark.parametrize("command", ["inspect", "check"])
def test_names_cannot_drive_the_terminal(tmp_path, capsys, command):
    case = Case("paddle/v3_json_version1")
    program = case.paths[0].read_text().replace(max(case.tensors), "z\\u001b[2J\\u009b")
    paddleio.save(tmp_path / "m.pdiparams", {name: a * np.nan for name, a in paddleio.load(case.folder).items()})
    (tmp_path / "m.json").write_text(program)
    main([command, str(tmp_path)])
    output = "".join(capsys.readouterr())
    assert "z\\x1b[2J\\x9b" in output and not {"\x1b", "\x9b"} & set(output)


@pytest.mark.parametrize(("arguments", "status"), [(["inspect", "nothing"], 1), (["inspect"], 2), (["frobnicate"], 2)])
def test_exit_status_and_one_line(arguments, status):
    result = subprocess.run([sys.executable, "-m", "paddleio", *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)


def test_inspect_counts_operators_before_and_after_optimising(capsys):
    assert main(["inspect", "--json", "--optimize", "--program", str(CONVNET.folder)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["operators"]["batch_norm"], report["unsupported"]) == (2, [])
    assert report["program"][0]["type"] == "conv2d" and "image" in report["program"][0]["inputs"]
    assert "batch_norm" not in report["optimized"]["operators"]
    assert main(["inspect", "--optimize", "--program", str(CONVNET.folder)]) == 0
    text = capsys.readouterr().out
    assert ["batch_norm", "2", "0"] in map(str.split, text.splitlines())
    assert text.count(" = softmax(") == 2 and "all operators are supported" in text


def test_inspect_names_what_cannot_run(tmp_path, capsys):
    program = CONVNET.copy_to(tmp_path) / "inference.pdmodel"
    program.write_bytes(program.read_bytes().replace(b"\x1a\x07softmax", b"\x1a\x07softmin"))
    assert main(["inspect", str(tmp_path)]) == 0
    assert "cannot run: softmin" in capsys.readouterr().out


def test_inspect_lists_the_weights_of_a_program_that_cannot_be_read(tmp_path, capsys):
    case = Case("paddle/v3_convnet")
    path = case.copy_to(tmp_path) / "inference.json"
    document = json.loads(path.read_text())
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    next(op for op in ops if op["#"] == "1.conv2d")["I"][0]["%"] = 10**6
    path.write_text(json.dumps(document))
    assert main(["inspect", "--json", str(tmp_path)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert len(report["tensors"]) == len(case.tensors) and "inference.json" in report["program_error"]
