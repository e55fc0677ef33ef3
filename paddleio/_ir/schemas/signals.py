"""Complex values and Fourier transforms."""

from ..graph import AttrType as T
from ..schema import Family, one_of, typed

# fmt: off
_FFT = {"axes": T.LONGS, "normalization": one_of("backward", "forward", "ortho", required=True), "forward": T.BOOLEAN}

fourier = Family("fourier")
fourier("as_complex as_real real imag conj angle")
fourier("complex", "X Y")
fourier("fft_c2c", **_FFT)
fourier("fft_r2c", **_FFT, onesided=T.BOOLEAN)
fourier("fft_c2r", **_FFT, last_dim_size=typed(T.LONG, 0))
fourier("stft", "X Window", n_fft=T.INT, hop_length=T.INT, normalized=T.BOOLEAN, onesided=T.BOOLEAN)
