"""Pins what users' programs can depend on. After an addition, run this file to rewrite the pin."""

import argparse
import enum
import inspect
import re
from pathlib import Path

import paddleio
from paddleio._cli import _COMMANDS

PIN = Path(__file__).parents[1] / "data" / "public_api.txt"
PROTOCOLS = ("__init__", "__getitem__", "__iter__", "__len__", "__enter__", "__array__")
MADE_BY_PADDLEIO = ("Model", "Program", "TensorInfo", "Variable", "CxxPredictor", "LightPredictor", "Tensor")


def signature(function):
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(parameters)))


def describe_class(name, value):
    yield f"{name}({', '.join(base.__name__ for base in value.__bases__ if base.__name__[0] != '_')})"
    if issubclass(value, enum.Enum):
        yield from (f"{name}.{key} = {member.value}" for key, member in value.__members__.items())
    ours = [base for base in reversed(value.__mro__) if base.__module__.startswith("paddleio")]
    for key, member in sorted({key: member for base in ours for key, member in vars(base).items()}.items()):
        if key == "__init__" and value.__name__ in MADE_BY_PADDLEIO:
            continue
        if (key[0] != "_" or key in PROTOCOLS) and not isinstance(member, enum.Enum):
            yield f"{name}.{key}{signature(member) if inspect.isfunction(member) else ''}"


def describe_modules():
    for module in (paddleio, paddleio.cuv, paddleio.dask, paddleio.inference, paddleio.lite):
        for key in sorted(module.__all__):
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if inspect.isclass(value):
                yield from describe_class(name, value)
            else:
                yield name + (signature(value) if callable(value) else "")


def describe_commands():
    for name, command in _COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        for action in parser._actions:
            choices = f" {{{','.join(action.choices)}}}" if action.choices else ""
            yield f"paddleio {name} {' '.join(action.option_strings) or action.dest.upper()}{choices}"


def test_names_signatures_and_flags_are_as_pinned():
    assert [*describe_modules(), *describe_commands()] == PIN.read_text().splitlines()


if __name__ == "__main__":
    PIN.write_text("".join(f"{line}\n" for line in (*describe_modules(), *describe_commands())))
