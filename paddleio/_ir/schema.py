"""What an operator takes and gives. The entries are in `schemas/`, whose `__init__.py` says how to write one."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from .graph import AttrType, Op, attr_type_of


class Unused(Enum):
    """Why an attribute cannot change a result at inference."""

    BOOKKEEPING = "it tells where the operator came from"
    DEVICE = "it picks a device or a kernel, or tunes one"
    TRAINING = "only training acts on it"
    CALIBRATION = "calibration left it behind"
    IMPLIED = "the operands or the other attributes say the same"
    PERMITS = "it permits a result, and the one that we give is always permitted"
    UNREAD = "Paddle's kernel never reads it"
    LOGGING = "it shapes a message"


class Slot(NamedTuple):
    many: bool = False
    optional: bool = False
    unused: bool = False  # an input that is never read, or an output that only training reads but runtimes demand


class Attribute(NamedTuple):
    type: AttrType
    default: Any = None  # None if it has none
    required: bool = False
    choices: tuple[Any, ...] = ()
    varying: bool = False  # a variable may supply it at run time, and not only a constant
    beyond_paddle_2: bool = False  # Paddle 2.6 lacks it, and acts as with the default


class Only(NamedTuple):
    """An attribute that is understood at these values alone, at which it changes nothing."""

    values: tuple[Any, ...]


class Schema:
    """Its parts are worked out when they are first needed, since a program uses few operators."""

    def __init__(self, family: str, inputs: str, outputs: str, settings: dict[str, Any]) -> None:
        self.family = family  # the module of `operators/` that lowers it, which is also the rule for its results' types
        self._inputs, self._outputs, self._settings = inputs, outputs, settings

    @cached_property
    def inputs(self) -> dict[str, Slot]:
        return _slots(self._inputs)

    @cached_property
    def outputs(self) -> dict[str, Slot]:
        return _slots(self._outputs)

    @cached_property
    def attrs(self) -> dict[str, Attribute]:
        return {name: _attribute(each) for name, each in self._settings.items() if name not in self.unused}

    @cached_property
    def unused(self) -> dict[str, Unused | Only]:
        return {name: each for name, each in self._settings.items() if isinstance(each, Unused | Only)}

    @cached_property
    def results(self) -> list[str]:
        """The outputs that are computed."""
        return [name for name, slot in self.outputs.items() if not slot.unused]

    def fill_defaults(self, op: Op) -> None:
        for name, attribute in self.attrs.items():
            if name not in op.attrs and attribute.default is not None:
                op.attrs[name] = list(attribute.default) if isinstance(attribute.default, list) else attribute.default

    def novelties(self, op: Op) -> list[str]:
        """The attributes by which `op` differs from what Paddle 2.6 would make of it."""
        beyond = {name: each.default for name, each in self.attrs.items() if each.beyond_paddle_2}
        return [name for name, default in beyond.items() if op.attrs.get(name) != default]


SCHEMAS: dict[str, Schema] = {}


class Family:
    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, op_types: str, inputs: str = "X", outputs: str = "Out", /, **settings: Any) -> None:
        schema = Schema(self.name, inputs, outputs, settings)
        for op_type in op_types.split():
            if SCHEMAS.setdefault(op_type, schema) is not schema:
                raise RuntimeError(f"{op_type} has two schemas")


def _slots(text: str) -> dict[str, Slot]:
    return {word.strip("-*?"): Slot("*" in word, "?" in word or "-" in word, "-" in word) for word in text.split()}


def _attribute(given: Any) -> Attribute:
    if isinstance(given, Attribute):
        return given
    if isinstance(given, AttrType):
        return Attribute(given, required=True)
    return Attribute(attr_type_of(given), given)


def typed(attr_type: AttrType, default: Any = None) -> Attribute:
    return Attribute(attr_type, default)


def one_of(*choices: Any, required: bool = False) -> Attribute:
    return Attribute(attr_type_of(choices[0]), None if required else choices[0], required, choices)


def only(*values: Any) -> Only:
    return Only(values)


def varying(given: Any) -> Attribute:
    return _attribute(given)._replace(varying=True)


def beyond(given: Any) -> Attribute:
    return _attribute(given)._replace(beyond_paddle_2=True)
