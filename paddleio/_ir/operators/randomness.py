"""Random numbers. They have Paddle's distributions, but not its sequence for a seed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..lowering.builder import Builder
from ..lowering.flow import repeat
from ..lowering.registry import lowers
from ..primitives.value import FLOAT32, FLOAT64, INT32, INT64, DType, Ints, Value
from .creation import with_batch_size
from .shaping import broadcast_all

_DEVIATIONS, _MARGIN = 7, 12  # how far from its mean a count may lie; farther is rarer than 1 in 10 ** 11
_GAMMA_TRIES = 10  # each is accepted 95 times in 100, or more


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
    drawn = g.cast(_unit(g, g.ints(shape_tensor, g.one_each(shape_tensor_list), shape), seed=seed), dtype)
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
    like = g.full(g.ints(shape_tensor, g.one_each(shape_tensor_list), shape), 0, FLOAT32)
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
    drawn = _unit(g, g.ints(shape_tensor, g.one_each(shape_tensor_list), shape), FLOAT64, seed)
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


def _count(g: Builder, mean: Value, variance: Value, growth: Callable[[Value], Value]) -> Value:
    """Draws from a distribution of counts, in which k + 1 is `growth(k)` times as likely as k."""
    reach = g.Mul(g.Sqrt(variance), _DEVIATIONS)
    lowest = g.Max(g.Floor(g.Sub(mean, reach)), 0)
    steps = g.cast(g.Add(g.Mul(g.reduce("Max", reach), 2), _MARGIN), INT64)
    zeros = g.full(g.shape(mean), 0, FLOAT64)

    def walk(goal: Value) -> list[Value]:
        def step(number: Value, chance: Value, total: Value, drawn: Value) -> list[Value]:
            total, k = g.Add(total, chance), g.Add(lowest, g.cast(number, FLOAT64))
            return [g.Mul(chance, growth(k)), total, g.Add(drawn, g.cast(g.Less(total, goal), FLOAT64))]

        return repeat(g, steps, step, [g.Add(zeros, 1), zeros, lowest])

    _, total, _ = walk(zeros)
    return walk(g.Mul(total, g.cast(_unit(g, g.shape(mean)), FLOAT64)))[2]


@lowers("poisson")
def poisson(g: Builder, x: Value) -> Value:
    rate = g.cast(x, FLOAT64)
    return g.cast(_count(g, rate, rate, lambda k: g.Div(rate, g.Add(k, 1))), x.dtype)


@lowers("binomial")
def binomial(g: Builder, count: Value, prob: Value) -> Value:
    trials, chance = broadcast_all(g, [g.cast(each, FLOAT64) for each in (count, prob)])
    rarer = g.Max(g.Min(chance, g.Sub(1, chance)), 0)
    mean, odds = g.Mul(trials, rarer), g.Div(rarer, g.Sub(1, rarer))
    drawn = _count(g, mean, g.Mul(mean, g.Sub(1, rarer)), lambda k: g.Div(g.Mul(odds, g.Sub(trials, k)), g.Add(k, 1)))
    return g.cast(g.Where(g.Greater(chance, 0.5), g.Sub(trials, drawn), drawn), INT64)


@lowers("standard_gamma")
def gamma(g: Builder, x: Value) -> Value:
    """Marsaglia and Tsang's method for the shape plus 1, which is then taken off again."""
    shape = g.cast(x, FLOAT32)
    # In one draw, since OpenVINO's generators all give the same numbers.
    units = g.split(g.Sub(1, _unit(g, [g.shape(x), 3 * _GAMMA_TRIES + 1])), [*[_GAMMA_TRIES] * 3, 1], -1)
    radius, turn, test, boost = units
    normal = g.Mul(g.Sqrt(g.Mul(g.Log(radius), -2)), g.Cos(g.Mul(turn, 2 * math.pi)))
    centre = g.unsqueeze(g.Add(shape, 2 / 3), -1)
    cube = g.Pow(g.Max(g.Add(g.Div(normal, g.Sqrt(g.Mul(centre, 9))), 1), 1e-9), 3)
    bound = g.Add(g.Mul(g.Mul(normal, normal), 0.5), g.Mul(centre, g.Add(g.Sub(1, cube), g.Log(cube))))
    first = g.ArgMax(g.cast(g.Less(g.Log(test), bound), INT32), axis=-1)
    drawn = g.squeeze(g.Mul(centre, g.GatherElements(cube, first, axis=-1)), -1)
    return g.cast(g.Max(g.Mul(drawn, g.Pow(g.squeeze(boost, -1), g.Reciprocal(shape))), 1e-37), x.dtype)


@lowers("dirichlet")
def dirichlet(g: Builder, alpha: Value) -> Value:
    drawn = gamma(g, alpha)
    return g.Div(drawn, g.reduce("Sum", drawn, [-1], keep=True))


@lowers("exponential")
def exponential(g: Builder, x: Value, *, lambda_: float) -> Value:
    return g.cast(g.Div(g.Log(g.Sub(1, _unit(g, g.shape(x)))), -lambda_), x.dtype)
