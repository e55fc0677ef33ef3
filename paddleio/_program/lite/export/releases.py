"""The releases of Paddle-Lite, and keeping a file out of those that would get it wrong.

Lite runs a file whatever the version in its header. But it loads none that names a kernel it lacks.
"""

from __future__ import annotations

RELEASES = ("2.10", "2.11", "2.12", "2.13", "2.14")
_BY_DEFAULT = ("2.12", "2.13", "2.14")


class Releases:
    """Those that a file must run in."""

    def __init__(self, lite_version: str | None) -> None:
        if lite_version is not None and lite_version not in RELEASES:
            raise ValueError(f"lite_version must be one of {', '.join(map(repr, RELEASES))}; got {lite_version!r}")
        self.wanted = (lite_version,) if lite_version else _BY_DEFAULT
        self.oldest = self.wanted[0]
        self.needed = RELEASES[0]  # the first that is right for all that the file has so far

    def count_on(self, release: str) -> bool:
        """Whether all of them have what came with `release`. If so, the file will load in none before that."""
        if release <= self.oldest:
            self.needed = max(self.needed, release)
        return release <= self.oldest
