"""Keys, tenants and their limits."""

import json
import subprocess
from pathlib import Path

import httpx
import pytest
from cluster import BIN, clean_environment, wait_for

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
ADMIN_KEY = "the-operator-s-key"


def admin(api, *words, key=ADMIN_KEY):
    command = [BIN / "backlot", "admin", *words, "--url", api.url, *(["--admin-key", key] if key else [])]
    return subprocess.run(command, capture_output=True, text=True, env=clean_environment(), check=False)


def tenant(api, name, *flags):
    key = json.loads(admin(api, "keys", "create", "--tenant", name, "--json", *flags).stdout)
    client = httpx.Client(base_url=api.url, headers={"Authorization": f"Bearer {key['key']}"}, trust_env=False)
    client.key = key
    return client


def submit(client, **fields):
    return client.post("/v1/videos", json=SMALL | fields).raise_for_status().json()["id"]


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


@pytest.fixture
def api(cluster):
    api = cluster.serve("--no-workers", "--admin-key", ADMIN_KEY, "--allow-private-urls")
    api.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
    return api


def test_the_first_key_closes_an_open_server_on_every_node(cluster):
    api, other_node = cluster.serve("--no-workers"), cluster.serve("--no-workers")
    created = admin(api, "keys", "create", "--admin", key=None)
    (key,) = [line.split()[1] for line in created.stdout.splitlines() if line.startswith("key ")]

    assert api.http.get("/v1/videos").status_code == 401
    wait_for(lambda: other_node.http.get("/v1/videos").status_code == 401, "the other node to close")
    assert "--admin-key" in admin(api, "keys", "list", key=None).stderr
    assert "key_" in admin(other_node, "keys", "list", key=key).stdout
    assert cluster.serve("--no-workers").http.get("/v1/videos").status_code == 401


def test_a_key_is_shown_once_and_works_until_it_is_revoked(cluster, api):
    acme = tenant(api, "acme", "--name", "render \x1b[2Jfarm")
    job = submit(acme)
    assert code_of(acme.get("/admin/api/keys")) == (403, "admin_key_required")
    listing = admin(api, "keys", "list").stdout
    assert "acme" in listing
    assert "\x1b" not in listing

    redis_log = "".join(file.read_text(errors="replace") for file in cluster.redis.folder.glob("appendonlydir/*"))
    title = Path(f"/proc/{api.process.pid}/cmdline").read_text()
    assert acme.key["id"] in redis_log
    for secret in (acme.key["key"][-40:], ADMIN_KEY):
        assert secret not in listing + redis_log + title + api.log
    assert acme.key["webhook_secret"] not in listing + api.log

    assert admin(api, "keys", "revoke", acme.key["id"]).returncode == 0
    assert "revoked" in acme.get(f"/v1/videos/{job}").json()["message"]
    assert tenant(api, "acme").get(f"/v1/videos/{job}").is_success
    assert admin(api, "keys", "revoke", "key_0").returncode == 1


def test_a_key_with_a_wrong_secret_or_a_misspelt_limit(api):
    forged = tenant(api, "acme").key["key"][:-40] + "0" * 40
    assert api.http.get("/v1/videos", headers={"Authorization": f"Bearer {forged}"}).status_code == 401
    for settings in ({"max_queue": 5}, {"weight": 0}, {"tenant": "a:b"}, {"max_running": -1}):
        assert api.http.post("/admin/api/keys", json=settings).json()["error"]["param"] == next(iter(settings))


def test_a_tenant_sees_nothing_of_another_s(cluster, api):
    cluster.worker()
    acme, rival = tenant(api, "acme"), tenant(api, "rival")
    same_key = {"Idempotency-Key": "order-1"}
    job = acme.post("/v1/videos", json=SMALL | {"webhook_url": f"{api.url}/healthz"}, headers=same_key).json()["id"]
    wait_for(lambda: acme.get(f"/v1/videos/{job}/webhook").is_success, "the job to end")

    for suffix in ("", "/content", "/content?variant=thumbnail", "/content?variant=poster", "/events", "/webhook"):
        assert code_of(rival.get(f"/v1/videos/{job}{suffix}")) == (404, "not_found")
    for suffix in ("/cancel", "/webhook/replay"):
        assert code_of(rival.post(f"/v1/videos/{job}{suffix}")) == (404, "not_found")
    assert rival.get(f"/v2/query/video_generation/{job}").status_code == 404
    assert rival.delete(f"/v1/videos/{job}").status_code == 404
    assert rival.get("/v1/videos").json()["data"] == []
    assert rival.post("/v1/videos", json=SMALL, headers=same_key).json()["id"] != job
    assert acme.get(f"/v1/videos/{job}/content").is_success


def test_limits_on_queued_jobs_priority_and_rate(api):
    small = tenant(api, "small", "--max-queued", "1")
    assert code_of(small.post("/v1/videos", json=SMALL | {"priority": "high"})) == (403, "priority_not_allowed")
    first = submit(small)
    refused = small.post("/v1/videos", json=SMALL)
    assert code_of(refused) == (429, "quota_exceeded")
    assert refused.headers["retry-after"]
    small.post(f"/v1/videos/{first}/cancel")
    submit(small)

    batch = tenant(api, "batch", "--max-priority", "low", "--requests-per-minute", "2")
    assert batch.get(f"/v1/videos/{submit(batch)}").json()["priority"] == "low"
    throttled = batch.get("/v1/videos")
    assert code_of(throttled) == (429, "rate_limited")
    assert 0 < int(throttled.headers["retry-after"]) <= 30
    assert small.get("/v1/videos").is_success


def test_a_backlog_neither_delays_another_tenant_nor_exceeds_its_running_limit(cluster, api):
    bulk, newcomer = tenant(api, "bulk", "--max-running", "1"), tenant(api, "newcomer")
    backlog = [submit(bulk, prompt="step_ms=500", num_inference_steps=200) for _ in range(5)]
    cluster.worker("--groups", "2")
    wait_for(lambda: api.groups("busy") and api.groups("ready"), "one group at work and one not")

    assert newcomer.post("/v1/videos/sync", data=SMALL, timeout=60).is_success
    assert [bulk.get(f"/v1/videos/{job}").json()["attempts"] for job in backlog] == [1, 0, 0, 0, 0]


def test_a_key_can_make_all_json_requests_block(cluster, api):
    cluster.worker()
    dynamo = tenant(api, "dynamo", "--block-on-json")
    assert dynamo.post("/v1/videos", json=SMALL, timeout=60).json()["status"] == "completed"
    assert dynamo.post("/v1/videos", data=SMALL).json()["status"] == "queued"
    assert dynamo.post("/v1/videos", json=SMALL, headers={"Prefer": "respond-async"}).json()["status"] == "queued"


def test_without_a_key_a_page_from_another_origin_is_kept_out(cluster):
    api = cluster.serve("--no-workers")
    rebound = {"Host": "pages.example", "Origin": "http://pages.example"}
    for headers in ({"Origin": "https://pages.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, rebound):
        assert code_of(api.http.post("/v1/videos", data=SMALL, headers=headers)) == (403, "origin_not_allowed")
        assert code_of(api.http.post("/admin/api/keys", json={}, headers=headers)) == (403, "origin_not_allowed")
    assert api.http.get("/admin/api/groups", headers={"Host": "pages.example"}).status_code == 403
    assert api.http.get("/readyz", headers={"Host": "video.internal"}).status_code == 503
    assert api.http.post("/v1/videos", data=SMALL, headers={"Origin": api.url}).is_success
    assert api.http.post("/v1/videos", data=SMALL, headers={"Host": "localhost:8000"}).is_success
    assert len(api.get("/v1/videos")["data"]) == 2


def test_no_auth_lets_clients_in_but_not_to_admin_routes(cluster):
    api = cluster.serve("--no-auth", "--admin-key", ADMIN_KEY)
    assert api.http.post("/v1/videos", data=SMALL, headers={"Host": "gpu-host:8000"}).is_success
    assert api.http.get("/admin/api/groups").status_code == 401
    job = tenant(api, "acme").post("/v1/videos", json=SMALL | {"response_format": "url"}, timeout=60).json()
    assert api.http.get(job["data"][0]["url"]).is_success
