"""Whether a model's outputs are those that Paddle gave."""

import numpy as np

TOLERANCE = 5e-4  # of an output's largest magnitude, however small that is
DETECTION_WIDTHS = (6, 10)  # a label, a score, and a box or a quadrilateral


def holds_detections(array):
    return array.ndim == 2 and array.shape[1] in DETECTION_WIDTHS and array.dtype.kind == "f"


def difference(found, expected):
    """What is wrong with an output, or None."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"is {found.dtype}{list(found.shape)}, expected {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind != "f":
        count = np.count_nonzero(found != expected)
        return f"differs in {count} of {expected.size} values" if count else None
    # Beside coordinates in the hundreds, any score would pass.
    scale = np.abs(expected).max(axis=0 if holds_detections(expected) else None, initial=0)
    errors = np.abs(found - expected)
    count = np.count_nonzero(~(errors <= TOLERANCE * scale))
    return f"differs in {count} of {expected.size} values, by up to {errors.max():.3g}" if count else None


def differences(found, expected):
    """What is wrong with a run's outputs. Empty if nothing is."""
    if len(found) != len(expected):
        return f"{len(found)} outputs, expected {len(expected)}"
    faults = map(difference, found, expected)
    return "; ".join(f"output {at} {fault}" for at, fault in enumerate(faults) if fault)
