"""Measures how busy one scheduler and one Redis keep a large fleet of stand-ins for workers."""

from __future__ import annotations

import argparse
import json
import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import IO

import httpx
from cluster import BIN, Api, Cluster, Json, stolen_seconds

# What a load balancer, Prometheus and an open console ask for. One of them is asked each second.
ROUTES = ("/readyz", "/metrics", "/admin/api/queue", "/admin/api/groups", "/admin/api/hosts")
SLOW_MICROSECONDS = 2000
PATIENCE_SECONDS = 300


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for, which for Redis are the rewrites of its log."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def next_line(lines: IO[bytes], seconds: float) -> Json | None:
    if not select.select([lines], [], [], seconds)[0]:
        return None
    line: Json = json.loads(lines.readline() or sys.exit("backlot-stand-ins has exited"))
    return line


def await_line(lines: IO[bytes], what: str) -> Json:
    return next_line(lines, PATIENCE_SECONDS) or sys.exit(f"gave up waiting for {what}")


def usage(cluster: Cluster, api: Api, stand_ins: int) -> dict[str, float]:
    stats = cluster.redis.client.info("everything")
    return {
        "seconds": time.monotonic(),
        "redis": cpu_seconds(cluster.redis.process.pid),
        "redis_thread": stats["used_cpu_user_main_thread"] + stats["used_cpu_sys_main_thread"],
        "serve": cpu_seconds(api.process.pid),
        "stand_ins": cpu_seconds(stand_ins),
        "stolen": stolen_seconds(),
        "scripts": stats["cmdstat_evalsha"]["calls"],
        "bytes_out": stats["total_net_output_bytes"],
    }


def slow_scripts(cluster: Cluster) -> dict[str, list[float]]:
    """Milliseconds, by the script's name."""
    times = defaultdict(list)
    for entry in cluster.redis.client.slowlog_get(-1):
        command = entry["command"]
        words = (command.decode(errors="replace") if isinstance(command, bytes) else command).split()
        if words[0] == "EVALSHA":
            times[words[4]].append(entry["duration"] / 1000)
    return times


def measure(cluster: Cluster, groups: int, job_seconds: float, options: argparse.Namespace) -> Json:
    redis = cluster.redis.client
    redis.config_set("maxclients", 3 * groups + 100)
    redis.config_set("slowlog-max-len", 100_000)
    redis.config_set("slowlog-log-slower-than", SLOW_MICROSECONDS)
    if options.no_log:
        redis.config_set("appendonly", "no")
    flags = ["--no-workers", *["--allow-lossy-redis"] * options.no_log]
    cluster.serve(*flags).terminate()  # It pairs the store with Redis. The next one finds a full queue.

    # Real workers have cores of their own. Here their thousands of threads would crowd out Redis's one.
    words: list[object] = ["nice", BIN / "backlot-stand-ins", cluster.redis.url]
    words += [groups, job_seconds, options.waiting, options.seconds]
    with subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as fleet:
        assert fleet.stdout
        try:
            await_line(fleet.stdout, "a full queue")
            redis.slowlog_reset()
            api = cluster.serve(*flags)
            start = await_line(fleet.stdout, "every group to have a job")
            before = usage(cluster, api, fleet.pid)
            replies = defaultdict(list)
            asked = 0
            unanswered = 0
            while not (result := next_line(fleet.stdout, 1)):
                route = ROUTES[asked % len(ROUTES)]
                asked += 1
                try:
                    replies[route].append(api.http.get(route).raise_for_status().elapsed.total_seconds())
                except httpx.HTTPError:  # A fleet that is too large for the machine has its column too.
                    unanswered += 1
            used = {name: value - before[name] for name, value in usage(cluster, api, fleet.pid).items()}
        finally:
            fleet.kill()
    return start | result | {"used": used, "replies": replies, "unanswered": unanswered, "slow": slow_scripts(cluster)}


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{1000 * seconds:,.0f} ms"


def column(run: Json) -> dict[str, str]:
    used = run["used"]
    seconds, jobs = used["seconds"], max(run["jobs"], 1)
    cells = {
        "Idle time": f"{run['idle_share']:.2%}",
        "Between two jobs, median": milliseconds(run["median_gap"]),
        "Between two jobs, 99th percentile": milliseconds(run["p99_gap"]),
        "Jobs a second": f"{run['jobs'] / seconds:.1f}",
        "Scripts a second": f"{used['scripts'] / seconds:,.0f}",
        "Redis sends": f"{used['bytes_out'] / seconds / 1e6:.1f} MB/s",
        "Writes refused for a lost lease": str(run["refusals"]),
        "Calls that failed": str(run["failed_calls"]),
        "Requests that failed": str(run["unanswered"]),
        "From a cold start until every group has a job": f"{run['seconds_until_all_started']:.1f} s",
    }
    parts = {
        "redis_thread": "Redis's main thread",
        "redis": "all of Redis",
        "serve": "`serve`",
        "stand_ins": "stand-ins",
        "stolen": "taken by the hypervisor",
    }
    cells |= {f"Cores, {name}": f"{used[part] / seconds:.2f}" for part, name in parts.items()}
    cells |= {
        f"CPU time for a job, {parts[part]}": f"{1000 * used[part] / jobs:.1f} ms" for part in ("redis_thread", "serve")
    }
    for route in ROUTES:
        times = run["replies"].get(route)
        cells[f"`GET {route}`, median"] = milliseconds(statistics.median(times) if times else None)
    longest = sorted(((max(times), name) for name, times in run["slow"].items()), reverse=True)
    cells["Longest scripts"] = ", ".join(f"{name} {most:.0f} ms" for most, name in longest[:3])
    cells["Scripts over 20 ms"] = str(sum(each > 20 for times in run["slow"].values() for each in times))
    return cells


def fleet_of(text: str) -> tuple[int, float]:
    groups, _, job_seconds = text.partition("x")
    return int(groups), float(job_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleets", nargs="*", type=fleet_of, default=[(1000, 10.0)], metavar="GROUPSxSECONDS",
                        help="how many groups, and how long a job holds one (default: 1000x10)")  # fmt: skip
    parser.add_argument("--waiting", type=int, default=100_000, help="jobs in the queue, at all times")
    parser.add_argument("--seconds", type=float, default=40, help="how long to measure")
    parser.add_argument("--no-log", action="store_true", help="turn Redis's log off, where it would sync each write")
    parser.add_argument("--audit", action="store_true", help="check every job's history too; for short queues")
    options = parser.parse_args()
    if any(not 0 < groups <= options.waiting or not 0 < length <= options.seconds for groups, length in options.fleets):
        parser.error("a fleet needs from 1 to --waiting groups, and jobs that end within --seconds")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    columns = {}
    for groups, job_seconds in options.fleets:
        with tempfile.TemporaryDirectory() as folder:
            cluster = Cluster(Path(folder), lease=10)
            try:
                columns[f"{groups:,} groups, {job_seconds:g} s"] = column(
                    measure(cluster, groups, job_seconds, options)
                )
                if findings := options.audit and cluster.audit(at_rest=False):
                    sys.exit("\n".join(findings))
            finally:
                cluster.close()
    print("| | " + " | ".join(columns) + " |\n|---|" + "---:|" * len(columns))
    for row in next(iter(columns.values())):
        print(f"| {row} | " + " | ".join(cells[row] for cells in columns.values()) + " |")


if __name__ == "__main__":
    main()
