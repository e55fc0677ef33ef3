"""paddleio.check and paddleio.diff."""

import json
import os

import numpy as np
import pytest
from cases import Case

import paddleio
from paddleio._cli import main

CONVNET = Case("paddle/v2_convnet")


def test_check_gives_what_the_command_reports(tmp_path, capsys):
    paddleio.save(path := tmp_path / "w.safetensors", {"w": np.array([1, np.nan, np.inf, -np.inf]), "b": np.ones(2)})
    steps = []
    result = paddleio.check(path, progress=lambda *step: steps.append(step))
    assert (result.ok, bool(result), result.whole, result.tensors, steps[-1]) == (False, False, True, 2, (48, 48))
    assert result.nonfinite == [{"name": "w", "nan": 1, "inf": 2}]
    assert main(["check", str(path), "--json"]) == 1
    assert {**json.loads(capsys.readouterr().out), "error": None} == vars(result)
    assert paddleio.check(path.read_bytes(), allow_nonfinite=True).ok is True


def test_a_damaged_file_is_a_result(tmp_path):
    os.truncate(CONVNET.copy_to(tmp_path) / "inference.pdiparams", 100)
    result = paddleio.check(tmp_path)
    assert (result.ok, result.whole, type(result.error)) == (False, False, paddleio.TruncatedError)
    assert isinstance(paddleio.check(tmp_path / "absent").error, FileNotFoundError)
    assert not paddleio.check(b"")
    with pytest.raises(ValueError, match="one at a time"):
        paddleio.check(tmp_path, CONVNET.folder)


def test_an_open_model_stays_open():
    with paddleio.open(CONVNET.folder) as model:
        assert paddleio.check(model).ok is True and paddleio.diff(model, CONVNET.folder).programs_compared
        assert model.read(min(model)).size


def test_diff_and_include(tmp_path, capsys):
    weights = paddleio.load(CONVNET.folder)
    weights["linear_0.b_0"] += 0.25
    paddleio.save(path := tmp_path / "w.npz", {**weights, "new": np.ones(1)})
    result = paddleio.diff(CONVNET.folder, path)
    assert (result.ok, result.only_in_b, result.max_abs_error) == (False, ["new"], pytest.approx(0.25))
    assert [each["name"] for each in result.tensors if not each["equal"]] == ["linear_0.b_0"]
    assert paddleio.diff(CONVNET.folder, path, include="linear*", atol=0.3).ok is True
    assert not paddleio.diff(CONVNET.folder, path, include=["conv*", "new"])
    assert main(["diff", str(CONVNET.folder), str(path), "--include", "conv*", "--json"]) == 0
    compared = [each["name"] for each in json.loads(capsys.readouterr().out)["tensors"]]
    assert compared == [name for name in weights if name.startswith("conv")]


@pytest.mark.parametrize("wrong", [{"include": "cnov*"}, {"atol": -1}, {"rtol": np.nan}, {"names": ["w"]}])
def test_diff_refuses_arguments_that_make_no_sense(wrong):
    with pytest.raises(ValueError, match=r"no name matches|not negative|use include"):
        paddleio.diff(CONVNET.folder, CONVNET.folder, **wrong)
