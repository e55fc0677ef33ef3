"""Writing over the source: its format stays, and nothing that it holds is lost."""

from __future__ import annotations

import os
from collections.abc import Callable

from .._bytes.sniff import PROGRAMS, Kind
from .._bytes.sources import identities_of
from .._errors import UnsupportedError, listing
from .._formats.contents import Contents
from .._formats.inference.existing_files import kind_at
from .._formats.pickles.objects import Placeholder
from .._formats.targets import Target, names_a_folder

_FORMATS = {Kind.PICKLE: "pdparams", Kind.SAFETENSORS: "safetensors", Kind.LITE: "nb", Kind.RECORDS: "combined"}


def is_source(model: Contents, path: str) -> bool:
    return model.files.includes(identities_of(path))


def _refusal(path: str, loss: str) -> UnsupportedError:
    return UnsupportedError(
        f"this is part of the source, and replacing it would lose {loss}; give another target", path
    )


def format_in_place(model: Contents, path: str, asked: str | None) -> str | None:
    """The format of the file at `path` if that is the model's own, whatever its name suggests. Otherwise `asked`."""
    if names_a_folder(path):
        is_own = os.path.realpath(path) == os.path.realpath(model.name)
        if is_own and asked != "combined" and model.stored_as != "separate":
            raise _refusal(path, f"its format, {model.format}")
        return asked
    if not is_source(model, path):
        return asked
    kind = kind_at(path)
    if kind is Kind.SHARD_INDEX or (kind in PROGRAMS and asked in (None, "combined")):
        return asked
    own = _FORMATS.get(kind) if kind else None
    if kind is Kind.ZIP and model.stored_as == "npz":
        own = "npz"
    elif kind is Kind.UNKNOWN and model.stored_as == "combined":  # it starts with a vocab
        own = "combined"
    is_one_part = model.shards or model.stored_as in ("separate", "distributed")
    if own is None or asked not in (None, own) or is_one_part:
        raise _refusal(path, "its format")
    return own


def lost_by_rewriting(before: Contents, after: Contents, target: Target) -> str | None:
    if before.program and before.program.form == "rewritten":
        return "what the optimiser has folded away"
    if gone := [name for name in before.index if name not in after.index]:
        return f"the weights {listing(gone)}"
    if before.info and not after.info:
        return "the training names"
    if before.program and before.index and (before.stored_as == "separate") != (target.name == "separate"):
        return "its format"
    return None


def unwritable(model: Contents) -> str | None:
    """What the files hold that no writer can put back."""
    if objects := [name for name, value in model.extras.items() if isinstance(value, Placeholder)]:
        return f"the objects {listing(objects)}"
    if model.unread:
        return listing(model.unread)
    return None


def guard_of(model: Contents, loss: Callable[[], str | None]) -> Callable[[str], None]:
    """For `Stage.guard`. `loss` says what the new files lack."""

    def guard(path: str) -> None:
        if is_source(model, path) and (lost := loss() or unwritable(model)):
            raise _refusal(path, lost)

    return guard
