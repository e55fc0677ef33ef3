"""Exports, with Paddle 3, the operators that only JSON programs have or that Paddle 2 computes differently.

Usage: json_cases.py FOLDER [CASE...]. Each case is a function of the inputs that its parameters name.
"""

import inspect
import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import _C_ops as ops
from paddle import static

rng = np.random.default_rng(0)
FEEDS = {
    "x": rng.normal(size=(3, 4)).astype("f4"),
    "y": rng.normal(size=(3, 4)).astype("f4"),
    "row": rng.normal(size=4).astype("f4"),
    "cube": rng.normal(size=(2, 4, 4)).astype("f4"),
    "image": rng.normal(size=(2, 4, 7, 10)).astype("f4"),
    "volume": rng.normal(size=(1, 2, 4, 5, 6)).astype("f4"),
    "double": rng.normal(size=(3, 4)),
    "halves": np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.25, 1.75, 125, -0.0], "f4"),
    "ties": rng.integers(0, 3, size=(2, 40)).astype("f4"),
    "ints": np.array([[7, -7, 6, -6], [1, -1, 0, 9], [2**40 + 1, 5, -8, 3]]),
    "small": np.array([[7, -7, 6, -6], [1, -1, 0, 9], [4, 5, -8, 3]], "i4"),
    "divisors": np.array([2, 2, -4, -4]),
    "index": np.array([2, -1, 0]),
    "two": np.array([2]),
}


def full(value, dtype="int64"):
    return paddle.full([1], value, dtype)


def changed(x, change):
    """A value as it was before an in-place operator, and as each of its two names has it afterwards."""
    x = x * 2
    before = x + 1
    result = change(x)
    return before, result + 0, x + 0


def swapping_loop(x, y, two):
    return static.nn.while_loop(lambda i, a, b: i <= two, lambda i, a, b: (i + 1, b, a), [full(0), x, y])


def loop_changing_outer_values(x, two):
    array, position = paddle.tensor.create_array("float32"), full(0)

    def body(i, value):
        paddle.tensor.array_write(value, position, array)
        paddle.increment(position)
        return i + 1, value * 2

    _, last = static.nn.while_loop(lambda i, _: i <= two, body, [full(0), x])
    return last, position + 0, ops.array_to_tensor(array, 0, True)[0], array[-1], array[1]


def python_list(x, two):
    def collect(x, two):
        items = []
        for _ in range(two + 2):
            x = x + 1
            items.append(x)
        last = items.pop()
        return paddle.concat(items), last, paddle.stack(items[1:])

    return paddle.jit.dy2static.convert_to_static(collect)(x, two)


def assigned(x, key, value):
    return static.setitem(x * 1, key, value)


CASES = {
    "rounding": lambda halves: [
        *(paddle.round(halves, decimals) for decimals in (0, 1, -1)),
        *(function(halves) for function in (paddle.trunc, paddle.floor, paddle.ceil, ops.rint)),
    ],
    "division": lambda ints, divisors, x, y: [ints // divisors, ints % divisors, x // y, x % y, ops.trunc_divide(x, y)],
    "integer_operands": lambda small: [
        *(function(small) for function in (paddle.exp, paddle.sin, paddle.tanh, paddle.floor, paddle.square)),
        *(small / 4, small.sum(), (small > 0).sum(1), small.cumsum(1), small.prod(0), small**2, small.sign()),
    ],
    "promotion": lambda x, double: [x + double, x > double, paddle.where(x > 0, x, double), paddle.maximum(x, double)],
    "exact_scalars": lambda ints, small, double: [
        *(ints + (2**24 + 1), double + 0.1, ints.clip(min=0), small.clip(max=4), double.clip(-0.1, 0.3)),
        paddle.full_like(ints, 2**24 + 1),
    ],
    "bits": lambda small: [small << full(2, "int32"), small >> full(1, "int32"), small & ~small.flip(0)],
    "copysign": lambda halves: paddle.copysign(halves.flip(0), halves),
    "stable_sort": lambda ties: [paddle.argsort(ties, 1, descending, stable=True) for descending in (False, True)],
    "gather_from_the_end": lambda x, index: [paddle.gather(x, index), paddle.gather(x, index, 1)],
    "select_from_the_end": lambda x, index: [x[index], x[:, index], x[index, index], paddle.index_select(x, index, 1)],
    "take_from_the_end": lambda x, index: paddle.take_along_axis(x, index.reshape([3, 1]), 1),
    "put_from_the_end": lambda x, index: paddle.put_along_axis(x, index.reshape([3, 1]), 5.0, 1),
    "scatter_from_the_end": lambda x, y, index: paddle.scatter(x, index[1:], y[1:]),
    "add_from_the_end": lambda x, y, index: [
        paddle.scatter_nd_add(x, index.reshape([3, 1]), y),
        paddle.index_put(x, [index[1:]], y[1:]),
    ],
    "index_add": lambda x, y, index: paddle.index_add(x, index, 0, y),
    "backwards": lambda x, two: [
        *(x[::-1], x[:, ::-2], x[:, 2:0:-1], x[:, -2:-9:-1], x[::2, ::-3], x[:, two[0] :: -1]),
        paddle.strided_slice(x, [1], [3], [-9], [-two]),
    ],
    "empty_slices": lambda x: [x[:, 3:1], x[:, 3:-1:-1], x[:, 9:]],
    "setting": lambda x, y, two: [
        assigned(x, np.s_[:, ::-1], y),
        assigned(x, np.s_[1:, 3:0:-2], float("-inf")),
        assigned(x, (slice(None), two[0]), 4),
        assigned(x, x > 0, 0.5),
    ],
    "masked_fill": lambda x, row, cube: [
        paddle.masked_fill(x, row > 0, float("-inf")),
        paddle.masked_fill(row, x > 0, 2.0),
        paddle.masked_fill(cube, cube > 0, row[0]),
    ],
    "in_place": lambda x, y: [
        *changed(x, lambda value: ops.add_(value, y)),
        *changed(x, ops.relu_),
        *changed(x, lambda value: paddle.assign(y, value)),
    ],
    "swapping_loop": swapping_loop,
    "loop_changing_outer_values": loop_changing_outer_values,
    "python_list": python_list,
    "statistics": lambda x: [x.var(), x.var(1, keepdim=True), x.std(0, unbiased=False), x.nansum(1), x.logsumexp(1)],
    "extremes": lambda x: [
        *(x.amax(1), x.amin(), x.argmin(), *paddle.kthvalue(x, 2), *paddle.cummax(x, 1), *paddle.cummin(x, 0)),
        *(x.cumprod(1), x.logcumsumexp(1), (x > 0).all(1), (x > 0).any()),
    ],
    "axes_from_tensors": lambda cube, two: [
        *(cube.sum(two), cube.max([two]), cube.argmax(two), cube.cumsum(two), cube.unsqueeze(two), cube.roll(two, 1)),
        *(cube.tile([1, two[0], 1]), *cube.split([two[0], -1], 1), paddle.eye(two[0]), cube.topk(two[0])[0]),
    ],
    "products": lambda x, y, row, cube: [
        *(paddle.baddbmm(cube, cube, cube, 0.5, 2.0), paddle.addmm(row, x, cube[0]), paddle.mv(x, row)),
        *(paddle.dot(x, y), paddle.kron(x, y), paddle.einsum("ij,bjk->bik", x, cube), paddle.cross(x, y, axis=0)),
        *(paddle.linalg.inv(cube), paddle.linalg.det(cube), paddle.linalg.multi_dot([x, cube[0], row])),
        *(F.linear(x, cube[0], row), paddle.lerp(x, y, 0.3), paddle.atan2(x, y), paddle.dist(x, y), x.trace()),
    ],
    "norms": lambda x, row, cube, image: [
        *(F.normalize(x), paddle.norm(cube, "fro", [1, 2]), paddle.norm(x), F.cosine_similarity(x, x + 1)),
        *(F.layer_norm(cube, [4, 4], cube[0].flatten(), None), F.local_response_norm(image, 3)),
        F.batch_norm(image, row, row.abs() + 1, None, None),
    ],
    "activations": lambda x, image: [
        *(F.thresholded_relu(x, 0.2, -3.0), F.hardtanh(x), F.celu(x, 2.0), F.softshrink(x), F.maxout(image, 2)),
        *(F.rrelu(x, training=False), F.glu(x), ops.swiglu(x, None), ops.swiglu(x, x), paddle.logit(x, 0.1)),
    ],
    "pools": lambda cube, image, volume: [
        *(F.max_pool1d(cube, 2), F.adaptive_avg_pool1d(cube, 3), F.avg_pool3d(volume, 2), F.lp_pool2d(image, 2, 3)),
        *(F.adaptive_max_pool2d(image, 3), F.adaptive_max_pool3d(volume, 2), F.lp_pool2d(image, 2, 3, 2, 1, True)),
        F.max_unpool2d(*F.max_pool2d(image, 2, return_mask=True), 2),
    ],
    "ceil_mode": lambda image: [
        *(F.max_pool2d(image, 2, 2, padding, ceil_mode=True) for padding in (0, 1)),
        F.avg_pool2d(image, 2, 2, 1, ceil_mode=True),
    ],
    "resizing": lambda cube, image, volume: [
        *(F.interpolate(image, scale_factor=0.7, mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
        *(F.interpolate(image, scale_factor=factor) for factor in (1.1, 1.3, 2.3, 0.9)),
        F.interpolate(image, paddle.shape(volume)[3:], mode="bilinear"),
        F.interpolate(cube, [7], mode="linear", data_format="NCW"),
        F.interpolate(volume, [3, 7, 2], mode="trilinear", data_format="NCDHW"),
    ],
    "rearranging": lambda x, row, image, small: [
        *(F.pixel_unshuffle(image[:, :, 1:], 2), F.channel_shuffle(image, 2), F.temporal_shift(image, 2)),
        *(
            F.fold(F.unfold(image.reshape([2, 4, 7, 10]), 2), [7, 10], 2),
            row.diag(),
            x.diagonal(1),
            paddle.diag_embed(x),
            row.expand_as(x),
        ),
        *(x.repeat_interleave(2, 1), *paddle.broadcast_tensors([x, row])),
        *(x.numel(), paddle.crop(x, [2, 2], [1, 1]), *paddle.unique(small, True, True, True), x.unbind(1)[2]),
    ],
    "comparing": lambda x, y, row: [
        *(paddle.isclose(x, y, 0.5, 0.1), paddle.allclose(x, x), paddle.equal_all(x, y), paddle.fmax(x, y)),
        *(paddle.searchsorted(row.sort(), x), paddle.heaviside(x, y), paddle.nan_to_num(x.log())),
    ],
    "constants": lambda x: [
        *(paddle.linspace(0, 1, 5), paddle.arange(0.5, 3, 0.7), paddle.arange(5, dtype="float32"), paddle.eye(2, 3)),
        *(paddle.assign(np.array([[1, 2], [3, 4]], dtype)) for dtype in ("f4", "f8", "i4", "i8", "?")),
        *(paddle.full([2], 0.1, "float64"), paddle.full_like(x, float("inf")), paddle.tril_indices(3, 3)),
    ],
    "kernels": lambda x, row, cube, image: [
        *(
            ops.nansum(x, [1], x.dtype, False),
            ops.linear_v2(x, cube[0], row, False),
            ops.linear_v2(x, x, row[:3], True),
        ),
        *(ops.var(x, [1], False, True, 1.0), ops.std(x, [], False, False, 0.0), ops.reverse(x, [1]), x.gammaln()),
        *(
            ops.shuffle_channel(image[:1].reshape([1, 4, 7, 10]), 2),
            ops.affine_channel(x, row, row, "NCHW"),
            paddle.linalg.matrix_power(cube[0], 2),
        ),
    ],
    "fourier": lambda x: [paddle.fft.rfft(x).real(), paddle.fft.irfft(paddle.fft.rfft(x) * 2), paddle.fft.fft(x).abs()],
    "sampling": lambda cube, image: [
        F.affine_grid(cube[:, :2, :3], [2, 1, 3, 4]),
        F.affine_grid(cube[:, :2, :3], paddle.shape(image), align_corners=False),
        paddle.vision.ops.roi_pool(image, cube[0].abs().cumsum(1), paddle.full([2], 2, "int32"), 2),
        paddle.vision.ops.psroi_pool(image, cube[0].abs().cumsum(1), paddle.full([2], 2, "int32"), 1),
    ],
    "between_pixels": lambda image, ints: [
        F.grid_sample(
            image[:, :, :5, :4], (ints.reshape([2, 1, 3, 2]) % 17 - 8).cast("float32") / 4, "nearest", *options
        )
        for options in itertools.product(("zeros", "border", "reflection"), (False, True))
    ],
    "attention": lambda image: F.scaled_dot_product_attention(image, image, image, is_causal=True, training=False),
}


def export(case, folder):
    feeds = {name: FEEDS[name] for name in inspect.signature(case).parameters}
    program, executor = static.Program(), static.Executor(paddle.CPUPlace())
    with static.program_guard(program, static.Program()):
        inputs = [
            static.data(name, [-1, *array.shape[1:]] if array.ndim > 2 else array.shape, array.dtype)
            for name, array in feeds.items()
        ]
        outputs = paddle.utils.flatten(case(*inputs))
        labels = [output.get_defining_op().name() for output in outputs]
        static.save_inference_model(
            str(folder / "model"), inputs, outputs, executor, program=program, skip_prune_program=True
        )
    program, names, fetches = static.load_inference_model(str(folder / "model"), executor)
    results = executor.run(program, feed=feeds, fetch_list=fetches)
    arrays = {f"in_{index}": feeds[name] for index, name in enumerate(names)}
    np.savez(folder / "run.npz", **arrays, **{f"out_{index}": result for index, result in enumerate(results)})
    run = {"file": "run.npz", "inputs": names, "n_outputs": len(results), "labels": labels}
    (folder / "expected.json").write_text(json.dumps({"open": ["model.json"], "run": run}))


if __name__ == "__main__":
    paddle.enable_static()
    for name in sys.argv[2:] or CASES:
        folder = Path(sys.argv[1]) / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            export(CASES[name], folder)
        except Exception as error:
            (folder / "error.log").write_text(f"{type(error).__name__}: {error}")
