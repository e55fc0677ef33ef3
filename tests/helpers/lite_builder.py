"""Small Paddle-Lite files, built field by field."""

import struct

import flatbuffers
import numpy as np


def build(root):
    """A FlatBuffer from dicts of slots. The same object twice is stored once."""
    builder, built = flatbuffers.Builder(), {}

    def add(value):
        if id(value) not in built:
            built[id(value)] = create(value)
        return built[id(value)]

    def create(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, np.ndarray):
            return builder.CreateNumpyVector(value)
        if isinstance(value, list):
            items = list(map(add, value))
            builder.StartVector(4, len(items), 4)
            for item in reversed(items):
                builder.PrependUOffsetTRelative(item)
            return builder.EndVector()
        offsets = {slot: add(field) for slot, field in value.items() if not isinstance(field, int | float)}
        builder.StartObject(16)
        for slot, field in value.items():
            if slot in offsets:
                builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
            else:
                (builder.PrependFloat64Slot if isinstance(field, float) else builder.PrependInt32Slot)(slot, field, 0)
        return builder.EndObject()

    builder.Finish(add(root))
    return bytes(builder.Output())


def lite_file(blocks, params=()):
    program = build({0: [{3: ops} for ops in blocks]})
    data = (
        struct.pack("<H16sQ", 2, b"v2.13\0junk", len(program)) + program + struct.pack("<4HI", 0, 0, 6, len(params), 0)
    )
    for name, code, dims, values in params:
        record = build({1: name, 2: 1, 3: {2: np.array(dims, "i8"), 3: int(code), 4: values.ravel().view("u1")}})
        data += struct.pack("<II", len(record) + 7, 7) + bytes(3) + record
    return data
