"""Every operator gives what real Paddle gave. tests/oracle/pack_operators.py makes the archive."""

import tarfile

import pytest
from cases import DATA
from differential import check


def read_cases():
    cases = {}
    with tarfile.open(DATA / "operators.tar.xz") as archive:
        for member in archive:
            case, _, name = member.name.rpartition("/")
            cases.setdefault(case, {})[name] = archive.extractfile(member).read()
    return cases


CASES = read_cases()


@pytest.mark.parametrize("case", CASES)
def test_matches_paddle(case, tmp_path):
    for name, data in CASES[case].items():
        (tmp_path / name).write_bytes(data)
    check(tmp_path)
