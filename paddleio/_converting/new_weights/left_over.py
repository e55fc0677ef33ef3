"""What the extra weights of a checkpoint show. A head for training may be left out; a part of the network may not."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ..._dtypes import FLOATS, Shape
from ..._tensor.entry import Entry
from .matching import Match, is_buffer

_MEAN = re.compile(r"(\._mean|\.running_mean|bn\w*_mean|batch_norm\w*\.w_1)$")
_NORM = re.compile(r"(norm|(^|[._])[gl]n)\w*\.(weight|w_0)$", re.IGNORECASE)


def are_merged(missing: list[Entry], found: Match) -> bool:
    """More weights are left over than are missing, and they are not just the same layers under other names."""
    wanted, left = Counter(entry.shape for entry in missing), Counter(found.offered[key].shape for key in found.extra)
    is_renamed = wanted <= left and all(len(shape) < 3 for shape in left - wanted)
    return 0 < wanted.total() < left.total() and not is_renamed


def shows_fusion(found: Match) -> bool:
    """Extra weights that are no head of their own. A layer that took them in may have kept its name and shape."""
    shapes = {key: found.offered[key].shape for key in found.extra}
    if any("lora" in key.lower() for key in shapes):
        return True
    used = set(found.keys.values())
    if any(key.endswith("bias") and key.removesuffix("bias") + "weight" in used for key in shapes):
        return True
    beside = {_place(key, found.offered[key].shape) for key in used}
    if any(len(shape) > 2 and _place(key, shape) in beside for key, shape in shapes.items()):
        return True
    norms = Counter(size for key, shape in shapes.items() if _MEAN.search(key) for size in shape)
    return bool(norms - _widths(found))  # a batch norm without a layer of its own to follow


def inside_the_network(found: Match, *, keeps_constants: bool) -> list[str]:
    """Those of a further block in a stack, of a layer that the model runs, or of a norm that is in no head.

    An export can freeze what such a weight gave, as it does for weight norm and for Swin's table of positions.
    """
    used = set(found.keys.values())
    members: dict[str, set[str]] = {}
    for key in used:
        for layer, member in _path(key):
            members.setdefault(layer, set()).add(member)
    whole = [layer for layer in members if all(key.startswith(layer) for key in used)]
    layers = members.keys() - (whole[:-1] if keeps_constants else whole)
    stacks = {layer for layer, names in members.items() if sum(map(str.isdigit, names)) > 1}
    widths = _widths(found)

    def is_inside(key: str, entry: Entry) -> bool:
        *above, (owner, _) = _path(key)
        is_further = any(layer in stacks and name.isdigit() and name not in members[layer] for layer, name in above)
        is_lone_norm = _NORM.search(key) is not None and len(entry.shape) == 1 and entry.size not in widths
        return is_further or is_lone_norm or (owner in layers and entry.size > 1)

    parameters = [key for key, internal in found.extra.items() if not is_buffer(internal)]
    return [key for key in parameters if found.offered[key].code in FLOATS and is_inside(key, found.offered[key])]


def _path(key: str) -> Iterator[tuple[str, str]]:
    """Each layer that holds a weight, outermost first, with the member of it that leads there."""
    for part in re.finditer(r"(?<![^.])[^.]*", key):
        yield key[: part.start()], part[0]


def _widths(found: Match) -> Counter[int]:
    """The sizes that extra layers take or give."""
    shapes = (found.offered[key].shape for key in found.extra)
    return Counter(size for shape in shapes if len(shape) > 1 for size in set(shape[:2]))


def _place(key: str, shape: Shape) -> tuple[object, ...]:
    """Parallel convolutions have the same parent and the same channels."""
    return *key.split(".")[:-2], len(shape), *shape[:2]
