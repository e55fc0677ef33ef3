"""What HTTP needs beyond fsspec's defaults."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]|^{}"


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def options(configured: Mapping[str, Any]) -> dict[str, Any]:
    """A signature covers a URL's very bytes, after a redirect too. A range of a gzipped answer cannot be decoded."""
    return {
        "encoded": True,
        "client_kwargs": {"requote_redirect_url": False, **configured.get("client_kwargs", {})},
        "headers": {**configured.get("headers", {}), "Accept-Encoding": "identity"},
    }


def encoded(url: str) -> str:
    """The URL as it is sent. A query may be a signature, so beside one only what HTTP forbids is quoted."""
    from urllib.parse import quote

    import yarl

    origin, rest = re.findall(r"(?s)(.*?://[^/?#]*)([^#]*)", url)[0]
    if "?" not in rest:
        return str(yarl.URL(origin + rest))
    return str(yarl.URL(origin)).rstrip("/") + quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest), _URL_CHARACTERS)


def linked_name(link: str) -> str:
    """The name that a link of an index page gives a file of that folder, or "" if it leads somewhere else."""
    from html import unescape
    from urllib.parse import unquote

    link = unescape(link)
    if "?" in link or re.match(r"(?i)(mailto|javascript|data|tel):", link):
        return ""
    return unquote(link.removeprefix("./").partition("#")[0])


def real_cause(error: BaseException) -> BaseException:
    """fsspec reports every failure to look a web address up as a missing file."""
    if isinstance(error, FileNotFoundError) and error.args and is_web(str(error.args[0])):
        return error.__cause__ or error
    return error


def wait_asked(error: BaseException) -> float:
    """The seconds of a refusal's Retry-After, which may also be a date."""
    text = (getattr(error, "headers", None) or {}).get("Retry-After", "")
    if not text or text.isdecimal():
        return float(text or 0)
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(text)
    return mktime_tz(date) - time.time() if date else 0
