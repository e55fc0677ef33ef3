"""Arithmetic and linear algebra."""

from .form import BOTH_PROMOTED, PROMOTED, Attr, Form, Promoted

REAL_FUNCTIONS = (
    "acos acosh asin asinh atan atanh cos cosh digamma erf erfinv exp expm1 lgamma log log10 log1p log2 reciprocal "
    "rsqrt sin sinh sqrt tan tanh"
)
COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
_ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "elementwise_pow": "pow"}
_ARITHMETIC |= {"remainder": "mod", "maximum": "max", "minimum": "min"}
_PAIRWISE = "bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor dot kron"
_XY, _SCAN, _FFT = ["X", "Y"], "flatten exclusive reverse", "axes normalization forward"
_TOLERANCES: list[str | Attr] = ["Input", "Other", Attr("rtol", "Rtol"), Attr("atol", "Atol")]

FORMS = [
    *(Form(name, PROMOTED) for name in f"{REAL_FUNCTIONS} square sign".split()),
    *map(Form, "abs bitwise_not logical_not multi_dot angle as_complex as_real conj real imag".split()),
    *(Form(name, op=f"{name}_v2") for name in ("isfinite", "isinf", "isnan")),
    *(Form(name, [Promoted("x")], ["out"]) for name in ("i0", "i0e", "i1", "i1e")),
    *(Form(name, BOTH_PROMOTED, op=f"elementwise_{op}", implied={"axis": -1}) for name, op in _ARITHMETIC.items()),
    *(Form(name, BOTH_PROMOTED, op=f"elementwise_{name}") for name in ("fmax", "fmin", "heaviside")),
    *(Form(name, BOTH_PROMOTED) for name in _PAIRWISE.split()),
    *(Form(name, _TOLERANCES, attrs="equal_nan") for name in ("allclose", "isclose")),
    *(Form(name, ["x"], ["out", "indices"], "axis dtype") for name in ("cummax", "cummin")),
    *(Form(name, _XY, implied={"axis": -1}) for name in COMPARISONS.split()),
    *map(Form, ("floor", "ceil", "trunc")),
    Form("floor_divide", _XY, op="elementwise_floordiv", implied={"axis": -1}),
    Form("logsumexp", attrs="axis keepdim reduce_all"),
    Form("gammaln", PROMOTED, op="lgamma"),
    Form("mean_all", op="mean"),
    Form("add_n", op="sum"),
    Form("scale", [*PROMOTED, Attr("scale")], attrs="bias bias_after_scale"),
    Form("clip", [*PROMOTED, Attr("min", Promoted("Min")), Attr("max", Promoted("Max"))]),
    Form("pow", PROMOTED, renamed={"y": "factor"}),
    Form("atan2", [Promoted("X1"), Promoted("X2")]),
    Form("lerp", [*BOTH_PROMOTED, Promoted("Weight")]),
    Form("logit", attrs="eps"),
    Form("equal_all", _XY),
    Form("complex", _XY),
    Form("cumsum", [*PROMOTED, Attr("axis")], attrs=_SCAN),
    Form("logcumsumexp", PROMOTED, attrs=f"axis {_SCAN}"),
    Form("cumprod", PROMOTED, attrs="dim", required={"exclusive": False, "reverse": False}),
    Form("p_norm", attrs="porder axis epsilon keepdim asvector"),
    Form("norm", ["X"], ["Out", "Norm"], "axis epsilon is_test"),
    Form("frobenius_norm", ["X", Attr("dim")], attrs="keep_dim reduce_all"),
    Form("dist", _XY, attrs="p"),
    Form("renorm", attrs="p axis max_norm"),
    Form("trace", ["Input"], attrs="offset axis1 axis2"),
    Form("matmul", BOTH_PROMOTED, op="matmul_v2", renamed={"transpose_x": "trans_x", "transpose_y": "trans_y"}),
    Form("bmm", _XY, op="matmul_v2", implied={"trans_x": False, "trans_y": False}),
    Form(
        "legacy_matmul",
        _XY,
        attrs="alpha",
        op="matmul",
        written=False,
        renamed={"transpose_x": "transpose_X", "transpose_y": "transpose_Y"},
    ),
    Form("matmul_with_flatten", _XY, attrs="x_num_col_dims y_num_col_dims", op="mul", written=False),
    Form("mv", ["X", "Vec"]),
    Form("addmm", ["Input", *_XY], renamed={"beta": "Beta", "alpha": "Alpha"}),
    Form("cross", _XY, renamed={"axis": "dim"}),
    Form("inverse", ["Input"], ["Output"]),
    Form("det", ["Input"], op="determinant"),
    Form("matrix_power", attrs="n"),
    Form("cholesky", attrs="upper"),
    Form("solve", _XY),
    Form("triangular_solve", _XY, attrs="upper transpose unitriangular"),
    Form("fft_c2c", attrs=_FFT),
    Form("fft_r2c", attrs=f"{_FFT} onesided"),
    Form("fft_c2r", attrs=f"{_FFT} last_dim_size"),
]
