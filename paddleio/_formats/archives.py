"""What a tar, zip or compressed file holds: a folder, one file, or tensors."""

from __future__ import annotations

from .._bytes.allowance import Allowance
from .._bytes.archives.decompression import UnpackedStream
from .._bytes.archives.folder import ArchiveFolder, UnpackedView, nesting_of, tree_of, unpacked_name
from .._bytes.archives.members import tar_members, zip_members
from .._bytes.folders import Folder
from .._bytes.sniff import Kind, kind_of
from .._bytes.sources import File
from .._bytes.storage import Storage
from .._errors import FormatError, UnsupportedError
from .contents import Contents
from .npz import is_npz, read_npz
from .pytorch.directory import aligned_members
from .pytorch.reader import read_zipped
from .pytorch.views import Place

MAX_NESTING = 3


def open_archive(file: File, kind: Kind) -> File | Folder | Contents:
    """The folder in a tar or zip file, the one file in a compressed file, or the tensors of an .npz or PyTorch file."""
    storage = file.storage
    depth, inherited = nesting_of(file.folder)
    nesting, allowance = depth + 1, inherited or Allowance(storage)
    if nesting > MAX_NESTING:
        raise FormatError(f"archives may be nested {MAX_NESTING} deep; unpack the outer ones first", storage.name)
    if kind is Kind.COMPRESSED:
        storage = UnpackedStream(storage, allowance)
        if kind_of(storage) is not Kind.TAR:
            folder = file.folder or ArchiveFolder(storage.name, {}, nesting, allowance)
            return File(storage, UnpackedView(folder, nesting, allowance), unpacked_name(file.name))
    if kind is Kind.ZIP:
        if (aligned := aligned_members(storage)) and (contents := read_zipped(aligned, storage)):
            return contents
        members = list(zip_members(storage, allowance))
        places = {name: Place(file, 0, file.size) for name, file in members if isinstance(file, Storage)}
        if contents := read_zipped(places, storage):
            return contents
        files = [member for member in members if member.content is not None and not member.name.startswith("__MACOSX/")]
        if is_npz(files):
            return read_npz(files, storage)
    else:
        members = tar_members(storage)
        if {member.name for member in members} == {"sys_info", "pickle", "tensors", "storages"}:
            problem = (
                "this is the tar format of PyTorch 0.1, which is not read; load it with torch.load and save it again"
            )
            raise UnsupportedError(problem, storage.name)
    return ArchiveFolder(storage.name, tree_of(members, storage.name), nesting, allowance)
