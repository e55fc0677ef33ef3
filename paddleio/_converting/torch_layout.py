"""Between Paddle's and PyTorch's way of storing the same layers.

A Linear weight is [in, out] in Paddle and [out, in] in PyTorch. Every other standard layer has the same layout.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .._dtypes import FLOATS, Shape, VarType
from .._errors import UnsupportedError, listing, printable
from .._formats.contents import Contents
from .._program import read_graph
from .._tensor.entry import Entry
from .._tensor.names import Origins, Patterns, matching, pattern_list, unique
from .training_names import name_table

if TYPE_CHECKING:
    from .._ir.graph import Op

_OWNERS = {"torch": "PyTorch", "paddle": "Paddle"}
_TORCH_STATISTICS = {"_mean": "running_mean", "_variance": "running_var"}
_PADDLE_STATISTICS = {torch: paddle for paddle, torch in _TORCH_STATISTICS.items()}

# Paddle's recurrent layers list each weight twice: under PyTorch's name, and under its cell's.
_CELL_NAME = re.compile(r"(.*\.|)(\d+)\.cell(_fw|_bw|)\.((?:weight|bias)_(?:ih|hh|ho))")
_FLAT_NAME = re.compile(r"(.*\.|)((?:weight|bias)_(?:ih|hh|ho))_l(\d+)(_reverse|)")
_RECURRENT_NAME = re.compile(r"(^|\.)weight_(ih|hh)(_l\d+(_reverse)?)?$")

# An internal name starts with the class of the layer that made the weight. The last two kinds are buffers.
_LINEAR_INTERNAL = re.compile(r"(^|[/@]|(parallel|fused|lo_ra|quantized)_)(linear|fc)_\d+\.w_\d")
_OTHER_INTERNAL = re.compile(r"(^|[_/])(embedding|cell|norm)_\d+\.[wb]_\d|^(generated_tensor|eager_tmp)_\d")

_LINEAR_SLOTS = {
    **dict.fromkeys(("matmul", "matmul_v2", "mul", "fused_gemm_epilogue", "fused_matmul"), "Y"),
    **dict.fromkeys(("fc", "fused_fc_elementwise_layernorm"), "W"),
}
_PASSES_ON = re.compile(r"cast|assign|scale|dropout|share_data|calib|io_copy.*|.*quantize.*")
_MAY_HIDE_A_LINEAR = re.compile(r"^fused_|\.|matmul|linear$|^linear_v|gemm|einsum|addmm")


def change_layout(
    model: Contents, origins: Origins, layout: str, transpose: Patterns | None, reference: Contents | None
) -> tuple[Origins, list[str]]:
    """The new names, and those among them whose tensors are to be transposed."""
    if layout == "paddle" and model.program:
        raise _already(model, layout, "it has a program")
    own = Evidence(model)
    linear = _linear_weights(model, origins, [own] if reference is None else [own, Evidence(reference)])
    if transpose is not None:
        linear |= said_by_patterns(transpose, list(linear))
    _refuse_a_repeat(model, layout, {name: origins[name] for name in linear if linear[name]}, reference)
    if transpose is None and (unknown := [name for name, verdict in linear.items() if verdict is None]):
        raise UnsupportedError(
            f"no program or name table tells whether these are Linear weights: {listing(unknown, 20)}; name those that "
            "are with transpose (--transpose 'fc*.weight', or '' for none), or give a Paddle checkpoint of the same "
            "network as names_from (--names-from)",
            model.name,
        )
    current = unique(_torch_names(origins, own) if layout == "torch" else paddle_names(origins))
    return {new: origins[name] for new, name in current.items()}, [new for new in current if linear.get(current[new])]


def _linear_weights(model: Contents, origins: Origins, evidence: list[Evidence]) -> dict[str, bool | None]:
    """Whether each matrix is one, or None if no file tells."""
    linear: dict[str, bool | None] = {}
    for name, old in origins.items():
        if (entry := model.index.get(old)) and _is_matrix(entry):
            verdicts = (each.is_linear(key) for each in evidence for key in (old, name))
            unknown = None if entry.code in FLOATS | {VarType.INT8} else False  # a table of positions, or a mask
            linear[name] = next((verdict for verdict in verdicts if verdict is not None), unknown)
    return linear


def said_by_patterns(transpose: Patterns, matrices: list[str]) -> dict[str, bool]:
    patterns = [pattern for pattern in pattern_list(transpose) if pattern]
    wanted = matching([each for each in patterns if each[0] != "!"], matrices, "transpose", "matrix")
    unwanted = matching([each[1:] for each in patterns if each[0] == "!"], matrices, "transpose", "matrix")
    return dict.fromkeys(wanted, True) | dict.fromkeys(unwanted, False)


def _already(model: Contents, layout: str, sign: str) -> ValueError:
    problem = f"{model.name} is in {_OWNERS[layout]}'s layout already, since {sign}"
    return ValueError(printable(f"{problem}; leave out layout (--layout), which would transpose its weights again"))


def _refuse_a_repeat(model: Contents, layout: str, linear: Origins, reference: Contents | None) -> None:
    """Shapes are believed before what a file says of itself, and that before names."""
    if model.program:
        return
    shown = {_layout_by_shape(model, old, new, reference): old for new, old in linear.items()}
    shown.pop(None, None)
    if list(shown) == [layout]:
        raise _already(model, layout, f"{shown[layout]} has the shape {list(model.index[shown[layout]].shape)}")
    stated = model.convention.layout
    if not shown and stated == layout:
        raise _already(model, layout, "the file says so")
    statistics = _TORCH_STATISTICS if layout == "paddle" else _PADDLE_STATISTICS
    named = next((name for name in model.index if name.rpartition(".")[2] in statistics), None)
    if not shown and stated is None and named:
        raise _already(model, layout, f"it has {named}")


def layout_by_names(names: Iterable[str]) -> str | None:
    """What the statistics of batch norms show."""
    last = {name.rpartition(".")[2] for name in names}
    return "paddle" if last & _TORCH_STATISTICS.keys() else "torch" if last & _PADDLE_STATISTICS.keys() else None


def _layout_by_shape(model: Contents, name: str, new_name: str, reference: Contents | None) -> str | None:
    """What a Linear weight shows: its outputs are as many as its bias has, or as its namesake in Paddle has."""
    rows, columns = model.index[name].shape
    if rows == columns:
        return None
    bias = re.sub(r"(?<=\.)w(?=_\d)", "b", re.sub(r"weight$", "bias", name))
    layouts: dict[Shape, str] = {
        (columns,): "paddle",
        (rows,): "torch",
        (rows, columns): "paddle",
        (columns, rows): "torch",
    }
    if bias != name and bias in model.index and len(shape := model.index[bias].shape) == 1:
        return layouts.get(shape)
    if reference is not None and reference.convention.layout == "paddle":
        for key in filter(reference.index.__contains__, (name, new_name)):
            return layouts.get(reference.index[key].shape)
    return None


def _is_matrix(entry: Entry) -> bool:
    return len(entry.shape) == 2 and entry.rows is None and not entry.lod


def _with_last_part(name: str, replacements: dict[str, str]) -> str:
    layer, dot, last = name.rpartition(".")
    return layer + dot + replacements.get(last, last)


def _torch_names(origins: Origins, evidence: Evidence) -> Iterator[tuple[str, str]]:
    for name in origins:
        if cell := _CELL_NAME.fullmatch(name):
            prefix, number, direction, role = cell.groups()
            flat = f"{prefix}{role}_l{number}{'_reverse' if direction == '_bw' else ''}"
            if flat not in origins:
                yield (flat if evidence.feeds_rnn(origins[name]) else name), name
        else:
            yield _with_last_part(name, _TORCH_STATISTICS), name


def paddle_names(origins: Origins) -> Iterator[tuple[str, str]]:
    for name in origins:
        if name.rpartition(".")[2] != "num_batches_tracked":  # Paddle has no such counter
            yield _with_last_part(name, _PADDLE_STATISTICS), name
        if flat := _FLAT_NAME.fullmatch(name):
            prefix, role, number, reverse = flat.groups()
            direction = "_bw" if reverse else "_fw" if f"{name}_reverse" in origins else ""
            if (cell := f"{prefix}{number}.cell{direction}.{role}") not in origins:
                yield cell, name


class Evidence:
    """What one file knows about the layers that its matrices belong to."""

    def __init__(self, model: Contents) -> None:
        self._internal = name_table(model)
        self._readers: dict[str, list[tuple[Op, str]]] = collections.defaultdict(list)
        if program := model.program:
            for op in read_graph(program, model.index).main.walk():
                for slot, names in () if op.blocks else op.inputs.items():
                    for name in names:
                        self._readers[name].append((op, slot))

    def feeds_rnn(self, name: str) -> bool:
        return any(op.type in ("rnn", "cudnn_lstm") for op, _ in self._readers.get(name, ()))

    def is_linear(self, name: str) -> bool | None:
        """For a training name or an internal one. None if the file does not tell."""
        internal = self._internal.get(name, name)
        if uses := set(self._uses(internal)):
            return uses.pop() if len(uses) == 1 else None
        if _LINEAR_INTERNAL.search(internal):
            return True
        if internal in self._readers or _OTHER_INTERNAL.search(internal) or _RECURRENT_NAME.search(name):
            return False
        return None

    def _uses(self, weight: str) -> Iterator[bool | None]:
        """Whether each product or look-up takes the weight as [in, out]; None for an operator that may do either."""
        pending, seen = [(weight, False)], {weight}
        while pending:
            name, flipped = pending.pop()
            for op, slot in self._readers.get(name, ()):
                if op.type in _LINEAR_SLOTS:
                    if slot == _LINEAR_SLOTS[op.type]:
                        yield flipped == bool(op.attrs.get("trans_y") or op.attrs.get("transpose_Y"))
                elif op.type.startswith("lookup_table") or "embedding" in op.type:
                    yield False
                elif op.type in ("transpose", "transpose2") or _PASSES_ON.fullmatch(op.type):
                    flips = op.type.startswith("transpose") and op.attrs.get("axis") in ([1, 0], [-1, -2])
                    results = {*op.outputs.get("Out", ()), *op.outputs.get("Y", ())} - seen
                    pending += [(result, flipped != flips) for result in results]
                    seen |= results
                elif _MAY_HIDE_A_LINEAR.search(op.type):
                    yield None
