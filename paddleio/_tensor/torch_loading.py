"""`load(framework="torch")`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._dtypes import Array, VarType, type_name
from .._errors import require_extra
from .frameworks import to_torch
from .index import Index

_STAGING_BYTES = 64 << 20


def load_tensors(
    index: Index, names: list[str] | None, floating: VarType | None, device: Any, load: Callable[..., dict[str, Array]]
) -> dict[str, Any]:
    torch = require_extra("torch", "torch", 'framework="torch"')
    device = torch.device("cpu" if device is None else device)
    if device.type == "cpu":
        return {name: to_torch(torch, array) for name, array in load(index, names, floating).items()}

    # For another device the values pass through one small buffer, so the host never holds the model.
    tensors = {}
    for name in index if names is None else names:
        entry = index[name].converted(floating)
        dtype = getattr(torch, type_name(entry.code))
        tensors[name] = torch.empty(entry.shape, dtype=dtype, device=device)
        flat, done = tensors[name].view(-1), 0
        for piece in entry.pieces(name, _STAGING_BYTES // dtype.itemsize):
            flat[done : done + piece.size].copy_(to_torch(torch, piece if piece.flags.writeable else piece.copy()))
            done += piece.size
    return tensors
