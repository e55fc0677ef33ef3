"""The forms that a kernel gets wrong, and for which the operator's definition serves as well as any rule."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....._ir.graph import Op
from ....._ir.rewriting import Replacement
from ..editor import LiteEditor, operand, rule


def _before_2_11(e: LiteEditor, is_affected: object) -> bool:
    return bool(is_affected) and not e.releases.count_on("2.11")


def _keeps_sizes(e: LiteEditor, op: Op) -> bool:
    sizes = (e.shape(operand(op)) or ())[2:]
    return len(sizes) == 2 and -1 not in sizes and sizes == (e.shape(operand(op, "Grid")) or ())[1:-1]


def _pads_with_a_number(op: Op) -> bool:
    return bool(op.attrs["mode"] == "constant" and op.attrs["value"] != 0)


def _is_plain_rnn(e: LiteEditor, op: Op) -> bool:
    return op.attrs["mode"] in ("LSTM", "GRU") and not any(map(e.is_used, op.outputs.get("State", ())))


_WRONG: dict[str, Callable[[LiteEditor, Op], bool]] = {
    "relu6": lambda e, op: op.attrs["threshold"] != 6,  # ignored on Arm
    "leaky_relu": lambda e, op: op.attrs["alpha"] > 1,  # it takes the larger of x and alpha * x
    "mish": lambda e, op: op.attrs["threshold"] < 20,  # also applied from below
    "scale": lambda e, op: math.isinf(op.attrs["scale"]),  # taken for 0 on Arm
    "prelu": lambda e, op: op.attrs["mode"] == "element" or len(e.shape(operand(op)) or (1, 1)) < 2,  # reads too far
    # They write out of bounds for negative paddings.
    "pad2d": lambda e, op: min(op.attrs["paddings"], default=0) < 0 or op.attrs["mode"] == "circular",
    "pad3d": lambda e, op: min(op.attrs["paddings"], default=0) < 0 or _pads_with_a_number(op),
    # It divides by a section of 0, and works one of -1 out on the first run only.
    "split": lambda e, op: len(op.writes()) < 2 or (not op.attrs["num"] and min(op.attrs["sections"], default=0) <= 0),
    "unbind": lambda e, op: True,  # its kernel serves only to bar 2.10
    "roll": lambda e, op: not op.attrs["axis"],
    "deformable_conv": lambda e, op: not operand(op, "Mask"),
    "prior_box": lambda e, op: any(size % 1 for size in (*op.attrs["min_sizes"], *op.attrs["max_sizes"])),  # cut off
    "grid_sampler": lambda e, op: not _keeps_sizes(e, op),  # it takes the grid to have those of the image
    "sequence_expand_as": lambda e, op: e.on_arm,  # it does not skip the row of an empty sequence
    "stack": lambda e, op: e.shape(operand(op)) == (),
    "elementwise_floordiv": lambda e, op: not op.attrs["truncates"],  # Lite's does
    "rnn": lambda e, op: not _is_plain_rnn(e, op),
    "lstm": lambda e, op: "identity" in op.attrs.values(),
    "sequence_conv": lambda e, op: not -op.attrs["contextLength"] < op.attrs["contextStart"] <= 0,
    "elu": lambda e, op: _before_2_11(e, op.attrs["alpha"] < 0),
    "top_k_v2": lambda e, op: _before_2_11(e, op.attrs["axis"] not in (-1, len(e.shape(operand(op)) or ()) - 1)),
    # Older releases read the sizes on the first run only.
    "uniform_random": lambda e, op: bool(operand(op, "ShapeTensor")) and not e.releases.count_on("2.12"),
    "crf_decoding": lambda e, op: _before_2_11(e, operand(op, "Length")),
    "density_prior_box": lambda e, op: _before_2_11(e, op.attrs["flatten_to_2d"]),
    "distribute_fpn_proposals": lambda e, op: _before_2_11(e, not op.attrs["pixel_offset"]),
}


@rule(" ".join(_WRONG))
def _avoided(e: LiteEditor, op: Op) -> Replacement | None:
    return e.decomposed(op, op.type) if _WRONG[op.type](e, op) else None
