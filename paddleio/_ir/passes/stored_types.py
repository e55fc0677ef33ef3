"""Weights stored in another floating type than the program computes in. Paddle runs that only with a cast between."""

from __future__ import annotations

from ..._dtypes import VarType
from ..editor import Editor
from ..graph import Graph, Op
from ..names import copy_of, rename_reads


def is_int8_of_onednn(op: Op) -> bool:
    return (op.attrs | op.notes).get("mkldnn_data_type") == "int8"


def _is_quantised(op: Op) -> bool:
    """Paddle looks for the weights of such an operator among the stored ones."""
    return op.type.startswith(("quantize_linear", "dequantize_linear", "fake_")) or is_int8_of_onednn(op)


def with_weights_as(graph: Graph, floating: VarType) -> Graph:
    """Of a graph that is ready to be written, in which an operator may update a weight."""
    e = Editor(graph := copy_of(graph))
    ops, computed = list(graph.main.walk()), dict[str, str]()
    feeds, others = ([op for op in graph.main.ops if (op.type == "feed") is wanted] for wanted in (True, False))
    for name, entry in graph.weights.items():
        var, stored = graph.main.vars.get(name), entry.converted(floating)
        if var is None or var.kind is not VarType.DENSE_TENSOR or any(map(_is_quantised, var.uses)):
            continue
        graph.weights[name] = stored
        if var.data_type is None or stored.code is var.data_type:
            continue
        if all(op.type == "cast" for op in var.uses):
            for op in var.uses:
                op.attrs["in_dtype"] = int(stored.code)
        else:
            computed[name] = e.fresh(f"{name}.cast", var)
            types = {"in_dtype": int(stored.code), "out_dtype": int(var.data_type)}
            feeds.append(Op("cast", {"X": [name]}, {"Out": [computed[name]]}, types))
        var.data_type = stored.code
    for op in ops:
        rename_reads(op, computed)
        op.outputs = {slot: [computed.get(name, name) for name in given] for slot, given in op.outputs.items()}
    graph.main.ops = feeds + others
    return graph
