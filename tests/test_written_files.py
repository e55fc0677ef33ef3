"""Pins what each writer produces. tests/data/written holds files of the first release, which must open for ever.

If a writer changes on purpose, run this file: it pins in tests/data/current whatever now differs from those files.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from cases import DATA, Case, digests

import paddleio

WRITTEN, CURRENT = DATA / "written", DATA / "current"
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
TARGETS = EXACT | QUANTISED | {"onnx/m.onnx": {}}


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
