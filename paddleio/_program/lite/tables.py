"""The layout of Paddle-Lite's files: the header, and the tables that both of its encodings hold."""

import struct
from typing import NamedTuple

FILE_HEADER = struct.Struct("<H16sQ")  # meta version, optimiser version, size of the program
# No dilation, spelt so that Lite takes its general convolution. Only its choice of a kernel reads the third number.
GENERAL_CONV_DILATIONS = [1, 1, 2]
STRETCH_MARK = "stretches_boxes"  # an attribute of the quotient that mends Lite's `yolo_box`; anywhere else it is 1
ASSERT_RESULT = "asserted@"  # starts the name of the look-up that stands for an assert
SCALARS = {code: struct.Struct("<" + code) for code in "?bBHiIqQfd"}
DENSE_PARAM = 1  # the only `tag` of a Param

# The fields of each table, slot by slot. A type is a table, `s` for a string or a code of `struct`; [type] is a list.
_FIELDS = {
    "Program": "blocks:[Block] version:Version",
    "Version": "number:q",
    "Block": "index:i parent:i vars:[Var] ops:[Op] forward_block:i",
    "Var": "name:s type:VarType persistable:?",
    "VarType": "kind:i SELECTED_ROWS:Tensor DENSE_TENSOR:Lod DENSE_TENSOR_ARRAY:Lod reader:Reader tuple:Tuple",
    "Lod": "tensor:Tensor lod_level:i",
    "Tensor": "data_type:i dims:[q]",
    "Reader": "tensors:[Lod]",
    "Tuple": "types:[i]",
    "Op": "type:s inputs:[Slot] outputs:[Slot] attrs:[Attr] is_target:?",
    "Slot": "parameter:s arguments:[s]",
    # A value lies under the name of its AttrType. The last two came with Lite 2.13.
    "Attr": """name:s type:i INT:i FLOAT:f STRING:s INTS:[i] FLOATS:[f] STRINGS:[s] BOOLEAN:? BOOLEANS:[?]
        BLOCK:i LONG:q BLOCKS:[i] LONGS:[q] FLOAT64:d FLOAT64S:[d]""",
    "Params": "params:[Param]",
    "Param": "version:Unread name:s tag:B tensor:ParamTensor",
    "ParamTensor": "lod_level:i lod:[q] dims:[q] data_type:i data:[b]",
}


class Field(NamedTuple):
    slot: int
    type: str
    is_list: bool


def _fields(text: str) -> dict[str, Field]:
    pairs = (field.split(":") for field in text.split())
    return {name: Field(slot, kind.strip("[]"), "[" in kind) for slot, (name, kind) in enumerate(pairs)}


TABLES = {name: _fields(text) for name, text in _FIELDS.items()}
