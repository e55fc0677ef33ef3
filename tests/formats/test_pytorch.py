"""Checkpoints that PyTorch wrote, with the answers of torch.load. tests/oracle/make_pytorch.py makes them."""

import gzip
import io
import json
import random
import shutil
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from cases import DATA, digests

import paddleio
from paddleio import FormatError, PaddleIOError, PaddleIOWarning, TruncatedError, UnsupportedError
from paddleio._cli import main

FOLDER = DATA / "pytorch"
EXPECTED = {
    file: {name: tuple(digest) for name, digest in tensors.items()}
    for file, tensors in json.loads((FOLDER / "expected.json").read_text()).items()
}
WHOLE = [name for name in EXPECTED if name != "unread.pt"]


def rezipped(name, method=zipfile.ZIP_STORED, **changes):
    """Each change is a function of a member's bytes, and its key the end of that member's name."""
    with zipfile.ZipFile(FOLDER / name) as old, zipfile.ZipFile(file := io.BytesIO(), "w", method) as new:
        for member in sorted(old.namelist()):
            change = next((change for end, change in changes.items() if member.endswith(end)), bytes)
            if (data := change(old.read(member))) is not None:
                new.writestr(member, data)
    return file.getvalue()


def with_layout(first, shape, strides, values=b"\0" * 8):
    """tensor.pt with another view, of a storage of these float32."""

    def numbers(values):
        return b"".join(b"\x8a\x08" + value.to_bytes(8, "little", signed=True) for value in values)

    def change(data):
        data = data.replace(b"K\x02t", numbers([len(values) // 4]) + b"t", 1)
        start, end = data.index(b"QK\x00") + 1, data.index(b"\x89ccollections")
        return data[:start] + numbers([first]) + b"(%st(%st" % (numbers(shape), numbers(strides)) + data[end:]

    return rezipped("tensor.pt", pkl=change, **{"data/0": lambda _: values})


@pytest.mark.parametrize("name", WHOLE)
def test_the_tensors_are_those_of_torch_load(name):
    assert digests(paddleio.load(FOLDER / name)) == EXPECTED[name]
    for mmap in (True, False):
        with paddleio.open(FOLDER / name, mmap=mmap) as model:
            assert digests(model) == EXPECTED[name]
            for key in (key for key in model if model[key].size > 4):
                window = model.read(key, seek=1, shape=[model[key].size - 3])
                assert window.tobytes() == model[key].reshape(-1)[1:-2].tobytes()
    assert main(["check", str(FOLDER / name)]) == 0
    assert "torch" not in sys.modules


def test_a_trainers_folder_opens_as_its_weights(tmp_path):
    for name in ("optimizer.pt", "training_args.bin"):
        shutil.copy(FOLDER / "training.pt", tmp_path / name)
    with pytest.raises(FormatError, match=r"optimizer.pt, training_args.bin; give the path of one"):
        paddleio.open(tmp_path)
    shutil.copy(FOLDER / "views.pt", tmp_path / "pytorch_model.bin")
    assert digests(paddleio.load(tmp_path)) == digests(paddleio.load(FOLDER / "views.pt"))
    (tmp_path / "pytorch_model.bin").unlink()
    shutil.copytree(FOLDER / "shards", tmp_path, dirs_exist_ok=True)
    assert digests(paddleio.load(tmp_path)) == digests(paddleio.load(FOLDER / "shards"))


@pytest.mark.parametrize("name", ["views.pt", "views_legacy.pth", "shards"])
def test_from_anywhere(name, tmp_path, server):
    (shutil.copytree if name == "shards" else shutil.copy)(FOLDER / name, tmp_path / name)
    with tarfile.open(tmp_path / "packed.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / name, f"inside/{name}")
    sources = [tmp_path / "packed.tar.gz", f"{server.url}/packed.tar.gz"]
    if name == "shards":
        sources += [f"{server.url}/shards/pytorch_model.bin.index.json"]
    else:
        data = (FOLDER / name).read_bytes()
        sources += [f"{server.url}/{name}", data, io.BytesIO(data), gzip.compress(data)]
    if name.endswith(".pt"):
        sources += [rezipped(name, zipfile.ZIP_DEFLATED)]
    for source in sources:
        assert digests(paddleio.load(source)) == EXPECTED[name]


@pytest.mark.parametrize("name", ["training.pt", "training_legacy.pth"])
def test_nesting_and_plain_values(name):
    with paddleio.open(FOLDER / name) as model:
        nested = model.nested()
        assert model.format.startswith("PyTorch checkpoint")
    assert (nested["epoch"], nested["size"], nested["pair"][0]) == (3, (2, 3), "name")
    assert nested["optimizer"]["param_groups"][0]["betas"] == (0.9, 0.999)
    assert nested["args"].name == "argparse.Namespace"


def test_views_share_the_file_and_loaded_arrays_share_nothing(monkeypatch):
    with paddleio.open(FOLDER / "views.pt") as model:
        assert all(np.shares_memory(model["whole"], model[name]) for name in ("tied", "row", "stepped", "expanded"))
    monkeypatch.setattr("paddleio._tensor.sharing.LEAST_SHARED_BYTES", 1)
    for copy in (True, False):
        arrays = paddleio.load(FOLDER / "views.pt", copy=copy)
        arrays.pop("whole")[...] = 0
        assert digests(arrays).items() < EXPECTED["views.pt"].items()


def test_tensors_that_are_not_read_are_named():
    with pytest.warns(PaddleIOWarning, match=r"leaves out fnuz .*float8_e4m3fnuz.* sparse .* meta .* quantised"):
        assert digests(paddleio.load(FOLDER / "unread.pt")) == EXPECTED["unread.pt"]


def test_converting_and_comparing(tmp_path):
    source, target = FOLDER / "no_checksums.pt", tmp_path / "m.safetensors"
    paddleio.convert(source, target)
    assert main(["diff", str(source), str(target)]) == main(["diff", str(source), str(FOLDER / "shards")]) - 1 == 0
    assert b'"format":"pt"' in target.read_bytes()
    paddleio.convert(FOLDER / "shards", tmp_path / "m.pdparams", layout="paddle", transpose="1.weight")
    before, after = paddleio.load(FOLDER / "shards"), paddleio.load(tmp_path / "m.pdparams")
    assert np.array_equal(after["1.weight"], before["1.weight"].T) and "2._mean" in after
    copy = shutil.copy(FOLDER / "views_legacy.pth", tmp_path / "own.pdparams")
    with pytest.raises(UnsupportedError, match="would lose its format"):
        paddleio.convert(copy, copy)


@pytest.mark.parametrize("name", ["views.pt", "views_legacy.pth"])
def test_a_folder_prefers_its_other_weights(name, tmp_path):
    shutil.copy(FOLDER / name, tmp_path / "training_args.bin")
    assert digests(paddleio.load(tmp_path)) == EXPECTED[name]
    paddleio.save(tmp_path / "model.safetensors", {"w": np.ones(1)})
    assert list(paddleio.load(tmp_path)) == ["w"]


def test_no_code_runs(tmp_path):
    command = b"cos\nmkdir\n(X%s%stR." % (len(path := bytes(tmp_path / "made")).to_bytes(4, "little"), path)
    with paddleio.open(rezipped("tensor.pt", pkl=lambda _: b"\x80\x02" + command)) as model:
        assert model.extras["0"].name == "os.mkdir"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["no_checksums.pt", "dtypes_legacy.pth"])
def test_every_cut_is_refused(name):
    data = (FOLDER / name).read_bytes()
    for size in range(0, len(data), 3):
        with pytest.raises(TruncatedError):
            paddleio.open(data[:size])


@pytest.mark.filterwarnings("ignore::paddleio.PaddleIOWarning")
@pytest.mark.parametrize("name", ["views.pt", "views_legacy.pth", "module_legacy.pth"])
def test_a_changed_byte_is_no_crash(name):
    chance, refused = random.Random(0), 0
    for _ in range(150):
        data = bytearray((FOLDER / name).read_bytes())
        data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            paddleio.load(data)
        except PaddleIOError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: rezipped("views.pt", **{"data/0": lambda _: None}), "storage 0 needs 480 bytes and is missing"),
        (lambda: rezipped("views.pt", **{"data/0": lambda data: data[:8]}), "needs 480 bytes and has 8"),
        (lambda: rezipped("views.pt", byteorder=lambda _: b"middle"), "its byte order is b'middle'"),
        (lambda: (FOLDER / "views_legacy.pth").read_bytes() + b"\0\0", "2 bytes follow its last storage"),
        (
            lambda: (
                (data := (FOLDER / "tensor.pt").read_bytes())[:-98] + bytes(56) + data[-42:-26] + b"\2" + data[-25:]
            ),
            "disks",
        ),
        (lambda: with_layout(1, [2], [1]), r"tensor 0: .*float32\[2\] reaches outside its storage of 8 bytes"),
        (lambda: with_layout(0, [2], [1 << 62]), "reaches outside"),
        (lambda: with_layout(-1, [2], [1]), "reaches outside"),
        (lambda: with_layout(1, [2], [-1]), "reaches outside"),
        (lambda: with_layout(0, [2], [1, 1]), "strides of a tensor do not fit"),
        (lambda: with_layout(0, [1 << 20, 1 << 20], [0, 0]), "repeat to more than 256 times"),
    ],
)
def test_damage_is_explained(source, message):
    with pytest.raises(FormatError, match=message):
        paddleio.open(source())


def test_a_view_that_overlaps_itself_reads_its_storage_once(tmp_path, monkeypatch):
    values, shape = np.arange(12 << 18, dtype="f4"), [2] * 11
    (tmp_path / "m.pt").write_bytes(with_layout(0, shape, [1 << 18] * 11, values.tobytes()))
    monkeypatch.setattr("paddleio._tensor.rearranged.StridedEntry._gather", None)
    expected = np.lib.stride_tricks.as_strided(values, shape, [4 << 18] * 11)
    assert np.array_equal(paddleio.load(tmp_path / "m.pt")["0"], expected)


def test_check_finds_a_changed_value(tmp_path, capsys):
    data = (FOLDER / "tensor.pt").read_bytes()
    (tmp_path / "m.pt").write_bytes(data.replace(paddleio.load(data)["0"].tobytes(), bytes(8)))
    assert main(["check", str(tmp_path / "m.pt")]) == 1
    assert "checksum is wrong" in capsys.readouterr().err
