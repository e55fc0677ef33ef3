"""Fourier transforms, and complex values between operators. Each result is split into its real and imaginary parts."""

import numpy as np
import paddle
from building import VERSION, api, between, booleans, feed, flatten, floats, grid, int64, op, raw, stored

NORMS = ("backward", "forward", "ortho")


def complexes(*shape, dtype="float32"):
    return paddle.complex(floats(*shape, dtype=dtype), floats(*shape, dtype=dtype))


def split(*results):
    return [paddle.as_real(z) if paddle.is_complex(z) else z for z in flatten(results)]


@api()
def fft():
    z, x = complexes(-2, 5, 6), floats(-2, 5, 6)
    choices = [*grid(norm=NORMS), {"axis": 1}, {"n": 4}, {"n": 7, "axis": 1}]
    return split([f(each, **a) for f in (paddle.fft.fft, paddle.fft.ifft) for each in (z, x) for a in choices])


@api()
def rfft():
    x, choices = floats(-2, 5, 6), [*grid(norm=NORMS), {"axis": 1}, {"n": 9}, {"n": 1}]
    wide = paddle.fft.rfft(floats(8, dtype="float64"))
    return split([f(x, **a) for f in (paddle.fft.rfft, paddle.fft.ihfft) for a in choices], wide)


@api()
def irfft():
    z, choices = complexes(-2, 5, 4), [*grid(norm=NORMS), {"axis": 1}, {"n": 7}, {"n": 3}, {"n": 12}]
    wide = paddle.fft.irfft(complexes(5, dtype="float64"))
    return [f(z, **a) for f in (paddle.fft.irfft, paddle.fft.hfft) for a in choices], wide


@api("3.3")
def fft_of_several_axes():
    z, x, fft = complexes(3, 4, 5), floats(3, 4, 5), paddle.fft
    choices = [{"axes": [2, 0], "norm": "ortho"}, {"s": [3, 6], "axes": [0, 1], "norm": "forward"}]
    pairs = [(fft.fftn, z), (fft.ifftn, z), (fft.fftn, x), (fft.rfftn, x), (fft.ihfftn, x), (fft.irfftn, z)]
    return split([f(each, **a) for f, each in pairs for a in choices], fft.hfft2(z), fft.fftshift(fft.fft2(x)))


@api("2.6")
def fft_of_free_lengths():
    z, x, fft = complexes(-2, -7), floats(-3, -10), paddle.fft
    lines = fft.fft(z), fft.ifft(z, norm="ortho"), fft.rfft(x), fft.ihfft(x), fft.irfft(z), fft.hfft(z), fft.fft(x)
    return split(lines, fft.rfft2(x), fft.irfft2(z), fft.rfft(floats(-16)))


@api("3.3")
def fft_of_long_signals():
    x = paddle.sin(paddle.arange(5003, dtype="float32") * floats(1))
    spectra = [paddle.fft.rfft(x[:length].reshape([length]), norm="ortho") for length in (400, 4096, 5003)]
    return split([z[::97] for z in spectra], paddle.fft.irfft(spectra[1], norm="ortho")[::97])


def hann(length):
    """Paddle asks for the length of a window, which its tensors can tell only while a function is traced."""
    window = stored(np.hanning(length) + 0.1)
    type(window).__len__ = lambda tensor: tensor.shape[0]
    type(window).__bool__ = lambda _: True
    return window


@api()
def stft():
    x, window = floats(-2, 40), hann(6)
    choices = [{}, {"hop_length": 3, "win_length": 6, "window": window}, {"center": False, "normalized": True}]
    outputs = [paddle.signal.stft(x, 8, **a) for a in (*choices, {"onesided": False, "pad_mode": "constant"})]
    return split(outputs, paddle.signal.stft(floats(-1, -30), 8), paddle.signal.stft(floats(21), 7, 2))


@api("3.3")
def istft():
    z, window = complexes(2, 5, 6), hann(8)
    choices = [{}, {"hop_length": 3, "window": window, "length": 12}, {"center": False, "normalized": True}]
    whole = paddle.signal.istft(complexes(8, 4), 8, onesided=False)
    masked = paddle.signal.stft(floats(2, 24), 8, window=window) * between(0, 1, 5, 13)
    return split(
        [paddle.signal.istft(z, 8, **a) for a in choices], whole, paddle.signal.istft(masked, 8, window=window)
    )


@raw("2.6")
def stft_as_one_operator():
    x, window, choices = floats(-2, 21), floats(6), grid(normalized=[False, True], onesided=[True])
    return split([op("stft", "Out:complex64", X=x, Window=window, n_fft=6, hop_length=4, **a) for a in choices])


@api()
def parts_of_complex_values():
    z, x = complexes(-2, 3), feed([-2, 0, 3, -0.0], "f4")
    parts = paddle.real(z), paddle.imag(z), paddle.abs(z), paddle.angle(z), paddle.conj(z), z.astype("float32")
    made = paddle.as_complex(floats(-3, 2)), paddle.complex(floats(2, 1), floats(3)), paddle.polar(x.abs(), x)
    large = paddle.abs(paddle.complex(feed([3e30, 0, 3e-30], "f4"), feed([4e30, 0, 4e-30], "f4")))
    casts = x.astype("complex64"), z.astype("complex128")
    return split(parts, made, casts, paddle.angle(x), paddle.conj(x), large / feed([1e30, 1, 1e-30], "f4"))


@api()
def complex_arithmetic():
    z, w, x = complexes(-2, 3), complexes(3), floats(-2, 3)
    pairs = z + w, z - w, z * w, z / w, z * x, x / z, z + x, -z, z * 2 + 1
    products = z @ complexes(3, 2), paddle.matmul(z, z, transpose_y=True)
    return split(pairs, products, z.sum(1))


@api("3.3")
def complex_sums_and_products():
    z, w = complexes(-2, 3), complexes(3)
    products = paddle.einsum("ij,j->i", z, w), paddle.dot(w, w), paddle.kron(w, w), paddle.vecdot(z, z)
    return split(products, paddle.add_n([z, z]), z.mean(), paddle.trace(z), z == z, z != w)


@api()
def complex_functions():
    z = complexes(-2, 3)
    functions = [paddle.exp, paddle.sin, paddle.cos]
    if VERSION == "3.3":
        functions += [paddle.tanh, paddle.log, paddle.sqrt, paddle.square, paddle.reciprocal, paddle.sgn, paddle.cumsum]
        functions += [paddle.tan, paddle.sinh, paddle.cosh, paddle.sigmoid, paddle.sign, paddle.round, paddle.isnan]
        functions += [paddle.isfinite, lambda z: paddle.masked_fill(z, booleans(2, 3), 1.0)]
        functions += [lambda z: z**2, lambda z: z**0.3, lambda z: z * 1j, lambda z: z + (2 - 1j)]
    return split([function(z) for function in functions])


@api("3.3")
def complex_moves():
    z, w = complexes(-2, 3, 4), complexes(-2, 3, 4)
    shaped = z.reshape([-1, 4]), z.transpose([2, 0, 1]), z.unsqueeze(1), z[:1].squeeze(0), paddle.shape(z)
    joined = paddle.concat([z, w], 1), paddle.stack([z, w], -1), paddle.unbind(z, 1)
    picked = z[:, 1:], z[..., ::2], paddle.gather(z, int64(2, 0), 1), paddle.flip(z, 1), paddle.roll(z, 1, 2)
    filled = paddle.zeros_like(z), paddle.nn.functional.pad(z, [0, 0, 1, 0, 0, 2]), paddle.tile(z, [2])
    assigned = paddle.static.setitem(paddle.zeros_like(z), (slice(None), slice(0, 2)), w[:, :2])
    chosen = paddle.where(booleans(2, 3, 4), z, w)
    return split(shaped, joined, picked, filled, assigned, chosen)


@api("3.3")
def complex_kernels_that_paddle_3_0_lacks():
    z = complexes(-2, 3)
    return split(z ** complexes(-2, 3), paddle.nonzero(z * booleans(2, 3).astype(z.dtype)))


@api("3.3")
def complex_constants():
    z = complexes(3)
    listed = paddle.to_tensor(np.array([1 + 2j, -3j, 0.5], "complex64"))
    return split(
        z * listed, z + paddle.full([3], 1 - 2j, "complex64"), paddle.full_like(z, 2), paddle.ones([2], z.dtype)
    )


@api("3.3")
def fourier_layer():
    """As in a neural operator: the lowest modes are mixed by complex weights, and the others dropped."""
    x = floats(-2, 3, 8, 8)
    mixing = paddle.as_complex(stored(np.sin(np.arange(108).reshape(3, 3, 3, 2, 2))))
    modes = paddle.einsum("bixy,ioxy->boxy", paddle.fft.rfft2(x)[:, :, :3, :2], mixing)
    return paddle.fft.irfft2(modes, s=[8, 8])
