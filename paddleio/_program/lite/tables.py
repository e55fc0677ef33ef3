"""The layout of Paddle-Lite's files: the header, and the slot of each field in the FlatBuffers tables."""

import struct
from enum import IntEnum

from ..._ir.graph import AttrType

FILE_HEADER = struct.Struct("<H16sQ")  # meta version, optimiser version, size of the program
# No dilation, spelt so that Lite takes its general convolution. Only its choice of a kernel reads the third number.
GENERAL_CONV_DILATIONS = [1, 1, 2]
ASSERT_RESULT = "asserted@"  # starts the name of the look-up that stands for an assert
DENSE_PARAM = 1  # the only value of ParamField.TENSOR_TAG


class ProgramField(IntEnum):
    BLOCKS = 0
    VERSION = 1


class VersionField(IntEnum):
    NUMBER = 0


class BlockField(IntEnum):
    INDEX = 0
    PARENT = 1
    VARS = 2
    OPS = 3
    FORWARD_BLOCK = 4  # defaults to -1; every other field to 0


class VarField(IntEnum):
    NAME = 0
    TYPE = 1
    PERSISTABLE = 2


class VarTypeField(IntEnum):
    KIND = 0
    SELECTED_ROWS = 1
    DENSE_TENSOR = 2
    TENSOR_ARRAY = 3


class LodDescField(IntEnum):
    TENSOR = 0
    LOD_LEVEL = 1


class TensorDescField(IntEnum):
    DATA_TYPE = 0
    DIMS = 1


class OpField(IntEnum):
    TYPE = 0
    INPUTS = 1
    OUTPUTS = 2
    ATTRS = 3
    IS_TARGET = 4


class SlotField(IntEnum):
    PARAMETER = 0
    ARGUMENTS = 1


class AttrField(IntEnum):
    NAME = 0
    TYPE = 1


class ParamsField(IntEnum):
    PARAMS = 0


class ParamField(IntEnum):
    NAME = 1
    TENSOR_TAG = 2
    TENSOR = 3


class ParamTensorField(IntEnum):
    DIMS = 2
    DATA_TYPE = 3
    DATA = 4


# Per attribute type: the slot of its value, the `struct` code of one item ("s" for a string), and whether it is a list.
ATTR_VALUES = {
    AttrType.INT: (2, "i", False),
    AttrType.FLOAT: (3, "f", False),
    AttrType.STRING: (4, "s", False),
    AttrType.INTS: (5, "i", True),
    AttrType.FLOATS: (6, "f", True),
    AttrType.STRINGS: (7, "s", True),
    AttrType.BOOLEAN: (8, "?", False),
    AttrType.BOOLEANS: (9, "?", True),
    AttrType.BLOCK: (10, "i", False),
    AttrType.LONG: (11, "q", False),
    AttrType.BLOCKS: (12, "i", True),
    AttrType.LONGS: (13, "q", True),
    AttrType.FLOAT64: (14, "d", False),  # these two came with Lite 2.13
    AttrType.FLOAT64S: (15, "d", True),
}
