"""Runs jobs through real processes on loopback while killing and pausing them, then checks the promise.

Two API nodes, two workers with a group of ranks each, and one Redis that syncs every write. Every eighth job is a
sequence of three shots.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import redis
from cluster import BIN, TINY, Child, Cluster, Json, ask_any, wait_for

STAGES = ("preparing", "denoising", "decoding", "finalizing")
TARGETS = ("rank", "worker", "api", "redis")
ACTIONS = ("kill", "pause")
JOBS_IN_FLIGHT = 8
JOBS_TO_A_SEQUENCE = 8
SHOTS = [{"seconds": 2}, {"seconds": 1.5, "join": "continue"}, {"seconds": 1}]
PATIENCE_SECONDS = 180


class Chaos:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.options = options
        self.random = random.Random(options.seed)
        flags = ["--backend", options.backend, "--device", "cpu", "--group-size", str(options.group_size)]
        self.cluster = Cluster(folder, [*flags, "--model", TINY, "--checkpoint-seconds", "0.1"])
        self.apis = [self.cluster.serve("--no-workers") for _ in range(2)]
        self.workers = [self.cluster.worker() for _ in range(2)]
        self.accepted: list[str] = []
        self.ended: dict[str, Json] = {}
        self.landed: Counter[tuple[str, str]] = Counter()
        self.recoveries: list[float] = []

    # Clients

    def run_clients(self) -> None:
        # The null backend reads the delays. To the engine they are only words.
        clip = {"prompt": "a ball step_ms=40 chunk_ms=40", "size": "64x64", "seconds": 4, "num_inference_steps": 8}
        while len(self.ended) < self.options.jobs:
            while len(self.accepted) < min(self.options.jobs, len(self.ended) + JOBS_IN_FLIGHT):
                number = len(self.accepted)
                path, more = ("/v1/videos", {}) if number % JOBS_TO_A_SEQUENCE else ("/v1/sequences", {"shots": SHOTS})
                reply = ask_any(self.apis, "POST", path, f"order-{number}", clip | {"seed": number} | more)
                self.accepted.append(reply.json()["id"])
            for job_id in [job_id for job_id in self.accepted if job_id not in self.ended][:4]:
                job = ask_any(self.apis, "GET", f"/v1/videos/{job_id}").json()
                if job["status"] in ("completed", "failed"):
                    self.ended[job_id] = job
            time.sleep(0.2)

    # Faults

    def groups(self) -> list[Json]:
        return [json.loads(str(text)) for text in self.cluster.redis.client.hgetall("{backlot}:groups").values()]

    def status(self, job_id: str) -> Json:
        status: Json = json.loads(str(self.cluster.redis.client.hget(f"{{backlot}}:job:{job_id}", "status")))
        return status

    def job_in(self, stage: str) -> Json | None:
        """A running job or shot that Redis has at that stage, and that can afford to lose an attempt."""
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline and len(self.ended) < self.options.jobs:
            running = self.cluster.redis.client.zdiff(["{backlot}:live", "{backlot}:waiting"])
            for job in map(self.status, map(str, running)):
                at = job["progress"]["stage"] if job.get("on_gpu") else "finalizing"
                if job["state"] == "running" and at == stage and job["charged"] < 2:
                    return job
            time.sleep(0.004)
        return None

    def ranks_of(self, job: Json) -> tuple[Child, list[int]] | None:
        """Only ranks that are still children of one of our workers."""
        ranks = [r["pid"] for g in self.groups() if g["report"]["id"] == job["group"] for r in g["report"]["ranks"]]
        return next(((w, ranks) for w in self.workers if ranks and set(ranks) <= set(w.children())), None)

    def inject(self, target: str, action: str, stage: str) -> bool:
        if (target, action, stage) == ("api", "kill", "finalizing") and self.kill_a_finisher():
            return True
        job = self.job_in(stage)
        found = job and self.ranks_of(job)
        if not found:
            return False
        worker, ranks = found
        if target == "rank":
            os.kill(self.random.choice(ranks), signal.SIGKILL if action == "kill" else signal.SIGSTOP)
            killed_at = time.monotonic()
            wait_for(lambda: set(worker.children()) - set(ranks), "new ranks")
            if action == "kill":
                self.recoveries.append(time.monotonic() - killed_at)
            return True

        victim = {"worker": worker, "api": self.random.choice(self.apis), "redis": self.cluster.redis}[target]
        if action == "kill":
            victim.kill()
            victim.start()
        else:
            victim.pause()
            time.sleep(self.cluster.lease * self.random.choice([0.3, 1.5, 2.5]))
            victim.resume()
        return True

    def kill_a_finisher(self) -> bool:
        """Both API nodes, once one of them is joining a sequence."""
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline and len(self.ended) < self.options.jobs:
            joining = map(str, self.cluster.redis.client.zrange("{backlot}:finishing:default", 0, -1))
            if any(self.status(job_id).get("fence") for job_id in joining):
                for api in self.apis:
                    api.kill()
                for api in self.apis:
                    api.start()
                return True
            time.sleep(0.004)
        return False

    def plan(self) -> Iterator[tuple[str, str, str]]:
        """Each fault in each stage. Any eight in a row hold every fault once, and every stage twice."""
        faults = list(itertools.product(TARGETS, ACTIONS))
        self.random.shuffle(faults)
        for lap in itertools.count():
            for place, (target, action) in enumerate(faults):
                yield target, action, STAGES[(lap + place) % len(STAGES)]

    def run_faults(self, clients: threading.Thread) -> None:
        jobs_between = 0.8 * self.options.jobs / self.options.faults
        for target, action, stage in itertools.islice(self.plan(), self.options.faults):
            due = jobs_between * self.landed.total()
            while clients.is_alive():
                with contextlib.suppress(redis.ConnectionError):
                    if len(self.ended) >= due and self.inject(target, action, stage):
                        self.landed[f"{action} {target}", stage] += 1
                        break
                time.sleep(0.05)

    # The verdict

    def undecodable(self, folder: Path) -> list[str]:
        broken = []
        for job_id, job in self.ended.items():
            if job["status"] == "completed":
                clip = folder / "clip.mp4"
                clip.write_bytes(ask_any(self.apis, "GET", f"/v1/videos/{job_id}/content").content)
                if subprocess.run([BIN / "backlot", "qualify", clip], capture_output=True, check=False).returncode:
                    broken.append(job_id)
        return broken

    def run(self) -> Json:
        started = time.monotonic()
        clients = threading.Thread(target=self.run_clients, daemon=True)
        clients.start()
        self.run_faults(clients)
        clients.join()
        self.cluster.await_rest(PATIENCE_SECONDS)  # One video for each job, from the attempt that held the fence.
        shots = [self.status(shot["video_id"]) for job in self.ended.values() for shot in job.get("shots", [])]
        # A shot that was rendered again after it was stored would be one more.
        stored = int(self.cluster.redis.client.zcard("{backlot}:ended")) - len(shots)
        return {
            "jobs": self.options.jobs,
            "completed": sum(job["status"] == "completed" for job in self.ended.values()),
            "stored": stored,
            "shots": len(shots),
            "attempts": sum(job["attempts"] for job in [*self.ended.values(), *shots]),
            "undecodable": self.undecodable(self.cluster.folder),
            "faults": self.landed.total(),
            "faults_by_stage": {s: sum(n for (_, at), n in self.landed.items() if at == s) for s in STAGES},
            "faults_by_kind": {k: sum(n for (of, _), n in self.landed.items() if of == k) for k, _ in self.landed},
            "rank_recovery_seconds": {
                "median": round(statistics.median(self.recoveries or [0]), 3),
                "max": round(max(self.recoveries, default=0), 3),
            },
            "seconds": round(time.monotonic() - started),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--group-size", type=int, default=2)
    parser.add_argument("--backend", choices=["h3", "null"], default="h3")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the stores")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="backlot-chaos-") as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        chaos = Chaos(folder, options)
        try:
            report = chaos.run()
        finally:
            chaos.cluster.close()
    print(json.dumps(report, indent=1))
    whole = report["completed"] == report["stored"] == options.jobs and not report["undecodable"]
    return 0 if whole and report["faults"] == options.faults else 1


if __name__ == "__main__":
    sys.exit(main())
