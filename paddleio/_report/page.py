"""The page itself. Its policy lets the browser run our one script and fetch nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib import resources
from string import Template
from typing import Any

from .. import __version__
from .._errors import printable


def _visible(value: Any) -> Any:
    """Control codes are spelt out, or a name could hide or reverse the text around it."""
    if isinstance(value, dict):
        return {printable(key): _visible(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_visible, value))
    return printable(value) if isinstance(value, str) else value


def page_of(data: dict[str, Any]) -> bytes:
    """Text from a file is only ever in the JSON, which has no `<` to end its element."""
    shell, style, script = (
        resources.files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    figures = json.dumps(_visible(data), separators=(",", ":"), allow_nan=False, default=str)
    return (
        Template(shell)
        .substitute(
            style=style,
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=figures.replace("<", "\\u003c"),
            version=__version__,
        )
        .encode()
    )
