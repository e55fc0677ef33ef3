"""What a tar, zip or compressed file holds: a folder, one file, or tensors."""

from __future__ import annotations

from .._bytes.allowance import Allowance
from .._bytes.archives.decompression import UnpackedStream
from .._bytes.archives.folder import ArchiveFolder, UnpackedView, nesting_of, tree_of, unpacked_name
from .._bytes.archives.members import Member, tar_members, zip_members
from .._bytes.folders import Folder
from .._bytes.sniff import Kind, kind_of
from .._bytes.sources import File
from .._bytes.storage import Storage
from .._errors import FormatError, UnsupportedError
from .contents import Contents
from .npz import is_npz, read_npz

MAX_NESTING = 3


def _pytorch_parts(members: list[Member]) -> dict[str, Storage] | None:
    """The files in the folder that `torch.save` makes, if there is just one such."""
    files = {name: content for name, content in members if isinstance(content, Storage)}
    folders = [name.removesuffix("data.pkl") for name in files if name.endswith("/data.pkl")]
    if len(folders) != 1 or files.keys().isdisjoint([folders[0] + "version", folders[0] + ".data/version"]):
        return None
    return {name.removeprefix(folders[0]): file for name, file in files.items() if name.startswith(folders[0])}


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
        members = list(zip_members(storage, allowance))
        if parts := _pytorch_parts(members):
            from .pytorch.reader import read_zipped

            return read_zipped(parts, storage)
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
