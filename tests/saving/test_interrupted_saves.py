"""Wherever a save stops, its target is the old one or the new one."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from interruptions import SAVES, before_each_step, litter, saving, states_when_killed, visible

import paddleio
from paddleio._bytes.writing.switching import undo_interrupted_saves

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and signals")
either_way = pytest.mark.parametrize("links", [True, False], ids=["links", "no links"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "target").mkdir()
    (tmp_path / "target/notes.txt").write_text("a stranger")
    return tmp_path / "target"


def prepared(kind, folder):
    """The save to try, and the files before and after it."""
    first, second = SAVES[kind]
    first(folder)
    after = Path(shutil.copytree(folder, folder.with_name("after")))
    second(after)
    assert visible(folder) != visible(after)
    return second, visible(folder), visible(after)


@pytest.mark.parametrize("kind", SAVES)
def test_a_kill_leaves_old_or_new_for_any_reader(kind, folder, tmp_path):
    save, old, new = prepared(kind, folder)
    states = [visible(state) for state in states_when_killed(save, folder, tmp_path / "killed")]
    switch = states.index(new)
    assert switch and states == [old] * switch + [new] * (len(states) - switch)
    assert visible(folder) == new and not litter(folder)


@pytest.mark.parametrize("kind", SAVES)
def test_without_links_a_kill_leaves_no_mix_and_opening_repairs_it(kind, folder, tmp_path):
    save, old, new = prepared(kind, folder)
    for state in states_when_killed(save, folder, tmp_path / "killed", links=False):
        found = visible(state)
        assert found.items() <= old.items() or found.items() <= new.items()
        for head in found.keys() & {"m.pdmodel", "m.json", "m.onnx", "m.nb", "m.pdparams.index.json"}:
            assert found in (old, new), head
        undo_interrupted_saves(str(state))
        assert visible(state) in (old, new)
    assert visible(folder) == new and not litter(folder)


@either_way
@pytest.mark.parametrize(("kind", "opened"), [("folder", ""), ("shards", "m.pdparams"), ("model", "m.pdiparams")])
def test_a_killed_save_opens_and_the_next_one_clears_it_away(kind, opened, links, folder, tmp_path):
    def values(root):
        return {name: array.tobytes() for name, array in paddleio.load(root / opened).items()}

    save, _, new = prepared(kind, folder)
    whole = [values(folder), values(tmp_path / "after")]
    for state in states_when_killed(save, folder, tmp_path / "killed", links=links):
        assert values(state) in whole
        save(state)
        assert visible(state) == new and not litter(state)


@either_way
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.EIO, "disk")], ids=repr)
@pytest.mark.parametrize("kind", ["iterator", "folder", "new folder", "fewer shards", "whole over shards"])
def test_an_exception_at_any_step_leaves_plain_files(kind, error, links, folder, tmp_path):
    save, old, new = prepared(kind, folder)
    for fatal in itertools.count():
        steps, copy = itertools.count(), Path(shutil.copytree(folder, tmp_path / str(fatal)))

        def fail(step, steps=steps, fatal=fatal):
            may_fail = step in ("replace", "mkdir", "link", "symlink") or isinstance(error, KeyboardInterrupt)
            if may_fail and next(steps) == fatal:
                raise error

        try:
            with before_each_step(fail, links=links):
                save(copy)
            assert visible(copy) == new
        except type(error):
            assert visible(copy) in (old, new)
        assert not litter(copy)
        if next(steps) <= fatal:
            break


SIGNALLED = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from interruptions import SAVES, before_each_step
number, folder = int(sys.argv[1]), Path(sys.argv[2])
save = SAVES["fewer shards"][1]
save(Path(shutil.copytree(folder, folder.with_name("warm"))))
for fatal in itertools.count():
    copy = Path(shutil.copytree(folder, folder.parent / "signalled" / str(fatal)))
    if not (child := os.fork()):
        steps = itertools.count()
        with before_each_step(lambda _: next(steps) == fatal and os.kill(os.getpid(), number)):
            save(copy)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -number), status
    if not status:
        break
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_real_signals(name, folder, tmp_path):
    _, old, new = prepared("fewer shards", folder)
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", SIGNALLED, str(int(getattr(signal, name))), folder]
    subprocess.run(command, env=variables, check=True, timeout=300)
    states = list((tmp_path / "signalled").iterdir())
    assert len(states) > 20 and all(visible(state) in (old, new) for state in states)
    assert any(map(litter, states)) == (name == "SIGKILL")


def test_the_programs_own_handler_stays(folder):
    def tensors():
        yield "w", np.ones(1)
        seen.append(signal.getsignal(signal.SIGTERM))

    seen, before = [], signal.signal(signal.SIGTERM, print)
    try:
        paddleio.save(folder / "m.npz", tensors())
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        paddleio.save(folder / "m.npz", tensors())
        assert seen[0] is print and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.skipif(os.name == "nt", reason="a folder cannot be locked there")
def test_two_saves_to_one_target_leave_no_mix(folder, monkeypatch):
    first, second = (saving("m.pdparams", value, max_shard_size=16) for value in (1, 2))
    first(folder)
    rival, replace, is_waiting = threading.Thread(target=second, args=[folder]), os.replace, threading.Event()

    def replace_and_let_the_rival_in(source, target):
        replace(source, target)
        if rival.ident is None:
            rival.start()
            assert is_waiting.wait(60)

    def note_the_wait(_):
        is_waiting.set()

    monkeypatch.setattr("paddleio._bytes.writing.scratch.time", mock.Mock(monotonic=lambda: 0, sleep=note_the_wait))
    with mock.patch("os.replace", replace_and_let_the_rival_in):
        first(folder)
        rival.join()
    assert {array[0] for array in paddleio.load(folder / "m.pdparams").values()} == {2}
    assert not litter(folder)


def test_a_load_during_a_save_gives_no_mix(folder):
    saving("m.pdparams", 1, max_shard_size=16)(folder)
    pending, open_file = [saving("m.pdparams", 2, max_shard_size=16)], os.open

    def save_and_open(path, *arguments):
        if "00002" in path and pending:
            pending.pop()(folder)
        return open_file(path, *arguments)

    with mock.patch("os.open", save_and_open):
        assert {array[0] for array in paddleio.load(folder / "m.pdparams").values()} == {2}


@pytest.mark.parametrize("inner", ["", "new/er"])
def test_saves_into_one_folder_leave_each_other_alone(folder, inner):
    folder /= inner
    together = threading.Barrier(4)

    def tensors(value):
        yield "a", np.full(1, value)
        together.wait(60)
        yield "b", np.full(1, value)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: paddleio.save(folder / f"{i}.pdparams", tensors(i), max_shard_size=8), range(4)))
    assert [paddleio.load(folder / f"{i}.pdparams") for i in range(4)] == [{"a": i, "b": i} for i in range(4)]
    assert not litter(folder.parent)


@pytest.mark.parametrize("kind", ["folder", "model", "m.safetensors"])
def test_the_scratch_files_of_the_first_release_are_not_read(kind, folder):
    SAVES[kind][0](folder)
    names = list(paddleio.load(folder))
    for number, data in enumerate(visible(folder).values()):
        (folder / f".paddleio-{number:016x}.tmp").write_bytes(data)
    assert list(paddleio.load(folder)) == names
    SAVES[kind][1](folder)


def half_moved(folder, tmp_path):
    save, old, _ = prepared("shards", folder)
    states = states_when_killed(save, folder, tmp_path / "killed", links=False)
    return next(state for state in states if len(visible(state)) == 1), old


def test_what_another_program_has_written_since_is_not_undone(folder, tmp_path):
    state, _ = half_moved(folder, tmp_path)
    (state / "m.pdparams.index.json").write_text("newer")
    undo_interrupted_saves(str(state))
    assert visible(state) == {"notes.txt": b"a stranger", "m.pdparams.index.json": b"newer"}


def test_the_save_of_another_machine_is_given_time(folder, tmp_path):
    state, old = half_moved(folder, tmp_path)
    scratch = litter(state)[0].rename(state / ".paddleio-elsewhere-0")
    with pytest.raises(OSError, match="another machine"):
        paddleio.open(state)
    os.utime(scratch / "moving.json", (0, 0))
    paddleio.load(state)
    assert visible(state) == old and not litter(state)


@pytest.mark.parametrize("name", ["../outside", "link/outside"])
def test_a_strangers_journal_reaches_nothing_outside(name, folder, tmp_path):
    saving("m.pdparams", 1)(folder)
    (folder / "link").symlink_to(tmp_path)
    (scratch := folder / ".paddleio-elsewhere-0").mkdir()
    (scratch / "0.old").write_text("planted")
    (scratch / "moving.json").write_text(json.dumps([[name, 0, None]]))
    os.utime(scratch / "moving.json", (0, 0))
    paddleio.load(folder)
    assert not (tmp_path / "outside").exists()
