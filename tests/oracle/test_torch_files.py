"""Checkpoints from the installed PyTorch."""

import json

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


def test_random_views_and_torchscript(tmp_path):
    expected = json.loads(run(RANDOM_VIEWS, tmp_path))
    with paddleio.open(tmp_path / "views.pt") as model:
        assert as_json(model) == as_json(paddleio.load(tmp_path / "views.pt")) == expected
    with pytest.raises(paddleio.UnsupportedError, match="TorchScript"):
        paddleio.open(tmp_path / "script.pt")
