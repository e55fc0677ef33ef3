"""Our safetensors files in the readers of PaddleNLP and transformers."""

from real_programs import ROOT, run_in

# Importing PaddleNLP takes dozens of other packages, so its reader and its loader are taken from their files.
PADDLENLP = """
    import ast, contextlib, importlib.util, os, pathlib, runpy, sys, typing
    sys.path.insert(0, sys.argv[1])
    import ml_dtypes, numpy as np, paddle, paddleio, safetensors.numpy

    package = pathlib.Path(importlib.util.find_spec("paddlenlp").origin).parent
    reader = runpy.run_path(package / "utils/safetensors.py")
    source = ast.parse((package / "transformers/model_utils.py").read_text())
    source.body = [node for node in source.body if getattr(node, "name", None) == "load_state_dict"]
    names = {"os": os, "Union": typing.Union, "paddle": paddle, "device_guard": contextlib.nullcontext}
    names |= {"safe_open": reader["fast_safe_open"], "is_safetensors_available": lambda: True}
    exec(compile(source, "model_utils.py", "exec"), names)

    def check(path, expected):
        found = names["load_state_dict"](path)
        assert {name: (tensor.dtype, tensor.tolist()) for name, tensor in found.items()} == {
            name: (tensor.dtype, tensor.tolist()) for name, tensor in expected.items()
        }, path

    for count in (3, 4):
        state = {name: paddle.arange(count).astype(name) for name in ("int8", "float16", "float32", "int64")}
        paddleio.save("direct.safetensors", state)
        check("direct.safetensors", state)
        paddle.save(state, "m.pdparams")
        paddleio.convert("m.pdparams", "converted.safetensors")
        check("converted.safetensors", state)
    paddleio.convert("m.pdparams", "s.safetensors", max_shard_size=32)
    check("s-00002-of-00002.safetensors", {"int64": state["int64"]})

    state = {"w": paddle.to_tensor([1.5, -2.0]).astype("bfloat16")}
    safetensors.numpy.save_file({"w": state["w"].numpy()}, "theirs.safetensors", {"format": "np"})
    paddleio.convert("theirs.safetensors", "ours.safetensors")
    check("ours.safetensors", state)
    print("equal")
"""
TRANSFORMERS = """
    import os, sys
    sys.path.insert(0, sys.argv[1])
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    import paddleio, torch, transformers

    config = transformers.BertConfig(
        vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=6
    )
    model = transformers.BertModel(config)
    model.save_pretrained("theirs")
    linear = [f"{name}.weight" for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    paddleio.convert("theirs/model.safetensors", "m.pdparams", layout="paddle", transpose=linear)

    paddleio.convert("theirs/model.safetensors", "wide/model.safetensors", dtype="float64")
    paddleio.convert("m.pdparams", "back/model.safetensors", layout="torch", transpose=linear)
    paddleio.convert("theirs/model.safetensors", "shards/model.safetensors", max_shard_size=2000)
    paddleio.convert("shards", "joined/model.safetensors")
    paddleio.save("direct/model.safetensors", model.state_dict())
    for folder in ("wide", "back", "shards", "joined", "direct"):
        config.save_pretrained(folder)
        found = transformers.BertModel.from_pretrained(folder).float().state_dict()
        assert [name for name, tensor in model.state_dict().items() if not torch.equal(found[name], tensor)] == []
    print("equal")
"""


def test_paddlenlp(tmp_path):
    assert "equal" in run_in("paddle3", PADDLENLP, ROOT, cwd=tmp_path)


def test_transformers(tmp_path):
    assert "equal" in run_in("paddle3", TRANSFORMERS, ROOT, cwd=tmp_path)
