"""Independent branches go to separate streams of the parallel executor."""

import os
import tempfile

import numpy as np
import pytest
from graphs import Net

import paddleio
from paddleio._running import parallel_branches
from paddleio._running.parallel_branches import has_parallel_branches


@pytest.fixture
def towers(tmp_path):
    net, ends = Net(), []
    x = net.input(1, 16, 6, 6)
    for _ in range(4):
        y = x
        for _ in range(3):
            y = net.op("relu", X=net.conv(y, 16, 16, pad=1))
        ends.append(net.op("reshape2", X=net.op("exp", X=y), shape=[0, -1]))
    net.fetch(net.op("concat", X=ends, axis=1))
    net.path, net.x = net.save(tmp_path), net.feeds[x].data
    return net


@pytest.mark.parametrize(("threads", "shares"), [(1, [12]), (2, [6, 6]), (3, [6, 3, 3]), (8, [3, 3, 3, 3])])
def test_each_tower_stays_whole_in_one_stream(towers, threads, shares, monkeypatch):
    deal, convs = parallel_branches.deal, []

    def watched(nodes, most):
        dealt, types = deal(nodes, most), {node.name: node.op_type for node in nodes}
        convs.extend(sum("Conv" in types[name] for name in names) for names in dealt)
        return dealt

    monkeypatch.setattr(parallel_branches, "deal", watched)
    predictor = paddleio.Predictor(towers.path, parallel_branches=True, threads=threads)
    assert convs == shares
    (session,) = predictor._sessions.values()
    assert ("PARALLEL" in session._session.get_session_options().execution_mode.name) == (threads > 1)
    np.testing.assert_allclose(predictor.run(towers.x)[0], towers.run(towers.graph)[0].data, rtol=1e-5)


def test_the_runtime_goes_by_the_streams(towers, monkeypatch):
    deal = parallel_branches.deal
    monkeypatch.setattr(parallel_branches, "deal", lambda nodes, most: [names[1:] for names in deal(nodes, most)])
    with pytest.raises(paddleio.UnsupportedError, match="stream"):
        paddleio.Predictor(towers.path, parallel_branches=True, threads=2)


def test_only_the_notes_of_the_runtime_are_kept_from_standard_output(towers, capfd):
    paddleio.Predictor(towers.path, parallel_branches=True, threads=2)
    with parallel_branches._without_planning_notes():
        os.write(1, b"from another thread\n")
    assert capfd.readouterr().out == "from another thread\n"


def test_a_residual_is_no_parallel_branch():
    net = Net()
    y = net.conv(x := net.input(1, 4, 5, 5), 4, 4, pad=1)
    assert not has_parallel_branches(net.fetch(net.conv(net.arithmetic("add", x, y), 4, 4)))


def test_only_the_plan_reaches_the_disk(towers, tmp_path, monkeypatch):
    quiet, seen = parallel_branches._without_planning_notes, []

    def looking_around():
        seen.extend(path.name for path in (tmp_path / "temporary").rglob("*") if path.is_file())
        return quiet()

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(parallel_branches, "_without_planning_notes", looking_around)
    paddleio.Predictor(towers.path, parallel_branches=True, threads=2)
    assert seen == ["streams.json"]
