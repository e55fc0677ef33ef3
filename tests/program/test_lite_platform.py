"""Which processor and release a `.nb` file is for: kept by `convert`, and told by the commands."""

import json

import pytest
from cases import DATA

import paddleio
from paddleio._cli import main

CONVNET = DATA / "paddle/v2_convnet"


def platform(path, capsys):
    capsys.readouterr()
    assert main(["inspect", "--json", str(path)]) == 0
    return json.loads(capsys.readouterr().out).get("lite")


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("conv_arm_v2_6_meta0", "Paddle-Lite 2.6.3 on arm"),
        ("conv_opencl_v2_12", "Paddle-Lite 2.12 on arm with opencl"),
        ("conv_x86_v2_7_meta1", "Paddle-Lite 2.7.1 on x86"),
        ("conv_x86_v2_12_protobuf", "Paddle-Lite on x86"),
        ("mlp_x86_v2_6_folder", "Paddle-Lite on x86"),
    ],
)
def test_inspect_says_what_a_file_is_for(name, summary, capsys):
    assert main(["inspect", str(DATA / "lite" / name)]) == 0
    assert f"\nfor     {summary}\n" in capsys.readouterr().out


def test_a_program_of_paddle_is_for_no_processor(capsys):
    assert platform(CONVNET, capsys) is None


@pytest.mark.parametrize(
    ("name", "targets", "processor"),
    [
        ("fusions_arm_v2_12", None, "arm"),
        ("conv_opencl_v2_12", None, "arm"),
        ("conv_x86_v2_12", None, "x86"),
        ("fusions_arm_v2_12", "x86", "x86"),
        ("conv_x86_v2_12", "arm", "arm"),
    ],
)
def test_a_source_keeps_its_processor_unless_told(name, targets, processor, tmp_path, capsys):
    paddleio.convert(DATA / "lite" / name, tmp_path / "m.nb", targets=targets)
    assert platform(tmp_path / "m.nb", capsys)["processor"] == processor


@pytest.mark.parametrize(("flags", "said"), [([], "2.12 on x86"), (["--targets", "arm"], "2.12 on arm")])
def test_convert_says_what_it_wrote_for(flags, said, tmp_path, capsys):
    assert main(["convert", str(CONVNET), str(tmp_path / "m.nb"), *flags]) == 0
    assert capsys.readouterr().out == f"{tmp_path / 'm.nb'} is for Paddle-Lite {said}\n"
