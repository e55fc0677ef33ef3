"""Matrix products."""

from __future__ import annotations

from ..builder import Builder
from ..registry import lowers
from ..value import Value
from .activations import fused
from .elementwise import affine


def _swapped(g: Builder, x: Value, transpose: bool) -> Value:
    return g.move_axis(x, -1, -2) if transpose and x.rank > 1 else x


@lowers("matmul_v2", "bmm")
def matmul_v2(
    g: Builder, x: Value, y: Value, *, trans_x: bool = False, trans_y: bool = False, alpha: float = 1.0
) -> Value:
    result = affine(g, g.MatMul(_swapped(g, x, trans_x), _swapped(g, y, trans_y)), alpha)
    return g.reshape(result, [1]) if result.shape == () and g.before(2, 5) else result


@lowers("matmul", only={"head_number": (1,)})
def matmul(
    g: Builder, x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0
) -> Value:
    result = matmul_v2(g, x, y, trans_x=transpose_x, trans_y=transpose_y, alpha=alpha)
    return g.reshape(result, [1]) if result.shape == () else result


@lowers("mul")
def mul(g: Builder, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Value:
    matrix = y if y.rank == 2 else g.Flatten(y, axis=y_num_col_dims)
    result = g.MatMul(g.flatten(x, x_num_col_dims), matrix)
    if y.rank - y_num_col_dims == 1:
        return result
    return g.reshape(result, [g.shape(x, 0, x_num_col_dims), g.shape(y, y_num_col_dims)], allowzero=True)


@lowers(
    "fc",
    reads="prelu_mode",
    ignores="x_num_col_dims y_num_col_dims op_type",
    only={
        **dict.fromkeys(("padding_weights", "transpose_X", "transpose_Y", "trans_x", "trans_y"), (False,)),
        "head_number": (1,),
    },
)
def fc(
    g: Builder,
    input: Value,
    w: Value,
    bias: Value | None = None,
    alpha_: Value | None = None,
    *,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    alpha: float = 6.0,
) -> Value:
    y = mul(g, input, w, x_num_col_dims=in_num_col_dims)
    return fused(g, g.Add(y, g.flatten(bias)) if bias else y, activation_type, alpha, alpha_)
