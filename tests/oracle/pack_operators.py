"""Packs the exported operator cases into tests/data/operators.tar.xz. The same cases give the same bytes."""

import io
import json
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = ROOT / "build" / "differential"
ARCHIVE = ROOT / "tests" / "data" / "operators.tar.xz"
LARGEST_WEIGHTS = 100_000  # bytes


def is_small(folder):
    return sum(path.stat().st_size for path in folder.glob("*.pdiparams")) <= LARGEST_WEIGHTS


def content(path):
    if path.name == "expected.json":
        expected = json.loads(path.read_text())
        del expected["fingerprint"]
        return json.dumps(expected).encode()
    return path.read_bytes()


def main():
    failed = sorted(EXPORTS.glob("*/*/*/error.log"))
    if failed:
        sys.exit(f"Paddle failed on some cases: see {failed[0]}")
    # The versions of a case share most of their bytes, so they go side by side.
    folders = sorted(filter(is_small, EXPORTS.glob("*/*/*")), key=lambda path: (path.parts[-2:], path.parts[-3]))
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in (path for folder in folders for path in sorted(folder.iterdir())):
            data = content(path)
            member = tarfile.TarInfo(path.relative_to(EXPORTS).as_posix())
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    print(f"{len(folders)} cases, {ARCHIVE.stat().st_size} bytes")


if __name__ == "__main__":
    main()
