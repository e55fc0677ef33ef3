"""The messages of a protobuf program."""

from ..._core import message_types

# Enums are read as plain integers, so that the codes of a later Paddle survive.
MESSAGES = {
    "ProgramDesc": "1 blocks BlockDesc*, 2 retired bytes*, 3 op_compatible_map bytes*, 4 version Version,"
    "5 op_version_map OpVersionMap",
    "Version": "1 version int64",
    "OpVersionMap": "1 pair OpVersionPair*",
    "OpVersionPair": "1 op_name string!, 2 op_version OpVersion!",
    "OpVersion": "1 version int32!",
    "BlockDesc": "1 idx int32!, 2 parent_idx int32!, 3 vars VarDesc*@, 4 ops OpDesc*@, 5 forward_block_idx int32",
    "VarDesc": "1 name string!, 2 type VarType!@, 3 persistable bool, 4 need_check_feed bool, 5 is_parameter bool,"
    "6 stop_gradient bool",
    "VarType": "1 type int32!, 2 selected_rows TensorDesc, 3 dense_tensor LoDDesc, 4 tensor_array LoDDesc",
    "LoDDesc": "1 tensor TensorDesc!, 2 lod_level int32",
    "TensorDesc": "1 data_type int32!, 2 dims int64*",
    "OpDesc": "1 inputs Slot*, 2 outputs Slot*, 3 type string!, 4 attrs Attr*@, 5 is_target bool",
    "Slot": "1 parameter string!, 2 arguments string*",
    "Attr": "1 name string!, 2 type int32!, 3 i int32, 4 f float, 5 s text, 6 ints int32*, 7 floats float*,"
    "8 strings text*, 10 b bool, 11 bools bool*, 12 block_idx int32, 13 l int64, 14 blocks_idx int32*,"
    "15 longs int64*, 16 float64s double*, 17 var_name string, 18 vars_name string*, 19 float64 double,"
    "20 scalar Scalar, 21 scalars Scalar*",
    "Scalar": "1 type int32!, 2 b bool, 3 i int64, 4 r double, 5 c Complex",
    "Complex": "1 r double!, 2 i double!",
}
_TYPES = message_types(MESSAGES)
PROGRAM, BLOCK, VAR, TYPE, OP, ATTR = map(
    _TYPES.__getitem__, "ProgramDesc BlockDesc VarDesc VarType OpDesc Attr".split()
)
