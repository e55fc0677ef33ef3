"""Which matrices of a checkpoint are in PyTorch's layout. The shape tells that of all but the square ones."""

from __future__ import annotations

from collections.abc import Iterator

from ..._errors import UnsupportedError, listing
from ..._formats.contents import Contents
from ..._formats.convention import PADDLES_OWN
from ..selecting import Edits
from ..torch_layout import Evidence, layout_by_names, said_by_patterns
from .likeness import is_transposed
from .matching import Match


def to_transpose(model: Contents, checkpoint: Contents, found: Match, edits: Edits) -> set[str]:
    """As names of the model."""
    said = said_by_patterns(edits.transpose or (), [key for key, each in found.offered.items() if len(each.shape) == 2])
    verdicts = {name: said[key] for name, key in found.keys.items() if key in said}
    layout = "torch" if edits.layout else checkpoint.convention.layout
    if layout != "paddle":
        undecided = {name: is_linear for name, is_linear in _matrices(model, found) if name not in verdicts}
        verdicts = _worked_out(model, checkpoint, found, undecided, layout) | verdicts
        if edits.transpose is None and (unknown := [found.keys[name] for name in undecided if name not in verdicts]):
            raise UnsupportedError(
                "nothing tells whether these square matrices are transposed, as PyTorch's Linear weights are: "
                f"{listing(unknown, 20)}; name those that are with transpose "
                "(--transpose 'fc*.weight', or '' for none)",
                checkpoint.name,
            )
    return {name for name in verdicts if verdicts[name]}


def _matrices(model: Contents, found: Match) -> Iterator[tuple[str, bool]]:
    """Those that fit either way and may be Linear weights, each with whether it is sure to be one."""
    evidence = Evidence(model)
    for name, key in found.keys.items():
        ours, theirs = model.index[name], found.offered[key]
        fits = len(ours.shape) == 2 and ours.size > 1 and theirs.shape in (ours.shape, ours.shape[::-1])
        if fits and (is_linear := evidence.is_linear(name)) is not False:
            yield name, bool(is_linear)


def _worked_out(
    model: Contents, checkpoint: Contents, found: Match, matrices: dict[str, bool], layout: str | None
) -> dict[str, bool]:
    """Whether each is transposed, where its shape or its values show that, or else the other matrices and the names."""
    shown: dict[str, bool] = {}
    for name in matrices:
        ours, theirs = model.index[name], found.offered[found.keys[name]]
        is_square = ours.shape[0] == ours.shape[1]
        if (sign := is_transposed(name, ours, theirs) if is_square else ours.shape != theirs.shape) is not None:
            shown[name] = sign
    signs = set(shown.values())
    if layout is None and True not in signs and (signs or _is_named_as_in_paddle(checkpoint, found)):
        return dict.fromkeys(matrices, False)
    # GPT-2's layers and bare parameters are [in, out] in PyTorch too.
    is_stated = layout and checkpoint.convention.layout != "paddle"
    is_usual = False not in signs and bool(is_stated or signs or layout_by_names(found.offered) == "torch")
    return {
        name: True for name in matrices if is_usual and matrices[name] and found.keys[name].endswith("weight")
    } | shown


def _is_named_as_in_paddle(checkpoint: Contents, found: Match) -> bool:
    by_names = layout_by_names(found.offered)
    is_paddles = checkpoint.convention == PADDLES_OWN or not found.is_by_training_name
    return by_names == "paddle" or (by_names is None and is_paddles)
