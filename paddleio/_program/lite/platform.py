"""The processor and the release of Paddle-Lite that an optimised program is for."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._ir.attributes import KERNEL_ATTRIBUTE
from ..declarations import ProgramFile
from ..reading import read_graph

# By the number of the target in a kernel's name, `operator/alias/target/precision/layout`.
_PROCESSORS = {"2": "x86", "4": "arm"}
_ACCELERATORS = {"3": "cuda", "5": "opencl", "7": "fpga", "9": "xpu", "17": "metal", "18": "nnadapter"}
_OF_PHONES = frozenset({"opencl", "metal"})


class LitePlatform(NamedTuple):
    release: str | None  # None if the file does not record it
    processor: str | None  # None if all its kernels run on any
    accelerators: tuple[str, ...]

    def __str__(self) -> str:
        hardware = " with ".join([self.processor or "any processor", *self.accelerators])
        return " ".join(filter(None, ("Paddle-Lite", self.release, "on", hardware)))


def lite_platform(program: ProgramFile) -> LitePlatform | None:
    """None for a program that is not Lite's."""
    if not program.is_from_lite:
        return None
    kernels = (str(op.attrs.get(KERNEL_ATTRIBUTE)) for op in read_graph(program, {}).main.walk())
    targets = {target for kernel in kernels for target in kernel.split("/")[2:3]}
    accelerators = tuple(name for number, name in _ACCELERATORS.items() if number in targets)
    processors = [name for number, name in _PROCESSORS.items() if number in targets]
    processors += ["arm"] * (not _OF_PHONES.isdisjoint(accelerators))
    release = re.match(r"Paddle-Lite v?(.+)", program.writer or "")
    return LitePlatform(release[1] if release else None, next(iter(processors), None), accelerators)
