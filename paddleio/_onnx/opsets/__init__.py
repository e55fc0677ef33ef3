"""From the spelling of opset 17, which lowerings use, to that of the opset asked for.

`compose` builds what the opset lacks from what it has, still spelt as in 17, so other steps may follow it. `respell`
then moves attributes and inputs to where the opset wants them, and has to come last.
"""

from __future__ import annotations

from .composing import compose
from .limits import check_expressible
from .spelling import respell

__all__ = ["DEFAULT_OPSET", "OPSETS", "check_expressible", "compose", "respell"]

OPSETS = range(11, 22)
DEFAULT_OPSET = 17
