"""Respelling an exported graph in the forms that runtimes other than ONNX Runtime agree on."""

from __future__ import annotations

from ..builder import Builder
from ..value import Body
from .attributes import state_attributes


def _respell(g: Builder, body: Body) -> None:
    for node in body.nodes:
        state_attributes(node)
        for attr in node.attrs.values():
            if isinstance(attr, Body):
                _respell(g, attr)


def make_plain(g: Builder) -> None:
    _respell(g, g.main)
