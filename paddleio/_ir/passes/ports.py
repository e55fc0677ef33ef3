"""Changing where a program starts and ends: cutting it, and the names and shapes of its inputs and outputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ..._dtypes import VarType
from ..._errors import FormatError, listing, printable
from ..attributes import KERNEL_ATTRIBUTE
from ..editor import Names, assigned, copy_of, rename_reads, set_attrs, with_nested
from ..graph import Graph, Op, Var
from .from_lite import is_from_lite
from .renaming import rename_reused

_PORTS = ("feed", "fetch")


def _reads(op: Op) -> list[str]:
    return [name for each in with_nested(op, op.blocks) for name in each.reads()]


def _writes(op: Op) -> list[str]:
    return [name for each in with_nested(op, op.blocks) for name in assigned(each)]


def _check_known(graph: Graph, option: str, names: Iterable[str], known: Collection[str], what: str) -> None:
    if unknown := [str(name) for name in names if name not in known]:
        import difflib

        similar = difflib.get_close_matches(unknown[0], known) or list(known)
        raise FormatError(f"{option}: no {what} is called {listing(unknown)}; there are {listing(similar)}", graph.name)


def cut(
    graph: Graph,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    keep: Callable[[Op], bool] = lambda op: False,
) -> Graph:
    """A copy with only what leads from `inputs` to `outputs`, or to an operator to `keep`.

    Without `inputs`, the needed ones of its own remain.
    """
    graph = copy_of(graph)
    outputs = graph.outputs if outputs is None else outputs
    if not outputs:
        raise FormatError("the program has no outputs; name some with outputs", graph.name)
    rename_reused(graph, outputs)
    main, old_inputs = graph.main, graph.inputs
    body = [op for op in main.ops if op.type not in _PORTS]
    known = dict.fromkeys([*old_inputs, *(name for op in body for name in op.writes()), *graph.weights])
    tensors = [name for name in known if main.vars.get(name, Var(name)).kind is VarType.DENSE_TENSOR]
    for option, names in (("inputs", inputs or ()), ("outputs", outputs)):
        _check_known(graph, option, set(names).difference(graph.outputs), set(tensors), "tensor of the main block")
    if inputs and len(set(inputs)) < len(inputs):
        raise ValueError("inputs names a variable twice")

    new_inputs = [name for name in inputs or () if name not in old_inputs]
    ops, needed = _needed(graph, body, set(new_inputs), outputs, keep)
    fed = [name for name in old_inputs if name in needed] if inputs is None else inputs
    if missing := [name for name in old_inputs if name in needed and name not in fed]:
        raise FormatError(f"the outputs also depend on {listing(missing)}; add that to inputs", graph.name)
    from_lite = is_from_lite(graph)
    for name in new_inputs:
        var, entry = main.vars.get(name, Var(name)), graph.weights.pop(name, None)
        var = Var(name, entry.code, entry.shape) if entry else replace(var, shape=None) if from_lite else var
        main.vars[name] = replace(var, stored=b"", persistable=False)
    _set_ports(graph, fed, ops, outputs)
    for op in main.walk():  # as Paddle does when it saves part of a training program
        if not op.attrs.get("is_test", True):
            set_attrs(op, is_test=True)
    drop_unused(graph)
    return graph


def _needed(
    graph: Graph, ops: list[Op], given: set[str], outputs: Sequence[str], keep: Callable[[Op], bool]
) -> tuple[list[Op], set[str]]:
    """The operators that `outputs` depend on once the last values of `given` are fed, and the names that they read."""
    needed, kept, names = set(outputs), [], Names(graph)
    superseded: set[str] = set()  # from here back, these names mean an earlier value than the one that is fed
    for op in reversed(ops):
        written = set(_writes(op))
        superseded |= written & given
        if needed.isdisjoint(written - given) and not any(map(keep, with_nested(op, op.blocks))):
            continue
        if clash := sorted(superseded.intersection(_reads(op)) or (written & given if op.blocks else ())):
            problem = f"{clash[0]} cannot be an input, since {op.type} uses another of its values; cut elsewhere"
            raise FormatError(problem, graph.name)
        for results in op.outputs.values():
            for at, name in enumerate(results):
                if name in given:
                    results[at] = names.fresh(graph.main, f"{name}.unused", graph.main.vars.get(name))
        kept.append(op)
        needed.update(_reads(op))
    return kept[::-1], needed


def _set_ports(graph: Graph, inputs: Sequence[str], body: list[Op], outputs: Sequence[str]) -> None:
    def port(op_type: str, source: str, result: str, column: int) -> Op:
        kept = {name: value for name, value in marks.get(op_type, {}).items() if name == KERNEL_ATTRIBUTE}
        return Op(op_type, {"X": [source]}, {"Out": [result]}, {**kept, "col": column})

    marks = {op.type: op.attrs for op in graph.main.ops if op.type in _PORTS}
    feeds = [port("feed", "feed", name, column) for column, name in enumerate(inputs)]
    fetches = [port("fetch", name, "fetch", column) for column, name in enumerate(outputs)]
    graph.main.ops = [*feeds, *body, *fetches]


def drop_unused(graph: Graph) -> None:
    """Remove the weights and declarations that no operator names."""
    named = {name for op in graph.main.walk() for name in (*op.reads(), *op.writes())}
    graph.weights = {name: entry for name, entry in graph.weights.items() if name in named}
    for block in graph.blocks():
        block.vars = {name: var for name, var in block.vars.items() if name in named}


def with_input_shapes(graph: Graph, shapes: Mapping[str, Sequence[int | None]]) -> Graph:
    graph = copy_of(graph)
    if unknown := [name for name in shapes if name not in graph.inputs]:
        problem = f"input_shapes names {listing(unknown)}, but the inputs are {listing(graph.inputs)}"
        raise FormatError(problem, graph.name)
    stale = False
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
    table, after = dict(rename), {name for name in ports if name not in rename} | set(_PORTS)
    for old, new in rename.items():
        if not (isinstance(new, str) and new):
            raise ValueError(f"rename maps names to names; got {old!r}: {new!r}")
        if new in after or (new in graph.weights and new not in rename):
            raise ValueError(printable(f"rename: {old} cannot be called {new}, since that name is taken"))
        after.add(new)
    names, declared = Names(graph), graph.variables()
    for new in rename.values():
        if new in declared and new not in table:  # an inner variable makes way
            table[new] = names.fresh(graph.main, new)
            del graph.main.vars[table[new]]
    for op in graph.main.walk():
        rename_reads(op, table)
        op.outputs = {slot: [table.get(name, name) for name in results] for slot, results in op.outputs.items()}
    for block in graph.blocks():
        renamed = (replace(var, name=table.get(name, name)) for name, var in block.vars.items())
        block.vars = {var.name: var for var in renamed}
    graph.weights = {table.get(name, name): entry for name, entry in graph.weights.items()}
    return graph
