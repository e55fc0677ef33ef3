import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest
from cases import Case

import paddleio

PACKAGE = Path(paddleio.__file__).parent

# Lowest first.
LAYERS = [
    "_addresses _errors _dtypes _core",
    "_bytes",
    "_tensor",
    "_ir",
    "_program",
    "_onnx _formats",
    "_model _opening _saving",
    "_running _converting",
    "_verifying _lite",
    "lite cuv dask _cli",
]


def imports_between_parts():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module.partition(".")[0]] if node.module else [alias.name for alias in node.names]
                graph.setdefault(parts[0], set()).update(set(names) - {parts[0]})
    return graph


def test_imports_point_one_way():
    graph, reached = imports_between_parts(), {}
    for part in graphlib.TopologicalSorter(graph).static_order():
        reached[part] = {part}.union(*(reached[used] for used in graph.get(part, ())))
    level = {part: number for number, layer in enumerate(LAYERS) for part in layer.split()}
    assert [(part, used) for part in level for used in reached[part] if level.get(used, 0) > level[part]] == []


@pytest.mark.parametrize(
    ("job", "allowed"),
    [
        ("pass", set()),
        (f"paddleio.load({str(Case('paddle/v3_convnet').folder)!r}, dtype='float16')", set()),
        (f"paddleio.Predictor({str(Case('paddle/v2_convnet').folder)!r})", {"onnxruntime", "google.protobuf"}),
    ],
    ids=["import", "load", "Predictor"],
)
def test_heavy_packages_are_imported_only_when_needed(job, allowed):
    script = f"import sys, paddleio\n{job}\nprint(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"onnx", "onnxruntime", "google.protobuf", "ml_dtypes", "flatbuffers", "fsspec", "dask", "tqdm", "torch"}
    assert imported & heavy == allowed
