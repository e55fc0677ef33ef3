"""The lowerings, in the module that each operator's schema names as its family.

    @lowers("top_k_v2")
    def top_k(g: Builder, x: Value, k_: Value | None = None, *, k: Value | int, axis: int) -> tuple[Value, ...]:
        return tuple(g.node("TopK", x, g.ints(k_, k), axis=axis))

- Positional parameters are the schema's input slots and keyword-only ones its attributes. Names match Paddle's whatever
  the case and the underscores, so `k_` is the slot K beside the attribute k. An optional slot has a default. An
  attribute has one only if it may be absent, or if the function also serves an operator that lacks it.
- An attribute that a variable supplies arrives as Python numbers, or if it is `varying` and no constant as a Value.
- Return a Value, a list for a slot of several variables, or a tuple of those in the schema's order. None leaves an
  output out, and reading it is then refused. Unused nodes are dropped, and `g.wants(slot)` says if a result is read.
- Results take the LoD of the first operand that has one. `lod=False` stops that, for an operator that changes the
  first axis; `x.offsets()` reads LoD and `y.with_lod(levels)` sets it.
- `g.Relu(x)` adds any ONNX node, spelt as in opset 17, with `axes=` for every reduction and a NumPy dtype for `to=`;
  Gelu and Mish work too. `g.node(..., results=n)` gives several results. Numbers, lists and arrays become constants.
  `shorthands.py` has the shorthands, and `y.typed(shape, dtype)` states what the rules in `shapes.py` cannot know.
- Complex values go through the same nodes, and `complexes.py` splits each into nodes on their parts.
- Sizes are usually None: a Predictor fixes only ranks. Prefer `g.dim` and `g.shape`, which fold where sizes are known.
  `x.static(axis)` and `g.known` insist, which costs a Predictor one session for each input shape.
- Raise `UnsupportedError("a negative step")`, which is shown as "slice with a negative step", and ValueError for
  numbers or shapes that do not fit together.
- With `raw=True` the function takes `(g, op)` and attributes, and uses `g.read` and `g.assign` itself.
- `flow.py` has `repeat`, `branch` and `choose` for sub-graphs. A tensor array is a Value with `sequence` set, whose
  dtype and shape are those of its elements.
"""
