"""Calling an fsspec backend: its failures as `OSError`s that hold no secret, and trying again."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from typing import Any, TypeVar

from ..._addresses import address_of, shown, without_secrets
from ..._errors import PaddleIOError, require_extra
from ..folders import is_url
from ..waiting import pause
from . import web

T = TypeVar("T")

_ATTEMPTS = 4
_LONGEST_WAIT = 60  # seconds; a server that asks for more is taken at its word
_STATUS_CODES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT, 412: errno.ESTALE}
_STATUS_CODES |= {408: errno.EIO, 416: errno.ESTALE, 429: errno.EIO}


def _code(error: BaseException) -> int:
    """EIO for a failure that may pass, and ESTALE for a file that is no longer the one that was opened."""
    status = getattr(error, "status", None)
    if isinstance(status, int) and 400 <= status < 500:
        return _STATUS_CODES.get(status, errno.EINVAL)
    if isinstance(error, FileNotFoundError):
        return errno.ENOENT
    if isinstance(error, PermissionError) or type(error).__name__ == "error_perm":  # ftplib's
        return errno.EACCES
    if type(error).__name__ == "FileExpired" or getattr(error, "errno", None) == errno.ESTALE:  # the first is s3fs's
        return errno.ESTALE
    return errno.EINVAL if isinstance(error, ValueError) else errno.EIO


def _failure(error: BaseException, url: str) -> OSError:
    code, reason = _code(error), f"{type(error).__name__}: {error}"
    if getattr(error, "status", None) and hasattr(error, "message"):
        reason = f"the server answered {error.status} {error.message}".rstrip()  # type: ignore[attr-defined]
    elif code == errno.ENOENT:
        reason = "No such bucket" if "bucket does not exist" in reason else os.strerror(code)
    return OSError(code, without_secrets(reason.replace(url, shown(url))), shown(url))


def request(url: str, call: Callable[[], T]) -> T:
    """Connections drop, so a failure that may pass is tried again."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return call()
        except (ImportError, MemoryError, PaddleIOError):
            raise
        except Exception as error:  # each backend has exceptions of its own
            cause = web.real_cause(error)
            failure, wait = _failure(cause, url), max(web.wait_asked(cause), 0.05 * 2**attempt)
        if failure.errno != errno.EIO or attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
            break
        pause(wait)
    raise failure  # out here it is not chained to the backend's error, which spells out the URL


def protocols_of(system: Any) -> tuple[str, ...]:
    return (system.protocol,) if isinstance(system.protocol, str) else tuple(system.protocol)


def file_system(url: str) -> tuple[Any, str]:
    fsspec = require_extra("fsspec", "remote", "a URL")
    if is_url(url):  # an unknown protocol is a wrong argument, not a failed request
        fsspec.get_filesystem_class(url.partition(":")[0].lower())

    def connect() -> Any:
        # A web address is no chain, though an IPv6 host or a query may hold "::".
        outer, link, inner = ("", "", url) if web.is_web(url) else url.rpartition("::")
        if not web.is_web(inner):
            return fsspec.core.url_to_fs(outer + link + address_of(inner))
        protocol = inner.partition(":")[0].lower()
        options = web.options(fsspec.config.conf.get(protocol, {}))
        if not outer:
            return fsspec.filesystem(protocol, **options), web.encoded(inner)
        return fsspec.core.url_to_fs(outer + link + web.encoded(inner), **{protocol: options})

    system, path = request(url, connect)
    system.invalidate_cache()  # a remembered listing would hide a changed file
    return system, path
