# Choosing the instruction set.

cdef extern from "cpu.h":
    ctypedef enum pio_level:
        PIO_SCALAR
    bint pio_level_supported(pio_level level)
    pio_level pio_active_level

cdef tuple LEVEL_NAMES = ("scalar", "avx2", "avx512", "neon")
SIMD_LEVELS = tuple([name for level, name in enumerate(LEVEL_NAMES) if pio_level_supported(<pio_level><int>level)])


@cython.embedsignature(True)  # it is public
def get_simd_level():
    return LEVEL_NAMES[<int>pio_active_level]


@cython.embedsignature(True)  # it is public
def set_simd_level(name):
    global pio_active_level
    if name not in SIMD_LEVELS:
        raise ValueError(f"this CPU has no SIMD level {name!r}; choose from {', '.join(SIMD_LEVELS)}")
    pio_active_level = <pio_level><int>LEVEL_NAMES.index(name)


set_simd_level(os.environ.get("PADDLEIO_SIMD") or max(SIMD_LEVELS, key=LEVEL_NAMES.index))
