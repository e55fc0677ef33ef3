"""The names that weights had in training, from a model's `.info` or a checkpoint's name table."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from .._errors import FormatError, listing
from .._formats.contents import Contents
from .._formats.inference.training import AbsentEntry
from .._tensor.entry import Entry

_SAMPLE_VALUES = 256
_LAST_COPY = re.compile(r"_deepcopy_\d+$")


def name_table(model: Contents) -> dict[str, str]:
    """Training name to internal name. Tied weights share their internal name."""
    return model.name_table or {training: internal for internal, training in model.structured_names().items()}


def spelt_as(weights: Collection[str], table: Mapping[str, str]) -> dict[str, str]:
    """`copy.deepcopy` adds to an internal name, and toolkits copy a network to export it or to average its weights."""
    ours, theirs = set(weights) - set(table.values()), set(table.values()) - set(weights)
    spelling: dict[str, str] = {}
    for our_copies, their_copies in ((1, 0), (0, 1), (1, 1)):
        originals = _originals(ours, our_copies)
        for original, internal in _originals(theirs, their_copies).items():
            if original in originals:
                spelling[internal] = originals[original]
        ours, theirs = ours - set(spelling.values()), theirs - set(spelling)
    return {training: spelling.get(internal, internal) for training, internal in table.items()}


def _originals(names: Iterable[str], copies: int) -> dict[str, str]:
    """What each was called before the last copy, or is called now, but for those that several come from."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(_LAST_COPY.sub("", name) if copies else name, []).append(name)
    return {original: several[0] for original, several in found.items() if len(several) == 1}


def training_names(model: Contents, reference: Contents | None) -> dict[str, list[str]]:
    """The training names of each tensor: several if it is tied, and none if no table knows it."""
    own = name_table(model)
    table = own if reference is None else spelt_as(model.index, name_table(reference))
    found: dict[str, list[str]] = {name: [name] if name in own or name in table else [] for name in model.index}
    for training, internal in table.items():
        if internal in found and training not in model.index:
            found[internal].append(training)
            if reference is not None:
                _check_same_weight(model, reference, internal, training)
    if reference is not None:
        _check_not_shuffled(model, reference, found, table)
    return found


def first_values(name: str, entry: Entry) -> tuple[object, ...] | None:
    """What tells a weight from the others, or None if it is as flat as an untrained bias."""
    if isinstance(entry, AbsentEntry):
        return None
    sample = entry.read(name, None, 0, (min(entry.size, _SAMPLE_VALUES),))
    return (entry.code, entry.shape, sample.tobytes()) if (sample != sample[:1]).any() else None


def _check_not_shuffled(
    model: Contents, reference: Contents, found: dict[str, list[str]], table: dict[str, str]
) -> None:
    """Equal shapes prove nothing. A weight that is there under another name shows that the counters differ."""
    holders: dict[object, list[str]] = {}
    for name, entry in reference.index.items():
        holders.setdefault(first_values(name, entry), []).append(name)
    holders.pop(None, None)
    for internal, names in found.items():
        same = holders.get(first_values(internal, model.index[internal]))
        if names and same and not {internal, table.get(internal), *names}.intersection(same):
            raise FormatError(
                f"{reference.name} calls this {names[0]}, but has its values under {same[0]}; "
                "give a checkpoint saved by the process that exported the model",
                model.name,
                internal,
            )


def _check_same_weight(model: Contents, reference: Contents, internal: str, training: str) -> None:
    """Internal names come from a counter, so those of another process can mean other layers."""
    ours, theirs = model.index[internal], reference.index.get(training if training in reference.index else internal)
    if theirs is not None and theirs.shape != ours.shape and {theirs.shape, ours.shape} != {(), (1,)}:
        raise FormatError(
            f"this has the shape {list(ours.shape)}, but {reference.name} has {list(theirs.shape)}"
            f" under that internal name ({training}); give a checkpoint saved by the process that exported the model",
            model.name,
            internal,
        )


def no_training_names(model: Contents, reference: Contents | None) -> FormatError:
    if reference is None:
        problem = "records no training names; give a checkpoint of this model as names_from (--names-from)"
        return FormatError(problem, model.name)
    if not (table := name_table(reference)):
        problem = "has no name table; give a state dict that paddle.save wrote, or a model with its .info"
    else:
        problem = (
            f"its name table has {listing(list(table.values()), 3)}, and none of the names in {model.name}, such as "
            f"{listing(list(model.index), 3)}; give a checkpoint saved by the process that exported the model"
        )
    return FormatError(problem, reference.name)
