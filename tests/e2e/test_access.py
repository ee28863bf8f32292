"""Nobody gets in without a key, and those who are no operators learn nothing of the deployment."""

import json
import os
import shutil
import socket
import stat
import time
from pathlib import Path

import httpx
import pytest
import redis
from cluster import BIN, Api, wait_for
from command import backlot
from image_host import IMAGES
from live import Client

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
OPERATOR = {"Authorization": "Bearer operator"}


def new_key(api, **fields):
    key = api.http.post("/admin/api/keys", json=fields, headers=OPERATOR).raise_for_status().json()
    return key | {"headers": {"Authorization": f"Bearer {key['key']}"}}


def statuses(api, headers=None):
    """Of a client's route, and of an operator's."""
    return [api.http.get(path, headers=headers).status_code for path in ("/v1/videos", "/admin/api/webhook-secret")]


def test_a_forwarded_request_is_not_local(cluster):
    api = cluster.serve("--no-workers")
    assert statuses(api) == [200, 200]
    for name in ("X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "Forwarded", "X-Real-IP", "Via"):
        assert statuses(api, {name: "203.0.113.7"}) == [401, 401]
    assert statuses(api, {"Connection": "upgrade"}) == [401, 401]
    assert api.http.post("/admin/api/keys", json={"admin": True}, headers={"Via": "1.1 proxy"}).status_code == 401

    with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as nginx:
        nginx.sendall(b"GET /admin/api/keys HTTP/1.0\r\nHost: 127.0.0.1:8000\r\nConnection: close\r\n\r\n")
        assert b" 401 " in nginx.recv(1000)


def test_a_public_url_needs_a_key_or_no_auth_which_never_opens_admin(cluster):
    public = ["--no-workers", "--public-url", "https://videos.example"]
    assert "--no-auth" in backlot(*cluster.command("serve", ["--port", "0", *public])[1:]).stderr
    assert statuses(cluster.serve(*public, "--no-auth")) == [200, 401]

    api = cluster.serve("--no-workers", "--no-auth")
    assert statuses(api) == [200, 200]
    assert statuses(api, {"X-Forwarded-For": "203.0.113.7"}) == statuses(api, {"Host": "gpu-host:8000"}) == [200, 401]


def test_an_emptied_redis_does_not_open_the_server(cluster):
    api = cluster.serve("--no-workers")
    new_key(api, admin=True)
    cluster.redis.client.flushall()
    api.await_log("lost the API keys")
    assert statuses(api) == [401, 401]


def test_a_revoked_key_s_sessions_and_streams_end(cluster):
    api = cluster.serve("--admin-key", "operator")
    key = new_key(api)
    session = Client(api, additional_headers=key["headers"]).start(["a"])
    session.until("prompt_sources_blocked")
    slow = SMALL | {"prompt": "step_ms=200", "num_inference_steps": 200}
    job = api.http.post("/v1/videos", json=slow, headers=key["headers"]).json()["id"]

    with api.http.stream("GET", f"/v1/videos/{job}/events", headers=key["headers"]) as events:
        api.http.post(f"/admin/api/keys/{key['id']}/revoke", headers=OPERATOR).raise_for_status()
        last = [line for line in events.iter_lines() if line][-1]

    assert json.loads(last.removeprefix("data: "))["error"]["code"] == "invalid_api_key"
    assert session.until_closed() == 1008
    assert (session.messages[-1]["error_code"], session.all("video_stored")) == ("invalid_api_key", [])
    api.http.headers.update(OPERATOR)
    wait_for(lambda: api.get("/v1/videos?status=completed")["data"], "the session's video")
    assert api.job(job)["status"] == "in_progress"


def test_rotating_says_that_the_key_itself_stays(cluster):
    api = cluster.serve("--no-workers", "--admin-key", "operator")
    key = new_key(api)
    result = backlot("admin", "keys", "rotate", key["id"], "--url", api.url, "--admin-key", "operator", "--json")
    assert f"backlot admin keys rotate-key {key['id']}" in result.stderr
    assert "key itself is unchanged" in json.loads(result.stdout)["note"]


def test_only_operators_are_told_of_hosts_and_paths(cluster, proxy):
    api = cluster.serve("--admin-key", "operator", "--api-key", "tenant", "--redis", proxy.url)
    api.http.headers["Authorization"] = "Bearer tenant"
    failed = api.submit("crash=1")
    api.await_end(failed)
    shutil.rmtree(cluster.objects)
    cluster.objects.touch()
    stalled = api.submit()
    picture = {"data": SMALL, "files": {"image": (IMAGES / "wide.png").read_bytes()}}
    wait_for(lambda: str(cluster.objects) in api.http.get("/readyz", headers=OPERATOR).text, "the group to pause")

    replies = [api.http.get(path) for path in ("/", "/readyz", "/status", "/metrics", f"/v1/videos/{stalled}")]
    replies += [api.http.get(f"/v1/videos/{failed}{part}") for part in ("", "/content")]
    replies.append(api.http.post("/v1/videos", **picture))
    assert str(cluster.objects) in api.http.post("/v1/videos", **picture, headers=OPERATOR).text
    proxy.cut()
    replies += [api.http.get("/readyz"), api.http.post("/v1/videos", json=SMALL)]

    assert [reply.status_code for reply in replies[-3:]] == [503] * 3
    for private in (str(cluster.folder), f"{socket.gethostname()}-", proxy.url.removeprefix("redis://")):
        assert [reply.url.path for reply in replies if private in reply.text] == []
    cluster.objects.unlink()


def test_a_link_ends_after_seven_days_and_is_made_anew_at_each_reading(cluster):
    api = cluster.serve("--api-key", "tenant")
    api.http.headers["Authorization"] = "Bearer tenant"
    job = api.submit()
    link = api.await_end(job)["data"][0]["url"]
    address, _, token = link.partition("?token=")
    end, _, signature = token.partition(".")

    assert int(end) == pytest.approx(time.time() + 7 * 86400, abs=60)
    assert httpx.get(link, trust_env=False).content == api.video(job)
    assert httpx.get(f"{address}?token={int(end) + 1}.{signature}", trust_env=False).status_code == 401
    wait_for(lambda: api.job(job)["data"][0]["url"] != link, "a later link")


def test_the_data_folder_is_private_and_the_process_title_has_no_password(tmp_path):
    rewriter = ["--rewrite-url", "http://me:hunter2@127.0.0.1:1/v1", "--rewrite-model", "any"]
    data = tmp_path / "data"
    api = Api(
        [BIN / "backlot", "serve", "--backend", "null", "--port", "0", "--data-dir", data, *rewriter], tmp_path / "log"
    )
    try:
        assert "hunter2" not in Path(f"/proc/{api.process.pid}/cmdline").read_text() + api.log
        assert {stat.S_IMODE(path.stat().st_mode) for path in [data, *data.iterdir()]} == {0o700}
    finally:
        api.terminate()


def test_the_private_redis_has_a_limit_on_its_memory(tmp_path, in_memory):
    flags = ["--backend", "null", "--port", "0", "--data-dir", in_memory]
    api = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")
    try:
        memory = redis.Redis(unix_socket_path=str(in_memory / "redis/redis.sock"), protocol=2).info("memory")
        assert 0 < memory["maxmemory"] <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2
    finally:
        api.terminate()
