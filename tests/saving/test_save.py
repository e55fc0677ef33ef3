import os
import stat
import weakref

import numpy as np
import pytest
from cases import Case, cases, digests

import paddleio
from paddleio import FormatError, SelectedRows, UnsupportedError

CASES = [case for case in cases("paddle", "dense", "selected_rows", "model") if case.tensors and not case.options]
CONVNET = Case("paddle/v2_convnet")
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("case", [*CASES, Case("paddle/v2_vocab")], ids=repr)
def test_the_bytes_are_paddles(tmp_path, case):
    with paddleio.open(*case.paths) as model:
        if case.paths[-1].is_file():
            paddleio.save(tmp_path / "weights", model)
            assert (tmp_path / "weights").read_bytes() == case.paths[-1].read_bytes()
        else:
            paddleio.save(tmp_path / "new", model, format="separate")
            assert all((tmp_path / "new" / name).read_bytes() == (case.folder / name).read_bytes() for name in model)


@pytest.mark.parametrize("container", [dict, list, iter])
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_given_does_not_matter(tmp_path, container, step):
    case = Case("paddle/v2_names")
    paddleio.save(tmp_path / "w.pdiparams", container(list(paddleio.load(case.folder).items())[::step]))
    assert (tmp_path / "w.pdiparams").read_bytes() == case.paths[1].read_bytes()
    assert names_in(tmp_path) == ["w.pdiparams"]


def test_a_generator_is_not_held_in_memory(tmp_path):
    given = []

    def tensors():
        for number in reversed(range(12)):
            assert sum(reference() is not None for reference in given) <= 1
            array = np.full(3, number)
            given.append(weakref.ref(array))
            yield str(number), array

    paddleio.save(tmp_path / "w", tensors(), align=64)
    assert [array[0] for array in paddleio.load(tmp_path / "w").values()] == list(range(12))


@pytest.mark.parametrize("align", [2, 64, 4096])
@pytest.mark.parametrize("target", ["combined", "separate/"])
def test_aligned_views(tmp_path, align, target):
    arrays = {f"{size:03}": np.arange(size, dtype="u1") for size in range(1, 140)}
    paddleio.save(f"{tmp_path}/{target}", arrays, align=align, durable=False)
    with paddleio.open(tmp_path / target) as model:
        assert list(digests(model).values()) == list(digests(arrays).values())
        assert {view.ctypes.data % align for view in model.values()} == {0}


def test_any_layout_saves_its_values(tmp_path):
    base = np.arange(24, dtype="f4").reshape(2, 3, 4)
    views = [base.T, base[:, ::-1, ::2], np.broadcast_to(base[0, 0], (5, 4)), base.astype(">f8"), np.float32(2)]
    paddleio.save(tmp_path / "w", dict(enumerate(views)))
    assert [array.tolist() for array in paddleio.load(tmp_path / "w").values()] == [view.tolist() for view in views]


@posix_only
@pytest.mark.parametrize("case", [CONVNET, Case("paddle/v1_convnet_separate")], ids=repr)
def test_overwriting_the_mapped_file(tmp_path, case):
    target = case.copy_to(tmp_path) / case.expected["open"][-1]
    with paddleio.open(tmp_path) as model:
        views = dict(model)
        paddleio.save(target, {name: -view for name, view in views.items()})
        assert digests(model) == digests(views) == case.tensors
    assert digests(paddleio.load(tmp_path)) == digests({name: -view for name, view in views.items()})


@pytest.mark.parametrize(
    "target", ["old", "./", "new/deep/file", "new/folder/", "m.safetensors", "m.pdparams", "m.npz"]
)
def test_a_failure_changes_nothing(tmp_path, target):
    def tensors():
        yield "new", np.ones(3)
        yield "sub/w", np.ones(3)
        raise KeyboardInterrupt

    (tmp_path / "old").write_bytes(b"precious")
    with pytest.raises(KeyboardInterrupt):
        paddleio.save(f"{tmp_path}/{target}", tensors())
    assert (names_in(tmp_path), (tmp_path / "old").read_bytes()) == (["old"], b"precious")


@pytest.mark.parametrize("target", ["w.pdiparams", "w.safetensors", "w.pdparams.index.json", "folder/"])
def test_a_file_converts_onto_itself_where_open_files_cannot_be_replaced(tmp_path, target):
    paddleio.save(path := f"{tmp_path}/{target}", {"0": np.ones(2), "1": np.ones(3)})
    paddleio.convert(path, path, dtype="float16")
    assert digests(paddleio.load(path)) == digests({"0": np.ones(2, "f2"), "1": np.ones(3, "f2")})


@posix_only
def test_permissions_are_those_of_open(tmp_path):
    path = tmp_path / "w"
    umask = os.umask(0o027)
    try:
        paddleio.save(path, {"w": np.ones(1)})
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        path.chmod(0o666)
        paddleio.save(path, {"w": np.zeros(1)})
    finally:
        os.umask(umask)
    assert (stat.S_IMODE(path.stat().st_mode), paddleio.load(path)["0"][0]) == (0o666, 0)


@pytest.mark.parametrize("name", ["w.safetensors", "folder/", "w.pdparams.index.json"])
def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    paddleio.save(f"~/saved/{name}", {"w": np.ones(1)})
    paddleio.convert(tmp_path / "home/saved", f"~/converted/{name}")
    paddleio.write_tensor("~/tensor", np.ones(1))
    paddleio.cuv.save("~/archive", np.ones(1))
    assert names_in(tmp_path) == ["home"] and names_in(tmp_path / "home") == ["archive", "converted", "saved", "tensor"]


@pytest.mark.parametrize("name", ["params", "__params__", "weights", "m.params", "fc_0.w_0", "M.PDIPARAMS"])
def test_paddles_names_for_weights_get_records(tmp_path, name):
    paddleio.save(tmp_path / name, {"w": np.ones(1)})
    assert (tmp_path / name).read_bytes() == paddleio.dumps(np.ones(1))


@pytest.mark.parametrize("name", ["m.tflite", "m.onxx", "m.bin", "train.py", ".bashrc", "m.pdiparams.gz", "m.pdparam"])
def test_an_unknown_suffix_needs_a_format(tmp_path, name):
    with pytest.raises(UnsupportedError, match="or give format"):
        paddleio.save(tmp_path / name, {"w": np.ones(1)})
    with pytest.raises(UnsupportedError, match="or give format"):
        paddleio.convert(CONVNET.folder, tmp_path / name)
    assert names_in(tmp_path) == []
    paddleio.save(tmp_path / name, {"w": np.ones(1)}, format="safetensors")
    assert list(paddleio.load(tmp_path / name)) == ["w"]


def test_durable_decides_the_fsync(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", synced.append)
    paddleio.save(tmp_path / "w", {"w": np.ones(1)}, durable=False)
    assert not synced
    paddleio.save(tmp_path / "w", {"w": np.ones(1)})
    assert synced


@pytest.mark.parametrize(
    ("target", "tensors", "error", "message"),
    [
        ("w", {"a": np.ones(1), "t": SelectedRows([0], 2, [[1]])}, UnsupportedError, "file of its own"),
        ("w", {"a": np.ones(1), "epoch": 3}, UnsupportedError, "make arrays of epoch"),
        ("w", {"a": np.array(["text"])}, UnsupportedError, "tensor a: Paddle has no type"),
        ("w", {}, UnsupportedError, "no tensors"),
        ("w", [("a", np.ones(1))] * 2, FormatError, "given twice"),
        ("w", {"a.b": np.ones(1), "a": {"b": np.ones(1)}}, FormatError, "flatten to this one name"),
        ("w", np.ones((2, 2)), TypeError, "write_tensor"),
        ("w.pt", {"a": np.ones(1)}, UnsupportedError, "cannot be saved as .pt"),
        ("folder/", {"../a": np.ones(1)}, FormatError, "not a plain path"),
        ("folder/", {"a": np.ones(1), "a/b": np.ones(1)}, OSError, "both as a file and as a folder"),
    ],
)
def test_what_cannot_be_saved_leaves_nothing(tmp_path, target, tensors, error, message):
    with pytest.raises(error, match=message):
        paddleio.save(f"{tmp_path}/{target}", tensors)
    assert names_in(tmp_path) == []


@pytest.mark.parametrize("name", ["c:w", "w?", "nul", "sub/Con.w_0", "w."])
def test_names_that_windows_cannot_have(tmp_path, monkeypatch, name):
    monkeypatch.setattr("paddleio._bytes.folders.ON_WINDOWS", True)
    paddleio.save(tmp_path, {"conv.w_0": np.ones(1)})
    with pytest.raises(FormatError, match="Windows cannot have"):
        paddleio.save(tmp_path, {name: np.ones(1)})


def test_names_that_a_file_system_takes_for_one(tmp_path, monkeypatch):
    monkeypatch.setattr("paddleio._bytes.writing.local_files._ignores_case", lambda path: True)
    with pytest.raises(FileExistsError, match="does not tell it from W"):
        paddleio.save(tmp_path, {"W": np.ones(1), "w": np.ones(1)})
    assert names_in(tmp_path) == []
