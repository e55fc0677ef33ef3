"""The lowerings, one module to a family. Every module in this folder is imported; there is no list.

How to add an operator:

    @lowers("top_k_v2", outputs="Out Indices", ignores="sorted", lod=False)
    def top_k(g: Builder, x: Value, k_: Value | None = None, *, k: int = 1, axis: int = -1) -> tuple[Value, ...]:
        return tuple(g.node("TopK", x, g.ints(k_, k), axis=axis))

- Positional parameters are input slots and keyword-only ones are attributes. Names match Paddle's whatever the case
  and the underscores, so `k_` is the slot K beside the attribute k. A default makes either optional; give each
  attribute the default of the programs that lack it. A slot annotated `Sequence[Value]` takes several variables.
- An attribute that a variable supplies arrives as Python numbers if it is a constant. Otherwise it is refused, unless
  it is annotated `Ints`, `Operand` or with `Value`.
- Any other attribute or filled slot is refused, except those in `ignores` (harmless), in `reads` (read through `g.op`),
  in `only` (a name and its allowed values) and in `_program/attributes.py`.
- Return a Value, a list for a slot of several variables, or a tuple of those in the order of `outputs`. None leaves an
  output out, and reading it is then refused. Unused nodes are dropped, and `g.wants(slot)` says if a result is read.
- Results take the LoD of the first operand that has one. `lod=False` stops that, for an operator that changes the
  first axis; `x.offsets()` reads LoD and `y.with_lod(levels)` sets it.
- `g.Relu(x)` adds any ONNX node, spelt as in opset 17, with `axes=` for every reduction and a NumPy dtype for `to=`;
  Gelu and Mish work too. `g.node(..., results=n)` gives several results. Numbers, lists and arrays become constants.
  `tensors.py` has the shorthands, and `y.typed(shape, dtype)` states what the rules in `shapes.py` cannot know.
- Sizes are usually None: a Predictor fixes only ranks. Prefer `g.dim` and `g.shape`, which fold where sizes are known.
  `x.static(axis)` and `g.known` insist, which costs a Predictor one session for each input shape.
- Raise `UnsupportedError("a negative step")`, which is shown as "slice with a negative step", and ValueError for a
  malformed operator.
- With `raw=True` the function takes `(g, op)` and attributes, and uses `g.read` and `g.assign` itself.
- `flow.py` has `repeat`, `branch` and `choose` for sub-graphs. A tensor array is a Value with `sequence` set, whose
  dtype and shape are those of its elements.
"""
