"""Paddle loads the checkpoints that we write, and we load those that it writes."""

import json

import ml_dtypes
import numpy as np
import pytest
from real_programs import run_in

import paddleio

ENVIRONMENTS = ["paddle2", "paddle3"]

WRITE = """
    import argparse, json, numpy as np, paddle
    paddle.seed(1)
    net = paddle.nn.Sequential(paddle.nn.Linear(30, 40), paddle.nn.BatchNorm1D(40))
    adam = paddle.optimizer.Adam(paddle.optimizer.lr.StepDecay(0.1, 2), parameters=net.parameters())
    net(paddle.randn([5, 30])).sum().backward()
    adam.step()
    for protocol in (2, 3, 4):
        paddle.save(net.state_dict(), f"flat{protocol}.pdparams", protocol=protocol)
        whole = {"net": net.state_dict(), "epoch": 3, "args": argparse.Namespace(rate=0.1)}
        paddle.save(whole, f"nested{protocol}.pdparams", protocol=protocol)
    paddle.save(adam.state_dict(), "adam.pdopt")
    paddle.distributed.save_state_dict(net.state_dict(), "distributed")
    np.savez("values.npz", **{key: value.numpy() for key, value in net.state_dict().items()})
    print(json.dumps({value.name: key for key, value in net.state_dict().items()}))
"""

READ = """
    import json, numpy as np, paddle

    def same(ours, theirs):
        assert type(ours) is type(theirs) or isinstance(theirs, dict), (ours, theirs)
        if isinstance(theirs, dict):
            assert list(ours) == list(theirs)
            for key in theirs:
                same(ours[key], theirs[key])
        elif isinstance(theirs, paddle.Tensor):
            assert (ours.name, ours.dtype) == (theirs.name, theirs.dtype)
            assert np.array_equal(ours.numpy(), theirs.numpy())
        else:
            assert ours == theirs

    for name in ("flat4.pdparams", "adam.pdopt"):
        same(paddle.load("copy_" + name), paddle.load(name))
    nested = paddle.load("nested4.pdparams")
    del nested["args"]
    same(paddle.load("copy_nested4.pdparams"), nested)

    flat = paddle.load("flat4.pdparams")
    shards = json.load(open("sharded.pdparams.index.json"))["weight_map"]
    assert len(set(shards.values())) == 2
    same({key: paddle.load(shard)[key] for key, shard in shards.items()}, flat)

    own = paddle.load("own.pdparams")
    assert own["low"].dtype == paddle.bfloat16 and own["low"].astype("float32").tolist() == [1.5, -2]
    assert own["more"][0].tolist() == [[0, 3], [1, 4], [2, 5]] and own["more"][1] == "text"
    assert own["gain"].shape == [] and own["empty"].shape == [0, 2] and own["mask"].tolist() == [True]
    assert type(own["best"]) is np.float32 and own["best"] == 0.5 and own["seen"] == {1, 2}
    assert paddle.load("streamed.pdparams")["b"].tolist() == [0, 1]
"""


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_both_ways(environment, tmp_path):
    names = json.loads(run_in(environment, WRITE, cwd=tmp_path).splitlines()[-1])
    with np.load(tmp_path / "values.npz") as stored:
        values = dict(stored)
    np.testing.assert_equal(paddleio.load(tmp_path / "distributed"), values)
    for protocol in (2, 3, 4):
        with paddleio.open(tmp_path / f"flat{protocol}.pdparams") as model:
            np.testing.assert_equal(dict(model), values)
            assert model.structured_names == names
        with paddleio.open(tmp_path / f"nested{protocol}.pdparams") as model:
            np.testing.assert_equal(model.nested()["net"], values)
            assert model.extras["epoch"] == 3

    for name in ("flat4.pdparams", "adam.pdopt"):
        paddleio.save(tmp_path / f"copy_{name}", paddleio.open(tmp_path / name))
    with pytest.warns(paddleio.PaddleIOWarning, match="argparse.Namespace"):
        paddleio.save(tmp_path / "copy_nested4.pdparams", paddleio.open(tmp_path / "nested4.pdparams"))
    paddleio.save(tmp_path / "sharded.pdparams", paddleio.open(tmp_path / "flat4.pdparams"), max_shard_size=4800)
    own = {
        "low": np.array([1.5, -2], ml_dtypes.bfloat16),
        "more": [np.arange(6).reshape(2, 3).T, "text"],
        "gain": np.array(2.0),
        "empty": np.zeros((0, 2), np.float32),
        "mask": np.array([True]),
        "best": np.float32(0.5),
        "seen": {1, 2},
    }
    paddleio.save(tmp_path / "own.pdparams", own)
    paddleio.save(tmp_path / "streamed.pdparams", ((name, np.arange(2)) for name in "ab"))
    run_in(environment, READ, cwd=tmp_path)


RANK = """
import paddle, paddle.distributed as dist
dist.init_parallel_env()
begin, end = [(0, 7), (7, 12)][dist.get_rank()]
for folder, options in {"plain": {}, "safe": {"safetensors": True}, "replicas": {"save_replicas": True}}.items():
    part = paddle.arange(begin, end, dtype="float32")
    flat = dist.ShardedWeight("w", part, (3, 4), (3, 4), (0, 0), is_flattened=True, flattened_range=slice(begin, end))
    dist.save_state_dict({"w": flat, "same": paddle.ones([2], "int64")}, folder, **options)
"""


def test_flattened_pieces_of_two_ranks(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    launch = """
        import os, socket, subprocess, sys
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        addresses = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
        for probe in probes:
            probe.close()
        shared = dict(os.environ, PADDLE_DISTRI_BACKEND="gloo", PADDLE_TRAINERS_NUM="2", GLOO_SOCKET_IFNAME="lo")
        shared["PADDLE_TRAINER_ENDPOINTS"] = ",".join(addresses)
        ranks = [
            subprocess.Popen(
                [sys.executable, "rank.py"], env=dict(shared, PADDLE_TRAINER_ID=str(rank), PADDLE_CURRENT_ENDPOINT=own)
            )
            for rank, own in enumerate(addresses)
        ]
        try:
            assert [rank.wait(90) for rank in ranks] == [0, 0]
        finally:
            for rank in ranks:
                rank.kill()
    """
    run_in("paddle3", launch, cwd=tmp_path)
    for folder in ("plain", "safe", "replicas"):
        np.testing.assert_equal(paddleio.load(tmp_path / folder), {"w": np.arange(12).reshape(3, 4), "same": [1, 1]})


def test_tensor_above_4_gib(tmp_path):
    path = tmp_path / "large.pdparams"
    rows = np.broadcast_to(np.arange(1025, dtype=np.int32)[:, None], (1025, 1 << 20))
    try:
        paddleio.save(path, {"rows": rows, "after": np.arange(3)}, durable=False)
        with paddleio.open(path) as model:
            assert model["rows"][1024, -1] == 1024 and model["after"].tolist() == [0, 1, 2]
        script = """
            import paddle
            state = paddle.load("large.pdparams", return_numpy=True)
            print(state["rows"].shape, state["rows"][1024, -1], state["after"])
        """
        assert run_in("paddle3", script, cwd=tmp_path).splitlines()[-1] == "(1025, 1048576) 1024 [0 1 2]"
    finally:
        path.unlink(missing_ok=True)
