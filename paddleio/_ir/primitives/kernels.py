"""The element types that ONNX Runtime has kernels for, and what stands in for the others."""

from __future__ import annotations

import numpy as np

from ..tables import by_type
from .shapes import REDUCTIONS
from .value import FLOAT32, FLOAT64, INT32, INT64, DType

_FLOAT16 = np.dtype(np.float16)
_NUMBERS = (INT32, INT64, FLOAT64, FLOAT32)
_ROWS: dict[str, tuple[DType, ...]] = {
    """Acos Acosh Asin Asinh Atan Atanh AveragePool Celu Conv ConvTranspose Cosh Det Elu Erf Gelu GlobalAveragePool
    GlobalMaxPool HardSigmoid HardSwish InstanceNormalization LeakyRelu Mish PRelu Selu Sinh Softplus Softsign Tan
    ThresholdedRelu""": (FLOAT32,),
    """BatchNormalization Ceil Cos Exp Floor Gemm IsInf IsNaN Log LogSoftmax MaxPool Reciprocal Relu Round Sigmoid Sin
    Softmax Sqrt Sum Tanh""": (FLOAT64, FLOAT32),
    f"""Abs Add ArgMax ArgMin Clip CumSum Div Einsum Greater GreaterOrEqual Less LessOrEqual MatMul Max Min Mul Neg Pad
    Pow Range Sign Sub TopK Trilu Where {REDUCTIONS}""": _NUMBERS,
    "Equal": (*_NUMBERS, np.dtype(bool)),
    "Mod": (*_NUMBERS, np.dtype(np.uint64)),
    "Expand ScatterElements Tile": (*_NUMBERS, *map(np.dtype, ("bool", "int8", "uint8", "int16"))),
    "Unique": (INT64, FLOAT64, FLOAT32),
}
_KERNELS = by_type(_ROWS)
# Elsewhere the runtime widens float16 by itself, and a GPU need not.
_NO_FLOAT16 = frozenset({"Celu", "IsInf", "Range", "ScatterElements", "Unique"})


def stand_in(op_type: str, dtype: DType) -> DType | None:
    """The type to compute in, if not `dtype` itself. For float64 that can only be float32."""
    dtypes = _KERNELS.get(op_type)
    if dtypes is None or dtype in dtypes or (dtype == _FLOAT16 and op_type not in _NO_FLOAT16):
        return None
    if dtype.kind not in "biu":
        return FLOAT32
    return next((wide for wide in dtypes if np.can_cast(dtype, wide) or wide == INT64), FLOAT32)
