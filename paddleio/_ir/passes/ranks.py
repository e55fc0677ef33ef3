"""The ranks that follow from the inputs and the weights. Declarations of other variables are not trusted."""

from __future__ import annotations

from ..._dtypes import MAX_AXES
from ..attributes import keeps_leading_axes
from ..graph import Op
from ..names import only
from .old_editor import Editor

CONVS = ("conv2d", "depthwise_conv2d", "conv3d")
TRANSPOSED_CONVS = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
_LIKE_X = frozenset(
    """abs affine_channel assign batch_norm bicubic_interp_v2 bilinear_interp bilinear_interp_v2 cast clip concat
    dropout elu exp gelu group_norm hard_sigmoid hard_swish instance_norm layer_norm leaky_relu log mish nearest_interp
    nearest_interp_v2 pad2d pad3d pixel_shuffle pool2d pool3d prelu relu relu6 scale shuffle_channel sigmoid silu
    softmax softplus split sqrt square sum swish tanh""".split()
)


def _rank(op: Op, ranks: dict[str, int]) -> int | None:
    x, y = (ranks.get(next(iter(op.inputs.get(slot, ())), "")) for slot in "XY")
    get = op.attrs.get
    if op.type in _LIKE_X:
        return x
    if op.type in CONVS or op.type in TRANSPOSED_CONVS:
        return None if op.inputs.get("SecondInput") else ranks.get(only(op.inputs, "Filter"))
    if keeps_leading_axes(op):
        return ranks.get(only(op.inputs, "Input"))
    if op.type.startswith(("elementwise_", "fusion_elementwise_")):
        return None if x is None or y is None else max(x, y)
    match op.type, get("shape"), get("axis"):
        case ("matmul" | "matmul_v2" | "bmm", _, _) if x and y and min(x, y) > 1:
            return max(x, y)
        case ("mul", _, _) if y == 2 and isinstance(kept := get("x_num_col_dims", 1), int):
            return kept + 1
        case ("fc", _, _) if isinstance(kept := get("in_num_col_dims", 1), int):
            return kept + 1
        case ("reshape" | "reshape2", list(shape), _) if not op.inputs.get("Shape"):
            return len(op.inputs.get("ShapeTensor") or shape) or None
        case ("transpose" | "transpose2", _, list(order)):
            return len(order)
        case ("range" | "shape", _, _):
            return 1
        case ("unsqueeze" | "unsqueeze2", _, _) if x and len(op.reads()) == 1 and isinstance(get("axes"), list):
            return x + len(op.attrs["axes"])
        case ("slice", _, _) if isinstance(gone := get("decrease_axis", []), list):
            left = ranks.get(only(op.inputs, "Input"), 0) - len(gone)
            return left if left > 0 else None  # releases disagree on the rank of a lone number
        case ("flatten" | "flatten2", _, _):
            return 2
        case ("lookup_table_v2", _, _) if (ids := ranks.get(only(op.inputs, "Ids"))) is not None:
            return ids + 1
        case ("flatten_contiguous_range", _, _) if x:
            start, stop = get("start_axis", 1), get("stop_axis", 1)
            return x - stop % x + start % x if isinstance(start, int) and isinstance(stop, int) else None
    return None


def infer_ranks(editor: Editor) -> None:
    graph, ranks = editor.graph, editor.ranks
    ranks.update((name, len(entry.shape)) for name, entry in graph.weights.items() if editor.steady(name))
    for name in graph.inputs:
        if (var := graph.main.vars.get(name)) and var.shape and editor.steady(name):
            ranks[name] = len(var.shape)
    for op in editor.ops():
        if (rank := _rank(op, ranks)) is not None and 0 <= rank <= MAX_AXES:
            results = op.outputs.get("Out") or op.outputs.get("Output") or op.outputs.get("Y") or ()
            ranks.update((name, rank) for name in results if editor.steady(name))
