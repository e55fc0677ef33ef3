"""`if` and `loop` as Paddle 2 spells them, with blocks that assign outer variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._dtypes import VarType
from ..builder import GraphBuilder
from ..graph import OWN_TYPES, Block, Graph, Op, Var
from ..names import Names, copy_of, rename_in
from .numbering import is_array
from .sharing import copy_shared_arrays
from .sweeping import drop_unnamed

_SCOPES = Var("", kind=VarType.STEP_SCOPES)


def flatten(graph: Graph, *, in_place: bool = False) -> Graph:
    """The inverse of `structure`, on a copy."""
    graph = graph if in_place else copy_of(graph)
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
        graph.main.ops = _Speller(graph).spell(graph.main).ops
        _list_captures(graph.main)


class _Speller(GraphBuilder):
    def _made(self, op_type: str, x: str, like: Var, **attrs: Any) -> str:
        return self.emit(op_type, {"X": x}, {"Out": self.fresh(op_type, like)}, **attrs).writes()[0]

    def _copy(self, name: str) -> str:
        return self._made("assign", name, self.value(name))

    def _assign_together(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        moves = {target: source for source, target in zip(sources, targets, strict=True) if source != target}
        moves = {target: self._copy(source) if source in moves else source for target, source in moves.items()}
        for target, source in moves.items():
            self.emit("assign", {"X": source}, {"Out": target})

    def spell(self, block: Block, targets: Sequence[str] = ()) -> Block:
        """A copy that ends by assigning its results to `targets`."""
        with self.adding_to(Block([], block.vars)) as plain:
            for op in block.ops:
                self._spell(op)
            self._assign_together(block.results, targets)
        return plain

    def _spell(self, op: Op) -> None:
        match op.type:
            case "if":
                self._if(op)
            case "loop":
                self._loop(op)
            case "undefined":
                self._zeros(self.value(op.writes()[0]))
            case "snapshot":
                self._assign_together(op.reads(), op.writes())
            case "write_back":
                self._assign_together(op.inputs["X"], op.inputs["Target"])
            case "create_array":
                pass  # its declaration is enough
            case _:
                for inner in op.blocks:
                    inner.ops = self.spell(inner).ops
                self.insert(op)

    def _if(self, op: Op) -> None:
        """Each side assigns its own variables, among which `select_input` picks, since OpenVINO reads nothing else."""
        (condition,), (then_block, else_block) = op.inputs["Cond"], op.blocks
        if any(condition in inner.writes() for inner in op.walk()):
            condition = self._copy(condition)
        chosen, flag = self._branch(condition, then_block, op.writes()), self.value(condition)
        if not (chosen or else_block.ops):
            return
        others = self._branch(self._made("logical_not", condition, flag), else_block, op.writes())
        if selected := {y: xs for y, *xs in zip(op.writes(), others, chosen, strict=True) if y not in xs}:
            types = {"in_dtype": int(VarType.BOOL), "out_dtype": int(VarType.INT32)}
            mask = self._made("cast", condition, replace(flag, data_type=VarType.INT32), **types)
            for y, xs in selected.items():
                self.emit("select_input", {"X": xs, "Mask": mask}, {"Out": y})

    def _branch(self, condition: str, side: Block, results: Sequence[str]) -> list[str]:
        """Gives the outer variables that it assigns. Lite cannot select an array, so both sides assign that one."""
        outputs = [
            result if is_array(self.value(result)) else self.fresh("branch", self.value(yielded))
            for yielded, result in zip(side.results, results, strict=True)
        ]
        if (side := self.spell(side, outputs)).ops:
            slots = {"Cond": condition}, {"Scope": self.fresh("scopes", _SCOPES)}
            self.emit("conditional_block", *slots, sub_block=side, is_scalar_condition=True)
        return outputs

    def _loop(self, op: Op) -> None:
        (body,), variables = op.blocks, op.writes()
        condition = self._copy(op.inputs["Cond"][0])
        self._assign_together(op.inputs["X"], variables)
        body.vars = {name: var for name, var in body.vars.items() if name not in body.arguments}
        rename_in(body, dict(zip(body.arguments, variables, strict=True)))
        body.results.append(body.results.pop(0))  # the condition comes last
        body = self.spell(body, [*variables, condition])
        slots = {"Condition": condition}, {"StepScopes": self.fresh("scopes", _SCOPES)}
        self.emit("while", *slots, sub_block=body, is_test=True)

    def _zeros(self, var: Var) -> None:
        """Not every runtime copies a variable that has no value. `merge_lod_tensor` counts its rows, so it has none."""
        code, shape = VarType.FP32 if var.data_type is None else var.data_type, var.shape or (1,)
        self.emit("fill_constant", {}, {"Out": var.name}, shape=[max(n, 0) for n in shape], dtype=int(code), value=0.0)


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
