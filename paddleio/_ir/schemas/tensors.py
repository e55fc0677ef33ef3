"""Making, rearranging, indexing and sorting tensors."""

from ..._dtypes import VarType
from ..graph import AttrType as T
from ..schema import Family, Unused, beyond, one_of, only, typed, varying

# fmt: off
# The elements of a constant are in one of these: that of its dtype, or since Paddle 2.6 the first.
_VALUE_LISTS = {"values": typed(T.SCALARS), "bool_values": typed(T.INTS), "int32_values": typed(T.INTS),
    "int64_values": typed(T.LONGS), "fp16_values": typed(T.FLOATS), "fp32_values": typed(T.FLOATS),
    "fp64_values": typed(T.FLOAT64S)}
_SPARSE_TABLES = dict.fromkeys("""entry entry_config epmap grad_inplace height_sections is_distributed is_sparse
    remote_prefetch slot table_class table_names trainer_id""".split(), Unused.TRAINING)

creation = Family("creation")
creation("assign fill_zeros_like")
creation("cast", out_dtype=T.INT, in_dtype=Unused.IMPLIED)
creation("shape size", "Input")
creation("fill_constant", "ValueTensor? ShapeTensor? ShapeTensorList*?", shape=varying(typed(T.LONGS, [])),
    value=varying(0.0), str_value="", dtype=VarType.FP32)
creation("empty", "ShapeTensor? ShapeTensorList*?", shape=varying(typed(T.LONGS, [])), dtype=VarType.FP32)
creation("fill_constant_batch_size_like", "Input", shape=T.INTS, input_dim_idx=0, output_dim_idx=0, value=0.0,
    str_value="", dtype=VarType.FP32)
creation("fill_any_like", value=varying(0.0), dtype=-1)
creation("fill_any", value=varying(0.0))
creation("fill_zeros_like2", dtype=-1)
creation("assign_value", "", shape=[], dtype=VarType.FP32, **_VALUE_LISTS)
creation("fill", "", value=T.FLOATS, shape=T.INTS, dtype=VarType.FP32)
creation("range", "Start End Step")
creation("range_v2", "Start End Step", dtype=VarType.FP64)
creation("linspace", "Start Stop Num", dtype=-1)
creation("logspace", "Start Stop Num Base", dtype=T.INT)
creation("one_hot_v2 one_hot", "X depth_tensor?", depth=varying(-1), dtype=VarType.FP32,
    allow_out_of_range=Unused.UNREAD)

randomness = Family("randomness")
randomness("uniform_random", "ShapeTensor? ShapeTensorList*?", shape=varying(typed(T.LONGS, [])), min=varying(-1.0),
    max=varying(1.0), seed=0, dtype=VarType.FP32, diag_num=only(0), diag_step=Unused.IMPLIED, diag_val=Unused.IMPLIED)
randomness("uniform_random_batch_size_like", "Input", shape=T.INTS, input_dim_idx=0, output_dim_idx=0, min=-1.0,
    max=1.0, seed=0, dtype=VarType.FP32, diag_num=only(0), diag_step=Unused.IMPLIED, diag_val=Unused.IMPLIED)
randomness("gaussian_random", "ShapeTensor? ShapeTensorList*?", shape=varying(typed(T.LONGS, [])), mean=0.0, std=1.0,
    seed=0, dtype=VarType.FP32)
randomness("randint", "ShapeTensor? ShapeTensorList*?", shape=varying(typed(T.LONGS, [])), low=T.INT, high=T.INT,
    seed=0, dtype=VarType.INT64)
randomness("randperm", "", n=T.INT, seed=0, dtype=VarType.INT64)
randomness("bernoulli poisson")
randomness("binomial", "count prob", "out")
randomness("standard_gamma", "x", "out")
randomness("dirichlet", "Alpha")
randomness("exponential", **{"lambda": 1.0})
randomness("multinomial", num_samples=1, replacement=False)
randomness("gumbel_softmax", temperature=1.0, hard=False, axis=-1)

shaping = Family("shaping")
shaping("reshape2", "X ShapeTensor*? Shape?", "Out -XShape", shape=varying([]), inplace=Unused.DEVICE)
shaping("transpose2", "X", "Out -XShape", axis=T.INTS, data_format=Unused.UNREAD)
shaping("squeeze2", "X", "Out -XShape", axes=[], inplace=Unused.DEVICE)
shaping("unsqueeze2", "X AxesTensor? AxesTensorList*?", "Out -XShape", axes=varying([]), inplace=Unused.DEVICE)
shaping("atleast_1d")
shaping("flatten_contiguous_range", "X", "Out -XShape", start_axis=1, stop_axis=1)
shaping("flatten2", "X", "Out -XShape", axis=1, inplace=Unused.DEVICE)
shaping("concat", "X* AxisTensor?", axis=0)
shaping("stack", "X*", "Y", axis=0)
shaping("split", "X AxisTensor? SectionsTensorList*?", "Out*", sections=varying([]), num=0, axis=0)
shaping("unbind", "X", "Out*", axis=0)
shaping("unstack", "X", "Y*", axis=0, num=Unused.IMPLIED)
shaping("tile", "X RepeatTimes? repeat_times_tensor*?", repeat_times=varying([]))
shaping("expand", "X ExpandTimes? expand_times_tensor*?", expand_times=varying([]))
shaping("expand_v2", "X Shape? expand_shapes_tensor*?", shape=varying([]))
shaping("expand_as_v2", "X Y? target_tensor?", target_shape=varying([]))
shaping("expand_as", "X target_tensor")
shaping("broadcast_tensors meshgrid", "X*", "Out*")
shaping("shape_broadcast", "X Y")
shaping("flip", axis=[])
shaping("roll", "X ShiftsTensor?", shifts=varying(typed(T.LONGS, [])), axis=typed(T.LONGS, []))
shaping("repeat_interleave", "X RepeatsTensor?", Repeats=0, dim=0, output_size=Unused.IMPLIED)
shaping("pad", paddings=T.INTS, pad_value=varying(0.0))
shaping("pad_constant_like", "X Y", pad_value=0.0)
shaping("partial_concat partial_sum", "X*", start_index=0, length=-1)

slicing = Family("slicing")
slicing("slice", "Input StartsTensor? EndsTensor? StartsTensorList*? EndsTensorList*?", axes=T.INTS, starts=varying([]),
    ends=varying([]), decrease_axis=[], infer_flags=Unused.IMPLIED)
slicing("strided_slice",
    "Input StartsTensor? EndsTensor? StridesTensor? StartsTensorList*? EndsTensorList*? StridesTensorList*?",
    axes=T.INTS, starts=varying([]), ends=varying([]), strides=varying([]), decrease_axis=[], python_ends=beyond(False),
    infer_flags=Unused.IMPLIED)
slicing("set_value", "Input ValueTensor? StartsTensorList*? EndsTensorList*? StepsTensorList*?",
    axes=typed(T.LONGS, []), starts=varying(typed(T.LONGS, [])), ends=varying(typed(T.LONGS, [])),
    steps=varying(typed(T.LONGS, [])), decrease_axes=typed(T.LONGS, []), none_axes=typed(T.LONGS, []),
    shape=typed(T.LONGS, []), python_ends=beyond(False), dtype=Unused.IMPLIED, **_VALUE_LISTS)
slicing("crop_tensor", "X Shape? Offsets? ShapeTensor*? OffsetsTensor*?", shape=varying([]), offsets=varying([]))
slicing("crop", "X Y? Offsets?", shape=varying([]), offsets=varying([]))

indexing = Family("indexing")
indexing("lookup_table lookup_table_v2", "Ids W", padding_idx=typed(T.LONG, -1), **_SPARSE_TABLES)
indexing("gather", "X Index Axis?", axis=0, overwrite=Unused.TRAINING)
indexing("index_select", "X Index", dim=0)
indexing("gather_nd index_sample", "X Index")
indexing("take_along_axis", "Input Index", "Result", Axis=T.INT)
indexing("multiplex", "X* Ids")
indexing("where_index", "Condition")
indexing("masked_select", "X Mask", "Y")
indexing("scatter", "X Ids Updates", overwrite=True)
indexing("index_add", "X Index AddValue", axis=0)
indexing("scatter_nd_add", "X Index Updates")
indexing("index_put", "x indices* value", "out", accumulate=False)
indexing("put_along_axis", "Input Index Value", "Result", Axis=T.INT,
    Reduce=one_of("assign", "add", "mean", "mul", "multiply", "amax", "amin"), Include_self=True)
indexing("shard_index", index_num=T.INT, nshards=T.INT, shard_id=T.INT, ignore_value=-1)

diagonals = Family("diagonals")
diagonals("eye", "", num_rows=varying(T.LONG), num_columns=varying(typed(T.LONG, -1)), dtype=VarType.FP32)
diagonals("tril_triu", diagonal=0, lower=False)
diagonals("tril_indices", "", "out", rows=0, cols=0, offset=0, dtype=VarType.INT64)
diagonals("triu_indices", "", "out", row=0, col=0, offset=0, dtype=VarType.INT64)
diagonals("diagonal", "Input", offset=0, axis1=0, axis2=1)
diagonals("trace", "Input", offset=0, axis1=0, axis2=1)
diagonals("diag_v2", offset=0, padding_value=0.0)
diagonals("diag", "Diagonal")
diagonals("diag_embed", "Input", offset=0, dim1=-2, dim2=-1)
diagonals("fill_diagonal_tensor", "X Y", offset=typed(T.LONG, 0), dim1=0, dim2=1)
diagonals("fill_diagonal", value=0.0, offset=0, wrap=False)

sorting = Family("sorting")
sorting("arg_max arg_min", axis=typed(T.LONG, 0), keepdims=False, flatten=False, dtype=VarType.INT64)
sorting("top_k_v2", "X K?", "Out Indices", k=varying(1), axis=-1, largest=True, sorted=Unused.PERMITS)
sorting("argsort", "X", "Out Indices", axis=-1, descending=False, stable=beyond(False))
sorting("kthvalue", "X", "Out Indices", k=1, axis=-1, keepdim=False)
sorting("searchsorted", "SortedSequence Values", out_int32=False, right=False)
sorting("mode", "X", "Out Indices", axis=-1, keepdim=False)
sorting("unique", "X", "Out Indices Index Counts", axis=[], dtype=VarType.INT64, is_sorted=False,
    return_counts=Unused.IMPLIED, return_index=Unused.IMPLIED, return_inverse=Unused.IMPLIED)
sorting("unique_with_counts", "X", "Out Index Count", dtype=T.INT)
sorting("unique_consecutive", "X", "Out Index Counts", axis=[], dtype=VarType.INT64, return_counts=Unused.IMPLIED,
    return_inverse=Unused.IMPLIED)
sorting("bincount", "X Weights?", minlength=varying(0))
sorting("histogram", "X Weight?", bins=typed(T.LONG, 100), min=0, max=0, density=beyond(False),
    float_min=beyond(0.0), float_max=beyond(0.0))
