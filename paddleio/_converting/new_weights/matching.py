"""Which tensor of a checkpoint belongs to each weight of a model."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ..._errors import FormatError, listing
from ..._formats.contents import Contents
from ..._tensor.comparing import compare_entries
from ..._tensor.entry import Entry
from ..selecting import Edits, chosen_names
from ..torch_layout import paddle_names
from ..training_names import first_values, name_table, spelt_as, training_names

_BUFFER = re.compile(r"^(generated_tensor|_generated_var|eager_tmp|dygraph_tmp|tmp|auto)_\d|\.dropout_state")
_TRAINING_STATE = re.compile(
    r"(^|\.)(optimizer\w*|master_weights|LR_Scheduler)\.|\.num_batches_tracked$|^learning_rate_\d|@LR_DECAY_COUNTER@"
    r"|_(moment[12]?|moment2_max|beta[12]_pow_acc|velocity|momentum|mean_square|fp32_master)_\d+$"
    r"|(^|\.)state\.\d+\.(step|exp_avg\w*|momentum_buffer)$"
)
_WEIGHT_IN_PYTORCH = re.compile(r"(p_re_lu|instance_norm\w*)_\d+\.w_0")  # `_weight` and `scale` in Paddle
_LONGEST_PREFIX = 8  # in parts


@dataclass
class Match:
    offered: dict[str, Entry]  # the checkpoint's weights, after the user's edits
    keys: dict[str, str]  # each weight of the model that is among them, to its key there
    expected: dict[str, str]  # what to call each weight of the model in a message
    extra: dict[str, str]  # the keys that are left over, to their internal names
    is_by_training_name: bool  # otherwise by internal name, which is only a layer's number in its process


def is_buffer(internal_name: str) -> bool:
    return _BUFFER.search(internal_name) is not None


def match(model: Contents, checkpoint: Contents, reference: Contents | None, edits: Edits) -> Match:
    """Training names count alone if the checkpoint has any of them. A key that is an internal name always counts."""
    origins = {
        key: stored
        for key, stored in chosen_names(checkpoint, edits).items()
        if stored in checkpoint.index and not _TRAINING_STATE.search(key)
    }
    offered = {key: checkpoint.index[stored] for key, stored in origins.items()}
    table, new_keys = name_table(checkpoint), {stored: key for key, stored in origins.items()}
    search = _Search(model, offered, dict(paddle_names(origins)) | {key: key for key in origins}, checkpoint.name)

    recorded = _by_training_name(model, reference)
    keys = search.keys_of(recorded, is_anywhere=False)
    is_by_training_name = bool(keys)
    if not keys:
        # What the user has left out still gives the names, for its twin under another prefix.
        whole = {new_keys.get(key, key): table.get(key, key) for key in checkpoint.index}
        keys = search.keys_of(_by_internal_name(model, whole), is_anywhere=True)
        keys = keys or search.keys_of({name: [name] for name in model.index}, is_anywhere=False)
        keys = {name: key for name, key in keys.items() if not is_buffer(name) or search.fits(name, key)}
    keys = {name: key for name in model.index if (key := name if name in offered else keys.get(name))}

    internal = {key: table.get(stored, key) for key, stored in origins.items()}
    extra = {key: internal[key] for key in _left_over(offered, internal, set(keys.values()))}
    expected = {name: recorded.get(name, [name])[0] for name in model.index}
    return Match(offered, keys, expected, extra, is_by_training_name)


def _by_training_name(model: Contents, reference: Contents | None) -> dict[str, list[str]]:
    recorded = {name: names for name, names in training_names(model, reference).items() if names}
    for name in filter(_WEIGHT_IN_PYTORCH.match, recorded):
        recorded[name] += [re.sub(r"(_weight|scale)$", "weight", each) for each in recorded[name]]
    return recorded


def _by_internal_name(model: Contents, table: Mapping[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for key, internal in spelt_as(model.index, table).items():
        if internal in model.index:
            names.setdefault(internal, []).append(key)
    return names


def _left_over(offered: Mapping[str, Entry], internal: Mapping[str, str], used: Collection[str]) -> list[str]:
    """A tied weight is not, under its further keys. They have its internal name, or where there is none its values."""
    taken = {internal[key] for key in used}
    others = [key for key in offered if internal[key] not in taken]
    unnamed = {key: first_values(key, offered[key]) for key in others if internal[key] == key}
    held = {first_values(key, offered[key]) for key in used if unnamed} - {None}
    return [key for key in others if unnamed.get(key) not in held]


@dataclass
class _Search:
    """Wrappers put a prefix before names: `model.` in a nested checkpoint, `Student.`, or `net.` for an export."""

    model: Contents
    offered: Mapping[str, Entry]
    spellings: Mapping[str, str]  # each key, and Paddle's names for those of PyTorch, to the key
    file: str

    def fits(self, name: str, key: str) -> bool:
        return sorted(self.model.index[name].shape) == sorted(self.offered[key].shape)

    def keys_of(self, names: Mapping[str, list[str]], *, is_anywhere: bool) -> dict[str, str]:
        """`names` has what each weight may be called. Their own prefix may be lengthened or cut, or be any other."""
        spelt = [each for several in names.values() for each in several]
        prefixes = [prefix for first in spelt[:1] for prefix, _ in _splits(first)]
        own = max(
            (prefix for prefix in prefixes if all(each.startswith(prefix) for each in spelt)), key=len, default=""
        )
        stems = {each.removeprefix(own): name for name, several in names.items() for each in several}
        found: dict[str, dict[str, str]] = {}
        for spelling, key in self.spellings.items():
            for prefix, stem in _splits(spelling):
                if stem in stems and (is_anywhere or _ends_with(prefix, own) or _ends_with(own, prefix)):
                    self._check_tied(found.setdefault(prefix, {}).setdefault(stems[stem], key), key)
        return found[self._only_prefix(found, None if is_anywhere else own)] if found else {}

    def _check_tied(self, first: str, key: str) -> None:
        if first != key and compare_entries(key, self.offered[first], self.offered[key]).differs:
            problem = f"{first} and {key} differ, but are one weight in {self.model.name}; leave one out with exclude"
            raise FormatError(problem, self.file)

    def _only_prefix(self, found: Mapping[str, Mapping[str, str]], preferred: str | None) -> str:
        scores = {prefix: (sum(map(self.fits, keys, keys.values())), len(keys)) for prefix, keys in found.items()}
        best = max(scores, key=scores.__getitem__)
        taken = set(found[best].values())
        rivals = [
            best,
            *(p for p in found if 2 * scores[p][0] > scores[best][0] and taken.isdisjoint(found[p].values())),
        ]
        if preferred is not None and preferred in rivals:
            return preferred
        if all(_ends_with(prefix, shortest := min(rivals, key=len)) for prefix in rivals):
            return shortest
        problem = (
            f"holds this network several times, under {listing(rivals)}; choose one with include (--include '{best}*')"
        )
        raise FormatError(problem, self.file)


def _splits(key: str) -> Iterator[tuple[str, str]]:
    parts = key.split(".", _LONGEST_PREFIX)
    for count in range(len(parts)):
        stem = ".".join(parts[count:])
        yield key[: len(key) - len(stem)], stem


def _ends_with(prefix: str, end: str) -> bool:
    return f".{prefix}".endswith(f".{end}")
