"""Opens a file past each limit, under caps on memory and CPU time, and prints the errors as JSON. Linux only."""

import gzip
import io
import json
import os
import pickle
import struct
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from lite_builder import lite_file
from numpy.lib import format as npy
from program_desc import ProgramDesc

import paddleio

MOST_NEW_MEMORY = 512 << 20
MOST_CPU_SECONDS = 60
RECORD = paddleio.dumps(np.ones(1, "f4"))
CASES = {}


def refused(message, **lowered):
    """Counts that take seconds to reach are `lowered`; a module is named with `__` for each dot."""

    def register(source):
        CASES[source.__name__] = source, message, lowered
        return source

    return register


def sparse(head, size, tail=b""):
    with open("sparse", "wb") as file:
        file.write(head)
        file.truncate(size)
        file.seek(size)
        file.write(tail)
    return "sparse"


def record(desc):
    return struct.pack("<IQIi", 0, 0, 0, len(desc)) + desc


def zipped(files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def npz_of(descr, shape):
    npy.write_array_header_1_0(file := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape})
    return zipped({"a.npy": file.getvalue()})


def doubled(value, times):
    for _ in range(times):
        value = [value, value]
    return value


@refused("2^58 elements")
def elements():
    return record(b"\x08\x04\x10\x00\x10" + b"\x80" * 8 + b"\x10")


@refused("limit is 32")
def declared_axes():
    program = ProgramDesc()
    variable = program.blocks.add(idx=0, parent_idx=-1).vars.add(name="w", persistable=True)
    variable.type.type, variable.type.dense_tensor.tensor.data_type = 7, 5
    variable.type.dense_tensor.tensor.dims.extend([2**62] * 300_000)
    return program.SerializeToString()


@refused("more than 9 dims")
def record_axes():
    return record(b"\x08\x05" + b"\x10\x01" * 10)


@refused("limit is 64")
def lod_levels():
    return RECORD + struct.pack("<IQ", 0, 2**40) + bytes(100)


@refused("descriptor claims")
def descriptor():
    return sparse(RECORD + struct.pack("<IQIi", 0, 0, 0, 2**31 - 1), 1 << 32)


@refused(
    "more than 100 tensors",
    _formats__inference__undeclared__MAX_TENSORS=100,
    _formats__inference__record_index__MAX_TENSORS=100,
)
def records():
    return RECORD * 101


@refused("a program may take")
def program_size():
    return sparse(b"\n\x10\x08\x00\x10", 2**30 + 1)


@refused("a program may take")
def lite_program_size():
    return sparse(struct.pack("<H16sQ", 2, b"v2.12", 2**30), 2**30 + 26, struct.pack("<4HI", 0, 0, 6, 0, 0))


@refused("nested 64 deep")
def blocks():
    program = ProgramDesc()
    for number in range(2000):
        op = program.blocks.add(idx=number, parent_idx=number - 1).ops.add(type="while")
        op.attrs.add(name="sub_block", type=8, block_idx=number + 1)
    program.blocks.add(idx=2000, parent_idx=1999)
    return program.SerializeToString()


@refused("4 times its size")
def shared_tables():
    return lite_file([[{0: "feed", 1: [{0: "X", 1: ["x"] * 1000}] * 1000}] * 1000])


@refused("limited to 1 MiB", _formats__pickles__machine__MAX_STRUCTURE_BYTES=1 << 20)
def pickle_size():
    return b"\x80\x04" + (b"\x8c\xfa" + b"x" * 250 + b"0") * 5000 + b"N."


@refused("1,000 values in its memo", _formats__pickles__machine__MAX_MEMO_VALUES=1000)
def pickle_memo():
    return b"\x80\x04N" + b"\x94" * 5000 + b"."


@refused("64 levels")
def pickle_nesting():
    return b"\x80\x04N" + b"\x85" * 200_000 + b"."


@refused("5,000,000 values")
def pickle_values():
    return pickle.dumps(doubled(None, 60))


@refused("a pickle of this size")
def pickle_repeated_values():
    return pickle.dumps(doubled(None, 21))


@refused("too large")
def pickle_names():
    return pickle.dumps({"k" * 60_000: doubled(None, 20)})


@refused("256 times")
def pickle_repeats():
    return pickle.dumps([np.zeros(1 << 20, "u1")] * 10_000)


@refused("65,536 characters")
def pickle_key():
    return pickle.dumps({"k" * 65_537: 1})


@refused("1024 bytes")
def pickle_integer():
    return pickle.dumps(1 << 8200)


@refused("256 MiB")
def shard_index():
    return sparse(b'{"weight_map": {' + b" " * 2000, 1 << 32)


@refused("100,000,000")
def safetensors_header():
    return sparse(struct.pack("<Q", 2**31) + b'{"', 1 << 32)


@refused("5,000,000 values")
def npz_lists():
    return npz_of("|S1", (1 << 26, 0))


@refused("limit for arrays of strings")
def npz_strings():
    return npz_of("|S100000", (0, 1000))


@refused("more than 10 members", _bytes__archives__members__MAX_FILES=10)
def members():
    return zipped({str(number): RECORD for number in range(11)})


@refused("expands to more than")
def zip_expansion():
    data = bytearray(zipped({"w": RECORD}, zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 2**31)
    return data


@refused("expands to more than", _bytes__allowance__FREE_BYTES=0)
def gzip_expansion():
    return gzip.compress(bytes(1 << 20)) * 100


def gzipped(head, unit, count, tail=b""):
    """A member for each MiB, which is quick to make."""
    repeats = (1 << 20) // len(unit)
    return gzip.compress(head) + gzip.compress(unit * repeats) * (count // repeats) + gzip.compress(tail)


PARTS = "programs, headers and names of more than"
JSON_START = b'{"base_code":{"magic":"pir","version":1},"x":['


@refused(PARTS)
def gzipped_json():
    return gzipped(JSON_START, b"{},", 15 << 20, b"{}]}")


@refused(PARTS)
def gzipped_json_text():
    return gzipped(JSON_START + b'"', b"x", 900 << 20, b'"]}')


@refused(PARTS)
def zipped_json():
    return zipped({"m.json": JSON_START + b"[]," * (10 << 20) + b"0]}"}, zipfile.ZIP_DEFLATED)


@refused(PARTS)
def json_in_a_gzipped_tar():
    info = tarfile.TarInfo("m.json")
    info.size = len(JSON_START) + 3 * (10 << 20)
    return gzip.compress(info.tobuf() + JSON_START + b"{}," * (10 << 20) + bytes(2048))


@refused(PARTS)
def gzipped_protobuf():
    return gzipped(b"\n\x84\x80\x80\x18\x08\x00\x10\x00", b"\x22\x02\x1a\x00", 12 << 20)


@refused(PARTS)
def gzipped_shard_index():
    return gzipped(b'{"weight_map": {}, "x": [', b"{},", 15 << 20, b"{}]}")


@refused(PARTS)
def gzipped_safetensors():
    return gzipped(struct.pack("<Q", 80 << 20) + b'{"x":[', b" {},", 20 << 20, b"{}]}")


@refused(PARTS)
def gzipped_pickle():
    return gzipped(b"\x80\x04]", b"\x8fa", 30 << 20, b".")


@refused(PARTS)
def gzipped_pickle_text():
    return gzipped(b"\x80\x04X" + struct.pack("<I", 200 << 20), b"x", 200 << 20, b".")


@refused(PARTS)
def gzipped_records():
    return gzipped(b"", RECORD, 5_000_000)


@refused(PARTS)
def gzipped_weights():
    program = ProgramDesc()
    program.blocks.add(idx=0, parent_idx=-1).vars.add(name="w", persistable=True).type.type = 7
    return zipped({"m.pdmodel": program.SerializeToString(), "m.pdiparams": gzipped(b"", RECORD, 5_000_000)})


@refused(PARTS)
def gzipped_lod():
    return gzipped(struct.pack("<IQQ", 0, 1, 128 << 20), b"\1" * 8, 16 << 20, RECORD[12:])


@refused(PARTS)
def gzipped_tar_headers():
    return gzipped(b"", tarfile.TarInfo("a").tobuf(), 200_000, bytes(1024))


@refused(PARTS)
def compressed_strings():
    npy.write_array_header_1_0(file := io.BytesIO(), {"descr": "|S2", "fortran_order": False, "shape": (4_900_000,)})
    return zipped({"a.npy": file.getvalue() + b"ab" * 4_900_000}, zipfile.ZIP_DEFLATED)


@refused("134,217,728")
def zip_directory():
    return sparse(b"PK\3\4", 2**31, struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, 2**31, 0, 0))


@refused("Memory usage limit")
def lzma_dictionary():
    data = bytearray(zipped({"w": RECORD}, zipfile.ZIP_LZMA))
    struct.pack_into("<I", data, data.index(b"\5\0\x5d") + 3, 2**31)
    return data


@refused("65,536")
def tar_header():
    info = tarfile.TarInfo("header")
    info.type, info.size = tarfile.XHDTYPE, 1 << 31
    return sparse(info.tobuf(), 1 << 32)


@refused("nested 3 deep")
def nested_archives():
    return zipped({"a": zipped({"b": zipped({"c": zipped({"w": RECORD})})})})


@refused("limit is 64")
def folders_in_a_path():
    return zipped({"a/" * 30_000 + "w": RECORD})


def error_of(source, lowered):
    patches = [mock.patch(f"paddleio.{name.replace('__', '.')}", value) for name, value in lowered.items()]
    try:
        for patch in patches:
            patch.start()
        with paddleio.open(source()) as model:
            return repr(model.program and model.program.ops)[:100]
    except Exception as error:
        return f"{'refused' if isinstance(error, paddleio.FormatError) else type(error)}: {error}"
    finally:
        mock.patch.stopall()


def main():
    import resource

    memory = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MOST_NEW_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        json.dump({name: error_of(source, lowered) for name, (source, _, lowered) in CASES.items()}, sys.stdout)


if __name__ == "__main__":
    main()
