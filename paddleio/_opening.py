"""`open` and `load`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from ._batch import Batch
from ._dtypes import Array, TypeLike, floating_code
from ._errors import listing, printable, warn
from ._folders import Folder, OpenFiles
from ._formats import detect
from ._index import Index, ReadOptions
from ._model import Model
from ._sources import Source, resolve


def open(
    source: Source,
    params: Source | None = None,
    *,
    mmap: bool = True,
    quantization_fold: int | Literal["auto"] | None = None,
    dequantize: bool = True,
    raw_bits: bool = False,
) -> Model:
    """Check the index of a model or a file of tensors, and give access to them. No values are read yet.

    `source` is a file, a folder, a prefix such as `out/model`, a bytes-like object or a binary file. `params` is the
    weights, in the same forms, when they do not lie beside the program. With `mmap=False` every array is a copy.

    `quantization_fold` reads paddle-mobile's 8-bit weights. `dequantize=False` gives the weights of a Lite file as
    stored. `raw_bits=True` gives a checkpoint's uint16 arrays as they are, where Paddle means bfloat16 by them.
    """
    options = ReadOptions(quantization_fold, dequantize, raw_bits)
    opened = OpenFiles(mmap=mmap)
    try:
        found = resolve(source, opened)
        weights = None if params is None else resolve(params, opened, "params")
        contents = detect.read(found, weights, options)
    except BaseException:
        opened.close()
        raise
    return Model(contents, found.name if isinstance(found, Folder) else found.storage.name, opened)


def load(
    source: Source,
    params: Source | None = None,
    *,
    names: Iterable[str] | None = None,
    dtype: TypeLike | None = None,
    **open_options: Any,
) -> dict[str, Array]:
    """Read all tensors, or those in `names`, into aligned, writable arrays that own their memory.

    `dtype` converts the floating tensors while they are read. The other arguments are those of `open`.
    """
    floating = floating_code(dtype)
    with open(source, params, **{**open_options, "mmap": False}) as model:
        index = model._contents.index
        wanted = None if names is None else _known_names(names, index, model._name)
        batch = Batch()
        arrays = index.queue(batch, wanted, floating)
        batch.finish()
        if dropped := [name for name in index.annotated() if name in arrays]:
            warn(
                f"{model._name}: plain arrays drop the LoD or row indices of {listing(dropped)}; "
                "paddleio.open(...).tensor(name) keeps them"
            )
    return arrays


def _known_names(names: Iterable[str], index: Index, file: str) -> list[str]:
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in wanted:
        if name not in index:
            import difflib

            similar = difflib.get_close_matches(str(name), index) or list(index)
            raise KeyError(printable(f"{file} has no tensor {name}; it has {listing(similar) or 'none'}"))
    return wanted
