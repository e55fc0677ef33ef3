"""What a session is made from: a program, lowered for inputs of certain types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from .._dtypes import Array
from .runtime import Starter, import_runtime, new_session, session_options


class Loadable(Protocol):
    def load(self, providers: list[Any], threads: int, settings: Mapping[str, str]) -> Any:
        """A session of ONNX Runtime."""

    @property
    def message(self) -> bytes: ...
    @property
    def is_needed_by_sessions(self) -> bool: ...


class OnnxInMemory(NamedTuple):
    message: bytes
    weights: dict[str, tuple[Array, int]]  # the bits and the element type of each that the message leaves out
    is_needed_by_sessions: bool  # which then read these arrays, rather than copies
    starter: Starter | None = None

    def load(self, providers: list[Any], threads: int, settings: Mapping[str, str]) -> Any:
        if self.is_needed_by_sessions:
            settings = {**settings, "session.use_external_initializer_file_buffers_directly": "1"}
        runtime, options = import_runtime(), session_options(threads, settings)
        values = [runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(*each) for each in self.weights.values()]
        if values:
            options.add_external_initializers(list(self.weights), values)

        def start() -> Any:
            return new_session(self.message, options, providers)

        return self.starter(runtime, options, self.message, start) if self.starter else start()


class Ports(NamedTuple):
    inputs: list[str]  # with the levels of LoD that are read
    lod_levels: list[int]  # of each output
    complex_inputs: list[str]
    complex_outputs: list[int]
    bfloat16_inputs: list[tuple[str, int]]  # the runtime takes no such array, so they go in as bits of an element type
    bfloat16_outputs: list[int]  # these come out as float32


class Plan(NamedTuple):
    ports: Ports
    models: list[Loadable]  # the whole program, and then its parts if it has parallel branches
    stages: list[int]  # how many parts run side by side, step after step
    tables: Mapping[str, Array] = {}  # weights that each run is given as inputs
