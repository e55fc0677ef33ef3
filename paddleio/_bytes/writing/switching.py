"""Replacing several files in one step.

Each name first becomes a link that leads through `now`, in the scratch folder, to its old file. One rename turns `now`
to the new files, and these then take the place of the links. So any program finds all old or all new at any time.

Without links, the old files are moved aside before the new ones are moved in, so that there is never a mix. If that
is cut short, the next `open` or save puts the old ones back.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .scratch import Scratch, is_of_this_machine, is_scratch, scratch_paths

_LINKING, _MOVING = "linking.json", "moving.json"  # the changes under way
_LONGEST_SWITCH_SECONDS = 3600


class Change(NamedTuple):
    name: str  # relative to the folder that holds the scratch folder
    number: int  # of its new file in the scratch folder. If there is none, the name is removed.
    stamp: list[int] | None = None  # of the new file


def switch(scratch: Scratch, changes: Sequence[Change], *, durable: bool) -> None:
    """The last change is that of the file through which readers find the others. `settle` must follow."""

    def sync() -> None:
        if durable:
            folders = {os.path.dirname(_place(scratch, change)) for change in changes}
            sync_folders([scratch.file("old"), scratch.path, *folders])

    if not changes:
        return
    if os.name != "nt" and _prepare_links(scratch, changes):
        _write_journal(scratch.file(_LINKING), changes, durable)
        sync()
        for change in changes:
            replace(scratch.file(f"{change.number}.link"), _place(scratch, change))
        sync()
        os.replace(scratch.file("next"), scratch.file("now"))
        sync()
        _resolve_links(scratch, changes)
        sync()
        os.unlink(scratch.file(_LINKING))
    else:
        _move(scratch, changes, sync, durable)


def settle(scratch: Scratch) -> None:
    """After a switch that stopped at any point, leaves plain files: all old or all new. It may be repeated."""
    if changes := _read_journal(scratch.file(_LINKING)):
        _resolve_links(scratch, changes)
        os.unlink(scratch.file(_LINKING))
    if changes := _read_journal(scratch.file(_MOVING)):
        _move_back(scratch, changes)
        os.unlink(scratch.file(_MOVING))


def clear_away(path: str) -> None:
    """Settles and removes a scratch folder, if a killed save left it."""
    scratch = Scratch(path)
    if scratch.take_over():
        try:
            if all(_is_as_left(scratch, change) for change in _read_journal(scratch.file(_MOVING))):
                settle(scratch)
                scratch.remove()
        finally:
            scratch.leave()


def undo_interrupted_saves(path: str) -> None:
    """Puts back what a killed save had moved aside in the folder `path`, or beside the file."""
    if is_folder := os.path.isdir(path):
        found = _scratch_in(path)
    else:
        found = itertools.takewhile(_exists, scratch_paths(os.path.dirname(path)))
    for folder in found:
        if os.path.exists(journal := os.path.join(folder, _MOVING)):
            if is_of_this_machine(folder) or time.time() - os.path.getmtime(journal) > _LONGEST_SWITCH_SECONDS:
                clear_away(os.path.join(os.path.realpath(os.path.dirname(folder)), os.path.basename(folder)))
            elif is_folder:
                problem = "another machine is replacing these files; if it has died, they are put back after an hour"
                raise OSError(errno.EBUSY, problem, path)


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK)


def _scratch_in(folder: str) -> Iterable[str]:
    with contextlib.suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder) if is_scratch(name)]
    return ()


def replace(source: str, target: str, *, blamed: str | None = None) -> None:
    try:
        os.replace(source, target)
    except PermissionError as error:
        advice = "; on Windows, first close any Model of this file and drop its arrays" if os.name == "nt" else ""
        raise PermissionError(error.errno, f"{error.strerror}{advice}", blamed or target) from None


def sync_folders(paths: Iterable[str]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # Windows and some file systems cannot sync a folder
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _place(scratch: Scratch, change: Change) -> str:
    return f"{scratch.path.rpartition(os.sep)[0]}{os.sep}{change.name}"


def _write_journal(path: str, changes: Sequence[Change], durable: bool) -> None:
    import json

    with open(path, "xb") as file:
        file.write(json.dumps(changes).encode())
        file.flush()
        if durable:
            os.fsync(file.fileno())


def _read_journal(path: str) -> list[Change]:
    """Nothing has happened until the journal is whole."""
    if os.path.isfile(path):
        import json  # every `open` imports this module

        with open(path, "rb") as file, contextlib.suppress(ValueError, TypeError, RecursionError):
            return [Change(str(name), int(number), stamp) for name, number, stamp in json.load(file)]
    return []


def _link_text(scratch: Scratch, change: Change) -> str:
    return f"{'../' * change.name.count('/')}{scratch.path.rpartition('/')[2]}/now/{change.number}"


def _prepare_links(scratch: Scratch, changes: Sequence[Change]) -> bool:
    """Changes nothing outside the scratch folder. False if the file system lacks either kind of link."""
    try:
        os.symlink("old", scratch.file("now"))
        os.symlink(".", scratch.file("next"))
        os.mkdir(scratch.file("old"))
        for change in changes:
            place, kept = _place(scratch, change), scratch.file(f"old/{change.number}")
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISLNK(os.lstat(place).st_mode):
                    os.symlink(os.path.realpath(place), kept)
                else:
                    os.link(place, kept)
            os.symlink(_link_text(scratch, change), scratch.file(f"{change.number}.link"))
    except OSError:
        return False
    return True


def _resolve_links(scratch: Scratch, changes: Sequence[Change]) -> None:
    for change in changes:
        place = _place(scratch, change)
        if os.path.islink(place) and os.readlink(place) == _link_text(scratch, change):
            try:
                os.replace(scratch.file(f"now/{change.number}"), place)
            except FileNotFoundError:
                os.unlink(place)


def _stamp(path: str) -> list[int] | None:
    with contextlib.suppress(FileNotFoundError):
        status = os.lstat(path)
        return [status.st_size, status.st_mtime_ns]
    return None


def _aside(scratch: Scratch, change: Change) -> str:
    return scratch.file(f"{change.number}.old")


def _is_moved_in(scratch: Scratch, change: Change) -> bool:
    return change.stamp is not None and not os.path.lexists(scratch.file(change.number))


def _move(scratch: Scratch, changes: Sequence[Change], sync: Callable[[], None], durable: bool) -> None:
    changes = [change._replace(stamp=_stamp(scratch.file(change.number))) for change in changes]
    _write_journal(scratch.file(_MOVING), changes, durable)
    sync()
    for change in reversed(changes):
        if os.path.lexists(place := _place(scratch, change)):
            replace(place, _aside(scratch, change), blamed=place)
    for change in changes:
        if change.stamp:
            replace(scratch.file(change.number), _place(scratch, change))
    sync()
    os.unlink(scratch.file(_MOVING))
    sync()


def _move_back(scratch: Scratch, changes: Sequence[Change]) -> None:
    for change in reversed(changes):
        if _is_moved_in(scratch, change):
            os.replace(_place(scratch, change), scratch.file(change.number))
    for change in changes:
        if os.path.lexists(_aside(scratch, change)):
            os.replace(_aside(scratch, change), _place(scratch, change))


def _is_as_left(scratch: Scratch, change: Change) -> bool:
    """Another program may have written the file since, and a journal may have come with a stranger's folder."""
    place = _place(scratch, change)
    if os.path.realpath(os.path.dirname(place)) != os.path.dirname(place):
        return False
    if _is_moved_in(scratch, change):
        return _stamp(place) == change.stamp
    return not (os.path.lexists(_aside(scratch, change)) and os.path.lexists(place))
