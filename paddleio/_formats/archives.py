"""What a tar, zip or compressed file holds: a folder, one file, or arrays."""

from __future__ import annotations

from .._bytes.allowance import Allowance
from .._bytes.archives.decompression import UnpackedStream
from .._bytes.archives.folder import ArchiveFolder, UnpackedView, nesting_of, tree_of, unpacked_name
from .._bytes.archives.members import tar_members, zip_members
from .._bytes.folders import Folder
from .._bytes.sniff import Kind, kind_of, wrong_file
from .._bytes.sources import File
from .._errors import FormatError
from .contents import Contents
from .npz import is_npz, read_npz

MAX_NESTING = 3


def open_archive(file: File, kind: Kind) -> File | Folder | Contents:
    """The folder in a tar or zip file, the one file in a compressed file, or the arrays in an .npz file."""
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
        members = list(zip_members(storage, allowance))
        names = {member.name for member in members}
        if any(name.endswith("/data.pkl") and name.removesuffix("data.pkl") + "version" in names for name in names):
            raise wrong_file(Kind.PYTORCH, storage.name)
        files = [member for member in members if member.content is not None and not member.name.startswith("__MACOSX/")]
        if is_npz(files):
            return read_npz(files, storage)
    else:
        members = tar_members(storage)
    return ArchiveFolder(storage.name, tree_of(members, storage.name), nesting, allowance)
