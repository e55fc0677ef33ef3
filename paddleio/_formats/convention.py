"""Whose way of storing weights a file follows. It travels with the tensors, so that the next reader is not misled."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

PADDLE_LABELS = ("np", "pd", "paddle")  # PaddleNLP writes the first, and reads no other
_LABELS = {"torch": "pt", "paddle": "np"}


class Convention(NamedTuple):
    layout: str | None = None  # of the Linear weights, "torch" or "paddle", if that is known
    label: str | None = None  # the `format` in a safetensors header, by which loaders accept or refuse the file
    bfloat16_as_uint16: bool = False  # as in PaddleNLP's safetensors files

    @classmethod
    def of_layout(cls, layout: str) -> Convention:
        return cls(layout, _LABELS[layout])

    @classmethod
    def of_label(cls, label: str | None) -> Convention:
        return cls("torch" if label == "pt" else "paddle" if label in PADDLE_LABELS else None, label)

    @classmethod
    def of_tensors(cls, tensors: Iterable[Any]) -> Convention:
        """That of the framework whose tensors a user gave. NumPy's arrays may be anybody's."""
        types = set(map(type, tensors))
        for framework, label in _LABELS.items():
            if any(issubclass(each, getattr(sys.modules.get(framework), "Tensor", ())) for each in types):
                return cls(None, label)
        return cls()

    @classmethod
    def of_remark(cls, text: bytes) -> Convention | None:
        return next((each for each in map(cls.of_layout, _LABELS) if each.remark in text), None)

    @property
    def remark(self) -> bytes:
        """For formats with no field for the layout, to be put where other readers pass over it."""
        return f"paddleio layout: {self.layout}".encode() if self.layout else b""


UNKNOWN = Convention()
PADDLES_OWN = Convention(label="np")  # a format of Paddle's, in which anybody may have stored anything
