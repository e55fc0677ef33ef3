"""Our operator cases and networks, exported to ONNX and run in other runtimes. `make runtimes` installs those.

A runtime may fail to load an operator. It may give wrong numbers only where runtime_faults.py says why.
"""

from collections import Counter

import pytest
import respellings
from onnx_runtimes import RUNTIMES, Runtime, _difference
from packed_cases import packed, unpack
from real_programs import ROOT
from runnable import Runnable, runnable
from runtime_faults import FAULTS

# The ONNX graph hardly depends on which Paddle wrote a case, so the newest one that has it is enough.
CASES = {case.partition("/")[2]: case for case in sorted(packed())}
CLASSIFIERS = runnable(ROOT / "build" / "differential", "3.3/networks/*net*")  # too large for the archive
TAKE_EVERY_NETWORK = ("onnxruntime1.15", "openvino", "mnn")
LEAST_SHARE_EQUAL = {
    "onnxruntime1.15": 0.98,
    "openvino": 0.96,
    "mnn": 0.92,
    "opencv5": 0.93,
    "opencv4": 0.5,
    "ncnn": 0.3,
}


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    with Runtime(request.param) as started:
        yield started


@pytest.fixture(scope="module")
def outcomes(runtime, tmp_path_factory):
    cases = {name: Runnable(unpack(case, tmp_path_factory.mktemp("case"))) for name, case in CASES.items()}
    folder = tmp_path_factory.mktemp("job")
    return {name: runtime.outcomes(case, folder) for name, case in cases.items() if not case.lods}


def having(outcomes, *kinds):
    return {name: reason for name, outputs in outcomes.items() for kind, reason in outputs if kind in kinds}


def test_wrong_only_where_the_runtime_is_at_fault(runtime, outcomes):
    excused = " ".join(FAULTS[runtime.name].values()).split()
    assert {name: why for name, why in having(outcomes, "wrong").items() if name.split("/")[1] not in excused} == {}


def test_most_outputs_are_equal(runtime, outcomes):
    counts = Counter(kind for outputs in outcomes.values() for kind, _ in outputs)
    print(runtime.name, counts)
    assert not counts["refused"]
    assert counts["equal"] >= LEAST_SHARE_EQUAL[runtime.name] * counts.total()
    if runtime.name in TAKE_EVERY_NETWORK:
        assert not [name for name in having(outcomes, "rejected", "wrong") if name.startswith("networks/")]


def test_classifiers_are_equal(runtime, tmp_path):
    assert CLASSIFIERS
    assert having({case.name: runtime.outcomes(case, tmp_path) for case in CLASSIFIERS}, "rejected", "wrong") == {}


def test_respellings_are_right(runtime, tmp_path):
    """Each has to load in the runtime that needs it, and may be wrong in none. ncnn takes no free sizes."""
    faults = {}
    for name, case in respellings.CASES.items():
        if runtime.name == "ncnn" and case.free:
            continue
        _, feeds = case._replace(free=case.free and runtime.kind != "opencv").written(tmp_path / "m.onnx")
        found = runtime.run(tmp_path, feeds, ["y"])
        if not isinstance(found, str):
            faults[name] = _difference(found[0], case.expected)
        elif runtime.name == case.runtime:
            faults[name] = found
    assert {name: fault for name, fault in faults.items() if fault} == {}
