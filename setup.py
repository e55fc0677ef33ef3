"""Builds the extension. Everything else is in pyproject.toml."""

import sys
import sysconfig
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# Free-threaded Python has no stable ABI and takes a wheel of its own.
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")

MACROS = [("NPY_NO_DEPRECATED_API", "NPY_1_22_API_VERSION"), ("NPY_TARGET_VERSION", "NPY_1_22_API_VERSION")]
if ABI3:
    MACROS.append(("Py_LIMITED_API", "0x030B0000"))

# Fused multiply-adds would change the last bits of results that are promised exactly.
if sys.platform == "win32":
    COMPILE_FLAGS, LINK_FLAGS = ["/O2", "/std:c11", "/fp:precise"], []
else:
    COMPILE_FLAGS = ["-O2", "-ftree-vectorize"]  # -O3 is no faster, and a tenth larger
    COMPILE_FLAGS += ["-g0", "-std=c11", "-Wall", "-Wextra", "-ffp-contract=off", "-fvisibility=hidden"]
    LINK_FLAGS = ["-pthread"]

core = Extension(
    "paddleio._core",
    sources=["paddleio/_core.pyx", *sorted(glob("csrc/*.c"))],
    depends=sorted(glob("csrc/*.h")),
    include_dirs=["csrc", numpy.get_include()],
    define_macros=MACROS,
    extra_compile_args=COMPILE_FLAGS,
    extra_link_args=LINK_FLAGS,
    py_limited_api=ABI3,
)

setup(
    ext_modules=cythonize([core], build_dir="build"),
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if ABI3 else {},
)
