"""Respelling an exported graph in the forms that runtimes other than ONNX Runtime agree on."""

from __future__ import annotations

from ..rewriting import bodies
from ..tensors import TensorOps
from .attributes import state_attributes


def make_plain(g: TensorOps) -> None:
    for body in bodies(g.main):
        for node in body.nodes:
            state_attributes(node)
