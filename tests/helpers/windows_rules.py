"""`pytest -p windows_rules` applies Windows' rules for files on Linux, and skips what the tests skip on Windows.

An open or mapped file cannot be removed or renamed, a mapped one cannot be cut, and an ordinary user makes no links.
"""

import contextlib
import errno
import os
import re
from pathlib import Path

import pytest


def _mapped():
    return {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}


def _in_use():
    found = _mapped()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{number}"))
    return found


def _refusing(call, count, busy):
    def guarded(*arguments, **options):
        for path in arguments[:count]:
            if options.get("dir_fd") is None and os.path.realpath(path) in busy():
                raise PermissionError(errno.EACCES, "the file is being used by another process", os.fspath(path))
        return call(*arguments, **options)

    return guarded


def _no_link(*_, **__):
    raise OSError(errno.EPERM, "a required privilege is not held by the client")


def pytest_collection_modifyitems(items):
    for item in items:
        for mark in item.iter_markers("skipif"):
            if re.search("POSIX|Windows|fork", mark.kwargs["reason"]):
                item.add_marker(pytest.mark.skip(reason=mark.kwargs["reason"]))


@pytest.fixture(autouse=True)
def _windows_rules(monkeypatch):
    for name, count in (("unlink", 1), ("remove", 1), ("replace", 2), ("rename", 2)):
        monkeypatch.setattr(os, name, _refusing(getattr(os, name), count, _in_use))
    monkeypatch.setattr(os, "truncate", _refusing(os.truncate, 1, _mapped))
    monkeypatch.setattr(os, "symlink", _no_link)
