"""Packages that only some jobs need."""

import importlib
from typing import Any


def require_extra(module: str, extra: str, job: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{job} needs {error.name}; install it with: pip install 'paddleio[{extra}]'", name=error.name
        ) from None
