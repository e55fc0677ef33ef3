"""The zoo's comparison notices the faults that a converter makes."""

import numpy as np
import pytest
from comparing import differences

DETECTIONS = np.float32([[0, 0.61, 10, 20, 300, 400], [3, 0.60, 50, 60, 500, 600]])
PROBABILITIES = np.float32([[0.001, 0.002, 0.003]])
MASK = np.eye(100, dtype="int32")


def changed(array, at, value):
    copy = array.copy()
    copy[at] = value
    return copy


def test_rounding_is_no_fault():
    assert not differences([DETECTIONS * np.float32(1.0001), MASK.copy()], [DETECTIONS, MASK])


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([changed(DETECTIONS, (0, 1), 0.611)], [DETECTIONS]),
        ([changed(DETECTIONS, (0, 5), 401)], [DETECTIONS]),
        ([changed(DETECTIONS, (0, 2), np.nan)], [DETECTIONS]),
        ([DETECTIONS[::-1]], [DETECTIONS]),
        ([DETECTIONS[:0]], [DETECTIONS]),
        ([PROBABILITIES * np.float32(1.01)], [PROBABILITIES]),
        ([changed(MASK, (0, 1), 1)], [MASK]),
        ([MASK.astype("int64")], [MASK]),
        ([DETECTIONS], [DETECTIONS, MASK]),
    ],
)
def test_a_fault_is_noticed(found, expected):
    assert differences(found, expected)
