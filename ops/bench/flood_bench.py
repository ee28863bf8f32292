"""Measures one tenant's requests while another floods each route in turn."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import math
import os
import re
import resource
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from cluster import Api, Cluster, Json, stolen_seconds, wait_for
from floods import FLOODS, LONG_PROMPT, Flood, Request, Tenant, data_url, get, noise_png, open_session, post, submit

ADMIN_KEY = "the-benchmark-s-admin-key"
KINDS = ("poll", "submit", "picture", "download")
PAUSE_SECONDS = 0.002
LEASE_SECONDS = 2  # Shorter than a flood, so that one can be lost.
WRK_SCRIPT = """
local file = io.open("{request}", "rb")
local text = file:read("*a")
request = function() return text end
"""


class Client:
    """One connection, with little of its own to add to a request's time."""

    def __init__(self, api: Api, key: str) -> None:
        self.connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=60)
        self.headers = {"Authorization": f"Bearer {key}"}

    def begin(self, request: Request) -> http.client.HTTPResponse:
        self.connection.request(request.method, request.path, request.body or None, self.headers | request.headers)
        return self.connection.getresponse()

    def send(self, request: Request) -> tuple[int, bytes]:
        reply = self.begin(request)
        return reply.status, reply.read()

    def make(self, request: Request) -> str:
        status, body = self.send(request)
        if status != 200:
            raise RuntimeError(f"{request.path} was refused: {body.decode()}")
        return str(json.loads(body)["id"])


@dataclass
class Samples:
    milliseconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    refusals: Counter[str] = field(default_factory=Counter)

    def p99(self, kind: str) -> float:
        ordered = sorted(self.milliseconds[kind])
        return ordered[math.ceil(0.99 * len(ordered)) - 1]


def sample(api: Api, tenant: Tenant, seconds: float, samples: Samples) -> None:
    """One request at a time, of each kind in turn."""
    client = Client(api, tenant.key)
    video = f"/v1/videos/{tenant.video}"
    requests = (get(video), submit(), submit(first_frame=tenant.image_url), get(f"{video}/content"))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for kind, request in zip(KINDS, requests, strict=True):
            began = time.perf_counter()
            status, body = client.send(request)
            samples.milliseconds[kind].append(1000 * (time.perf_counter() - began))
            if status == 200 and request.method == "POST":
                status, _ = client.send(post(f"/v1/videos/{json.loads(body)['id']}/cancel", {}))
            if status != 200:
                samples.refusals[f"{kind} {status}"] += 1
            time.sleep(PAUSE_SECONDS)


@contextlib.contextmanager
def image_hosts() -> Iterator[tuple[str, str]]:
    """The URL of a small picture, and one that never answers."""
    picture = noise_png(64)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(picture) + picture)

    with HTTPServer(("127.0.0.1", 0), Handler) as good, socket.create_server(("127.0.0.1", 0), backlog=256) as silent:
        threading.Thread(target=good.serve_forever, args=[0.1], daemon=True).start()
        yield f"http://127.0.0.1:{good.server_port}/a.png", f"http://127.0.0.1:{silent.getsockname()[1]}/a.png"
        good.shutdown()


def enrol(api: Api, name: str, image_url: str, size: str) -> Tenant:
    key = api.http.post("/admin/api/keys", json={"tenant": name}).raise_for_status().json()["key"]
    tenant, client = Tenant(key, image_url), Client(api, key)
    tenant.video = client.make(submit(size=size, seconds=4, first_frame=data_url(noise_png(256))))
    wait_for(lambda: api.history(tenant.video, "succeeded"), "a video")
    return tenant


@contextlib.contextmanager
def flooding(api: Api, flood: Flood, tenant: Tenant, options: argparse.Namespace, report: Json) -> Iterator[None]:
    """Notes in `report` how the flooder fared."""
    connections = min(flood.connections, options.most_connections)
    with contextlib.ExitStack() as stack:
        if flood.sessions:
            opened = [open_session(api.url, tenant.key) for _ in range(connections)]
            for connection, _ in opened:
                stack.enter_context(connection)
            report |= {"served": 0, "refused": sum(not let_in for _, let_in in opened)}
            yield
            return
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "request").write_bytes(flood.request(tenant).as_sent(tenant.key))
        (folder / "flood.lua").write_text(WRK_SCRIPT.format(request=folder / "request"))
        command = ["wrk", "-t1", f"-c{connections}", "-d1h", "-s", str(folder / "flood.lua"), api.url]
        wrk = subprocess.Popen(["nice", "-n", str(options.nice), *command], stdout=subprocess.PIPE, text=True)
        stack.callback(wrk.kill)
        time.sleep(options.lead_in)
        yield
        wrk.send_signal(signal.SIGINT)
        summary = wrk.communicate()[0]
    answered, refused = (re.search(pattern, summary) for pattern in (r"(\d+) requests in", r"3xx responses: (\d+)"))
    if not answered:
        raise RuntimeError(f"wrk failed: {summary}")
    report["refused"] = int(refused[1]) if refused else 0
    report["served"] = int(answered[1]) - report["refused"]


def is_let_in(api: Api, flood: Flood, tenant: Tenant) -> bool:
    """On the flooded route itself."""
    if flood.sessions:
        connection, let_in = open_session(api.url, tenant.key)
        connection.close()
        return let_in
    request = flood.request(tenant)
    # With its own key, and without waiting for a video.
    headers = {name: value for name, value in request.headers.items() if name == "Content-Type"}
    client = Client(api, tenant.key)
    with contextlib.closing(client.connection):
        return client.begin(Request(request.method, request.path, request.body, headers)).status == 200


def run(flood: Flood, options: argparse.Namespace, quiet: Samples) -> tuple[Samples, Json]:
    """On a new deployment, whose only group renders a long job of the other tenant's throughout."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="backlot-floods-")))
        good_url, silent_url = stack.enter_context(image_hosts())
        cluster = Cluster(folder, ["--backend", "null"], options.lease)
        stack.callback(cluster.close)
        api = cluster.serve("--admin-key", ADMIN_KEY, "--allow-private-urls")
        api.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        flooder, other = enrol(api, "flooder", silent_url, "256x256"), enrol(api, "other", good_url, "64x64")
        render = Client(api, other.key).make(submit(prompt="step_ms=2000 silent=1", num_inference_steps=200))
        wait_for(lambda: api.history(render, "granted"), "the long job to start")
        for tenant in (flooder, other):
            tenant.waiting = Client(api, tenant.key).make(submit(prompt=LONG_PROMPT if tenant is flooder else "a"))
        client = Client(api, flooder.key)
        for _ in range(100 if flood.stored_prompt else 0):
            client.send(post(f"/v1/videos/{client.make(submit(prompt=flood.stored_prompt))}/cancel", {}))

        sample(api, other, options.lead_in / 4, Samples())
        sample(api, other, options.seconds / 4, quiet)
        flooded = Samples()
        report: Json = {}
        with flooding(api, flood, flooder, options, report):
            sample(api, other, options.seconds, flooded)
            if not is_let_in(api, flood, other):
                flooded.refusals["the flooded route"] += 1
        details = wait_for(lambda: api.http.get(f"/admin/api/jobs/{render}").json().get("history"), "the flood to ebb")
        events = [event["type"] for event in details]
        report["lost_leases"] = events.count("handed_back") + events.count("retried")
        return flooded, report


def print_table(report: Json) -> None:
    print("| Flood | Served | Refused | Other's refusals | Lost leases |", " | ".join(KINDS), "|")
    print("|---|" + "---:|" * (4 + len(KINDS)))
    print("| None | | | | |", " | ".join(f"{report['quiet_p99_ms'][kind]:.1f} ms" for kind in KINDS), "|")
    for name, row in report["floods"].items():
        counts = (row["served"], row["refused"], sum(row["refusals"].values()), row["lost_leases"])
        ratios = (f"{row['p99_ms'][kind] / report['quiet_p99_ms'][kind]:.1f}x" for kind in KINDS)
        print(f"| `{name}` |", " | ".join([*(f"{count:,}" for count in counts), *ratios]), "|")
    fewest = min(row["samples"] for row in report["floods"].values())
    print(f"\nThe p99 of each kind of request, over at least {fewest} of them, on {report['cores']} cores.")
    print(f"The hypervisor took {report['stolen_cores']:.2f} of them.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--floods", nargs="+", choices=FLOODS, default=list(FLOODS), metavar="NAME", help="(all)")
    parser.add_argument("--seconds", type=float, default=15, help="of each flood, after a quiet quarter of that (15)")
    parser.add_argument("--lead-in", type=float, default=0.5, help="seconds of flood before the measuring (0.5)")
    parser.add_argument("--most-connections", type=int, default=2000, help="of the flooder (2000)")
    parser.add_argument("--nice", type=int, default=10, help="of the flooder's client (10)")
    parser.add_argument("--lease", type=float, default=LEASE_SECONDS, help="in seconds (2)")
    parser.add_argument("--json", action="store_true", help="answer as JSON")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    quiet = Samples()
    rows: Json = {}
    began, stolen_before = time.monotonic(), stolen_seconds()
    for name in options.floods:
        flooded, rows[name] = run(FLOODS[name], options, quiet)
        rows[name] |= {"refusals": flooded.refusals, "samples": len(flooded.milliseconds["poll"])}
        rows[name]["p99_ms"] = {kind: flooded.p99(kind) for kind in KINDS}
    if quiet.refusals:
        raise RuntimeError(f"requests were refused with no flood: {quiet.refusals}")
    cores = len(os.sched_getaffinity(0))
    report = {"cores": cores, "quiet_p99_ms": {kind: quiet.p99(kind) for kind in KINDS}, "floods": rows}
    report["stolen_cores"] = (stolen_seconds() - stolen_before) / (time.monotonic() - began)
    if options.json:
        print(json.dumps(report, indent=1))
    else:
        print_table(report)


if __name__ == "__main__":
    main()
