"""Programs, written as `.pdmodel`, give in Paddle 2.6.2 and OpenVINO what their own Paddle gave, and suit Lite."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cases import DATA
from differential import difference
from real_programs import ROOT, python_of, run_in
from small_programs import BACKWARD_SLICES, REFUSED_HALVES

import paddleio
from paddleio._ir.graph import AttrType
from paddleio._ir.schemas import SCHEMAS
from paddleio._program import read_graph
from paddleio._program.protobuf.for_paddle import for_paddle_2

HERE = Path(__file__).parent
EXPORTS, OWN_EXPORTS = ROOT / "build" / "differential" / "3.3", ROOT / "build" / "json_cases"
OLD_EXPORTS, OPTIMISED = EXPORTS.with_name("1.8"), ", optimised"
PUBLIC = ROOT.parent / "shared" / "corpus" / "public"
VARIABLES = {**os.environ, "CI": "true", "OMP_NUM_THREADS": "1"}

subprocess.run([sys.executable, HERE / "exports", "--version", "3.3", "--version", "1.8"], check=False)
subprocess.run([python_of("paddle3"), HERE / "json_cases.py", OWN_EXPORTS], env=VARIABLES, check=True)

MODELS = {
    folder.name: folder
    for folder in sorted((*DATA.glob("paddle/v3_*"), *PUBLIC.glob("ppocr_v5_*"), *EXPORTS.glob("networks/*")))
    if (folder / "run.npz").exists()
}
CASES = MODELS | {
    f"{folder.parent.name}-{folder.name}": folder
    for folder in sorted((*EXPORTS.glob("*/*"), *OWN_EXPORTS.iterdir()))
    if folder not in MODELS.values()
}
JSON_CASES = [folder for folder in CASES.values() if not any(folder.glob("*.pdmodel"))]
PUBLISHED = "humanseg_v2_lite lite_ppocr_cls ppocr_cls ppocr_v4_det ppocr_v4_rec slanet_plus".split()
MODELS |= {name: PUBLIC / name for name in PUBLISHED if (PUBLIC / name).exists()}
MODELS |= {f"{name}{OPTIMISED}": folder for name, folder in MODELS.items()}
CASES |= MODELS
OLD_CASES = {f"1.8-{folder.parent.name}-{folder.name}": folder for folder in sorted(OLD_EXPORTS.glob("*/*"))}
# What each program lacks, whoever writes the model.
EMPTY = {"further_maths-maths_of_empty_tensors": "arithmetic on empty tensors"}
BEYOND = {
    "executor": {
        **EMPTY,
        "1.8-control-array_to_tensor_index": "the output OutIndex",
    },
    "predictor": {
        **EMPTY,
        "v3_mixed_dtypes": "float16 and bfloat16 weights together",
        "further_maths-narrow_integers": "int16 inputs",
    },
    "openvino": {"v3_lstm_gru": "GRU", "greedy_decoder": "joining a tensor array along axis 1"},
    "lite": {"v3_mixed_dtypes": "bfloat16", "slanet_plus": "set_value"},
}


def names_for(engine):
    names = {"executor": CASES | OLD_CASES, "predictor": CASES}.get(engine, MODELS)
    return [name for name in names if name.removesuffix(OPTIMISED) not in BEYOND[engine]]


def expected_of(folder):
    assert not (folder / "error.log").exists(), (folder / "error.log").read_text(errors="replace")[-3000:]
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def open_case(folder):
    return paddleio.open(*(folder / name for name in expected_of(folder)["open"]))


def write_case(source, target):
    run = expected_of(source)["run"]
    target.mkdir()
    with open_case(source) as model, np.load(source / run["file"]) as arrays:
        paddleio.convert(model, target / "model.pdmodel", optimize=target.name.endswith(OPTIMISED), durable=False)
        np.savez(target / "inputs.npz", *(arrays[f"in_{index}"] for index in range(len(run["inputs"]))))
    (target / "inputs.json").write_text(json.dumps([run["inputs"], run.get("input_lod", {})]))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("pdmodel")
    for name, source in (CASES | OLD_CASES).items():
        try:
            write_case(source, root / name)
        except (paddleio.PaddleIOError, AssertionError) as error:  # it fails its own tests only
            (root / f"{name}.log").write_text(str(error))
    workers = []
    for engine in BEYOND:
        folders = [root / name for name in names_for(engine) if not (root / f"{name}.log").exists()]
        python = python_of("paddle1" if engine == "lite" else "paddle2")
        workers.append(subprocess.Popen([python, HERE / "pdmodel_worker.py", engine, *folders], env=VARIABLES))
    assert [worker.wait() for worker in workers] == [0] * len(workers)
    return root


def outputs_of(results, name, engine):
    refusal, folder = results / f"{name}.log", results / name
    assert not refusal.exists(), refusal.read_text()
    assert (folder / f"{engine}.npz").exists(), (folder / f"{engine}.log").read_text(errors="replace")[-3000:]
    with np.load(folder / f"{engine}.npz") as arrays:
        return list(arrays.values())


@pytest.mark.parametrize(
    ("engine", "name"), [(engine, name) for engine in BEYOND if engine != "lite" for name in names_for(engine)]
)
def test_outputs_are_those_of_the_source(results, engine, name):
    source = (CASES | OLD_CASES)[name]
    found, run = outputs_of(results, name, engine), expected_of(source)["run"]
    assert len(found) == run["n_outputs"]
    with np.load(source / run["file"]) as expected:
        if name in OLD_CASES:  # its reductions gave a vector, where those of Paddle 2.6 give a number
            found = [np.atleast_1d(y) if expected[f"out_{at}"].ndim else y for at, y in enumerate(found)]
        faults = {index: difference(output, expected[f"out_{index}"]) for index, output in enumerate(found)}
    assert {index: fault for index, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("engine", ["executor", "predictor"])
def test_slices_and_halves_of_paddle_3(tmp_path, engine):
    cases = {name: build(tmp_path / "sources" / name) for name, build in (BACKWARD_SLICES | REFUSED_HALVES).items()}
    for name in cases:
        write_case(tmp_path / "sources" / name, tmp_path / name)
    worker = [python_of("paddle2"), HERE / "pdmodel_worker.py", engine]
    subprocess.run([*worker, *(tmp_path / name for name in cases)], env=VARIABLES, check=True)
    for name, case in cases.items():
        np.testing.assert_array_equal(*outputs_of(tmp_path, name, engine), *case.outputs, name, strict=True)


@pytest.mark.parametrize("name", names_for("lite"))
def test_paddle_lite_converts_it(results, name):
    outputs_of(results, name, "lite")
    with paddleio.open(results / name / "converted.nb") as converted:
        assert bool(converted) == (results / name / "model.pdiparams").exists()


def test_slots_and_attribute_types_are_those_of_paddle_2():
    script = """
        import json
        from paddle.base import core, framework
        print(json.dumps({
            name: {
                "slots": {slot.name: slot.dispensable for slot in (*proto.inputs, *proto.outputs)},
                "attrs": {**dict.fromkeys(core.get_op_extra_attrs(name)), **{a.name: a.type for a in proto.attrs}},
            }
            for name, proto in framework.OpProtoHolder.instance().op_proto_map.items()
        }))
    """
    protos = json.loads(run_in("paddle2", script))
    for name in ("all", "any", "amax", "amin"):  # declared as LONGS, but Paddle takes INTS and Paddle-Lite needs them
        protos[f"reduce_{name}"]["attrs"]["dim"] = AttrType.INTS
    faults = set()
    for folder in JSON_CASES:
        if (folder / "error.log").exists():  # Paddle failed to export it, which its own tests report
            continue
        with open_case(folder) as model:
            graph = for_paddle_2(read_graph(model._contents.program, model._contents.index))
        for op in graph.main.walk():
            slots, attrs = protos[op.type]["slots"], protos[op.type]["attrs"]
            given = {*op.inputs, *op.outputs}
            required = {slot for slot, is_optional in slots.items() if not is_optional}
            faults.update(f"{op.type} slot {slot}" for slot in (given - slots.keys()) | (required - given))
            stated = SCHEMAS[op.type].attrs if op.type in SCHEMAS else {}  # some only for Paddle-Lite, as swish's beta
            faults.update(f"{op.type} attribute {name}" for name in op.attrs.keys() - attrs.keys() - stated.keys())
            for name, attr_type in op.attr_types.items():
                if name in op.attrs and (attrs.get(name) not in (None, attr_type) and "VAR" not in attr_type.name):
                    faults.add(f"{op.type} attribute {name} {attr_type.name}")
    assert sorted(faults) == []
