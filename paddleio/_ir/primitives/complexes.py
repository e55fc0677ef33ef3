"""Complex values. No runtime computes with them, so each node on one becomes nodes on its real and imaginary parts.

The primitives Complex, Real and Imag join and split a value. They cancel as they are added, so that none is left in
a graph whose inputs and outputs are real.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._errors import UnsupportedError
from ..tables import by_type
from .shapes import broadcast
from .shorthands import TensorOps
from .value import BOOL, DType, Node, Operand, Value

# The operators that act on each part alone, with the operands that hold elements.
_PARTWISE = by_type(
    {
        """Compress CumSum Expand Flatten Gather GatherElements GatherND Identity Neg ReduceMean ReduceSum Reshape Slice
        Split Squeeze Tile Transpose Trilu Unsqueeze""": slice(1),
        "Add Concat Sub Sum": slice(None),
        "Pad ScatterElements ScatterND": slice(0, 3, 2),
        "Where": slice(1, 3),
    }
)
_PRODUCTS = ("Einsum", "MatMul", "Mul")
_LARGEST_REPEATED_POWER = 8


def is_complex(x: Any) -> bool:
    return isinstance(x, Value) and x.dtype.kind == "c"


def part_type(dtype: DType) -> DType:
    return np.finfo(dtype).dtype


class ComplexOps(TensorOps):
    """A real operand may stand beside a complex one, and costs less than its cast would."""

    def complex(self, real: Value, imag: Value | None = None) -> Value:
        """From parts of one shape. None stands for zeros."""
        dtype = np.result_type(real.dtype, np.complex64)
        z = Value(self.fresh_name("Complex"), dtype, real.shape, parts=(real, imag))
        self._body.nodes.append(Node("Complex", [real, imag or self._zeros_like(real)], [z], {}, self.origin))
        return z

    def real(self, z: Value) -> Value:
        return self._parts(z)[0]

    def imag(self, z: Value) -> Value:
        real, imag = self._parts(z)
        return imag or self._zeros_like(real)

    def conj(self, z: Value) -> Value:
        real, imag = self._parts(z)
        return self.complex(real, self.Neg(imag)) if imag else z

    def from_pairs(self, pairs: Value) -> Value:
        """The last axis holds the two parts."""
        return self.complex(self.Gather(pairs, 0, axis=-1), self.Gather(pairs, 1, axis=-1))

    def as_pairs(self, z: Value) -> Value:
        return self.stack([self.real(z), self.imag(z)], -1)

    def add_input(self, port: Value) -> Value:
        """Complex values cross the edge of the graph as pairs."""
        if not is_complex(port):
            self.main.inputs.append(port)
            return port
        self.main.inputs.append(port.typed(None if port.shape is None else (*port.shape, 2), part_type(port.dtype)))
        return self.from_pairs(self.main.inputs[-1]).with_lod(port.lod)

    def as_output(self, value: Value) -> Value:
        """The pairs of a complex value remember its parts, which tells them from a real result."""
        return replace(self.as_pairs(value), lod=value.lod, parts=self._parts(value)) if is_complex(value) else value

    def polar(self, length: Value | None, angle: Value) -> Value:
        unit = self.complex(self.Cos(angle), self.Sin(angle))
        return self.Mul(unit, length) if length else unit

    def _zeros_like(self, x: Value) -> Value:
        return self.full(self.shape(x), 0, x.dtype).typed(x.shape)

    def _parts(self, z: Value) -> tuple[Value, Value | None]:
        if not is_complex(z):
            return z, None
        if z.sequence:
            raise UnsupportedError("a tensor array of complex values")
        if z.parts:
            real, imag = z.parts
            return real.typed(z.shape), imag and imag.typed(z.shape)
        if (array := z.const) is not None:
            return self.const(array.real.copy()), self.const(array.imag.copy()) if array.imag.any() else None
        like = z.typed(z.shape, part_type(z.dtype))
        return self.unfolded("Real", z, like=like), self.unfolded("Imag", z, like=like)

    def node(self, op_type: str, *operands: Operand | None, results: int = 1, **attrs: Any) -> list[Value]:
        first = next(filter(is_complex, operands), None)
        if op_type == "Cast" and (first or np.dtype(attrs["to"]).kind == "c"):
            return [self._converted(self.const(operands[0]), np.dtype(attrs["to"]))]  # type: ignore[arg-type]
        if not isinstance(first, Value):
            return super().node(op_type, *operands, results=results, **attrs)
        if op_type in ("Shape", "Size"):
            return super().node(op_type, self.real(first), **attrs)
        if op_type in _PARTWISE and attrs.get("reduction") in (None, "none", "add"):
            if sum(map(is_complex, operands[_PARTWISE[op_type]])) < sum(map(is_complex, operands)):
                raise ValueError("it has complex values for sizes or indices")
            return self._partwise(op_type, operands, first.dtype, results, attrs)
        if op_type not in _PRODUCTS and op_type not in _FUNCTIONS:
            raise UnsupportedError("complex values")
        values = [self.const(x, first.dtype) for x in operands if x is not None]
        return [self._product(op_type, values, attrs) if op_type in _PRODUCTS else _FUNCTIONS[op_type](self, *values)]

    def _converted(self, z: Value, dtype: DType) -> Value:
        real, imag = self._parts(z)
        if dtype == BOOL:
            return self.Or(self.cast(real, BOOL), self.cast(self.imag(z), BOOL))
        if dtype.kind != "c":
            return self.cast(real, dtype)
        return self.complex(self.cast(real, part_type(dtype)), imag and self.cast(imag, part_type(dtype)))

    def _partwise(
        self, op_type: str, operands: Sequence[Operand | None], dtype: DType, results: int, attrs: dict[str, Any]
    ) -> list[Value]:
        elements = range(len(operands))[_PARTWISE[op_type]]

        def on(part: Callable[[Value], Value]) -> list[Value]:
            parts = (
                x if x is None or at not in elements else part(self.const(x, dtype)) for at, x in enumerate(operands)
            )
            return self.node(op_type, *parts, results=results, **attrs)

        return list(map(self.complex, on(self.real), on(self.imag)))

    def _product(self, op_type: str, factors: Sequence[Value], attrs: dict[str, Any]) -> Value:
        """One term for each choice of a part from every factor, sorted by its power of i."""
        by_power: list[list[Value]] = [[], [], [], []]
        for choice in itertools.product(*(enumerate(self._parts(z)) for z in factors)):
            powers, parts = zip(*choice, strict=True)
            if all(parts):
                by_power[sum(powers) % 4] += self.node(op_type, *parts, **attrs)
        real, imag = (self._total(by_power[power], by_power[power + 2]) for power in (0, 1))
        assert real
        return self.complex(real, imag)

    def _total(self, added: list[Value], subtracted: list[Value]) -> Value | None:
        return functools.reduce(self.Sub, subtracted, functools.reduce(self.Add, added)) if added else None


def _magnitude(g: ComplexOps, z: Value) -> Value:
    """Squares only a ratio below 1, which cannot overflow."""
    sides = g.Abs(g.real(z)), g.Abs(g.imag(z))
    longer, shorter = g.Max(*sides), g.Min(*sides)
    ratio = g.Div(shorter, g.Max(longer, np.finfo(longer.dtype).tiny))
    return g.Mul(longer, g.Sqrt(g.Add(g.Mul(ratio, ratio), 1)))


def angle(g: ComplexOps, z: Value) -> Value:
    return g.atan2(g.imag(z), g.real(z))


def _quotient(g: ComplexOps, z: Value, divisor: Value) -> Value:
    real, imag = g._parts(divisor)
    if imag:
        real = _magnitude(g, divisor)
        z = g.Mul(z, g.Div(g.conj(divisor), real))
    return g.complex(g.Div(g.real(z), real), g.Div(g.imag(z), real))


def _power(g: ComplexOps, z: Value, exponent: Value) -> Value:
    number = exponent.const.item() if exponent.size == 1 and exponent.const is not None else 0
    if number in range(1, _LARGEST_REPEATED_POWER + 1) and broadcast(z.dims, exponent.dims) == z.dims:
        return functools.reduce(g.Mul, [z] * int(number.real))
    at_zero = g.cast(g.Equal(exponent, 0), z.dtype)
    return g.Where(g.Equal(z, 0), at_zero, g.Exp(g.Mul(g.Log(z), exponent)))


def _times_i(g: ComplexOps, z: Value) -> Value:
    return g.complex(g.Neg(g.imag(z)), g.real(z))


def _sine(g: ComplexOps, z: Value) -> Value:
    x, y = g.real(z), g.imag(z)
    return g.complex(g.Mul(g.Sin(x), g.Cosh(y)), g.Mul(g.Cos(x), g.Sinh(y)))


def _cosine(g: ComplexOps, z: Value) -> Value:
    x, y = g.real(z), g.imag(z)
    return g.complex(g.Mul(g.Cos(x), g.Cosh(y)), g.Neg(g.Mul(g.Sin(x), g.Sinh(y))))


def _hyperbolic_tangent(g: ComplexOps, z: Value) -> Value:
    x, y = g.Tanh(g.real(z)), g.Tan(g.imag(z))
    return g.Div(g.complex(x, y), g.complex(g.full(g.shape(x), 1, x.dtype), g.Mul(x, y)))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "Abs": _magnitude,
    "Cos": _cosine,
    "Cosh": lambda g, z: _cosine(g, _times_i(g, z)),
    "Div": _quotient,
    "Equal": lambda g, z, w: g.And(g.Equal(g.real(z), g.real(w)), g.Equal(g.imag(z), g.imag(w))),
    "Exp": lambda g, z: g.polar(g.Exp(g.real(z)), g.imag(z)),
    "IsInf": lambda g, z: g.Or(g.IsInf(g.real(z)), g.IsInf(g.imag(z))),
    "IsNaN": lambda g, z: g.Or(g.IsNaN(g.real(z)), g.IsNaN(g.imag(z))),
    "Log": lambda g, z: g.complex(g.Log(g.Abs(z)), angle(g, z)),
    "Pow": _power,
    "Reciprocal": lambda g, z: g.Div(1, z),
    "Sigmoid": lambda g, z: g.Reciprocal(g.Add(g.Exp(g.Neg(z)), 1)),
    "Sign": lambda g, z: g.Div(z, g.Where(g.Equal(z, 0), 1, g.Abs(z))),
    "Sin": _sine,
    "Sinh": lambda g, z: g.Neg(_times_i(g, _sine(g, _times_i(g, z)))),
    "Sqrt": lambda g, z: g.polar(g.Sqrt(g.Abs(z)), g.Mul(angle(g, z), 0.5)),
    "Tan": lambda g, z: g.Neg(_times_i(g, g.Tanh(_times_i(g, z)))),
    "Tanh": _hyperbolic_tangent,
}
