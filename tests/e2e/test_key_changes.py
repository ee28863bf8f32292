"""Editing and rotating keys, and what ends with a key's secret."""

import json

import httpx
import pytest
from cluster import wait_for
from command import admin, backlot
from image_host import IMAGES
from live import Client

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
ROOT_KEY = ("--admin-key", "operator")


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


def keys(api, *words):
    return admin(api, "keys", *words, *ROOT_KEY)


def refusal(api, *words):
    result = backlot("admin", "keys", *words, *ROOT_KEY, "--url", api.url)
    assert result.returncode == 1
    return result.stderr


def submit(api, key, **fields):
    return api.http.post("/v1/videos", json=SMALL | fields, headers=bearer(key)).raise_for_status().json()["id"]


def status_with(api, key, path="/v1/videos"):
    return api.http.get(path, headers=bearer(key)).status_code


def serve(cluster):
    api = cluster.serve("--no-workers", *ROOT_KEY, "--allow-private-urls")
    api.http.headers["Authorization"] = "Bearer operator"
    return api


@pytest.fixture
def api(cluster):
    return serve(cluster)


def test_an_edit_changes_what_it_names_and_nothing_else(api):
    flags = ["--tenant", "acme", "--weight", "2", "--max-queued", "1", "--block-on-json"]
    key = keys(api, "create", *flags, "--webhook-url", "http://127.0.0.1:1/hunter2")
    settings = {name: value for name, value in key.items() if name not in ("key", "webhook_secret")}
    assert keys(api, "edit", key["id"], "--name", "farm") == settings | {"name": "farm"}

    edited = keys(api, "edit", key["id"], "--block-on-json=false", "--webhook-url", "none", "--max-asset-bytes", "0")
    assert edited == settings | {"name": "farm", "block_on_json": False, "webhook_url": None, "max_asset_bytes": 0}
    submit(api, key)
    assert api.http.post("/v1/videos", json=SMALL, headers=bearer(key)).status_code == 429
    keys(api, "edit", key["id"], "--max-queued", "0")
    submit(api, key)

    for role, statuses in [("admin", [200, 200]), ("read-only", [403, 200]), ("client", [200, 403])]:
        assert keys(api, "edit", key["id"], "--role", role)["role"] == role
        assert [status_with(api, key, path) for path in ("/v1/videos", "/admin/api/keys")] == statuses
    latest = api.get("/admin/api/audit")["data"][0]
    assert (latest["action"], latest["detail"]) == ("key.edit", 'tenant acme, role "client"')


def test_an_edit_that_cannot_be_followed_is_refused_whole(api):
    key = keys(api, "create")
    assert "Name a setting" in refusal(api, "edit", key["id"])
    assert "cannot leave its tenant" in refusal(api, "edit", key["id"], "--tenant", "other", "--weight", "3")
    assert "read-only or admin" in refusal(api, "edit", key["id"], "--role", "root", "--weight", "3")
    assert "contradicts" in refusal(api, "edit", key["id"], "--role", "read-only", "--admin")
    assert "does not take --weight" in refusal(api, "rotate-key", key["id"], "--weight", "3")
    assert "does not take --overlap-hours" in refusal(api, "rotate", key["id"], "--overlap-hours", "3")
    assert "0 to 2160" in refusal(api, "rotate-key", key["id"], "--overlap-hours", "-1")
    for body in ({"weight": None}, {"hash": "0"}, {"revoked_at": 0}):
        assert api.http.post(f"/admin/api/keys/{key['id']}/edit", json=body).status_code == 400
    assert status_with(api, key) == 200

    keys(api, "revoke", key["id"])
    assert "revoked" in refusal(api, "edit", key["id"], "--weight", "3")
    assert "revoked" in refusal(api, "rotate-key", key["id"])
    assert "no key with that id" in refusal(api, "rotate-key", "key_0")
    assert [(shown["weight"], shown["role"]) for shown in keys(api)["data"]] == [(1, "client")]


def test_a_new_limit_holds_for_waiting_jobs_and_the_rest_of_a_batch(cluster, api):
    key, other = keys(api, "create", "--tenant", "acme"), keys(api, "create", "--tenant", "acme")
    slow = SMALL | {"prompt": "step_ms=500", "num_inference_steps": 200}
    api.http.post("/v1/batches", json={"requests": [slow] * 70}, headers=bearer(key)).raise_for_status()
    for _ in range(40):  # With the batch's first 64, more than one script changes.
        submit(api, key, **slow)

    def waiting():
        jobs = cluster.redis.client.zrange("{backlot}:waiting", 0, -1)
        return [json.loads(cluster.redis.client.hget(f"{{backlot}}:job:{job}", "status")) for job in jobs]

    def limits():
        return {job["allowance"]["max_running"] for job in waiting()}

    wait_for(lambda: len(waiting()) == 104, "the batch's first jobs")
    keys(api, "edit", other["id"], "--max-running", "5")
    assert limits() == {0}
    keys(api, "edit", key["id"], "--max-running", "1")
    assert limits() == {1}

    for job in [job for job in waiting() if "batch" in job][:6]:
        api.http.post(f"/admin/api/jobs/{job['id']}/cancel").raise_for_status()
    wait_for(lambda: len(waiting()) == 104, "the batch's last jobs")
    assert limits() == {1}

    cluster.worker("--groups", "2")
    wait_for(lambda: api.groups("busy") and api.groups("ready"), "one group at work and one not")
    keys(api, "edit", key["id"], "--max-running", "2")
    wait_for(lambda: len(api.groups("busy")) == 2, "both groups to work")


def test_a_rotated_key_keeps_all_but_its_secret_on_every_node(cluster, api):
    other_node = serve(cluster)
    old = keys(api, "create", "--tenant", "acme", "--weight", "3")
    job = submit(other_node, old)
    upload = {"file": (IMAGES / "wide.png").read_bytes()}
    asset = api.http.post("/v1/assets", files=upload, headers=bearer(old)).raise_for_status().json()["id"]

    new = keys(api, "rotate-key", old["id"])

    assert new | {"key": old["key"], "webhook_secret": old["webhook_secret"]} == old
    assert [status_with(other_node, new, path) for path in (f"/v1/videos/{job}", f"/v1/assets/{asset}")] == [200, 200]
    for node in (api, other_node):
        assert "has been replaced" in node.http.get("/v1/videos", headers=bearer(old)).json()["message"]
    assert new["key"][-40:] not in api.log + api.http.get("/admin/api/audit").text

    second = keys(api, "rotate-key", old["id"], "--overlap-hours", "1")
    assert second["old_key_expires_at"] > second["created_at"] + 3590
    assert [status_with(api, key) for key in (old, new, second)] == [401, 200, 200]
    third = keys(api, "rotate-key", old["id"], "--overlap-hours", "1")
    assert [status_with(api, key) for key in (new, second, third)] == [401, 200, 200]
    keys(api, "revoke", old["id"])
    assert [status_with(api, key) for key in (second, third)] == [401, 401]


def test_sessions_streams_and_links_end_with_the_overlap_and_only_the_old_secret_s(cluster, api):
    cluster.worker()
    old = keys(api, "create")
    finished = api.await_end(submit(api, old))["id"]
    api.http.post("/admin/api/queue/pause")

    def link_for(key):
        return api.http.get(f"/v1/videos/{finished}", headers=bearer(key)).json()["data"][0]["url"]

    old_link, old_session = link_for(old), Client(api, additional_headers=bearer(old))
    with api.http.stream("GET", f"/v1/videos/{submit(api, old)}/events", headers=bearer(old)) as events:
        new = keys(api, "rotate-key", old["id"], "--overlap-hours", str(2 / 3600))
        new_link, new_session = link_for(new), Client(api, additional_headers=bearer(new))
        last = [line for line in events.iter_lines() if line][-1]

    assert json.loads(last.removeprefix("data: "))["error"]["code"] == "invalid_api_key"
    assert (old_session.until_closed(), status_with(api, old)) == (1008, 401)
    wait_for(lambda: httpx.get(old_link, trust_env=False).status_code == 403, "the old link to end")
    assert httpx.get(new_link, trust_env=False).is_success
    api.http.post("/admin/api/queue/resume")
    new_session.start(["a"]).until("ltx2_segment_complete")

    keys(api, "edit", old["id"], "--role", "read-only")
    assert new_session.until_closed() == 1008
    assert httpx.get(new_link, trust_env=False).json()["error"]["code"] == "link_expired"


def test_a_link_ends_with_the_key_that_read_it(cluster, api):
    cluster.worker()
    leaked, kept = keys(api, "create"), keys(api, "create")
    job = api.await_end(submit(api, leaked))["id"]
    links = [api.http.get(f"/v1/videos/{job}", headers=bearer(key)).json()["data"][0]["url"] for key in (leaked, kept)]
    keys(api, "revoke", leaked["id"])
    links += [links[0].removesuffix(f".{leaked['id']}"), links[0].replace(leaked["id"], kept["id"])]
    assert [httpx.get(link, trust_env=False).status_code for link in links] == [403, 200, 401, 401]
