"""Sources as users write them, and the secrets that their URLs carry."""

import gzip
import io
import os
import pathlib
import pickle
import traceback

import numpy as np
import pytest
from cases import Case

import paddleio
from paddleio._addresses import shown, without_secrets
from paddleio._bytes import sources
from paddleio._cli import main

CONVNET = Case("paddle/v2_convnet")
SIGNED = ["http://user:SECRET@{}/m?x", "http://SECRET@{}/m", "http://u:p@SECRET@{}/m", "http://{}/m?a=b c&s=SECRET%2F"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://TOKEN@host/m", "https://host/m"),
        ("sftp://user:p@ssword@host:22/m", "sftp://host:22/m"),
        ("sftp://user:pass/w?rd@host:22/m", "sftp://host:22/m"),
        ("sftp://user:p@ss/w@rd@host:22/m", "sftp://host:22/m"),
        ("sftp://user:p@ss?word@host/m", "sftp://"),
        ("https://user:password@host/m?mail=a@b&signature=1", "https://"),
        ("https://host?mail=a@b&signature=1", "https://host"),
        ("https://host/m#access_token=1", "https://host/m"),
        ("http://[::1]:80/v@2/m?signature=a::b", "http://[::1]:80/v@2/m"),
        ("zip://m::https://user:password@host/a.zip?signature=1", "zip://m::https://host/a.zip"),
        ("zip://::/tmp/a@b.zip", "zip://::/tmp/a@b.zip"),
        ("hf://team/model@main/m", "hf://team/model@main/m"),
        ("why?/a@b", "why?/a@b"),
    ],
)
def test_what_is_shown_of_a_url(url, expected):
    assert shown(url) == expected
    assert without_secrets(f"from '{url}': try {url}, again") == f"from '{expected}': try {expected}, again"


@pytest.mark.parametrize("name", ["m.npz?s=secret", "m.onxx?s=a.secret", "m?s=a.secret"])
def test_a_targets_query_is_not_taken_for_its_suffix(name):
    with pytest.raises(paddleio.UnsupportedError) as caught:
        paddleio.save(f"memory://signed/{name}", {"w": np.ones(1)})
    assert "secret" not in str(caught.value)


def assert_discreet(call):
    with pytest.raises(Exception, match=r"\w") as caught:
        call()
    said = "".join(traceback.format_exception(caught.value)) + repr(caught.value) + repr(vars(caught.value))
    assert "SECRET" not in said


@pytest.mark.parametrize("form", [*SIGNED, "zip://::" + SIGNED[0], "http://user:pass/SECRET@{}/m"])
@pytest.mark.parametrize(
    "answer", [(403,), (404,), (503,), (200, {}, b"no tensors at all"), (302, {"Location": "m?SECRET"})]
)
def test_errors_and_their_causes(server, waits, form, answer):
    server.intercept, url = lambda request: answer, form.format(server.url.removeprefix("http://"))
    assert_discreet(lambda: paddleio.open(url))


@pytest.mark.parametrize("form", SIGNED)
@pytest.mark.parametrize("there", [True, False])
def test_commands_and_reprs(tmp_path, server, capsys, form, there):
    url = form.format(server.url.removeprefix("http://"))
    if there:
        paddleio.save(tmp_path / "m", {"w": np.ones(1)}, format="safetensors")
        print(repr(paddleio.open(url)))
    for command in (
        ["check", url],
        ["inspect", url],
        ["diff", url, url],
        ["run", url],
        ["run", str(CONVNET.folder), url],
    ):
        main(command)
        main([*command, "--json"])
    main(["convert", url, str(tmp_path / "out.npz")])
    main(["convert", str(CONVNET.folder), url])
    with pytest.raises(SystemExit):
        main(["check", "a", "b", url])
    said = "".join(capsys.readouterr())
    assert "127.0.0.1" in said and "SECRET" not in said


def test_targets(tmp_path, ftp, capsys):
    (tmp_path / "m.pdiparams").write_text("a stranger's file")
    wrong_user = ftp.replace("user", "other")
    for target in (f"{ftp}/m.pdmodel", f"{ftp}/m.unknown", f"{ftp}/m.pdiparams/m.npz", f"{wrong_user}/m.npz"):
        assert_discreet(lambda: paddleio.convert(CONVNET.folder, target))  # noqa: B023
    assert main(["convert", str(CONVNET.folder), f"{ftp}/m.onnx", "--verify"]) == 0
    assert "SECRET" not in "".join(capsys.readouterr())


def test_a_url_where_none_can_be():
    url = SIGNED[0].format("127.0.0.1")
    assert_discreet(lambda: paddleio.open(pathlib.Path(url)))
    assert_discreet(lambda: paddleio.read_tensor(url))


def test_the_home_folder_and_file_urls(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    paddleio.write_tensor(path := tmp_path / "my 模型 #1/w", np.ones(1))
    for source in ("~/my 模型 #1/w", pathlib.Path("~/my 模型 #1/w"), path.as_uri()):
        assert pickle.loads(pickle.dumps(paddleio.open(source)))["0"].tolist() == [1]
        assert paddleio.read_tensor(source).data.tolist() == [1]


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("kind", ["file", "unbuffered", "by number", "memory", "gzip"])
def test_reading_leaves_the_position_of_a_file_alone(tmp_path, monkeypatch, kind, windows):
    data = b"abc" + paddleio.dumps(np.arange(5))
    (path := tmp_path / "w").write_bytes(data)
    if windows:  # there, reading a duplicate moves the original
        monkeypatch.setattr(sources, "ON_WINDOWS", True)
        monkeypatch.delattr(os, "dup")
    openers = {
        "file": lambda: path.open("rb"),
        "unbuffered": lambda: path.open("rb", 0),
        "by number": lambda: os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb"),
        "memory": lambda: io.BytesIO(data),
        "gzip": lambda: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data))),
    }
    with openers[kind]() as file:
        file.read(3)
        assert paddleio.load(file)["0"].tolist() == [0, 1, 2, 3, 4]
        assert file.read() == data[3:]
    monkeypatch.undo()
