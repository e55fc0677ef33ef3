"""Inputs to try a model on: read from files, or seeded random ones that suit what the program does with them."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._dtypes import Array, Shape
from .._errors import FormatError, advised, listing
from .._ir.graph import Graph
from .._ir.passes.guessing import LOOKUPS, guess_input, readers, weight_shape
from .._ir.primitives.value import INT64, LodNeededError
from .._onnx.lowering import InputType, declared_inputs, lod_name
from .._opening import open as open_model
from .._tensor.values import DenseTensor
from .runner import Runner, graph_of

Inputs = dict[str, DenseTensor]


class _Sizes(NamedTuple):
    image: tuple[int, int]
    other: int


class Style(NamedTuple):
    """What random inputs hold, where the program leaves that open."""

    floats: Callable[[Shape, np.random.Generator], Array] = lambda shape, random: random.uniform(-1, 1, shape)
    largest_count: int = 1  # which is valid as a count, a length, a mask and a divisor


_NOISE = Style()
# Tried in turn for the free dims. Text recognisers need a height of 48 or 32 even where they do not declare one.
FREE_SIZES = (
    _Sizes((224, 224), 16),
    _Sizes((48, 320), 8),
    _Sizes((32, 320), 64),
    _Sizes((640, 640), 1),
    _Sizes((4, 4), 1),  # four axes may also be a decoder's cache, which must fit its table of positions
)
_SAME_VALUES = ("assign", "cast", "reshape", "reshape2", "slice", "squeeze2", "unsqueeze2", "transpose2")


def read_inputs(arguments: Sequence[str], names: Sequence[str]) -> Inputs:
    """Each argument is NAME=x.npy, x.npy for the next input, or a file of tensors such as x.npz."""
    named: Inputs = {}
    in_order: list[DenseTensor] = []
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if equals and name in names:
            found = {name: _read_npy(path)}
        elif argument.lower().endswith(".npy"):
            in_order.append(_read_npy(argument))
            continue
        else:
            found = _read_tensors(argument)
            if found.keys().isdisjoint(names) and len(found) == len(names):
                found = dict(zip(names, found.values(), strict=True))
        if twice := [name for name in found if name in named]:
            raise ValueError(f"the input {listing(twice)} is given twice")
        named |= found
    free = [name for name in names if name not in named]
    if len(in_order) > len(free):
        raise FormatError(f"there are more input files than inputs; the model takes {listing(names) or 'none'}")
    return named | dict(zip(free, in_order, strict=False))


def _read_npy(path: str) -> DenseTensor:
    try:
        if Path(path).is_fifo():
            return DenseTensor(np.lib.format.read_array(io.BytesIO(Path(path).read_bytes())))
        return DenseTensor(np.array(np.lib.format.open_memmap(path, "r")))  # type: ignore[no-untyped-call, unused-ignore]
    except (ValueError, EOFError, OverflowError) as error:
        raise FormatError(f"is not a whole .npy file of numbers: {error}", path) from None


def _read_tensors(path: str) -> Inputs:
    with open_model(path, mmap=False) as file:
        arrays = {name: file[name] for name in file}
        lods = {name: list(file.info(name).lod) for name in file}
    tensors = {}
    for name in list(arrays):
        while (level := arrays.pop(lod_name(name, len(lods[name])), None)) is not None:
            lods[name].append(level.tolist())
    for name, array in arrays.items():
        try:
            tensors[name] = DenseTensor(array, lods[name])
        except (ValueError, TypeError) as error:
            raise FormatError(str(error), path, name) from None
    return tensors


def first_run(
    predictor: Runner,
    given: Inputs,
    shapes: Mapping[str, Sequence[int]],
    seed: int,
    *,
    style: Style = _NOISE,
    free_sizes: Sequence[_Sizes] = FREE_SIZES,
) -> tuple[Inputs, list[DenseTensor]]:
    """Inputs on which the model runs, and its outputs. Those in `shapes` are random; all are, if none is given."""
    graph = graph_of(predictor)
    types = {name: _completed(graph, name, declared) for name, declared in declared_inputs(graph).items()}
    if unknown := [name for name in shapes if name not in types]:
        raise FormatError(
            f"a shape is given for {listing(unknown)}, but the inputs are {listing([*types])}", graph.name
        )
    for name, shape in shapes.items():
        types[name] = types[name]._replace(shape=tuple(None if dim < 0 else dim for dim in shape))
    types = {name: each for name, each in types.items() if name not in given and (name in shapes or not given)}
    if unshaped := [name for name, each in types.items() if each.shape is None]:
        problem = f"the program does not record the shape of {listing(unshaped)}"
        raise advised(FormatError(problem, graph.name), "give --input-shape")
    try:
        return _search(predictor, given, types, seed, style, free_sizes)
    except LodNeededError:  # Lite files need not declare it
        with_lod = {name: each._replace(lod_level=each.lod_level or 1) for name, each in types.items()}
        return _search(predictor, given, with_lod, seed, style, free_sizes)


def likely_shapes(graph: Graph) -> list[dict[str, Shape]]:
    """The shapes that random inputs are tried with, in turn. An input whose rank is unknown is left out."""
    types = {name: _completed(graph, name, declared) for name, declared in declared_inputs(graph).items()}
    tries = [{name: _sized(each, s) for name, each in types.items() if each.shape is not None} for s in FREE_SIZES]
    return [shapes for at, shapes in enumerate(tries) if shapes not in tries[:at]]


def _search(
    predictor: Runner,
    given: Inputs,
    types: Mapping[str, InputType],
    seed: int,
    style: Style,
    free_sizes: Sequence[_Sizes],
) -> tuple[Inputs, list[DenseTensor]]:
    graph = graph_of(predictor)
    failures: dict[tuple[Shape, ...], FormatError] = {}
    for sizes in free_sizes:
        shapes = {name: _sized(each, sizes) for name, each in types.items()}
        if (attempt := tuple(shapes.values())) in failures:
            continue
        image = next((shape[2:] for shape in shapes.values() if len(shape) == 4), sizes.image)
        random = np.random.default_rng(seed)
        inputs = given | {
            name: _with_lod(_values(graph, name, each, shapes[name], image, random, style), each.lod_level)
            for name, each in types.items()
        }
        try:
            outputs = predictor.run(inputs, lod=True)
            return {name: inputs[name] for name in predictor.input_names}, outputs
        except FormatError as error:
            failures[attempt] = error
    first = next(iter(failures.values()))
    if given or not types:
        raise first
    advice = "these inputs were random: give --input-shape, or real inputs"
    raise advised(FormatError(first.problem, first.file), advice)


def _completed(graph: Graph, name: str, declared: InputType) -> InputType:
    if (guess := guess_input(graph, name)) is None:
        return declared
    if declared.shape is None:
        return declared._replace(shape=guess.shape, dtype=declared.dtype or (INT64 if guess.is_index else None))
    if len(declared.shape) == len(guess.shape) == 4:  # an image, whose channels may be left open
        return declared._replace(shape=tuple(a or b for a, b in zip(declared.shape, guess.shape, strict=True)))
    return declared


def _sized(given: InputType, sizes: _Sizes) -> Shape:
    """A batch of one: one image, or one sequence."""
    dims = given.shape or ()
    free = [sizes.other if given.lod_level else 1, *[sizes.other] * len(dims)]
    if len(dims) == 4:
        free[1:] = (*sizes.image, 3) if dims[1] is None and dims[3] in (1, 3, 4) else (3, *sizes.image)
    return tuple(size if dim is None else dim for dim, size in zip(dims, free, strict=False))


def _values(
    graph: Graph, name: str, given: InputType, shape: Shape, image: Shape, random: np.random.Generator, style: Style
) -> Array:
    dtype = np.dtype("float32") if given.dtype is None else given.dtype
    if name in ("im_shape", "im_size", "im_info") and shape[-1:] in ((2,), (3,)):  # the names of Paddle's detectors
        return np.broadcast_to((*image, 1)[: shape[-1]], shape).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind not in "iu":
        return np.ones(shape, dtype) if name == "scale_factor" else np.asarray(style.floats(shape, random), dtype)
    lookups = (op for op in readers(graph, name, _SAME_VALUES) if op.type in LOOKUPS)
    if rows := [table[0] for op in lookups if (table := weight_shape(graph, op, "W")) and table[0]]:
        return np.asarray(random.integers(0, min(rows), shape)).astype(dtype)
    if dtype.itemsize == 1:  # pixels
        return np.asarray(random.integers(0, 128, shape)).astype(dtype)
    return np.asarray(random.integers(1, style.largest_count + 1, shape)).astype(dtype)


def _with_lod(data: Array, levels: int) -> DenseTensor:
    if not levels or not data.ndim:
        return DenseTensor(data)
    return DenseTensor(data, [*itertools.repeat((0, 1), levels - 1), (0, len(data))])
