"""What `quantize="int8"` did to a model."""

from __future__ import annotations

from dataclasses import dataclass

from .._errors import listing, plural

_MOST_LISTED = 100


@dataclass(frozen=True)
class QuantizationReport:
    """Layers go by the names of their weights, each with the reason if it is not all int8.

    `errors` has for each output the norm of its error on the calibration inputs, or else on made-up ones, over that of
    its values less their mean. It leaves out an output that is not floating or changed its shape.
    """

    int8: list[str]
    weights_only: dict[str, str]
    kept_float: dict[str, str]
    errors: dict[str, float]

    def __str__(self) -> str:
        lines = [
            f"{plural(len(self.int8), 'layer')} with int8 arithmetic, {len(self.weights_only):,} with int8 weights "
            f"only, {len(self.kept_float):,} in float32"
        ]
        for kind, layers in ("float32", self.kept_float), ("int8 weights only", self.weights_only):
            for reason in dict.fromkeys(layers.values()):
                names = [repr(name)[1:-1] for name, why in layers.items() if why == reason]
                lines.append(f"{kind} ({reason}): {listing(names, _MOST_LISTED)}")
        lines += [f"error at {name!a}: {error:.2%}" for name, error in self.errors.items()]
        return "\n".join(lines)
