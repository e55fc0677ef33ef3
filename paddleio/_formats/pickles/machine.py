"""A pickle machine that steps over payloads, and leaves calls to a Builder."""

from __future__ import annotations

import struct
from typing import Any, Literal, NamedTuple

from ..._bytes.allowance import charge
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, UnsupportedError, cut_short
from ..._tensor.nesting import MAX_VALUES
from .calls import Builder
from .objects import Global, NdArray, Span

MAX_STRUCTURE_BYTES = 64 << 20  # everything but payloads and long strings
MAX_MEMO_VALUES = 10_000_000  # one byte adds one, and a tensor takes about eight
PARTS_PER_BYTE = 4  # an opcode costs more time and memory than a value in JSON
_MAX_MARKS = 10_000
_MAX_INTEGER_BYTES = 1024
_MAX_LINE = 1024
_WINDOW = 2048
_LONGEST_STEP = 257  # an opcode, a length byte and a short string

# What Python raises when opcodes meet the wrong operands.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError)

_Kind = Literal["bytes", "text", "python2"]
_CONSTANTS = {ord("N"): None, 0x88: True, 0x89: False, ord(")"): ()}
_SHORT_STRINGS = b"\x8cU"
_STRINGS: dict[int, _Kind] = {
    **dict.fromkeys(b"CB\x8e\x96", "bytes"),
    **dict.fromkeys(b"X\x8d", "text"),
    ord("T"): "python2",
}
_OPERAND_SIZES = [
    next((size for size, opcodes in sizes if opcode in opcodes), 0)
    for sizes in [((1, b"\x80\x82\x8a\x8cCKUhq"), (2, b"\x83M"), (4, b"\x84\x8bBJTXjr"), (8, b"\x8d\x8e\x95\x96G"))]
    for opcode in range(256)
]


class Pickle(NamedTuple):
    root: Any
    protocol: int
    end: int
    unknown: list[str]  # the classes and functions that it would call
    tensor_count: int


def damaged(error: Exception, file: str, tensor: str | None = None, offset: int | None = None) -> FormatError:
    cause = error if type(error) is ValueError else "its parts do not fit together"
    return FormatError(f"the pickle is damaged ({cause}); {FETCH_AGAIN}", file, tensor, offset)


def unpickle(storage: Storage, *, raw_bits: bool = False) -> Pickle:
    return _Machine(storage, raw_bits).run()


def _step_size(window: bytes, at: int) -> int:
    """Of the opcode at `at`, its operand and, if it is a short string, that too."""
    text = sum(window[at + 1 : at + 2]) if window[at] in _SHORT_STRINGS else 0
    return 1 + _OPERAND_SIZES[window[at]] + text


class _Machine:
    def __init__(self, storage: Storage, raw_bits: bool) -> None:
        self._storage = storage
        self._builder = Builder(storage, raw_bits)
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._protocol = 0
        self._skipped = 0

    def run(self) -> Pickle:
        """The opcodes that every tensor repeats are spelt out here, most frequent first: this loop is `open`'s time."""
        stack, marks, memo, builder = self._stack, self._marks, self._memo, self._builder
        push, pop = stack.append, stack.pop
        window, base, at, refill_at, last_size = b"", 0, 0, -1, 0
        try:
            while True:
                # The last window stays in use up to its end, or each of its opcodes would cost a read.
                if at > refill_at and (at >= last_size or at + _step_size(window, at) > last_size):
                    base, at = base + at, 0
                    window = self._window(base)
                    refill_at = len(window) - _LONGEST_STEP
                    last_size = len(window) if len(window) < _WINDOW else 0
                opcode = window[at]
                at += 1
                if opcode == 0x94:  # MEMOIZE
                    memo[len(memo)] = stack[-1]
                elif opcode == 0x68:  # BINGET
                    push(memo[window[at]])
                    at += 1
                elif opcode == 0x4B:  # BININT1
                    push(window[at])
                    at += 1
                elif 0x85 <= opcode <= 0x87:  # TUPLE1 to TUPLE3
                    stack[0x84 - opcode :] = (tuple(stack[0x84 - opcode :]),)
                elif opcode == 0x8C:  # SHORT_BINUNICODE
                    start, at = at + 1, at + 1 + window[at]
                    push(window[start:at].decode("utf-8", "surrogatepass"))
                elif opcode == 0x28:  # MARK
                    marks.append(len(stack))
                elif opcode == 0x74:  # TUPLE
                    start = marks.pop()
                    stack[start:] = (tuple(stack[start:]),)
                elif opcode == 0x52:  # REDUCE
                    arguments = pop()
                    stack[-1] = builder.call(stack[-1], arguments)
                elif opcode == 0x62:  # BUILD
                    state = pop()
                    builder.build(stack[-1], state)
                elif opcode in _CONSTANTS:
                    push(_CONSTANTS[opcode])
                elif opcode == 0x2E:  # STOP
                    (root,) = stack
                    return Pickle(root, self._protocol, base + at, list(builder.unknown), builder.tensor_count)
                else:
                    start, at = at, at + _OPERAND_SIZES[opcode]
                    operand = int.from_bytes(window[start:at], "little")
                    if opcode == 0x4D:  # BININT2
                        push(operand)
                    elif opcode in b"qr":  # BINPUT, LONG_BINPUT
                        memo[operand] = stack[-1]
                    elif opcode == 0x55 or (opcode == 0x58 and operand <= min(255, len(window) - at)):
                        start, at = at, at + operand  # SHORT_BINSTRING, or a short BINUNICODE
                        push(window[start:at].decode("utf-8", "surrogateescape" if opcode == 0x55 else "surrogatepass"))
                    elif opcode in _STRINGS:
                        push(self._string(_STRINGS[opcode], base + at, operand))
                        at += operand
                    else:
                        at += self._step(opcode, operand, base + at)
        except PaddleIOError as error:
            error.tensor = self._tensor()
            raise
        except DAMAGE as error:
            raise damaged(error, self._storage.name, self._tensor(), base + at - 1) from None

    def _tensor(self) -> str | None:
        """The key of the array that is being built."""
        recent = self._stack[-8:]
        for key, value in zip(recent[-2::-1], recent[::-1], strict=False):
            if type(value) is NdArray and value.value is None and type(key) is str:
                return key
        return None

    def _require(self, what: str, position: int, size: int) -> None:
        if size > self._storage.size - position:
            raise cut_short(what, size, self._storage.size - position, self._storage.name, None, position)

    def _window(self, position: int) -> bytes:
        """Bytes that hold at least the next step."""
        if position - self._skipped > MAX_STRUCTURE_BYTES or len(self._stack) > MAX_VALUES:
            limits = f"{MAX_STRUCTURE_BYTES >> 20} MiB and {MAX_VALUES:,} values"
            raise FormatError(f"apart from its arrays, a pickle is limited to {limits}", self._storage.name)
        if len(self._memo) > MAX_MEMO_VALUES:
            raise FormatError(f"a pickle is limited to {MAX_MEMO_VALUES:,} values in its memo", self._storage.name)
        if len(self._marks) > _MAX_MARKS:
            raise FormatError("the pickle is nested far deeper than any checkpoint", self._storage.name)
        charge(self._storage, (position - self._skipped) * PARTS_PER_BYTE)
        self._require("the rest of the pickle", position, 1)
        window = bytes(self._storage.read(position, min(_WINDOW, self._storage.size - position)))
        self._require("the next value", position, _step_size(window, 0))
        return window

    def _string(self, kind: _Kind, position: int, size: int) -> Any:
        self._require("the next array or string", position, size)
        span = Span(self._storage, position, size, kind)
        if size > 255:
            self._skipped += size
        elif kind != "bytes":
            return span.value()
        return span

    def _lines(self, position: int, count: int) -> list[bytes]:
        data = bytes(self._storage.read(position, min(_MAX_LINE, self._storage.size - position)))
        *lines, _ = data.split(b"\n", count)
        if len(lines) < count:
            self._require("a line of text", position, min(len(data) + 1, _MAX_LINE))
            raise ValueError("a name does not end")
        return lines

    def _marked(self) -> list[Any]:
        start = self._marks.pop()
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _step(self, opcode: int, operand: int, position: int) -> int:
        """Returns how many bytes the opcode takes after its operand."""
        stack, builder = self._stack, self._builder
        match chr(opcode):
            case "\x95":  # FRAME
                self._require("the next frame of the pickle", position, operand)
            case "j":  # LONG_BINGET
                stack.append(self._memo[operand])
            case "J":  # BININT
                stack.append(operand - (operand >> 31 << 32))
            case "G":  # BINFLOAT
                stack.extend(struct.unpack(">d", operand.to_bytes(8, "little")))
            case "\x8a" | "\x8b":  # LONG1, LONG4
                if operand > _MAX_INTEGER_BYTES:
                    raise ValueError(f"an integer has more than {_MAX_INTEGER_BYTES} bytes")
                self._require("an integer", position, operand)
                stack.append(int.from_bytes(self._storage.read(position, operand), "little", signed=True))
                return operand
            case "I":  # INT, which Python 2 uses beyond 32 bits
                (digits,) = self._lines(position, 1)
                stack.append(int(digits))
                return len(digits) + 1
            case "c":  # GLOBAL
                module, name = self._lines(position, 2)
                stack.append(builder.named(module.decode(), name.decode()))
                return len(module) + len(name) + 2
            case "\x93":  # STACK_GLOBAL
                stack[-2:] = [builder.named(*stack[-2:])]
            case "\x82" | "\x83" | "\x84":  # EXT1, EXT2, EXT4
                stack.append(Global(f"copyreg extension {operand}"))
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
            case "}":  # EMPTY_DICT
                stack.append({})
            case "]":  # EMPTY_LIST
                stack.append([])
            case "\x8f":  # EMPTY_SET
                stack.append(set())
            case "s" | "u":  # SETITEM, SETITEMS
                items = [stack.pop(-2), stack.pop()] if opcode == ord("s") else self._marked()
                builder.set_items(stack[-1], items)
            case "a" | "e":  # APPEND, APPENDS
                items = [stack.pop()] if opcode == ord("a") else self._marked()
                builder.append(stack[-1], items)
            case "\x90":  # ADDITEMS
                items = self._marked()
                set.update(stack[-1], map(builder.key, items))
            case "\x91":  # FROZENSET
                stack.append(frozenset(map(builder.key, self._marked())))
            case "\x81" | "\x92":  # NEWOBJ, NEWOBJ_EX
                del stack[-1 if opcode == 0x81 else -2 :]
                stack[-1] = builder.instance(stack[-1])
            case "o":  # OBJ, for the old classes of Python 2
                stack.append(builder.instance(self._marked()[0]))
            case "0":  # POP
                stack.pop()
            case "1":  # POP_MARK
                self._marked()
            case "2":  # DUP
                stack.append(stack[-1])
            case "\x98":  # READONLY_BUFFER
                pass
            case "P" | "Q" | "\x97":  # PERSID, BINPERSID, NEXT_BUFFER
                problem = "the pickle refers to data outside itself, which paddle.save never does"
                raise UnsupportedError(f"{problem}; use the program that wrote it", self._storage.name, None, position)
            case _:
                raise ValueError(f"0x{opcode:02x} is no opcode of a binary pickle")
