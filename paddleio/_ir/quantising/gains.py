"""Which layers ONNX Runtime runs faster in int8. The times are nanoseconds, as measured on two x86 cores."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..._dtypes import Shape
from ..graph import Graph
from .floats import Site

_SAVED = {False: 0.007, True: 0.004}  # by a multiplication, with VNNI and where products may saturate
_CROSSING = 0.7  # for an element that changes its type and layout
_CALL = 5000  # for each such change
_SMALLEST_PRODUCT = 1 << 17  # weights
_ON_CODES = ("relu", "relu6", "clip", "elementwise_add", "pool2d")


def gaining(graph: Graph, sites: Sequence[Site], shapes: Mapping[str, Shape], *, may_saturate: bool) -> list[Site]:
    """Convolutions are judged in runs that hand codes on, since only the ends of a run pay for converting."""
    convs = [site for site in sites if site.kind != "product" and site.source in shapes]
    convs = [site for site in convs if shapes[site.source][1] > 3 and not (may_saturate and site.kind == "depthwise")]
    runs = _Runs(graph, convs)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    gains = dict.fromkeys((runs.of(site.result) for site in convs), 0.0)
    for site in convs:
        pixels = sizes[site.end] // max(shapes[site.end][1], 1)
        gains[runs.of(site.result)] += _SAVED[may_saturate] * site.size * pixels
    for name in runs.crossings & sizes.keys():
        gains[runs.of(name)] -= _CROSSING * sizes[name] + _CALL
    fast = {site for site in convs if gains[runs.of(site.result)] > 0}
    return [site for site in sites if site in fast or (site.kind == "product" and site.size >= _SMALLEST_PRODUCT)]


class _Runs:
    """`crossings` are the values that would be converted, on their way into a run or out of one."""

    def __init__(self, graph: Graph, convs: Sequence[Site]) -> None:
        self._leaders: dict[str, str] = {}
        results, inner = {site.result for site in convs}, set[str]()
        for op in graph.main.ops:
            reads = [name for name in op.reads() if name not in graph.weights]
            hands_on = op.type in _ON_CODES and op.attrs.get("pooling_type") != "avg" and not inner.isdisjoint(reads)
            if hands_on or not results.isdisjoint(op.writes()):
                inner.update(op.writes()[:1])
                for name in reads:
                    if (old := self.of(name)) != (new := self.of(op.writes()[0])):
                        self._leaders[old] = new
        floats = {name for op in graph.main.ops if inner.isdisjoint(op.writes()) for name in op.reads()}
        self.crossings = ({site.source for site in convs} - inner) | (floats & inner)

    def of(self, name: str) -> str:
        while name in self._leaders:
            name = self._leaders[name]
        return name
