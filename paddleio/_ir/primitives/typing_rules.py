"""The types of the operands and results of ONNX operators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..tables import by_type
from .shapes import BROADCASTING, COMPARISONS, SHAPES
from .value import BOOL, FLOAT32, INT32, INT64, Dims, DType, ShapeNeededError, Value, common_shape

Type: TypeAlias = tuple[DType, Dims | None, bool]  # the last says whether it is a sequence

# The operands that share one dtype, which plain numbers among them take.
SAME_DTYPE: dict[str, slice] = by_type(
    {
        f"{BROADCASTING} BatchNormalization Clip Concat Conv ConvTranspose Einsum Gemm InstanceNormalization "
        "LayerNormalization MatMul PRelu Range": slice(None),
        "Where": slice(1, 3),
        "Pad ScatterElements ScatterND": slice(0, 3, 2),
        "RNN GRU LSTM": slice(0, 4),
    }
)
# For each result a dtype, or the number of the input that has it. Any other operator follows its first input.
_DTYPES: dict[str, tuple[DType | int, ...]] = by_type(
    {
        f"{COMPARISONS} IsInf IsNaN": (BOOL,),
        "ArgMax ArgMin NonMaxSuppression NonZero SequenceLength Shape Size": (INT64,),
        "ConvInteger MatMulInteger Multinomial": (INT32,),
        "DequantizeLinear Where": (1,),
        "QuantizeLinear": (2,),
        "MaxPool TopK Unique": (0, INT64, INT64, INT64),
        "ConstantOfShape SequenceEmpty": (FLOAT32,),
    }
)


def _either(*values: Value) -> Type:
    values = tuple(value for value in values if not value.empty) or values
    return values[-1].dtype, common_shape(*(value.shape for value in values)), values[-1].sequence


def _stacked(value: Value) -> Type:
    return value.dtype, None if value.shape is None else (None, *value.shape), False


def _structured(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Type] | None:
    match op_type:
        case "Identity":
            return [_either(inputs[0])]
        case "If":
            return list(map(_either, attrs["then_branch"].outputs, attrs["else_branch"].outputs))
        case "Loop" | "Scan":
            loop = op_type == "Loop"
            initial = inputs[2:] if loop else inputs[: -attrs["num_scan_inputs"]]
            outputs = attrs["body"].outputs[loop:]
            return [*map(_either, initial, outputs), *map(_stacked, outputs[len(initial) :])]
        case "SequenceEmpty":
            return [(np.dtype(attrs.get("dtype", FLOAT32)), None, True)]
        case "SequenceConstruct" | "SequenceInsert":
            dtype, shape, _ = _either(*(inputs if op_type == "SequenceConstruct" else inputs[:2]))
            return [(dtype, shape, True)]
    return None


def result_types(op_type: str, inputs: Sequence[Any], attrs: dict[str, Any], count: int) -> list[Type]:
    """An operator with no rule gives results of its first input's dtype and of unknown rank."""
    if (structured := _structured(op_type, inputs, attrs)) is not None:
        return structured
    try:
        extra = {"results": count} if op_type == "Split" else {}
        shapes = SHAPES[op_type](*inputs, **attrs, **extra) if op_type in SHAPES else None
    except ShapeNeededError:
        shapes = None
    stated = attrs["value"].dtype if op_type == "ConstantOfShape" and attrs else attrs.get("to", attrs.get("dtype"))
    sources = (stated,) if stated is not None else _DTYPES.get(op_type, (0,))
    types = []
    for index in range(count):
        source = sources[min(index, len(sources) - 1)]
        dtype = inputs[source].dtype if isinstance(source, int) else np.dtype(source)
        types.append((dtype, shapes[index] if isinstance(shapes, list) else shapes, op_type == "SequenceErase"))
    return types
