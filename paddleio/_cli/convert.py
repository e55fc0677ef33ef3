"""Write a model or a file of tensors in another format."""

from __future__ import annotations

import argparse
import json
import os
from typing import Any

from .._addresses import address_of, shown
from .._converting.convert import FORMATS, convert
from .._converting.program_targets import PROGRAM_TARGETS, choose_program_target, program_of
from .._converting.selecting import LAYOUTS
from .._errors import printable
from .._opening import opened
from .common import add_name_arguments, add_open_arguments, input_shape, mapping_of, open_options, progress_callback
from .inputs import calibration_of
from .verifying import add_verify_arguments, verified_source

_PASSED_ON = (
    "params weights format dtype optimize opset outputs names names_from include exclude layout transpose align "
    "durable quantize_fold max_shard_size inputs targets quantize lite_version keep_callstack"
).split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="a model's folder, program or weights, or any file of tensors; - for stdin")
    add("target", help="x.safetensors, x.pdparams, x.npz, x.pdiparams, x.pdmodel, x.json, x.onnx, x.nb or folder/")
    add("--params", metavar="PATH", help="the source's weights, if they do not lie beside its program")
    add("--weights", metavar="CHECKPOINT", help="take the weights from this checkpoint of the same network")
    add("--format", choices=FORMATS, help="the target's format, if its name does not tell")
    add("--no-fsync", dest="durable", action="store_false", help="do not wait for the disk")

    tensors = parser.add_argument_group("tensors", "Applied in this order. A pattern is a glob, and may be repeated.")
    add_name_arguments(tensors)
    add = tensors.add_argument
    add("--include", action="append", metavar="PATTERN", help="keep only these")
    add("--exclude", action="append", metavar="PATTERN", help="leave these out")
    add("--rename", action="append", metavar="OLD=NEW", help="as in a=b or 'llama.*=model.*'; or a JSON file of such")
    add("--layout", choices=LAYOUTS, help="transpose Linear weights and rename batch-norm statistics for it")
    add("--transpose", action="append", metavar="PATTERN", help="Linear weights that no file tells of; !PATTERN: not")
    add("--dtype", help="convert the floating tensors, for example to float16 or bfloat16")
    add("--align", type=int, metavar="BYTES", help="pad records so that their values are aligned")
    add("--quantize-fold", type=int, metavar="N", help="write paddle-mobile's 8-bit weights")
    add("--max-shard-size", type=_size, metavar="SIZE", help="write shards with an index, for example of 2GB")

    about = "For .pdmodel, .onnx and .nb. Names are those of the source; --rename also renames inputs and outputs."
    add = parser.add_argument_group("programs", about).add_argument
    add("--input", dest="inputs", action="append", metavar="NAME", help="start the program at this variable")
    add("--output", dest="outputs", action="append", metavar="NAME", help="end the program at this variable")
    add("--input-shape", action="append", type=input_shape, metavar="NAME=1,3,-1,-1", help="an input's dims; -1: any")
    add("--opset", type=int, metavar="N", help=".onnx: the version of the operator set")
    add("--targets", choices=("x86", "arm"), help=".nb: the processor to run it (default: the source's, or x86)")
    add("--lite-version", metavar="RELEASE", help=".nb: write for this release of Paddle-Lite alone, such as 2.10")
    add("--quantize", choices=("int8", "int16"), help=".onnx, .nb: store the weights as integers")
    add(
        "--calibration",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="inputs to quantise activations by: .npy, .npz, or a folder of them",
    )
    stacks: dict[str, Any] = {"dest": "keep_callstack", "action": "store_const"}
    add("--keep-callstack", **stacks, const=True, help=".pdmodel: keep the exporter's stacks in a rewritten program")
    add("--drop-callstack", **stacks, const=False, help=".pdmodel: omit them even where the program would be copied")
    add("--optimize", action=argparse.BooleanOptionalAction, help="fold and fuse (default: on for .onnx and .nb)")
    add_verify_arguments(parser)
    add_open_arguments(parser)


def _size(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _rename_pairs(text: str) -> list[tuple[str, str]]:
    if not os.path.isfile(text):
        old, equals, new = text.partition("=")
        if not equals:
            raise ValueError(f"--rename takes OLD=NEW or a JSON file, and {text!r} is neither")
        return [(old, new)]
    try:
        with open(text, "rb") as file:
            pairs = json.load(file, object_pairs_hook=tuple)  # a dict would hide a repeated name
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, tuple):
        raise ValueError(f'--rename: {text} must hold one JSON object, as in {{"old": "new"}}')
    return list(pairs)


def _say_platform(path: str) -> None:
    """Lite does not check this, and a file for another processor gives nonsense."""
    from .._program.lite.platform import lite_platform

    with opened(path) as model:
        print(printable(f"{shown(path)} is for {lite_platform(program_of(model, path))}"))


def run(arguments: argparse.Namespace) -> int:
    if arguments.target == "-":
        raise ValueError("the target must be a file or a folder, not standard output")
    arguments.target = address_of(arguments.target)
    rename = mapping_of([pair for text in arguments.rename or () for pair in _rename_pairs(text)], "--rename")
    options = {
        "rename": rename,
        "calibration": calibration_of(arguments),
        "input_shapes": mapping_of(arguments.input_shape or [], "--input-shape"),
        **{option: getattr(arguments, option) for option in _PASSED_ON},
        **open_options(arguments),
    }
    source = verified_source(arguments, options)
    with progress_callback("written") as progress:
        report = convert(source, arguments.target, progress=progress, **options)
    if report is not None:
        print(report)
    if choose_program_target(arguments.target, arguments.format) is PROGRAM_TARGETS["nb"]:
        _say_platform(arguments.target)
    return 0
