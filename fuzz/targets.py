"""The Python targets: what each does with an input, and which modules guide the search."""

import importlib
import inspect
import io
import os
import pkgutil
import tempfile
import zlib
from collections.abc import Callable
from typing import NamedTuple

import mutators
from seeds import CUV_DTYPES, CUV_KINDS, unpacked

import paddleio
from paddleio import cuv
from paddleio._bytes.allowance import Allowance
from paddleio._bytes.archives.folder import ArchiveFolder
from paddleio._bytes.sniff import PROGRAMS, kind_of
from paddleio._bytes.sources import File
from paddleio._bytes.storage import MemoryStorage
from paddleio._formats import detect
from paddleio._formats.contents import ReadOptions
from paddleio._program import Program, read_program

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # whatever the shell says: these models are nobody's real ones

_CONVERSIONS = [("m.onnx", True), ("m.onnx", False), ("m.nb", True), ("m.pdmodel", True), ("m.pdmodel", False)]


def use(model):
    for name in model:
        model.info(name)
        model.tensor(name)
    model._contents.index.load(None, paddleio.VarType.FP64)
    return model.extras, model.nested(), model.structured_names, model.program and model.program.ops


def opened(data, **options):
    """The first of the packed files, in a folder in memory with the others."""
    files = {name: MemoryStorage(content, name) for name, content in unpacked(data).items()}
    name, first = next(iter(files.items()))
    folder = ArchiveFolder("", files, 0, Allowance(first)) if len(files) > 1 else None
    contents = detect.read(File(first, folder, name), None, ReadOptions(**options))
    contents.name = name
    return paddleio.Model(contents)


def files(data):
    use(opened(data))


def records(data):
    match data[0] % 4 if data else None:
        case 0:
            files(data[1:])
        case 1:
            paddleio.loads(data[1:])
        case 2:
            paddleio.read_selected_rows(io.BytesIO(data[1:]))
        case 3:
            list(paddleio.iter_tensors(io.BytesIO(data[1:])))


def program(data):
    if kind_of(storage := MemoryStorage(data, "program")) in PROGRAMS:
        return Program(read_program(storage)).ops


def eight_bit(data):
    if data:
        use(opened(data[1:], quantization_fold=data[0] % 8 or (None if data[0] else "auto")))


def cuv_archive(data):
    if data:
        dtype, kind = CUV_DTYPES[data[0] % 8], CUV_KINDS[data[0] // 8 % 4]
        cuv.load(data[1:], dtype, order="CF"[data[0] // 32 % 2], kind=kind)


def conversions(data):
    name, optimize = _CONVERSIONS[zlib.crc32(data) % len(_CONVERSIONS)]
    model = opened(data)
    if model.program:
        with tempfile.TemporaryDirectory() as folder:
            paddleio.convert(model, os.path.join(folder, name), optimize=optimize, durable=False)


class Target(NamedTuple):
    run: Callable
    modules: str  # a package stands for its modules too
    mutate: Callable | None = None
    runs: int = 1_000_000
    memory: int = 256 << 20  # that a run may add

    def functions(self):
        modules = [importlib.import_module(f"paddleio.{name}") for name in self.modules.split()]
        for package in modules.copy():
            inside = pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}.")
            modules += [importlib.import_module(each.name) for each in inside]
        for module in modules:
            owners = [module, *(each for each in vars(module).values() if inspect.isclass(each))]
            members = (member for owner in owners for member in vars(owner).values())
            yield from (each for each in members if inspect.isfunction(each) and each.__module__ == module.__name__)


def _within(package, modules):
    return " ".join(f"{package}.{module}" for module in modules.split())


_INFERENCE = "_formats.inference"
TARGETS = {
    "records": Target(records, "_tensor.records _tensor.stream " + _within(_INFERENCE, "undeclared record_index")),
    "vocab": Target(files, _within(_INFERENCE, "vocab declared")),
    "protobuf_program": Target(program, _within("_program.protobuf", "declarations reader")),
    "json_program": Target(
        program, "_program.pir.declarations _program.pir.reading", mutators.sometimes(mutators.json_document)
    ),
    "pickles": Target(files, "_tensor.nesting _formats.pickles"),
    "safetensors": Target(files, "_formats.safetensors _tensor.table_index"),
    "npz": Target(files, "_formats.npz _bytes.archives.members"),
    "pytorch": Target(files, "_formats.pytorch", memory=1 << 30),  # a stride of 0 may repeat a value to 256 MiB
    "shard_index": Target(files, _within("_formats.checkpoints", "shards parts")),
    "distcp": Target(files, "_formats.checkpoints.distcp _tensor.merged _tensor.tiles"),
    "lite": Target(
        files, _within("_formats.lite", "params scales") + " " + _within("_program.lite", "reader blocks flat_buffer")
    ),
    "lite_naive": Target(files, "_formats.lite.params _formats.lite.reader _program.lite.naive"),
    "eight_bit": Target(eight_bit, f"{_INFERENCE}.quant8"),
    "cuv_archive": Target(cuv_archive, _within("_formats.cuv", "fields reading")),
    "archives": Target(
        files,
        "_formats.archives _bytes.archives",
        mutators.with_tar_checksum,
        memory=5 << 29,  # LZMA may reserve a dictionary of 1 GiB
    ),
    "conversions": Target(conversions, "_ir.graph _ir.lowering.registry", mutators.model, runs=250_000, memory=1 << 30),
}
