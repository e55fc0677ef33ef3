"""An open file of tensors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from ._dtypes import FLOATS, Array, TypeLike, VarType
from ._errors import plural, printable
from ._formats.contents import Contents
from ._program import Program
from ._tensor.entry import Entry, window
from ._tensor.overflow import checked_cast
from ._tensor.values import DenseTensor, SelectedRows, TensorInfo

_NOTEBOOK_ROWS = 60
_NOTEBOOK_WIDTH = 200


class Model(Mapping[str, Array]):
    """A read-only mapping from names to arrays, and a context manager. Get one from `paddleio.open`."""

    # Comparing two mappings of arrays would read both and then fail.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, contents: Contents, reopen: Callable[[str], Model] | None = None) -> None:
        """`reopen` pickles, and opens the same files again if they still have the fingerprint it is given."""
        self._contents = contents
        self._reopen = reopen
        self._is_open = True

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reopen is None or not self._is_open:
            problem = "cannot be pickled: only an open Model from a path or a URL has an address"
            raise TypeError(f"{self._contents.name} {problem}")
        return self._reopen, (self._contents.files.fingerprint(),)

    def _entry(self, name: str) -> Entry:
        return contents_of(self).index[name]

    def __getitem__(self, name: str) -> Array:
        """A read-only view of the stored bytes where they allow it, else a copy. It outlives `close`."""
        entry = self._entry(name)
        array = entry.view()
        if array is None:
            array = entry.read(name)
        array.flags.writeable = False
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._contents.index

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents.index)

    def __len__(self) -> int:
        return len(self._contents.index)

    def info(self, name: str) -> TensorInfo:
        """The dtype, shape and LoD of a tensor, without reading it."""
        entry = self._contents.index[name]
        return TensorInfo(name, entry.code, entry.shape, entry.nbytes, entry.lod, entry.rows, entry.height)

    def read(
        self, name: str, *, dtype: TypeLike | None = None, seek: int | None = None, shape: Iterable[int] | None = None
    ) -> Array:
        """An aligned, writable copy in any dtype, or a window of one that starts `seek` elements in.

        A value outside the range of `dtype` is an error.
        """
        entry = self._entry(name)
        first, part = window(entry.code, entry.shape, seek, shape, self._contents.name, name) or (0, None)
        code = entry.code if dtype is None else VarType.from_dtype(dtype)
        if code is entry.code or (code in FLOATS and entry.code in FLOATS):
            return entry.read(name, code, first, part)
        return checked_cast(entry.read(name, None, first, part), code, name, self._contents.name)

    def tensor(self, name: str) -> DenseTensor | SelectedRows:
        """The whole record, with its LoD or row indices."""
        return self._entry(name).record(self[name])

    def nested(self) -> Any:
        """The file's own containers, with arrays and extras in their places."""
        from ._tensor.nesting import rebuild

        def value_of(name: str) -> Any:
            if name not in self:
                return self.extras[name]
            return self[name] if self._entry(name).rows is None else self.tensor(name)

        tree = self._contents.tree
        return {name: value_of(name) for name in (*self, *self.extras)} if tree is None else rebuild(tree, value_of)

    @functools.cached_property
    def program(self) -> Program | None:
        return Program(self._contents.program) if self._contents.program else None

    @functools.cached_property
    def structured_names(self) -> dict[str, str]:
        """Internal name to training name, where a file records it."""
        return self._contents.structured_names()

    @property
    def extras(self) -> dict[str, Any]:
        """The values that are not arrays, keyed like the tensors."""
        return self._contents.extras

    @property
    def format(self) -> str:
        """The kind of file, in words."""
        return self._contents.format

    def close(self) -> None:
        self._is_open = False
        self._contents.files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<paddleio.Model {self._contents.name!r}: {self.format}, {plural(len(self), 'tensor')}>"

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _repr_html_(self) -> str:
        """A table of the first tensors, for notebooks. No values are read."""
        shown = [self.info(name) for name in itertools.islice(self, _NOTEBOOK_ROWS)]
        rows = [_row("th", "name", "dtype", "shape", "bytes")]
        rows += [_row("td", each.name, each.dtype.name, str(list(each.shape)), f"{each.nbytes:,}") for each in shown]
        if len(self) > len(shown):
            rows.append(_row("td", f"and {len(self) - len(shown):,} more", "", "", ""))
        title = f"{_as_html(self._contents.name)}: {_as_html(self.format)}, {plural(len(self), 'tensor')}"
        # The classes keep MathJax from typesetting what lies between two dollar signs.
        return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>{"".join(rows)}</table>'


def _row(tag: str, *cells: str) -> str:
    return "".join(("<tr>", *(f'<{tag} style="text-align: left">{_as_html(cell)}</{tag}>' for cell in cells), "</tr>"))


def _as_html(text: str) -> str:
    import html

    return html.escape(printable(text if len(text) <= _NOTEBOOK_WIDTH else f"{text[:_NOTEBOOK_WIDTH]}…"))


def contents_of(model: Model) -> Contents:
    """The one way in for the package's own code."""
    if not model._is_open:
        raise ValueError(f"{model._contents.name} has been closed")
    return model._contents
