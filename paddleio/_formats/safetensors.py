"""One safetensors file: the size of a JSON header, the header, and payloads that fill the rest without gaps."""

from __future__ import annotations

import functools
import itertools
import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .._bytes.allowance import HEADER_BYTES_PER_PART, charge
from .._bytes.cursor import Cursor
from .._bytes.sources import File
from .._bytes.storage import Storage
from .._bytes.writing.staging import Stage
from .._dtypes import WIDTHS, Shape, VarType, check_shape, describe, type_name
from .._errors import FETCH_AGAIN, FormatError, UnsupportedError, cut_short, listing
from .._tensor.entry import Entry, StoredEntry
from .._tensor.packed_index import PackedIndex, Row
from .._tensor.stream import write_payload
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

_INCOMPLETE = "its description needs a dtype, a shape and two data_offsets"

_ALIGNMENT = 64
_HEADER_ROOM = 256 << 10  # left free before an iterator's tensors: enough for some 2,000
_WORTH_THE_ROOM = 64 << 20  # a smaller file is written again without it


def read_safetensors(file: File, options: ReadOptions) -> Contents:
    storage = file.storage
    header, start = _read_header(storage)
    metadata = _parse_metadata(header.pop(_METADATA, None), storage.name)
    rows = _parse_tensors(header, start, storage.name)
    _check_coverage(rows, storage, start)

    disguised = [] if options.raw_bits else disguised_bfloat16(rows.values(), metadata, storage, start)
    rows |= {name: (offset, nbytes, name, VarType.BF16, shape) for offset, nbytes, name, _, shape in disguised}
    label = metadata.pop("format", None)
    contents = Contents("safetensors", PackedIndex(storage, rows))
    contents.writer = label and f"safetensors, format {label}"
    contents.extras = {METADATA_PREFIX + key: value for key, value in metadata.items()}
    contents.convention = Convention.of_label(label)._replace(bfloat16_as_uint16=bool(label and disguised))
    if disguised:
        names = listing([row[2] for row in disguised])
        contents.notes.append(f"uint16 is read as bfloat16, as Paddle means it, in {names}")
    return contents


def _damaged(problem: str, file: str, tensor: str | None = None) -> FormatError:
    return FormatError(f"{problem}; the file is damaged, so {FETCH_AGAIN}", file, tensor)


def _read_header(storage: Storage) -> tuple[dict[str, Any], int]:
    cursor = Cursor(storage)
    size = cursor.integer(8, "the size of the header")
    if size > MAX_HEADER_BYTES:
        raise FormatError(f"the header claims {size:,} bytes, and the limit is {MAX_HEADER_BYTES:,}", storage.name)
    charge(storage, size // HEADER_BYTES_PER_PART)
    text = cursor.take(size, "the header")
    try:
        header = json.loads(text.decode())
        if type(header) is not dict:
            raise _damaged("the header is not a JSON object", storage.name)
        # Looking for repeated keys doubles the time, and there are none if the keys account for every colon.
        if text.count(b":") != len(header) + sum(len(value) for value in header.values() if type(value) is dict):
            json.loads(text.decode(), object_pairs_hook=functools.partial(_refuse_repeats, file=storage.name))
    except FormatError:
        raise
    except (ValueError, RecursionError) as error:
        raise _damaged(f"the header is not valid JSON ({error})", storage.name) from None
    return header, cursor.position


def _refuse_repeats(pairs: list[tuple[str, Any]], file: str) -> None:
    if len(dict(pairs)) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _damaged(f"the header lists {repeated} twice", file)


def _parse_metadata(metadata: Any, file: str) -> dict[str, str]:
    if metadata is None:
        return {}
    if not isinstance(metadata, dict):
        raise _damaged(f"{_METADATA} is not a JSON object", file)
    if others := [key for key, value in metadata.items() if not isinstance(value, str)]:
        raise _damaged(f"{_METADATA} may hold only strings, unlike {listing(others)}", file)
    return metadata


def _parse_tensors(header: dict[str, Any], start: int, file: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    checked: dict[tuple[Any, ...], tuple[VarType, Shape, int]] = {}  # most tensors share their type and shape
    for name, fields in header.items():
        try:
            label, dims, (begin, end) = fields["dtype"], fields["shape"], fields["data_offsets"]
            known = checked.get(key := (label, type(dims), *dims))
        except (KeyError, TypeError, ValueError):
            raise _damaged(_INCOMPLETE, file, name) from None
        if known is None:
            known = checked[key] = _parse_type(label, dims, file, name)
        code, shape, nbytes = known
        if not (type(begin) is type(end) is int and 0 <= begin <= end < 1 << 64):
            raise _damaged(f"the data_offsets {[begin, end]!s:.80} are no range of bytes", file, name)
        if nbytes != end - begin:
            problem = f"{describe(code, shape)} takes {nbytes} bytes, but its data_offsets span {end - begin}"
            raise _damaged(problem, file, name)
        rows[name] = start + begin, nbytes, name, code, shape
    return rows


def _parse_type(label: Any, dims: Any, file: str, name: str) -> tuple[VarType, Shape, int]:
    if type(label) is not str or type(dims) is not list:
        raise _damaged(_INCOMPLETE, file, name)
    if label not in _CODES:
        problem = f"Paddle has no type for {label:.40}; convert the tensor to one of {', '.join(_CODES)}"
        raise UnsupportedError(problem, file, name)
    code, shape = _CODES[label], check_shape(dims, file, name)
    return code, shape, math.prod(shape) * WIDTHS[code]


def _check_coverage(rows: dict[str, Row], storage: Storage, start: int) -> None:
    position, previous = start, "the header"
    for offset, nbytes, name, code, shape in sorted(rows.values()):
        if offset < position:
            raise _damaged(f"its bytes overlap those of {previous}", storage.name, name)
        if offset > position:
            raise _damaged(f"{offset - position} bytes before it belong to no tensor", storage.name, name)
        position, previous = offset + nbytes, name
        if position > storage.size:
            raise cut_short(describe(code, shape), nbytes, storage.size - offset, storage.name, name, offset)
    if position < storage.size:
        raise _damaged(f"the last {storage.size - position} bytes belong to no tensor", storage.name)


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
