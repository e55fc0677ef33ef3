"""One safetensors file: the size of a JSON header, the header, and payloads that fill the rest without gaps."""

from __future__ import annotations

import functools
import itertools
import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._bytes.allowance import HEADER_BYTES_PER_PART, charge
from .._bytes.cursor import Cursor
from .._bytes.sources import File
from .._bytes.storage import Storage
from .._bytes.writing.staging import Stage
from .._dtypes import WIDTHS, Shape, VarType, check_shape, describe, type_name
from .._errors import FETCH_AGAIN, FormatError, UnsupportedError, cut_short, listing
from .._tensor.entry import Entry, StoredEntry
from .._tensor.index import Index
from .._tensor.stream import write_payload
from .._tensor.table_index import TableIndex, entry_in
from .contents import Contents, ReadOptions, WriteOptions
from .convention import PADDLE_LABELS, Convention
from .disguised import FOREIGN_PADDING, disguised_bfloat16

MAX_HEADER_BYTES = 100_000_000  # as in the safetensors library
_METADATA = "__metadata__"
METADATA_PREFIX = _METADATA + "."  # of the extras that stand for it

_CODES = {
    "BOOL": VarType.BOOL,
    "I8": VarType.INT8,
    "I16": VarType.INT16,
    "I32": VarType.INT32,
    "I64": VarType.INT64,
    "U8": VarType.UINT8,
    "U16": VarType.UINT16,
    "U32": VarType.UINT32,
    "U64": VarType.UINT64,
    "F8_E4M3": VarType.FP8_E4M3FN,
    "F8_E5M2": VarType.FP8_E5M2,
    "BF16": VarType.BF16,
    "F16": VarType.FP16,
    "F32": VarType.FP32,
    "F64": VarType.FP64,
    "C64": VarType.COMPLEX64,
}
_LABELS = {code: label for label, code in _CODES.items()}

_ALIGNMENT = 64
_HEADER_ROOM = 256 << 10  # left free before an iterator's tensors: enough for some 2,000
_WORTH_THE_ROOM = 64 << 20  # a smaller file is written again without it


def read_safetensors(file: File, options: ReadOptions) -> Contents:
    storage = file.storage
    header = _Header(storage)
    _check_coverage(header)
    disguised = (
        []
        if options.raw_bits
        else disguised_bfloat16(header.index(), header.table.codes(), header.metadata, storage, header.size)
    )
    if disguised:
        header.table.retype(VarType.UINT16, VarType.BF16)
    label = header.metadata.pop("format", None)
    contents = Contents("safetensors", header.index())
    contents.writer = label and f"safetensors, format {label}"
    contents.extras = {METADATA_PREFIX + key: value for key, value in header.metadata.items()}
    contents.convention = Convention.of_label(label)._replace(bfloat16_as_uint16=bool(label and disguised))
    if disguised:
        contents.notes.append(f"uint16 is read as bfloat16, as Paddle means it, in {listing(disguised)}")
    return contents


def _damaged(problem: str, file: str, tensor: str | None = None) -> FormatError:
    return FormatError(f"{problem}; the file is damaged, so {FETCH_AGAIN}", file, tensor)


class _Header:
    """The core walks its members and reads the usual description of a tensor. It hands back any other value."""

    def __init__(self, storage: Storage) -> None:
        cursor = Cursor(storage)
        size = cursor.integer(8, "the size of the header")
        if size > MAX_HEADER_BYTES:
            raise FormatError(f"the header claims {size:,} bytes, and the limit is {MAX_HEADER_BYTES:,}", storage.name)
        charge(storage, size // HEADER_BYTES_PER_PART)
        text = cursor.take(size, "the header")
        self.storage, self.size, self.table = storage, cursor.position, _core.RecordTable()
        self.names: list[str] = []
        self.metadata: dict[str, str] = {}
        self._has_metadata = False
        self._long_shapes: dict[str, Shape] = {}  # their rows in the table are flat
        try:
            _core.scan_safetensors(text, self.size, _LABELS, self.table, self.names, self._decode, self._take)
            if _core.has_repeats(self.names):
                raise ValueError("a name is repeated")
        except (ValueError, RecursionError, UnsupportedError):
            self._explain(text)
            raise

    def _decode(self, text: bytes) -> Any:
        return json.loads(text.decode(), object_pairs_hook=functools.partial(_without_repeats, file=self.storage.name))

    def _explain(self, text: bytes) -> None:
        """A fault of the text as a whole comes before that of one tensor."""
        try:
            if type(json.loads(text.decode())) is not dict:
                raise _damaged("the header is not a JSON object", self.storage.name) from None
            self._decode(text)
        except FormatError as error:
            raise error from None
        except (ValueError, RecursionError) as error:
            raise _damaged(f"the header is not valid JSON ({error})", self.storage.name) from None

    def _take(self, name: str, value: Any) -> None:
        if name == _METADATA:
            if self._has_metadata:
                raise ValueError("a name is repeated")
            self.metadata, self._has_metadata = _parse_metadata(value, self.storage.name), True
            return
        begin, code, shape = _parse_tensor(value, self.storage.name, name)
        if len(shape) > _core.MAX_RANK:
            self._long_shapes[name], shape = shape, (math.prod(shape),)
        self.table.append(begin, self.size, code, shape)
        self.names.append(name)

    def index(self) -> Index:
        if not self._long_shapes:
            return TableIndex(self.storage, self.table, self.names)
        entries = {name: entry_in(self.storage, self.table, row) for row, name in enumerate(self.names)}
        for name, shape in self._long_shapes.items():
            entries[name].shape = shape
        return Index({**entries})


def _without_repeats(pairs: list[tuple[str, Any]], file: str) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _damaged(f"the header lists {repeated} twice", file)
    return members


def _parse_metadata(metadata: Any, file: str) -> dict[str, str]:
    if metadata is None:
        return {}
    if not isinstance(metadata, dict):
        raise _damaged(f"{_METADATA} is not a JSON object", file)
    if others := [key for key, value in metadata.items() if not isinstance(value, str)]:
        raise _damaged(f"{_METADATA} may hold only strings, unlike {listing(others)}", file)
    return metadata


def _parse_tensor(fields: Any, file: str, name: str) -> tuple[int, VarType, Shape]:
    """Its first data offset, type and shape."""
    match fields:
        case {"dtype": str() as label, "shape": list() as dims, "data_offsets": [begin, end]}:
            if label not in _CODES:
                problem = f"Paddle has no type for {label:.40}; convert the tensor to one of {', '.join(_CODES)}"
                raise UnsupportedError(problem, file, name)
            code, shape = _CODES[label], check_shape(dims, file, name)
        case _:
            raise _damaged("its description needs a dtype, a shape and two data_offsets", file, name)
    if not (type(begin) is type(end) is int and 0 <= begin <= end < 1 << 64):
        raise _damaged(f"the data_offsets {[begin, end]!s:.80} are no range of bytes", file, name)
    if (nbytes := math.prod(shape) * WIDTHS[code]) != end - begin:
        raise _damaged(
            f"{describe(code, shape)} takes {nbytes} bytes, but its data_offsets span {end - begin}", file, name
        )
    return begin, code, shape


def _check_coverage(header: _Header) -> None:
    file, room = header.storage.name, header.storage.size - header.size
    begins, sizes = header.table.extents()
    order = np.lexsort((sizes, begins))
    begins, ends = begins[order], (begins + sizes)[order]
    expected = np.concatenate([np.zeros(1, np.uint64), ends])
    for at in np.flatnonzero((begins != expected[:-1]) | (ends > room))[:1]:
        name, begin, gap = header.names[order[at]], int(begins[at]), int(begins[at]) - int(expected[at])
        if gap < 0:
            raise _damaged(f"its bytes overlap those of {header.names[order[at - 1]]}", file, name)
        if gap > 0:
            raise _damaged(f"{gap} bytes before it belong to no tensor", file, name)
        entry = header.index()[name]
        raise cut_short(describe(entry.code, entry.shape), entry.nbytes, room - begin, file, name, header.size + begin)
    if spare := room - int(expected[-1]):
        raise _damaged(f"the last {spare} bytes belong to no tensor", file)


def write_safetensors_file(stage: Stage, path: str, contents: Contents, options: WriteOptions) -> None:
    """The header lists the tensors in the order of their payloads, or PaddleNLP refuses the file."""
    tensors = dict(contents.index.items())
    if contents.stream is not None:
        tensors, finished = _write_as_they_come(stage, path, contents)
        if finished:
            return
    order = _aligned_order(tensors)
    header = _encode_header(tensors, order, contents, path)
    with stage.create(path) as file:
        file.write(_framed(header, len(header) + -(8 + len(header)) % _ALIGNMENT))
        for name in order:
            write_payload(file, tensors[name], name)


def _aligned_order(tensors: Mapping[str, Entry]) -> list[str]:
    """The format allows no gaps. If the given order would misalign a tensor, the widest types come first."""
    starts = itertools.accumulate((entry.nbytes for entry in tensors.values()), initial=0)
    if any(start % WIDTHS[entry.code] for start, entry in zip(starts, tensors.values(), strict=False)):
        return sorted(tensors, key=lambda name: -WIDTHS[tensors[name].code])
    return list(tensors)


def _write_as_they_come(stage: Stage, path: str, contents: Contents) -> tuple[dict[str, Entry], bool]:
    """Only one tensor is in memory at a time. Unless this file turns out fit to keep, it is the source of the next."""
    written: dict[str, Entry] = {}
    aligned = True
    with stage.create(path) as file:
        storage = stage.read_back(file)
        position = file.seek(_HEADER_ROOM)
        for name, entry in contents.tensors():
            _label(name, entry, path)
            write_payload(file, entry, name)
            written[name] = StoredEntry(entry.code, entry.shape, storage, position)
            aligned &= position % WIDTHS[entry.code] == 0
            position += entry.nbytes
        header = _encode_header(written, list(written), contents, path)
        finished = aligned and position >= _WORTH_THE_ROOM and 8 + len(header) <= _HEADER_ROOM
        if finished:
            storage.close()
            file.seek(0)
            file.write(_framed(header, _HEADER_ROOM - 8))
    return written, finished


def _label(name: str, entry: Entry, path: str) -> str:
    if name == _METADATA:
        raise UnsupportedError("safetensors keeps this name for itself; rename the tensor", path, name)
    if entry.code not in _LABELS:
        problem = f"safetensors has no type for {type_name(entry.code)}; convert the tensor, or save as .npz"
        raise UnsupportedError(problem, path, name)
    return _LABELS[entry.code]


def _metadata(contents: Contents, has_uint16: bool) -> dict[str, str]:
    metadata = {"format": contents.convention.label} if contents.convention.label else {}
    extras = contents.extras.items()
    metadata |= {key.removeprefix(METADATA_PREFIX): text for key, text in extras if key.startswith(METADATA_PREFIX)}
    if has_uint16 and metadata.get("format") in PADDLE_LABELS:  # it would declare them bfloat16
        del metadata["format"]
    return metadata


def _encode_header(tensors: Mapping[str, Entry], order: list[str], contents: Contents, path: str) -> bytes:
    has_uint16 = VarType.UINT16 in {entry.code for entry in tensors.values()}
    metadata = _metadata(contents, has_uint16)
    disguise = contents.convention.bfloat16_as_uint16 and metadata.get("format") in PADDLE_LABELS
    header: dict[str, Any] = {_METADATA: metadata} if metadata else {}
    end = 0
    for name in order:
        entry = tensors[name]
        begin, end = end, end + entry.nbytes
        label = _label(name, entry, path)
        header[name] = {
            "dtype": "U16" if disguise and label == "BF16" else label,
            "shape": entry.shape,
            "data_offsets": (begin, end),
        }
    try:
        text = json.dumps(header, ensure_ascii=False, separators=(",", ":"), check_circular=False).encode()
    except UnicodeEncodeError as error:
        nearby = error.object[max(error.start - 40, 0) : error.end]
        raise UnsupportedError(f"safetensors needs valid Unicode, unlike {nearby!r}; rename it", path) from None
    text += FOREIGN_PADDING if has_uint16 else b""
    if len(text) + _ALIGNMENT > MAX_HEADER_BYTES:
        problem = f"the header needs {len(text):,} bytes, and the limit is {MAX_HEADER_BYTES:,}; give max_shard_size"
        raise UnsupportedError(problem, path)
    return text


def _framed(header: bytes, size: int) -> bytes:
    return size.to_bytes(8, "little") + header.ljust(size)
