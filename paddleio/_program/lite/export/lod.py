"""Many Lite kernels lose the LoD of their operand, so it is put back before each operator that needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...._ir.graph import Op

_READERS = {
    **dict.fromkeys(("sequence_conv", "sequence_pool", "sequence_softmax", "sequence_reverse", "sequence_pad"), "X"),
    **dict.fromkeys(("gru", "lstm"), "Input"),
    "sequence_expand": "X Y",
    "sequence_expand_as": "Y",
    "crf_decoding": "Emission",
    "roi_align": "ROIs",
}
_MAKERS = ("lod_reset", "sequence_unpad", "sequence_expand_as", "multiclass_nms", "multiclass_nms2", "matrix_nms")
# Their results have other rows than their operands.
_ENDERS = ("sequence_pool", "sequence_pad", "sequence_expand", "roi_align", "shape")


class LodSources:
    """For each variable with LoD, one that Lite is sure to hold with the same."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self._sources = {name: name for name in inputs}

    def source_of(self, name: str) -> str:
        return self._sources.get(name, name)

    def renamed(self, old: str, new: str) -> None:
        self._sources.pop(new, None)
        if source := self._sources.get(old):
            self._sources[new] = new if source == old else source

    def follow(self, op: Op, restore: Callable[[str, str], str]) -> None:
        sources = self._sources
        found = next((sources[name] for name in op.reads() if name in sources), None)
        for slot in _READERS.get(op.type, "").split():
            (name,) = op.inputs[slot]
            if sources.get(name, name) != name:
                op.inputs[slot] = [restore(name, sources[name])]
        for name in op.writes() if op.type != "feed" and not op.blocks else ():
            if op.type in _MAKERS:
                sources[name] = name
            elif found and op.type not in _ENDERS:
                sources[name] = found
            else:
                sources.pop(name, None)
