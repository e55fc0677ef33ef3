"""Imports point down the tables of docs/architecture.md, which place every part."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cases import Case

import paddleio

PACKAGE = Path(paddleio.__file__).parent
PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
MODULES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imports_of(module):
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                choices = [(*base, alias.name), (*base, alias.name, "__init__"), base, (*base, "__init__")]
                yield ("_core",) if "_core" in choices[0] else next(filter(MODULES.__contains__, choices))


def floors_under(heading):
    """The number of each part's row, counted from the bottom."""
    table = re.search(r"(?m)(^\|.*\n)+", PAGE.partition(f"## {heading}\n")[2])[0]
    rows = [re.findall(r"`([\w.]+)/?`", line.split("|")[1]) for line in table.splitlines()[2:]]
    return {part.removesuffix(".pyx"): floor for floor, row in enumerate(reversed(rows)) for part in row}


@pytest.mark.parametrize(("heading", "folder"), [("The floors", ()), ("Inside the IR", ("_ir",))])
def test_each_part_has_a_floor_and_imports_point_down(heading, folder):
    floors, depth = floors_under(heading), len(folder)
    inside = [module for module in MODULES if module[:depth] == folder and module[depth] != "__init__"]
    assert {module[depth] for module in inside} == floors.keys() - {"_core", "_bindings"}
    upward = [
        (module, used)
        for module in inside
        for used in imports_of(module)
        if used in inside and floors[used[depth]] > floors[module[depth]]
    ]
    assert upward == []


def test_no_import_closes_a_cycle():
    graph = {module: set(imports_of(module)) for module in MODULES if module != ("__init__",)}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def test_the_page_names_every_folder():
    folders = {part for module in MODULES for part in module[:-1]}
    assert [folder for folder in sorted(folders) if not re.search(rf"[`/]{folder}/", PAGE)] == []


@pytest.mark.parametrize(
    ("job", "allowed"),
    [
        ("pass", set()),
        (f"paddleio.load({str(Case('paddle/v3_convnet').folder)!r}, dtype='float16')", set()),
        (f"paddleio.Predictor({str(Case('paddle/v2_convnet').folder)!r})", {"onnxruntime"}),
    ],
    ids=["import", "load", "Predictor"],
)
def test_heavy_packages_are_imported_only_when_needed(job, allowed):
    script = f"import sys, paddleio\n{job}\nprint(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"onnx", "onnxruntime", "google.protobuf", "ml_dtypes", "flatbuffers", "fsspec", "dask", "tqdm", "torch"}
    assert imported & heavy == allowed
