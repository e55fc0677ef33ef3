"""The operator cases with real Paddle's answers. tests/oracle/pack_operators.py makes the archive."""

import functools
import tarfile

from cases import DATA


@functools.cache
def packed():
    """The files of each case, by VERSION/FAMILY/CASE."""
    cases = {}
    with tarfile.open(DATA / "operators.tar.xz") as archive:
        for member in archive:
            case, _, name = member.name.rpartition("/")
            cases.setdefault(case, {})[name] = archive.extractfile(member).read()
    return cases


def unpack(case, folder):
    folder.mkdir(exist_ok=True)
    for name, data in packed()[case].items():
        (folder / name).write_bytes(data)
    return folder
