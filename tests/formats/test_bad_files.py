import contextlib
import pickle
import random
import shutil

import pytest
from cases import Case

import paddleio
from paddleio import FormatError, PaddleIOError, TruncatedError

CONVNET, JSON = Case("paddle/v2_convnet"), Case("paddle/v3_names")
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 4692937\n"


WRONG_FILES = {
    "empty": b"",
    "git lfs pull": LFS,
    "HTML": b"\n<!DOCTYPE html>\n<html><title>404</title></html>",
    "YAML config": "# 配置\nGlobal:\n  model_name: PP-OCRv5\n".encode(),
    "JSON config": b'\xef\xbb\xbf{"architectures": ["Ernie"]}',
    "plain text": b"Entry not found",
    "ONNX": b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:\x10" + bytes(16),
    "AppleDouble": b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X" + bytes(100),
    "zero bytes": bytes(5000),
    "no format that Paddle writes|damaged": random.Random(0).randbytes(5000),
}


@pytest.mark.parametrize("message", WRONG_FILES)
def test_a_wrong_file_is_told_what_it_is(tmp_path, message):
    path = tmp_path / "model.pdmodel"
    path.write_bytes(WRONG_FILES[message])
    for source in ([path], [path, CONVNET.paths[1]], [CONVNET.paths[0], path]):
        with pytest.raises(FormatError, match=message) as info:
            paddleio.open(*source)
        assert info.value.file == str(path) and "\n" not in str(info.value)


@pytest.mark.parametrize("name", ["inference.pdmodel", "inference.pdiparams"])
def test_a_pointer_in_a_models_folder(tmp_path, name):
    (CONVNET.copy_to(tmp_path) / name).write_bytes(LFS)
    with pytest.raises(FormatError, match=f"{name}: .*Git LFS pointer"):
        paddleio.open(tmp_path)


def test_files_in_the_wrong_roles(tmp_path):
    with pytest.raises(FormatError, match="give the program first"):
        paddleio.open(*reversed(CONVNET.paths))
    checkpoint = Case("paddle/v1_static_checkpoint").folder
    with pytest.raises(FormatError, match=r"training checkpoint.*--weights.*paddle.jit.save"):
        paddleio.open(CONVNET.paths[0], checkpoint / "ckpt.pdparams")
    with pytest.raises(FormatError, match="needs 15 weights; give them as the second argument"):
        paddleio.open(CONVNET.paths[0].read_bytes())
    with pytest.raises(FormatError, match="which is empty"):
        paddleio.open(tmp_path)
    shutil.copy(CONVNET.paths[0], tmp_path)
    with pytest.raises(FormatError, match=r"weights of this program are missing.*put inference.pdiparams there"):
        paddleio.open(tmp_path)
    shutil.copy(checkpoint / "ckpt.pdparams", tmp_path / "inference.pdparams")
    with pytest.raises(FormatError, match=r"beside it is a training checkpoint.*--weights"):
        paddleio.open(tmp_path)


@pytest.mark.parametrize("name", ["v2_mixed_dtypes", "v3_json_version1", "v2_vocab"])
def test_every_prefix_of_the_weights_is_refused(name):
    case = Case(f"paddle/{name}")
    program, weights = (path.read_bytes() for path in case.paths)
    for size in range(len(weights)):
        with pytest.raises(TruncatedError, match="missing") as info:
            paddleio.open(program, weights[:size])
        assert info.value.tensor in {*case.tensors, *case.expected.get("values", ())}


@pytest.mark.parametrize("weights_name", ["inference.pdiparams", "any name"])
def test_a_cut_between_two_records_is_refused_however_the_model_is_given(tmp_path, weights_name):
    program, weights = shutil.copy(CONVNET.paths[0], tmp_path), tmp_path / weights_name
    with CONVNET.paths[1].open("rb") as file:
        paddleio.write_tensor(weights, paddleio.read_tensor(file))
    for source in (tmp_path, program, weights):
        with pytest.raises(TruncatedError, match="ends after 1 of the 15 weights") as info:
            paddleio.open(source)
        assert info.value.tensor == sorted(CONVNET.tensors)[1]


@pytest.mark.parametrize(("case", "step"), [(CONVNET, 97), (JSON, 7)], ids=repr)
def test_a_cut_program_is_truncated(case, step):
    program, weights = (path.read_bytes() for path in case.paths)
    for size in range(2, len(program.rstrip()), step):
        with pytest.raises(TruncatedError):
            paddleio.open(program[:size], weights)


@pytest.mark.parametrize("case", [CONVNET, JSON, Case("paddle/v2_vocab"), Case("paddle/v1_dense_lod")], ids=repr)
def test_damage_raises_only_our_errors(case):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        files = [bytearray(path.read_bytes()) for path in case.paths]
        victim = rng.choice(files)
        for _ in range(rng.randint(1, 4)):
            victim[int(rng.random() ** 2 * len(victim))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        refused += 1
        with contextlib.suppress(PaddleIOError), paddleio.open(*files) as model:
            dict(model)
            refused -= 1
    assert refused > 30


def test_errors_survive_pickling_and_hide_control_codes():
    error = pickle.loads(pickle.dumps(TruncatedError("cut", "file", "\x1b[2J", 7)))
    assert (type(error), error.offset, str(error)) == (TruncatedError, 7, "file, tensor \\x1b[2J, byte 7: cut")
