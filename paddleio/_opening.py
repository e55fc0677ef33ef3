"""`open` and `load`."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias

from ._addresses import address_of
from ._bytes.folders import Folder, OpenFiles, is_url
from ._bytes.sources import Source, resolve
from ._dtypes import Array, TypeLike, VarType, floating_code
from ._errors import FormatError, UnsupportedError, listing, printable, warn
from ._formats import detect
from ._formats.contents import Contents, ReadOptions
from ._model import Model, contents_of
from ._tensor.index import Index
from ._tensor.names import similar_names

Openable: TypeAlias = Source | Model | Contents
_ATTEMPTS = 3
_READS_ALL = contextvars.ContextVar("reads_all", default=False)  # what `load` tells `open`


def open(
    source: Source,
    params: Source | None = None,
    *,
    mmap: bool = True,
    optimize: bool = False,
    quantization_fold: int | Literal["auto"] | None = None,
    dequantize: bool = True,
    raw_bits: bool = False,
) -> Model:
    """Check the index of a model or a file of tensors, and give access to them. No values are read yet.

    `source` is a file, a folder, a prefix such as `out/model`, an fsspec URL, a bytes-like object or a binary file.
    `params` is the weights, in the same forms, when they do not lie beside the program. With `mmap=False`
    every array is a copy. `optimize=True` gives the optimised model: the rewritten program and its folded weights.

    `quantization_fold` reads paddle-mobile's 8-bit weights. `dequantize=False` gives the weights of a Lite file as
    stored. `raw_bits=True` gives a checkpoint's uint16 arrays as they are, where Paddle means bfloat16 by them.
    """
    options = ReadOptions(quantization_fold, dequantize, raw_bits)
    files = OpenFiles(mmap=mmap, reads_all=_READS_ALL.get())
    try:
        contents = _read(source, params, options, files)
        if optimize:
            from ._formats.optimised import optimised_contents

            contents = optimised_contents(contents)
    except BaseException:
        files.close()
        raise
    addresses = [_address(given) for given in (source, params) if given is not None]
    reopen = functools.partial(_reopen, addresses, {"mmap": mmap, "optimize": optimize, **vars(options)})
    return Model(contents, reopen if all(addresses) else None)


@contextlib.contextmanager
def opened(source: Openable, params: Source | None = None, **options: Any) -> Iterator[Contents]:
    """`open` for the package's own code, which maps nothing unless it asks to. A caller's own `Model` stays open."""
    if not isinstance(source, Model | Contents):
        with open(source, params, **{"mmap": False, **options}) as model:
            yield contents_of(model)
    elif given := [*options, *(() if params is None else ("params",))]:
        raise ValueError(f"{given[0]} does not apply to a Model that is already open")
    else:
        yield contents_of(source) if isinstance(source, Model) else source


def _read(source: Source, params: Source | None, options: ReadOptions, files: OpenFiles) -> Contents:
    for _ in range(_ATTEMPTS):
        found = resolve(source, files)
        weights = None if params is None else resolve(params, files, "params")
        contents = detect.read(found, weights, options)
        contents.name, contents.files = found.name if isinstance(found, Folder) else found.storage.name, files
        if files.are_of_one_time():
            return contents
        files.close()
    raise FormatError("its files were replaced while they were being opened; open it again", contents.name)


def _address(source: Source) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = address_of(source)
    return path if is_url(path) else os.path.abspath(path)


def _reopen(addresses: list[Any], options: dict[str, Any], fingerprint: str) -> Model:
    """Pickles of a `Model` name this function."""
    model = open(*addresses, **options)
    contents = contents_of(model)
    if contents.files.fingerprint() != fingerprint:
        model.close()
        raise FormatError("the file has changed since this Model was opened; open it again", contents.name)
    return model


def load(
    source: Source,
    params: Source | None = None,
    *,
    names: Iterable[str] | None = None,
    dtype: TypeLike | None = None,
    framework: Literal["numpy", "torch"] = "numpy",
    device: Any = None,
    copy: bool = True,
    **open_options: Any,
) -> dict[str, Any]:
    """Read all tensors, or those in `names`, into aligned, writable arrays that own their memory.

    A SelectedRows comes as that class. `dtype` converts the floating tensors while they are read, and a value outside
    its range is an error. `framework="torch"` gives PyTorch tensors, on `device`. With `copy=False` large arrays
    share the file's pages until they are written to, which never changes the file. The other arguments are `open`'s.
    """
    if framework not in ("numpy", "torch"):
        raise ValueError(f"framework must be 'numpy' or 'torch'; got {framework!r}")
    if framework == "numpy" and device not in (None, "cpu"):
        raise ValueError(f"NumPy arrays live on the CPU; for device={device!r} give framework='torch'")
    floating = floating_code(dtype)
    (context := contextvars.copy_context()).run(_READS_ALL.set, copy and names is None)
    with context.run(open, source, params, **{**open_options, "mmap": False}) as model:
        contents = contents_of(model)
        index = contents.index
        wanted = None if names is None else _known_names(names, index, contents.name)
        annotated = index.annotated()
        if annotated and wanted is not None:
            annotated = sorted(set(annotated).intersection(wanted))
        sparse = [name for name in annotated if index[name].rows is not None]
        read = Index.load if copy else _load_shared
        if framework == "torch":
            from ._tensor.torch_loading import load_tensors

            if sparse:
                problem = "PyTorch has no SelectedRows; load it without framework and call to_dense(), or leave it out"
                raise UnsupportedError(problem, contents.name, sparse[0])
            arrays = load_tensors(index, wanted, floating, device, read)
        else:
            arrays = read(index, wanted, floating)
        arrays |= {name: index[name].record(arrays[name]) for name in sparse}
        if dropped := [name for name in annotated if index[name].lod]:
            warn(
                f"{contents.name}: plain arrays drop the LoD of {listing(dropped)}; "
                "paddleio.open(...).tensor(name) keeps it"
            )
    return arrays


def _load_shared(index: Index, names: list[str] | None, floating: VarType | None) -> dict[str, Array]:
    from ._tensor.sharing import load_shared

    return load_shared(index, names, floating)


def _known_names(names: Iterable[str], index: Index, file: str) -> list[str]:
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in wanted:
        if name not in index:
            raise KeyError(printable(f"{file} has no tensor {name}; {similar_names(str(name), index)}"))
    return wanted
