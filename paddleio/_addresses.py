"""Paths and URLs as users write them: where they lead, and what may be shown of them."""

from __future__ import annotations

import os
import re

# Compiled when they are first used, which most programs never do.
_USER = r"""(?sx)(?<=://)(?:
    [^/?#:\[]*:(?!:|\d*(?:[/?#]|$))  # a name, and a colon that starts neither a port nor the next URL of a chain
    (?:(?!://)[^@])*@                 # a password, which may hold anything
    (?:(?:(?!://)[^?#])*@)?           # so also further at signs, with slashes between them
    (?:(?:(?!://).)*@.*)?             # after a question mark either side of one may be secret, so nothing stays
  | [^/?#]*@
)"""
_URL_AS_PATH = r"(https?|s?ftp|s3a?|gc?s|az|abfss?|oss|hf|hdfs|memory):(?=[/\\][^/])"  # pathlib drops a slash
_QUERY = r"(?s)\?.*?(?=::[\w+.-]+://|$)|(?<=.)#[^/#=]*=.*"
_URL_IN_TEXT = r"""://\S*?(?=['")>]{0,3}[:;,.]?(?:\s|$))"""


def address_of(given: str | os.PathLike[str]) -> str:
    """A URL as it is, unless it names a local file. Then, as for a path, the path with `~` expanded."""
    text = os.fsdecode(given)
    if ":" in text and (url := re.match(_URL_AS_PATH, text)) and not os.path.isdir(url[0]):
        raise ValueError("a Path cannot hold a URL; give it as a string")
    if "://" in text and (local := re.fullmatch(r"(?is)(?:file|local)://(?:localhost(?=/))?(.*)", text)):
        from urllib.parse import unquote

        text = unquote(local[1], errors="surrogateescape")
        if os.name == "nt":
            text = re.sub(r"^/(?=[A-Za-z]:)", "", text)
    return os.path.expanduser(text) if text.startswith("~") else text


def shown(address: str) -> str:
    """A path as it is, and a URL without the user, password, token or signature that it may carry."""
    return re.sub(_QUERY, "", re.sub(_USER, "", address)) if "://" in address else address


def without_secrets(text: str) -> str:
    """`text` with every URL in it fit to show."""
    return re.sub(_URL_IN_TEXT, lambda url: shown(url[0]), text) if "://" in text else text


def hide_secrets(error: BaseException | None) -> None:
    """Makes an error fit to show, and with it those that it is chained to."""
    pending, seen = [error], set()
    while pending:
        if (error := pending.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        error.args = tuple(without_secrets(each) if isinstance(each, str) else each for each in error.args)
        for field, clean in (("filename", shown), ("filename2", shown), ("strerror", without_secrets)):
            if isinstance(error, OSError) and isinstance(value := getattr(error, field), str):
                setattr(error, field, clean(value))
        pending += [error.__cause__, error.__context__]
