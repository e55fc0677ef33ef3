"""Models on a GPU give what Paddle gave. `make cuda` makes an environment with onnxruntime-gpu."""

import onnxruntime
import pytest
from differential import Export
from indexing_nets import OPERATORS, assert_indices_are_checked
from packed_cases import packed, unpack

pytestmark = pytest.mark.skipif(onnxruntime.get_device() != "GPU", reason="this ONNX Runtime is for the CPU")


@pytest.mark.parametrize("case", packed())
def test_operators(case, tmp_path):
    export = Export(unpack(case, tmp_path))
    for optimize in (False, True):
        export.check_predictor(optimize, "cuda")


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_index_out_of_range_is_an_error(operator, tmp_path):
    assert_indices_are_checked(operator, tmp_path, device="cuda")
