"""The files that a command is given to run a model on."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._bytes.sniff import Kind
from .._errors import FormatError, listing
from .._formats.inference.existing_files import kind_at
from .._onnx.lowering import declared_inputs
from .feeding import describe_input
from .predictor import Predictor
from .runner import graph_of
from .samples import Inputs, read_inputs

_PICTURES = (".bmp", ".gif", ".jpeg", ".jpg", ".pdf", ".png", ".tif", ".tiff", ".webp")


def inputs_in_files(arguments: Sequence[str], predictor: Predictor) -> Inputs:
    """An image is refused: each model wants it prepared in its own way, and a wrong guess would give nonsense."""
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
    return read_inputs(arguments, predictor.input_names)
