#!/usr/bin/env bash
# Builds the sdist, then the wheel from it, into dist/, and audits the wheel. Linux only. Run by `make dist`.
set -euo pipefail

rm -rf dist build/unrepaired
python -m build --outdir build/unrepaired .
auditwheel repair --strip --wheel-dir dist build/unrepaired/*.whl
mv build/unrepaired/*.tar.gz dist/
abi3audit --strict dist/*.whl
for platform in linux macos windows; do cibuildwheel --print-build-identifiers --platform $platform; done

size=$(stat --format=%s dist/*.whl)
echo "the wheel has $size bytes"
test "$size" -le $((1 << 20))
