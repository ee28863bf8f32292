"""Measures the list's filters among the 100,000 videos of one tenant, or serves those for a look at the studio."""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from capacity_bench import example_prompt
from clones import PREFIX
from cluster import Api, Cluster, Json
from library import RARE_WORD, YEAR_MS, add_videos

SIZES = ("448x256", "256x448", "320x320")


@contextlib.contextmanager
def library_of(options: argparse.Namespace) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="backlot-bench-") as folder:
        cluster = Cluster(Path(folder), ["--backend", "null"], lease=10)
        try:
            redis = cluster.redis.client
            redis.set(f"{PREFIX}changes", options.videos)
            api = cluster.serve()
            originals = [api.submit(seed=seed, size=SIZES[seed % len(SIZES)]) for seed in range(options.originals)]
            for job in originals:
                api.await_end(job, 600)
            api.terminate()
            add_videos(redis, originals, options.videos, example_prompt())
            yield cluster
        finally:
            cluster.close()


def first_page(api: Api, query: str) -> tuple[int, list[float]]:
    """How many videos it has, and the milliseconds of each call that it took."""
    found, after, calls = 0, "", []
    while True:
        began = time.perf_counter()
        page = api.get(f"/v1/videos?{query}&after={after}")
        calls.append(1000 * (time.perf_counter() - began))
        found, after = found + len(page["data"]), page["last_id"]
        if found >= 20 or not page["has_more"]:
            return found, calls


def resident_megabytes(api: Api) -> float:
    return int(Path(f"/proc/{api.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1000


def measure(cluster: Cluster, options: argparse.Namespace) -> Json:
    long_ago = int(time.time()) - YEAR_MS // 2000
    queries = {
        "No filter": "",
        "A word that all have": "q=cinematic",
        "Two words that one in 77 has": "q=fox+harbour",
        "A day, half a year ago": f"created_after={long_ago}&created_before={long_ago + 86_400}",
        "A metadata value that one has": f"metadata[shot]=shot-{options.videos // 2}",
        "A word that none has": "q=zebra",
        "A word that three have": f"q={RARE_WORD}",
        "The same, by partial pages": f"q={RARE_WORD}&partial=true",
    }
    redis, lists, growth = cluster.redis.client, {}, 0.0
    redis.config_set("slowlog-log-slower-than", 500)
    redis.config_set("slowlog-max-len", 100_000)
    for name, query in queries.items():
        api = cluster.serve("--no-workers")  # Each starts with no cards.
        api.http.timeout = 600
        api.get("/v1/videos")
        before = resident_megabytes(api)
        found, calls = first_page(api, query)
        again = statistics.median(sum(first_page(api, query)[1]) for _ in range(options.samples))
        lists[name] = {"found": found, "first": sum(calls), "longest call": max(calls), "again": again}
        growth = max(growth, resident_megabytes(api) - before)
        api.terminate()
    slow = redis.execute_command("SLOWLOG", "GET", -1, NEVER_DECODE=True)  # type: ignore[no-untyped-call]
    scripts = [entry[2] / 1000 for entry in slow if entry[3][4:] and entry[3][4].startswith(b"list")]
    return {"lists": lists, "server's growth in MB": growth, "slowest script in ms": max(scripts, default=0)}


def show(report: Json) -> None:
    print(f"{'In ms':32}{'Found':>6}{'First time':>12}{'Longest call':>14}{'Again':>10}")
    for name, row in report.pop("lists").items():
        print(f"{name:32}{row['found']:6}{row['first']:12.1f}{row['longest call']:14.1f}{row['again']:10.1f}")
    for name, figure in report.items():
        print(f"The {name}: {figure:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=100_000)
    parser.add_argument("--originals", type=int, default=6, help="videos that are really rendered")
    parser.add_argument("--samples", type=int, default=5, help="repeats of each list")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--serve", action="store_true", help="measure nothing, and serve until SIGINT or SIGTERM")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), library_of(options) as cluster:
        if options.serve:
            print(f"{cluster.serve().url}/studio", flush=True)
            signal.pause()
        elif options.json:
            print(json.dumps(measure(cluster, options)))
        else:
            show(measure(cluster, options))


if __name__ == "__main__":
    main()
