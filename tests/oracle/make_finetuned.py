"""Writes tests/data/finetuned/v2 or v3 with Paddle 2.6 or 3.3: python make_finetuned.py FOLDER

A network is published, and then fine-tuned in several ways. answers.npz has the inputs, and what each result gives.
"""

import copy
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.utils import unique_name

RANDOM = np.random.default_rng(0)
IDS, IMAGE = RANDOM.integers(0, 8, (4, 5)), RANDOM.standard_normal((4, 2, 5, 8), "float32")
LABELS = np.array([[0], [1], [2], [1]])
SPECS = [InputSpec([None, 5], "int64", "ids"), InputSpec([None, 2, 5, 8], "float32", "image")]
IMAGE_SPEC = SPECS[1:]


class Net(nn.Layer):
    """All matrices but the heads are square, so only the outputs show one that is in the wrong place or layout."""

    def __init__(self, order=("first", "second")):
        super().__init__()
        self.embed, self.conv, self.bn = nn.Embedding(8, 8), nn.Conv2D(2, 2, 3, padding=1), nn.BatchNorm2D(2)
        for name in order:
            self.add_sublayer(name, nn.Linear(8, 8))
        self.gru, self.head, self.aux = nn.GRU(8, 8), nn.Linear(8, 3), nn.Linear(8, 3)
        self.mix = self.create_parameter([8, 8])
        self.register_buffer("shift", paddle.to_tensor(np.zeros(3, "float32")))
        self.register_buffer("ramp", paddle.to_tensor(np.arange(8, dtype="float32") / 8), persistable=False)

    def forward(self, ids, image):
        x = self.embed(ids) + self.bn(self.conv(image)).mean(1) + self.ramp
        x = self.gru(self.second(paddle.tanh(self.first(x))) @ self.mix)[0].mean(1)
        return self.head(x) + self.shift + (self.aux(x) if self.training else 0)


class Branches(nn.Layer):
    def __init__(self):
        super().__init__()
        self.wide, self.narrow, self.bn = nn.Conv2D(2, 2, 3, padding=1), nn.Conv2D(2, 2, 1), nn.BatchNorm2D(2)
        self.last = nn.Conv2D(2, 3, 1)

    def forward(self, image):
        return self.last(self.bn(self.wide(image) + self.narrow(image)))


class Wrapper(nn.Layer):
    def __init__(self, **parts):
        super().__init__()
        for name, part in parts.items():
            self.add_sublayer(name, part)

    def forward(self, ids, image):
        return self.net(ids, image)


def fresh(make, *arguments, state=None):
    """With the internal names that a new process would give."""
    with unique_name.guard():
        net = make(*arguments)
    if state:
        net.set_state_dict(state)
    return net


def answer(net):
    net.eval()
    return net(paddle.to_tensor(IDS), paddle.to_tensor(IMAGE)).numpy()


def export(net, path, specs=SPECS):
    net.eval()
    paddle.jit.save(paddle.jit.to_static(net, input_spec=specs, full_graph=True), f"{path}/inference")


def tune(net, steps=4):
    net.train()
    optimiser = paddle.optimizer.Adam(0.02, parameters=net.parameters())
    for _ in range(steps):
        scores = net(paddle.to_tensor(IDS), paddle.to_tensor(IMAGE))
        nn.functional.cross_entropy(scores, paddle.to_tensor(LABELS)).backward()
        optimiser.step()
        optimiser.clear_grad()
    net.shift.set_value(RANDOM.standard_normal(3, "float32"))
    return optimiser


def fine_tuned(folder):
    net = fresh(Net)
    pretrained = {name: value.numpy() for name, value in net.state_dict().items()}
    paddle.save(net.state_dict(), f"{folder}/pretrained.pdparams")
    yield "published", answer(net)
    copied = copy.deepcopy(net, {id(net.gru): net.gru})  # Paddle 2.6 cannot export the copy of a GRU
    export(Wrapper(net=copied), f"{folder}/copied")
    export(net, f"{folder}/published")

    # The published network itself goes on, so that its buffers keep their numbers.
    net.forward = net.forward.dygraph_function.__get__(net)
    optimiser = tune(net)
    paddle.save(net.state_dict(), f"{folder}/tuned.pdparams")
    paddle.save({"model": net.state_dict(), "opt": optimiser.state_dict(), "epoch": 1}, f"{folder}/nested.pdparams")
    paddle.save(optimiser.state_dict(), f"{folder}/tuned.pdopt")
    yield "tuned", answer(net)

    other = fresh(Net, ("second", "first"), state=pretrained)
    tune(other)
    paddle.save(other.state_dict(), f"{folder}/reordered.pdparams")
    yield "reordered", answer(other)

    pair = fresh(lambda: Wrapper(Teacher=Net(), Student=Net()))
    for part in (pair.Teacher, pair.Student):
        part.set_state_dict(pretrained)
    tune(pair.Student, 2)
    paddle.save(pair.state_dict(), f"{folder}/distilled.pdparams")
    yield "distilled", answer(pair.Student)
    if paddle.__version__ >= "3":
        yield "torch", tuned_in_pytorch(pretrained, folder)


def tuned_in_pytorch(pretrained, folder):
    import torch

    net = torch.nn.Module()
    net.embed, net.conv, net.bn = torch.nn.Embedding(8, 8), torch.nn.Conv2d(2, 2, 3, padding=1), torch.nn.BatchNorm2d(2)
    net.first, net.second, net.head = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8), torch.nn.Linear(8, 3)
    net.gru, net.mix = torch.nn.GRU(8, 8, batch_first=True), torch.nn.Parameter(torch.empty(8, 8))
    net.register_buffer("shift", torch.empty(3))
    for name, weight in net.state_dict().items():
        values = pretrained.get(name.replace("running_mean", "_mean").replace("running_var", "_variance"), 0)
        weight.copy_(torch.tensor(values.T if name in ("first.weight", "second.weight", "head.weight") else values))

    def forward():
        x = net.embed(torch.tensor(IDS)) + net.bn(net.conv(torch.tensor(IMAGE))).mean(1) + torch.arange(8) / 8
        return net.head(net.gru(net.second(net.first(x).tanh()) @ net.mix)[0].mean(1)) + net.shift

    optimiser = torch.optim.Adam(net.parameters(), 0.02)
    for _ in range(3):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(forward(), torch.tensor(LABELS[:, 0])).backward()
        optimiser.step()
    torch.save(net.eval().state_dict(), f"{folder}/torch.pt")
    return forward().detach().numpy()


def fused(folder):
    """Exports that merged the branches: into a new layer, and into one that keeps its name."""
    with unique_name.guard():
        net = Branches()
        merged = nn.Conv2D(2, 2, 3, padding=1)
    paddle.save(net.state_dict(), f"{folder}/branches.pdparams")
    export(nn.Sequential(("merged", merged), ("last", net.last)), f"{folder}/fused", IMAGE_SPEC)
    export(nn.Sequential(("wide", net.wide), ("last", net.last)), f"{folder}/fused_in_place", IMAGE_SPEC)


def static(folder):
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with unique_name.guard(), paddle.static.program_guard(main, startup):
        image, labels = paddle.static.data("image", [-1, 2, 5, 8]), paddle.static.data("labels", [-1, 1], "int64")
        x = nn.Dropout(0.5)(nn.BatchNorm2D(2)(nn.Conv2D(2, 2, 3)(image)))
        scores = nn.functional.softmax(nn.Linear(36, 3)(x.flatten(1)))
        loss = nn.functional.cross_entropy(scores, labels)
        paddle.optimizer.Adam(0.02).minimize(loss)
    executor = paddle.static.Executor()
    executor.run(startup)
    for _ in range(3):
        executor.run(main, {"image": IMAGE, "labels": LABELS}, [loss])
    paddle.static.save(main, f"{folder}/static/net")

    weights = paddle.load(f"{folder}/static/net.pdparams", return_numpy=True)
    paddle.disable_static()
    net = fresh(lambda: nn.Sequential(nn.Conv2D(2, 2, 3), nn.BatchNorm2D(2), nn.Flatten(), nn.Linear(36, 3)))
    for weight in net.parameters():
        weight.set_value(weights[weight.name])
    net.eval()
    return nn.functional.softmax(net(paddle.to_tensor(IMAGE))).numpy()


def named_otherwise(folder):
    """Layers whose `weight`, as PyTorch calls it, has another name in Paddle."""
    net = fresh(lambda: nn.Sequential(("norm", nn.InstanceNorm2D(2)), ("act", nn.PReLU(2))))
    export(net, f"{folder}/named_otherwise", IMAGE_SPEC)


def noisy(folder):
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with unique_name.guard(), paddle.static.program_guard(main, startup):
        x = nn.Dropout2D(0.5)(nn.Conv2D(2, 2, 3)(paddle.static.data("image", [-1, 2, 5, 8])))
        paddle.optimizer.SGD(0.02).minimize(paddle.tanh(x).mean())
    paddle.static.Executor().run(startup)
    paddle.static.save(main, f"{folder}/noisy/net")


def drop_call_stacks(path):
    """They are most of a program, and hold paths."""
    from paddle.base.proto.framework_pb2 import ProgramDesc

    program = ProgramDesc.FromString(path.read_bytes())
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in [each for each in op.attrs if each.name == "op_callstack"]:
            op.attrs.remove(attribute)
    path.write_bytes(program.SerializeToString())


if __name__ == "__main__":
    paddle.seed(0)
    target = Path(sys.argv[1])
    answers = dict(fine_tuned(target))
    fused(target)
    np.savez(target / "answers.npz", ids=IDS, image=IMAGE, static=static(target), **answers)
    if paddle.__version__ < "3":
        named_otherwise(target)
    noisy(target)
    for program_path in target.glob("*/*.pdmodel"):
        drop_call_stacks(program_path)
