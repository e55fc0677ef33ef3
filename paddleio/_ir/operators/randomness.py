"""Random numbers. They have Paddle's distributions, but not its sequence for a seed."""

from __future__ import annotations

from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, FLOAT64, INT64, DType, Ints, Value
from .creation import with_batch_size

_NO_DIAGONAL = {"diag_num": (0,)}


def _unit(g: Builder, shape: Ints, dtype: DType = FLOAT32, seed: int = 0) -> Value:
    return g.RandomUniformLike(g.full(shape, 0, dtype), seed=float(seed) or None)


@lowers("uniform_random", lod=False)
def uniform(
    g: Builder,
    shape_tensor: Value | None = None,
    shape_tensor_list: Sequence[Value] = (),
    *,
    shape: Ints,
    min: Value | float,
    max: Value | float,
    seed: int,
    dtype: int,
) -> Value:
    drawn = g.cast(_unit(g, g.ints(shape_tensor, shape_tensor_list, shape), seed=seed), dtype)
    low, high = g.scalar(min, dtype), g.scalar(max, dtype)
    return g.Add(g.Mul(drawn, g.Sub(high, low)), low)


@lowers("uniform_random_batch_size_like", lod=False)
def uniform_like_batch(
    g: Builder,
    input: Value,
    *,
    shape: Sequence[int],
    input_dim_idx: int,
    output_dim_idx: int,
    min: float,
    max: float,
    seed: int,
    dtype: int,
) -> Value:
    sizes = with_batch_size(g, shape, input, input_dim_idx, output_dim_idx)
    return uniform(g, sizes, shape=(), min=min, max=max, seed=seed, dtype=dtype)


@lowers("gaussian_random", lod=False)
def gaussian(
    g: Builder,
    shape_tensor: Value | None = None,
    shape_tensor_list: Sequence[Value] = (),
    *,
    shape: Ints,
    mean: float,
    std: float,
    seed: int,
    dtype: int,
) -> Value:
    like = g.full(g.ints(shape_tensor, shape_tensor_list, shape), 0, FLOAT32)
    return g.cast(g.RandomNormalLike(like, mean=mean, scale=std, seed=float(seed) or None), dtype)


@lowers("randint", lod=False)
def randint(
    g: Builder,
    shape_tensor: Value | None = None,
    shape_tensor_list: Sequence[Value] = (),
    *,
    shape: Ints,
    low: int,
    high: int,
    seed: int,
    dtype: int,
) -> Value:
    drawn = _unit(g, g.ints(shape_tensor, shape_tensor_list, shape), FLOAT64, seed)
    return g.cast(g.Floor(g.Add(g.Mul(drawn, high - low), low)), dtype)


@lowers("randperm")
def randperm(g: Builder, *, n: int, seed: int, dtype: int) -> Value:
    return g.cast(g.node("TopK", _unit(g, [n], FLOAT64, seed), [n])[1], dtype)


@lowers("bernoulli")
def bernoulli(g: Builder, x: Value) -> Value:
    return g.cast(g.Less(_unit(g, g.shape(x)), g.cast(x, FLOAT32)), x.dtype)


@lowers("multinomial")
def multinomial(g: Builder, x: Value, *, num_samples: int, replacement: bool) -> Value:
    weights = g.cast(x, FLOAT32)
    if not replacement:  # the first to arrive, in a race of exponential waiting times
        return g.node("TopK", g.Div(weights, g.Neg(g.Log(_unit(g, g.shape(x))))), [num_samples])[1]
    drawn = g.Multinomial(g.Log(g.Flatten(weights, axis=x.rank - 1)), sample_size=num_samples, dtype=INT64)
    return g.flatten(drawn) if x.rank == 1 else drawn


@lowers("gumbel_softmax")
def gumbel_softmax(g: Builder, x: Value, *, temperature: float, hard: bool, axis: int) -> Value:
    noise = g.Log(g.Neg(g.Log(g.Max(_unit(g, g.shape(x)), 1e-20))))
    scores = g.Div(g.Sub(g.cast(x, FLOAT32), noise), temperature)
    return g.cast(g.Hardmax(scores, axis=axis) if hard else g.Softmax(scores, axis=axis), x.dtype)
