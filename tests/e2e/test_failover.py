"""Workers, API nodes and schedulers that die, pause or drain."""

import os
import signal
import threading

import httpx
import pytest
from cluster import TINY, files_in, wait_for

pytestmark = pytest.mark.short_leases

SLOW = {"prompt": "step_ms=150", "num_inference_steps": 20}


@pytest.fixture
def api(cluster):
    cluster.flags += ["--checkpoint-seconds", "0"]
    return cluster.serve("--no-workers")


def under_way(api, job):
    wait_for(lambda: len(api.history(job, "checkpointed")) >= 2, "two checkpoints")
    return job


def start_successor(cluster, api):
    """With the queue paused: a silent group that was idle looks ready a little longer than its job's lease lasts."""
    api.http.post("/admin/api/queue/pause").raise_for_status()
    successor = cluster.worker().await_log(r"(\S+): ready, ")[1]
    wait_for(lambda: successor in [group["id"] for group in api.groups("ready")], "the successor")
    api.http.post("/admin/api/queue/resume").raise_for_status()


def resumed_without_repeating(api, job):
    """No step that was checkpointed was computed again."""
    saved = api.history(job, "checkpointed")
    steps = [event["step"] for event in saved]
    return steps == sorted(set(steps)) and len({event["attempt"] for event in saved}) > 1


def endings(api, job):
    return [(event["type"], event["error"]["code"]) for event in api.history(job) if event["error"]]


@pytest.mark.sanitized
def test_a_killed_worker_s_job_resumes_on_another(cluster, api):
    doomed = cluster.worker()
    job = under_way(api, api.submit(**SLOW))
    doomed.kill()
    cluster.worker("--group-size", "2")

    assert api.video(job) == api.video(api.submit(num_inference_steps=20))
    assert endings(api, job) == [("retried", "worker_lost")]
    assert resumed_without_repeating(api, job)
    cluster.await_rest()
    assert len(files_in(cluster.folder, "data/scratch/*")) == 1


def test_a_damaged_checkpoint_is_not_used(cluster, api):
    doomed = cluster.worker()
    job = under_way(api, api.submit(**SLOW))
    doomed.kill()
    for checkpoint in cluster.stored("**/*.latents"):
        checkpoint.write_bytes(b"\1" + checkpoint.read_bytes()[1:][::-1])
    cluster.worker()
    assert api.video(job) == api.video(api.submit(num_inference_steps=20))


@pytest.mark.engine
def test_the_engine_resumes_to_the_same_frames_on_four_ranks(cluster, api):
    cluster.lease = 10
    cluster.worker("--backend", "h3", "--model", TINY, "--device", "cpu", "--group-size", "4")
    request = {"size": "128x96", "num_inference_steps": 16}
    undisturbed = api.video(api.submit(**request))
    job = under_way(api, api.submit(**request))

    os.kill(api.groups()[0]["ranks"][2]["pid"], signal.SIGKILL)

    assert api.video(job) == undisturbed
    assert resumed_without_repeating(api, job)
    cluster.await_rest()


@pytest.mark.sanitized
def test_sigterm_hands_the_job_back_uncharged(cluster, api):
    leaving = cluster.worker()
    job = under_way(api, api.submit(**SLOW))
    assert leaving.terminate() == 0
    assert api.groups() == []

    cluster.worker()
    assert api.await_end(job)["status"] == "completed"
    assert endings(api, job) == [("handed_back", "worker_stopped")]
    assert resumed_without_repeating(api, job)


def test_sigterm_lets_a_decode_finish(cluster, api):
    leaving = cluster.worker()
    job = api.submit("chunk_ms=200")
    api.await_job(job, lambda job: job["stage"] == "decoding")
    assert leaving.terminate() == 0
    assert api.job(job)["status"] == "completed"


def test_a_drain_keeps_its_deadline(cluster, api):
    leaving = cluster.worker("--drain-seconds", "0.3")
    job = api.submit("hang=2")
    api.await_job(job, lambda job: job["step"] == 1)
    assert leaving.terminate() == 0
    assert endings(api, job) == [("handed_back", "worker_stopped")]


@pytest.mark.sanitized
def test_a_draining_api_node_tells_a_blocking_caller_where_its_job_is(cluster, api):
    leaving, replies = cluster.serve("--no-workers"), []
    request = {"prompt": "a", "size": "64x64"}
    caller = threading.Thread(target=lambda: replies.append(leaving.http.post("/v1/videos/sync", data=request)))
    caller.start()
    (job,) = wait_for(lambda: api.get("/v1/videos")["data"], "the job")
    assert leaving.terminate() == 0
    caller.join()
    assert replies[0].status_code == 503
    assert job["id"] in replies[0].json()["message"]
    cluster.worker()
    assert api.video(job["id"])


@pytest.mark.parametrize("script", ["renew", "record_resume_point", "publish"])
def test_a_paused_worker_that_wakes_after_its_lease_cannot_publish(cluster, api, proxy, script):
    sleeper = cluster.worker("--redis", proxy.url)
    asleep = proxy.trap(script, delivered=False, action=sleeper.pause)
    job = api.submit("step_ms=150")
    assert asleep.wait(30)
    start_successor(cluster, api)
    api.video(job)
    history = api.history(job)

    sleeper.resume()

    sleeper.await_log("not published|attempt 1 ended")
    api.await_ready(2)
    assert api.history(job) == history
    assert history[-1]["attempt"] == 2
    cluster.await_rest()


def test_a_worker_that_dies_between_upload_and_commit_leaves_no_orphan(cluster, api, proxy):
    doomed = cluster.worker("--redis", proxy.url)
    dead = proxy.trap("publish", delivered=False, action=doomed.kill)
    job = api.submit()
    assert dead.wait(30)
    assert len(cluster.stored("**/*.mp4")) == 1
    start_successor(cluster, api)
    assert api.await_end(job)["attempts"] == 2
    cluster.await_rest()


@pytest.mark.sanitized
def test_a_host_that_is_cut_off_stops_itself_and_its_job_runs_elsewhere(cluster, api, proxy):
    cut_off = cluster.worker("--redis", proxy.url)
    job = under_way(api, api.submit("step_ms=150", num_inference_steps=40))
    proxy.stall()
    cluster.worker()
    assert api.await_end(job)["attempts"] == 2
    proxy.mend()
    cut_off.await_log("could not renew its lease")
    cluster.await_rest()


@pytest.mark.parametrize("committed", [False, True])
def test_an_api_node_that_dies_around_a_submit_makes_one_job(cluster, api, proxy, committed):
    doomed = cluster.serve("--no-workers", "--redis", proxy.url)
    dead = proxy.trap("submit", delivered=committed, action=doomed.kill)
    request = {"json": {"prompt": "a"}, "headers": {"Idempotency-Key": "k"}}
    with pytest.raises(httpx.TransportError):
        doomed.http.post("/v1/videos", **request)
    assert dead.wait(30)
    assert len(api.get("/v1/videos")["data"]) == committed
    job = api.http.post("/v1/videos", **request).json()
    assert [listed["id"] for listed in api.get("/v1/videos")["data"]] == [job["id"]]


@pytest.mark.parametrize("fault", ["kill", "pause"])
@pytest.mark.sanitized
def test_a_standby_scheduler_takes_over_and_running_jobs_carry_on(cluster, api, fault):
    api.await_log("leading")
    standby = cluster.serve("--no-workers")
    cluster.worker()
    running, queued = under_way(api, api.submit(**SLOW)), api.submit()

    getattr(api, fault)()

    assert [standby.await_end(job)["attempts"] for job in (running, queued)] == [1, 1]
    assert "leading" in standby.log
    if fault == "pause":
        api.resume()
        api.await_log("standing by")
        assert api.video(api.submit())
