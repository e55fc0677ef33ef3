"""What only a terminal sees: completion in a real bash, and progress bars."""

import functools
import os
import shutil
import subprocess
import sys

import pytest
import tqdm
from cases import Case

from paddleio._cli import main

TYPED = {
    "ins": "inspect",
    "convert --verify-py": "convert --verify-python",
    "convert a b --layout t": "convert a b --layout torch",
    "check my": r"check my\ model.pdparams",
    "convert --weights my": r"convert --weights my\ model.pdparams",
    "run fo": "run folder/",
}


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs a bash with readline")
def test_bash_completes_commands_flags_choices_and_files(tmp_path):
    (tmp_path / "my model.pdparams").touch()
    (tmp_path / "folder").mkdir()
    keys = [
        'paddleio() { "$PYTHON" -m paddleio "$@"; }',
        'eval "$(paddleio --completion bash)"',
        'paddleio() { printf "%q " "$@"; echo; }',
        *(f"paddleio {line}\t" for line in TYPED),
    ]
    variables = os.environ | {"PYTHON": sys.executable, "HISTFILE": "", "INPUTRC": os.devnull, "TERM": "dumb"}
    options = {"cwd": tmp_path, "env": variables, "capture_output": True, "text": True, "start_new_session": True}
    result = subprocess.run(["bash", "--norc", "-i"], input="\n".join([*keys, ""]), **options)
    assert [line.strip() for line in result.stdout.splitlines()] == list(TYPED.values()), result.stderr


@pytest.mark.parametrize(("command", "label"), [("check", "checked"), ("diff", "compared"), ("convert", "written")])
def test_a_progress_bar_says_what_it_counts(command, label, tmp_path, monkeypatch, capsys):
    source = str(Case("paddle/v2_convnet").folder)
    second = {"check": [], "diff": [source], "convert": [str(tmp_path / "weights.safetensors")]}[command]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(tqdm, "tqdm", functools.partial(at_once, tqdm.tqdm))
    assert main([command, source, *second]) == 0
    assert f"bytes {label}: 100%" in capsys.readouterr().err


def at_once(bar, **options):
    return bar(**options | {"delay": 0, "mininterval": 0, "miniters": 1})
