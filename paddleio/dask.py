"""Tensors as lazy Dask arrays, and checkpoints converted on a Dask cluster.

Workers open the source by its path or URL, so they must all see it under that name.
"""

from __future__ import annotations

import functools
import hashlib
import math
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from typing import Any

from . import _opening
from ._bytes.folders import is_url
from ._bytes.sources import PathLike
from ._bytes.waiting import STEP_SECONDS
from ._bytes.writing.staging import Stage
from ._dtypes import Array, Shape, TypeLike, VarType, floating_code
from ._errors import UnsupportedError, require_extra
from ._formats.checkpoints import writer
from ._formats.checkpoints.shards import INDEX_SUFFIX
from ._formats.contents import Contents, WriteOptions
from ._formats.targets import Target, choose_target
from ._model import Model, contents_of
from ._saving import save
from ._saving.in_place import guard_of
from ._tensor.entry import Entry
from ._tensor.index import Index
from ._tensor.nesting import arranged
from ._tensor.threads import get_num_threads

__all__ = ["arrays", "convert"]

_DEFAULT_SHARD_BYTES = 2 * 10**9


@dataclass(frozen=True)
class _Address:
    """A pickled Model. It may hold a URL's password, and Dask logs the arguments of a task that fails."""

    name: str
    pickled: bytes = field(repr=False)

    @classmethod
    def of(cls, model: Model) -> _Address:
        return cls(contents_of(model).name, pickle.dumps(model))


def arrays(
    source: PathLike,
    params: PathLike | None = None,
    *,
    chunk_size: int | str = "128MiB",
    dtype: TypeLike | None = None,
    **open_options: Any,
) -> dict[str, Any]:
    """Every tensor as a Dask array, cut along its first axis into chunks of about `chunk_size` bytes.

    `dtype` converts the floating tensors while they are read. The other arguments are those of `paddleio.open`.
    """
    dask_array = require_extra("dask.array", "dask", "paddleio.dask")
    floating, limit = floating_code(dtype), writer.byte_count(chunk_size, "chunk_size")
    with _opening.open(source, params, **{"mmap": False, **open_options}) as model:
        address, index = _Address.of(model), contents_of(model).index
        if sparse := [name for name in index.annotated() if index[name].rows is not None]:
            problem = "a Dask array cannot stand for a SelectedRows; read it with paddleio.load"
            raise UnsupportedError(problem, address.name, sparse[0])
        return {
            name: dask_array.Array(*_chunked(address, name, index[name].converted(floating), limit)) for name in index
        }


def _chunked(address: _Address, name: str, entry: Entry, limit: int) -> tuple[Any, ...]:
    """The graph, key, chunks and dtype of one array."""
    read = functools.partial(_read, address, name, entry.code)
    key = "paddleio-" + hashlib.sha256(address.pickled + repr((name, entry.code, limit)).encode()).hexdigest()[:32]
    if not entry.shape:
        return {(key,): (functools.partial(read, 0, ()),)}, key, (), entry.code.dtype
    height, *rest = entry.shape
    step = max(1, limit * height // entry.nbytes if entry.nbytes else height)
    heights = tuple(min(step, height - top) for top in range(0, height or 1, step))
    graph = {
        (key, block, *[0] * len(rest)): (functools.partial(read, block * step * math.prod(rest), (rows, *rest)),)
        for block, rows in enumerate(heights)
    }
    return graph, key, (heights, *((size,) for size in rest)), entry.code.dtype


@functools.lru_cache(maxsize=4)
def _model_at(address: _Address) -> Model:
    """A worker checks the index once, not once for each task. The address is one that `pickle.dumps` gave us."""
    model: Model = pickle.loads(address.pickled)
    return model


def _read(address: _Address, name: str, code: VarType, first: int, shape: Shape) -> Array:
    return _model_at(address).read(name, dtype=code, seek=first, shape=shape)


def convert(
    source: PathLike,
    target: PathLike,
    *,
    dtype: TypeLike | None = None,
    max_shard_size: int | str | None = None,
    durable: bool = True,
    **open_options: Any,
) -> None:
    """Write `.pdparams` or `.safetensors` shards and their index, one task for each shard, on the current scheduler.

    The shards are the source's own, unless `max_shard_size` is given. All are written in full before any takes its
    place, so a task can be repeated when its worker dies.
    """
    dask = require_extra("dask", "dask", "paddleio.dask")
    path = save.target_path(target).removesuffix(INDEX_SUFFIX)
    path = path if is_url(path) else os.path.abspath(path)
    chosen, floating = choose_target(path, None), floating_code(dtype)
    if "max_shard_size" not in chosen.options:
        raise UnsupportedError("only .pdparams and .safetensors come in shards; use paddleio.convert", path)

    with Stage(durable=durable) as stage, _opening.open(source, **{"mmap": False, **open_options}) as model:
        address, whole = _Address.of(model), contents_of(model)
        stage.guard = guard_of(whole, lambda: save.left_behind(whole, chosen, WriteOptions()))
        tensors = {name: entry.converted(floating) for name, entry in whole.tensors()}
        if max_shard_size is None and whole.shards:
            groups = [{name: tensors[name] for name in names} for names in whole.shards.values()]
        else:
            limit = writer.byte_count(max_shard_size or _DEFAULT_SHARD_BYTES)
            groups = [dict(group) for group in writer.in_shards(tensors.items(), limit)]
        tasks: dict[str, Any] = {}
        failures: list[Exception] = []

        def plan(_: Stage, shard: str, part: Contents, __: WriteOptions) -> None:
            names, scratch, key = list(part.index), stage.delegate(shard), f"paddleio-{os.urandom(16).hex()}"
            write = functools.partial(_write, address, names, not tasks, scratch, chosen, floating, durable)
            tasks[shard] = dask.delayed(functools.partial(_failure_of, write, failures), name=key)()

        writer.write_shards(plan, stage, path, whole, groups, len(groups))
        for failure in _compute(dask, list(tasks.values())):
            if failure is not None:
                raise failure


def _failure_of(task: Callable[[], None], failures: list[Exception]) -> Exception | None:
    """Dask returns when one task raises. The others would go on, and write into a scratch folder that was removed.

    Threads share `failures`, so they begin no shard after one has failed. Other processes each have a copy.
    """
    try:
        if not failures:
            task()
    except Exception as error:
        failures.append(error)
        return error
    return None


def _compute(dask: Any, tasks: list[Any]) -> Any:
    """A stalled download would outlast Ctrl-C under Dask's own threads.

    They are joined at exit, and its wait for them has no time limit, so it misses a signal that another thread gets.
    """
    if dask.base.get_scheduler() is not None:
        return dask.compute(*tasks)
    with ThreadPool(dask.config.get("num_workers", None) or get_num_threads()) as workers, ThreadPool(1) as scheduler:
        outcome = scheduler.apply_async(dask.compute, tasks, {"pool": workers})
        while not outcome.ready():
            outcome.wait(STEP_SECONDS)
        return outcome.get()


def _write(
    address: _Address,
    names: list[str],
    is_first: bool,
    path: str,
    target: Target,
    floating: VarType | None,
    durable: bool,
) -> None:
    model = _model_at(address)
    whole = contents_of(model)
    tensors, extras = {name: whole.index[name] for name in names}, whole.extras if is_first else {}
    training_names = {internal: name for internal, name in model.structured_names.items() if name in tensors}
    contents = Contents(whole.format, Index(tensors), extras=extras, tree=arranged(whole.tree, extras, path))
    contents.structured_names, contents.convention = training_names.copy, whole.convention
    with Stage(durable=durable) as stage:
        save.write(stage, path, target, contents, floating, WriteOptions())
