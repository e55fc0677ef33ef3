"""The note that makes a save of several remote files one step.

It is written once all of them lie under scratch names, and removed when they are in place. Meanwhile readers go by it,
and if the writer dies, the next save of these files finishes its work.
"""

from __future__ import annotations

import json
from typing import Any, TypeAlias

from ..._errors import FormatError
from ..folders import check_inside
from .requests import protocols_of, request

SCRATCH_PREFIX = ".paddleio-"
JOURNAL_NAME = f"{SCRATCH_PREFIX}journal"
_MOST_BYTES = 64 << 20
Journal: TypeAlias = dict[str, str | None]  # each name's scratch file, or None if it goes; all relative to the folder


def read_journal(system: Any, prefix: str, folder_name: str) -> Journal:
    """`prefix` is the folder's path with its final slash."""
    path = prefix + JOURNAL_NAME
    try:
        if "s3" not in protocols_of(system):  # there, asking for a range tells as much in fewer requests
            request(folder_name, lambda: system.info(path))
        data = request(folder_name, lambda: system.cat_file(path, start=0, end=_MOST_BYTES))
    except (FileNotFoundError, PermissionError):
        return {}
    try:
        journal: Journal = json.loads(data)
        for name, scratch in journal.items():
            check_inside(name, folder_name)
            if scratch is not None and SCRATCH_PREFIX not in check_inside(scratch, folder_name):
                raise ValueError(scratch)
    except (ValueError, AttributeError, RecursionError):
        raise FormatError(f"{JOURNAL_NAME} is damaged; remove it, and save the model again", folder_name) from None
    return journal
