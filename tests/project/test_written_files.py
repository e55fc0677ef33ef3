"""Pins what each writer produces. tests/data/written and pickled are of the first release, and must open for ever.

If a writer changes on purpose, run this file: it pins in tests/data/current whatever now differs from those files.
"""

import hashlib
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from cases import DATA, Case, digests

import paddleio

WRITTEN, CURRENT = DATA / "written", DATA / "current"
PICKLED = DATA / "pickled"
FIRST_RELEASE = "f8935f108b1f729eef68c30e5a2bccf04c6d074e7e436887ad8d635b408fcde5"  # of both folders
SOURCE = Case("paddle/v3_json_version1")
QUANTISED = {"8-bit/params": {"quantize_fold": 4}, "nb-int8/m.nb": {"quantize": "int8"}}
EXACT = {
    "combined/m.json": {},
    "aligned/m.json": {"align": 64},
    "separate/": {},
    "pdparams/m.pdparams": {},
    "pdparams-shards/m.pdparams": {"max_shard_size": 100},
    "safetensors/m.safetensors": {},
    "safetensors-shards/m.safetensors": {"max_shard_size": 100},
    "npz/m.npz": {},
    "pdmodel/m.pdmodel": {},
    "nb/m.nb": {"optimize": False},
    "nb-arm/m.nb": {"optimize": False, "targets": "arm"},
}
TARGETS = EXACT | QUANTISED | {"onnx/m.onnx": {}, "json/m.json": {"rename": {"fetch_name_0": "y"}}}


def write_all(folder):
    for target, options in TARGETS.items():
        paddleio.convert(SOURCE.folder, f"{folder}/{target}", **options)
    for name, text in (("archive.bin", False), ("archive.txt", True)):
        paddleio.cuv.save(folder / "cuv" / name, paddleio.load(SOURCE.folder).values(), text=text)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_writers_produce_the_pinned_bytes(tmp_path):
    write_all(tmp_path)
    assert files_in(tmp_path) == files_in(WRITTEN) | files_in(CURRENT)


def test_the_files_of_the_first_release_are_as_it_wrote_them():
    files = files_in(WRITTEN) | {f"pickled/{name}": data for name, data in files_in(PICKLED).items()}
    listed = "".join(f"{hashlib.sha256(files[name]).hexdigest()} {name}\n" for name in sorted(files))
    assert hashlib.sha256(listed.encode()).hexdigest() == FIRST_RELEASE, "restore them from git: they never change"


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_of_the_first_release_open(protocol):
    found = pickle.loads((PICKLED / f"objects-{protocol}.pickle").read_bytes())
    values = np.arange(6, dtype="f4").reshape(3, 2)
    dense, rows, info = found["dense"], found["rows"], found["info"]
    assert paddleio.dumps(dense) == paddleio.dumps(paddleio.DenseTensor(values, [[0, 1, 3]]))
    assert paddleio.dumps(rows) == paddleio.dumps(paddleio.SelectedRows([4, 0, 2], 5, values))
    assert found["type"] is paddleio.VarType.BF16
    assert found["desc"] == paddleio.TensorDesc(paddleio.VarType.FP32, (2, 3))
    with paddleio.open(WRITTEN / "combined") as model:
        assert repr(info) == repr(model.info("conv2d_0.w_0")) and found["variable"] == model.program.inputs[0]
    with paddleio.open(Case("paddle/v2_vocab").folder) as model:
        assert found["vocabs"] == model.extras and set(map(type, found["vocabs"].values())) == {paddleio._tensor.Vocab}
    assert found["placeholder"].name == "argparse.Namespace"
    for error, name in zip(found["errors"], ["FormatError", "TruncatedError", "UnsupportedError"], strict=True):
        assert (type(error), str(error)) == (getattr(paddleio, name), "m, tensor w, byte 3: bad")


def test_a_pickled_model_of_the_first_release_opens(tmp_path, monkeypatch):
    """It holds a path and a fingerprint of the files' names, sizes and times."""
    for path in Path(shutil.copytree(WRITTEN / "combined", tmp_path / "combined")).iterdir():
        os.utime(path, (1_700_000_000, 1_700_000_000))
    monkeypatch.chdir(tmp_path)
    with pickle.loads((PICKLED / "model.pickle").read_bytes()) as model:
        assert digests(model) == SOURCE.tensors


@pytest.mark.parametrize("target", EXACT)
def test_pinned_files_open_to_paddles_values(target):
    assert digests(paddleio.load(WRITTEN / target.partition("/")[0])) == SOURCE.tensors


@pytest.mark.parametrize("name", ["archive.bin", "archive.txt"])
def test_pinned_cuv_archives(name):
    arrays = paddleio.cuv.load(WRITTEN / "cuv" / name, "float32")
    assert digests(dict(zip(sorted(SOURCE.tensors), arrays, strict=True))) == SOURCE.tensors


@pytest.mark.parametrize(
    ("folder", "tolerance"), [("pdmodel", 1e-5), ("nb", 1e-5), ("onnx", 1e-5), ("nb-int8", 0.05), ("8-bit", 0.05)]
)
def test_pinned_models_give_paddles_outputs(folder, tolerance):
    with np.load(SOURCE.folder / "run.npz") as stored:
        feeds = {name: stored[f"in_{i}"] for i, name in enumerate(SOURCE.expected["run"]["inputs"])}
        if folder == "onnx":
            outputs = onnxruntime.InferenceSession(WRITTEN / "onnx/m.onnx").run(None, feeds)
        else:
            outputs = paddleio.Predictor(WRITTEN / folder, quantization_fold="auto").run(feeds)
        np.testing.assert_allclose(outputs[0], stored["out_0"], atol=tolerance)


if __name__ == "__main__":
    shutil.rmtree(CURRENT, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_all(Path(scratch))
        for name, data in files_in(Path(scratch)).items() - files_in(WRITTEN).items():
            (CURRENT / name).parent.mkdir(parents=True, exist_ok=True)
            (CURRENT / name).write_bytes(data)
