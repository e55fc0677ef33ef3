"""What a predictor is made from."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable

from .._bytes.sources import PathLike, Source
from .._errors import FormatError
from .places import Place, PowerMode


def _ignore(self: object, *_: object, **__: object) -> None:
    """Tunes a part of Paddle-Lite that is not used here, so it has no effect."""


def buffer_of(data: bytes, size: int | None = None) -> bytes:
    if isinstance(data, str):
        raise TypeError("a model's buffer must be bytes; read the file in binary mode")
    view = memoryview(data).cast("B")
    if size is not None and not 0 <= size <= len(view):
        raise FormatError(f"a buffer of {len(view)} bytes is given with the size {size}")
    return data if isinstance(data, bytes) and size in (None, len(data)) else bytes(view[:size])


class _Config:
    def __init__(self) -> None:
        self._folder = self._program = self._params = ""
        self._buffers: tuple[bytes, bytes | None] | None = None
        self._threads = 1
        self._power_mode = PowerMode.LITE_POWER_NO_BIND
        self._device_names: list[str] = []
        self._context_properties = self._cache_folder = ""

    def _sources(self) -> tuple[Source, Source | None]:
        """The arguments of `open`. As in Lite, a folder gives way only to both files."""
        if self._buffers:
            return self._buffers
        if self._folder and not (self._program and self._params):
            return self._folder, None
        if not self._program:
            raise FormatError(f"the {type(self).__name__} names no model; call one of its set_model methods first")
        return self._program, self._params or None

    def set_model_dir(self, path: PathLike) -> None:
        self._folder = os.fsdecode(path)

    def model_dir(self) -> str:
        return self._folder

    def set_model_buffer(self, model: bytes, model_size: int, params: bytes, params_size: int) -> None:
        self._buffers = buffer_of(model, model_size), buffer_of(params, params_size) or None

    def is_model_from_memory(self) -> bool:
        return self._buffers is not None

    def set_threads(self, threads: int) -> None:
        self._threads = max(1, operator.index(threads))

    def threads(self) -> int:
        return self._threads

    def set_power_mode(self, mode: PowerMode) -> None:
        """Recorded only: threads are not bound to cores."""
        self._power_mode = PowerMode(mode)

    def power_mode(self) -> PowerMode:
        return self._power_mode

    def set_nnadapter_device_names(self, names: Iterable[str]) -> None:
        self._device_names = list(names)

    def set_nnadapter_context_properties(self, properties: str) -> None:
        self._context_properties = properties

    def set_nnadapter_model_cache_dir(self, path: str) -> None:
        self._cache_folder = path

    set_metal_lib_path = set_metal_use_memory_reuse = set_metal_use_mps = _ignore
    set_opencl_binary_path_name = set_opencl_precision = set_opencl_tune = _ignore


class MobileConfig(_Config):
    """For a model in Paddle-Lite's own format."""

    def set_model_from_file(self, path: PathLike) -> None:
        self._folder, self._program, self._buffers = "", os.fsdecode(path), None

    def set_model_from_buffer(self, model: bytes) -> None:
        self._buffers = buffer_of(model), None

    set_nnadapter_dynamic_shape_info = set_nnadapter_model_cache_buffers = _ignore


class CxxConfig(_Config):
    """For a Paddle model: a folder, two files or two buffers."""

    def __init__(self) -> None:
        super().__init__()
        self._valid_places: list[Place] = []
        self._preferred_places: list[Place] = []
        self._partition_path = self._quantization_path = ""

    def _places(self) -> list[Place]:
        return [*self._preferred_places, *self._valid_places]

    def set_model_file(self, path: PathLike) -> None:
        self._program = os.fsdecode(path)

    def model_file(self) -> str:
        return self._program

    def set_param_file(self, path: PathLike) -> None:
        self._params = os.fsdecode(path)

    def param_file(self) -> str:
        return self._params

    def set_valid_places(self, places: Iterable[Place]) -> None:
        """Best first. With none, the model runs on the CPU."""
        self._valid_places = _checked_places(places)

    def set_preferred_place(self, place: Place) -> None:
        """A place to try before the valid ones."""
        self._preferred_places = _checked_places([place])

    def nnadapter_device_names(self) -> list[str]:
        return list(self._device_names)

    def nnadapter_context_properties(self) -> str:
        return self._context_properties

    def nnadapter_model_cache_dir(self) -> str:
        return self._cache_folder

    def set_nnadapter_subgraph_partition_config_path(self, path: str) -> None:
        self._partition_path = path

    def nnadapter_subgraph_partition_config_path(self) -> str:
        return self._partition_path

    def set_nnadapter_mixed_precision_quantization_config_path(self, path: str) -> None:
        self._quantization_path = path

    def nnadapter_mixed_precision_quantization_config_path(self) -> str:
        return self._quantization_path

    add_discarded_pass = set_passes_internal = _ignore


def _checked_places(places: Iterable[Place]) -> list[Place]:
    listed = list(places)
    if not all(isinstance(place, Place) for place in listed):
        raise TypeError(f"expected places, as in [Place(TargetType.X86)]; got {listed!r}")
    return listed
