"""Tensors of PyTorch and Paddle, in and out. The CUDA cases need a GPU and CUDA builds in the environment."""

import pytest
from real_programs import ROOT, run_in

TORCH = """
    import sys
    sys.path.insert(0, sys.argv[1])
    import paddleio, torch
    device = sys.argv[2]
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(print("no GPU"))
    names = "bool int8 uint8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 float8_e4m3fn float8_e5m2"
    base = torch.arange(12.0).reshape(3, 4)
    tensors = {name: base.to(getattr(torch, name)).to(device).t() for name in names.split()}
    tensors |= {"parameter": torch.nn.Parameter(base.to(device)), "scalar": torch.tensor(2, dtype=torch.bfloat16)}
    tensors |= {"empty": torch.empty(0, 3), "conjugate": (base * 1j).conj()}
    paddleio.save("weights/", tensors)
    loaded = paddleio.load("weights", framework="torch", device=device)
    for name, tensor in tensors.items():
        assert (loaded[name].dtype, loaded[name].device.type) == (tensor.dtype, device), name
        assert loaded[name].tolist() == tensor.tolist(), name
    elsewhere = paddleio.load("weights", framework="torch", device="meta", dtype="float16")
    assert (elsewhere["float32"].dtype, elsewhere["float32"].shape) == (torch.float16, (4, 3))
    assert elsewhere["int8"].is_meta
    if not torch.accelerator.is_available():
        try:
            paddleio.load("weights", framework="torch", device=0)
        except RuntimeError:
            pass
        else:
            sys.exit("device=0 gave tensors, though there is no accelerator")
    paddleio.save("wide.npz", {"w": torch.tensor([7e4])})
    paddleio.save("rows/", {"w": paddleio.SelectedRows([1], 4, [[2.0]])})
    for source, where in (("wide.npz", device), ("wide.npz", "meta"), ("rows", device)):
        try:
            paddleio.load(source, framework="torch", device=where, dtype="float16")
        except paddleio.UnsupportedError as error:
            assert error.tensor == "w"
        else:
            sys.exit(f"{source} was loaded")
    print("equal")
"""
PADDLE = """
    import sys
    sys.path.insert(0, sys.argv[1])
    import paddleio, paddle
    base = paddle.arange(6, dtype="float32").reshape([2, 3])
    for name in "int64 float16 bfloat16 float32 float8_e4m3fn".split():
        tensor = base.astype(name)
        paddle.save(tensor, "theirs", use_binary_format=True)
        assert paddleio.dumps(tensor) == open("theirs", "rb").read(), name
    layer = paddle.nn.Linear(2, 3)
    paddleio.save("layer.pdparams", layer.state_dict())
    assert paddle.equal_all(paddle.load("layer.pdparams")["weight"], layer.weight)

    halves = base.astype("bfloat16")
    assert paddleio.cast(halves, "float32").tolist() == base.tolist()
    static, expected = halves.value().get_tensor(), paddleio.dumps(halves)
    paddle.enable_static()
    assert paddleio.dumps(static) == expected
    ragged = paddle.base.create_lod_tensor(paddleio.cast(halves, "float32"), [[1, 1]], paddle.CPUPlace())
    assert paddleio.loads(paddleio.dumps(ragged)).lod == ((0, 1, 2),)
    print("equal")
"""


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_pytorch_tensors(tmp_path, device):
    output = run_in("paddle3", TORCH, ROOT, device, cwd=tmp_path)
    if "no GPU" in output:
        pytest.skip("there is no GPU")
    assert "equal" in output


def test_paddle_tensors(tmp_path):
    assert "equal" in run_in("paddle3", PADDLE, ROOT, cwd=tmp_path)
