"""Every operator gives what real Paddle gave."""

import pytest
from differential import check
from packed_cases import packed, unpack


@pytest.mark.parametrize("case", packed())
def test_matches_paddle(case, tmp_path):
    check(unpack(case, tmp_path))
