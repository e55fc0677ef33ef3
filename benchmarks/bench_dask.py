"""Converting a sharded checkpoint on a local Dask cluster: one worker process against two, of one thread each."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from distributed import Client
from harness import Report, race
from workloads import weights

import paddleio


def cluster_of(workers: int) -> Client:
    client = Client(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0", set_as_default=False)
    client.run(paddleio.set_num_threads, 1)
    return client


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder, cluster_of(1) as one, cluster_of(2) as two:
        source, target = Path(folder, "in"), Path(folder, "out")
        paddleio.save(source / "model.pdparams", weights(512, 4 << 20), max_shard_size="128MiB")

        def convert(client: Client) -> None:
            with client.as_current():
                paddleio.dask.convert(source, target / "model.safetensors", dtype="bfloat16", durable=False)

        contestants = {"one": lambda: convert(one), "two": lambda: convert(two)}
        seconds = race(contestants, between=lambda: shutil.rmtree(target, ignore_errors=True))
    report.speedup("2 GiB in 16 shards to bfloat16, two workers", seconds["two"], "one worker", seconds["one"])
    report.finish()


if __name__ == "__main__":
    main()
