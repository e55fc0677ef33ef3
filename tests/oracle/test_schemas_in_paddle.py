"""The schemas spell and type each operator as the real Paddle 2.6 does, and have its defaults."""

import json

import numpy as np
import pytest
from real_programs import run_in

from paddleio._ir.schemas import SCHEMAS

SCRIPT = """
    import json
    from paddle.base import core, framework
    print(json.dumps({
        proto.type: {
            "inputs": [slot.name for slot in proto.inputs],
            "outputs": [slot.name for slot in proto.outputs],
            "types": {each.name: each.type for each in proto.attrs},
            "defaults": core.get_op_attrs_default_value(proto.type.encode()),
        }
        for proto in framework.get_all_op_protos()
    }, default=repr))
"""

# Other words for channels first and for no size, and what Paddle's API always states since its default makes no sense.
OTHER_DEFAULTS = {
    *(("conv3d_transpose", "data_format"), ("affine_channel", "data_layout"), ("lrn", "data_format")),
    *("out_d", "out_h", "out_w"),
    *("interp_method", ("fill_zeros_like2", "dtype"), ("unique_consecutive", "dtype")),
}


@pytest.fixture(scope="module")
def pairs():
    protos = json.loads(run_in("paddle2", SCRIPT).splitlines()[-1])
    assert len(SCHEMAS.keys() & protos.keys()) > 300
    return [(name, SCHEMAS[name], protos[name]) for name in SCHEMAS if name in protos]


def test_slots_are_spelt_alike(pairs):
    def letters(name):
        return name.replace("_", "").lower()

    misspelt = [
        (name, slot)
        for name, schema, proto in pairs
        for side in ("inputs", "outputs")
        for slot, given in getattr(schema, side).items()
        if slot not in proto[side] and (letters(slot) in map(letters, proto[side]) or not given.optional)
    ]
    assert misspelt == [("write_to_array", "Array"), ("generate_proposals", "RpnRoisLod")]  # ours, and Paddle 1's


def test_attributes_have_paddles_types(pairs):
    wrong = [
        (name, key)
        for name, schema, proto in pairs
        for key, attribute in schema.attrs.items()
        if proto["types"].get(key, attribute.type) != attribute.type
    ]
    assert wrong == []


def test_defaults_are_paddles(pairs):
    def same(ours, theirs):
        return ours == theirs if isinstance(theirs, str) else np.array_equal(np.float32(ours), np.float32(theirs))

    differing = [
        (name, key, attribute.default, proto["defaults"][key])
        for name, schema, proto in pairs
        for key, attribute in schema.attrs.items()
        if attribute.default is not None and key in proto["defaults"] and not OTHER_DEFAULTS & {key, (name, key)}
        if not same(attribute.default, proto["defaults"][key])
    ]
    assert differing == []
