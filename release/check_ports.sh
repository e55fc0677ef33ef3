#!/usr/bin/env bash
# Runs the C tests on other CPUs under emulation, and links them for Windows and macOS. Run by `make test-ports`.
# Needs Debian's gcc-aarch64-linux-gnu and qemu-user.
set -euo pipefail

make --no-print-directory test-c CC=aarch64-linux-gnu-gcc CTEST_FLAGS=-static RUN=qemu-aarch64
make --no-print-directory test-c CTEST_FLAGS=-static RUN="qemu-x86_64 -cpu Nehalem"

for target in x86_64-windows-gnu x86_64-macos aarch64-macos; do
    python -m ziglang cc -target $target -std=c11 -O2 -Wall -Wextra -Werror -Icsrc tests/c/test_cast.c csrc/*.c \
        -o build/ctest-$target
    echo "linked for $target"
done
