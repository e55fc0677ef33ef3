"""Remote files that change, fail or stall give an error, never another result."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading

import fsspec
import numpy as np
import pytest
from cases import Case, digests
from fsspec.implementations.memory import MemoryFileSystem

import paddleio
from paddleio._bytes.remote import files

CONVNET = Case("paddle/v2_convnet")
VALIDATORS = {
    "etag": lambda status: {"ETag": f'"{status.st_ino}"'},
    "weak etag": lambda status: {"ETag": f'W/"{status.st_ino}"'},
    "date": lambda status: {"Last-Modified": str(status.st_mtime_ns)},
    "none": lambda status: {},
}


def tensors(value):
    return {f"w{number}": np.full(1 << 14, value, "f4") for number in range(4)}


def values_in(source):
    return {(name, float(value)) for name, array in paddleio.load(source).items() for value in np.unique(array)}


@pytest.fixture
def by_ranges(monkeypatch):
    monkeypatch.setattr(files, "_SMALL_FILE_BYTES", 0)


@pytest.fixture
def memory():
    yield "memory://test"
    MemoryFileSystem.store.clear()
    MemoryFileSystem.pseudo_dirs[:] = [""]


@pytest.mark.parametrize("validator", VALIDATORS)
@pytest.mark.parametrize("small", [True, False])
def test_a_file_that_is_replaced_on_a_web_server(tmp_path, server, request, validator, small):
    small or request.getfixturevalue("by_ranges")
    server.validators = VALIDATORS[validator]
    paddleio.save(tmp_path / "m.safetensors", tensors(1))
    assert values_in(f"{server.url}/m.safetensors") == values_in(tmp_path / "m.safetensors")
    with paddleio.open(f"{server.url}/m.safetensors") as model:
        paddleio.save(tmp_path / "m.safetensors", tensors(2))
        with pytest.raises(paddleio.FormatError, match="has changed since"):
            model["w3"]


@pytest.mark.parametrize("store", ["bucket", "memory", "ftp"])
def test_a_file_that_is_replaced_in_a_store(tmp_path, request, by_ranges, store):
    url = f"{request.getfixturevalue(store)}/replaced/m.safetensors"
    paddleio.save(url, tensors(1))
    if store == "ftp":  # its dates are in seconds
        os.utime(tmp_path / "replaced/m.safetensors", (1e9, 1e9))
    with paddleio.open(url) as model:
        assert model["w1"][0] == 1
        paddleio.save(url, tensors(2))
        with pytest.raises(paddleio.FormatError, match="has changed since"):
            model["w3"]


@pytest.mark.parametrize("status", [403, 404, 429, 503])
@pytest.mark.parametrize("method", ["any", "GET"])
def test_a_listed_weight_that_is_not_sent(tmp_path, server, waits, status, method):
    paddleio.save(f"{tmp_path}/", tensors(1))
    server.intercept = lambda request: request.path == "/w2" and method in ("any", request.command) and (status,)
    with pytest.raises((OSError, paddleio.FormatError), match="w2"):
        paddleio.load(f"{server.url}/")


@pytest.mark.parametrize("lists", [True, False])
@pytest.mark.parametrize("name", ["inference.pdmodel", "inference.pdiparams.info"])
def test_a_forbidden_neighbour_is_not_a_missing_one(tmp_path, server, lists, name):
    CONVNET.copy_to(tmp_path)
    server.lists_folders, server.intercept = lists, lambda request: request.path == f"/{name}" and (403,)
    with pytest.raises(PermissionError, match=name):
        paddleio.open(f"{server.url}/inference.pdiparams")


def test_a_bucket_that_calls_missing_files_forbidden(tmp_path, server):
    CONVNET.copy_to(tmp_path)
    (tmp_path / "inference.pdiparams.info").unlink()
    server.intercept = lambda request: not (tmp_path / request.path[1:]).is_file() and (403,)
    for name in ("inference.pdiparams", "inference"):
        assert digests(paddleio.load(f"{server.url}/{name}")) == CONVNET.tensors
    with pytest.raises(PermissionError):
        paddleio.open(f"{server.url}/")


@pytest.mark.parametrize(
    ("status", "wait", "expected"), [(429, "7", [7] * 3), (503, "", [0.1, 0.2, 0.4]), (503, "3600", []), (400, "", [])]
)
def test_what_is_tried_again_and_when(server, waits, status, wait, expected):
    server.intercept = lambda request: (status, {"Retry-After": wait})
    with pytest.raises(OSError, match=f"answered {status}"):
        paddleio.open(f"{server.url}/m")
    assert waits == expected


@pytest.mark.parametrize(
    "when",
    [lambda request: "gzip" in request.headers["Accept-Encoding"], lambda request: request.command == "GET", bool],
    ids=["if allowed", "but not in HEAD", "always"],
)
def test_a_server_that_compresses(tmp_path, server, when):
    paddleio.save(tmp_path / "m.npz", weights := {"w": np.random.default_rng(0).random(10_000)})
    server.gzips = when
    assert digests(paddleio.load(f"{server.url}/m.npz")) == digests(weights)


@pytest.mark.parametrize("query", ["?a=b%3B%20c%2A%27d%2Fe%7E", "?to=/a/b/", "?from=a::b&ids[]=1"])
def test_a_signed_url_arrives_as_it_was_given(tmp_path, server, query):
    def intercept(request):
        if request.path == "/moved":
            return 302, {"Location": f"/m%2Esafetensors{query}"}
        return "?" in request.path and request.path != f"/m%2Esafetensors{query}" and (403,)

    paddleio.save(tmp_path / "m.safetensors", tensors(1))
    server.intercept = intercept
    assert len(paddleio.load(f"{server.url}/m%2Esafetensors{query}")) == len(paddleio.load(f"{server.url}/moved")) == 4


def test_the_links_of_an_index_page(tmp_path, server):
    paddleio.save(f"{tmp_path}/my [1]/", dict.fromkeys(["a b", "c&d", "e", "f"], np.ones(1)))
    links = ["./a%20b", "c&amp;d", "/my%20%5B1%5D/e", "f#top", "#", "?C=N", "mailto:a@b", "../"]
    page = "".join(f'<a href="{link}">' for link in links).encode()
    server.intercept = lambda request: request.path.endswith("/") and (200, {"Content-Type": "text/html"}, page)
    assert list(paddleio.load(f"{server.url}/my [1]/")) == ["a b", "c&d", "e", "f"]


@pytest.mark.parametrize("member", ["", "inference.pdmodel", "inference.pdiparams"])
def test_a_chained_archive(tmp_path, server, member):
    archive = shutil.make_archive(tmp_path / "a b", "zip", CONVNET.folder)
    for place in (archive, (tmp_path / "a b.zip").as_uri(), f"{server.url}/a b.zip"):
        assert digests(paddleio.load(f"zip://{member}::{place}")) == CONVNET.tensors


def test_a_model_over_ftp(ftp, by_ranges):
    case = Case("paddle/v3_convnet")
    paddleio.convert(case.folder, f"{ftp}/a/b/m.json")
    for name in ("m.json", "m.pdiparams", "m", ""):
        assert digests(paddleio.load(f"{ftp}/a/b/{name}")) == case.tensors


@pytest.mark.parametrize("store", ["bucket", "memory"])
def test_brackets_are_no_pattern(request, store):
    root = request.getfixturevalue(store)
    paddleio.save(f"{root}/run1/m1.safetensors", tensors(1))
    paddleio.save(f"{root}/run[1]/m[1].safetensors", tensors(2))
    assert [paddleio.load(f"{root}/{name}")["w0"][0] for name in ("run1", "run[1]")] == [1, 2]


def test_a_misspelt_bucket_is_not_created(bucket):
    with pytest.raises(FileNotFoundError, match="No such bucket"):
        paddleio.save("s3://modles/a/m.npz", tensors(1))
    assert fsspec.filesystem("s3").ls("", refresh=True) == ["models"]


def test_the_url_of_a_folder_is_not_replaced_by_a_file(bucket):
    paddleio.save(f"{bucket}/run/m.npz", tensors(1))
    with pytest.raises(IsADirectoryError, match="end the URL with /"):
        paddleio.save(f"{bucket}/run", tensors(2), format="safetensors")
    assert fsspec.filesystem("s3").find(f"{bucket}/run") == ["models/run/m.npz"]


@pytest.mark.parametrize(
    ("target", "old_options", "new_options"),
    [
        ("m.safetensors", {"max_shard_size": 1 << 17}, {"max_shard_size": 1 << 17}),
        ("m.safetensors", {}, {"max_shard_size": 1 << 17}),
        ("m.safetensors", {"max_shard_size": 1 << 17}, {}),
        ("", {}, {}),
    ],
    ids=["shards", "shards over a file", "a file over shards", "folder"],
)
def test_a_remote_save_that_dies_at_any_step_leaves_old_or_new(memory, monkeypatch, target, old_options, new_options):
    class Died(BaseException):
        pass

    def mortal(method):
        def call(*arguments, **options):
            if next(steps) >= last_step:
                raise Died
            return method(*arguments, **options)

        return call

    old, new, newer = ({(name, value) for name in tensors(0)} for value in (1, 2, 3))
    for last_step in itertools.count():
        folder, steps = f"{memory}/{last_step}/", itertools.count()
        paddleio.save(folder + target, tensors(1), **old_options)
        with monkeypatch.context() as patch, contextlib.suppress(Died):
            for name in ("put_file", "cp_file", "rm_file"):
                patch.setattr(MemoryFileSystem, name, mortal(getattr(MemoryFileSystem, name)))
            paddleio.save(folder + target, tensors(2), **new_options)
            break
        assert values_in(folder) in (old, new)
        paddleio.save(folder + target, tensors(3), **old_options)
        assert values_in(folder) == newer
    assert last_step > 5 and values_in(folder) == new
    assert not [path for path in fsspec.filesystem("memory").find(folder) if ".paddleio-" in path]


def test_the_names_of_a_replaced_model_leave_the_bucket(bucket):
    paddleio.convert(CONVNET.folder, f"{bucket}/stale/m.pdmodel")
    assert paddleio.open(f"{bucket}/stale").structured_names
    paddleio.convert(Case("paddle/v3_convnet").folder, f"{bucket}/stale/m.pdmodel")
    assert fsspec.filesystem("s3").find(f"{bucket}/stale") == ["models/stale/m.pdiparams", "models/stale/m.pdmodel"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("job", ["load(url)", "dask.convert(url, 'out/m.safetensors')"])
@pytest.mark.parametrize("main_thread_gets_it", [True, False])
def test_ctrl_c_ends_a_stalled_download(tmp_path, server, job, main_thread_gets_it):
    """The kernel may hand a signal to any thread, and then nothing wakes a main thread that waits without a limit."""

    def stall(request):
        if not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            stalled.set()
            finished.wait()

    stalled, finished, server.intercept = threading.Event(), threading.Event(), stall
    paddleio.save(tmp_path / "m.safetensors", {"w": np.zeros(33 << 20, "u1")}, durable=False)
    code = f"""if True:
        import signal, threading, paddleio, paddleio.dask
        if not {main_thread_gets_it}:
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        url = "{server.url}/m.safetensors"
        paddleio.{job}"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
            finished.set()


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_an_open_model_is_read_in_a_forked_process(tmp_path, server):
    paddleio.save(tmp_path / "m.safetensors", tensors(5))
    code = f"""if True:
        import os, paddleio
        model = paddleio.open("{server.url}/m.safetensors")
        if not os.fork():
            os._exit(int(model["w3"][0]))
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 5


@pytest.mark.parametrize("store", ["bucket", "memory"])
def test_dask_replaces_remote_shards(tmp_path, request, store):
    folder = f"{request.getfixturevalue(store)}/dask[1]"
    paddleio.save(f"{folder}/m.safetensors", tensors(1), max_shard_size=1 << 16)
    paddleio.save(tmp_path / "m.safetensors", tensors(2))
    paddleio.dask.convert(tmp_path / "m.safetensors", f"{folder}/m.safetensors", max_shard_size=1 << 17)
    assert values_in(folder) == values_in(tmp_path)
    assert len(fsspec.core.url_to_fs(folder)[0].find(folder)) == 3


def test_a_rename_whose_answer_was_lost_is_not_repeated(memory, waits, monkeypatch):
    system, moves = type(fsspec.filesystem("memory")), []

    def move(self, source, target):
        moves.append(target)
        self.cp_file(source, target)
        self.rm_file(source)
        raise ConnectionResetError

    monkeypatch.setattr(system, "mv", move)
    paddleio.save(f"{memory}/m.safetensors", {"w": np.ones(2)})
    assert len(moves) == len(waits) == 1 and paddleio.load(f"{memory}/m.safetensors")["w"].tolist() == [1, 1]
