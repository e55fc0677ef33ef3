import gc
import io
import os
import subprocess
import sys

import numpy as np
import pytest
from cases import Case, cases, digests

import paddleio
from paddleio import _core

CASES = [case for case in cases("paddle", "dense", "selected_rows", "model") if not case.options]
CONVNET = Case("paddle/v2_convnet")


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_every_era_opens_to_paddles_values(case, mmap):
    with paddleio.open(*case.paths, mmap=mmap) as model:
        assert digests(model) == case.tensors
        assert model.extras == case.expected.get("values", {})
        named = case.expected.get("structured_names", {})
        assert model.structured_names == {name: named[name] for name in model if name in named}
        for name, expected in case.expected["tensors"].items():
            info = model.info(name)
            assert (info.dtype.name, list(info.shape), info.nbytes) == (*case.tensors[name][:2], model[name].nbytes)
            assert list(map(list, info.lod)) == expected.get("lod", [])
            assert (info.height, info.rows is None) == (expected.get("height"), "rows" not in expected)
            assert not model[name].flags.writeable
        if "run" in case.expected:
            assert [variable.name for variable in model.program.inputs] == case.expected["run"]["inputs"]
            assert len(model.program.outputs) == case.expected["run"]["n_outputs"]


@pytest.mark.parametrize("case", cases("paddle", "model"), ids=repr)
def test_load_gives_arrays_of_their_own(case, threads):
    arrays = paddleio.load(case.folder)
    assert digests(arrays) == case.tensors
    assert all(array.flags.carray and array.flags.owndata for array in arrays.values())


def test_every_kind_of_source(tmp_path):
    folder = CONVNET.copy_to(tmp_path / "模型 1")
    program, weights = folder / "inference.pdmodel", folder / "inference.pdiparams"
    (tmp_path / "offset").write_bytes(b"skip" + weights.read_bytes())
    with program.open("rb") as program_file, (tmp_path / "offset").open("rb") as weights_file:
        weights_file.read(4)
        for source in (
            [str(folder)],
            [folder / "inference"],
            [program],
            [weights],
            [folder, weights],
            [program.read_bytes(), folder],
            [bytearray(program.read_bytes()), memoryview(weights.read_bytes())],
            [program, io.BytesIO(weights.read_bytes())],
            [program_file, weights_file],
        ):
            with paddleio.open(*source) as model:
                assert digests(model) == CONVNET.tensors
    with pytest.raises(FileNotFoundError):
        paddleio.open(folder / "nothing")


def test_views_share_the_file_and_outlive_the_model():
    with paddleio.open(CONVNET.folder) as model:
        views, name = dict(model), next(iter(model))
        assert np.shares_memory(model[name], views[name])
    with pytest.raises(ValueError, match="closed"):
        model[name]
    del model
    gc.collect()
    assert digests(views) == CONVNET.tensors


def test_read_converts_and_takes_windows():
    with paddleio.open(paddleio.dumps(np.arange(12, dtype="f4").reshape(3, 4))) as model:
        window = model.read("0", dtype="float16", seek=5, shape=(2, 2))
        assert (window.dtype, window.tolist(), window.flags.carray) == (np.float16, [[5, 6], [7, 8]], True)
        assert model.read("0", dtype=bool).sum() == 11
        with pytest.raises(paddleio.FormatError, match="reach element 13"):
            model.read("0", seek=12, shape=[1])


def test_load_converts_floats_only_and_picks_names(simd_level):
    case = Case("paddle/v2_mixed_dtypes")
    stored = paddleio.load(case.folder)
    expected = {name: a if a.dtype.kind in "iub" else a.astype("float16") for name, a in stored.items()}
    assert digests(paddleio.load(case.folder, dtype="float16")) == digests(expected)
    names = list(stored)[::-2]
    assert list(digests(paddleio.load(case.folder, names=names)).items()) == [(n, case.tensors[n]) for n in names]
    with pytest.raises(KeyError, match=r"no tensor conv2d_0.w; there are conv2d_0.w_0"):
        paddleio.load(CONVNET.folder, names=["conv2d_0.w"])
    with pytest.raises(ValueError, match="must be one of"):
        paddleio.load(case.folder, dtype="int8")


@pytest.mark.parametrize("dtype", [None, "float16", "float64"])
def test_small_and_large_tensors_mixed(tmp_path, threads, dtype):
    rng = np.random.default_rng(0)
    sizes = rng.permutation([0] * 5 + [3, 64, 4000, 5000] * 150 + [524_288, 524_289, 300_000, 1_600_001])
    arrays = {str(i): rng.random(size, np.float32) for i, size in enumerate(sizes)}
    paddleio.save(tmp_path / "w", arrays, durable=False)
    expected = digests({name: array.astype(dtype or "f4") for name, array in arrays.items()})
    assert digests(paddleio.load(tmp_path / "w", dtype=dtype)) == expected
    assert digests(paddleio.load((tmp_path / "w").read_bytes(), dtype=dtype)) == expected


def test_load_warns_of_what_it_drops():
    with pytest.warns(paddleio.PaddleIOWarning, match="drop the LoD of 0, 2, 3") as caught:
        paddleio.load(*Case("paddle/v1_dense_lod").paths)
    assert caught[0].filename == __file__


def test_selected_rows_do_not_pass_for_their_matrix(tmp_path):
    paddleio.save(f"{tmp_path}/", {"t": paddleio.SelectedRows([2, 0], 3, np.float32([[5], [1]])), "w": np.ones(1)})
    with paddleio.open(tmp_path) as model:
        nested = model.nested()
    for table in (paddleio.load(tmp_path)["t"], paddleio.load(tmp_path, names=["t"], dtype="f2")["t"], nested["t"]):
        assert table.to_dense().tolist() == [[1], [0], [5]]
    assert list(paddleio.load(tmp_path, names=["w"])) == ["w"]


def test_a_file_system_without_mmap(monkeypatch):
    def refuse(*_):
        raise OSError("no mmap here")

    monkeypatch.setattr(_core, "FileMap", refuse)
    with paddleio.open(CONVNET.folder) as model:
        assert digests(model) == CONVNET.tensors


@pytest.mark.parametrize("mmap", [True, False])
def test_a_file_that_shrinks(tmp_path, mmap):
    path = tmp_path / "w"
    paddleio.save(path, {"0": np.ones(4), "1": np.ones(4), "2": np.ones(1 << 20)})
    with paddleio.open(path, mmap=mmap) as model:
        os.truncate(path, 60)
        assert model["0"].tolist() == [1] * 4
        for name in "12":
            with pytest.raises(paddleio.TruncatedError, match=f"tensor {name}: .* since been cut short"):
                model[name]


@pytest.mark.skipif(os.name == "nt", reason="there is no limit to lower on Windows")
def test_more_files_than_descriptors(tmp_path):
    paddleio.save(tmp_path, {f"w{i}": np.full(2, i) for i in range(400)}, durable=False)
    script = """if True:
        import resource, sys, paddleio
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        for arrays in (dict(paddleio.open(sys.argv[1])), paddleio.load(sys.argv[1])):
            print(sum(int(arrays[f"w{i}"][1] == i) for i in range(400)))
    """
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).split() == [b"400", b"400"]


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let a mapped file shrink")
def test_one_of_many_files_shrinks(tmp_path):
    paddleio.save(tmp_path, {f"w{i:02}": np.ones(10_000) for i in range(30)}, durable=False)
    with paddleio.open(tmp_path) as model:
        os.truncate(tmp_path / "w25", 100)
        for read in (model.read, model.__getitem__):
            with pytest.raises(paddleio.TruncatedError):
                read("w25")
