"""One network, built in Paddle and in PyTorch, gives equal outputs from converted weights."""

import numpy as np
import pytest
from real_programs import run_in

import paddleio
from paddleio._cli import main

# The Linear weights are square, so that a missing transpose shows in the outputs and not as a wrong shape.
NETWORKS = """
import numpy as np, paddle, torch
from safetensors.torch import load_file, save_file

class PaddleNet(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        nn = paddle.nn
        self.embed, self.fc, self.norm = nn.Embedding(8, 8), nn.Linear(8, 8), nn.LayerNorm(8)
        self.conv, self.up, self.bn = nn.Conv2D(2, 2, 3, padding=1), nn.Conv2DTranspose(2, 2, 1), nn.BatchNorm2D(2)
        self.lstm, self.gru = nn.LSTM(8, 4, num_layers=2, direction="bidirect"), nn.GRU(8, 8)
        self.twin = nn.Linear(8, 8)
        self.twin.weight = self.fc.weight
        self.head = nn.Linear(8, 8, bias_attr=False)
        self.head.weight = self.embed.weight

    def forward(self, ids, image):
        x = self.fc(self.embed(ids)) + self.bn(self.up(self.conv(image))).mean(1)
        x = self.twin(self.norm(self.gru(self.lstm(x)[0])[0]))
        return paddle.matmul(x, self.head.weight, transpose_y=True)

class TorchNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.embed, self.fc, self.norm = nn.Embedding(8, 8), nn.Linear(8, 8), nn.LayerNorm(8)
        self.conv, self.up, self.bn = nn.Conv2d(2, 2, 3, padding=1), nn.ConvTranspose2d(2, 2, 1), nn.BatchNorm2d(2)
        self.lstm, self.gru = nn.LSTM(8, 4, 2, batch_first=True, bidirectional=True), nn.GRU(8, 8, batch_first=True)
        self.twin = nn.Linear(8, 8)
        self.twin.weight = self.fc.weight
        self.head = nn.Linear(8, 8, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids, image):
        x = self.fc(self.embed(ids)) + self.bn(self.up(self.conv(image))).mean(1)
        return self.head(self.twin(self.norm(self.gru(self.lstm(x)[0])[0])))

random = np.random.default_rng(0)
inputs = random.integers(0, 8, (2, 5)), random.standard_normal((2, 2, 5, 8), "float32")
paddle_net, torch_net = PaddleNet(), TorchNet().eval()
paddle_net.eval()
run_paddle = lambda: paddle_net(*map(paddle.to_tensor, inputs)).numpy()
run_torch = lambda: torch_net(*map(torch.from_numpy, inputs)).detach().numpy()
"""

WRITE = """
for weight in paddle_net.parameters():
    if weight.dtype == paddle.float32:
        weight.set_value(random.uniform(-0.5, 0.5, weight.shape).astype("float32"))
paddle_net.bn._variance.set_value(np.array([0.5, 2], "float32"))
for name, weight in torch_net.state_dict().items():
    low, high = (0.5, 2) if name.endswith("running_var") else (-0.5, 0.5)
    weight.copy_(torch.tensor(random.uniform(low, high, weight.shape)))
np.savez("expected", paddle=run_paddle(), torch=run_torch())
save_file({name: weight.clone() for name, weight in torch_net.state_dict().items()}, "torch.safetensors")
paddle.save(paddle_net.state_dict(), "net.pdparams")
specs = [paddle.static.InputSpec([2, 5], "int64"), paddle.static.InputSpec([2, 2, 5, 8], "float32")]
paddle.jit.save(paddle.jit.to_static(paddle_net, input_spec=specs, full_graph=True), "model/net")
"""

READ = """
outputs = {}
for name in ("checkpoint", "model"):
    torch_net = TorchNet().eval()
    torch_net.load_state_dict(load_file(f"{name}.safetensors"), strict=True)
    outputs[name] = run_torch()
for name in ("table", "pattern"):
    paddle_net = PaddleNet()
    paddle_net.eval()
    assert paddle_net.set_state_dict(paddle.load(f"{name}.pdparams")) == ([], [])
    outputs[name] = run_paddle()
np.savez("found", **outputs)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    (folder / "network.py").write_text(NETWORKS + WRITE)  # to_static reads the source
    run_in("paddle3", "import network", cwd=folder)
    checkpoint, from_torch = folder / "net.pdparams", folder / "torch.safetensors"
    paddleio.convert(checkpoint, folder / "checkpoint.safetensors", layout="torch")
    paddleio.convert(
        folder / "model", folder / "model.safetensors", layout="torch", names="training", names_from=checkpoint
    )
    paddleio.convert(from_torch, folder / "table.pdparams", layout="paddle", names_from=checkpoint)
    paddleio.convert(from_torch, folder / "pattern.pdparams", layout="paddle", transpose=["fc.*", "twin.*"])
    run_in("paddle3", NETWORKS + READ, cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("route", "origin"), [("checkpoint", "paddle"), ("model", "paddle"), ("table", "torch"), ("pattern", "torch")]
)
def test_outputs_are_equal(folder, route, origin):
    with np.load(folder / "found.npz") as found, np.load(folder / "expected.npz") as expected:
        assert np.abs(expected["paddle"] - expected["torch"]).max() > 0.1
        np.testing.assert_allclose(found[route], expected[origin], atol=1e-5)


def test_an_export_equals_its_checkpoint(folder):
    assert main(["diff", str(folder / "model"), str(folder / "net.pdparams"), "--names", "training"]) == 0
