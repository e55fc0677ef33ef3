"""Which tensor of one run stands for which of another.

Names cannot settle it: JSON programs have none, Paddle-Lite reuses them, and each export numbers its layers anew. So
tensors are paired by their values, with a namesake preferred, and those that are far apart by their place in the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from .._dtypes import Array, Shape
from .tracing import Trace

_SAMPLES = 128
_NEAR = 0.2  # of the norm, between strangers that may be one tensor
_ROUNDING = 1e-5  # distances below this tell nothing apart
_NAMESAKE = 0.1  # what its distance counts for
_CANDIDATES = 4
_REACH = 1000  # among the tensors of one shape


def squeezed(array: Array) -> Shape:
    """Programs disagree on axes of size 1."""
    return tuple(size for size in array.shape if size != 1)


def counterparts(a: Trace, b: Trace) -> tuple[dict[str, str], set[str]]:
    """For names of `a`, those of `b`; and which of these pairs are sure, since the two models share their names."""
    shared = {name for name in a.arrays.keys() & b.arrays.keys() if (name in a.reused) == (name in b.reused)}
    shared -= {*a.outputs, *b.outputs}
    pairs = _pair_by_values(a, b, shared)
    namesakes = {name for name in shared if pairs.get(name) == name}
    if shared and 2 * len(namesakes) < min(len(x.arrays.keys() - x.outputs) for x in (a, b)):  # so they are chance
        pairs, namesakes = _pair_by_values(a, b, set()), set()
    _pair_by_place(a, b, pairs)
    return pairs, namesakes


def _pair_by_values(a: Trace, b: Trace, shared: set[str]) -> dict[str, str]:
    same_names = set(a.outputs) == set(b.outputs)
    pairs = dict(zip(a.outputs, a.outputs if same_names else b.outputs, strict=False))
    taken = set(pairs.values())
    for _, ours, theirs in sorted(_candidates(a, b, shared)):
        if ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
    return pairs


def _sample(array: Array) -> Array:
    """At places that depend on the size alone, and follow no stride of the tensor."""
    places = (np.arange(_SAMPLES) * 0.6180339887 % 1 * array.size).astype(np.intp)
    values = array.reshape(-1)[places] if array.size else np.zeros(_SAMPLES)
    return np.nan_to_num(np.clip(values.real.astype(np.float64), -1e30, 1e30))


def _by_shape(trace: Trace) -> dict[Shape, list[str]]:
    groups = defaultdict(list)
    for name in trace.makers:
        if name in trace.arrays and name not in trace.outputs:
            groups[squeezed(trace.arrays[name])].append(name)
    return groups


def _candidates(a: Trace, b: Trace, shared: set[str]) -> Iterator[tuple[float, str, str]]:
    """Each with a cost. Among equals, the same type of operator wins, and then the same position."""
    groups = _by_shape(b)
    for shape, names in _by_shape(a).items():
        others = groups.get(shape, [])
        places = {name: at for at, name in enumerate(others)}
        yield from ((1.0, name, name) for name in names if name in shared and name not in places)
        if not others:
            continue
        samples = np.stack([_sample(b.arrays[name]) for name in others])
        squares, types = np.square(samples).sum(1), np.array([b.makers[name][0] for name in others])
        for at, name in enumerate(names):
            is_namesake = name in shared and name in places
            middle = places[name] if is_namesake else at * len(others) // len(names)
            window = slice(start := max(middle - _REACH, 0), middle + _REACH)
            square = (sample := _sample(a.arrays[name])) @ sample
            distances = np.abs(squares[window] - 2 * (samples[window] @ sample) + square)
            gaps = np.sqrt(distances / (np.maximum(squares[window], square) + 1e-300))
            ties = (types[window] != a.makers[name][0]) + np.abs(np.arange(len(gaps)) + start - middle) / _REACH
            costs = np.maximum(gaps, _ROUNDING) + ties * _ROUNDING / 100
            if is_namesake:
                yield _NAMESAKE * costs[middle - start], name, name
            near = np.flatnonzero(gaps < (_NEAR if a.arrays[name].dtype.kind == "f" else _ROUNDING))
            yield from ((costs[i], name, others[start + i]) for i in near[np.argsort(costs[near])[:_CANDIDATES]])


def _pair_by_place(a: Trace, b: Trace, pairs: dict[str, str]) -> None:
    """Two operators of one type, whose results have one shape, and which follow tensors that are paired."""
    taken, readers = set(pairs.values()), defaultdict(list)
    for name, (_, needs) in b.makers.items():
        for source in needs:
            readers[source if source in b.makers else ""].append(name)
    behind: dict[str, list[str]] = {}  # for a value of `a`, the latest tensors of `b` that it is known to follow
    for name, (op_type, needs) in a.makers.items():
        anchors = list(dict.fromkeys(anchor for source in needs for anchor in behind.get(source, ())))
        if name not in pairs and name in a.arrays and a.arrays[name].dtype.kind == "f":
            for other in _following(anchors[:_CANDIDATES] or [""], readers, taken):
                if other in b.arrays and (b.makers[other][0], squeezed(b.arrays[other])) == (
                    op_type,
                    squeezed(a.arrays[name]),
                ):
                    pairs[name] = other
                    taken.add(other)
                    break
        behind[name] = [pairs[name]] if name in pairs else anchors[-_CANDIDATES:]


def _following(starts: list[str], readers: dict[str, list[str]], taken: set[str]) -> Iterator[str]:
    """The unpaired values within a few steps, nearest first."""
    for _ in range(_CANDIDATES):
        starts = list(dict.fromkeys(name for start in starts for name in readers[start] if name not in taken))
        yield from starts
