"""The time of a model's own operators, from ONNX Runtime's profile of the nodes that they have become."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .._ir.passes.cleaning import IDENTITIES
from .._onnx.messages import MODEL
from .._running.planning import fused_nodes
from .._running.predictor import Predictor
from .._running.runner import fresh_session
from .._running.samples import Inputs
from .steps import Listing, Step

_MOST_RUNS, _SECONDS = 20, 1.0
_MOST_EVENTS = 50_000  # each takes half a kilobyte
_PRODUCTS = ("Conv", "Gemm", "MatMul", "Attention")  # also as parts of fused names
_KERNEL = "_kernel_time"


class _Profiler:
    """Starts a session that writes its profile into `folder`."""

    def __init__(self, folder: str) -> None:
        self._prefix = os.path.join(folder, "profile")

    def __call__(self, runtime: Any, options: Any, message: bytes, start: Callable[[], Any]) -> Any:
        self.given, self.fused = MODEL.decode(message).graph.node, fused_nodes(runtime, options, message)
        options.enable_profiling, options.profile_file_prefix = True, self._prefix
        self.session = start()
        return self.session

    def milliseconds(self) -> dict[str, float]:
        """By the name of each node, its best of the runs after the first, which other processes disturb least."""
        with open(self.session.end_profiling(), encoding="utf-8", errors="replace") as file:
            events = json.load(file, strict=False)
        runs: list[Counter[str]] = [Counter()]
        for event in events:
            if event["name"] == "model_run":
                runs.append(Counter())
            elif event["name"].endswith(_KERNEL):
                runs[-1][event["name"].removesuffix(_KERNEL)] += event["dur"]
        runs = runs[1:-1] or runs[:1]
        return {name: min(run[name] for run in runs) / 1000 for name in runs[0]}


def time_steps(predictor: Predictor, inputs: Inputs, listing: Listing, runs: int | None = None) -> dict[Step, float]:
    """Milliseconds for each operator that leaves any work to do. A loop or a branch has the time of all inside it."""
    with tempfile.TemporaryDirectory(prefix="paddleio-") as folder:
        session = fresh_session(predictor, inputs, profiler := _Profiler(folder))
        try:
            session.run(inputs)
            deadline = time.perf_counter() + _SECONDS
            for _ in range(min(runs or _MOST_RUNS, _MOST_EVENTS // (len(profiler.fused) + 1)) or 1):
                session.run(inputs)
                if not runs and time.perf_counter() > deadline:
                    break
        finally:
            measured = profiler.milliseconds()  # which closes the file
    known = _owners(profiler.given, lambda node: map(listing.makers.get, node.output))
    values = {name: step for node, step in known for name in node.output}
    owners = _owners(profiler.fused, lambda node: _steps_named_in(node, values))
    times, products = defaultdict[Step, float](float), defaultdict[Step, float](float)
    for node, step in owners:
        is_product = any(word in node.op_type for word in _PRODUCTS)
        (products if is_product else times)[step] += measured.get(node.name, 0.0)
    return _handed_back(times, products, listing)


def _owners(nodes: Sequence[Any], named: Callable[[Any], Iterable[Step | None]]) -> list[tuple[Any, Step]]:
    """A node that makes no variable belongs to the operator of its first reader."""
    owners, readers = [], dict[str, Step]()
    for node in reversed(nodes):
        if step := next(filter(None, named(node)), None) or next(filter(None, map(readers.get, node.output)), None):
            owners.append((node, step))
            readers.update(dict.fromkeys(_reads(node), step))
    return owners


def _reads(node: Any) -> list[str]:
    return [*node.input, *(name for attr in node.attribute for inner in attr.g.node for name in _reads(inner))]


def _steps_named_in(node: Any, values: Mapping[str, Step]) -> Iterable[Step | None]:
    """In the runtime's blocked layout values lose their names, and a node is called by one of them and a suffix."""
    yield from map(values.get, node.output)
    yield from (values.get(node.name[:end]) for end in range(len(node.name), 0, -1) if node.name[end : end + 1] in "_/")


def _handed_back(times: Mapping[Step, float], products: Mapping[Step, float], listing: Listing) -> dict[Step, float]:
    """Operators that were fused make the variable of the last. The time goes back to those that do the work."""
    working, seen, result = {*times, *products}, set[Step](), defaultdict[Step, float](float)
    for step in filter(working.__contains__, listing.steps):
        if step in times:
            source = step
            while source.type in IDENTITIES and (before := listing.sources[source]) and before[0] not in working:
                source = before[0]
            result[source] += times[step]
        if step in products:
            group = [step]
            for member in group:
                group += (new := {each for each in listing.sources[member] if each not in seen})
                seen |= new
            fused = (each for each in group if each is step or each not in working)
            shares = {each: each.multiply_adds or 1 for each in fused if each.multiply_adds != 0} or {step: 1}
            for each, share in shares.items():
                result[each] += products[step] * share / sum(shares.values())
    return {step: round(ms, 4) for step, ms in result.items()}
