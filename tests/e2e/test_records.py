"""What each release stored must open in every later one. Add a fixture with each record version, and edit none."""

import base64
import hashlib
import json

import pytest
from cluster import ROOT


@pytest.mark.short_leases
@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests/fixtures/records").glob("*.json")), ids=lambda path: path.stem
)
def test_stored_records_open_and_unfinished_jobs_go_on(cluster, fixture):
    stored = json.loads(fixture.read_text())
    for command in stored["redis"]:
        cluster.redis.client.execute_command(*command)
    for key, content in stored["objects"].items():
        (cluster.objects / key).parent.mkdir(parents=True, exist_ok=True)
        (cluster.objects / key).write_bytes(base64.b64decode(content))
    jobs = stored["jobs"]

    api = cluster.serve()
    api.http.headers["Authorization"] = f"Bearer {stored['api_key']}"

    for name in ("completed", "failed"):
        shown = api.job(jobs[name]["id"])
        assert {field: shown[field] for field in jobs[name]} == jobs[name] | {"expires_at": None}
    assert hashlib.sha256(api.video(jobs["completed"]["id"])).hexdigest() == stored["video_sha256"]
    assert api.get(f"/v1/videos/{jobs['completed']['id']}/webhook")["state"] == "delivered"
    repeat = api.http.post("/v1/videos", json=stored["request"], headers={"Idempotency-Key": "order-1"})
    assert repeat.json()["id"] == jobs["completed"]["id"]

    assert api.await_end(jobs["queued"]["id"])["status"] == "completed"
    assert api.await_end(jobs["running"]["id"])["attempts"] == 2
    assert f"resuming after step {stored['checkpointed_step']}" in api.log
    cluster.await_rest()
