"""Any operator as a few basic ones: its lowering, with each primitive raised to an operator that the target has.

Where the target has none, the primitive is computed in a wider type, or built from simpler primitives. No operator of
Paddle is ever decomposed twice, so this ends.
"""

from .raiser import Has
from .rule import decompose

__all__ = ["Has", "decompose"]
