"""`run --profile`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from .common import print_table

if TYPE_CHECKING:
    from .._running.predictor import Predictor
    from .._running.samples import Inputs

_SLOWEST, _BAR = 15, 20


def profile(predictor: Predictor, inputs: Inputs, runs: int | None) -> list[dict[str, Any]]:
    """The operators in running order. One that was fused into another, or worked out beforehand, has no time."""
    from .._measuring.steps import Listing
    from .._measuring.timing import time_steps
    from .._running.runner import graph_of

    listing = Listing(graph_of(predictor), {name: tensor.shape for name, tensor in inputs.items()})
    times = time_steps(predictor, inputs, listing, runs)
    return [
        {"type": step.type, "name": step.name, "multiply_adds": step.multiply_adds, "ms": times.get(step)}
        for step in listing.steps
    ]


def print_profile(operators: list[dict[str, Any]]) -> None:
    timed = sorted((each for each in operators if each["ms"] is not None), key=lambda each: -each["ms"])
    total = sum(each["ms"] for each in timed)

    def figures(ms: float) -> tuple[str, str, str]:
        share = ms / total if total else 0
        return f"{ms:.3f}", f"{share:.1%}", "#" * round(share * _BAR)

    by_type: Counter[str] = Counter()
    for each in timed:
        by_type[each["type"]] += each["ms"]
    counts = Counter(each["type"] for each in timed)
    rows = [(kind, f"{counts[kind]:,}", *figures(ms)) for kind, ms in by_type.most_common()]
    print()
    print_table(
        [("operator", "count", "ms", "share", ""), *rows, ("all", f"{len(timed):,}", f"{total:.3f}", "", "")], {1, 2, 3}
    )
    slowest = [
        (
            each["name"],
            each["type"],
            f"{each['multiply_adds']:,}" if each["multiply_adds"] else "",
            *figures(each["ms"]),
        )
        for each in timed[:_SLOWEST]
    ]
    print()
    print_table([("slowest", "operator", "multiply-adds", "ms", "share", ""), *slowest], {2, 3, 4})
    if untimed := len(operators) - len(timed):
        print(f"\n{untimed:,} more are fused into these, worked out beforehand, or not needed")
