"""The two layouts of `torch.save`: a zip file, and before PyTorch 1.6 a run of pickles and then the storages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._bytes.allowance import slice_of
from ..._bytes.cursor import Cursor
from ..._bytes.sources import File
from ..._bytes.storage import Storage
from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, UnsupportedError, listing, warn
from ..contents import Contents, ReadOptions
from ..convention import Convention
from ..pickles.contents import foreign_contents
from ..pickles.machine import Pickle, unpickle
from ..pickles.objects import Placeholder
from .calls import TorchBuilder
from .views import Place

_OLD_VERSION = 1001
_UNREAD_TENSORS = ("torch.Tensor", "torch._utils._rebuild_")


def read_zipped(members: Mapping[str, Storage], file: Storage) -> Contents:
    """`members` are those of the one folder in the zip file."""
    if "constants.pkl" in members:
        problem = "this is a TorchScript program, not a checkpoint; save torch.jit.load(path).state_dict() instead"
        raise UnsupportedError(problem, file.name)
    order = members["byteorder"].head(8) if "byteorder" in members else b"little"
    if order not in (b"little", b"big"):
        raise _damaged(f"its byte order is {order!r}", file)
    builder = TorchBuilder(members["data.pkl"])
    pickle = unpickle(members["data.pkl"], builder=builder)
    places = {}
    for key, (count, width) in builder.storages.items():
        if (member := members.get(f"data/{key}")) is None or member.size != count * width:
            found = "is missing" if member is None else f"has {member.size}"
            raise _damaged(f"the storage {key} needs {count * width} bytes and {found}", file)
        places[key] = Place(member, 0, member.size)
    return _contents("zip", pickle, members["data.pkl"], builder, places, file, big_endian=order == b"big")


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
        start = cursor.skip(8 + count * width, f"the storage {key}")
        if (stored := int.from_bytes(file.read(start, 8), "little")) != count:
            raise _damaged(f"the storage {key} needs {count} elements and has {stored}", file)
        places[key] = Place(file, start + 8, count * width)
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
    for array, view in builder.views:
        try:
            array.value = view.entry(places[view.key], big_endian)
        except ValueError as fault:
            array.value = fault  # it has no name yet
    contents = foreign_contents(f"PyTorch checkpoint ({layout})", pickle, pickled, file)
    contents.convention = Convention.of_layout("torch")
    unread = []
    for name, value in contents.extras.items():
        if isinstance(value, ValueError):
            raise _damaged(str(value), file, name)
        if isinstance(value, Placeholder) and value.name.startswith(_UNREAD_TENSORS):
            unread.append(f"{name} ({value.name})")
    if unread:
        warn(f"{file.name}: only dense tensors of a type that Paddle has are read, which leaves out {listing(unread)}")
    return contents


def _damaged(cause: str, file: Storage, tensor: str | None = None) -> FormatError:
    return FormatError(f"the PyTorch checkpoint is damaged ({cause}); {FETCH_AGAIN}", file.name, tensor)
