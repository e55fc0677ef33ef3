"""One entry for each operator: the only place that spells its slots, and its attributes' types and defaults.

    sorting("top_k_v2", "X K?", "Out Indices", k=varying(1), axis=-1, largest=True, sorted=Unused.PERMITS)

The family names the module of `operators/` that lowers it. Then come its types, its inputs and its outputs, which are
X and Out unless stated. After a slot, `*` means several variables and `?` that it may be empty; a `-` before it means
that inference has no use for it.

| An attribute is given as | Meaning |
|---|---|
| `1.0`, `[0, 0]` | Its default, which also shows its type |
| `INTS` | Its type; it is required |
| `typed(LONGS, [])`, `typed(INT)` | A type that the default does not show; one that may be absent |
| `one_of("max", "avg")` | The values that are understood, the default first |
| `varying(...)` | A variable may supply it at run time |
| `beyond(...)` | Paddle 2.6 lacks it: it is Paddle 3's, or stands for a difference between versions |
| `Unused.TRAINING` | It does not matter, and why. Those that any operator may have are in `attributes.py` |
| `only(0)` | It does not matter at these values, and is refused at any other |

An operator with any other attribute or filled slot is refused.
"""

from ..schema import SCHEMAS
from . import arithmetic, flow, layers, sequences, signals, statistics, tensors, vision  # noqa: F401  (they fill SCHEMAS)

__all__ = ["SCHEMAS"]
