"""Operators that only Paddle 3 has. The reader keeps each as it found it, and it goes back the same."""

from __future__ import annotations

from ...._ir.graph import Op
from ..reading.document import Node
from .writer import ABSENT, Value, Writer, vector_type


def is_kept(op: Op) -> bool:
    return isinstance(op.notes.get("node"), Node) and not op.blocks


def write(w: Writer, op: Op) -> None:
    node: Node = op.notes["node"]
    operands = [_operand(w, op, node, position) for position in range(len(node.inputs))]
    made = [op.outputs[str(position)] for position in range(len(node.outputs))]
    types = [result["TT"] for result in node.stored["O"]]
    for position, value in enumerate(node.outputs):
        if value.is_read:  # the edits may have changed its sizes
            found = list(map(w.type_of, made[position]))
            types[position] = found[0] if value.items is None else vector_type(found)
    flags = next((item["AT"]["D"] for item in node.stored.get("OA", ()) if item["N"] == "stop_gradient"), ())
    learns = None if not all(flag["D"] for flag in flags) else False
    results = w.emit(node.stored["#"], operands, types, learns=learns)
    w.ops[-1]["A"] = node.stored.get("A", [])
    for names, result in zip(made, results, strict=True):
        w.bind_all(names, result)


def _operand(w: Writer, op: Op, node: Node, position: int) -> Value:
    if (given := node.inputs[position]) is None:
        return ABSENT
    values = list(map(w.read, op.inputs[str(position)]))
    if given.root is node.changed:  # others may still read what it would overwrite
        values = [w.emit("assign", [value], [value.type])[0] for value in values]
    return values[0] if given.items is None else w.combine(values)
