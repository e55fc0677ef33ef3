"""The releases of Paddle-Lite, and keeping a file out of those that would get it wrong.

Lite runs a file whatever the version in its header. But it loads none that names a kernel it lacks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._dtypes import VarType
from ...._ir.graph import Op
from .signatures import Refusal

RELEASES = ("2.10", "2.11", "2.12", "2.13", "2.14")
_BY_DEFAULT = ("2.12", "2.13", "2.14")

# The forms of operators that 2.10 gets wrong and that no rule avoids.
_WRONG_IN_2_10: dict[str, Callable[[Op], Any]] = {
    "crf_decoding": lambda op: op.inputs.get("Length"),
    "density_prior_box": lambda op: op.attrs["flatten_to_2d"],
    "distribute_fpn_proposals": lambda op: not op.attrs["pixel_offset"],
    "elu": lambda op: op.attrs["alpha"] < 0,
    "one_hot": lambda op: op.inputs.get("depth_tensor"),
}


class Releases:
    """Those that a file must run in."""

    def __init__(self, lite_version: str | None) -> None:
        if lite_version is not None and lite_version not in RELEASES:
            raise ValueError(f"lite_version must be one of {', '.join(map(repr, RELEASES))}; got {lite_version!r}")
        self.wanted = (lite_version,) if lite_version else _BY_DEFAULT
        self.oldest = self.wanted[0]
        self.needed = RELEASES[0]  # the first that is right for all that the file has so far

    def count_on(self, release: str) -> bool:
        """Whether all of them have what came with `release`. If so, the file will load in none before that."""
        if release <= self.oldest:
            self.needed = max(self.needed, release)
        return release <= self.oldest

    def check(self, op: Op) -> None:
        if op.type in _WRONG_IN_2_10 and _WRONG_IN_2_10[op.type](op) and not self.count_on("2.11"):
            raise Refusal("these settings")

    def barrier(self, processor: str) -> tuple[str, VarType, dict[str, Any]] | None:
        """An operator whose kernel came with the needed release, with its dtype and attributes.

        Those for 2.11 and for x86 are in every build. That for arm is among the extra kernels, as are all that need it.
        """
        if self.needed == "2.10":
            return None
        if self.needed == "2.11":
            return "unbind", VarType.INT64, {}
        if processor == "x86":
            return "transpose2", VarType.INT64, {"axis": [1, 0]}
        return "roll", VarType.FP32, {"axis": [0], "shifts": [1]}
