import json
import os
import threading
import time

import dask
import distributed
import numpy as np
import pytest
from cases import Case, digests

import paddleio

SHARDED = Case("paddle/v2_sharded_index")


class DieAfterFirstTask(distributed.WorkerPlugin):
    """Kills one worker outright, once, when it has finished a task and before it can say so."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if finish == "memory" and not self.marker.exists():
            self.marker.touch()
            os._exit(1)


@pytest.mark.parametrize("name", ["v2_dense_shapes", "v3_pdparams_protocol4", "v3_distcp_2rank"])
def test_lazy_arrays_have_paddles_values(name):
    case = Case(f"paddle/{name}")
    lazy = paddleio.dask.arrays(*case.paths, chunk_size=16)
    assert max(array.npartitions for array in lazy.values()) > 1
    assert digests({name: np.asarray(array.compute(scheduler="sync")) for name, array in lazy.items()}) == case.tensors


def test_a_cluster_converts_shard_by_shard_though_a_worker_dies(tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        client.register_plugin(DieAfterFirstTask(tmp_path / "died"))
        paddleio.dask.convert(SHARDED.folder, tmp_path / "out" / "model.safetensors", dtype="float16")
        on_the_cluster = client.compute(paddleio.dask.arrays(tmp_path / "out", chunk_size=64)).result()
    assert (tmp_path / "died").exists()
    expected = digests({name: array.astype("f2") for name, array in paddleio.load(SHARDED.folder).items()})
    assert digests(on_the_cluster) == digests(paddleio.load(tmp_path / "out")) == expected
    old, new = (json.loads(next(f.glob("*.index.json")).read_text()) for f in (SHARDED.folder, tmp_path / "out"))
    assert {name: shard[-26:-12] for name, shard in new["weight_map"].items()} == {
        name: shard[-23:-9] for name, shard in old["weight_map"].items()
    }
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_selected_rows_do_not_pass_for_their_matrix(tmp_path):
    paddleio.save(f"{tmp_path}/", {"t": paddleio.SelectedRows([5], 8, np.ones((1, 2)))})
    with pytest.raises(paddleio.UnsupportedError, match=r"tensor t: .*SelectedRows"):
        paddleio.dask.arrays(tmp_path)


def test_a_failed_conversion_leaves_nothing(tmp_path):
    with pytest.raises(paddleio.UnsupportedError, match="float8"):
        paddleio.dask.convert(SHARDED.folder, tmp_path / "out" / "model.pdparams", dtype="float8_e5m2")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scheduler", [None, "threads"])
def test_a_task_that_outlasts_the_failure_of_another_leaves_nothing(tmp_path, monkeypatch, scheduler):
    write, second_began, second_ended = paddleio.dask._write, threading.Event(), threading.Event()

    def fail_or_be_late(address, names, is_first, *rest):
        if is_first:
            assert second_began.wait(30)
            raise OSError("the disk is full")
        second_began.set()
        time.sleep(0.2)
        write(address, names, is_first, *rest)
        second_ended.set()

    monkeypatch.setattr(paddleio.dask, "_write", fail_or_be_late)
    with dask.config.set(scheduler=scheduler, num_workers=3), pytest.raises(OSError, match="disk is full"):
        paddleio.dask.convert(SHARDED.folder, tmp_path / "out" / "model.pdparams")
    assert second_ended.wait(30)
    assert not list(tmp_path.iterdir())


def test_no_shard_is_begun_after_one_has_failed(tmp_path, monkeypatch):
    begun = []

    def fail(address, names, *rest):
        begun.append(names)
        raise OSError("the disk is full")

    monkeypatch.setattr(paddleio.dask, "_write", fail)
    with dask.config.set(scheduler="synchronous"), pytest.raises(OSError, match="disk is full"):
        paddleio.dask.convert(SHARDED.folder, tmp_path / "out" / "model.pdparams")
    assert len(begun) == 1
    assert not list(tmp_path.iterdir())
