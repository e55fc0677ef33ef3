"""Operators on the sequences that LoD marks in the rows of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ..lowering.builder import Builder
from ..lowering.ragged import Ragged, offsets_of, spans, with_row
from ..lowering.registry import lowers
from ..primitives.value import Value


@lowers("sequence_pool", lod=False)
def sequence_pool(g: Builder, x: Value, *, pooltype: str, pad_value: float) -> Value:
    layout = Ragged(g, x.offsets())
    lengths = g.along(layout.lengths, 0, x.rank)
    if pooltype in ("FIRST", "LAST"):
        rows = layout.starts if pooltype == "FIRST" else g.Sub(layout.ends, 1)
        y = g.Gather(with_row(g, x), rows)
    else:
        y = layout.max(x) if pooltype == "MAX" else layout.sum(x)
    if pooltype in ("AVERAGE", "SQRT"):
        divisor = g.cast(g.Max(lengths, 1), x.dtype)
        y = g.Div(y, g.Sqrt(divisor) if pooltype == "SQRT" else divisor)
    return g.Where(g.Equal(lengths, 0), pad_value, y).with_lod(x.lod[:-1])


@lowers("sequence_softmax")
def sequence_softmax(g: Builder, x: Value) -> Value:
    layout = Ragged(g, x.offsets())
    powers = g.Exp(g.Sub(x, layout.spread(layout.max(x))))
    return g.Div(powers, layout.spread(layout.sum(powers)))


@lowers("sequence_conv")
def sequence_conv(
    g: Builder,
    x: Value,
    filter: Value,
    padding_data: Value | None = None,
    *,
    context_length: int,
    context_start: int,
    padding_trainable: bool,
) -> Value:
    layout = Ragged(g, x.offsets(0))
    if padding_trainable and padding_data:  # its rows stand before each sequence, and then after it
        rows, inside = layout.windows(context_start, context_length)
        first, end = (g.unsqueeze(layout.spread(bound), 1) for bound in (layout.starts, layout.ends))
        beyond = g.Add(g.Sub(rows, g.Where(g.Less(rows, first), first, end)), max(0, -context_start))
        context = g.Gather(g.concat([x, padding_data], 0), g.Where(inside, rows, g.Add(beyond, layout.total)))
    else:
        context = layout.neighbours(x, context_start, context_length)
    return g.MatMul(g.Flatten(context), filter)


@lowers("row_conv")
def row_conv(g: Builder, x: Value, filter: Value) -> Value:
    """Without LoD, `x` is a batch of sequences of one length."""
    batched = x.rank == 3
    offsets = g.Mul(g.arange(g.Add(g.dim(x, 0), 1)), g.dim(x, 1)) if batched else x.offsets(0)
    ahead = Ragged(g, offsets).neighbours(g.flatten(x, 0, -2), 0, filter.static(0))
    return g.reshape_like(g.reduce("Sum", g.Mul(ahead, filter), [1]), x)


@lowers("sequence_expand", lod=False)
def sequence_expand(g: Builder, x: Value, y: Value, *, ref_level: int) -> Value:
    repeats = Ragged(g, y.offsets(ref_level))
    if not x.lod:
        return repeats.spread(x)
    layout = Ragged(g, x.offsets(0))
    return spans(g, x, repeats.spread(layout.starts), repeats.spread(layout.lengths))


@lowers("sequence_expand_as", lod=False)
def sequence_expand_as(g: Builder, x: Value, y: Value) -> Value:
    return Ragged(g, y.offsets(0)).spread(x).with_lod(y.lod)


@lowers("sequence_reverse")
def sequence_reverse(g: Builder, x: Value) -> Value:
    return Ragged(g, x.offsets(0)).reversed(x)


@lowers("sequence_pad", lod=False)
def sequence_pad(g: Builder, x: Value, pad_value: Value, *, padded_length: int) -> tuple[Value, Value]:
    layout = Ragged(g, x.offsets(0))
    steps = layout.longest if padded_length == -1 else g.const(padded_length)
    return layout.padded(x, steps, g.scalar(pad_value) if pad_value.rank > x.rank else pad_value), layout.lengths


@lowers("sequence_unpad", lod=False)
def sequence_unpad(g: Builder, x: Value, length: Value) -> Value:
    return Ragged(g, offsets_of(g, length)).packed(g.unsqueeze(x, 2) if x.rank == 2 else x)


@lowers("sequence_mask", lod=False)
def sequence_mask(g: Builder, x: Value, max_len_tensor: Value | None = None, *, maxlen: int, out_dtype: int) -> Value:
    steps = max_len_tensor or (g.reduce("Max", x) if maxlen < 0 else maxlen)
    return g.cast(g.Less(g.cast(g.arange(steps), x.dtype), g.unsqueeze(x, -1)), out_dtype)


@lowers("sequence_concat", lod=False)
def sequence_concat(g: Builder, x: Sequence[Value]) -> Value:
    layouts = [Ragged(g, part.offsets(0)) for part in x]
    bases = offsets_of(g, g.ints([layout.total for layout in layouts]))
    starts = g.Add(g.stack([layout.starts for layout in layouts], 1), g.slice(bases, 0, 0, -1))
    lengths = g.stack([layout.lengths for layout in layouts], 1)
    y = spans(g, g.concat(x, 0), g.flatten(starts), g.flatten(lengths))
    return y.with_lod([offsets_of(g, g.reduce("Sum", lengths, [1]))])


@lowers("sequence_slice", lod=False)
def sequence_slice(g: Builder, x: Value, offset: Value, length: Value) -> Value:
    return spans(g, x, g.Add(Ragged(g, x.offsets(0)).starts, g.ints(offset)), g.ints(length))


@lowers("sequence_reshape", lod=False)
def sequence_reshape(g: Builder, x: Value, *, new_dim: int) -> Value:
    return g.reshape(x, [-1, new_dim]).with_lod([g.Div(g.Mul(x.offsets(0), g.dim(x, 1)), new_dim)])


@lowers("sequence_erase", lod=False)
def sequence_erase(g: Builder, x: Value, *, tokens: Sequence[int]) -> Value:
    column = g.reshape(x, [-1, 1])
    keep = g.full(g.shape(column, 0, 1), True, bool)
    if tokens:
        keep = g.Not(g.reduce("Max", g.Equal(column, tokens), [1]))
    y = Ragged(g, x.offsets()).filtered(column, keep)
    return y.with_lod([*x.lod[:-1], *y.lod])


@lowers("sequence_enumerate")
def sequence_enumerate(g: Builder, x: Value, *, win_size: int, pad_value: int) -> Value:
    return Ragged(g, x.offsets(0)).neighbours(g.flatten(x), 0, win_size, pad_value)


@lowers("lod_reset", lod=False)
def lod_reset(g: Builder, x: Value, y: Value | None = None, *, target_lod: Sequence[int], append: bool) -> Value:
    if y and (y.lod or y.dtype.kind == "f"):  # else its elements are the offsets
        return x.with_lod([*y.lod[:-1], y.offsets()])
    return x.with_lod([*(x.lod if append else ()), g.ints(y, target_lod)])


@lowers("im2sequence", lod=False)
def im2sequence(
    g: Builder, x: Value, *, kernels: Sequence[int], strides: Sequence[int], paddings: Sequence[int]
) -> Value:
    top, left, bottom, right = paddings
    y = g.Pad(x, [0, 0, top, left, 0, 0, bottom, right]) if any(paddings) else x
    for axis in (3, 2):
        corners = g.Range(0, g.Sub(g.dim(y, axis), kernels[axis - 2] - 1), strides[axis - 2])
        y = g.Gather(y, g.Add(g.unsqueeze(corners, 1), g.arange(kernels[axis - 2])), axis=axis)
    y = g.transpose(y, [0, 2, 4, 1, 3, 5])
    offsets = g.Mul(g.arange(g.Add(g.dim(y, 0), 1)), g.Mul(g.dim(y, 1), g.dim(y, 2)))
    return g.Flatten(y, axis=3).with_lod([offsets])
