"""What a program declares, in any of its forms: inputs, outputs and stored variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._dtypes import MAX_AXES, Shape, VarType, type_name
from .._errors import FormatError

if TYPE_CHECKING:
    from .._ir.graph import Graph

STORED_KINDS = frozenset({VarType.DENSE_TENSOR, VarType.SELECTED_ROWS, VarType.VOCAB})


@dataclass(frozen=True, slots=True)
class Variable:
    """A declared value. A dim of -1 is free; `data_type` or `shape` is None where the program does not say."""

    name: str
    data_type: VarType | None
    shape: Shape | None
    kind: VarType = VarType.DENSE_TENSOR

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return None if self.data_type is None else self.data_type.dtype


def declared_type(variable: Variable) -> str:
    dtype = "?" if variable.data_type is None else type_name(variable.data_type)
    return dtype if variable.shape is None else f"{dtype}{list(variable.shape)}"


@dataclass(eq=False, repr=False)
class ProgramFile:
    """It is never changed."""

    name: str  # for messages
    form: str  # "protobuf", "JSON", "Lite" or "rewritten"
    data: bytes  # the program as it is stored
    writer: str | None
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    weights: tuple[Variable, ...]  # sorted by name, which is the order of a combined file
    make_graph: Callable[[], Graph] | None = None  # of a rewritten program, which has no `data`
    is_from_lite: bool = False  # its optimiser also writes protobuf

    def __post_init__(self) -> None:
        for variable in (*self.inputs, *self.outputs, *self.weights):
            if variable.shape and len(variable.shape) > MAX_AXES:
                problem = f"is declared with {len(variable.shape):,} axes, and the limit is {MAX_AXES}"
                raise FormatError(problem, self.name, variable.name)

    def rewritten(self, make_graph: Callable[[], Graph]) -> ProgramFile:
        return replace(self, form="rewritten", data=b"", make_graph=make_graph, is_from_lite=False)
