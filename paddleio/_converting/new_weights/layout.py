"""Which matrices of a checkpoint are in PyTorch's layout. The shape tells that of all but the square ones."""

from __future__ import annotations

from ..._errors import UnsupportedError, listing
from ..._formats.contents import Contents
from ..._formats.convention import PADDLES_OWN
from ..selecting import Edits
from ..torch_layout import Evidence, layout_by_names, said_by_patterns
from .likeness import is_transposed
from .matching import Match


def to_transpose(model: Contents, checkpoint: Contents, found: Match, edits: Edits) -> set[str]:
    """As names of the model."""
    pairs = {name: (model.index[name], found.offered[key]) for name, key in found.keys.items()}
    pairs = {n: (a, b) for n, (a, b) in pairs.items() if len(a.shape) == 2 and b.shape in (a.shape, a.shape[::-1])}
    said = said_by_patterns(edits.transpose or (), [key for key, each in found.offered.items() if len(each.shape) == 2])
    verdicts = {name: said[key] for name, key in found.keys.items() if key in said}
    layout = "torch" if edits.layout else checkpoint.convention.layout
    if layout == "paddle":
        return {name for name in verdicts if verdicts[name]}

    evidence = Evidence(model)
    linear = {name: evidence.is_linear(name) for name, (ours, _) in pairs.items() if ours.size > 1}
    undecided = [name for name in linear if linear[name] is not False and name not in verdicts]
    shown: dict[str, bool] = {}
    for name in undecided:
        ours, theirs = pairs[name]
        is_square = ours.shape[0] == ours.shape[1]
        if (sign := is_transposed(name, ours, theirs) if is_square else ours.shape != theirs.shape) is not None:
            shown[name] = sign
    signs = set(shown.values())
    if layout is None and True not in signs and (signs or _is_named_as_in_paddle(checkpoint, found)):
        return {name for name in verdicts if verdicts[name]}

    # GPT-2's layers and bare parameters are [in, out] in PyTorch too.
    is_stated = layout and checkpoint.convention.layout != "paddle"
    is_usual = False not in signs and bool(is_stated or signs or layout_by_names(found.offered) == "torch")
    usual = {name: True for name in undecided if is_usual and linear[name] and found.keys[name].endswith("weight")}
    verdicts = usual | shown | verdicts
    if edits.transpose is None and (unknown := [found.keys[name] for name in undecided if name not in verdicts]):
        raise UnsupportedError(
            f"nothing tells whether these square matrices are transposed, as PyTorch's Linear weights are: "
            f"{listing(unknown, 20)}; name those that are with transpose (--transpose 'fc*.weight', or '' for none)",
            checkpoint.name,
        )
    return {name for name in verdicts if verdicts[name]}


def _is_named_as_in_paddle(checkpoint: Contents, found: Match) -> bool:
    by_names = layout_by_names(found.offered)
    is_paddles = checkpoint.convention == PADDLES_OWN or not found.is_by_training_name
    return by_names == "paddle" or (by_names is None and is_paddles)
