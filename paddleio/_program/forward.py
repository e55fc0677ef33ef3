"""The forward pass of a training program, set to inference."""

from __future__ import annotations

import json
import re
from collections.abc import Container
from typing import Any

from .._bytes.storage import MemoryStorage
from .declarations import ProgramFile
from .reading import read_graph, read_program

_TRAINING_ROLES = 0x1 | 0x2 | 0x10  # of op_role: the backward pass, the optimiser, the learning rate


def forward_part(program: ProgramFile, saved: Container[str]) -> ProgramFile:
    """It has no outputs. Counters and statistics that it updates, and that were not `saved`, become inputs."""
    data = _of_json(program) if program.form == "JSON" else _of_protobuf(program, saved)
    return read_program(MemoryStorage(data, program.name))


def _of_protobuf(program: ProgramFile, saved: Container[str]) -> bytes:
    from .._ir.graph import Op
    from .._ir.names import set_to_inference
    from .._ir.normal.sweeping import drop_unnamed
    from .protobuf.writer import encode_program

    graph = read_graph(program, {})
    main = graph.main
    main.ops = [op for op in main.ops if type(role := op.attrs.get("op_role")) is not int or not role & _TRAINING_ROLES]
    set_to_inference(main)
    drop_unnamed(graph)
    written = {name for op in main.walk() for name in op.writes()}
    unsaved = [var for name, var in main.vars.items() if name not in saved and var.data_type is not None]
    fed = [var.name for var in unsaved if (var.name in written if var.persistable else var.name not in written)]
    for name in fed:
        main.vars[name].persistable, main.vars[name].stored = False, b""
    first = len(graph.inputs)
    main.ops[:0] = [Op("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": at}) for at, name in enumerate(fed, first)]
    return encode_program(graph)


def _of_json(program: ProgramFile) -> bytes:
    """Gradients read the masks and statistics that only training makes, so they go before anything is translated."""
    from .pir.declarations import damage_reported, is_stored, ops_in, parse

    document = parse(program.data, program.name)
    with damage_reported(program.name):
        block = document["program"]["regions"][0]["blocks"][0]
        kept, gradients, read = [], set[int](), set[int]()
        for op in block["ops"]:
            inner = [op, *ops_in(op)]
            operands = {value["%"] for each in inner for value in each.get("I", ())}
            if operands & gradients or any(re.search(r"_grad_?$", each["#"]) for each in inner):
                gradients |= _results(op)
                continue
            kept.append(op)
            read |= operands
            for attribute in (attribute for each in inner if each["#"] != "p" for attribute in each.get("A", ())):
                if attribute["N"] == "is_test":
                    attribute["AT"]["D"] = True
        block["ops"] = [op for op in kept if _results(op) & read or op["#"] not in ("p", "1.data") or not is_stored(op)]
    return json.dumps(document, separators=(",", ":")).encode()


def _results(op: Any) -> set[int]:
    return {value["%"] for value in (op["O"] if isinstance(op["O"], list) else [op["O"]])}
