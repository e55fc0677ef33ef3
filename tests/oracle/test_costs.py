"""Parameters and multiply-adds, beside what paddle.flops counts for Paddle's own networks."""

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
    # It also counts norms, pools and a convolution's bias, which we do not.
    others = {type(each): lambda *_: None for each in net.sublayers() if not isinstance(each, (nn.Conv2D, nn.Linear))}
    biases = []
    for layer in net.sublayers():
        if isinstance(layer, nn.Conv2D) and layer.bias is not None:
            layer.register_forward_post_hook(lambda layer, x, y: biases.append(int(y.size)))
    count = paddle.flops(net, [1, 3, 64, 64], custom_ops=others) - sum(biases)
    print(json.dumps([int(count), sum(int(each.size) for each in net.parameters())]))
"""


@pytest.mark.parametrize("network", ["mobilenet_v3_small", "resnet18", "small"])
def test_the_cost_is_what_paddle_counts(tmp_path, capsys, network):
    expected = json.loads(run_in("paddle2", EXPORT, network, tmp_path / "m").splitlines()[-1])
    assert main(["inspect", str(tmp_path), "--program", "--json"]) == 0
    cost = json.loads(capsys.readouterr().out)["cost"]
    assert [cost["multiply_adds"], cost["parameters"]] == expected
