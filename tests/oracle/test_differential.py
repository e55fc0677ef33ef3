"""Small models exported by Paddle 1.8, 2.6 and 3.3 give the outputs that the same version gave."""

import subprocess
import sys

import pytest
from cases import DATA, cases
from differential import check
from real_programs import ROOT
from runnable import runnable

import paddleio
from paddleio._ir.normal import families
from paddleio._program import read_graph

EXPORTS = ROOT / "build" / "differential"
# Paddle-Lite's optimiser makes all but the last, which Paddle runs only on a GPU.
NEVER_EXPORTED = {
    *(f"fusion_elementwise_{name}_activation" for name in "add sub mul div max min pow".split()),
    *"calib calib_once calib_inplace io_copy_once layout_once".split(),
    "fc",
    "sync_batch_norm",
}

# A case that Paddle fails on leaves a log in its folder, and fails its own test.
subprocess.run([sys.executable, ROOT / "tests" / "oracle" / "exports"], check=False)
CASES = sorted(folder.relative_to(EXPORTS).as_posix() for folder in EXPORTS.glob("*/*/*"))


@pytest.mark.parametrize("case", CASES)
def test_matches_paddle(case):
    check(EXPORTS / case)


def test_every_lowered_operator_has_a_case():
    programs = [[path] for name in ("model.pdmodel", "model.json") for path in EXPORTS.glob(f"*/*/*/{name}")]
    programs += [case.paths for case in (*cases("paddle", "model"), *cases("lite", "lite"))]
    programs += [case.paths for case in runnable(DATA, "lite_int8/*")]
    covered = set()
    for paths in programs:
        with paddleio.open(*paths) as model:
            graph = read_graph(model._contents.program, model._contents.index)
            covered.update(op.type for op in graph.main.walk())
    assert sorted(set(families()) - covered - NEVER_EXPORTED) == []
