"""Every kind of save, and the steps at which one can be stopped."""

import contextlib
import errno
import functools
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
from cases import DATA

import paddleio

CONVNET, OTHER, JSON = (DATA / "paddle" / name for name in ("v2_convnet", "v1_convnet_separate", "v3_json_version1"))
_STEPS = "open close mkdir rmdir replace unlink link symlink".split()


def saving(name, value, count=3, container=dict, **options):
    tensors = [(f"sub/w{i}" if i == 1 else f"w{i}", np.full(4, value, "f4")) for i in reversed(range(count))]
    return lambda folder: paddleio.save(f"{folder}/{name}", container(tensors), durable=False, **options)


def converting(source, name, config=None, **options):
    def convert(folder):
        with paddleio.open(source) as model:
            model._contents.config = lambda: config
            paddleio.convert(model, f"{folder}/{name}", durable=False, **options)

    return convert


def with_external_data(convert):
    def patched(folder):
        with (
            mock.patch("paddleio._onnx.exporting.MAX_FILE_BYTES", 0),
            mock.patch("paddleio._onnx.messages.INLINE_BYTES", 100),
        ):
            convert(folder)
        assert (folder / "m.onnx.data").stat().st_size

    return patched


def on_dask(source):
    def convert(folder):
        import dask

        with dask.config.set(scheduler="sync"):
            paddleio.dask.convert(source, f"{folder}/m.safetensors", max_shard_size=2000, durable=False)

    return convert


def nothing(folder):
    pass


OLD, NEW = b"name: old\n", b"name: new\n"
# What writes the old files, and what replaces them.
SAVES = {
    **{name: (saving(name, 1), saving(name, 2)) for name in ("m.pdiparams", "m.pdparams", "m.safetensors", "m.npz")},
    "iterator": (saving("m.pdiparams", 1), saving("m.pdiparams", 2, container=iter)),
    "record": tuple(functools.partial(lambda x, folder: paddleio.write_tensor(folder / "t", x), x) for x in np.eye(2)),
    "cuv": tuple(functools.partial(lambda x, folder: paddleio.cuv.save(folder / "t", x), x) for x in np.eye(2)),
    "folder": (saving("", 1, 2), saving("", 2)),
    "new folder": (nothing, saving("deep/er/", 2)),
    "shards": (saving("m.pdparams", 1, max_shard_size=16), saving("m.pdparams", 2, max_shard_size=16)),
    "fewer shards": (saving("m.pdparams", 1, max_shard_size=16), saving("m.pdparams", 2, max_shard_size=32)),
    "shards over whole": (saving("m.safetensors", 1), saving("m.safetensors", 2, container=iter, max_shard_size=32)),
    "whole over shards": (saving("m.safetensors", 1, max_shard_size=32), saving("m.safetensors", 2)),
    "dask": (on_dask(JSON), on_dask(CONVNET)),
    "model": (converting(CONVNET, "m.pdmodel", OLD), converting(OTHER, "m.pdmodel", NEW)),
    "new model": (nothing, converting(JSON, "m.json", NEW)),
    "separate model": (converting(JSON, "", optimize=True), converting(DATA / "paddle/v2_no_params", "")),
    "nb": (converting(CONVNET, "m.nb", OLD), converting(JSON, "m.nb", NEW)),
    "onnx": (
        with_external_data(converting(OTHER, "m.onnx", OLD)),
        with_external_data(converting(CONVNET, "m.onnx", NEW)),
    ),
}


def visible(folder):
    """What a program that knows nothing of paddleio finds there."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: path.read_bytes() for name, path in paths.items() if ".paddleio-" not in name and path.is_file()}


def litter(folder):
    return [path for path in folder.rglob("*") if path.name.startswith(".paddleio-") or path.is_symlink()]


@contextlib.contextmanager
def before_each_step(action, *, links=True):
    """Calls `action` before each call that changes the file system."""
    acting = []

    def preceded(name, call):
        def step(*arguments, **options):
            if not acting:
                if not links and name in ("link", "symlink"):
                    raise OSError(errno.EPERM, "this file system has no links")
                acting.append(name)
                try:
                    action(name)
                finally:
                    acting.pop()
            return call(*arguments, **options)

        return step

    with mock.patch.multiple(os, **{name: preceded(name, getattr(os, name)) for name in _STEPS}):
        yield


def states_when_killed(save, folder, copies, *, links=True):
    """A copy of the folder as a kill would leave it at each step of the save."""
    states = []

    def copy(step):
        if step not in ("open", "close"):
            states.append(Path(shutil.copytree(folder, copies / str(len(states)), symlinks=True)))

    with before_each_step(copy, links=links):
        save(folder)
    return states
