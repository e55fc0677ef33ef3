"""Each operator case, with all its operators decomposed, gives its stored answers in ONNX Runtime and in Paddle 2.6."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from decomposed import check_in_onnx_runtime, decomposed, has_least, write_for_paddle
from differential import Export
from packed_cases import packed, unpack
from real_programs import python_of

from paddleio._program.protobuf.kernels import has_kernel

TARGETS = {"few": has_least, "many": has_kernel}
EMPTY = "Paddle cannot broadcast a tensor with no elements"
BEYOND = {
    "control/array_to_tensor_index": "Paddle 2.6 leaves the output OutIndex unset",
    "detection/distribute_fpn_proposals": EMPTY,
    "detection/matrix_nms": EMPTY,
    "detection/matrix_nms_empty": EMPTY,
    "further_maths/maths_of_empty_tensors": EMPTY,
    "recurrent/ctc_align": "lod_reset refuses the one row that stands for no result",
}
RUNS = [(target, case) for target in TARGETS for case in packed()]
IN_PADDLE = [(target, case) for target, case in RUNS if case.partition("/")[2] not in BEYOND]


def folder_of(root, target, case):
    return root / f"{target}-{case.replace('/', '-')}"


@pytest.mark.parametrize(("target", "case"), RUNS)
def test_in_onnx_runtime(target, case, tmp_path):
    export = Export(unpack(case, tmp_path))
    check_in_onnx_runtime(export, decomposed(export, TARGETS[target])[0])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("decomposed")
    for target, case in IN_PADDLE:
        export = Export(unpack(case, folder_of(root, target, case)))
        (folder := folder_of(root, target, case) / "new").mkdir()
        write_for_paddle(decomposed(export, TARGETS[target])[0], folder)
        np.savez(folder / "inputs.npz", *export.inputs.values())
        (folder / "inputs.json").write_text(json.dumps([list(export.inputs), export.run.get("input_lod", {})]))
    worker = [python_of("paddle2"), Path(__file__).with_name("pdmodel_worker.py"), "executor"]
    subprocess.run([*worker, *root.glob("*/new")], env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True)
    return root


@pytest.mark.parametrize(("target", "case"), IN_PADDLE)
def test_in_paddle(results, target, case):
    folder = folder_of(results, target, case)
    assert (folder / "new/executor.npz").exists(), (folder / "new/executor.log").read_text(errors="replace")[-3000:]
    with np.load(folder / "new/executor.npz") as found:
        Export(folder).compare("Paddle 2.6", list(found.values()))
