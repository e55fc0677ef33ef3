"""Weights stored in another floating type than the program computes in. Paddle runs that only with a cast between."""

from __future__ import annotations

from dataclasses import replace

from ..._dtypes import VarType
from ..graph import Graph, Op
from ..names import Names, copy_of, rename_reads, set_attrs


def _is_quantised(op: Op) -> bool:
    """Paddle looks for the weights of such an operator among the stored ones."""
    is_marker = op.type.startswith(("quantize_linear", "dequantize_linear", "fake_"))
    return is_marker or op.attrs.get("mkldnn_data_type") == "int8"


def with_weights_as(graph: Graph, floating: VarType) -> Graph:
    graph = copy_of(graph)
    names, ops = Names(graph), list(graph.main.walk())
    readers: dict[str, list[Op]] = {}
    for op in ops:
        for name in op.reads():
            readers.setdefault(name, []).append(op)
    computed: dict[str, str] = {}
    casts = []
    for name, entry in graph.weights.items():
        stored, users = entry.converted(floating), readers.get(name, [])
        var = graph.main.vars.get(name)
        if var is None or var.kind is not VarType.DENSE_TENSOR or any(map(_is_quantised, users)):
            continue
        graph.weights[name] = stored
        if var.data_type is None or stored.code is var.data_type:
            continue
        graph.main.vars[name] = replace(var, data_type=stored.code)
        if all(op.type == "cast" for op in users):
            for op in users:
                set_attrs(op, in_dtype=int(stored.code))
        else:
            computed[name] = names.fresh(graph.main, f"{name}.cast", var)
            types = {"in_dtype": int(stored.code), "out_dtype": int(var.data_type)}
            casts.append(Op("cast", {"X": [name]}, {"Out": [computed[name]]}, types))
    for op in ops:
        rename_reads(op, computed)
        op.outputs = {slot: [computed.get(name, name) for name in given] for slot, given in op.outputs.items()}
    feeds = [op for op in graph.main.ops if op.type == "feed"]
    graph.main.ops = [*feeds, *casts, *(op for op in graph.main.ops if op.type != "feed")]
    return graph
