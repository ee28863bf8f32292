"""Which weights serve a profile, and how a video says so."""

import json

import pytest
from cluster import BIN, TINY, Api, wait_for
from command import admin, backlot
from live import Client
from media import probe, save


@pytest.fixture
def other_weights(tmp_path):
    """To the null backend, an adapter is any file."""
    (tmp_path / "style").touch()
    return ["--adapter", tmp_path / "style"]


def fingerprint_of(api):
    return api.await_end(api.submit())["provenance"]["fingerprint"]


def await_mismatch(api):
    return wait_for(lambda: api.groups("mismatched"), "the other weights to be noticed")[0]


@pytest.mark.parametrize("role", ["worker", "serve"])
def test_workers_that_join_a_redis_must_be_told_what_to_run(cluster, role):
    result = backlot(role, "--redis", cluster.redis.url, "--store", cluster.store, "--data-dir", cluster.folder)
    assert result.returncode == 1
    assert "pass --model" in result.stderr
    assert cluster.redis.client.keys() == []


def test_a_group_with_other_weights_gets_no_job_until_they_are_rolled_out(cluster, other_weights):
    api = cluster.serve("--no-workers")
    first_worker = cluster.worker()
    first = fingerprint_of(api)
    newcomer = cluster.worker(*other_weights)
    group = await_mismatch(api)
    newcomer.await_log(f"backlot admin groups roll-out {group['id']}")

    first_worker.terminate()
    job = api.submit()
    assert "other weights" in api.get(f"/admin/api/jobs/{job}")["waiting_because"]
    assert backlot("ready", "--redis", cluster.redis.url).returncode == 1
    cluster.worker()
    assert api.await_end(job)["provenance"]["fingerprint"] == first

    admin(api, "groups", "roll-out", group["id"])

    (old,) = [each for each in api.await_ready(2) if each["id"] != group["id"]]
    admin(api, "groups", "drain", old["id"])
    assert fingerprint_of(api) == group["model"]["fingerprint"] != first
    cluster.worker()
    assert await_mismatch(api)["model"]["fingerprint"] == first


def test_weights_may_change_after_a_clean_stop_but_not_after_a_crash(cluster, other_weights):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    first = fingerprint_of(api)
    worker.terminate()

    worker = cluster.worker(*other_weights)
    assert fingerprint_of(api) != first
    worker.kill()

    cluster.worker()
    assert await_mismatch(api)["model"]["fingerprint"] == first


@pytest.mark.engine
def test_a_video_says_what_made_it_and_the_null_backend_never_takes_over(cluster, tmp_path):
    api = cluster.serve("--no-workers")
    worker = cluster.worker("--backend", "h3", "--model", TINY)
    job = api.await_end(api.submit(num_inference_steps=1))

    assert job["synthetic"] is True
    made_by = job["provenance"]
    assert (made_by["weights"], made_by["precision"]) == ("tiny", "float32")
    assert (made_by["adapters"], made_by["speedups"]) == ([], [])
    assert backlot("--version").stdout.strip() == f"backlot {made_by['version']}"
    assert json.loads(probe(save(tmp_path, api.video(job["id"])))["format"]["tags"]["provenance"]) == made_by

    worker.terminate()
    cluster.worker()
    await_mismatch(api)


def test_the_only_server_of_a_private_redis_may_change_its_weights(tmp_path, other_weights):
    command = [BIN / "backlot", "serve", "--backend", "null", "--port", "0", "--data-dir", tmp_path / "data"]
    api = Api(command, tmp_path / "log")
    first = fingerprint_of(api)
    api.kill()
    api = Api(command + other_weights, tmp_path / "log")
    try:
        assert fingerprint_of(api) != first
    finally:
        api.terminate()


@pytest.mark.engine
def test_a_restart_that_forgets_the_model_leaves_waiting_jobs_to_it(tmp_path):
    command = [BIN / "backlot", "serve", "--port", "0", "--data-dir", tmp_path / "data"]
    api = Api([*command, "--model", TINY], tmp_path / "log")
    try:
        admin(api, "groups", "drain", api.await_ready()[0]["id"])
        job = api.submit(num_inference_steps=1)
        api.terminate()

        api = Api(command, tmp_path / "log")
        await_mismatch(api)
        assert api.job(job)["attempts"] == 0
        api.terminate()

        api = Api([*command, "--model", TINY], tmp_path / "log")
        assert api.await_end(job)["provenance"]["weights"] == "tiny"
    finally:
        api.terminate()


def test_a_session_s_video_says_so_if_its_weights_changed_midway(cluster, other_weights):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    client = Client(api).start(["a"])
    client.until("prompt_sources_blocked")
    worker.terminate()
    cluster.worker(*other_weights)
    client.send("append_prompt", prompt="b")
    client.until("ltx2_segment_complete")

    assert [warning["code"] for warning in client.finish()["warnings"]] == ["mixed_weights"]
    client.socket.close()
