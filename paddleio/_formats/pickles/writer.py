"""Writing the pickle that `paddle.save` would, with payloads streamed."""

from __future__ import annotations

import functools
import pickle
from typing import Any, BinaryIO

import numpy as np

from ..._bytes.writing.staging import Stage
from ..._dtypes import VarType, type_name
from ..._errors import FormatError, UnsupportedError, listing, warn
from ..._tensor.entry import Entry
from ..._tensor.nesting import Leaf, arranged
from ..._tensor.stream import write_payload
from ..._tensor.values import Vocab
from ..contents import Contents, WriteOptions
from . import NAME_TABLE, SLICE_TABLE
from .contents import MAX_KEY_CHARACTERS
from .objects import Placeholder

# Every NumPy reads numpy.core; only those from 1.26 on read numpy._core, which NumPy 2 would write.
_EMPTY_ARRAY = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85C\x01b\x87R"
_SCALAR = b"cnumpy.core.multiarray\nscalar\n"
_FLOAT8 = "convert it with dtype, or use .safetensors"
_UNFIT = {
    VarType.FP8_E4M3FN: _FLOAT8,
    VarType.FP8_E5M2: _FLOAT8,
    VarType.UINT16: "it would be read as bfloat16, so make it int32 or use .safetensors; "
    "if these are the bits of bfloat16, give array.view(ml_dtypes.bfloat16) or leave out raw_bits",
}


def _opcodes(value: Any) -> bytes:
    """What pushes a value. Protocol 3 has no frames and numbers its memo outright, so its output can be spliced."""
    return pickle.dumps(value, 3)[2:-1]


@functools.cache
def _dtype_opcodes(code: VarType) -> bytes:
    return _opcodes((VarType.UINT16 if code is VarType.BF16 else code).dtype)


class _Writer:
    def __init__(self, file: BinaryIO, path: str, contents: Contents) -> None:
        self.unsigned: list[str] = []  # Paddle makes no tensors of these
        self._file = file
        self._path = path
        self._contents = contents
        self._tensors = dict(contents.index.items())
        self._internal = {
            name: internal for internal, name in contents.structured_names().items()
        } | contents.name_table
        self._as_pairs = False

    def write(self, tree: Any) -> None:
        self._file.write(pickle.PROTO + b"\x04")
        convention = self._contents.convention
        implied = convention.layout == "paddle" and self._internal
        if convention.layout and not implied:
            self._file.write(pickle.SHORT_BINBYTES + bytes([len(convention.remark)]) + convention.remark + pickle.POP)
        top = [leaf.name for leaf in tree.values() if self._is_tensor(leaf)] if isinstance(tree, dict) else []
        if isinstance(tree, dict) and len(top) == len(self._tensors):
            self._state_dict(tree)
        else:
            # Paddle makes tensors of either the pairs or the bare arrays, so the two are never mixed.
            self._as_pairs = any(name in self._internal for name in self._tensors)
            self._node(tree)
        self._file.write(pickle.STOP)

    def _is_tensor(self, node: Any) -> bool:
        return isinstance(node, Leaf) and node.name in self._tensors

    def _state_dict(self, tree: dict[Any, Any]) -> None:
        self._node(tree)
        names = {key: leaf.name for key, leaf in tree.items() if self._is_tensor(leaf)}
        if self._contents.stream is not None:
            for name, entry in self._contents.stream:
                if name in tree:
                    raise FormatError("another value has this name; rename one of the two", self._path, name)
                names[name] = name
                self._file.write(self._key(name))
                self._tensor(name, entry)
                self._file.write(pickle.SETITEM)
        if NAME_TABLE not in tree and any(name in self._internal for name in names.values()):
            # Paddle makes tensors only of the keys in the table.
            table = {key: self._internal.get(name, name) for key, name in names.items()}
            self._file.write(_opcodes(NAME_TABLE) + _opcodes(table) + pickle.SETITEM)

    def _node(self, node: Any) -> None:
        write = self._file.write
        if self._is_tensor(node):
            write(_opcodes(self._internal.get(node.name, node.name)) if self._as_pairs else b"")
            self._tensor(node.name, self._tensors[node.name])
            write(pickle.TUPLE2 if self._as_pairs else b"")
        elif isinstance(node, Leaf):
            write(self._plain(self._contents.extras[node.name], node.name))
        elif isinstance(node, dict):
            write(pickle.EMPTY_DICT + pickle.MARK)
            for key, item in node.items():
                write(self._key(key))
                self._node(item)
            write(pickle.SETITEMS)
        else:
            as_tuple = isinstance(node, tuple) and not self._looks_like_pair(node)
            write(pickle.MARK if as_tuple else pickle.EMPTY_LIST + pickle.MARK)
            for item in node:
                self._node(item)
            write(pickle.TUPLE if as_tuple else pickle.APPENDS)

    def _looks_like_pair(self, node: tuple[Any, ...]) -> bool:
        """A tuple of a string and an array would be read as one named tensor, so it is written as a list."""
        if len(node) != 2 or not isinstance(node[0], Leaf) or not self._is_tensor(node[1]):
            return False
        return isinstance(self._contents.extras.get(node[0].name), str)

    def _key(self, key: Any) -> bytes:
        if isinstance(key, str | bytes) and len(key) > MAX_KEY_CHARACTERS:
            problem = f"a key longer than {MAX_KEY_CHARACTERS:,} characters would not open again; shorten it"
            raise UnsupportedError(problem, self._path)
        return self._plain(key, key)

    def _plain(self, value: Any, name: object) -> bytes:
        try:
            if isinstance(value, np.generic):
                return _SCALAR + _opcodes(value.__reduce__()[1]) + pickle.REDUCE
            if type(value) is np.ndarray:
                return _EMPTY_ARRAY + _opcodes(value.__reduce__()[2]) + pickle.BUILD
            return _opcodes(dict(value) if isinstance(value, Vocab) else value)
        except (pickle.PicklingError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise UnsupportedError(f"{name} cannot be pickled ({error}); leave it out", self._path) from error

    def _tensor(self, name: str, entry: Entry) -> None:
        if name in (NAME_TABLE, SLICE_TABLE):
            raise UnsupportedError("Paddle keeps this name for itself; rename the tensor", self._path, name)
        if entry.code in _UNFIT:
            problem = f"a checkpoint cannot hold {type_name(entry.code)}; {_UNFIT[entry.code]}"
            raise UnsupportedError(problem, self._path, name)
        if entry.code in (VarType.UINT32, VarType.UINT64):
            self.unsigned.append(name)
        opcode, width = (pickle.BINBYTES, 4) if entry.nbytes < 1 << 32 else (pickle.BINBYTES8, 8)
        state = pickle.MARK + _opcodes(1) + _opcodes(entry.shape) + _dtype_opcodes(entry.code) + pickle.NEWFALSE
        self._file.write(_EMPTY_ARRAY + state + opcode + entry.nbytes.to_bytes(width, "little"))
        write_payload(self._file, entry, name)
        self._file.write(pickle.TUPLE + pickle.BUILD)


def write_pickle_file(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    """The tensors of an iterator go at the top level, since they come in no known order."""
    placeholders = {name: value.name for name, value in contents.extras.items() if isinstance(value, Placeholder)}
    names = list(contents.index)
    tree = arranged(contents.tree, names + [name for name in contents.extras if name not in placeholders], path)
    if contents.stream is not None and not isinstance(tree, dict):
        tree = arranged(None, [name for name in contents.extras if name not in placeholders], path)
    with stage.create(path) as file:
        writer = _Writer(file, path, contents)
        writer.write(tree)
    if writer.unsigned:
        warn(f"{path}: paddle.load needs return_numpy=True for the unsigned integers of {listing(writer.unsigned)}")
    if placeholders:
        lost = listing([f"{name} ({kind})" for name, kind in placeholders.items()])
        warn(f"{path}: objects of unknown classes cannot be written, so it lacks {lost}")
