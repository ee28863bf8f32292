"""Times a submit and a poll against a lone Redis, and against one with replicas, in one run on loopback."""

from __future__ import annotations

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cluster import Cluster
from sentinels import WatchedRedis

SYNCED = ("appendonly yes", "appendfsync always")


def milliseconds(call: Callable[[], object], count: int) -> str:
    """The median and the 99th percentile, as two cells."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times):.2f} ms | {statistics.quantiles(times, n=100)[98]:.2f} ms"


def measure(folder: Path, name: str, url: str | None, count: int) -> None:
    folder.mkdir()
    with contextlib.closing(Cluster(folder, lease=10)) as cluster:
        cluster.other_redis = url
        api = cluster.serve("--no-workers")
        job = api.submit()
        print(f"| {name} | {milliseconds(api.submit, count)} | {milliseconds(lambda: api.job(job), count)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    count = parser.parse_args().requests

    print("| Redis | Submit | Its p99 | Poll | Its p99 |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory(prefix="backlot-replicas-") as temporary:
        folder = Path(temporary)
        measure(folder / "lone", "One server with a synced log", None, count)
        for logs, settings in (("no logs", ()), ("synced logs", SYNCED)):
            with contextlib.closing(WatchedRedis(folder / str(len(settings)), settings=settings)) as redis:
                direct = f"redis://{redis.servers[0].address}/1"
                measure(folder / f"direct, {logs}", f"Two replicas, {logs}", direct, count)
                measure(folder / f"watched, {logs}", f"Two replicas and Sentinels, {logs}", redis.url, count)


if __name__ == "__main__":
    main()
