"""One safetensors file: the size of a JSON header, the header, and payloads that fill the rest without gaps."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .._cargo import Cargo, WriteOptions
from .._cursor import Cursor
from .._dtypes import WIDTHS, VarType, describe, type_name
from .._entry import Entry, StoredEntry
from .._errors import FETCH_AGAIN, FormatError, UnsupportedError, cut_short, listing
from .._index import Contents, Index, ReadOptions
from .._sources import File
from .._staging import Stage
from .._storage import FileStorage, Storage
from .._stream import write_payload
from .array_limits import check_shape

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

# PaddleNLP saves through NumPy, where Paddle's bfloat16 is uint16, and marks its files with one of these formats.
_PADDLE_FORMATS = ("np", "pd", "paddle")

_ALIGNMENT = 64
_HEADER_ROOM = 256 << 10  # left free before an iterator's tensors: enough for some 2,000
_WORTH_THE_ROOM = 64 << 20  # a smaller file is written again without it


def read_safetensors(file: File, options: ReadOptions) -> Contents:
    storage = file.storage
    header, start = _read_header(storage)
    metadata = _parse_metadata(header.pop(_METADATA, None), storage.name)
    entries = {name: _parse_entry(name, fields, storage, start) for name, fields in header.items()}
    _check_coverage(entries, storage, start)

    framework = metadata.pop("format", None)
    contents = Contents("safetensors", Index(dict(entries)))
    contents.writer = framework and f"safetensors, format {framework}"
    contents.extras = {METADATA_PREFIX + key: value for key, value in metadata.items()}
    if framework in _PADDLE_FORMATS and not options.raw_bits and (names := _relabel_bfloat16(entries)):
        contents.notes.append(f"uint16 is read as bfloat16, as PaddleNLP means it, in {listing(names)}")
    return contents


def _damaged(problem: str, file: str, tensor: str | None = None) -> FormatError:
    return FormatError(f"{problem}; the file is damaged, so {FETCH_AGAIN}", file, tensor)


def _read_header(storage: Storage) -> tuple[dict[str, Any], int]:
    """JSON objects inside the header stay tuples of pairs, in which a repeated key can still be seen."""
    cursor = Cursor(storage)
    size = cursor.integer(8, "the size of the header")
    if size > MAX_HEADER_BYTES:
        raise FormatError(f"the header claims {size:,} bytes, and the limit is {MAX_HEADER_BYTES:,}", storage.name)
    text = cursor.take(size, "the header")
    try:
        pairs = json.loads(text.decode(), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"the header is not valid JSON ({error})", storage.name) from None
    return _as_dict(pairs, "the header", storage.name), cursor.position


def _as_dict(pairs: Any, what: str, file: str, tensor: str | None = None) -> dict[str, Any]:
    if type(pairs) is not tuple:
        raise _damaged(f"{what} is not a JSON object", file, tensor)
    result = dict(pairs)
    if len(result) < len(pairs):
        last = {key: position for position, (key, _) in enumerate(pairs)}
        repeated = next(key for position, (key, _) in enumerate(pairs) if last[key] != position)
        raise _damaged(f"{what} lists {repeated} twice", file, tensor)
    return result


def _parse_metadata(pairs: Any, file: str) -> dict[str, str]:
    metadata = {} if pairs is None else _as_dict(pairs, _METADATA, file)
    if others := [key for key, value in metadata.items() if not isinstance(value, str)]:
        raise _damaged(f"{_METADATA} may hold only strings, unlike {listing(others)}", file)
    return metadata


def _parse_entry(name: str, pairs: Any, storage: Storage, start: int) -> StoredEntry:
    file = storage.name
    fields = _as_dict(pairs, "its description", file, name)
    label, shape, span = fields.get("dtype"), fields.get("shape"), fields.get("data_offsets")
    if not (type(label) is str and type(shape) is type(span) is list and len(span) == 2):
        raise _damaged("its description needs a dtype, a shape and two data_offsets", file, name)
    if label not in _CODES:
        problem = (
            f"Paddle has no type for {label:.40}; it has {', '.join(_CODES)}, so convert the tensor to one of them"
        )
        raise UnsupportedError(problem, file, name)
    begin, end = span
    if not (type(begin) is type(end) is int and 0 <= begin <= end < 1 << 64):
        raise _damaged(f"the data_offsets {span!s:.80} are no range of bytes", file, name)
    entry = StoredEntry(_CODES[label], check_shape(shape, file, name), storage, start + begin)
    if entry.nbytes != end - begin:
        problem = f"{describe(entry.code, shape)} takes {entry.nbytes} bytes, but its data_offsets span {end - begin}"
        raise _damaged(problem, file, name)
    return entry


def _check_coverage(entries: dict[str, StoredEntry], storage: Storage, start: int) -> None:
    position, previous = start, "the header"
    for offset, nbytes, name in sorted([(entry.offset, entry.nbytes, name) for name, entry in entries.items()]):
        if offset < position:
            raise _damaged(f"its bytes overlap those of {previous}", storage.name, name)
        if offset > position:
            raise _damaged(f"{offset - position} bytes before it belong to no tensor", storage.name, name)
        position, previous = offset + nbytes, name
        if position > storage.size:
            what = describe(entries[name].code, entries[name].shape)
            raise cut_short(what, nbytes, storage.size - offset, storage.name, name, offset)
    if position < storage.size:
        raise _damaged(f"the last {storage.size - position} bytes belong to no tensor", storage.name)


def _relabel_bfloat16(entries: dict[str, StoredEntry]) -> list[str]:
    """A writer that could say BF16 meant its U16."""
    if any(entry.code is VarType.BF16 for entry in entries.values()):
        return []
    names = [name for name, entry in entries.items() if entry.code is VarType.UINT16]
    for name in names:
        entries[name].code = VarType.BF16
    return names


def write_safetensors_file(stage: Stage, path: str, cargo: Cargo, options: WriteOptions) -> None:
    """The header keeps the order of the tensors. Payloads lie widest type first, which aligns them without gaps."""
    extras = cargo.extras.items()
    metadata = {key.removeprefix(METADATA_PREFIX): text for key, text in extras if key.startswith(METADATA_PREFIX)}
    tensors = cargo.tensors
    if not isinstance(tensors, Mapping):
        tensors, finished = _write_as_they_come(stage, path, cargo, metadata)
        if finished:
            return
    order = sorted(tensors, key=lambda name: -WIDTHS[tensors[name].code])
    header = _encode_header(tensors, order, metadata, path)
    with stage.create(path) as file:
        file.write(_framed(header, len(header) + -(8 + len(header)) % _ALIGNMENT))
        for name in order:
            write_payload(file, tensors[name], name)


def _write_as_they_come(
    stage: Stage, path: str, cargo: Cargo, metadata: dict[str, str]
) -> tuple[dict[str, Entry], bool]:
    """Only one tensor is in memory at a time. Unless this file turns out fit to keep, it is the source of the next."""
    written: dict[str, Entry] = {}
    aligned = True
    with stage.create(path) as file:
        storage = FileStorage.open(file.name, mmap=False)
        position = file.seek(_HEADER_ROOM)
        for name, entry in cargo.items():
            _label(name, entry, path)
            write_payload(file, entry, name)
            written[name] = StoredEntry(entry.code, entry.shape, storage, position)
            aligned &= position % WIDTHS[entry.code] == 0
            position += entry.nbytes
        header = _encode_header(written, list(written), metadata, path)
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


def _encode_header(tensors: Mapping[str, Entry], order: list[str], metadata: dict[str, str], path: str) -> bytes:
    header: dict[str, Any] = ({_METADATA: metadata} if metadata else {}) | dict.fromkeys(tensors)
    end = 0
    for name in order:
        entry = tensors[name]
        begin, end = end, end + entry.nbytes
        header[name] = {"dtype": _label(name, entry, path), "shape": entry.shape, "data_offsets": (begin, end)}
    try:
        text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError as error:
        nearby = error.object[max(error.start - 40, 0) : error.end]
        raise UnsupportedError(f"safetensors needs valid Unicode, unlike {nearby!r}; rename it", path) from None
    if len(text) + _ALIGNMENT > MAX_HEADER_BYTES:
        problem = f"the header needs {len(text):,} bytes, and the limit is {MAX_HEADER_BYTES:,}; give max_shard_size"
        raise UnsupportedError(problem, path)
    return text


def _framed(header: bytes, size: int) -> bytes:
    return size.to_bytes(8, "little") + header.ljust(size)
