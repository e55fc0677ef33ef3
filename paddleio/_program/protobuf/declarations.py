"""The declarations of a protobuf program (Paddle 1 and 2)."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from ..._dtypes import CODE_BY_NUMBER, Shape, VarType
from ..._errors import FETCH_AGAIN, FormatError, TruncatedError
from ..declarations import STORED_KINDS, ProgramFile, Variable
from .schema import ATTR, OP, PROGRAM, TYPE, VAR

_LITE_KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"


@contextlib.contextmanager
def parsed(data: bytes, name: str) -> Iterator[Any]:
    """Its operators and variables have been checked, but are still bytes, for the caller to decode."""
    try:
        program = PROGRAM.decode(data)
    except ValueError:
        if missing := _missing_bytes(data):
            problem = f"the program is cut short by at least {missing} bytes; {FETCH_AGAIN}"
            raise TruncatedError(problem, name, offset=len(data)) from None
        program = None
    if program is None or not program.blocks:
        problem = "starts like a protobuf program but is damaged, or older than Paddle 1.0; export or download it again"
        raise FormatError(problem, name)
    try:
        yield program
    except UnicodeDecodeError:
        raise FormatError(f"a name is not UTF-8, so the program is damaged; {FETCH_AGAIN}", name) from None


def _missing_bytes(data: bytes) -> int:
    """All top-level fields are a one-byte tag, a length and a body."""
    position = 0
    while position < len(data) and data[position] in b"\x0a\x12\x1a\x22\x2a":
        size = 0
        for shift in range(0, 35, 7):
            position += 1
            if position == len(data):
                return 1
            size |= (data[position] & 0x7F) << shift
            if data[position] < 0x80:
                break
        position += 1 + size
    return max(position - len(data), 0)


def type_of(stored: bytes) -> tuple[VarType | None, Shape | None, VarType, int]:
    """The element type, shape, kind and number of LoD levels. Many variables have the same, so readers cache this."""
    var_type = TYPE.decode(stored)
    kind = CODE_BY_NUMBER.get(var_type.type, VarType.RAW)
    holder = var_type.tensor_array if kind is VarType.DENSE_TENSOR_ARRAY else var_type.dense_tensor
    desc = var_type.selected_rows if kind is VarType.SELECTED_ROWS else holder.tensor
    if "data_type" not in vars(desc):
        return None, None, kind, holder.lod_level
    return CODE_BY_NUMBER.get(desc.data_type), tuple(desc.dims), kind, holder.lod_level


def _column(op: Any) -> int:
    return next((attr.i for attr in map(ATTR.decode, op.attrs) if attr.name == "col"), 0)


def _ports(block: Any, types: dict[str, bytes], op_type: str) -> tuple[Variable, ...]:
    """Feed operators are stored in reverse, so only `col` gives the order."""
    word = op_type.encode()
    candidates = (OP.decode(op) for op in block.ops if word in op)
    ops = sorted((op for op in candidates if op.type == op_type), key=_column)
    slots = (slot for op in ops for slot in (op.outputs if op_type == "feed" else op.inputs))
    names = (name for slot in slots for name in slot.arguments)
    return tuple(
        Variable(name, *type_of(types[name])[:3]) if name in types else Variable(name, None, None) for name in names
    )


def _writer(version: int) -> str | None:
    return f"Paddle {version // 10**6}.{version // 1000 % 1000}.{version % 1000}" if version > 1000 else None


def _require_blocks(program: Any, name: str) -> None:
    """A file that ends between two blocks still parses."""
    attrs = (ATTR.decode(attr) for block in program.blocks for op in block.ops for attr in OP.decode(op).attrs)
    last = max((max([attr.block_idx, *attr.blocks_idx]) for attr in attrs), default=0)
    if last >= len(program.blocks):
        raise TruncatedError(f"block {last} is missing, so the program is cut short; {FETCH_AGAIN}", name)


def read_declarations(data: bytes, name: str) -> ProgramFile:
    with parsed(data, name) as program:
        return _declarations(program, data, name)


def _declarations(program: Any, data: bytes, name: str) -> ProgramFile:
    if "version" not in vars(program):  # it follows the blocks
        _require_blocks(program, name)
    main, declared = program.blocks[0], [VAR.decode(var) for block in program.blocks for var in block.vars]
    types, decoded = {var.name: var.type for var in declared[: len(main.vars)]}, functools.cache(type_of)
    inputs, outputs = _ports(main, types, "feed"), _ports(main, types, "fetch")
    weights: dict[str, Variable] = {}
    for var in declared:
        if var.persistable and (found := decoded(var.type))[2] in STORED_KINDS:
            weights.setdefault(var.name, Variable(var.name, *found[:3]))
    is_from_lite = any(
        ATTR.decode(attr).name == _LITE_KERNEL_ATTRIBUTE for op in main.ops[:1] for attr in OP.decode(op).attrs
    )
    if is_from_lite:
        # Paddle-Lite's optimiser changes weights without updating their declarations.
        weights = {key: Variable(key, None, None) for key in weights}
    ordered = tuple(weights[key] for key in sorted(weights))
    writer = _writer(program.version.version)
    return ProgramFile(name, "protobuf", data, writer, inputs, outputs, ordered, is_from_lite=is_from_lite)
