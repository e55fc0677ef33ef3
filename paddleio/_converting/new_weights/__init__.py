"""`convert(weights=)`: a model's program with the weights of a checkpoint."""

from __future__ import annotations

from dataclasses import replace

from ..._dtypes import FLOATS, describe
from ..._errors import FormatError, UnsupportedError, listing, warn
from ..._formats.contents import Contents
from ..._formats.inference.training import AbsentEntry
from ..._ir.graph import Graph
from ..._ir.passes.ports import cut
from ..._program import read_graph
from ..._tensor.comparing import compare_entries
from ..._tensor.entry import Entry
from ..._tensor.index import Index
from ..._tensor.rearranged import JoinedEntry
from ..._tensor.transposed import TransposedEntry
from ..program_targets import GraphEdits, program_of
from ..selecting import Edits
from .layout import to_transpose
from .left_over import are_merged, inside_the_network, shows_fusion
from .likeness import strayed
from .matching import Match, is_buffer, match

_LISTED = 20
_FROM_THE_EXPORT = "give a checkpoint saved by the process that exported the model as names_from (--names-from)"


def with_weights(
    model: Contents, checkpoint: Contents, reference: Contents | None, edits: Edits, ends: GraphEdits, target: str
) -> Contents:
    """`edits` act on the checkpoint. Weights that lie outside the `ends` of a cut need no match."""
    graph = _plain_graph(model, target)
    if ends.cuts:
        graph = cut(graph, ends.inputs, ends.outputs)
    needed = {name for op in graph.main.walk() for name in op.reads()}
    found = match(model, checkpoint, reference, edits)
    transposed = to_transpose(model, checkpoint, found, edits)
    taken: dict[str, Entry] = {}
    misshapen = []
    for name, key in found.keys.items():
        ours, theirs = model.index[name], found.offered[key]
        entry = TransposedEntry(theirs, key, target) if name in transposed else theirs
        if _fits(ours, entry):
            taken[name] = _stored_like(ours, entry)
        elif name in needed:
            misshapen.append(f"{key} is {describe(entry.code, entry.shape)}, not {describe(ours.code, ours.shape)}")
    unmatched = [name for name in model.index if name in needed and name not in found.keys]
    missing = [name for name in unmatched if not _may_stay(name, model.index[name], found)]
    if problems := _problems(model, found, missing, misshapen):
        raise FormatError(f"does not fit {model.name}: {'; '.join(problems)}", checkpoint.name)
    if not found.is_by_training_name:
        _refuse_another_order(model, checkpoint, found, {n: found.keys[n] for n in taken if n not in transposed})
    _account_for_the_rest(model, checkpoint, found, unmatched)
    replaced = [] if all(isinstance(model.index[name], AbsentEntry) for name in taken) else ["its own weights"]
    return replace(model, index=Index({**model.index, **taken}), unread=[*model.unread, *replaced])


def _account_for_the_rest(model: Contents, checkpoint: Contents, found: Match, unmatched: list[str]) -> None:
    """The checkpoint's extra weights, and the model's constants and buffers that keep their values."""
    constants = [name for name in unmatched if model.index[name].code in FLOATS]
    if inside := inside_the_network(found, keeps_constants=bool(constants)):
        problem = (
            f"does not fit {model.name}: the extra {listing(inside, _LISTED)} seem to be part of the network, so it is "
            "a larger one, or the export fused them into constants, and only the training code can export it; "
            "if they serve only in training, leave them out with exclude (--exclude)"
        )
        raise FormatError(problem, checkpoint.name)
    if found.extra:
        warn(f"{checkpoint.name}: {model.name} has no place for the extra {listing(list(found.extra), _LISTED)}")
    if buffers := [found.expected[name] for name in unmatched if found.expected[name] != name]:
        warn(f"{checkpoint.name} lacks the buffers {listing(buffers, _LISTED)}, which keep the model's values")


def _plain_graph(model: Contents, target: str) -> Graph:
    """Optimisers and quantisers change the values of weights and leave their names."""
    program = program_of(model, target)
    if program.is_from_lite or program.form in ("Lite", "rewritten"):
        problem = "an optimiser has fused its layers, so no checkpoint matches it; give the model that it was made from"
        raise UnsupportedError(problem, model.name)
    graph = read_graph(program, model.index)
    if any("quantize" in op.type or "quantize_weight_bits" in op.attrs for op in graph.main.walk()):
        problem = "it is quantised, and its scales would not fit other weights; give the float model, with quantize"
        raise UnsupportedError(problem, model.name)
    return graph


def _fits(ours: Entry, theirs: Entry) -> bool:
    is_same_shape = ours.shape == theirs.shape or {ours.shape, theirs.shape} == {(), (1,)}
    return is_same_shape and (ours.code is theirs.code or {ours.code, theirs.code} <= FLOATS)


def _stored_like(ours: Entry, theirs: Entry) -> Entry:
    shaped = theirs if theirs.shape == ours.shape else JoinedEntry([theirs], ours.shape)
    return shaped.converted(ours.code if ours.code in FLOATS else None)


def _may_stay(name: str, ours: Entry, found: Match) -> bool:
    """Constants and some buffers are in no state dict. But a buffer's internal name shifts with any tensor made."""
    if not is_buffer(name) or isinstance(ours, AbsentEntry):
        return False
    rivals = (found.offered[key] for key, internal in found.extra.items() if is_buffer(internal))
    changed = (compare_entries(name, ours, theirs, 0).differs for theirs in rivals if _fits(ours, theirs))
    return found.is_by_training_name or not any(changed)


def _problems(model: Contents, found: Match, missing: list[str], misshapen: list[str]) -> list[str]:
    fused = shows_fusion(found)
    if not (missing or misshapen or fused):
        return []
    lists = {"missing": [found.expected[name] for name in missing], "misshapen": misshapen, "extra": list(found.extra)}
    problems = [f"{len(names):,} {kind} ({listing(names, _LISTED)})" for kind, names in lists.items() if names]
    if not found.offered:
        return [*problems, "it holds no weights, only the state of an optimiser or other values"]
    fused = fused or are_merged([model.index[name] for name in missing], found)
    # Layers that are gone shift the internal names of the others, which then look misshapen.
    if (fused and not misshapen) or (misshapen and found.extra and not found.is_by_training_name):
        problems.append(
            "the export seems to have fused branches or batch norms, so that no match exists and only the training "
            "code can export this checkpoint; if it did not, mend the names with rename and exclude"
        )
    if missing and all(found.expected[name] == name for name in model.index):
        problems.append(f"no training names are known to match by; {_FROM_THE_EXPORT}, or use rename")
    elif missing and not fused:
        problems.append("if the checkpoint has them under other names, use rename")
    return [*problems, _advice_on_shapes(model, found)] if misshapen else problems


def _advice_on_shapes(model: Contents, found: Match) -> str:
    shapes = ((model.index[name].shape, found.offered[key].shape) for name, key in found.keys.items())
    if any(ours != theirs == ours[::-1] for ours, theirs in shapes):
        return "for PyTorch's layout give layout='paddle', or name the matrices with transpose"
    return "a network of other sizes has to be exported anew"


def _refuse_another_order(model: Contents, checkpoint: Contents, found: Match, keys: dict[str, str]) -> None:
    """A twin under a prefix, such as a teacher, may well be closer to the model."""
    used = set(keys.values())
    spare = [key for key in found.extra if key.partition(".")[2] not in used]
    if pair := strayed(model.index, keys, {key: found.offered[key] for key in (*keys.values(), *spare)}):
        name, other = pair
        problem = (
            f"{keys[name]} has the internal name {name}, but the model's {name} resembles {other}, so the network was "
            f"built in another order; {_FROM_THE_EXPORT}, or rename the weights to the model's internal names"
        )
        raise FormatError(problem, checkpoint.name)
