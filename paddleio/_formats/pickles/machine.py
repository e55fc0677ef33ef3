"""A pickle machine that steps over payloads, and leaves calls to a Builder."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from ... import _core
from ..._bytes.allowance import charge
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, UnsupportedError, cut_short
from ..._tensor.nesting import MAX_VALUES
from ..._tensor.table_index import entry_in
from . import PARTS_PER_BYTE
from .calls import Builder
from .objects import Global, fetched

MAX_STRUCTURE_BYTES = 64 << 20  # everything but payloads and long strings
MAX_MEMO_VALUES = 10_000_000  # one byte adds one, and a tensor takes about eight
_MAX_MARKS = 10_000
_MAX_INTEGER_BYTES = 1024
_MAX_LINE = 1024
_SMALLEST_WINDOW, _LARGEST_WINDOW = 2 << 10, 256 << 10
_SMALL_ARRAY = 8 << 10

# What Python raises when opcodes meet the wrong operands.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError)

_SHORT_STRINGS = b"\x8cU"
_STRINGS = {**dict.fromkeys(b"CB\x8e\x96", "bytes"), **dict.fromkeys(b"X\x8d", "text"), ord("T"): "python2"}


class Pickle(NamedTuple):
    root: Any
    table: _core.RecordTable  # of the plain tensors
    protocol: int
    end: int
    unknown: list[str]  # the classes and functions that it would call
    tensor_count: int


def damaged(error: Exception, file: str, tensor: str | None = None, offset: int | None = None) -> FormatError:
    cause = error if type(error) is ValueError else "its parts do not fit together"
    return FormatError(f"the pickle is damaged ({cause}); {FETCH_AGAIN}", file, tensor, offset)


def unpickle(storage: Storage, *, raw_bits: bool = False, builder: Builder | None = None) -> Pickle:
    return _Machine(storage, builder or Builder(storage, raw_bits)).run()


def _step_size(window: bytes, at: int) -> int:
    """Of the opcode at `at`, its operand and, if it is a short string, that too."""
    text = sum(window[at + 1 : at + 2]) if window[at] in _SHORT_STRINGS else 0
    return 1 + _core.OPERAND_SIZES[window[at]] + text


class _Machine:
    """The core takes the steps that every tensor repeats, and stops before any other."""

    def __init__(self, storage: Storage, builder: Builder) -> None:
        self._storage = storage
        self._builder = builder
        table = _core.RecordTable()
        self._stack = _core.PickleStack(storage, self._builder, table, functools.partial(entry_in, storage, table))
        self._protocol = 0

    def run(self) -> Pickle:
        stack, window, base = self._stack, b"", 0
        try:
            while True:
                stack.run(window, base)
                if stack.at >= len(window) or stack.at + _step_size(window, stack.at) > len(window):
                    # Small arrays are read through, since a read for each would cost more.
                    size = 2 * len(window) if stack.at - len(window) < _SMALL_ARRAY else 0
                    base, stack.at = base + stack.at, 0
                    window = self._window(base, min(max(size, _SMALLEST_WINDOW), _LARGEST_WINDOW))
                    continue
                opcode, start = window[stack.at], stack.at + 1
                stack.at = start + _core.OPERAND_SIZES[opcode]
                if opcode == ord("."):  # STOP
                    return self._result(base + stack.at)
                stack.at += self._step(opcode, int.from_bytes(window[start : stack.at], "little"), base + stack.at)
        except PaddleIOError as error:
            error.tensor = self._tensor()
            raise
        except DAMAGE as error:
            raise damaged(error, self._storage.name, self._tensor(), base + stack.at - 1) from None

    def _result(self, end: int) -> Pickle:
        self._check_limits(end)
        if len(self._stack) != 1:
            raise ValueError(f"it ends with {len(self._stack):,} values instead of one")
        tensor_count = self._builder.tensor_count + len(self._stack.table)
        unknown = list(self._builder.unknown)
        return Pickle(self._stack.top(), self._stack.table, self._protocol, end, unknown, tensor_count)

    def _tensor(self) -> str | None:
        """The key of the array that is being built."""
        recent = self._stack.pop_from(max(len(self._stack) - 8, 0))
        for key, value in zip(recent[-2::-1], recent[::-1], strict=False):
            if type(value) is _core.NdArray and value.value is None and type(key) is str:
                return key
        return None

    def _require(self, what: str, position: int, size: int) -> None:
        if size > self._storage.size - position:
            raise cut_short(what, size, self._storage.size - position, self._storage.name, None, position)

    def _check_limits(self, position: int) -> None:
        if position - self._stack.skipped > MAX_STRUCTURE_BYTES or len(self._stack) > MAX_VALUES:
            limits = f"{MAX_STRUCTURE_BYTES >> 20} MiB and {MAX_VALUES:,} values"
            raise FormatError(f"apart from its arrays, a pickle is limited to {limits}", self._storage.name)
        if self._stack.memo_size > MAX_MEMO_VALUES:
            raise FormatError(f"a pickle is limited to {MAX_MEMO_VALUES:,} values in its memo", self._storage.name)
        if self._stack.mark_count > _MAX_MARKS:
            raise FormatError("the pickle is nested far deeper than any checkpoint", self._storage.name)
        charge(self._storage, (position - self._stack.skipped) * PARTS_PER_BYTE)

    def _window(self, position: int, size: int) -> bytes:
        """Bytes that hold at least the next step."""
        self._check_limits(position)
        self._require("the rest of the pickle", position, 1)
        window = bytes(self._storage.read(position, min(size, self._storage.size - position)))
        self._require("the next value", position, _step_size(window, 0))
        return window

    def _string(self, kind: str, position: int, size: int) -> Any:
        self._require("the next array or string", position, size)
        span = _core.Span(self._storage, position, size, kind)
        if size <= 255:
            return fetched(span)
        self._stack.skipped += size
        return span

    def _lines(self, position: int, count: int) -> list[bytes]:
        data = bytes(self._storage.read(position, min(_MAX_LINE, self._storage.size - position)))
        *lines, _ = data.split(b"\n", count)
        if len(lines) < count:
            self._require("a line of text", position, min(len(data) + 1, _MAX_LINE))
            raise ValueError("a name does not end")
        return lines

    def _marked(self) -> list[Any]:
        return self._stack.pop_from(self._stack.pop_mark())

    def _step(self, opcode: int, operand: int, position: int) -> int:
        """Returns how many bytes the opcode takes after its operand."""
        stack, builder = self._stack, self._builder
        match chr(opcode):
            case "\x95":  # FRAME
                self._require("the next frame of the pickle", position, operand)
            case _ if opcode in _STRINGS:
                stack.push(self._string(_STRINGS[opcode], position, operand))
                return operand
            case "\x8a" | "\x8b":  # LONG1, LONG4
                if operand > _MAX_INTEGER_BYTES:
                    raise ValueError(f"an integer has more than {_MAX_INTEGER_BYTES} bytes")
                self._require("an integer", position, operand)
                stack.push(int.from_bytes(self._storage.read(position, operand), "little", signed=True))
                return operand
            case "I":  # INT, which Python 2 uses beyond 32 bits
                (digits,) = self._lines(position, 1)
                stack.push(int(digits))
                return len(digits) + 1
            case "c":  # GLOBAL
                module, name = self._lines(position, 2)
                stack.push(builder.named(module.decode(), name.decode()))
                self._stack.globals[b"%s\n%s\n" % (module, name)] = stack.top()
                return len(module) + len(name) + 2
            case "\x93":  # STACK_GLOBAL
                name, module = stack.pop(), stack.pop()
                stack.push(builder.named(module, name))
            case "\x82" | "\x83" | "\x84":  # EXT1, EXT2, EXT4
                stack.push(Global(f"copyreg extension {operand}"))
            case "\x80":  # PROTO
                if operand > 5:
                    raise UnsupportedError(f"pickle protocol {operand} is not known; save with 4", self._storage.name)
                self._protocol = operand
            case _:
                self._step_on_stack(opcode, position - 1)
        return 0

    def _step_on_stack(self, opcode: int, position: int) -> None:
        stack, builder = self._stack, self._builder
        match chr(opcode):
            case "]":  # EMPTY_LIST
                stack.push([])
            case "\x8f":  # EMPTY_SET
                stack.push(set())
            case "a" | "e":  # APPEND, APPENDS
                items = [stack.pop()] if opcode == ord("a") else self._marked()
                builder.append(stack.top(), items)
            case "\x90":  # ADDITEMS
                items = self._marked()
                set.update(stack.top(), map(builder.key, items))
            case "\x91":  # FROZENSET
                stack.push(frozenset(map(builder.key, self._marked())))
            case "\x81" | "\x92":  # NEWOBJ, NEWOBJ_EX: a class and its arguments, and for the second its keywords
                stack.push(builder.instance(stack.pop_from(max(len(stack) - (2 if opcode == 0x81 else 3), 0))[0]))
            case "o":  # OBJ, for the old classes of Python 2
                stack.push(builder.instance(self._marked()[0]))
            case "0":  # POP
                stack.pop()
            case "1":  # POP_MARK
                self._marked()
            case "2":  # DUP
                stack.duplicate()
            case "\x98":  # READONLY_BUFFER
                pass
            case "P" | "Q" | "\x97":  # PERSID, BINPERSID, NEXT_BUFFER
                problem = "the pickle refers to data outside itself, which paddle.save never does"
                raise UnsupportedError(f"{problem}; use the program that wrote it", self._storage.name, None, position)
            case _:
                raise ValueError(f"0x{opcode:02x} is no opcode of a binary pickle")
