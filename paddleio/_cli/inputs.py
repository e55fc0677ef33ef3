"""The arguments that say what a model is run on."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .common import input_shape, mapping_of


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} up; got {text!r}")
        return int(text)

    return count


def add_input_arguments(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--input-shape", action="append", type=input_shape, metavar="NAME=1,3,48,320", help="a random input's dims")
    add("--seed", type=at_least(0), default=0, metavar="N", help="of the random inputs")


def input_shapes_of(arguments: argparse.Namespace) -> dict[str, list[int]]:
    return mapping_of(arguments.input_shape or [], "--input-shape") or {}


def calibration_of(arguments: argparse.Namespace) -> list[Any] | None:
    """An array for each .npy file, and a mapping for each other one."""
    if not arguments.calibration:
        return None
    from .._running.samples import read_inputs

    files: list[str] = []
    for path in arguments.calibration:
        found = sorted(map(str, Path(path).glob("*.np[yz]"))) if os.path.isdir(path) else [path]
        if not found:
            raise ValueError(f"--calibration: {path} holds no .npy or .npz file")
        files += found
    samples = (read_inputs([file], [""] if file.lower().endswith(".npy") else []) for file in files)
    return [sample[""].data if "" in sample else sample for sample in samples]
