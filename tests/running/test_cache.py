"""Predictor(cache=...): what an entry depends on, and what may happen to the folder."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import onnxruntime
import pytest
from cases import Case, assert_close, samples
from graphs import Net
from runnable import Runnable

import paddleio
from paddleio._running import cache as caching
from paddleio._running import owning
from paddleio._running.recipe import Recipe

CONVNET = Case("paddle/v2_convnet")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, fork and resource limits")


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(owning, "_SMALL_TENSOR", 256)
    monkeypatch.setattr(owning, "_SMALL_MODEL", 0)


@pytest.fixture
def lowered(monkeypatch):
    """An item for each session that the cache did not have."""
    calls, plan = [], Recipe.plan
    monkeypatch.setattr(Recipe, "plan", lambda *given, **options: calls.append(1) or plan(*given, **options))
    return calls


class Product:
    """x @ w, whose weight the runtime packs."""

    def __init__(self, folder, seed=0, width=64):
        net = Net(seed)
        x, w = net.input(3, width), net.weight(width, width)
        self.middle = net.op("matmul_v2", X=x, Y=w)
        net.fetch(net.op("scale", X=self.middle, scale=2.0))
        self.x, self.folder, self.cache = net.feeds[x].data, folder / "model", folder / "deep" / "cache"
        self.folder.mkdir(exist_ok=True)
        self.path, self.expected = net.save(self.folder), 2 * self.x @ net.graph.weights[w].array

    def check(self, **options):
        predictor = paddleio.Predictor(self.path, cache=self.cache, **options)
        assert_close(predictor.run(self.x), [self.expected])
        return predictor

    def files(self):
        return {path: path.stat().st_ino for path in sorted(self.cache.iterdir())}


@pytest.fixture
def model(tmp_path):
    return Product(tmp_path)


def start(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "name",
    """paddle/v1_convnet_separate paddle/v1_lod_sequence paddle/v1_control_flow paddle/v3_control_flow
    paddle/v2_lstm_gru paddle/v3_transformer paddle/v2_no_params lite/conv_arm_v2_6_meta0 lite/seq_x86_v2_12_lod
    """.split(),
)
def test_a_later_start_lowers_nothing_and_gives_what_paddle_gave(tmp_path, lowered, name):
    case = Runnable(Case(name).folder)
    inputs = {name: paddleio.DenseTensor(x, case.lods.get(name, ())) for name, x in case.inputs.items()}
    found = []
    for _ in range(2):
        lowered.clear()
        predictor = paddleio.Predictor(*case.paths, cache=tmp_path)
        results = predictor.run(inputs, lod=True)
        assert case.faults([each.data for each in results]) == {}
        found.append((predictor._declared, predictor.output_names, [each.lod for each in results], repr(predictor)))
    assert not lowered and found[0] == found[1]


def test_it_is_the_content_that_counts_and_not_the_place(model, tmp_path, lowered):
    model.check()
    moved = shutil.copytree(model.folder, tmp_path / "moved")
    paths = [moved / name for name in ("net.pdmodel", "net.pdiparams")]
    for source, count in [(paths, 1), ([path.read_bytes() for path in paths], 2), ([moved / "net"], 2)]:
        assert_close(paddleio.Predictor(*source, cache=model.cache, threads=3).run(model.x), [model.expected])
        assert len(lowered) == count


def test_other_files_beside_a_model_count_only_if_open_would_mind(model, lowered):
    model.path = model.folder
    for folder in (model.folder, model.folder / "inner"):
        model.cache = folder
        for _ in range(2):
            model.check()
    assert len(lowered) == 2
    shutil.copy(model.folder / "net.pdmodel", model.folder / "__model__")
    with pytest.raises(paddleio.FormatError, match="several programs"):
        model.check()


@pytest.mark.parametrize("suffix", [".pdmodel", ""], ids=["known by its files", "opened"])
@pytest.mark.parametrize(("name", "factor"), [("net.pdiparams", -1), ("net.pdmodel", 1.5)])
def test_a_rewritten_file_of_the_same_size_and_times(model, name, factor, suffix):
    model.path = model.path.with_suffix(suffix)
    model.check()
    path = model.folder / name
    before, data = path.stat(), path.read_bytes()
    with path.open("r+b") as file:
        if name == "net.pdmodel":
            file.write(data.replace(np.float32(2).tobytes(), np.float32(3).tobytes()))
        else:
            file.write(data[: -64 * 64 * 4] + (-np.frombuffer(data[-64 * 64 * 4 :], "f4")).tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    model.expected *= factor
    model.check()


def test_options_versions_and_the_cpu_each_have_their_entry(model, lowered, monkeypatch):
    model.check()
    model.check(optimize=False)
    for module, name, value in [
        (paddleio, "__version__", "99"),
        (onnxruntime, "__version__", onnxruntime.__version__ + ".post1"),
        (caching, "_cpu", lambda: "another"),
    ]:
        monkeypatch.setattr(module, name, value)
        model.check()
    model.expected /= 2
    model.check(outputs=[model.middle])
    assert len(lowered) == 6


def test_a_quantised_model_depends_on_its_calibration_and_keeps_its_report(tmp_path, lowered):
    model, found = Product(tmp_path, width=256), []
    for scales, count in [(None, 1), (None, 0), ([1, 2], 1), ([1, 2], 0), ([1, 3], 1)]:
        lowered.clear()
        calibration = scales and (model.x * scale for scale in scales)
        predictor = paddleio.Predictor(model.path, cache=model.cache, quantize="int8", calibration=calibration)
        assert bool(lowered) == count
        found.append((predictor.quantization, predictor.run(model.x)[0].tolist()))
        assert 0 < np.abs(found[-1][1] - model.expected).max() < 0.3
    assert found[0] == found[1] and found[2] == found[3] and found[2][0].errors
    assert predictor.run(paddleio.DenseTensor(model.x, [[0, 3]]))[0].tolist() == found[-1][1]
    assert model.check().quantization is None


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, other: flipped(data, 0),
        lambda data, other: flipped(data, len(data) // 2),
        lambda data, other: flipped(data, len(data) - 20),
        lambda data, other: data[:-1],
        lambda data, other: b"",
        lambda data, other: other,
    ],
    ids=["start", "middle", "length", "cut", "empty", "another entry"],
)
def test_a_damaged_file_is_made_again(model, tmp_path, lowered, damage):
    model.check()
    files = list(model.files())
    paddleio.Predictor(CONVNET.folder, cache=tmp_path / "other")
    other = next((tmp_path / "other").glob("*.onnx.cache")).read_bytes()
    for path in files:
        path.write_bytes(spoilt := damage(path.read_bytes(), other))
        model.check()
        assert path.read_bytes() != spoilt
    lowered.clear()
    model.check()
    assert not lowered and list(model.files()) == files


def test_an_entry_that_is_replaced_between_check_and_use_is_not_trusted(model, monkeypatch):
    model.check()
    (path,), new_session = model.cache.glob("*.onnx.cache"), caching.new_session

    def replacing(*arguments):
        monkeypatch.setattr(caching, "new_session", new_session)
        (model.cache / "new").write_bytes(bytes(path.stat().st_size))
        (model.cache / "new").replace(path)
        return new_session(*arguments)

    monkeypatch.setattr(caching, "new_session", replacing)
    model.check()


def test_a_graph_that_the_runtime_cannot_load_again_is_stored_as_it_was(model, lowered, monkeypatch):
    saved = caching._saved
    monkeypatch.setattr(caching, "_saved", lambda model, path, mark, level: saved(model, path, mark * 2, level))
    model.check()
    model.check()
    assert len(lowered) == 1


def test_only_a_few_sizes_get_entries_of_their_own(tmp_path, lowered):
    net = Net()
    net.fetch(
        net.op("add_position_encoding", X=net.given(np.zeros((1, 2, 4), "f4"), (-1, -1, -1)), alpha=1.0, beta=1.0)
    )
    net.weight(1)
    path, results = net.save(tmp_path), []
    for _ in range(2):
        lowered.clear()
        predictor = paddleio.Predictor(path, cache=tmp_path / "cache")
        results.append([predictor.run(np.ones((1, 2, width), "f4"))[0] for width in range(2, 14, 2)])
    assert_close(*results)
    assert len(lowered) == 2 and len(list((tmp_path / "cache").glob("*.onnx.cache"))) == 4


def test_what_the_entry_lacks_comes_from_the_model(model):
    model.check()
    predictor = model.check()
    assert predictor.run(paddleio.DenseTensor(model.x, [[0, 1, 3]]), lod=True)[0].lod == ((0, 1, 3),)
    with pytest.raises(paddleio.FormatError, match=r"the program failed on v0 \[3, 5\].*exported as \[-1, 64\]"):
        predictor.run(np.ones((3, 5), "f4"))


def test_a_folder_that_cannot_be_made(model):
    model.cache = model.path / "cache"
    with pytest.warns(paddleio.PaddleIOWarning, match="runs, but cannot be cached") as caught:
        model.check()
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("folder", ["", "s3://bucket/cache"])
def test_it_has_to_be_a_local_folder(model, folder):
    with pytest.raises(ValueError, match="folder on this machine"):
        paddleio.Predictor(model.path, cache=folder)


@linux_only
@pytest.mark.parametrize("room", [0, 10_000, 16_384])
def test_a_full_disk_leaves_only_whole_files(model, room):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.warns(paddleio.PaddleIOWarning, match="cannot be cached"):
            model.check()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert all(path.name.endswith(".json.cache") and caching._read(str(path)) for path in model.files())


@linux_only
def test_a_whole_entry_is_only_read_and_no_cache_means_no_file(model, tmp_path):
    model.check()
    code = """
    import os, sys
    sys.dont_write_bytecode = True
    import paddleio._running.owning
    paddleio._running.owning._SMALL_MODEL = 0
    def watch(event, details):
        if event in ("os.mkdir", "os.rename") or event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
            print(event, details)
    sys.addaudithook(watch)
    paddleio.Predictor(sys.argv[1], cache=sys.argv[2])
    print(*{"paddleio._ir.passes", "google.protobuf"}.intersection(sys.modules), end="")
    paddleio.Predictor(sys.argv[1])
    """
    with start(code, model.path, model.cache) as process:
        assert (process.stdout.read(), process.wait()) == ("", 0)


@linux_only
def test_processes_start_at_once_share_one_file_and_fork(tmp_path):
    code = """
    import json, os, shutil, sys, warnings, numpy as np, paddleio
    warnings.simplefilter("error", paddleio.PaddleIOWarning)
    x = np.load(sys.argv[1] + "/run.npz")["in_0"]
    def report():
        maps = [line.split() for line in open("/proc/self/maps") if sys.argv[2] in line]
        print(json.dumps([predictor.run(x)[0].tolist(), sorted({int(each[4]) for each in maps})]), flush=True)
    for _ in range(2):
        predictor = paddleio.Predictor(sys.argv[1], cache=sys.argv[2], threads=2)
        report()
        input()
    if not (child := os.fork()):
        report()
        sys.exit(0)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    processes = [start(code, CONVNET.folder, tmp_path / "cache") for _ in range(3)]
    for turn in ("at once", "later", "forked"):
        reports = [json.loads(process.stdout.readline()) for process in processes]
        (entry,) = (tmp_path / "cache").glob("*.onnx.cache")
        for process, (result, mapped) in zip(processes, reports, strict=True):
            assert_close([np.float32(result)], samples(CONVNET)[1][:1])
            assert turn == "at once" or mapped == [entry.stat().st_ino]
            if turn != "forked":
                print(file=process.stdin, flush=True)
    assert [(process.communicate(), process.returncode) for process in processes] == [(("", None), 0)] * 3
    assert len(os.listdir(tmp_path / "cache")) == 4


def test_an_input_that_fails_is_not_blamed_on_the_folder(tmp_path, recwarn):
    net = Net()
    x = net.given(np.zeros((1, 2, 4), "f4"), (-1, -1, 4))
    net.fetch(net.op("reshape2", X=net.op("matmul_v2", X=x, Y=net.weight(4, 4)), shape=[0, 0, 2, -1]))
    predictor = paddleio.Predictor(net.save(tmp_path), cache=tmp_path / "cache")
    with pytest.raises(paddleio.FormatError, match="the program failed"):
        predictor.run(np.zeros((2, 0, 4), "f4"))
    assert not [each for each in recwarn if each.category is paddleio.PaddleIOWarning]
