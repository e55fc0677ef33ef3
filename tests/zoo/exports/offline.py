"""Importing the toolkits' networks and nothing else of them: no downloader, no trainer, no use of the network."""

import atexit
import importlib
import importlib.machinery
import importlib.util
import os
import shutil
import sys
import tempfile
import types
from pathlib import Path
from unittest.mock import MagicMock

TOOLKITS = Path(__file__).resolve().parents[3] / ".envs" / "zoo"

# What the toolkits import for downloads, data sets, training and drawing.
ABSENT = """aistudio_sdk cv2 einops filelock huggingface_hub imgaug jinja2 lap loguru matplotlib motmetrics
    mpl_toolkits numba pandas pkg_resources pycocotools regex requests safetensors scipy sentencepiece shapely
    sklearn soundfile terminaltables tokenizers typeguard visualdl paddleclas.ppcls.utils
    paddlenlp.generation.streamers paddlenlp.transformers.aistudio_utils paddlenlp.transformers.tokenizer_utils
    paddlenlp.utils.download paddlenlp.utils.downloader paddlenlp.utils.safetensors paddleseg.utils.download
    paddlespeech.s2t.utils.log paddlex.inference.utils.benchmark paddlex.utils.deps paddlex.utils.download
    ppdet.utils.download""".split()


class Placeholder(types.ModuleType):
    __version__ = "99"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        is_class = name[0].isupper() and not name.isupper()
        return type(name, (), {"__init__": lambda *_, **__: None}) if is_class else MagicMock()


class Placeholders:
    def find_spec(self, name, *_):
        absent = any(f"{name}.".startswith(f"{each}.") for each in ABSENT)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if absent else None

    def create_module(self, spec):
        return Placeholder(spec.name)

    def exec_module(self, module):
        pass


class MendedModules:
    """Imports a mended copy from a file, since Paddle reads the source of what it exports."""

    def __init__(self, mends):
        self._mends = mends

    def find_spec(self, name, *_):
        if name not in self._mends:
            return None
        source = TOOLKITS.joinpath(f"{name.replace('.', '/')}.py").read_text(encoding="utf-8")
        for old, new in self._mends[name].items():
            assert old in source, f"{name} lacks {old}"
            source = source.replace(old, new)
        copy = Path.home() / f"{name}.py"
        copy.write_text(source, encoding="utf-8")
        return importlib.util.spec_from_file_location(name, copy)


def _refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        raise PermissionError(f"an export must not use the network: {event}{arguments}")


def begin():
    sys.addaudithook(_refuse_connections)
    os.environ["HOME"] = tempfile.mkdtemp()  # the toolkits make their caches there on import
    atexit.register(shutil.rmtree, os.environ["HOME"])
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from mends import MENDS  # and with it Paddle, which gets its real dependencies

    sys.path.insert(0, str(TOOLKITS))
    sys.meta_path[:0] = [Placeholders(), MendedModules(MENDS)]


def module(name):
    """Without running the `__init__` of the packages above it, which would import the whole toolkit."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        package = ".".join(parts[:depth])
        if package not in sys.modules:
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [str(TOOLKITS.joinpath(*parts[:depth]))]
    return importlib.import_module(name)
