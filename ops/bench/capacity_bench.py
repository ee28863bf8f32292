"""Measures Redis's memory and the routes' times with a million jobs, and the scripts' times with the worst data."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import clones
from clones import PREFIX, clone
from cluster import ROOT, Api, Cluster, Json, wait_for

SPARED = 1000  # The janitor leaves so many unpacked.
HOUR_MS = 3_600_000
CLIP = {"size": "64x64", "num_inference_steps": 50}
ADMIN_KEY = "the-benchmark-s-admin-key"
WORST_PROMPT = "\x01" * 60_000 + "a"  # JSON has six bytes for each.


def example_prompt() -> str:
    text = (ROOT / "docs/prompts.md").read_text().split("```text\n")[1].split("\n```")[0]
    return re.sub(r"(?<!\n)\n(?!\n)", " ", text)


class Deployment:
    """One server and its Redis, which has Redis's default settings but for its log."""

    def __init__(self, cluster: Cluster, options: argparse.Namespace) -> None:
        self.cluster, self.redis = cluster, cluster.redis.client
        self.request: Json = CLIP | {"prompt": example_prompt()[: options.prompt_length]}
        self.random = random.Random(1)
        self.born = int(time.time() * 1e6)
        self.redis.set(f"{PREFIX}changes", 100_000_000)  # As after a million jobs.
        self.redis.set(f"{PREFIX}packing_from", 2**50)
        self.api = self.serve()
        self.key = self.api.http.post("/admin/api/keys", json={"tenant": "acme"}).raise_for_status().json()["key"]
        self.finished = [self.submit() for _ in range(options.originals)]
        wait_for(lambda: self.count("ended") == options.originals, "the original jobs", 600)
        self.api.terminate()
        self.api = self.serve("--no-workers")
        self.waiting = [self.submit() for _ in range(20)]

    def serve(self, *flags: str) -> Api:
        api = self.cluster.serve("--admin-key", ADMIN_KEY, "--max-queued", "1000000", *flags)
        api.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        self.connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=120)
        return api

    def call(self, method: str, path: str, body: Json | None = None) -> bytes:
        """With the standard library's client, which adds least to the time."""
        key = self.key if path.startswith("/v1") else ADMIN_KEY
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{method} {path}: {reply.status} {text[:300]!r}")
        return text

    def post(self, path: str, body: Json) -> str:
        return str(json.loads(self.call("POST", path, body))["id"])

    def submit(self) -> str:
        return self.post("/v1/videos", self.request | {"seed": self.random.getrandbits(32)})

    def count(self, index: str) -> int:
        return int(self.redis.zcard(PREFIX + index))

    def memory(self, figure: str = "used_memory") -> int:
        return int(self.redis.info("memory")[figure])

    def listed(self, rank: int) -> str:
        return str(self.redis.zrange(f"{PREFIX}tenant:acme", rank, rank)[0])

    def add_finished(self, count: int) -> None:
        for job in self.finished:  # The originals come first, and would hold up the packing of the copies.
            status = json.loads(str(self.redis.hget(f"{PREFIX}job:{job}", "status")))
            status["ended_at"] -= HOUR_MS
            self.redis.hset(f"{PREFIX}job:{job}", "status", json.dumps(status, separators=(",", ":")))
        clone(self.redis, clones.FINISHED, self.finished, count, self.born - 10**9)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """With no server, and with no log to slow the filling."""
        self.api.terminate()
        self.redis.config_set("appendonly", "no")
        yield
        self.redis.config_set("appendonly", "yes")
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled")
        wait_for(lambda: not any(self.redis.info("persistence")[flag] for flag in busy), "Redis's log", 600)
        self.redis.slowlog_reset()
        self.api = self.serve("--no-workers")
        wait_for(lambda: self.api.get("/admin/api/queue?limit=0")["backlogs"], "the scheduler", 600)

    def slowest_scripts(self) -> dict[str, float]:
        """In milliseconds, since the last call."""
        slowest: dict[str, float] = {}
        for entry in self.redis.execute_command("SLOWLOG", "GET", -1, NEVER_DECODE=True):  # type: ignore[no-untyped-call]
            _, _, microseconds, words, *_ = entry
            if words[0].upper().startswith(b"EVAL"):
                name = words[4].decode()
                slowest[name] = max(slowest.get(name, 0), microseconds / 1000)
        self.redis.slowlog_reset()
        return dict(sorted(slowest.items(), key=lambda item: -item[1])[:5])


@contextlib.contextmanager
def deployment(options: argparse.Namespace) -> Iterator[Deployment]:
    with tempfile.TemporaryDirectory(prefix="backlot-bench-") as folder:
        cluster = Cluster(Path(folder), ["--backend", "null"], lease=10)
        try:
            yield Deployment(cluster, options)
        finally:
            cluster.close()


def fill(large: Deployment, options: argparse.Namespace) -> Json:
    """The janitor packs some of the jobs, and the others are copies of those. Gives the figures of memory."""
    unpacked = min(options.janitor_packs, options.finished - SPARED - options.originals)
    with large.stopped():
        before = large.memory()
        large.add_finished(unpacked + SPARED)
        figures = {"bytes of a finished job before it is packed": (large.memory() - before) / (unpacked + SPARED)}
    began = time.perf_counter()
    large.redis.set(f"{PREFIX}packing_from", 0)
    wait_for(lambda: large.count("ended") == SPARED, "the janitor", 600)
    figures["jobs that the janitor packs in a second"] = (unpacked + options.originals) / (time.perf_counter() - began)
    scripts = large.slowest_scripts()

    with large.stopped():
        before, copies = large.memory(), options.finished - unpacked - SPARED - options.originals
        clone(large.redis, clones.PACKED, large.finished, copies, large.born - 10**10)
        figures["bytes of a packed job"] = (large.memory() - before) / max(copies, 1)
        before = large.memory()
        clone(large.redis, clones.WAITING, large.waiting, options.waiting, int(time.time() * 1e6) - options.waiting)
        figures["bytes of a waiting job"] = (large.memory() - before) / options.waiting
    figures["MB that Redis uses"] = large.memory() / 1e6
    figures["MB that its process holds"] = large.memory("used_memory_rss") / 1e6
    return {"memory": figures, "packing": scripts}


def routes(at: Deployment) -> dict[str, Callable[[], Any]]:
    """The jobs that are read are among the oldest, so they are packed where any are."""
    old = [at.listed(at.random.randrange(at.count("tenant:acme") // 2 - 20) + 20) for _ in range(200)]

    def get(path: str) -> Callable[[], bytes]:
        return lambda: at.call("GET", path.format(at.random.choice(old)))

    return {
        "submit": at.submit,
        "poll": get("/v1/videos/{}"),
        "list, the newest 20": get("/v1/videos"),
        "list, 20 old ones": get("/v1/videos?after={}"),
        "list, by a common word": get("/v1/videos?q=cinematic"),
        "list, by metadata that none has, partial": get("/v1/videos?metadata[team]=a&partial=true"),
        "list, by dates": get(f"/v1/videos?created_after={at.born // 10**6}&created_before={int(time.time()) + 1}"),
        "list, by a word that none has, partial": get("/v1/videos?q=zebra&partial=true"),
        "console: queue": get("/admin/api/queue"),
        "console: charts": get("/admin/api/trend"),
        "console: jobs": get("/admin/api/jobs"),
        "console: counts": get("/admin/api/jobs/counts"),
        "console: one job": get("/admin/api/jobs/{}"),
        "console: search for an id": get("/admin/api/jobs?q={}"),
        "console: search for a common word": get("/admin/api/jobs?q=cinematic&state=succeeded"),
        "metrics": get("/metrics"),
        "list, by a status that none has": get("/v1/videos?status=failed"),
        "console: search for a word that none has": get("/admin/api/jobs?q=zebra&state=succeeded"),
    }


def time_routes(small: Deployment, large: Deployment, samples: int) -> dict[str, list[float]]:
    """Medians in milliseconds. The two take turns, so that other load falls on both."""
    both, medians = (routes(small), routes(large)), {}
    for name in sorted(both[0], key=lambda name: name == "submit"):  # It would change what the others read.
        times: tuple[list[float], list[float]] = [], []
        for _ in range(max(1, samples // 20) if "none has" in name else samples):
            for each, taken in zip(both, times, strict=True):
                began = time.perf_counter()
                each[name]()
                taken.append(1000 * (time.perf_counter() - began))
        medians[name] = [statistics.median(taken) for taken in times]
    return medians


def use_worst_data(at: Deployment, count: int) -> None:
    """The largest jobs, takes, sequences and batches that are accepted, and 5,000 tenants' figures."""
    at.redis.hset(f"{PREFIX}tally:gpu_seconds", mapping={f"tenant-{n} key_{n:012x}": n for n in range(5000)})
    worst: Json = CLIP | {"prompt": WORST_PROMPT}
    jobs = [at.post("/v1/videos", worst) for _ in range(count)]
    jobs.append(at.post("/v1/videos", worst | {"n": 2}))
    jobs.append(at.post("/v1/sequences", worst | {"prompt": WORST_PROMPT[-1750:], "shots": [{}] * 64}))
    batch = at.post("/v1/batches", worst | {"requests": [{}] * count})
    wait_for(lambda: json.loads(at.call("GET", f"/v1/batches/{batch}/items"))["data"][0]["video_id"], "the batch")
    for path in ("/v1/videos?limit=100", "/admin/api/jobs?limit=100", "/admin/api/jobs?q=zebra", "/metrics"):
        at.call("GET", path)
    at.call("GET", "/v1/videos?q=zebra&partial=true")
    for job in jobs:
        at.call("POST", f"/v1/videos/{job}/cancel")
    at.call("POST", f"/v1/batches/{batch}/cancel")
    at.call("GET", "/v1/videos?limit=100&status=failed")
    for path in (f"/v1/videos/{jobs[-1]}", f"/v1/batches/{batch}"):
        at.call("DELETE", path)


def measure(options: argparse.Namespace) -> Json:
    with deployment(options) as small, deployment(options) as large:
        with small.stopped():
            small.add_finished(SPARED - options.originals)
        large.redis.config_set("slowlog-log-slower-than", 500)
        large.redis.config_set("slowlog-max-len", 100_000)
        filled = fill(large, options)
        times = time_routes(small, large, options.samples)
        scripts = {"packing": filled["packing"], "the routes above": large.slowest_scripts()}
        use_worst_data(large, options.worst)
        return {
            "memory": filled["memory"],
            "routes": times,
            "scripts": scripts | {"the worst data": large.slowest_scripts()},
        }


def show(report: Json, options: argparse.Namespace) -> None:
    length = len(example_prompt()[: options.prompt_length])
    print(f"{options.finished:,} finished and {options.waiting:,} waiting jobs, with prompts of {length} characters\n")
    for name, value in report["memory"].items():
        print(f"{value:10,.0f}  {name}")
    print(f"\n{'Median, in ms':42}{SPARED:10,}{options.finished:11,}   Ratio")
    for name, (small, large) in report["routes"].items():
        print(f"{name:42}{small:10.2f}{large:11.2f}{large / small:8.1f}")
    print("\nThe slowest scripts in SLOWLOG, in ms")
    for phase, scripts in report["scripts"].items():
        print(f"{phase:18}" + ", ".join(f"{name} {time:.1f}" for name, time in scripts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--finished", type=int, default=1_000_000, help="finished jobs, more than 2,000")
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--prompt-length", type=int, help="cuts the example in docs/prompts.md short")
    parser.add_argument("--originals", type=int, default=32, help="jobs that are really rendered")
    parser.add_argument("--janitor-packs", type=int, default=10_000, help="copies that are really packed")
    parser.add_argument("--samples", type=int, default=200, help="calls of each route")
    parser.add_argument("--worst", type=int, default=100, help="jobs with the worst prompt")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.finished <= 2 * SPARED or options.waiting < 1:
        parser.error("it needs more than 2,000 finished jobs, and one that waits")
    report = measure(options)
    if options.json:
        print(json.dumps(report))
    else:
        show(report, options)


if __name__ == "__main__":
    main()
