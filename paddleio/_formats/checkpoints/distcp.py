"""Distributed checkpoints: each rank's pieces in a file of its own, and a pickle that says where they belong."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from ..._bytes.folders import Folder, check_inside
from ..._bytes.sniff import CACHED_METADATA, Kind, wrong_file
from ..._bytes.sources import File
from ..._dtypes import CODE_BY_NAME, FROM_ML_DTYPES, WIDTHS, Shape, VarType, describe
from ..._errors import FETCH_AGAIN, FormatError, MissingPartError, PaddleIOError, listing, plural
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.merged import MergedEntry, Region, tiling_fault
from ..._tensor.nesting import MAX_DEPTH, Leaf
from ..._tensor.rearranged import RecastEntry
from ..._tensor.tiles import tiles_of_run
from ..contents import Contents, ReadOptions
from ..pickles.machine import DAMAGE, damaged, unpickle
from ..pickles.objects import Instance, checked_shape, fetched
from .parts import folder_of, missing_parts, read_part

_SUFFIX = ".metadata"


class _Place(NamedTuple):
    """What the copies of one piece have in common."""

    key: str
    offset: Shape
    flat_range: Shape | None  # set if only these elements of the piece are stored


class _Piece(NamedTuple):
    place: _Place
    shape: Shape
    global_shape: Shape | None
    dtype: str | None


def is_metadata(root: Any) -> bool:
    """The module of the class has moved between versions."""
    return type(root) is Instance and root.name.startswith("paddle.") and root.name.endswith(".metadata.Metadata")


def _text(value: Any) -> str:
    value = fetched(value)
    if not isinstance(value, str):
        raise ValueError("a name is not a string")
    return value


def _place(key: Any, fields: dict[str, Any]) -> _Place:
    flat_range = fields.get("flattened_range") if fields.get("is_flattened") else None
    offset = checked_shape(fields["global_offset"])
    return _Place(_text(key), offset, None if flat_range is None else checked_shape(flat_range))


def _piece(key: str, fields: dict[str, Any]) -> _Piece:
    whole, dtype = fields.get("global_shape"), fields.get("dtype")
    whole = None if whole is None else checked_shape(whole)
    dtype = dtype if isinstance(dtype, str) else None
    return _Piece(_place(key, fields), checked_shape(fields["local_shape"]), whole, dtype)


class _Reader:
    def __init__(self, fields: dict[str, Any], file: File, options: ReadOptions) -> None:
        self.parts: dict[str, Contents] = {}
        self._name = file.storage.name
        self._folder = folder_of(file)
        self._options = options
        copies: dict[_Place, list[str]] = {}
        for index, name in fields["storage_metadata"].items():
            place = _place(index.state["tensor_key"], index.state)
            copies.setdefault(place, []).append(check_inside(_text(name), self._name))
        present = set(filter(self._folder.has, {name for names in copies.values() for name in names}))
        if missing := {names[0] for names in copies.values() if present.isdisjoint(names)}:
            raise missing_parts(sorted(missing), file)
        self._files = {place: next(filter(present.__contains__, names)) for place, names in copies.items()}

    def _fault(self, problem: str, key: str) -> FormatError:
        return FormatError(f"{problem}; the checkpoint is damaged, or mixes files of different saves", self._name, key)

    def _stored(self, piece: _Piece) -> Entry:
        key, offset, flat_range = piece.place
        name = self._files.get(piece.place)
        if name is None:
            raise self._fault(f"no file is listed for its piece at {list(offset)}", key)
        if name not in self.parts:
            self.parts[name] = read_part(self._folder, name, self._options)
        entry = self.parts[name].index.get(key)
        if entry is None:
            raise self._fault(f"{name} should hold a piece of it but does not", key)
        begin, end = flat_range or (0, math.prod(piece.shape))
        fits = entry.shape == piece.shape or entry.shape in ((end - begin,), ()) or flat_range is not None
        if not fits or entry.size != end - begin or end > math.prod(piece.shape):
            wanted = f"elements {begin} to {end} of " if flat_range else ""
            raise self._fault(f"{name} holds {describe(entry.code, entry.shape)}, not {wanted}{list(piece.shape)}", key)
        # A pickle keeps only the bits of the types that NumPy lacks.
        code = CODE_BY_NAME.get(piece.dtype or "")
        as_bits = entry.code in (VarType.INT8, VarType.UINT16) and not self._options.raw_bits
        if as_bits and code in FROM_ML_DTYPES and WIDTHS[code] == WIDTHS[entry.code]:
            return RecastEntry(entry, code)
        return entry

    def _whole_shape(self, key: str, pieces: list[_Piece]) -> Shape:
        if not pieces:
            raise self._fault("it has no pieces", key)
        shapes = {piece.global_shape for piece in pieces if piece.global_shape is not None}
        ends = [tuple(map(operator.add, piece.place.offset, piece.shape)) for piece in pieces]
        shape = checked_shape(min(shapes, default=[max(axis) for axis in zip(*ends, strict=False)]))
        if len(shapes) > 1 or any(len(shape) != len(dims) for dims in (*ends, *(piece.shape for piece in pieces))):
            raise self._fault("its pieces disagree about its shape", key)
        return shape

    def tensor(self, key: str, listed: list[Any]) -> Entry:
        pieces = list(dict.fromkeys(_piece(key, each.state) for each in listed))  # replicas are listed alike
        shape = self._whole_shape(key, pieces)
        filled = [piece for piece in pieces if _count(piece)]  # an uneven split can leave a rank nothing
        entries = [self._stored(piece) for piece in filled or pieces[:1]]
        if len({entry.code for entry in entries}) > 1:
            raise self._fault("its pieces disagree about its dtype", key)
        if len({self._files[piece.place] for piece in filled}) < len(filled):
            raise self._fault("its pieces overlap: one stored array is listed for two of them", key)
        regions = [
            Region(tuple(map(operator.add, piece.place.offset, start)), extent, entry, first)
            for piece, entry in zip(filled, entries, strict=False)
            for start, extent, first in tiles_of_run(piece.shape, (piece.place.flat_range or (0,))[0], entry.size)
        ]
        if fault := tiling_fault(shape, regions):
            raise self._fault(fault, key)
        return MergedEntry(entries[0].code, shape, regions)


def _count(piece: _Piece) -> int:
    begin, end = piece.place.flat_range or (0, math.prod(piece.shape))
    return end - begin


def _tree(names: list[str], paths: dict[str, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for name in names:
        path = paths.get(name) or (name,)
        if len(path) > MAX_DEPTH:
            raise ValueError(f"a key has more than {MAX_DEPTH} levels")
        *parents, last = map(_text, path)
        node = root
        for key in parents:
            node = node.setdefault(key, {})
        if node.setdefault(last, Leaf(name)) != Leaf(name):
            raise ValueError("two tensors have one place")
    return root


def read_distcp(metadata: Instance, file: File, options: ReadOptions) -> Contents:
    try:
        reader = _Reader(metadata.state, file, options)
        listed = metadata.state["state_dict_metadata"]
        if sum(map(len, listed.values())) > file.storage.size:
            raise ValueError("it repeats its pieces far more often than any checkpoint")
        tensors = {_text(key): reader.tensor(key, pieces) for key, pieces in listed.items()}
        tree = _tree(list(tensors), metadata.state.get("flat_mapping") or {})
    except PaddleIOError:
        raise
    except DAMAGE as error:
        raise damaged(error, file.storage.name) from None

    def structured_names() -> dict[str, str]:
        tables = [part.structured_names() for part in reader.parts.values()]
        return {internal: name for table in tables for internal, name in table.items() if name in tensors}

    description = f"distributed checkpoint in {plural(len(reader.parts), 'file')}"
    return Contents(description, Index(tensors), tree=tree, structured_names=structured_names, stored_as="distributed")


def read_distcp_folder(folder: Folder, kinds: dict[str, Kind], options: ReadOptions) -> Contents | None:
    """Of several saves in one folder, the one with the highest id is read, as in Paddle."""
    visible = [name for name in kinds if not name.startswith(".") and not name.endswith(CACHED_METADATA)]
    ranks = [name for name in visible if name.endswith(".distcp")]
    candidates = [name for name in visible if name.endswith(_SUFFIX)]
    numbered = [name for name in candidates if name.removesuffix(_SUFFIX).isdecimal()]
    if not numbered and not ranks:
        return None
    if not candidates:
        problem = f"holds {listing(ranks)} but not the {_SUFFIX} file that says how they fit together; {FETCH_AGAIN}"
        raise MissingPartError(problem, folder.name)
    name = max(numbered, key=lambda name: int(name.removesuffix(_SUFFIX)), default=candidates[0])
    if kinds[name] is not Kind.PICKLE:
        raise wrong_file(kinds[name], folder.path(name), "the metadata of a distributed checkpoint")
    file = File.inside(folder, name)
    root = unpickle(file.storage).root
    if not is_metadata(root):
        raise FormatError("this pickle is not the metadata of a distributed checkpoint", file.storage.name)
    contents = read_distcp(root, file, options)
    if others := [other for other in candidates if other != name]:
        contents.notes.append(f"this is the save of {name}; for another, give the path of {listing(others)}")
    return contents
