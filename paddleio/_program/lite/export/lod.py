"""Many Lite kernels lose the LoD of their operand, so it is put back before each operator that needs it."""

from __future__ import annotations

from ...._ir.editor import Editor
from ...._ir.graph import Block

_READERS = {
    **dict.fromkeys(("sequence_conv", "sequence_pool", "sequence_softmax", "sequence_reverse", "sequence_pad"), "X"),
    **dict.fromkeys(("gru", "lstm"), "Input"),
    "sequence_expand_as": "Y",
    "sequence_expand": "X Y",
    "crf_decoding": "Emission",
    "roi_align": "ROIs",
}
_MAY_READ = {"loop": "X", "lod_reset": "Y"}
_MAKERS = ("lod_reset", "sequence_unpad", "sequence_expand_as", "multiclass_nms", "multiclass_nms2", "matrix_nms")
# Their results have other rows than their operands.
_ENDERS = ("sequence_pool", "sequence_pad", "sequence_expand", "roi_align", "shape")


def restore_lod(e: Editor) -> None:
    if any(op.type in _READERS for op in e.graph.main.walk()):
        _Restorer(e).restore(e.graph.main, e.graph.inputs)


class _Restorer:
    """What enters or leaves a block is copied, and so must have its LoD by then."""

    def __init__(self, e: Editor) -> None:
        self._e = e
        self._sources: dict[str, str] = {}  # for each value with LoD, one that Lite is sure to hold with the same

    def _trust(self, names: list[str]) -> None:
        self._sources.update((name, name) for name in names if self._e.value(name).lod_level)

    def _with_lod(self, name: str) -> str:
        source = self._sources.get(name, name)
        return name if source == name else self._e.add("lod_reset", name, source)

    def _with_any_lod(self, names: list[str]) -> list[str]:
        return [self._with_lod(name) if self._e.value(name).lod_level else name for name in names]

    def restore(self, block: Block, arguments: list[str]) -> None:
        self._trust(arguments)
        ops, block.ops = block.ops, []
        with self._e.adding_to(block):
            for op in ops:
                found = next((self._sources[name] for name in op.reads() if name in self._sources), None)
                for slot in _READERS.get(op.type, "").split():
                    op.inputs[slot] = list(map(self._with_lod, op.inputs[slot]))
                if slot := _MAY_READ.get(op.type, ""):
                    op.inputs[slot] = self._with_any_lod(op.inputs.get(slot, []))
                block.ops.append(op)
                for inner in op.blocks:
                    self.restore(inner, inner.arguments)
                if op.blocks:
                    self._trust(op.writes())
                elif op.type in _MAKERS:
                    self._sources.update((name, name) for name in op.writes())
                elif found and op.type not in _ENDERS:
                    self._sources.update(dict.fromkeys(op.writes(), found))
            block.results = self._with_any_lod(block.results)
