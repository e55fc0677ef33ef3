"""The arguments that say what a model is run on."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._bytes.sniff import Kind
from .._errors import FormatError, listing
from .._formats.inference.existing_files import kind_at
from .common import input_shape, mapping_of

if TYPE_CHECKING:
    from .._running.predictor import Predictor

_PICTURES = (".bmp", ".gif", ".jpeg", ".jpg", ".pdf", ".png", ".tif", ".tiff", ".webp")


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


def refuse_images(arguments: Sequence[str], predictor: Predictor) -> None:
    """How a picture becomes an input differs from model to model, and a wrong guess would give nonsense."""
    from .._onnx.lowering import declared_inputs
    from .._running.feeding import describe_input
    from .._running.predictor import graph_of

    for argument in arguments:
        name, _, rest = argument.partition("=")
        path = rest if name in predictor.input_names else argument
        if os.path.isfile(path) and (kind_at(path) is Kind.IMAGE or path.lower().endswith(_PICTURES)):
            takes = listing(
                [f"{name} {describe_input(each)}" for name, each in declared_inputs(graph_of(predictor)).items()]
            )
            raise FormatError(
                f"is an image, but the model takes arrays ({takes}); resize and normalise it as in training, and give "
                "that as a .npy file. To read the text in it, PaddleOCR runs on paddleio without Paddle: "
                "`python -m paddleio.inference script.py`, as docs/inference.md shows",
                path,
            )
