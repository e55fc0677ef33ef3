"""Parameters and multiply-adds, beside what paddle.flops counts for each layer of Paddle's own networks."""

import json

import pytest
from real_programs import run_in

from paddleio._cli import main

EXPORT = """
    import json, sys, paddle
    from paddle import nn

    def small():
        return nn.Sequential(nn.Conv2D(3, 8, 4, 2), nn.Conv2D(8, 8, 3, dilation=2, groups=4), nn.Linear(27, 5))

    net = getattr(paddle.vision.models, sys.argv[1], small)()
    net.eval()
    paddle.jit.save(net, sys.argv[2], [paddle.static.InputSpec([None, 3, 64, 64])])
    paddle.flops(net, [1, 3, 64, 64])
    count = 0
    for layer in net.sublayers():
        if isinstance(layer, (nn.Conv2D, nn.Linear)):  # it counts a convolution's bias, and we count no bias
            each = layer.weight[0].size if isinstance(layer, nn.Conv2D) and layer.bias is not None else 0
            count += int(layer.total_ops) * each // (each + 1) if each else int(layer.total_ops)
    print(json.dumps([int(count), sum(int(each.size) for each in net.parameters())]))
"""


@pytest.mark.parametrize(
    ("environment", "network"), [("paddle2", "mobilenet_v3_small"), ("paddle3", "resnet18"), ("paddle3", "small")]
)
def test_the_cost_is_what_paddle_counts(tmp_path, capsys, environment, network):
    expected = json.loads(run_in(environment, EXPORT, network, tmp_path / "m").splitlines()[-1])
    assert main(["inspect", str(tmp_path), "--program", "--json"]) == 0
    cost = json.loads(capsys.readouterr().out)["cost"]
    assert [cost["multiply_adds"], cost["parameters"]] == expected
