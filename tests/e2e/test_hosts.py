"""Draining a whole host, and groups that are stopping."""

import json
from contextlib import contextmanager

import pytest
from cluster import BIN, Child, wait_for
from command import admin, backlot
from films import sequence


def hosts(api):
    return {host["name"]: host for host in api.get("/admin/api/hosts")["data"]}


def granted_to(api, job):
    assert api.await_end(job)["status"] == "completed"
    return [event["group"].rsplit("-", 2)[0] for event in api.history(job, "granted")]


@contextmanager
def waiting_for(cluster, api, host):
    command = [BIN / "backlot", "admin", "hosts", "drain", host, "--wait", "--json", "--url", api.url]
    waiter = Child(command, cluster.folder / "wait.log")
    try:
        waiter.await_log(f"Waiting for 1 job.* on {host}")
        yield waiter
    finally:
        waiter.kill()


@pytest.fixture
def api(cluster):
    return cluster.serve("--no-workers", "--host-name", "front")


def test_a_drain_outlasts_restarts_of_the_worker_the_server_and_redis(cluster, api):
    worker = cluster.worker("--host-name", "gpu-1", "--groups", "2")
    api.await_ready(2)
    assert admin(api, "hosts", "drain", "gpu-1", "--wait")["state"] == "drained"
    assert worker.terminate() == 0
    assert api.terminate() == 0
    cluster.redis.kill()
    cluster.redis.start()
    api.start()
    away = hosts(api)["gpu-1"]
    assert (away["state"], away["present"], away["drained_by"]) == ("drained", False, "anonymous")

    job = api.submit()
    worker.start()
    group, _ = wait_for(lambda: len(drained := api.groups("drained")) == 2 and drained, "its new groups")
    assert "whole host" in backlot("admin", "groups", "resume", group["id"], "--url", api.url).stderr
    other = cluster.worker("--host-name", "gpu-10")
    assert granted_to(api, job) == ["gpu-10"]

    assert other.terminate() == 0
    job = api.submit()
    assert admin(api, "hosts", "resume", "gpu-1")["state"] == "active"
    assert granted_to(api, job) == ["gpu-1"]
    trail = [(entry["action"], entry["subject"]) for entry in admin(api, "audit")["data"]]
    assert trail == [("host.resume", "gpu-1"), ("host.drain", "gpu-1")]


def test_a_mistyped_name_is_refused_with_the_known_ones(cluster, api):
    cluster.worker("--host-name", "gpu-1")
    api.await_ready()
    for action in ("show", "drain", "resume"):
        refused = backlot("admin", "hosts", action, "gpu1", "--url", api.url)
        assert (refused.returncode, "front, gpu-1." in refused.stderr) == (1, True)
    assert "does not take --wait" in backlot("admin", "hosts", "resume", "gpu-1", "--wait", "--url", api.url).stderr
    assert api.http.post("/admin/api/hosts/a%22b/drain?absent=true").status_code == 400
    assert "--host-name" in backlot("worker", "--host-name", "a/b").stderr
    assert admin(api, "audit")["data"] == []

    assert admin(api, "hosts", "drain", "gpu-2", "--absent")["state"] == "drained"
    assert "gpu-2" in backlot("admin", "hosts", "--url", api.url).stdout
    admin(api, "hosts", "resume", "gpu-2")
    assert list(hosts(api)) == ["front", "gpu-1"]
    assert backlot("ready", "--redis", cluster.redis.url).returncode == 0  # By its hostname, whatever it is called.


def test_waiting_goes_on_through_a_restart_of_the_server_and_ends_with_the_last_job(cluster, api):
    cluster.worker("--host-name", "gpu-1")
    job = api.submit("step_ms=200", num_inference_steps=200)
    api.await_job(job, lambda job: job["step"] > 0)
    with waiting_for(cluster, api, "gpu-1") as waiter:
        admin(api, "hosts", "resume", "gpu-1")
        assert waiter.process.wait(60) == 1
        assert "resumed" in waiter.log

    with waiting_for(cluster, api, "gpu-1") as waiter:
        assert api.terminate() == 0
        waiter.await_log("Still waiting")
        api.start()
        assert (hosts(api)["gpu-1"]["jobs"], waiter.process.poll()) == ([job], None)
        admin(api, "jobs", "cancel", job)
        assert waiter.process.wait(60) == 0
        assert json.loads(waiter.log[waiter.log.index("{") :])["state"] == "drained"


def test_a_host_is_not_drained_while_it_encodes_what_has_left_its_gpus(cluster, api):
    cluster.worker("--host-name", "gpu-1", "--preset", "veryslow")
    api.await_ready()
    job = api.submit(size="448x256")
    wait_for(lambda: api.history(job, "left_gpu"), "the last frame")
    assert admin(api, "hosts", "drain", "gpu-1", "--wait")["jobs"] == []
    assert api.job(job)["status"] == "completed"


def test_a_server_on_a_drained_host_joins_no_sequence(cluster, api):
    cluster.worker("--host-name", "gpu-1")
    admin(api, "hosts", "drain", "front")
    film = sequence(api, {"prompt": "a", "seconds": 1}, {"prompt": "b", "seconds": 1})["id"]
    wait_for(lambda: api.history(film, "rendered"), "its shots")
    assert granted_to(api, api.submit()) == ["gpu-1"]
    assert api.history(film, "claimed") == []

    admin(api, "hosts", "resume", "front")
    wait_for(lambda: api.history(film, "claimed"), "a finisher")
    assert admin(api, "hosts", "drain", "front", "--wait")["jobs"] == []
    assert api.job(film)["status"] == "completed"


def test_a_group_that_is_stopping_says_so(cluster, api):
    worker = cluster.worker("--host-name", "gpu-1")
    job = api.submit("hang=2")
    api.await_job(job, lambda job: job["step"] > 0)
    worker.process.terminate()

    (group,) = wait_for(lambda: api.groups("stopping"), "the news")
    assert f"{group['id']} is stopping" in api.http.get("/readyz").json()["message"]
    assert api.get("/status")["stopping_gpus"] == 1
    assert 'backlot_groups{state="stopping"} 1' in api.http.get("/metrics").text
    assert "is stopping" in backlot("ready", "--redis", cluster.redis.url).stdout
    # The word that the first release reads.
    assert json.loads(cluster.redis.client.hget("{backlot}:groups", group["id"]))["report"]["state"] == "draining"
    worker.kill()
