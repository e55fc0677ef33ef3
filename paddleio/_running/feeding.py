"""What a user gives to `run`, checked against what the program declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._dtypes import Array
from .._errors import FormatError, listing, plural
from .._onnx.inputs import InputType, lod_name
from .._tensor.values import DenseTensor, dense_as_stored


def checked_inputs(inputs: tuple[Any, ...], declared: Mapping[str, InputType], file: str) -> dict[str, DenseTensor]:
    named = _by_name(inputs, declared, file)
    return {name: _checked(name, given, declared[name], file) for name, given in named.items()}


def _by_name(inputs: tuple[Any, ...], declared: Mapping[str, InputType], file: str) -> dict[str, Any]:
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        if set(inputs[0]) == set(declared):
            return {name: inputs[0][name] for name in declared}
        found = listing(list(map(str, inputs[0]))) or "none"
    elif len(inputs) == len(declared):
        return dict(zip(declared, inputs, strict=True))
    else:
        found = str(len(inputs))
    expected = listing([f"{name} {describe_input(given)}" for name, given in declared.items()], 32)
    raise FormatError(f"the model takes {plural(len(declared), 'input')} ({expected}), but got {found}", file)


def _checked(name: str, given: Any, declared: InputType, file: str) -> DenseTensor:
    array = np.asarray(given)
    if isinstance(given, list | tuple | int | float) and declared.dtype is not None:
        array = _converted(name, array, declared.dtype, file)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    wrong_dtype = array.dtype.kind in "OSUMm" or (declared.dtype is not None and array.dtype != declared.dtype)
    if wrong_dtype or (declared.shape is not None and array.ndim != len(declared.shape)):
        found = describe_input(InputType(array.dtype, array.shape))
        raise FormatError(f"input {name} must be {describe_input(declared)}, but is {found}", file)
    return dense_as_stored(array, given.lod if isinstance(given, DenseTensor) else ())


def _converted(name: str, array: Array, dtype: np.dtype[Any], file: str) -> Array:
    """Python's numbers have no dtype, so they take the input's if it holds them."""
    whole = array.dtype.kind in "iu" and dtype.kind in "iu"
    if not (whole or np.can_cast(array.dtype, dtype, "same_kind")):
        return array
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    if (lost := converted != array if whole else np.isfinite(array) & ~np.isfinite(converted)).any():
        raise FormatError(f"input {name} is {dtype.name}, which cannot hold {array[lost][0]}", file)
    return converted


def flattened(tensors: Mapping[str, DenseTensor]) -> dict[str, Array]:
    """Each level of LoD becomes an array of its own, named as in an ONNX file."""
    arrays = {}
    for name, tensor in tensors.items():
        arrays[name] = tensor.data
        arrays.update((lod_name(name, at), np.array(level, np.int64)) for at, level in enumerate(tensor.lod))
    return arrays


def describe_input(given: InputType) -> str:
    dims = "" if given.shape is None else [-1 if dim is None else dim for dim in given.shape]
    return f"{'numbers' if given.dtype is None else given.dtype.name}{dims}"


def as_pairs(x: Array) -> Array:
    """ONNX has a further last axis for the two parts of a complex value."""
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x


def as_complex(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs).view(np.result_type(pairs, np.complex64))[..., 0]
