"""A JSON program (Paddle 3) as a Graph, in the operators and with the semantics of Paddle 2.6.2."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ...._bytes.memory import collection_paused
from ...._dtypes import VarType
from ...._errors import PaddleIOError
from ...._ir.graph import Block, Graph
from ...._ir.normal.flattening import spell_flow
from ...._ir.normal.sweeping import drop_unused
from ...._ir.rewriting import Declined
from ...declarations import ProgramFile
from ..declarations import damage_reported, malformed, parse
from . import control, creation, gathers, indexing, layers, maths  # noqa: F401  (they fill RULES)
from .document import Document, Node
from .rules import RULES, Rule
from .translator import Translator
from .values import Value, flattened

PADDLE_VERSION = 2006002
# What constants and lists of sizes are made with. They go once attributes have taken their place.
_SCAFFOLDING = frozenset({"fill_constant", "assign_value", "stack", "cast", "slice", "shape"})
# Each rule has its operands and attributes checked. These are left for numbers and shapes that do not fit together.
_MISFITS = (ArithmeticError, IndexError, RecursionError, ValueError)


@collection_paused()
def read_graph(file: ProgramFile) -> Graph:
    graph = Graph(file.name, Block(), version=PADDLE_VERSION, is_declared=True)
    with damage_reported(file.name):
        document = Document(parse(file.data, file.name))
    control.translate_main(Translator(graph, document, _translate), document.main)
    stored = [name for name, var in graph.main.vars.items() if var.persistable]
    drop_unused(graph, stored, matters=lambda op: op.type not in _SCAFFOLDING)
    spell_flow(graph)
    return graph


def translations() -> dict[str, tuple[str, ...]]:
    """The JSON operators that are translated, each with the protobuf operators that it mainly becomes.

    The in-place variant of each, whose name ends in an underscore, is translated too.
    """
    return {name.removeprefix("pd_op."): rule.legacy_types for name, rule in sorted(RULES.items())}


def _translate(b: Translator, node: Node) -> None:
    node.inputs = [value and value.current() for value in node.inputs]
    b.stem = node.type.partition(".")[2].rstrip("_")
    rule = RULES.get(node.type) or RULES.get(node.type.removesuffix("_"))
    try:
        if rule is None:
            _keep(b, node, "")
        else:
            _apply(b, rule, node)
    except PaddleIOError:
        raise
    except _MISFITS as error:
        raise malformed(f"{node.type}: {error}", b.graph.name) from error
    gathers.note_signs(node)
    if node.changed and node.outputs[0].home:
        _record_change(b, node.changed, node.outputs[0])


def _apply(b: Translator, rule: Rule, node: Node) -> None:
    start = len(b.ops)
    attempt = Node(node.type, list(node.inputs), list(node.outputs), dict(node.attrs), node.bodies)
    try:
        rule.check(attempt)
        rule.translate(b, attempt)
        if attempt.attrs:
            raise Declined(f"the attribute {min(attempt.attrs)}")
        for position, result in enumerate(node.outputs):
            is_made = all(value.home for value in flattened(result)) or result.root is not result
            if result.is_read and not is_made:
                raise Declined(f"a use of result {position}")
    except Declined as reason:
        del b.ops[start:]
        _keep(b, node, str(reason))


def _keep(b: Translator, node: Node, reason: str) -> None:
    """The operator under its own type, with its slots numbered."""
    inputs, outputs = ({str(index): value for index, value in enumerate(side)} for side in (node.inputs, node.outputs))
    attrs = {name: _plain(value) for name, value in node.attrs.items()}
    for index, body in enumerate(node.bodies):
        with b.adding_to(Block()) as attrs[f"block_{index}"]:
            for argument in body.arguments:
                b.declare(argument)
            b.translate(body.nodes)
    op = b.emit(node.type, inputs, outputs)
    b.ops[-1] = replace(op, attrs=attrs, obstacle=reason, notes={"node": node})


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return json.dumps(value) if isinstance(value, dict) else value


def _record_change(b: Translator, root: Value, result: Value) -> None:
    """A change that only the rest of this block can see needs no assignment: later readers get the new name."""
    target = root.latest
    if target.home is b.block and not target.persistable and target.kind is VarType.DENSE_TENSOR:
        root.latest = result
    else:
        b.make("assign", result, out=target)
