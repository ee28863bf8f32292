"""One tenant takes all that it can of something, and another is still served. flood_bench.py has the times."""

import contextlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import floods
import httpx
import pytest
from cluster import ROOT, Api, wait_for
from command import succeed
from films import SHARED, serve_with_keys, tenant
from image_host import ImageHost
from live import Client

CLIP = SHARED | {"prompt": "silent=1"}


def key_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


@contextlib.contextmanager
def unanswered(api, client, request, count):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(floods.connect(api.url, request.as_sent(key_of(client)))) for _ in range(count)]


def test_links_that_hang_leave_threads_for_another_tenants(cluster):
    api = serve_with_keys(cluster, "--no-workers", "--allow-private-urls")
    flooder, other = tenant(api, "flooder"), tenant(api, "other")
    with ImageHost() as host, unanswered(api, flooder, floods.submit(first_frame=f"{host.url}/wide.png?slow"), 40):
        wait_for(lambda: len(host.paths) >= 16, "the flooder's downloads")
        assert other.post("/v1/videos", json=CLIP | {"first_frame": f"{host.url}/wide.png"}).status_code == 200
        assert host.paths.count("/wide.png?slow") == 16


def test_sprite_sheets_that_hang_hold_up_no_submit_and_no_other_tenant(cluster):
    api = serve_with_keys(cluster)
    flooder, other = tenant(api, "flooder"), tenant(api, "other")
    stuck, video = (each.post("/v1/videos", json=CLIP, headers={"Prefer": "wait"}).json() for each in (flooder, other))
    pipe = cluster.objects / "jobs" / stuck["id"] / "backlot-spritesheet.jpg"
    os.mkfifo(pipe)  # Opening it blocks, as a stalled store would.
    try:
        # By its link, which needs no key, and still uses its owner's share.
        link = stuck["data"][0]["url"].removeprefix(api.url) + "&variant=spritesheet"
        with unanswered(api, flooder, floods.get(link, Authorization=""), 40):
            picture = CLIP | {"first_frame": floods.data_url(floods.noise_png(64))}
            for client in (flooder, other):
                assert client.post("/v1/videos", json=picture).status_code == 200
            assert other.get(f"/v1/videos/{video['id']}/content?variant=spritesheet").status_code == 200
    finally:
        writer = os.open(pipe, os.O_RDWR)
        pipe.unlink()
        os.close(writer)


def test_idle_sessions_leave_room_for_another_tenants(cluster):
    api = serve_with_keys(cluster, "--max-sessions", "10")
    flooder, other = tenant(api, "flooder", max_running=1), tenant(api, "other")
    idle = [Client(api, f"/ws?api_key={key_of(flooder)}").start() for _ in range(9)]
    for client in idle:
        client.until("queue_status")
    refused = Client(api, f"/ws?api_key={key_of(flooder)}")
    assert (refused.until_closed(), refused.last("error")["error_code"]) == (1013, "rate_limited")
    client = Client(api, f"/ws?api_key={key_of(other)}").start(["silent=1"])
    client.until("ltx2_segment_complete")
    for each in (*idle, client):
        each.socket.close()


def test_a_tenant_cannot_fill_the_queue(cluster):
    api = serve_with_keys(cluster, "--no-workers", "--max-queued", "20")
    flooder, other = tenant(api, "flooder"), tenant(api, "other")
    replies = [flooder.post("/v1/videos", json=CLIP) for _ in range(19)]
    assert [reply.status_code for reply in replies[:18]] == [200] * 18
    assert code_of(replies[18]) == (429, "queue_full")
    assert other.post("/v1/videos", json=CLIP).status_code == 200


def test_a_stream_has_the_prompt_once_and_redis_sends_it_once(cluster):
    api = cluster.serve("--no-workers")
    cluster.worker()
    prompt = "step_ms=100 silent=1 " + floods.LONG_PROMPT
    job = api.submit(prompt, num_inference_steps=200)
    api.await_job(job, lambda video: video["step"] > 0)
    with api.http.stream("GET", f"/v1/videos/{job}/events") as stream:
        events = (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {"))
        assert "prompt" not in next(events)
        before = cluster.redis.client.info("stats")["total_net_output_bytes"]
        changes = [next(events) for _ in range(5)]
        sent = cluster.redis.client.info("stats")["total_net_output_bytes"] - before
        api.http.post(f"/v1/videos/{job}/cancel")
        *changes, last = *changes, *events
    assert not any("prompt" in change for change in changes)
    assert last["prompt"] == prompt
    assert sent < 3 * len(prompt)


@pytest.mark.alone
def test_the_benchmark_runs():
    flags = ["--floods", "polls", "sessions", "--seconds", 0.3, "--most-connections", 4, "--nice", 0, "--lease", 20]
    report = json.loads(succeed(sys.executable, ROOT / "ops/bench/flood_bench.py", *flags, "--json"))
    assert [(row["refusals"], row["lost_leases"]) for row in report["floods"].values()] == [({}, 0)] * 2
    assert report["floods"]["polls"]["served"] > 0


def test_a_tenant_s_connections_shut_out_no_operator_and_no_probe(cluster):
    command = ["prlimit", "--nofile=700", *cluster.command("serve", ["--port", "0", "--no-workers", "--no-auth"])]
    api = Api([*command, "--admin-key", "root"], cluster.folder / "serve.log")
    cluster.nodes.append(api)
    job = api.submit()
    with contextlib.ExitStack() as streams, httpx.Client(base_url=api.url, trust_env=False) as client:
        replies = (streams.enter_context(client.stream("GET", f"/v1/videos/{job}/events")) for _ in range(99))
        assert any(reply.status_code == 503 for reply in replies)
        assert api.http.get("/healthz").status_code == 200
        assert api.http.get("/admin/api/keys", headers={"Authorization": "Bearer root"}).status_code == 200


def test_a_redis_that_stalls_is_not_blamed_on_a_tenant(cluster, proxy):
    api = serve_with_keys(cluster, "--no-workers", "--redis", proxy.url)
    clients = [tenant(api, name) for name in ("one", "two")]
    proxy.stall()
    with ThreadPoolExecutor(24) as pool:
        assert set(pool.map(lambda client: client.get("/v1/videos").status_code, clients * 12)) == {503}
