"""Removing what does nothing: dead code, unused weights, identities and dropout."""

from __future__ import annotations

from ..graph import Op
from ..names import assigned, only, rename_reads
from .old_editor import Editor, understood

DROPOUT = "X Seed dropout_prob dropout_implementation fix_seed seed"
SCALE = "X scale bias bias_after_scale"
_LITE_MOVES = ("io_copy", "io_copy_once", "layout", "layout_once")
CALIBS = ("calib", "calib_once", "calib_inplace")
_OF_PIXELS = 1  # with this process_type, OpenCL takes the input as interleaved bytes
_FLOAT_CALIBS = ("fp32_to_fp16", "fp16_to_fp32")
_SIDE_EFFECTS = ("feed", "fetch", "print", "assert", "save", "save_combine")


def remove_dead_code(editor: Editor) -> bool:
    """A program with no outputs, as for training, is left whole."""
    if not editor.graph.outputs:
        return False
    changed = False
    for op in reversed(list(editor.ops())):
        written = assigned(op)
        if written and op.type not in _SIDE_EFFECTS and not any(map(editor.used, written)) and not op.blocks:
            editor.remove(op)
            changed = True
    return changed


def remove_unused_variables(editor: Editor) -> bool:
    graph = editor.graph
    if not graph.outputs:
        return False
    named = set(editor.pinned)
    for op in editor.ops():
        named.update(op.reads(), op.writes())
    count = len(graph.weights) + len(graph.main.vars)
    graph.weights = {name: entry for name, entry in graph.weights.items() if name in named}
    graph.main.vars = {name: var for name, var in graph.main.vars.items() if name in named}
    return len(graph.weights) + len(graph.main.vars) < count


def is_lite_move(op: Op) -> bool:
    """Whether it only takes a value to another device, layout or float width."""
    alias = str(op.attrs.get("__@kernel_type_attr@__", ""))
    if op.type in CALIBS:
        return any(cast in alias for cast in _FLOAT_CALIBS)
    return op.type in _LITE_MOVES and op.attrs.get("process_type") != _OF_PIXELS


def _copied(op: Op) -> str:
    """The name whose value `op` passes on unchanged, or ""."""
    get = op.attrs.get
    match op.type:
        case "assign" | "share_data":
            same = understood(op, "X")
        case "scale":
            same = understood(op, SCALE) and get("scale", 1) == 1 and get("bias", 0) == 0
        case "dropout":
            unscaled = get("dropout_implementation") == "upscale_in_train" or get("dropout_prob") == 0
            same = unscaled and understood(op, DROPOUT)
        case _:
            return only(op.inputs, "Input") if is_lite_move(op) else ""
    return only(op.inputs, "X") if same else ""


def _has_few_outputs(op: Op) -> bool:
    """Renaming each output of a wide `split` in turn would take quadratic time."""
    return sum(map(len, op.outputs.values())) <= 64


def remove_identities(editor: Editor) -> bool:
    """Dropout that scales at inference becomes a `scale`."""
    changed, aliases = False, dict[str, str]()
    for op in editor.ops():
        if aliases:
            rename_reads(op, aliases)
        source = _copied(op)
        if not (source or op.type == "dropout") or not (result := editor.result(op)):
            continue
        if not source:
            if understood(op, DROPOUT) and isinstance(dropped := op.attrs.get("dropout_prob", 0.5), float):
                inputs = {"X": only(op.inputs, "X")}
                editor.rewrite(op, "scale", inputs, result, scale=1 - dropped, bias=0.0, bias_after_scale=True)
                changed = True
        elif editor.steady(source) and editor.free(result):
            editor.remove(op)
            editor.redirect(result, source)
            aliases[result] = source
            changed = True
        elif (writer := editor.writer(source)) and editor.sole_reader(source) is op and _has_few_outputs(writer):
            editor.absorb(writer, source, op, result)
            changed = True
    return changed
