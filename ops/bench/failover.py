"""Runs jobs through real processes while real Sentinels fail Redis over, then checks the promise.

Two API nodes, two workers with the null backend, and three hosts in network namespaces, each with a server and a
Sentinel. The servers keep nothing on disk. Clients submit and poll all through each failover.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import httpx
from cluster import Cluster, Json, ask_any
from network import Network, move_to_own_network
from sentinels import NAME, Server, WatchedRedis

FAULTS = ("kill", "pause", "cut off", "cut from its peers", "switch over")
CLIP = {"prompt": "a ball step_ms=30", "size": "64x64", "num_inference_steps": 4}
SECONDS_OF_TRAFFIC = 4  # Around each fault. A failover takes about half of that.


class Failovers:
    def __init__(self, folder: Path, redis: WatchedRedis, network: Network, options: argparse.Namespace) -> None:
        self.redis, self.network, self.options = redis, network, options
        self.random = random.Random(options.seed)
        flags = ["--backend", "null", "--checkpoint-seconds", "0.05", *["--allow-lossy-redis"] * options.no_wait]
        self.cluster = Cluster(folder, flags, lease=10)
        self.cluster.other_redis = redis.url + "?replicas=0" * options.no_wait
        self.apis = [self.cluster.serve("--no-workers") for _ in range(2)]
        self.workers = [self.cluster.worker("--groups", "2") for _ in range(2)]
        self.apis[0].await_ready(4)
        self.clients = ThreadPoolExecutor(64)
        self.numbers = itertools.count()
        self.acknowledged: list[str] = []
        self.lost: set[str] = set()
        self.ends: dict[str, set[tuple[str, int]]] = defaultdict(set)  # Each job's, as clients were shown them.
        self.faults: Counter[str] = Counter()
        self.seconds_to: dict[str, list[float]] = defaultdict(list)

    # Clients

    def submit(self) -> str:
        number = next(self.numbers)
        job_id = str(ask_any(self.apis, "POST", "/v1/videos", f"order-{number}", CLIP | {"seed": number}).json()["id"])
        self.acknowledged.append(job_id)
        return job_id

    def has_ended(self, job_id: str) -> bool:
        try:
            job = ask_any(self.apis, "GET", f"/v1/videos/{job_id}").json()
        except httpx.HTTPStatusError:
            self.lost.add(job_id)
            return True
        if job["status"] in ("completed", "failed"):
            self.ends[job_id].add((job["status"], job["attempts"]))
        return job_id in self.ends

    def await_end(self, job_id: str) -> None:
        deadline = time.monotonic() + 120
        while not self.has_ended(job_id) and time.monotonic() < deadline:
            time.sleep(0.1)

    def order_after(self, seconds: float) -> None:
        time.sleep(seconds)
        self.await_end(self.submit())

    def time_recovery(self) -> None:
        promoted_at = time.monotonic()
        job_id = self.submit()
        self.seconds_to["accept"].append(time.monotonic() - promoted_at)
        self.await_end(job_id)
        self.seconds_to["complete"].append(time.monotonic() - promoted_at)

    # Faults

    @contextlib.contextmanager
    def inflicted(self, fault: str, primary: Server) -> Iterator[None]:
        peers = [server.host for server in self.redis.others(primary)]
        if fault == "kill":
            primary.kill()
        elif fault == "pause":
            primary.pause()
        elif fault == "switch over":
            self.random.choice(self.redis.sentinels).client.sentinel_failover(NAME)
        else:
            self.network.cut(primary.host, [*peers, self.network.here] if fault == "cut off" else peers)
        yield
        if fault == "kill":
            self.redis.start_as_replica(primary, self.redis.await_successor(primary))
        primary.resume()
        self.network.mend(primary.host)

    def fail_over(self, fault: str, jobs: int) -> None:
        primary = self.redis.await_health()
        delays = [self.random.uniform(0, SECONDS_OF_TRAFFIC) for _ in range(jobs - 1)]
        orders: list[Future[None]] = [self.clients.submit(self.order_after, delay) for delay in delays]
        time.sleep(1)
        with self.inflicted(fault, primary):
            self.redis.await_successor(primary)
            orders.append(self.clients.submit(self.time_recovery))
            # Every other time the old primary is back at once, while a replica may still follow it.
            if self.faults[fault] % 2 == 1:
                orders[-1].result()
        for order in orders:
            order.result()
        self.faults[fault] += 1

    # The verdict

    def published_twice(self) -> list[str]:
        """Jobs with two ends, two videos, or two workers that were told that they had completed it."""
        logs = "".join(worker.log for worker in self.workers)
        told = Counter(re.findall(r"(video_\w+): completed", logs))
        stored = Counter(video.parent.name for video in self.cluster.stored("jobs/*/*-video.mp4"))
        return [job for job in self.acknowledged if max(len(self.ends[job]), told[job], stored[job]) > 1]

    def run(self) -> Json:
        started = time.monotonic()
        count = self.options.failovers
        for number, fault in enumerate(itertools.islice(itertools.cycle(FAULTS), count)):
            self.fail_over(fault, len(range(number, self.options.jobs, count)))
        self.redis.await_health()
        for job_id in self.acknowledged:
            self.has_ended(job_id)
        with contextlib.suppress(AssertionError):
            self.cluster.await_rest()
        completed = [job for job, ends in self.ends.items() if {status for status, _ in ends} == {"completed"}]
        return {
            "server": self.options.server,
            "failovers": self.faults,
            "acknowledged": len(self.acknowledged),
            "completed": len(set(completed) - self.lost),
            "lost": sorted(self.lost),
            "published_twice": self.published_twice(),
            "audit": self.cluster.audit(at_rest=True),
            "seconds_from_promotion_to": {
                what: {"median": round(statistics.median(times), 2), "max": round(max(times), 2)}
                for what, times in self.seconds_to.items()
            },
            "seconds": round(time.monotonic() - started),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--failovers", type=int, default=50)
    parser.add_argument("--server", default="redis-server", help="or valkey-server")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-wait", action="store_true", help="with ?replicas=0, to see what that loses")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the store")
    options = parser.parse_args()
    move_to_own_network()

    with tempfile.TemporaryDirectory(prefix="backlot-failover-") as temporary, contextlib.ExitStack() as stack:
        folder = options.keep or Path(temporary)
        network = Network(3)
        redis = stack.enter_context(contextlib.closing(WatchedRedis(folder, options.server, network.hosts)))
        failovers = Failovers(folder, redis, network, options)
        stack.callback(failovers.cluster.close)
        report = failovers.run()
    print(json.dumps(report, indent=1))
    broken = report["lost"] or report["published_twice"] or report["audit"]
    return 0 if report["completed"] == options.jobs and not broken else 1


if __name__ == "__main__":
    sys.exit(main())
