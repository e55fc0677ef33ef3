"""Lowering the IR to ONNX."""

from .exporting import export
from .lowering import unsupported

__all__ = ["export", "unsupported"]
