"""A whole program as an ONNX graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from .._errors import FormatError, PaddleIOError, UnsupportedError, listing
from .._ir.graph import Graph, Op
from .._ir.levels import has_quantisers
from .._ir.lowering.assertions import ZERO, after_asserts, chain_asserts
from .._ir.lowering.builder import OUT_OF_RANGE, Builder
from .._ir.names import copy_of
from .._ir.normal import untyped_editor
from .._ir.normal.checking import PORTS, objection
from .._ir.normal.sweeping import drop_unused, has_effect
from .._ir.primitives.value import FLOAT32, INT64, Body, LodNeededError, ShapeNeededError, Value
from .inputs import InputType as InputType
from .inputs import lod_name as lod_name
from .naming import name_after_variables
from .opsets import check_expressible, compose, respell
from .tuning import merge_convolutions, tune
from .tuning.guards import guard_kernels

if TYPE_CHECKING:
    from .integers.codes import LevelLowering


def declared_inputs(graph: Graph) -> dict[str, InputType]:
    types = dict.fromkeys(graph.inputs, InputType(None, None))
    for name in types:
        if var := graph.main.vars.get(name):
            shape = None if var.shape is None else tuple(None if dim < 0 else dim for dim in var.shape)
            types[name] = InputType(None if var.data_type is None else var.data_type.dtype, shape, var.lod_level)
    return types


def _needed_part(graph: Graph, outputs: Sequence[str]) -> Graph:
    is_whole = graph.optimised and graph.is_normal and list(outputs) == graph.outputs
    if is_whole and not any(has_effect(op) for op in graph.main.walk() if op.type not in PORTS):
        return graph
    graph = copy_of(graph) if graph.is_normal else untyped_editor(graph, outputs).graph
    if outputs:
        drop_unused(graph, outputs, matters=lambda op: op.type == "assert")
    return graph


def _objections(op: Op) -> list[str]:
    return [reason for each in op.walk() if (reason := objection(each))]


def unsupported(graph: Graph) -> list[str]:
    """The operators and attributes that stand in the way of running the program."""
    return sorted({reason for op in _needed_part(graph, graph.outputs).main.ops for reason in _objections(op)})


def refusal(graph: Graph, reasons: Sequence[str], kind: type[UnsupportedError] = UnsupportedError) -> UnsupportedError:
    return kind(f"paddleio cannot run or export {'; '.join(reasons)}", graph.name)


def check_outputs(graph: Graph, outputs: Sequence[str]) -> None:
    if not outputs:
        raise FormatError(
            "the program has no outputs, as in a training checkpoint; export the model for inference", graph.name
        )
    known = {*graph.weights, *(name for op in graph.main.ops for name in op.writes())}
    if unknown := [name for name in outputs if name not in known]:
        raise FormatError(f"the program computes no variable called {listing(unknown)}", graph.name)


def _lower_ops(g: Builder, ops: Sequence[Op], levels: LevelLowering | None) -> None:
    """Goes on past an unsupported operator, to name them all."""
    kinds: dict[str, type[UnsupportedError]] = {}
    lost: set[str] = set()
    for op in ops:
        found = dict.fromkeys(_objections(op), UnsupportedError)
        if not found and not (lost and lost.intersection(op.needs())):
            try:
                if not (levels and levels.lower(op)):
                    g.lower(op)
                continue
            except UnsupportedError as error:
                found = {error.problem: type(error)}
        kinds.update(found)
        lost.update(op.writes())
    if kinds:
        kind = next(kind for kind in (UnsupportedError, LodNeededError, ShapeNeededError) if kind in kinds.values())
        raise refusal(g.graph, sorted(kinds), kind)


def _builder_with_inputs(
    graph: Graph, inputs: Mapping[str, InputType], outputs: Sequence[str], opset: int, running: bool
) -> Builder:
    levels = {name: [lod_name(name, level) for level in range(given.lod_level)] for name, given in inputs.items()}
    ports = [*inputs, *outputs, *(name for names in levels.values() for name in names)]
    open_sizes = any(None in (given.shape or ()) for given in inputs.values())
    g = Builder(graph, opset, ports, can_fix_sizes=running and open_sizes)
    for name, given in inputs.items():
        offsets = tuple(Value(level, INT64, (None,)) for level in levels[name])
        g.assign(
            name, g.add_input(Value(name, FLOAT32 if given.dtype is None else given.dtype, given.shape, lod=offsets))
        )
    return g


def _add_outputs(g: Builder, inputs: Mapping[str, InputType], outputs: Sequence[str], last_zero: str) -> None:
    used = set(inputs)
    for name in outputs:
        value = g.lookup(name)
        if value is None:
            raise refusal(g.graph, [f"{name} as an output, since only training computes it"])
        value = g.as_output(value)
        if last_zero:
            value = after_asserts(g, value, g.read(last_zero))
        if value.name == name and name in inputs and outputs.count(name) == 1:
            g.main.outputs.append(value)
        else:
            g.main.outputs.append(g.named(value, g.fresh_name(name) if name in used else name))
        used.add(name)


def lower(
    graph: Graph,
    inputs: Mapping[str, InputType],
    outputs: Sequence[str],
    opset: int,
    *,
    running: bool,
    named: bool = False,
    block: int = 0,
    simulating: bool = False,
    on_cuda: bool = False,
    saturates: Callable[[], bool] = lambda: True,
) -> Body:
    """Each level of an input's LoD is a further input. When `running`, those of the outputs follow the last one.

    Values are called by the program's variables in a file, and when `running` only if they are to be `named`.
    `block` is the number of channels that the runtime keeps together, if it has such a layout.
    An optimised graph keeps its quantised tensors as integers, unless `simulating` them in floats. `saturates` says
    whether the products of uint8 and int8 can, on the CPU that runs it.
    """
    check_outputs(graph, outputs)
    graph = _needed_part(graph, outputs)
    last_zero = chain_asserts(graph)
    g = _builder_with_inputs(graph, inputs, outputs, opset, running)
    if last_zero:
        g.assign(ZERO, g.const(0, INT64))
    integers = None
    if graph.optimised and not simulating and has_quantisers(graph):
        from .integers.codes import LevelLowering

        integers = LevelLowering(g)
    _lower_ops(g, [op for op in graph.main.ops if op.type not in PORTS], integers)
    _add_outputs(g, inputs, outputs, last_zero)
    if running:
        g.main.outputs += [g.named(level, g.fresh_name("lod")) for value in g.main.outputs for level in value.lod]
    try:
        if integers and running:
            from .integers.kernels import use_integer_kernels

            use_integer_kernels(g, saturating=saturates())
        _finish(g, block, running=running, on_cuda=on_cuda, has_integers=integers is not None)
    except PaddleIOError:
        raise
    except OUT_OF_RANGE as error:
        raise FormatError(f"a {g.origin} of the program is not valid: {error}", graph.name) from error
    if named or not running:
        name_after_variables(g)
    return g.main


def _finish(g: Builder, block: int, *, running: bool, on_cuda: bool, has_integers: bool) -> None:
    if running:
        compose(g)
        if g.graph.optimised:
            tune(g, block)
        guard_kernels(g)
        if on_cuda:
            from .tuning.cuda import adapt_to_cuda

            adapt_to_cuda(g)
    else:
        from .plain import make_plain, state_defaults  # a Predictor starts sooner without them

        if g.graph.optimised and not has_integers:  # a merged weight would be float
            merge_convolutions(g)
        make_plain(g)
        if has_integers:
            from .integers.placing import place_quantisers

            place_quantisers(g)
        compose(g)
        state_defaults(g)
        check_expressible(g)
    respell(g)
