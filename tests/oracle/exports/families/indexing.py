"""Gathers, scatters, sorts and searches."""

import paddle
from building import VERSION, api, booleans, feed, floats, grid, int32, int64, integers, op, raw, weight

NEW = "2.6 3.3"


@raw()
def gather():
    x = floats(-4, 3)
    outputs = [op("gather", X=x, Index=index) for index in (int64(3, 0, 0), int32(1), feed([[2], [1]]))]
    return outputs, [op("gather", X=x, Index=int64(2, 0), axis=1)] if VERSION != "1.8" else []


@api()
def gather_other_indices():
    x = floats(-4, 3)
    axis = paddle.full([1], 1, "int32")
    return paddle.gather(x, feed(2), 1), paddle.gather(x, int64(1, 0), axis), paddle.index_select(x, int32(2, 2), 1)


@raw()
def gather_nd():
    x = floats(-3, 3, 3)
    return [
        op("gather_nd", X=x, Index=integers(0, 3, *s, dtype=d))
        for s, d in (((2, 1), "i4"), ((2, 2, 2), "i8"), ((-4, 3), "i8"))
    ]


@raw()
def scatter():
    x, updates = floats(-4, 2), floats(3, 2)
    summed = op("scatter", X=x, Ids=int64(2, 0, 2), Updates=updates, overwrite=False)
    return op("scatter", X=x, Ids=int32(3, 0, 1), Updates=updates, overwrite=True), summed


@raw()
def scatter_nd_add():
    return op("scatter_nd_add", X=floats(-3, 2), Index=feed([[1], [2], [1]]), Updates=floats(3, 2))


@api()
def take_along_axis():
    return paddle.take_along_axis(floats(3, 4), integers(0, 4, 3, 2), 1)


@raw()
def where():
    mask = booleans(-3, 4)
    return op("where", "Out:float32", Condition=mask, X=floats(-3, 4), Y=floats(-3, 4)), op(
        "where", "Out:int64", Condition=mask, X=integers(0, 9, -3, 4), Y=integers(0, 9, -3, 4)
    )


@api()
def where_broadcast():
    x = floats(-3, 4)
    return paddle.where(x > 0, x, floats(4)), paddle.where(booleans(4), x, floats(-3, 1))


@raw()
def where_index():
    nothing = [feed([False, False])] if VERSION != "1.8" else []  # 1.8 cannot fetch an empty tensor
    return [op("where_index", "Out:int64", Condition=c) for c in (booleans(-3, 4), booleans(6), *nothing)]


@raw("1.8 2.6")
def top_k():
    x = floats(-2, 6)
    return op("top_k", "Out Indices:int64", X=x, k=2), op("top_k", "Out Indices:int64", X=x, K=int32(3))


@raw(NEW)
def top_k_v2():
    x, slots = floats(-3, 5), "Out Indices:int64"
    outputs = [op("top_k_v2", slots, X=x, k=2, **a) for a in grid(axis=[0, -1], largest=[True, False])]
    return outputs, op("top_k_v2", slots, X=x, K=int32(3), axis=1), op("top_k_v2", slots, X=feed([4, 9, -1, 7]), k=2)


@raw()
def argsort():
    return [
        op("argsort", "Out Indices:int64", X=floats(-3, 4), **a) for a in grid(axis=[0, -1], descending=[False, True])
    ]


@raw()
def arg_max():
    x = integers(0, 3, -3, 4, dtype="float32")
    return [op(kind, "Out:int64", X=x, axis=axis) for kind in ("arg_max", "arg_min") for axis in (0, -1)]


@api()
def arg_max_options():
    x = floats(-3, 4, 2)
    return [paddle.argmax(x, **a) for a in grid(axis=[None, 1], keepdim=[False, True], dtype=["int32", "int64"])]


@raw()
def lookup_table():
    ids, table = feed([[0], [3], [4], [3]], dims=[-1, 1]), weight(5, 3)
    return [op("lookup_table", "Out:float32", Ids=ids, W=table, padding_idx=index) for index in (-1, 3)]


@raw()
def lookup_table_v2():
    ids, table = feed([[0, 3], [4, 3]], dims=[-1, -1]), weight(5, 3)
    return [op("lookup_table_v2", "Out:float32", Ids=ids, W=table, padding_idx=index) for index in (-1, 0, 3)]


@api()
def index_sample():
    return paddle.index_sample(floats(-3, 4), integers(0, 4, -3, 2, dtype="int32"))


@api()
def index_add():
    x = floats(3, 4)
    return paddle.index_add(x, int32(2, 0, 2), 0, floats(3, 4)), paddle.index_add(x, int64(1, 3), -1, floats(3, 2))


@api()
def index_put():
    x, rows, columns = floats(3, 4, 2), int64(0, -1, 1), int64(1, 2, 3)
    mask = feed([True, False, True])
    outputs = paddle.index_put(x, (rows, columns), floats(3, 2)), paddle.index_put(x, (mask,), floats(1))
    return outputs, paddle.index_put(x, (int64(1, 1), int64(2, 2)), floats(2), accumulate=True)


@api()
def put_along_axis():
    x, index, values = floats(3, 4), feed([[0, 0], [3, 1], [2, 2]]), floats(3, 2)
    choices = grid(reduce=["add", "mul", "mean", "amax", "amin"], include_self=[True, False])
    outputs = [paddle.put_along_axis(x, index, values, 1, broadcast=False, **a) for a in choices]
    return outputs, paddle.put_along_axis(x, feed([[2], [0], [1]]), floats(1), 1)


@raw()
def multiplex():
    return op("multiplex", X=[floats(3, 2), floats(3, 2)], Ids=feed([[1], [0], [1]], "int32"))


@raw("1.8 2.6")
def shard_index():
    return op("shard_index", X=feed([[1], [7], [12], [19]]), index_num=20, nshards=2, shard_id=1)


@api()
def kthvalue():
    return [paddle.kthvalue(floats(-3, 4), 2, **a) for a in grid(axis=[0, -1], keepdim=[False, True])]


@api()
def mode():
    x = integers(0, 3, -5, 6, dtype="float32")
    return [paddle.mode(x, **a) for a in grid(axis=[0, -1], keepdim=[False, True])]


@api()
def searchsorted():
    rows, values = feed([[1, 3, 3, 7], [2, 4, 6, 8]], "f4"), feed([[0, 3, 9], [8, 5, 2]], "f4")
    outputs = [paddle.searchsorted(rows, values, **a) for a in grid(out_int32=[False, True], right=[False, True])]
    return outputs, paddle.searchsorted(feed([1, 2, 3, 5, 8, 8, 9], "f4"), values)


@api()
def unique():
    x, rows = integers(0, 5, -3, 4, dtype="int32"), feed([[2, 1], [0, 3], [2, 1]], "f4")
    return paddle.unique(x, True, True, True), paddle.unique(rows, True, True, True, 0, "int32"), paddle.unique(x)


@raw("1.8 2.6")
def unique_in_order_of_appearance():
    x = int64(4, 1, 4, 0, 1, 1)
    counted = op("unique_with_counts", "Out Index:int32 Count:int32", X=x, dtype=2)
    return op("unique", "Out Index:int32", X=x, dtype=2), counted


@api()
def unique_consecutive():
    x, rows = int64(1, 1, 2, 2, 3, 1, 1), feed([[2, 1], [2, 1], [0, 1]], "f4")
    return paddle.unique_consecutive(x, True, True), paddle.unique_consecutive(rows, True, True, 0)


@api()
def bincount():
    x = int64(1, 4, 1, 0)
    return paddle.bincount(x), paddle.bincount(x, floats(4), 7), paddle.bincount(x, int32(1, 2, 3, 4))


@api("2.6")
def histogram():
    return paddle.histogram(floats(-40), 5), paddle.histogram(floats(-40), 4, -1, 1), paddle.histogram(int64(2, 2), 3)
