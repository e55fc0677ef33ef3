"""The declarations of a JSON program (Paddle 3)."""

from __future__ import annotations

import array
import contextlib
import json
import operator
import re
from collections.abc import Iterator
from typing import Any

from ..._dtypes import VarType
from ..._errors import FETCH_AGAIN, FormatError, PaddleIOError, TruncatedError
from ..declarations import ProgramFile, Variable

ELEMENT_TYPES = {
    "0.t_bool": VarType.BOOL,
    "0.t_i8": VarType.INT8,
    "0.t_ui8": VarType.UINT8,
    "0.t_i16": VarType.INT16,
    "0.t_i32": VarType.INT32,
    "0.t_i64": VarType.INT64,
    "0.t_index": VarType.INT64,
    "0.t_f8e4m3fn": VarType.FP8_E4M3FN,
    "0.t_f8e5m2": VarType.FP8_E5M2,
    "0.t_bf16": VarType.BF16,
    "0.t_f16": VarType.FP16,
    "0.t_f32": VarType.FP32,
    "0.t_f64": VarType.FP64,
    "0.t_c64": VarType.COMPLEX64,
    "0.t_c128": VarType.COMPLEX128,
}
_KINDS = {
    "0.t_dtensor": VarType.DENSE_TENSOR,
    "1.t_selected_rows": VarType.SELECTED_ROWS,
    "1.t_dense_tensor_array": VarType.DENSE_TENSOR_ARRAY,
}


def malformed(finding: str, name: str) -> FormatError:
    return FormatError(f"is not a well-formed Paddle JSON program ({finding}); export it again", name)


@contextlib.contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """For code that only picks a document apart, where a wrong structure shows as one of Python's own errors."""
    try:
        yield
    except PaddleIOError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise malformed(f"{type(error).__name__}: {error}", name) from error


def parse(data: bytes, name: str) -> Any:
    with damage_reported(name):
        try:
            return json.loads(data)
        except UnicodeDecodeError as error:
            if error.end < len(data):
                raise
        except json.JSONDecodeError as error:
            unfinished_value = re.fullmatch(r'[\w.+-]*\s*|"([^"\\]|\\.)*+\\?|u[0-9a-fA-F]{0,4}', error.doc[error.pos :])
            if not unfinished_value or error.msg == "Extra data":
                raise
    raise TruncatedError(f"the JSON program is cut short; {FETCH_AGAIN}", name, offset=len(data))


def variable_of(name: str, value_type: Any) -> Variable:
    if not isinstance(name, str):
        raise TypeError(f"the name {name!r} is not a string")
    if value_type["#"] not in _KINDS:
        return Variable(name, None, None, VarType.RAW)
    element, dims = value_type["D"][:2]
    return Variable(name, ELEMENT_TYPES.get(element["#"]), tuple(array.array("q", dims)), _KINDS[value_type["#"]])


def ops_in(owner: Any) -> Iterator[Any]:
    for region in owner.get("regions", ()):
        for block in region["blocks"]:
            for op in block["ops"]:
                yield op
                if "regions" in op:
                    yield from ops_in(op)


def _attributes(op: Any, key: str = "A") -> dict[str, Any]:
    return {attribute["N"]: attribute["AT"].get("D") for attribute in op.get(key, ())}


def is_stored(op: Any) -> bool:
    """Whether a parameter or data operator has a record."""
    if op["#"] == "p":
        return bool(op.get("OA", [1])[0])  # a program that is not trainable has no flags, but has the records
    return any(flag["D"] for flag in _attributes(op, "OA").get("persistable", ()))


def frozen_parameters(file: ProgramFile) -> set[str]:
    """Those that are marked to have no gradient."""
    with damage_reported(file.name):
        parameters = (op for op in ops_in(parse(file.data, file.name)["program"]) if op["#"] == "p")
        return {op["A"][3] for op in parameters if op.get("OA", [1, 0])[1]}


def read_declarations(data: bytes, name: str) -> ProgramFile:
    document = parse(data, name)
    weights: dict[str, Variable] = {}
    inputs: list[Variable] = []
    outputs: list[tuple[int, Variable]] = []
    with damage_reported(name):
        version = operator.index(document["base_code"]["version"])
        if document["base_code"]["magic"] != "pir" or not document["program"]["regions"]:
            raise ValueError("it lacks the magic word or a region")
        for op in ops_in(document["program"]):
            if op["#"] == "p":
                if is_stored(op):
                    weights[op["A"][3]] = variable_of(op["A"][3], op["O"]["TT"])
            elif op["#"] in ("1.data", "1.feed", "1.fetch"):
                attributes = _attributes(op)
                variable = variable_of(attributes["name"], op["O"][0]["TT"])
                if op["#"] == "1.fetch":
                    outputs.append((operator.index(attributes["col"]), variable))
                elif op["#"] == "1.data" and is_stored(op):
                    weights[variable.name] = variable
                else:
                    inputs.append(variable)
    fetched = tuple(variable for _, variable in sorted(outputs, key=operator.itemgetter(0)))
    ordered = tuple(weights[key] for key in sorted(weights))
    return ProgramFile(name, "JSON", data, f"Paddle 3 (JSON version {version})", tuple(inputs), fetched, ordered)
