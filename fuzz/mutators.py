"""Mutations that keep an outer layer valid, so that they reach the code behind it.

Each takes the input, a seed, and libFuzzer's own mutation of bytes.
"""

import copy
import json
import random

from google.protobuf.message import DecodeError
from seeds import ProgramDesc, packed, unpacked

NUMBERS = (0, 1, -1, 2, 3, -2, 5, 64, 2**31 - 1, -(2**31))
JSON_VALUES = (*NUMBERS, 2**63, -(2**70), 0.5, 1e308, float("nan"), True, None, "", "x", "\ud800", [], [[]], {})


def sometimes(mutate):
    return lambda data, seed, mutate_bytes: mutate_bytes(data) if seed % 8 else mutate(data, seed, mutate_bytes)


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def json_document(data, seed, mutate_bytes):
    chance = random.Random(seed)
    try:
        document = json.loads(data)
        places = list(_places(document))
        (parent, key), (other, other_key) = chance.choices(places, k=2)
    except (ValueError, TypeError, IndexError, RecursionError):
        return mutate_bytes(data)
    match chance.randrange(4):
        case 0:
            del parent[key]
        case 1:
            alike = [node[name] for node, name in places if name == key]
            parent[key] = copy.deepcopy(chance.choice([*alike, other[other_key]]))
        case _:
            parent[key] = chance.choice(JSON_VALUES)
    return json.dumps(document, separators=(",", ":")).encode()


def _fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if hasattr(value, "add") else [value]:
                yield from _fields(inner)


def protobuf_message(data, seed, mutate_bytes):
    chance = random.Random(seed)
    try:
        program = ProgramDesc.FromString(data)
        places = list(_fields(program))
        message, field = chance.choice(places)
    except (DecodeError, IndexError):
        return mutate_bytes(data)
    old = getattr(message, field.name)
    is_list = hasattr(old, "extend")
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        alike = [getattr(other, field.name) for other, each in places if each is field]
        new = chance.choice([item for items in alike for item in items] if is_list else alike)
    else:
        new = chance.choice((False, True) if field.type == field.TYPE_BOOL else NUMBERS)
    try:
        if is_list and (field.message_type or chance.random() < 0.3):
            del old[chance.randrange(len(old))]
        elif is_list:
            at = chance.randrange(len(old) + 1)
            old[at : at + 1] = [new]
        elif field.message_type:
            message.ClearField(field.name)
        else:
            setattr(message, field.name, new)
    except (ValueError, TypeError):  # a name that is not UTF-8
        return mutate_bytes(data)
    return program.SerializePartialToString()


def model(data, seed, mutate_bytes):
    files = unpacked(data)
    name, program = next(iter(files.items()))
    mutate = json_document if name.endswith(".json") else protobuf_message
    return packed(files | {name: mutate(program, seed, mutate_bytes) if seed % 32 else mutate_bytes(program)})


def with_tar_checksum(data, seed, mutate_bytes):
    data = bytearray(mutate_bytes(data))
    for start in range(0, len(data) - 511, 512):
        if data[start + 257 : start + 262] == b"ustar":
            data[start + 148 : start + 156] = b" " * 8
            data[start + 148 : start + 155] = b"%06o\0" % sum(data[start : start + 512])
    return bytes(data)
