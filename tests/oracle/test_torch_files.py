"""Checkpoints from the installed PyTorch."""

import json
import struct
import zipfile

import pytest
from cases import digests
from real_programs import ROOT, run_in

import paddleio

# Large enough to be gathered in several pieces, with gaps both worth skipping and not.
RANDOM_VIEWS = """
import json, random, torch
from make_pytorch import digests

random.seed(0)
base, views = torch.randn(4_000_000, generator=torch.manual_seed(0)), {}
while len(views) < 60:
    shape = [random.choice([1, 2, 3, 17, 300]) for _ in range(random.randint(1, 4))]
    strides = [random.choice([0, 1, 2, 17, 300, 5100, 90_000, 1_500_000]) for _ in shape]
    reach = sum((dim - 1) * stride for dim, stride in zip(shape, strides))
    if reach < len(base) and torch.Size(shape).numel() < 100_000:
        views[str(len(views))] = base.as_strided(shape, strides, random.randrange(len(base) - reach))
torch.save(views, "views.pt")
torch.jit.script(torch.nn.Linear(2, 2)).save("script.pt")
print(json.dumps(dict(digests(views))))
"""


def run(script, folder):
    return run_in("paddle3", f"import sys; sys.path.append({str(ROOT / 'tests/oracle')!r})\n{script}", cwd=folder)


def as_json(arrays):
    return {name: list(digest) for name, digest in digests(arrays).items()}


@pytest.mark.filterwarnings("ignore:.*only dense tensors")
def test_the_fixtures_made_anew(tmp_path):
    run("import make_pytorch, pathlib; make_pytorch.main(pathlib.Path())", tmp_path)
    for name, expected in json.loads((tmp_path / "expected.json").read_text()).items():
        assert as_json(paddleio.load(tmp_path / name)) == expected


def test_past_4_gib_and_from_afar(tmp_path, server):
    """Without its values the file is a hole, and takes no room."""
    script = """import torch
sizes = [5 << 30, *[1 << 20] * 50]
with torch.serialization.skip_data():
    torch.save({str(n): torch.empty(size, dtype=torch.uint8) for n, size in enumerate(sizes)}, "big.pt")
"""
    run(script, tmp_path)
    with open(tmp_path / "big.pt", "r+b") as file, zipfile.ZipFile(file) as archive:
        for key in (0, 50):
            file.seek(archive.getinfo(f"big/data/{key}").header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            file.write(bytes([key + 1]))
    with paddleio.open(f"{server.url}/big.pt") as model:
        assert [model.read(key, shape=[2]).tolist() for key in ("0", "50")] == [[1, 0], [51, 0]]
    assert server.requests < 15


def test_random_views_and_torchscript(tmp_path):
    expected = json.loads(run(RANDOM_VIEWS, tmp_path))
    with paddleio.open(tmp_path / "views.pt") as model:
        assert as_json(model) == as_json(paddleio.load(tmp_path / "views.pt")) == expected
    with pytest.raises(paddleio.UnsupportedError, match="TorchScript"):
        paddleio.open(tmp_path / "script.pt")
