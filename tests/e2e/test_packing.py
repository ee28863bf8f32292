"""Finished jobs once the janitor has packed them, and the benchmark that shows what that saves."""

import json
import shutil
import sys

import pytest
from cluster import BIN, ROOT, Cluster, RedisServer, wait_for
from command import succeed
from test_mixed_releases import OLD, start_old

SPARED = 1000


def age(cluster, jobs):
    script = """for _, id in ipairs(ARGV) do
      local job = cjson.decode(redis.call('HGET', '{backlot}:job:' .. id, 'status'))
      job.ended_at = job.ended_at - 3600000
      redis.call('HSET', '{backlot}:job:' .. id, 'status', cjson.encode(job))
    end"""
    cluster.redis.client.eval(script, 0, *jobs)


def await_packing(cluster, jobs):
    """The latest jobs are spared, so this puts the traces of that many deleted ones after these."""
    redis = cluster.redis.client
    last = redis.incrby("{backlot}:changes", SPARED)
    redis.zadd("{backlot}:ended", {f"deleted_{number}": last - number for number in range(SPARED)})
    redis.set("{backlot}:packing_from", 0)
    wait_for(lambda: all(redis.hexists(f"{{backlot}}:job:{job}", "place") for job in jobs), "the janitor")


def without_links(shown):
    return {name: value for name, value in shown.items() if name not in ("data", "video_path")}


def test_a_packed_sequence_and_its_shots_are_shown_retaken_and_deleted(cluster, api):
    request = {"prompt": "silent=1", "size": "64x64", "num_inference_steps": 2, "shots": [{}, {}]}
    sequence = api.await_end(api.http.post("/v1/sequences", json=request).json()["id"])
    jobs = [sequence["id"], *(shot["video_id"] for shot in sequence["shots"])]
    video = api.video(jobs[0])

    age(cluster, jobs)
    before = [without_links(api.get(f"/admin/api/jobs/{job}")) for job in jobs]
    await_packing(cluster, jobs)

    assert [without_links(api.get(f"/admin/api/jobs/{job}")) for job in jobs] == before
    assert api.http.get(sequence["data"][0]["url"]).content == video
    assert '"completed"' in api.http.get(f"/v1/videos/{jobs[0]}/events").text
    retake = api.await_end(api.http.post(f"/v1/sequences/{jobs[0]}/retake", json={"shot": 1}).json()["id"])
    assert (retake["status"], [shot["reused"] for shot in retake["shots"]]) == ("completed", [True, False])
    assert api.job(jobs[0])["retakes"] == [retake["id"]]
    for job in (jobs[0], retake["id"]):
        api.http.delete(f"/v1/videos/{job}").raise_for_status()
    assert cluster.redis.client.keys("{backlot}:pack:*") == cluster.redis.client.keys("{backlot}:job:*") == []
    wait_for(lambda: not cluster.stored("jobs/*"), "the janitor")


@pytest.mark.skipif(not shutil.which("valkey-server"), reason="there is no valkey-server on the PATH")
def test_packed_jobs_move_to_valkey_in_a_backup_and_it_packs_more(cluster, api, tmp_path, monkeypatch):
    def packed_job(cluster, api):
        job = api.await_end(api.submit("silent=1"))["id"]
        age(cluster, [job])
        shown = without_links(api.get(f"/admin/api/jobs/{job}")), api.video(job)
        await_packing(cluster, [job])
        return job, shown

    jobs = [packed_job(cluster, api)]
    succeed(BIN / "backlot", "backup", tmp_path / "backup", "--redis", cluster.redis.url, "--store", cluster.store)
    monkeypatch.setattr(RedisServer, "program", "valkey-server")
    (tmp_path / "valkey").mkdir()
    valkey = Cluster(tmp_path / "valkey", ["--backend", "null"], 20)
    try:
        assert "valkey_version" in valkey.redis.client.info()
        succeed(BIN / "backlot", "restore", tmp_path / "backup", "--redis", valkey.redis.url, "--store", valkey.store)
        api = valkey.serve()
        jobs.append(packed_job(valkey, api))
        for job, shown in jobs:
            assert (without_links(api.get(f"/admin/api/jobs/{job}")), api.video(job)) == shown
        assert [job["id"] for job in api.get("/v1/videos?order=asc")["data"]] == [job for job, _ in jobs]
    finally:
        valkey.close()


@pytest.mark.skipif(not OLD.exists(), reason="ops/dev/build-release has not been run")
def test_the_last_release_refuses_a_packed_job_and_harms_none(cluster):
    old = start_old(cluster, "serve")
    request, key = {"prompt": "silent=1", "size": "64x64", "num_inference_steps": 2}, {"Idempotency-Key": "order"}
    job = old.http.post("/v1/videos", json=request, headers=key).json()["id"]
    video = old.video(job)
    new = cluster.serve("--no-workers")
    age(cluster, [job])
    await_packing(cluster, [job])
    assert new.http.post("/v1/videos", json=request, headers=key).json()["id"] == job
    assert new.terminate() == 0

    cluster.redis.client.zadd("{backlot}:litter", {job: 1})  # As a late worker has it looked at.
    replies = [old.http.get(f"/v1/videos/{job}"), old.http.get("/v1/videos"), old.http.delete(f"/v1/videos/{job}")]
    replies.append(old.http.post("/v1/videos", json=request, headers=key))
    assert [reply.status_code for reply in replies] == [503] * 4
    assert old.video(old.submit("silent=1"))
    wait_for(lambda: cluster.redis.client.zrange("{backlot}:litter", 0, -1) == [job], "its janitor")
    assert cluster.serve("--no-workers").video(job) == video


def test_the_benchmark_of_capacity_runs():
    flags = ["--finished", 3100, "--waiting", 30, "--originals", 2, "--janitor-packs", 50, "--samples", 1, "--worst", 2]
    report = json.loads(succeed(sys.executable, ROOT / "ops/bench/capacity_bench.py", *flags, "--json"))
    memory = report["memory"]
    assert 0 < memory["bytes of a packed job"] < memory["bytes of a finished job before it is packed"] / 3
    assert {"submit", "poll", "console: jobs"} < set(report["routes"])
    assert list(report["scripts"]) == ["packing", "the routes above", "the worst data"]
