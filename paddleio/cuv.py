"""Tensors and memories of the CUV library, in binary and text Boost.Serialization archives."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ._addresses import address_of
from ._bytes.folders import Folder, OpenFiles
from ._bytes.sources import PathLike, Source, resolve
from ._bytes.storage import Storage
from ._bytes.writing.staging import Stage
from ._dtypes import Array, TensorDesc, TypeLike, VarType
from ._errors import FormatError, TruncatedError, UnsupportedError, plural, warn
from ._formats.cuv.fields import CHECK_TYPES, field_reader
from ._formats.cuv.reading import ObjectReader
from ._formats.cuv.writing import ObjectWriter, check_fits
from ._tensor.frameworks import to_numpy
from ._tensor.values import DenseTensor

__all__ = ["load", "save"]

_Kind = Literal["tensor", "memory", "linear_memory", "pitched_memory"]
_KINDS = ("tensor", "memory", "linear_memory", "pitched_memory")


def load(
    source: Source, dtype: TypeLike | Sequence[TypeLike], *, order: str | Sequence[str] = "C", kind: _Kind = "tensor"
) -> list[Array | TensorDesc]:
    """The objects of an archive, as writable arrays. Tensors that share a memory in the file share it here.

    An archive records neither the element type, the layout ("C" for row-major, "F" for column-major) nor the kind of
    its objects. `dtype` and `order` may be lists with one entry per object. A tensor whose values are not in the file
    comes back as a `TensorDesc`.
    """
    _check_kind(kind)
    if dtype is None:
        raise TypeError("dtype is needed, since a CUV archive does not record its element type")
    dtypes = [_element_type(each) for each in _as_list(dtype)]
    counts = {len(option) for option in (dtype, order) if isinstance(option, list | tuple)}
    if len(counts) > 1:
        raise ValueError("the lists dtype and order must have the same length: one entry per object")
    orders = _checked_orders(order)
    with contextlib.closing(OpenFiles(mmap=False)) as opened:
        found = resolve(source, opened)
        if isinstance(found, Folder):
            raise FormatError("is a folder; give the path of the archive", found.name)
        return _read_objects(found.storage, kind, dtypes, orders, counts.pop() if counts else None)


def save(
    target: PathLike,
    arrays: Iterable[Any],
    *,
    order: str | Sequence[str] = "C",
    kind: _Kind = "tensor",
    text: bool = False,
) -> None:
    """Write arrays as one archive, atomically. `order` is the layout of the C++ type that will read them.

    `order` may be a list with one entry per array. A `TensorDesc` becomes a tensor without memory.
    """
    path = address_of(target)
    _check_kind(kind)
    if isinstance(arrays, Mapping):
        raise TypeError("a CUV archive has no names; give a list of arrays")
    single = isinstance(arrays, TensorDesc) or hasattr(arrays, "__array__")
    given = [arrays] if single else list(arrays)
    orders = _checked_orders(order) * (len(given) if isinstance(order, str) else 1)
    if len(orders) != len(given):
        raise ValueError(f"order lists {plural(len(orders), 'layout')} for {plural(len(given), 'array')}")
    values = [each if isinstance(each, TensorDesc) else to_numpy(each) for each in given]
    dtypes = set()
    for position, value in enumerate(values):
        dtypes.add(_element_type(value.dtype, path, str(position)))
        check_fits(value, kind, orders[position], path, str(position), text=text)
    if any(isinstance(each, DenseTensor) and each.lod for each in given):
        warn(f"{path}: a CUV archive cannot hold LoD")
    with Stage() as stage, stage.create(path) as file:
        writer = ObjectWriter(file, dtypes, text=text)
        for position, value in enumerate(values):
            writer.write(str(position), value, kind, orders[position])
        writer.finish()


def _read_objects(
    storage: Storage, kind: str, dtypes: list[np.dtype[Any]], orders: list[str], count: int | None
) -> list[Array | TensorDesc]:
    fields = field_reader(storage)
    reader = ObjectReader(fields)
    objects: list[Array | TensorDesc] = []
    while not fields.at_end():
        position = len(objects)
        fields.cursor.tensor = str(position)
        if position == count:
            raise fields.fault(f"the archive goes on after the {plural(position, 'object')} that the list describes")
        try:
            objects.append(reader.read(kind, dtypes[position % len(dtypes)], orders[position % len(orders)]))
        except TruncatedError as error:
            error.problem += f", or {CHECK_TYPES}"
            raise
    if count is not None and len(objects) < count:
        problem = f"the archive ends after {plural(len(objects), 'object')}, but the list describes {count}"
        raise TruncatedError(f"{problem}; it is cut short, or the list is too long", storage.name)
    return objects


def _as_list(option: Any) -> list[Any]:
    return list(option) if isinstance(option, list | tuple) else [option]


def _check_kind(kind: str) -> None:
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}; got {kind!r}")


def _checked_orders(order: str | Sequence[str]) -> list[str]:
    orders = _as_list(order)
    if any(each not in ("C", "F") for each in orders):
        raise ValueError(f'order must be "C" (row-major), "F" (column-major) or a list of them; got {order!r}')
    return orders


def _element_type(given: TypeLike, file: str | None = None, tensor: str | None = None) -> np.dtype[Any]:
    dtype = given.dtype if isinstance(given, VarType) else np.dtype(given)
    if dtype.kind not in "iu" and dtype.name not in ("float32", "float64"):
        raise UnsupportedError(f"CUV has no type for {dtype}; use float32, float64 or an integer type", file, tensor)
    return np.dtype(dtype.name)
