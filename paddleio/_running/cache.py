"""Prepared models in a folder, for later processes to map.

A file is named by a hash of all that it depends on. It holds the weights as ONNX Runtime wrote them, if any; then a
note, which is an ONNX model or JSON; then the note's length; then a checksum of its name and of all that.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from .._bytes.storage import FileStorage, local_identities
from .._dtypes import Array
from .._errors import warn
from .._tensor.threads import get_num_threads
from .background import shared_out
from .plan import Loadable, Plan, Ports
from .runtime import AS_IT_IS, SAVE_GRAPH_AS, import_runtime, new_session, session_options

_LAYOUT = 3
_PLACES = 4
_PIECE_BYTES = 8 << 20
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 16
_OPTIMISED = b"optimised"
_FIRST_TO_MAP_PACKED = [1, 32]  # earlier releases of the runtime crash on the packed matrices that they saved
_CPU = ["CPUExecutionProvider"]


class _NotToBeStoredError(Exception):
    pass


class _MappedOnnx(NamedTuple):
    """A model whose weights the runtime maps."""

    message: bytes
    path: str
    checked: FileStorage | None = None
    is_needed_by_sessions: bool = False

    def load(self, providers: list[Any], threads: int, settings: Mapping[str, str]) -> Any:
        folder = {"session.model_external_initializers_file_folder_path": os.path.dirname(self.path)}
        level = AS_IT_IS if self.message.startswith(_OPTIMISED) else {}
        options = session_options(threads, {**settings, **folder, **level})
        session = new_session(self.message.removeprefix(_OPTIMISED), options, providers)
        if self.checked and local_identities(self.path) != self.checked.identities():
            raise OSError(f"{self.path} was replaced while it was being loaded")
        return session


class Cache:
    """The entries of one model. `origin` is all that they depend on besides the libraries and the CPU."""

    def __init__(self, folder: str | os.PathLike[str], origin: object) -> None:
        from .. import __version__

        if not (path := os.fsdecode(folder)) or "://" in path:
            raise ValueError("cache must be the path of a folder on this machine")
        self._folder, self._is_writable = os.path.realpath(path), True
        libraries = (_LAYOUT, __version__, import_runtime().__version__)
        self._origin = hashed((libraries, _cpu(), origin))

    def recall(self, subject: object) -> Any:
        """What `record` was given, or None."""
        found = _read(self._path(subject, "json"))
        return found and json.loads(found.message)

    def record(self, subject: object, value: Any) -> None:
        self._write(self._path(subject, "json"), lambda _: json.dumps(value).encode())

    def has_room_for(self, subject: object) -> bool:
        """The first few that ask get a place, for good."""
        for place in range(_PLACES):
            if not self.recall(place):
                self.record(place, hashed(subject))
            if self.recall(place) == hashed(subject):
                return True
        return False

    def plan(self, subject: object) -> Plan | None:
        if not (note := self.recall(subject)):
            return None
        models: list[Any] = [_read(self._path(part, "onnx")) for part in note["models"]]
        return Plan(Ports(*note["ports"]), models, note["stages"]) if all(models) else None

    def store(self, subject: object, plan: Plan) -> Plan | None:
        """The plan as the folder now has it, which may be by the work of another process."""
        parts = [hashed((subject, model.message)) for model in plan.models]
        for part, model in zip(parts, plan.models, strict=True):
            self._write(self._path(part, "onnx"), functools.partial(_prepared_into, model))
        self.record(subject, {"ports": plan.ports, "models": parts, "stages": plan.stages})
        return self.plan(subject)

    def _path(self, subject: object, kind: str) -> str:
        return os.path.join(self._folder, f"{hashed((self._origin, subject))}.{kind}.cache")

    def _write(self, path: str, fill: Callable[[str], bytes]) -> None:
        """`fill` may write weights to the file that it is given, and returns the note."""
        from .._bytes.writing.staging import Stage

        if not self._is_writable or _read(path):
            return
        try:
            os.makedirs(self._folder, exist_ok=True)
            with Stage(durable=False) as stage:  # the checksum tells what a power cut has spoilt
                staged = stage.delegate(path)
                named = os.path.join(os.path.dirname(staged), os.path.basename(path))
                _finish(named, fill(named))
                if _read(path):  # those who have mapped that one are to share it with us
                    raise _NotToBeStoredError
                os.replace(named, staged)
        except _NotToBeStoredError:
            pass
        except Exception as error:  # the runtime's errors share no other base
            self._is_writable = False
            warn(f"{self._folder}: the model runs, but cannot be cached there: {error}")


def hashed(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(value if isinstance(value, bytes) else ascii(value).encode())


def _cpu() -> object:
    """The runtime lays weights out for the vectors that it finds. NumPy asks the CPU itself, but knows fewer."""
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    flags = []
    with contextlib.suppress(OSError), open("/proc/cpuinfo", "rb") as file:
        first = itertools.takewhile(bytes.strip, file)
        flags = [line for line in first if line.startswith((b"flags", b"Features", b"CPU part"))]
    return features, flags


def _checksum(name: str, data: Array) -> bytes:
    pieces = [data.data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES)]
    return xxhash.xxh3_128_digest(
        b"".join([name.encode(), *shared_out(xxhash.xxh3_128_digest, pieces, get_num_threads())])
    )


def _read(path: str) -> _MappedOnnx | None:
    """None unless the file is there, whole, and the one that was written under this name."""
    try:
        file = FileStorage.open(path, mmap=True) if os.path.isfile(path) else None
        data = file.mapped() if file and file.size > _LENGTH_BYTES + _CHECKSUM_BYTES else None
    except OSError:
        return None
    if data is None or _checksum(os.path.basename(path), data[:-_CHECKSUM_BYTES]) != bytes(data[-_CHECKSUM_BYTES:]):
        return None
    end = len(data) - _CHECKSUM_BYTES - _LENGTH_BYTES
    return _MappedOnnx(bytes(data[end - int.from_bytes(data[end : end + _LENGTH_BYTES], "little") : end]), path, file)


def _finish(path: str, note: bytes) -> None:
    with open(path, "ab") as file:
        file.write(note + len(note).to_bytes(_LENGTH_BYTES, "little"))
        file.flush()
        file.write(_checksum(os.path.basename(path), np.memmap(path, mode="r")))


def _prepared_into(model: Loadable, path: str) -> bytes:
    """Has the runtime write the weights to `path` in the layouts of its kernels. Returns the graph that reads them."""
    try:
        return _saved(model, path, _OPTIMISED, {})
    except Exception:  # some of its fusions give a name twice to values of sub-graphs, which it refuses on loading
        try:
            model.load(_CPU, 1, AS_IT_IS)
        except Exception:  # as for an input that the program cannot take, which is no fault of the folder
            raise _NotToBeStoredError from None
        return _saved(model, path, b"", AS_IT_IS)


def _saved(model: Loadable, path: str, mark: bytes, level: Mapping[str, str]) -> bytes:
    release = [int(number) for number in import_runtime().__version__.split(".")[:2]]
    settings = {
        SAVE_GRAPH_AS: f"{path}.graph",
        "session.optimized_model_external_initializers_file_name": os.path.basename(path),
        "session.optimized_model_external_initializers_min_size_in_bytes": "1025",
        "session.save_external_prepacked_constant_initializers": str(int(release >= _FIRST_TO_MAP_PACKED)),
    }
    model.load(_CPU, 1, settings | dict(level))
    message = mark + Path(f"{path}.graph").read_bytes()
    _MappedOnnx(message, path).load(_CPU, 1, {})  # the runtime does not notice every write that fails
    return message
