"""Real backlot and Redis processes on loopback, for the chaos run and the end-to-end tests."""

from __future__ import annotations

import contextlib
import functools
import glob
import itertools
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import httpx
import redis

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / os.environ.get("BACKLOT_BUILD", "build") / "bin"
NULL_BIN = BIN.parent / "null/bin"  # Its ranks have no engine, and start without loading libtorch.
TINY = ROOT / "ops/models/tiny"  # Unlike the demo model, it answers to every input at every size.
DEMO = ROOT / "ops/models/demo"
# Below the ports that the kernel hands out, any of which an outgoing connection may take at any moment.
PORT_BLOCKS = range(10_000, 16_000, 200)
# No process that is started here can ask a real metadata service, STS or S3, whatever else it is told.
FENCE = {"BACKLOT_AWS_HOSTS": "127.0.0.1,videos.localhost"}
NO_CREDENTIALS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

T = TypeVar("T")
Json = dict[str, Any]


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


def files_in(folder: Path, pattern: str) -> list[Path]:
    """Like Path.glob, which raises if a server removes one of the folders meanwhile."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)]


@functools.cache
def own_ports() -> Iterator[int]:
    """A block that this process claims, until it exits, by listening on its first port."""
    for first in PORT_BLOCKS:
        with contextlib.suppress(OSError):
            socket.create_server(("127.0.0.1", first)).detach()
            return itertools.cycle(range(first + 1, first + PORT_BLOCKS.step))
    raise RuntimeError("every block of ports is claimed; run fewer tests at once")


def free_port() -> int:
    """One that stays free while its server starts, or is down."""
    for port in itertools.islice(own_ports(), PORT_BLOCKS.step):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("all of this process's ports are in use; end the servers that earlier runs left")


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def clean_environment(**extra: str) -> dict[str, str]:
    """This process's, less any setting that would change what backlot does."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("BACKLOT_", "AWS_"))}
    return inherited | NO_CREDENTIALS | extra | FENCE


def stolen_seconds() -> float:
    """For how long a hypervisor has kept this machine's cores waiting, which spoils any latency measured then."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Child:
    """A process that can be killed, paused and started again with the same command."""

    def __init__(self, command: Sequence[str | Path], log: Path, **environment: str) -> None:
        self.command = [str(word) for word in command]
        self.environment = clean_environment(**environment)
        self.log_file = log
        self.start()

    def start(self) -> None:
        with self.log_file.open("a") as log:
            self.log_start = log.tell()
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.environment)

    @property
    def log(self) -> str:
        """Since the last start."""
        return self.log_file.read_bytes()[self.log_start :].decode(errors="replace")

    def await_log(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            if ended and not match:
                raise RuntimeError(f"{self.command[0]} exited:\n{self.log}")
            return match

        return wait_for(found, f"'{pattern}' in {self.log_file}")

    def children(self) -> list[int]:
        pids: list[int] = []
        for thread in files_in(Path(f"/proc/{self.process.pid}/task"), "*"):
            with contextlib.suppress(OSError):
                pids += map(int, (thread / "children").read_text().split())
        return pids

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def terminate(self) -> int:
        self.process.terminate()
        self.resume()
        try:
            return self.process.wait(40)
        finally:
            self.kill()


class RedisServer(Child):
    program = "redis-server"

    def __init__(self, folder: Path, *settings: str) -> None:
        folder.mkdir()
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, decode_responses=True, protocol=2)
        listen = ["--bind", "127.0.0.1", "--port", str(self.port)]
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        super().__init__([self.program, "--dir", folder, *listen, *durable, *settings], folder / "log")

    def start(self) -> None:
        super().start()
        self.await_log("eady to accept connections")


class Api(Child):
    """A `backlot serve`."""

    def start(self) -> None:
        super().start()
        self.url = self.await_log(r"listening on (\S+)")[1]
        # It speaks plain HTTP, so the certificates need not be loaded.
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def get(self, path: str) -> Json:
        reply: Json = self.http.get(path).raise_for_status().json()
        return reply

    def submit(self, prompt: str = "a red ball", **fields: object) -> str:
        request = {"prompt": prompt, "size": "64x64", "num_inference_steps": 3, "seed": 1} | fields
        return str(self.http.post("/v1/videos", json=request).raise_for_status().json()["id"])

    def job(self, job_id: str) -> Json:
        return self.get(f"/v1/videos/{job_id}")

    def await_job(self, job_id: str, condition: Callable[[Json], object], seconds: float = 60) -> Json:
        def met() -> Json | None:
            reply = self.http.get(f"/v1/videos/{job_id}")
            return reply.json() if reply.status_code != 503 and condition(reply.raise_for_status().json()) else None

        return wait_for(met, f"job {job_id}", seconds)

    def await_end(self, job_id: str, seconds: float = 60) -> Json:
        return self.await_job(job_id, lambda job: job["status"] in ("completed", "failed"), seconds)

    def video(self, job_id: str) -> bytes:
        """Once the job has ended."""
        self.await_end(job_id)
        return self.http.get(f"/v1/videos/{job_id}/content").raise_for_status().content

    def history(self, job_id: str, kind: str | None = None) -> list[Json]:
        return [event for event in self.get(f"/admin/api/jobs/{job_id}")["history"] if kind in (None, event["type"])]

    def groups(self, state: str | None = None) -> list[Json]:
        return [group for group in self.get("/admin/api/groups")["data"] if state in (None, group["state"])]

    def await_ready(self, groups: int = 1) -> list[Json]:
        return wait_for(lambda: ready if len(ready := self.groups("ready")) >= groups else None, "ready groups")


def ask_any(apis: Sequence[Api], method: str, path: str, key: str = "", body: Json | None = None) -> httpx.Response:
    """Tries each API node in turn until one answers, as a client behind a load balancer would."""
    nodes = itertools.cycle([api.url for api in apis])

    def answer() -> httpx.Response | None:
        with contextlib.suppress(httpx.TransportError):
            reply = client.request(method, next(nodes) + path, json=body, headers={"Idempotency-Key": key})
            return None if reply.status_code == 503 else reply.raise_for_status()
        return None

    with httpx.Client(timeout=1, trust_env=False, verify=False) as client:
        return wait_for(answer, f"an answer to {method} {path}", 180)


class Cluster:
    """Processes that share one Redis and one store, all under `folder`. `flags` go to each that runs workers."""

    def __init__(
        self, folder: Path, flags: Sequence[str | Path] = (), lease: float = 2, redis_folder: Path | None = None
    ) -> None:
        self.folder = folder
        self.flags = list(flags)
        self.lease = lease
        self.objects = folder / "objects"
        self.store = f"file://{self.objects}"
        self.redis = RedisServer((redis_folder or folder) / "redis")
        self.other_redis: str | None = None  # A URL to use in its place.
        self.nodes: list[Child] = []

    @property
    def redis_url(self) -> str:
        return self.other_redis or self.redis.url

    def command(self, role: str, flags: Sequence[str | Path]) -> list[str | Path]:
        shared = ["--redis", self.redis_url, "--store", self.store, "--lease-seconds", str(self.lease)]
        words: list[str | Path] = [role, "--data-dir", self.folder / "data", *shared, *self.flags, *flags]
        backends = [value for flag, value in itertools.pairwise(words) if flag == "--backend"]
        return [(NULL_BIN if backends[-1:] == ["null"] and NULL_BIN.exists() else BIN) / "backlot", *words]

    def serve(self, *flags: str | Path, **environment: str) -> Api:
        log = self.folder / f"serve-{len(self.nodes)}.log"
        node = Api(self.command("serve", ["--port", str(free_port()), *flags]), log, **environment)
        self.nodes.append(node)
        return node

    def worker(self, *flags: str | Path, **environment: str) -> Child:
        log = self.folder / f"worker-{len(self.nodes)}.log"
        self.nodes.append(Child(self.command("worker", flags), log, **environment))
        return self.nodes[-1]

    def stored(self, pattern: str) -> list[Path]:
        return files_in(self.objects, pattern)

    def audit(self, *, at_rest: bool) -> list[str]:
        """The promises that the stored history breaks. At rest, nothing may be unfinished or left over either."""
        command = [str(BIN / "backlot-audit"), self.redis_url, *([str(self.objects)] if at_rest else [])]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return (result.stdout + result.stderr).splitlines() or ["the audit failed"] * bool(result.returncode)

    def await_rest(self, seconds: float = 30) -> None:
        try:
            wait_for(lambda: not self.audit(at_rest=True), "a clean audit", seconds)
        except TimeoutError:
            raise AssertionError("\n".join(self.audit(at_rest=True))) from None

    def close(self) -> None:
        for child in [*self.nodes, self.redis]:
            child.kill()
