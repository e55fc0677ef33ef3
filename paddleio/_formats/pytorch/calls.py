"""What the calls in a PyTorch pickle stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._bytes.storage import Storage
from ..._core import NdArray
from ..._dtypes import CODE_BY_NAME, WIDTHS
from ..pickles.calls import Builder
from ..pickles.objects import Global, Instance, Placeholder, checked_shape
from .views import View

_DTYPES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Untyped": "uint8",
    "Bool": "bool",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
}
_QUANTISED_WIDTHS = {"QInt8": 1, "QUInt8": 1, "QInt32": 4, "QUInt4x2": 1, "QUInt2x4": 1}
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")
_FROM_TYPE = ("torch._tensor._rebuild_from_type", "torch._tensor._rebuild_from_type_v2")
_PARAMETERS = (
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_parameter_with_state",
    "torch.nn.parameter.Parameter",  # before PyTorch 1.0
)


@dataclass(eq=False, slots=True)
class _Reference(Instance):
    """To a storage. Outside a tensor it becomes a placeholder."""

    key: str = ""
    dtype: str = ""
    first: int = 0


class TorchBuilder(Builder):
    """Tensors have no values until the storages are found, which in the old format come after the pickle."""

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, raw_bits=True)
        self.views: dict[NdArray, View] = {}
        self.storages: dict[str, tuple[int, int]] = {}  # the count and the width of their elements
        self.persistent = self._referred_to

    def _referred_to(self, reference: Any) -> Any:
        match reference:
            case "storage", Global(name=name), str() as key, _, int() as count, *_ if count >= 0:
                kind = name.rpartition(".")[2].removesuffix("Storage")
                if kind not in _DTYPES and kind not in _QUANTISED_WIDTHS:
                    raise ValueError(f"PyTorch has no storage called {name}")
                dtype = _DTYPES.get(kind, kind)
                width = _QUANTISED_WIDTHS.get(kind) or WIDTHS[CODE_BY_NAME[dtype]]
                self.storages.setdefault(key, (count, width))
                # Before 0.4 a storage could be a stretch of another.
                first = checked_shape(reference[5][1:2])[0] if len(reference) > 5 and reference[5] else 0
                return _Reference(name, None, None, key, dtype, first)
            case "module", Global() as module_class, *_:  # with its source code
                return module_class
        raise ValueError("it refers to something that is no storage")

    def call(self, function: Any, arguments: Any) -> Any:
        if type(function) is not Global or type(arguments) is not tuple:
            return self.instance(function)
        match function.name, arguments:
            case "torch._utils._rebuild_tensor_v2" | "torch._utils._rebuild_tensor", [_Reference() as storage, *_]:
                return self._tensor(storage, storage.dtype, *arguments[1:4], *arguments[6:])
            case "torch._utils._rebuild_tensor_v3", [_Reference() as storage, _, _, _, _, _, Global() as dtype, *_]:
                return self._tensor(storage, dtype.name.removeprefix("torch."), *arguments[1:4], *arguments[7:])
            case name, [tensor, *_] if name in _PARAMETERS:
                return tensor
            case name, [Global() as inner, _, parts, _] if name in _FROM_TYPE and inner.name not in _FROM_TYPE:
                return self.call(inner, parts)  # a tensor with attributes, or of a subclass
            case "torch.Size", [tuple() as dims]:
                return dims
        return super().call(function, arguments)

    def _tensor(self, storage: _Reference, dtype: str, first: Any, dims: Any, steps: Any, marks: Any = None) -> Any:
        if dtype not in CODE_BY_NAME:
            return Placeholder(f"torch.Tensor of {dtype}")
        shape, marks = checked_shape(dims), marks or {}
        if type(first) is not int or len(steps) != len(shape) or not all(type(step) is int for step in steps):
            raise ValueError("the offset or the strides of a tensor do not fit its shape")
        flags = bool(marks.get("conj")), bool(marks.get("neg"))
        view = View(storage.key, CODE_BY_NAME[dtype], storage.first + first, shape, tuple(steps), *flags)
        self.views[array := NdArray(None)] = view
        self.tensor_count += 1
        return array

    def build(self, target: Any, state: Any) -> None:
        """A whole `nn.Module` stands for its state dict."""
        super().build(target, state)
        if type(target) is Instance and type(state) is dict and all(type(state.get(p)) is dict for p in _MODULE_PARTS):
            members = [member for part in _MODULE_PARTS for member in state[part].items()]
            self._spend(len(members))
            unsaved = found if type(found := state.get("_non_persistent_buffers_set")) is set else ()
            target.items = {name: value for name, value in members if value is not None and name not in unsaved}
