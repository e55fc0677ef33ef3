"""The figures of `paddleio report`. tests/oracle/test_report_page.py has the page in a browser."""

import sys

import pytest
from cases import Case
from reported import MARKUP, chain, checkpoint, figures_of, report

import paddleio
from paddleio._cli import main
from paddleio._errors import printable

CONVNET = Case("paddle/v2_convnet").folder


def findings(figures):
    return "\n".join(f"{each['level']}: {each['text']}" for each in figures["findings"])


def test_a_model_beside_its_onnx_file(tmp_path):
    paddleio.convert(CONVNET, tmp_path / "m.onnx")
    figures = figures_of(report(tmp_path, CONVNET, tmp_path / "m.onnx", "--input-shape", "image=1,3,8,8"))
    stem = figures["operators"][0]
    assert (stem["result"], stem["multiply_adds"]) == ("float32[1, 6, 4, 4]", 16 * 162) and stem["ms"] is not None
    assert "good: The two agree" in findings(figures) and len(figures["variables"]) > 10


def test_the_weights_of_two_checkpoints(tmp_path, capsys):
    a, b = checkpoint(tmp_path / "a.pdparams"), checkpoint(tmp_path / "b.pdparams", shift=0.5)
    figures = figures_of(report(tmp_path, a, b))
    tensors = {each["name"]: each for each in figures["tensors"]}
    counts = {name: (each["nan"], each["inf"], each["overflow"]) for name, each in tensors.items()}
    marked = {"broken": (2, 1, 0), "large": (0, 0, 2), "vast": (0, 0, 2), printable(MARKUP): (3, 0, 0)}
    assert {name: each for name, each in counts.items() if any(each)} == marked
    assert tensors["broken"]["bins"] == [15, *[0] * 46, 30]  # the square roots of 1 and 4
    assert [tensors[name]["max"] for name in ("complex", "flags", "empty")] == [5, 1, None]
    assert [name for name, each in tensors.items() if each["difference"]] == ["normal"]
    assert "Of 10 tensors that both have, 1 differ" in findings(figures)
    assert not {"\x1b", "\u202e"} & set(capsys.readouterr().out)


def test_a_model_that_cannot_run_still_has_its_cost(tmp_path):
    page = report(tmp_path, chain(tmp_path, 3, last="<b>unknown"))
    figures = figures_of(page)
    assert "cannot run <b>unknown" in findings(figures) and figures["cost"]["multiply_adds"] == 3 * 64
    assert "run" not in figures and not any(markup in page.read_text("utf-8") for markup in ("<img", "<b>", "<!--"))


def test_without_onnx_runtime(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install 'paddleio[run]'" in findings(figures_of(report(tmp_path, CONVNET, CONVNET)))
    assert "warning" not in findings(figures_of(report(tmp_path, CONVNET, "--no-run")))


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        (["-o", "m.pdiparams"], 2, "*.html"),
        (["--input", "absent.npy"], 1, "absent.npy"),
        (["--input-shape", "image=1,2,8,8"], 1, "the program failed on image"),
        (["absent"], 1, "absent"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, monkeypatch, capsys, more, status, words):
    monkeypatch.chdir(tmp_path)
    assert main(["report", str(CONVNET), *more]) == status
    assert words in capsys.readouterr().err and not list(tmp_path.iterdir())
