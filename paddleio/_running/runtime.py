"""ONNX Runtime itself: importing it, and calling it so that Ctrl-C works."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._dtypes import Array
from .._errors import require_extra
from .interrupts import SignalWatch

FATAL_ONLY = 4  # failures reach the caller as exceptions
AS_IT_IS = {"session.graph_optimization_level": "0"}
SAVE_GRAPH_AS = "session.optimized_model_filepath"
# Makes a session in its own way, from the runtime, the options, the model, and what would make one of those.
Starter: TypeAlias = Callable[[Any, Any, bytes, Callable[[], Any]], Any]
_WRONG = ("GatherToSliceFusion",)  # it takes a Range for a Slice, whose bounds wrap around and are clamped
_TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"


def import_runtime() -> Any:
    """ONNX Runtime, with its reports to its maker switched off unless the user has set the switch."""
    choice = os.environ[_TELEMETRY_SWITCH] = os.environ.get(_TELEMETRY_SWITCH) or "1"
    runtime = require_extra("onnxruntime", "run", "running a model")
    if choice.lower() not in ("0", "false", "no", "off"):
        runtime.disable_telemetry_events()  # it may have been imported before, and some Windows builds heed only this
    return runtime


def session_options(threads: int, settings: Mapping[str, str]) -> Any:
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = FATAL_ONLY, threads
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # it would quantise layers that we keep float
    for key, value in {"session.prepack.enable_parallel": "1", **settings}.items():
        options.add_session_config_entry(key, value)
    options.optimized_model_filepath = settings.get(SAVE_GRAPH_AS, "")
    if AS_IT_IS.items() <= settings.items():
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def new_session(message: bytes, options: Any, providers: list[Any]) -> Any:
    return import_runtime().InferenceSession(
        message, options, providers, enable_fallback=False, read_config_from_model=0, disabled_optimizers=_WRONG
    )


class _MainThreadRuns:
    def __init__(self) -> None:
        self.options = import_runtime().RunOptions()
        self.options.log_severity_level = FATAL_ONLY
        self.watch = SignalWatch(lambda: setattr(self.options, "terminate", True))

    def run(self, session: Any, feeds: Mapping[str, Array]) -> Any:
        while True:
            try:
                return self.watch.call(session.run, None, feeds, self.options)
            except Exception as error:
                # A handler's own exception, raised as the run returns, is not the runtime's.
                if not self.options.terminate or "terminate flag" not in str(error):
                    raise
            self.options.terminate = False  # the signal's handler has let the program go on


_main_runs: _MainThreadRuns | None = None


def run_session(session: Any, feeds: Mapping[str, Array]) -> Any:
    """All outputs. In the main thread, where signals are handled, Ctrl-C ends the run after its present operator."""
    global _main_runs
    if threading.get_ident() != threading.main_thread().ident:
        return session.run(None, feeds)
    _main_runs = _main_runs or _MainThreadRuns()
    return _main_runs.run(session, feeds)


def _forget_the_parents_watch() -> None:
    global _main_runs
    if _main_runs:
        _main_runs.watch.close()
    _main_runs = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_watch)
