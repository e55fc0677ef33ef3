"""Changing where a program starts and ends: cutting it, and the names and shapes of its inputs and outputs."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..._dtypes import VarType
from ..._errors import FormatError, listing, printable
from ..graph import Block, Graph, Op, Var
from ..names import Names, assigned, copy_of, rename_in, set_to_inference
from ..normal.checking import PORTS
from ..normal.flattening import flatten
from ..normal.structuring import structure
from ..normal.sweeping import drop_unnamed, drop_unused


def _check_known(graph: Graph, option: str, names: Iterable[str], known: Collection[str], what: str) -> None:
    if unknown := [str(name) for name in names if name not in known]:
        import difflib

        similar = difflib.get_close_matches(unknown[0], known) or list(known)
        raise FormatError(f"{option}: no {what} is called {listing(unknown)}; there are {listing(similar)}", graph.name)


def cut(graph: Graph, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> Graph:
    """A copy with only what leads from `inputs` to `outputs`.

    A name means the last value of its variable. Without `inputs`, the needed ones of its own remain.
    """
    graph, old_inputs = copy_of(graph), graph.inputs
    outputs = graph.outputs if outputs is None else outputs
    _check_cut(graph, inputs or (), outputs)
    for name in inputs or ():
        if name not in old_inputs:
            _feed_last_value(graph, name)
    _fetch(graph, outputs)
    structure(graph)
    drop_unused(graph, matters=lambda op: op.type == "fetch")
    body = Block([op for op in graph.main.ops if op.type != "feed"])
    needed = set(body.captures())
    fed = [name for name in old_inputs if name in needed] if inputs is None else inputs
    if missing := [name for name in old_inputs if name in needed and name not in fed]:
        raise FormatError(f"the outputs also depend on {listing(missing)}; add that to inputs", graph.name)
    graph.main.ops = _ports("feed", fed) + body.ops
    set_to_inference(graph.main)
    drop_unnamed(graph)
    return flatten(graph, in_place=True)


def with_outputs(graph: Graph, outputs: Sequence[str]) -> Graph:
    """The whole program, with all its inputs, fetching the last values of these variables."""
    _check_cut(graph, (), outputs)
    _fetch(graph := copy_of(graph), outputs)
    return graph


def _fetch(graph: Graph, outputs: Sequence[str]) -> None:
    graph.main.ops = [op for op in graph.main.ops if op.type != "fetch"] + _ports("fetch", outputs)


def _check_cut(graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if not outputs:
        raise FormatError("the program has no outputs; name some with outputs", graph.name)
    known = {*graph.weights, *(name for op in graph.main.ops if op.type != "fetch" for name in op.writes())}
    tensors = {name for name in known if graph.main.vars.get(name, Var(name)).kind is VarType.DENSE_TENSOR}
    for option, names in (("inputs", inputs), ("outputs", outputs)):
        _check_known(graph, option, set(names).difference(graph.outputs), tensors, "tensor of the main block")
    if len(set(inputs)) < len(inputs):
        raise ValueError("inputs names a variable twice")


def _feed_last_value(graph: Graph, name: str) -> None:
    main, entry = graph.main, graph.weights.pop(name, None)
    var = Var(name, entry.code, entry.shape) if entry else main.vars.get(name, Var(name))
    main.vars[name] = replace(var, stored=b"", persistable=False)
    after = max((at + 1 for at, op in enumerate(main.ops) if name in assigned(op)), default=0)
    main.ops[after:after] = _ports("feed", [name])


def _ports(op_type: str, names: Sequence[str]) -> list[Op]:
    ends = (("feed", name) if op_type == "feed" else (name, "fetch") for name in names)
    return [Op(op_type, {"X": [x]}, {"Out": [y]}, {"col": column}) for column, (x, y) in enumerate(ends)]


def with_input_shapes(graph: Graph, shapes: Mapping[str, Sequence[int | None]]) -> Graph:
    graph = copy_of(graph)
    if unknown := [name for name in shapes if name not in graph.inputs]:
        problem = f"input_shapes names {listing(unknown)}, but the inputs are {listing(graph.inputs)}"
        raise FormatError(problem, graph.name)
    stale = graph.is_declared = False
    for name, dims in shapes.items():
        var = graph.main.vars.get(name, Var(name))
        shape = tuple(-1 if dim is None else max(operator.index(dim), -1) for dim in dims)
        if var.shape and len(shape) != len(var.shape):
            problem = f"input {name} has {len(var.shape)} axes, but input_shapes gives it {len(shape)}"
            raise FormatError(problem, graph.name)
        stale |= any(old not in (-1, new) for old, new in zip(var.shape or (), shape, strict=False))
        graph.main.vars[name] = replace(var, shape=shape)
    fixed = {*graph.inputs, *graph.weights}
    for block in graph.blocks() if stale else ():  # the declared sizes followed from the old ones
        for name, var in block.vars.items():
            if var.shape and name not in fixed:
                block.vars[name] = replace(var, shape=(-1,) * len(var.shape))
    return graph


def with_port_names(graph: Graph, rename: Mapping[str, str]) -> Graph:
    graph = copy_of(graph)
    ports = dict.fromkeys([*graph.inputs, *graph.outputs])
    _check_known(graph, "rename", rename, ports, "input or output")
    table, after = dict(rename), {name for name in ports if name not in rename} | set(PORTS)
    for old, new in rename.items():
        if not (isinstance(new, str) and new):
            raise ValueError(f"rename maps names to names; got {old!r}: {new!r}")
        if new in after or (new in graph.weights and new != old):
            raise ValueError(printable(f"rename: {old} cannot be called {new}, since that name is taken"))
        after.add(new)
    names, declared = Names(graph), graph.variables()
    for old in graph.outputs:
        if old in graph.weights and table.get(old, old) != old:  # the weight keeps its name
            table[_fetch_a_copy(graph, old, names)] = table.pop(old)
    for new in rename.values():
        if new in declared and new not in table:  # an inner variable makes way
            table[new] = names.fresh(graph.main, new)
            del graph.main.vars[table[new]]
    rename_in(graph.main, table)
    for block in graph.blocks():
        renamed = (replace(var, name=table.get(name, name)) for name, var in block.vars.items())
        block.vars = {var.name: var for var in renamed}
    return graph


def _fetch_a_copy(graph: Graph, name: str, names: Names) -> str:
    copy, ops = names.fresh(graph.main, name, graph.main.vars.get(name)), graph.main.ops
    fetches = [op for op in ops if op.type == "fetch" and name in op.reads()]
    ops.insert(ops.index(fetches[0]), Op("assign", {"X": [name]}, {"Out": [copy]}))
    for op in fetches:
        op.inputs["X"] = [copy]
    return copy
