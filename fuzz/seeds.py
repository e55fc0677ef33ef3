"""What each target starts from, in a function of its name. Small seeds keep every run cheap."""

import bz2
import collections
import gzip
import io
import json
import lzma
import pickle
import struct
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import paddleio

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS / "helpers"))

from program_desc import ProgramDesc  # noqa: E402

CUV_DTYPES = ("float32", "float64", "int32", "uint8", "int8", "uint32", "int16", "uint64")
CUV_KINDS = ("tensor", "memory", "linear_memory", "pitched_memory")
SMALL = {"a": np.arange(6, dtype="f4").reshape(2, 3), "b": np.array(7, "i2")}
_NEXT_FILE = b"\n@@"


def packed(files):
    """Several files as one input. The first is the one to open."""
    return _NEXT_FILE.join(name.encode() + b"\n" + content for name, content in files.items())


def unpacked(data):
    if _NEXT_FILE not in data:
        return {"file": data}
    parts = (part.partition(b"\n") for part in data.split(_NEXT_FILE))
    return {name.decode(errors="replace").replace("/", "_") or "file": content for name, _, content in parts}


def real(*patterns, most=1300):
    paths = sorted(path for pattern in patterns for path in (TESTS / "data").glob(pattern))
    return [path.read_bytes() for path in paths if path.stat().st_size <= most]


def saved(name, tensors=SMALL, **options):
    with tempfile.TemporaryDirectory() as folder:
        paddleio.save(Path(folder, name), tensors, durable=False, **options)
        paths = sorted(Path(folder).iterdir(), key=lambda path: path.suffix != ".json")
        return {path.name: path.read_bytes() for path in paths}


def written(name, tensors=SMALL, **options):
    return saved(name, tensors, **options)[name]


def record():
    starts = real("paddle/*_dense_*/data.bin", "paddle/*_selected_rows/table*", most=300)
    return [*starts, written("w", align=64), paddleio.dumps(paddleio.DenseTensor(SMALL["a"], [[0, 1, 2]]))]


transfer = record


def records():
    return [bytes([call]) + data for call in range(4) for data in record()]


def quant8():
    return [bytes([choice, 3, 0]) + data for choice in (6, 7, 80, 81) for data in real("mobile/*/w_odd")]


def _keep(repeated, items):
    del repeated[:]
    repeated.extend(items)


def vocab():
    program = ProgramDesc.FromString(*real("paddle/v2_vocab/model.pdmodel", most=9999))
    del program.blocks[0].ops[:]
    program.ClearField("op_version_map")
    stored = [var for var in program.blocks[0].vars if var.persistable]
    _keep(program.blocks[0].vars, stored)
    files = {"m.pdmodel": program.SerializeToString(), "m.pdiparams": real("paddle/v2_vocab/model.pdiparams")[0]}
    info = pickle.dumps({stored[0].name: {"structured_name": "a", "trainable": True}}, 2)
    return [packed(files), packed(files | {"m.pdiparams.info": info})]


def protobuf_program():
    """One operator of each type, with its variables and its first attributes."""
    starts = {}
    for data in real("paddle/v2_*/*.pdmodel", most=15000):
        main = ProgramDesc.FromString(data).blocks[0]
        for op in main.ops:
            _keep(op.attrs, [attr for attr in op.attrs if not attr.name.startswith("op_")][:4])
            names = {name for slot in (*op.inputs, *op.outputs) for name in slot.arguments}
            program = ProgramDesc()
            program.blocks.add(idx=0, parent_idx=-1, ops=[op], vars=[var for var in main.vars if var.name in names][:2])
            program.blocks.add(idx=1, parent_idx=0)
            starts[op.type] = program.SerializeToString()
    return [data for data in starts.values() if len(data) < 400]


def json_program():
    """One operator of each type, after the operators or inputs that give its operands."""
    starts = {}
    for data in real("paddle/v3_*/model.json", "paddle/v3_*/inference.json", most=25000):
        document = json.loads(data, object_hook=lambda fields: {k: v for k, v in fields.items() if k != "OA"})
        block = document["program"]["regions"][0]["blocks"][0]
        sources = {}
        for op in block["ops"]:
            block["ops"] = [*(sources[each["%"]] for each in op.get("I", ()) if each["%"] in sources), op]
            starts[op["#"]] = json.dumps(document, separators=(",", ":")).encode()
            for result in op["O"] if isinstance(op["O"], list) else [op["O"]]:
                parameter = {"#": "p", "A": [0, 1, 1, f"w{result['%']}"], "O": result}
                sources[result["%"]] = parameter if op.get("I") else op
    return [data for data in starts.values() if len(data) < 1600]


class Tensor(tuple):
    """A name and an array, pickled as Paddle pickles a tensor that is not in a state dict."""

    def __reduce__(self):
        return tuple, (tuple(self),)


def pickles():
    array = SMALL["a"]
    values = [
        {"w": array},
        collections.OrderedDict(w=array, tied=array, b=array[0], step=1),
        {"w": array.T, "n": [1, 2.5, ("x", b"y", None)], "s": np.float32(1)},
        {"w": ("w_0", array), "StructuredToParameterName@@": {"w": "w_0"}},
        {"model": {"w": Tensor(("w_0", array)), 3: Tensor(("w_1", np.arange(100, 256, dtype="u1")))}, "rate": 0.5},
        {"w@@.0": array[0], "UnpackBigParamInfor@@": {"w": {"OriginShape": (3, 1), "slices": ["w@@.0"]}}},
        {"o": np.array([None, 1]), "t": np.array(["ab"]), "c": 1j, "set": {1}, "range": range(2)},
    ]
    starts = [pickle.dumps(value, protocol) for value in values for protocol in (2, 4, 5)]
    return [*starts, written("m.pdparams"), *real("paddle/v2_distcp/0_0.distcp", "paddle/*/1_0.distcp", most=700)]


def safetensors():
    return [*real("paddle/*/*.safetensors"), written("m.safetensors", SMALL | {"__metadata__.k": "v"})]


def safetensors_header():
    return [data[8 : 8 + int.from_bytes(data[:8], "little")] for data in safetensors()]


def npz():
    deflated = io.BytesIO()
    np.savez_compressed(deflated, a=SMALL["a"].T.astype(">f4"))
    return [written("m.npz", {"a": SMALL["a"]}), deflated.getvalue()]


def pytorch():
    return real("pytorch/*.pt*", most=6000)


def shard_index():
    starts = [saved("m.safetensors", max_shard_size=24), saved("m.pdparams", SMALL | {"n": 1}, max_shard_size=24)]
    return list(map(packed, starts))


def distcp():
    """Two pieces of one tensor, in the layout of the real metadata, and that metadata itself."""

    def instance(name, **fields):
        body = pickle.dumps(fields, 2)[2:-1]
        return b"cpaddle.metadata\n" + name + b"\n)\x81" + body + b"b"

    def text(value):
        return b"\x8c" + bytes([len(value)]) + value

    shape = {"local_shape": (2,), "dtype": "int16"}
    pieces = b"".join(instance(b"P", global_offset=(at,), **shape) for at in (0, 2))
    places = b"".join(instance(b"I", tensor_key="w", global_offset=(at,)) + text(b"%d" % at) for at in (0, 2))
    metadata = b"\x80\x04cpaddle.d.metadata\nMetadata\n)\x81}(" + text(b"state_dict_metadata") + b"}" + text(b"w")
    metadata += b"](" + pieces + b"es" + text(b"storage_metadata") + b"}(" + places + b"u" + text(b"flat_mapping")
    metadata += pickle.dumps({"w": ("a", "w")}, 2)[2:-1] + b"ub."
    part = written("m.safetensors", {"w": np.ones(2, "i2")})
    whole = real("paddle/v2_distcp/0.metadata", "paddle/v2_distcp/0_0.distcp")
    starts = [
        {"0.metadata": metadata, "0": part, "2": part},
        dict(zip(("0.metadata", "0_0.distcp"), whole, strict=True)),
    ]
    return list(map(packed, starts))


def lite():
    from lite_builder import build, lite_file

    stored = np.arange(6, dtype="i1").reshape(2, 3)
    scales = [{0: "quantize_weight_bits", 2: 8}, {0: "w_quant_scale", 1: 4, 6: np.ones(3, "f4")}]
    loop = {0: "while", 3: [{0: "sub_block", 2: 1}]}
    variable = {0: "w", 1: {0: 7, 2: {0: {0: 5, 1: np.array([2], "i8")}}}, 2: 1}
    program = build({0: [{2: [variable], 3: [{0: "fetch", 1: [{0: "X", 1: ["w"]}]}]}]})
    params = build({0: [{1: "w", 2: 1, 3: {2: np.array([4], "i8"), 3: 20, 4: np.ones(4, "u1")}}]})
    return [
        lite_file([[{0: "mul", 3: scales}]], [("w", paddleio.VarType.INT8, [2, 3], stored)]),
        lite_file([[loop], [{0: "relu"}]]),
        struct.pack("<H16sQ", 1, b"v2.7", len(program)) + program + params,
    ]


def lite_naive():
    def text(value):
        return struct.pack("<Q", len(value)) + value

    def one(item):
        return struct.pack("<Q", 1) + item

    desc = struct.pack("<iQq", 5, 1, 2)
    variable = text(b"w") + struct.pack("<i", 10) + bytes(12) + desc + bytes(4 + 16 + 8 + 8) + b"\1"
    op = text(b"fetch") + one(text(b"X") + one(text(b"w"))) + bytes(8) + one(text(b"col") + bytes(4 + 77)) + b"\0"
    program = one(struct.pack("<ii", 0, -1) + one(variable) + one(op) + bytes(4)) + bytes(8)
    param = text(b"w") + bytes(4) + one(one(one(bytes(8)))) + bytes(4) + desc + text(bytes(8))
    single = struct.pack("<H16sQ", 0, b"v2.6", len(program)) + program + one(param)
    return [single, one(param), packed({"__model__.nb": program, "w.nb": param})]


def eight_bit():
    tensors = {"a": np.linspace(-1, 1, 11, dtype="f4"), "b": np.arange(4, dtype="f4")}
    starts = [bytes([1]) + data for data in real("mobile/edge_separate_fold1/*", most=50)]
    starts += [bytes([7]) + data for data in real("mobile/edge_separate_fold7/*", most=160)]
    return starts + [bytes([option]) + written("w", tensors, quantize_fold=3) for option in (0, 3, 8)]


def cuv_archive():
    starts = []
    for path in sorted((TESTS / "data").glob("cuv/*/archive.*")):
        options = json.loads(path.with_name("expected.json").read_text())["options"]
        if "dtype" in options and path.stat().st_size < 400:
            choice = CUV_DTYPES.index(options["dtype"]) + 8 * CUV_KINDS.index(options.get("object", "tensor"))
            starts.append(bytes([choice + 32 * (options["order"] == "F")]) + path.read_bytes())
    return starts


def archives():
    content = paddleio.dumps(SMALL["a"])
    starts = [
        compress(content) for compress in (gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0))
    ]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
            archive.writestr("d/w", content)
        starts.append(file.getvalue())
    member, link = tarfile.TarInfo("d/w"), tarfile.TarInfo("d/v")
    member.size, link.type, link.linkname = len(content), tarfile.SYMTYPE, "w"
    plain = member.tobuf() + content.ljust(512, b"\0")
    link.pax_headers = {"path": "d/u"}
    return [*starts, plain + bytes(1024), plain + link.tobuf() + bytes(1024)]


def conversions():
    """The small models of the operator tests, without the call stacks that fill most of a protobuf program."""
    models = {}
    with tarfile.open(TESTS / "data/operators.tar.xz") as archive:
        for member in archive:
            case, _, name = member.name.rpartition("/")
            if name.startswith("model."):
                models.setdefault(case, {})[name] = archive.extractfile(member).read()
    for files in models.values():
        if "model.pdmodel" in files:
            program = ProgramDesc.FromString(files["model.pdmodel"])
            program.ClearField("op_version_map")
            for op in (op for block in program.blocks for op in block.ops):
                _keep(op.attrs, [attr for attr in op.attrs if not attr.name.startswith("op_")])
            files["model.pdmodel"] = program.SerializeToString()
    starts = (packed(dict(sorted(files.items(), key=lambda file: "params" in file[0]))) for files in models.values())
    return [data for data in starts if len(data) < 6000]
