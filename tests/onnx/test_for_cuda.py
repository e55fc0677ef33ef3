"""The graph that CUDA gets, run on the CPU. tests/oracle/test_cuda.py runs it on a GPU."""

import pytest
from indexing_nets import OPERATORS, assert_indices_are_checked

from paddleio._running import planning


@pytest.fixture(autouse=True)
def lowered_for_cuda(monkeypatch):
    def lowered(*arguments, on_cpu, **options):
        return for_device(*arguments, on_cpu=False, **options)

    for_device = planning.lowered
    monkeypatch.setattr(planning, "lowered", lowered)


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_index_is_checked_before_its_kernel_sees_it(operator, tmp_path):
    assert_indices_are_checked(operator, tmp_path)
