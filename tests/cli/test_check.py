"""`check` calls nothing whole that it has not read."""

import os
import shutil

import numpy as np
import pytest
from cases import Case

import paddleio
from paddleio._cli import main

CONVNET, SEPARATE = Case("paddle/v2_convnet"), Case("paddle/v1_convnet_separate")


@pytest.mark.parametrize(
    "pair",
    [
        "cut whole",
        "whole cut",
        "whole whole.tar",
        "cut.tar whole",
        "cut/inference whole/inference",
        "cut whole/inference.pdiparams",
        "cut/inference.pdmodel whole",
    ],
)
def test_two_models_are_not_checked_as_one(tmp_path, monkeypatch, capsys, pair):
    monkeypatch.chdir(tmp_path)
    CONVNET.copy_to("whole")
    os.truncate(CONVNET.copy_to("cut") / "inference.pdiparams", 100)
    for name in ("whole", "cut"):
        shutil.make_archive(name, "tar", name)
    assert main(["check", *pair.split()]) == 2
    assert "one at a time" in capsys.readouterr().err


def test_a_program_and_its_weights_are_both_named(tmp_path, capsys):
    shutil.copy(CONVNET.paths[0], tmp_path)
    for program, weights in (
        CONVNET.paths,
        (tmp_path, CONVNET.paths[1]),
        (SEPARATE.folder / "__model__", SEPARATE.folder),
    ):
        assert main(["check", str(program), str(weights)]) == 0
        assert f" with the weights {weights} is whole" in capsys.readouterr().out


def test_the_checksums_of_stored_members_are_verified(tmp_path, capsys):
    paddleio.save(path := tmp_path / "m.npz", {"w": np.frombuffer(b"abcd", "u1")})
    assert main(["check", str(path)]) == 0
    path.write_bytes(path.read_bytes().replace(b"abcd", b"abce"))
    assert main(["check", str(path)]) == 1
    assert "w.npy: the checksum is wrong" in capsys.readouterr().err
