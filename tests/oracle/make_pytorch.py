"""Writes tests/data/pytorch with PyTorch, from seeded values: python make_pytorch.py FOLDER

The answers in expected.json are what torch.load gives.
"""

import argparse
import hashlib
import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import nn

DTYPES = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 uint8 uint16 uint32 uint64
bool complex64 complex128""".split()


def of_each_dtype(names):
    def values(dtype):
        drawn = torch.randn(2, 3, dtype=torch.complex128 if dtype.is_complex else torch.float64)
        return drawn > 0 if dtype is torch.bool else (drawn if dtype.is_signed else drawn.abs()).mul(40).to(dtype)

    return {name: values(getattr(torch, name)) for name in names}


def views():
    base, waves, marked = torch.randn(4, 5, 6), torch.randn(3, dtype=torch.complex64), torch.randn(2)
    marked.origin = "an attribute"
    return {
        "whole": base,
        "tied": base.detach(),
        "row": base[2],
        "element": base[1, 2, 3],
        "transposed": base[1].T,
        "permuted": base.permute(2, 0, 1),
        "stepped": base[1:, ::2, 1::3],
        "expanded": base[0, 0].expand(2, 3, 6),
        "diagonal": base[3].diagonal(),
        "overlapping": base[0, 0].unfold(0, 3, 1),
        "channels_last": torch.randn(2, 3, 2, 2).to(memory_format=torch.channels_last),
        "empty": torch.zeros(0, 3),
        "empty_view": base[4:],
        "conjugate": waves.conj(),
        "negative": waves.clone().conj().imag,
        "parameter": nn.Parameter(torch.randn(3)),
        "marked": marked,
    }


def network():
    net = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 5, bias=False))
    net[4].weight = net[0].weight
    net.register_buffer("unsaved", torch.ones(2), persistent=False)
    return net


def training():
    net = network()
    optimiser = torch.optim.Adam(net.parameters())
    net(torch.arange(3)).square().sum().backward()
    optimiser.step()
    plain = {"epoch": 3, "size": torch.Size([2, 3]), "pair": ("name", torch.randn(2)), "bits": np.arange(3, dtype="u2")}
    return {"model": net.state_dict(), "optimizer": optimiser.state_dict(), "args": argparse.Namespace(lr=1), **plain}


def unread():
    quantised = torch.quantize_per_tensor(torch.randn(4), 0.1, 0, torch.qint32)
    others = {"sparse": torch.eye(2).to_sparse(), "meta": torch.empty(2, device="meta"), "quantised": quantised}
    return {"dense": torch.randn(2), "fnuz": torch.ones(2).to(torch.float8_e4m3fnuz), **others}


def save_as_big_endian(tensors, path):
    for tensor in tensors.values():
        tensor.untyped_storage().byteswap(tensor.dtype)
    with mock.patch("sys.byteorder", "big"):
        torch.save(tensors, path)


def save_without_checksums(value, path):
    torch.serialization.set_crc32_options(False)
    torch.save(value, path)
    torch.serialization.set_crc32_options(True)


def save_shards(state, folder):
    folder.mkdir(exist_ok=True)
    files = {name: f"pytorch_model-0000{1 + number % 2}-of-00002.bin" for number, name in enumerate(state)}
    for number, file in enumerate(dict.fromkeys(files.values())):
        shard = {name: state[name] for name in state if files[name] == file}
        torch.save(shard, folder / file, _use_new_zipfile_serialization=not number)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))


def digests(value, name=None):
    if isinstance(value, nn.Module):
        value = value.state_dict()
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from digests(item, str(key) if name is None else f"{name}.{key}")
    elif isinstance(value, torch.Tensor | np.ndarray):
        value = torch.as_tensor(value).detach()
        dtype = str(value.dtype).removeprefix("torch.")
        if dtype in DTYPES and value.layout is torch.strided and not value.is_meta:
            data = bytes(torch.empty(value.shape, dtype=value.dtype).copy_(value).untyped_storage())
            yield name or "0", [dtype, list(value.shape), hashlib.sha256(data).hexdigest()[:16]]


def main(folder):
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    typed = [name for name in DTYPES if not name.startswith(("float8", "uint"))]  # the old format loads no others
    both = {"views": views(), "training": training(), "module": network()}
    for name, value in (both | {"dtypes": of_each_dtype(DTYPES), "unread": unread(), "tensor": torch.randn(2)}).items():
        torch.save(value, folder / f"{name}.pt")
    with mock.patch("torch.serialization.get_source_lines_and_file", return_value=(["pass"], 0, "net.py")):
        for name, value in (both | {"dtypes": of_each_dtype(typed)}).items():
            torch.save(value, folder / f"{name}_legacy.pth", _use_new_zipfile_serialization=False)
    torch.save(views(), folder / "protocol4.pt", pickle_protocol=4)
    save_as_big_endian(of_each_dtype(typed) | {"transposed": torch.randn(2, 3).T}, folder / "big_endian.pt")
    save_without_checksums(network().state_dict(), folder / "no_checksums.pt")
    save_shards(network().state_dict(), folder / "shards")
    expected = {}
    for path in sorted(path for path in folder.iterdir() if path.name != "expected.json"):
        files = sorted(path.glob("*.bin")) if path.is_dir() else [path]
        expected[path.name] = dict(pair for file in files for pair in digests(torch.load(file, weights_only=False)))
    lines = (f"{json.dumps(name)}: {json.dumps(tensors)}" for name, tensors in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
