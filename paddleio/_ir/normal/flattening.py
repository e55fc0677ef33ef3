"""`if` and `loop` as Paddle 2 spells them, with blocks that assign outer variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._dtypes import VarType
from ..graph import OWN_TYPES, AttrType, Block, Graph, Op, Var, attr_type_of
from ..names import Names, copy_of, rename_in
from .numbering import is_array
from .sharing import copy_shared_arrays
from .sweeping import drop_unnamed

_SCOPES = Var("", kind=VarType.STEP_SCOPES)


def flatten(graph: Graph) -> Graph:
    """The inverse of `structure`, on a copy."""
    graph = copy_of(graph)
    if any(op.type in OWN_TYPES or op.type == "write_to_array" for op in graph.main.ops):
        copy_shared_arrays(graph)
        _name_arrays_alike(graph)
        spell_flow(graph)
        drop_unnamed(graph, graph.weights)
    return graph


def _name_arrays_alike(graph: Graph) -> None:
    """Each array takes the name of the one that it was made from, so that it changes in place."""
    declared, homes = graph.variables(), dict[str, str]()

    def inherit(name: str, *sources: str) -> None:
        found = {homes.get(source, source) for source in sources}
        if len(found) == 1 and name in declared and is_array(declared[name]):
            homes[name] = found.pop()

    def visit(block: Block) -> None:
        for op in block.ops:
            if op.type == "loop":
                for start, *names in zip(op.inputs["X"], op.blocks[0].arguments, op.writes(), strict=True):
                    for name in names:
                        inherit(name, start)
            for inner in op.blocks:
                visit(inner)
            if op.type == "if":
                for name, *sides in zip(op.writes(), *(inner.results for inner in op.blocks), strict=True):
                    inherit(name, *sides)
            elif op.type == "write_to_array":
                (name,), (old,) = op.outputs["Out"], op.inputs.pop("Array")
                homes[name] = homes.get(old, old)

    visit(graph.main)
    final = _unnumbered_arrays(graph) | {homes.get(name, name): name for name in graph.outputs}
    rename_in(graph.main, final | {name: final.get(home, home) for name, home in homes.items()})


def _unnumbered_arrays(graph: Graph) -> dict[str, str]:
    """New names. To join the items of `a1`, Paddle 2 overwrites the variables `a10`, `a11` and so on."""
    names, arrays = Names(graph), [(block, var) for block in graph.blocks() for var in block.vars.values()]
    arrays = [(block, var) for block, var in arrays if is_array(var) and var.name[-1:].isdigit()]
    return {var.name: names.fresh(block, f"{var.name}.items", var) for block, var in arrays}


def spell_flow(graph: Graph) -> None:
    """In place. The blocks may already assign outer variables, and a loop's result may have the name of its start."""
    if any(op.type in OWN_TYPES or op.blocks for op in graph.main.ops):
        _Speller(graph).spell(graph.main)
        _list_captures(graph.main)


class _Speller:
    def __init__(self, graph: Graph) -> None:
        self._names, self._declared = Names(graph), graph.variables()

    def _var(self, name: str) -> Var:
        return self._declared.get(name) or Var(name)

    def _fresh(self, block: Block, stem: str, like: Var) -> str:
        name = self._names.fresh(block, stem, like)
        self._declared[name] = block.vars[name]
        return name

    def _add(self, block: Block, op_type: str, x: str, like: Var, **attrs: Any) -> str:
        result = self._fresh(block, op_type, like)
        block.ops.append(_op(op_type, {"X": [x]}, {"Out": [result]}, **attrs))
        return result

    def _copy(self, block: Block, name: str) -> str:
        return self._add(block, "assign", name, self._var(name))

    def _assign_together(self, block: Block, sources: Sequence[str], targets: Sequence[str]) -> None:
        moves = {target: source for source, target in zip(sources, targets, strict=True) if source != target}
        moves = {target: self._copy(block, source) if source in moves else source for target, source in moves.items()}
        block.ops += [Op("assign", {"X": [source]}, {"Out": [target]}) for target, source in moves.items()]

    def spell(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        for op in ops:
            match op.type:
                case "if":
                    self._if(block, op)
                case "loop":
                    self._loop(block, op)
                case "undefined":
                    block.ops.append(_zeros(self._var(op.writes()[0])))
                case "snapshot":
                    self._assign_together(block, op.reads(), op.writes())
                case "write_back":
                    self._assign_together(block, op.inputs["X"], op.inputs["Target"])
                case "create_array":
                    pass  # its declaration is enough
                case _:
                    for inner in op.blocks:
                        self.spell(inner)
                    block.ops.append(op)

    def _if(self, block: Block, op: Op) -> None:
        """Each side assigns its own variables, among which `select_input` picks, since OpenVINO reads nothing else."""
        (condition,), (then_block, else_block) = op.inputs["Cond"], op.blocks
        if any(condition in inner.writes() for inner in op.walk()):
            condition = self._copy(block, condition)
        chosen = self._branch(block, condition, then_block, op.writes())
        if not (chosen or else_block.ops):
            return
        otherwise = self._add(block, "logical_not", condition, self._var(condition))
        others = self._branch(block, otherwise, else_block, op.writes())
        if selected := {y: xs for y, *xs in zip(op.writes(), others, chosen, strict=True) if y not in xs}:
            types = {"in_dtype": int(VarType.BOOL), "out_dtype": int(VarType.INT32)}
            mask = self._add(block, "cast", condition, replace(self._var(condition), data_type=VarType.INT32), **types)
            block.ops += [Op("select_input", {"X": xs, "Mask": [mask]}, {"Out": [y]}) for y, xs in selected.items()]

    def _branch(self, block: Block, condition: str, side: Block, results: Sequence[str]) -> list[str]:
        """Gives the outer variables that it assigns. Lite cannot select an array, so both sides assign that one."""
        outputs = [
            result if is_array(self._var(result)) else self._fresh(block, "branch", self._var(yielded))
            for yielded, result in zip(side.results, results, strict=True)
        ]
        self.spell(side)
        self._assign_together(side, side.results, outputs)
        if side.ops:
            slots = {"Cond": [condition]}, {"Scope": [self._fresh(block, "scopes", _SCOPES)]}
            block.ops.append(_op("conditional_block", *slots, sub_block=_plain(side), is_scalar_condition=True))
        return outputs

    def _loop(self, block: Block, op: Op) -> None:
        (body,), variables = op.blocks, op.writes()
        condition = self._copy(block, op.inputs["Cond"][0])
        self._assign_together(block, op.inputs["X"], variables)
        body.vars = {name: var for name, var in body.vars.items() if name not in body.arguments}
        rename_in(body, dict(zip(body.arguments, variables, strict=True)))
        self.spell(body)
        self._assign_together(body, [*body.results[1:], body.results[0]], [*variables, condition])
        slots = {"Condition": [condition]}, {"StepScopes": [self._fresh(block, "scopes", _SCOPES)]}
        block.ops.append(_op("while", *slots, sub_block=_plain(body), is_test=True))


def _op(op_type: str, inputs: dict[str, list[str]], outputs: dict[str, list[str]], /, **attrs: Any) -> Op:
    return Op(op_type, inputs, outputs, attrs, {name: attr_type_of(value) for name, value in attrs.items()})


def _plain(block: Block) -> Block:
    return Block(block.ops, block.vars)


def _zeros(var: Var) -> Op:
    """Not every runtime copies a variable that has no value. `merge_lod_tensor` counts its rows, so it has none."""
    code = VarType.FP32 if var.data_type is None else var.data_type
    attrs = {"shape": [max(size, 0) for size in var.shape or (1,)], "dtype": int(code), "value": 0.0}
    return Op("fill_constant", {}, {"Out": [var.name]}, attrs, {"shape": AttrType.LONGS})


def _list_captures(block: Block) -> tuple[dict[str, None], dict[str, None]]:
    """Fill in the outer names that each branch and loop reads and writes. Returns those of `block` itself."""
    reads: dict[str, None] = {}
    writes: dict[str, None] = {}
    for op in block.ops:
        for inner in op.blocks:
            inner_reads, inner_writes = _list_captures(inner)
            if op.type == "while":
                op.inputs["X"] = [name for name in inner_reads | inner_writes if name not in op.inputs["Condition"]]
                op.outputs["Out"] = list(inner_writes)
            elif op.type == "conditional_block":
                op.inputs["Input"], op.outputs["Out"] = list(inner_reads), list(inner_writes)
            elif op.type.startswith("pd_op."):  # it has no translation
                op.inputs.setdefault("Input", []).extend(inner_reads)
                op.outputs.setdefault("Out", []).extend(inner_writes)
        reads.update((name, None) for name in op.reads() if name not in block.vars)
        writes.update((name, None) for name in op.writes() if name not in block.vars)
    return reads, writes
