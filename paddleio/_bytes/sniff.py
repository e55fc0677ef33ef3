"""Telling what a file is from its first bytes, and telling the user if that is the wrong kind."""

from __future__ import annotations

import re
from enum import Enum

from .. import _core
from .._errors import FormatError, TruncatedError
from .folders import Folder, is_url
from .storage import Storage

EXPORT_IT = "export an inference model with paddle.jit.save"
WITH_WEIGHTS = "convert the model with it as weights (--weights)"
HEAD_SIZE = 1024
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
CACHED_METADATA = ".auto_generated.metadata"  # what Paddle leaves beside safetensors files that it has loaded


class Kind(Enum):
    """The value says what the file is and, for one that paddleio cannot open, what to do."""

    RECORDS = "a file of tensor records (weights)"
    PROTOBUF_PROGRAM = "a protobuf program"
    JSON_PROGRAM = "a JSON program"
    PICKLE = "a pickle, as paddle.save writes for a training checkpoint"
    SAFETENSORS = "a safetensors file"
    SHARD_INDEX = "the index of a sharded checkpoint"
    LITE = "a Paddle-Lite model"
    ZIP = "a zip archive, an .npz file or a PyTorch checkpoint"
    OLD_PYTORCH = "a PyTorch checkpoint"
    TAR = "a tar archive"
    COMPRESSED = "a compressed archive"
    CUV = "a Boost archive, which does not record its element type; read it with paddleio.cuv.load(path, dtype)"
    EMPTY = "empty (0 bytes), so a download or save failed; download or export it again"
    ZEROS = "nothing but zero bytes at its start, as an unfinished download leaves; download it again"
    LFS_POINTER = "a Git LFS pointer that stands in for the real file; run `git lfs pull`, or download the file itself"
    HTML = "an HTML or XML page, probably a server's error page; download the file again from its direct (raw) link"
    APPLE_DOUBLE = "macOS metadata (an AppleDouble file); open the file of the same name without the leading ._"
    ONNX = "an ONNX model, not a Paddle one; open it with onnx or onnxruntime"
    NPY = "a NumPy .npy array; open it with numpy.load"
    HDF5 = "an HDF5 (Keras) file, not a Paddle one; open it with h5py"
    GGUF = "a GGUF file, not a Paddle one; open it with gguf"
    IMAGE = "an image, not a model; give the model's folder, program or weights"
    JSON = "a JSON config, not a program or weights; give the model's folder or the program that lies beside it"
    YAML = "a YAML config, not a program or weights; give the model's folder or the program that lies beside it"
    TEXT = "plain text, not a program or weights; give the model's folder, or download the file again"
    UNKNOWN = (
        "in no format that Paddle writes; it may be damaged, encrypted or not a model, so check where it came from"
    )


PROGRAMS = frozenset({Kind.PROTOBUF_PROGRAM, Kind.JSON_PROGRAM})
_READABLE = PROGRAMS | {Kind.RECORDS, Kind.PICKLE, Kind.SAFETENSORS, Kind.SHARD_INDEX, Kind.LITE}
_READABLE |= {Kind.ZIP, Kind.OLD_PYTORCH, Kind.TAR, Kind.COMPRESSED}

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_SIGNATURES = (
    # Block 0: its length, then idx = 0 and the tag of parent_idx. A file may end anywhere in that.
    (Kind.PROTOBUF_PROGRAM, rb"\n" + _VARINT + rb"\x08\x00\x10|\n[\x80-\xff]+([\x00-\x7f](\x08\x00?)?)?\Z"),
    (Kind.TAR, rb".{257}ustar(\x00|  \x00)"),
    # A tar file of the oldest kind, or one that ends in its first header: a name, then numbers in octal.
    (Kind.TAR, rb"(?=[^\0-\x1f]+\x00).{99}\x00([0-7 ]{6}[0-7 ]\x00){3}|[\w./@-]{2,99}\x00{8}[0-7 \0]{0,140}\Z"),
    (Kind.SAFETENSORS, rb'.{4}\x00{4}\{\s*("|\}|\Z)'),
    (Kind.OLD_PYTORCH, rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"),
    (Kind.ZIP, rb"PK(\x03\x04|\x05\x06)"),
    (Kind.COMPRESSED, rb"\x1f\x8b\x08|BZh[1-9]|\xfd7zXZ"),
    (Kind.CUV, rb"(\x16\x00{3}(\x00{4})?|\s*22 )serialization::archive"),
    (Kind.PICKLE, rb"\x80([\x02-\x05][^\0]|[\x02-\x05]?\Z)"),
    (Kind.APPLE_DOUBLE, rb"\x00\x05\x16\x07"),
    (Kind.LITE, rb"[\x00-\x02]\x00([\w.+-]{2,15}\x00|[\w.+-]{16}|[\w.+-]{1,15}\Z)"),
    (Kind.ONNX, rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]"),
    (Kind.NPY, rb"\x93NUMPY"),
    (Kind.HDF5, rb"\x89HDF"),
    (Kind.GGUF, rb"GGUF"),
    (Kind.IMAGE, rb"\x89PNG|\xff\xd8\xff"),
)
_TEXT_SIGNATURES = (
    (Kind.JSON_PROGRAM, r'\s*\{.*("base_code"\s*:|"program"\s*:\s*\{\s*"regions")'),
    (Kind.SHARD_INDEX, r'\s*\{.*("weight_map"|"metadata"\s*:\s*\{.*"total_size")\s*:'),
    (Kind.LFS_POINTER, r"\s*version https://git-lfs"),
    (Kind.HTML, r"\s*<[!?a-zA-Z]"),
    (Kind.JSON, r'\s*(\{|\[\s*["{\[\d\]])'),
    (Kind.YAML, r"(\s*#[^\n]*\n)*\s*(---|[\w.-]+:(\s|\Z))"),
    (Kind.TEXT, r""),
)


def starts_as_record(head: bytes) -> bool:
    """Whether these bytes can begin a dense or SelectedRows record."""
    if not head or any(head[:4]):
        return False
    for selected_rows in (False, True):
        try:
            _core.parse_header(head, selected_rows)
        except _core.HeaderFault as fault:
            if fault.args[0] != "short":
                continue
        return True
    return False


def identify(head: bytes) -> Kind:
    if not head:
        return Kind.EMPTY
    if not any(head[:4]):
        if starts_as_record(head):
            return Kind.RECORDS
        if not any(head):
            return Kind.ZEROS
        # A damaged first header is best explained by the record parser.
        return Kind.UNKNOWN if any(head[:16]) else Kind.RECORDS
    for kind, signature in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return kind
    import json  # a start needs it nowhere else

    text = head.decode(json.detect_encoding(head), "replace")
    if re.search(r"[\x00-\x08\x0e-\x1f]", text) or text.count("\ufffd") > 1 + len(text) // 8:
        return Kind.UNKNOWN
    if text and '{"base_code":'.startswith(text):
        return Kind.JSON_PROGRAM
    return next(kind for kind, signature in _TEXT_SIGNATURES if re.match(signature, text, re.DOTALL))


def kind_of(storage: Storage) -> Kind:
    return identify(storage.head(HEAD_SIZE))


def kind_in(folder: Folder, name: str) -> Kind:
    """For looking around: a local neighbour that cannot be read does not concern us. A failed request does."""
    try:
        head = folder.head(name, HEAD_SIZE)
    except OSError as error:
        if is_url(folder.name) and (not isinstance(error, FileNotFoundError) or folder.has(name)):
            raise
        return Kind.UNKNOWN
    kind = Kind.UNKNOWN if name.endswith(CACHED_METADATA) else identify(head)
    return Kind.UNKNOWN if kind is Kind.RECORDS and not starts_as_record(head) else kind  # a raw array, say


def wrong_file(kind: Kind, name: str, expected: str | None = None) -> FormatError:
    """`expected` is "a program" or "weights", if the file was given as one of the two."""
    problem = f"expected {expected}, but this file is {kind.value}" if expected else f"this file is {kind.value}"
    if expected and (kind is Kind.RECORDS or kind in PROGRAMS):
        problem += "; give the program first and the weights second"
    elif expected and kind in (Kind.PICKLE, Kind.SAFETENSORS, Kind.OLD_PYTORCH):
        advice = f"open it by itself, {WITH_WEIGHTS}, or {EXPORT_IT}"
        problem += f"; a training checkpoint is no part of an inference model, so {advice}"
    elif kind in _READABLE:
        problem += "; open it by itself" if expected else ", which this version of paddleio does not read"
    return (TruncatedError if kind is Kind.EMPTY else FormatError)(problem, name)
