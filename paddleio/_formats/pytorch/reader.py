"""The two layouts of `torch.save`: a zip file, and before PyTorch 1.6 a run of pickles and then the storages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ... import _core
from ..._bytes.allowance import slice_of
from ..._bytes.cursor import Cursor
from ..._bytes.sources import File
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, UnsupportedError, listing, warn
from ..._tensor.table_index import TableIndex
from ..contents import Contents, ReadOptions
from ..convention import Convention
from ..pickles.contents import foreign_contents
from ..pickles.machine import Pickle, unpickle
from ..pickles.objects import Placeholder
from .calls import TorchBuilder
from .views import Place

_OLD_VERSION = 1001
_MOST_REPEATS, _LONGEST_KEY = 4, 255  # past these a file is read the slow way, which has the limits
_UNREAD_TENSORS = ("torch.Tensor", "torch._utils._rebuild_")


def read_zipped(members: Mapping[str, Place], file: Storage) -> Contents | None:
    """None unless the zip file has just one folder such as `torch.save` makes."""
    folders = [name.removesuffix("data.pkl") for name in members if name.endswith("/data.pkl")]
    if len(folders) != 1 or members.keys().isdisjoint([folders[0] + "version", folders[0] + ".data/version"]):
        return None
    folder = folders[0]
    if folder + "constants.pkl" in members:
        problem = "this is a TorchScript program, not a checkpoint; save torch.jit.load(path).state_dict() instead"
        raise UnsupportedError(problem, file.name)
    mark = members.get(folder + "byteorder")
    order = slice_of(*mark, file.name).head(8) if mark else b"little"
    if order not in (b"little", b"big"):
        raise _damaged(f"its byte order is {order!r}", file)
    pickled = slice_of(*members[folder + "data.pkl"], f"{file.name}/{folder}data.pkl")
    pickle = unpickle(pickled, builder=(builder := TorchBuilder(pickled)))
    places = {}
    for key, (count, width) in builder.storages.items():
        if (place := members.get(f"{folder}data/{key}")) is None or place.nbytes != count * width:
            found = "is missing" if place is None else f"has {place.nbytes}"
            raise _damaged(f"the storage {key} needs {count * width} bytes and {found}", file)
        places[key] = place
    return _contents("zip", pickle, pickled, builder, places, file, big_endian=order == b"big")


def read_unzipped(source: File, options: ReadOptions) -> Contents:
    """Storages are little-endian here, whatever the third pickle says of the machine."""
    file = source.storage
    cursor = Cursor(file)
    _, version, _ = (_next_pickle(cursor).root for _ in range(3))
    if type(version) is not int or version != _OLD_VERSION:
        raise _damaged(f"its version is not {_OLD_VERSION}", file)
    rest = slice_of(file, cursor.position, cursor.remaining, file.name)
    pickle = _next_pickle(cursor, builder := TorchBuilder(rest))
    places = _places(cursor, _next_pickle(cursor).root, builder.storages)
    if cursor.remaining:
        raise _damaged(f"{cursor.remaining} bytes follow its last storage", file)
    return _contents("legacy format", pickle, rest, builder, places, file, big_endian=False)


def _next_pickle(cursor: Cursor, builder: TorchBuilder | None = None) -> Pickle:
    try:
        pickle = unpickle(
            slice_of(cursor.storage, cursor.position, cursor.remaining, cursor.storage.name), builder=builder
        )
    except PaddleIOError as error:
        error.offset = None if error.offset is None else cursor.position + error.offset
        raise
    cursor.skip(pickle.end, "a pickle")
    return pickle


def _places(cursor: Cursor, keys: Any, storages: Mapping[str, tuple[int, int]]) -> dict[str, Place]:
    file, places = cursor.storage, {}
    if type(keys) is not list or not all(type(key) is str for key in keys) or sorted(keys) != sorted(storages):
        raise _damaged("its list of storages is not that of its tensors", file)
    for key in keys:
        count, width = storages[key]
        what = f"the storage {key}"
        if (stored := cursor.integer(8, what)) != count:
            raise _damaged(f"the storage {key} needs {count} elements and has {stored}", file)
        places[key] = Place(file, cursor.skip(count * width, what), count * width)
    return places


def _contents(
    layout: str,
    pickle: Pickle,
    pickled: Storage,
    builder: TorchBuilder,
    places: Mapping[str, Place],
    file: Storage,
    *,
    big_endian: bool,
) -> Contents:
    format, convention = f"PyTorch checkpoint ({layout})", Convention.of_layout("torch")
    if not big_endian and (index := _plain_state_dict(pickle, builder, places, file)):
        return Contents(format, index, convention=convention)
    for array, view in builder.views.items():
        try:
            array.value = view.entry(places[view.key], big_endian)
        except ValueError as fault:
            array.value = fault  # it has no name yet
    contents = foreign_contents(format, pickle, pickled, file)
    contents.convention = convention
    unread = []
    for name, value in contents.extras.items():
        if isinstance(value, ValueError):
            raise _damaged(str(value), file, name)
        if isinstance(value, Placeholder) and value.name.startswith(_UNREAD_TENSORS):
            unread.append(f"{name} ({value.name})")
    if unread:
        warn(f"{file.name}: only dense tensors of a type that Paddle has are read, which leaves out {listing(unread)}")
    return contents


def _plain_state_dict(
    pickle: Pickle, builder: TorchBuilder, places: Mapping[str, Place], file: Storage
) -> TableIndex | None:
    """As rows of the core's table, if it holds nothing but tensors, each of which is a whole storage of the file."""
    root, table, nbytes = pickle.root, _core.RecordTable(), 0
    if type(root) is not dict or pickle.unknown or len(root) > _MOST_REPEATS * len(builder.views):
        return None
    for key, array in root.items():
        view = builder.views.get(array) if type(array) is _core.NdArray else None
        if view is None or type(key) is not str or not key.isascii() or len(key) > _LONGEST_KEY:
            return None
        place = places[view.key]
        if place.file is not file or not view.is_all_of(place) or len(view.shape) > _core.MAX_RANK:
            return None
        table.append(place.offset, 0, view.code, view.shape)
        nbytes += place.nbytes
    return TableIndex(file, table, list(root)) if nbytes <= _MOST_REPEATS * file.size else None


def _damaged(cause: str, file: Storage, tensor: str | None = None) -> FormatError:
    return FormatError(f"the PyTorch checkpoint is damaged ({cause}); {FETCH_AGAIN}", file.name, tensor)
