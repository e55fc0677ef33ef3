"""Dealing a graph's branches to the streams of ONNX Runtime's parallel executor.

Left to itself, that executor puts every CPU node in one stream and runs them in order.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .._ir.graph import Graph
from .._ir.normal.lite_marks import CONVS, TRANSPOSED_CONVS
from .._onnx.messages import parse_model

_HEAVY_OPS = frozenset((*CONVS, *TRANSPOSED_CONVS, *"fc mul matmul matmul_v2 bmm rnn gru lstm loop".split()))
_HEAVY_NODES = ("Conv", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN", "Loop")  # also as parts of fused names
_PLANNING_NOTE = re.compile(rb"^.* reused by .* as input\r?\n", re.MULTILINE)
_STANDARD_OUTPUT: dict[int, threading.Lock] = {}  # by process, since a fork may copy a held one


def has_parallel_branches(graph: Graph) -> bool:
    """Whether two heavy operators are independent, which is so unless one path leads through all of them."""
    depths: dict[str, int] = {}  # the most heavy operators on a path to each variable
    count = 0
    for op in graph.main.ops:
        depth = max((depths.get(name, 0) for name in op.needs()), default=0)
        if any(each.type in _HEAVY_OPS for each in op.walk()):
            if depth < count:
                return True
            depth = count = count + 1
        depths.update((name, depth) for name in op.writes())
    return False


def _is_heavy(node: Any) -> bool:
    return any(kind in node.op_type for kind in _HEAVY_NODES)


def deal(nodes: Sequence[Any], most: int) -> list[list[str]]:
    """The names of the nodes in each stream. A branch goes where it can start first, if heavy nodes take equal time."""
    makers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    parents = [sorted({makers[name] for name in node.input if name in makers}) for node in nodes]
    children = Counter(parent for each in parents for parent in each)
    # A light node may move only as the head of a branch with real work, since crossing streams costs a wake-up.
    movable = list(map(_is_heavy, nodes))
    for at in reversed(range(len(nodes))):
        if movable[at] and len(parents[at]) == 1 and children[parents[at][0]] == 1:
            movable[parents[at][0]] = True
    streams: list[list[str]] = [[] for _ in range(most)]
    free = [0] * most
    placed: list[tuple[int, int]] = []  # when each node ends, and its stream
    for at, node in enumerate(nodes):
        ready, stream = max((placed[parent] for parent in parents[at]), default=(0, 0))
        if movable[at] and free[stream] > max(ready, min(free)):
            stream = free.index(min(free))
        free[stream] = max(ready, free[stream]) + _is_heavy(node)
        placed.append((free[stream], stream))
        streams[stream].append(node.name)
    return [names for names in streams if names]


def _fused_nodes(runtime: Any, options: Any, message: bytes) -> Sequence[Any]:
    """The nodes after the runtime's own fusions, which it only tells by saving the graph. That stays in memory."""
    compiler = runtime.ModelCompiler(
        options,
        message,
        graph_optimization_level=options.graph_optimization_level,
        get_initializer_location_func=lambda *_: runtime.OrtExternalInitializerInfo("nowhere", 0, 0),
    )
    nodes: Sequence[Any] = parse_model(compiler.compile_to_bytes()).graph.node
    unnamed: Counter[str] = Counter()
    for node in nodes:
        if not node.name:
            node.name = f"{node.op_type}{unnamed[node.op_type]}"  # as the runtime calls it
            unnamed[node.op_type] += 1
    return nodes


@contextlib.contextmanager
def _without_planning_notes() -> Iterator[None]:
    """The runtime prints these whatever its log level. What other threads write meanwhile is passed on."""
    turn = _STANDARD_OUTPUT.setdefault(os.getpid(), threading.Lock())
    with turn, tempfile.TemporaryFile() as caught, open(os.dup(1), "wb") as real:
        os.dup2(caught.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 1)
            caught.seek(0)
            real.write(_PLANNING_NOTE.sub(b"", caught.read()))


def start_in_parallel(runtime: Any, options: Any, message: bytes, start: Callable[[], Any]) -> Any:
    """A session whose threads run branches at once. `start` makes one of the model `message` with `options`."""
    threads = options.intra_op_num_threads
    streams = deal(_fused_nodes(runtime, options, message), threads)
    if len(streams) < 2:
        return start()
    with tempfile.TemporaryDirectory() as folder:  # the runtime takes the plan, a list of nodes, only from a file
        plan = Path(folder, "streams.json")
        partition = {"type": "DeviceBasedPartitioner", "streams": streams, "devices": ["0"] * len(streams)}
        plan.write_text(json.dumps(partition))
        options.add_session_config_entry("session.node_partition_config_file", str(plan))
        options.execution_mode = runtime.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = len(streams) + 1  # the caller counts as one, but only waits
        options.intra_op_num_threads = threads // len(streams)
        with _without_planning_notes():
            return start()
