"""Reading paddle-mobile's 8-bit weights. Their headers say float32, so only the caller can tell that they are not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .... import _core
from ...._bytes.storage import Storage
from ...._dtypes import VarType, describe
from ...._errors import FormatError, TruncatedError, advised, cut_short, listing
from ...._tensor.records import header_at
from ...contents import ReadOptions
from ..record_index import MAX_TENSORS, scan, too_many_tensors
from .folds import fitting_folds, looks_quantized
from .payload import Quant8Entry, checked_fold, payload_bytes, step_of


def _fold(options: ReadOptions) -> int | Literal["auto"] | None:
    fold = options.quantization_fold
    if fold is None or fold == "auto":
        return fold
    return checked_fold(fold, "quantization_fold", "a positive whole number or 'auto'")


def refuse_fold(options: ReadOptions, file: str, what: str) -> None:
    """For the formats that cannot be 8-bit weights. "auto" only asks whether they are."""
    if isinstance(_fold(options), int):
        problem = f"quantization_fold is for paddle-mobile's 8-bit weights, not for: {what}; leave the option out"
        raise FormatError(problem, file)


class Records(NamedTuple):
    """One combined file, or with `separate` a file for each record."""

    files: Sequence[Storage]
    names: Sequence[str]  # for messages
    separate: bool

    def entries(self, fold: int) -> list[Quant8Entry]:
        entries: list[Quant8Entry] = []
        for file in self.files:
            offset = 0
            while offset < file.size or offset == 0:
                if len(entries) == MAX_TENSORS:
                    raise too_many_tensors(file.name)
                name = self.names[len(entries)] if len(entries) < len(self.names) else str(len(entries))
                entries.append(_entry_at(file, offset, name, fold))
                offset = entries[-1].end
                if self.separate and offset < file.size:
                    problem = f"with fold {fold}, {file.size - offset} bytes follow the record"
                    raise advised(FormatError(problem, file.name, name, offset), "check the fold")
        return entries

    def folds(self) -> list[int]:
        """Those that fit both the sizes and the content."""
        folds = fitting_folds(self.files, separate=self.separate).folds
        return [fold for fold in folds if all(map(looks_quantized, self.entries(fold)))]


def _entry_at(file: Storage, offset: int, name: str, fold: int) -> Quant8Entry:
    header = header_at(file, offset, name)
    what = describe(header.code, header.shape)
    if header.code is not VarType.FP32 or header.lod:
        finding = f"8-bit weights stand for float32 without LoD, but this record is {what}"
        finding += " with LoD" if header.lod else ""
        advice = "if paddle-mobile's converter wrote it, its values are lost, so use the original model"
        raise advised(FormatError(finding, file.name, name, offset), advice)
    entry = Quant8Entry(header.shape, file, offset + header.size, fold)
    if entry.end > file.size:
        needed, remaining = entry.end - entry.offset, file.size - entry.offset
        raise cut_short(f"{what} in 8 bits with fold {fold}", needed, remaining, file.name, name, entry.offset)
    return entry


def _fold_advice(folds: list[int]) -> str:
    return f"the sizes fit paddle-mobile's 8-bit weights: open it with quantization_fold={' or '.join(map(str, folds))}"


def _is_plain(file: Storage) -> bool:
    return scan(_core.RecordTable(), file) == file.size


def _same_sizes(entries: list[Quant8Entry], other_fold: int) -> bool:
    recut = [entry for entry in entries if step_of(entry.size, other_fold) != entry.step]
    ends = (entry.offset + payload_bytes(entry.size, step_of(entry.size, other_fold)) == entry.end for entry in recut)
    return bool(recut) and all(ends)


def _with_fold(records: Records, fold: int) -> list[Quant8Entry]:
    try:
        entries = records.entries(fold)
    except FormatError as error:
        if folds := records.folds():
            advised(error, f"but {_fold_advice(folds)}")
        elif all(map(_is_plain, records.files)):
            advised(error, "but the sizes are those of ordinary weights: leave out quantization_fold")
        raise
    # A neighbouring fold can give the same sizes. Only then is the content consulted.
    ambiguous = any(_same_sizes(entries, other) for other in (fold - 1, fold + 1) if other)
    if ambiguous and not all(map(looks_quantized, entries)) and (folds := records.folds()):
        raise FormatError(
            f"the values make no sense with fold {fold}, but {_fold_advice(folds)}", records.files[0].name
        )
    return entries


def asked_entries(records: Records, options: ReadOptions) -> tuple[list[Quant8Entry], str] | None:
    """With their description. None if the fold is "auto" and they are ordinary weights."""
    if (fold := _fold(options)) == "auto":
        folds = records.folds()
        if len(folds) > 1:
            problem = f"the folds {listing(list(map(str, folds)))} fit alike; give the one that the converter was given"
            raise FormatError(problem, records.files[0].name)
        fold = folds[0] if folds else None
    if fold is None:
        return None
    if not options.dequantize:
        raise ValueError("dequantize=False is for Lite files; paddle-mobile's 8-bit weights are always decoded")
    return _with_fold(records, fold), f"8-bit fold-{fold}"


def explain_failure(records: Records, options: ReadOptions, error: FormatError) -> None:
    """Of reading them as ordinary weights."""
    if options.quantization_fold is None and (folds := records.folds()):
        advised(error, f"but {_fold_advice(folds)}")
    elif options.quantization_fold == "auto" and not isinstance(error, TruncatedError):
        _raise_if_cut(records)


def _raise_if_cut(records: Records) -> None:
    """Read as float32, 8-bit weights that are cut short can look damaged instead."""
    cut = fitting_folds(records.files, separate=records.separate).cut
    if cut and not _is_plain(cut[1]):
        try:
            records.entries(cut[0])
        except TruncatedError as error:
            raise error from None
