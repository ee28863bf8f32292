"""Live sessions beside other jobs, and when processes and connections fail."""

import pytest
from cluster import wait_for
from live import Client
from media import pictures
from receiver import Receiver

pytestmark = pytest.mark.short_leases

ENDLESS = {"auto_extension_enabled": True, "generation_segment_cap": 0}


def stored_video(api):
    [video] = wait_for(lambda: api.get("/v1/videos")["data"], "the session's video")
    return video


def segment_on_gpu(api):
    return wait_for(lambda: [group["job_id"] for group in api.groups("busy") if group["job_id"]], "a busy group")[0]


def undisturbed(api, prompts):
    client = Client(api).start(prompts)
    client.until("prompt_sources_blocked")
    client.socket.close()
    return [segment.file for segment in client.segments]


def test_a_session_takes_the_group_from_a_job_and_gives_it_back_while_it_waits(api):
    job = api.submit("step_ms=100", num_inference_steps=200)
    api.await_job(job, lambda job: job["step"] > 0)
    client = Client(api).start(["a", "b", "c"])
    client.until("prompt_sources_blocked")
    assert api.history(job, "handed_back")[0]["error"]["code"] == "preempted"

    reached = api.job(job)["step"]
    api.await_job(job, lambda job: job["step"] > reached + 1)
    client.send("append_prompt", prompt="d")
    client.until("prompt_sources_blocked")
    assert api.job(job)["status"] == "in_progress"
    client.socket.close()


def test_sessions_wait_in_line_for_a_busy_one(api):
    api.await_ready()
    first = Client(api).start(["step_ms=100"], **ENDLESS)
    first.until("gpu_assigned")
    second = Client(api).start(["b"])
    second.until("queue_status", position=1)
    third = Client(api).start(["c"])
    third.until("queue_status", position=2)
    second.cut()
    third.until("queue_status", position=1)
    first.send("set_generation_paused", paused=True)
    third.until("ltx2_segment_complete")
    first.socket.close()
    third.socket.close()


@pytest.mark.parametrize("leave", [lambda client: client.socket.close(), Client.cut])
def test_a_client_that_goes_stops_the_gpus_and_its_video_is_stored(cluster, leave):
    api = cluster.serve("--reconnect-seconds", "1")
    client = Client(api).start(["a", "step_ms=500"], num_inference_steps=200)
    client.until("ltx2_segment_start", segment_idx=2)
    job = wait_for(lambda: "500" in api.job(job := segment_on_gpu(api))["prompt"] and job, "the second segment")
    leave(client)
    assert api.await_end(job)["error"]["code"] == "cancelled"
    api.await_ready()
    assert stored_video(api)["num_frames"] == 124
    cluster.await_rest()

    client.resume(api)
    assert client.until_closed() == 1008
    assert client.last("error")["error_code"] == "session_not_found"


@pytest.mark.sanitized
def test_after_a_worker_dies_only_its_segment_is_redone_and_no_byte_comes_twice(cluster):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    prompts = ["a", "chunk_ms=400", "c"]
    client = Client(api).start(prompts)
    client.until_chunks(2, 3)
    job = segment_on_gpu(api)
    worker.kill()
    cluster.worker()
    client.until("prompt_sources_blocked")
    assert api.job(job)["attempts"] == 2
    assert client.all("ltx2_segment_start", "segment_idx") == [1, 2, 3]
    assert [segment.file for segment in client.segments] == undisturbed(api, prompts)
    client.socket.close()


@pytest.mark.parametrize("fault", ["cut", "kill", "terminate", "takeover"])
def test_a_client_that_reconnects_carries_on_through_another_server(cluster, fault):
    api, other = cluster.serve("--no-workers"), cluster.serve()
    prompts = ["a", "chunk_ms=200", "c"]
    client = Client(api).start(prompts)
    client.until_chunks(2, 3)
    old_socket = client.socket
    if fault == "cut":
        client.cut()
    elif fault == "kill":
        api.kill()
    elif fault == "terminate":
        assert api.terminate() == 0
        assert client.until_closed() == 1012

    client.resume(other)
    client.until("session_resumed")
    client.until("prompt_sources_blocked")
    old_socket.close()
    assert [segment.file for segment in client.segments] == undisturbed(other, prompts)
    assert len(pictures(other.video(client.finish()["id"]))) == 370
    client.socket.close()
    cluster.await_rest()


def test_a_client_may_come_back_while_its_old_server_is_stopping_the_segment(cluster, proxy):
    api, other = cluster.serve("--no-workers", "--redis", proxy.url), cluster.serve()
    prompts = ["a", "chunk_ms=400", "c"]
    client = Client(api).start(prompts)
    client.until_chunks(2, 3)

    def come_back():
        client.resume(other)
        client.until("session_resumed")

    back = proxy.trap("cancel", delivered=True, action=come_back)
    client.cut()
    assert back.wait(60)
    client.until("prompt_sources_blocked")
    assert [segment.file for segment in client.segments] == undisturbed(other, prompts)
    client.socket.close()


def test_a_client_can_have_the_project_again_but_only_with_its_token(api):
    client = Client(api).start(["a", "b"])
    client.until("prompt_sources_blocked")
    played = [segment.file for segment in client.segments]
    client.cut()
    client.resume(api, resume_token="guess")
    assert client.until_closed() == 1008

    client.segments.clear()
    client.resume(api)
    assert client.until("prompt_sources_blocked")[:3] == ["session_resumed", "ltx2_stream_start", "ltx2_segment_start"]
    assert [segment.file for segment in client.segments] == played
    assert client.all("ltx2_segment_start", "prompt") == ["a", "b"] * 2
    client.socket.close()


@pytest.mark.sanitized
def test_another_server_stores_the_video_of_one_that_died(cluster):
    api, other = cluster.serve("--no-workers", "--reconnect-seconds", "0"), cluster.serve()
    Client(api).start(["a", "b"]).until("prompt_sources_blocked")
    api.kill()
    assert stored_video(other)["num_frames"] == 247
    cluster.await_rest()


def test_a_session_outlives_a_restart_of_redis(cluster, api):
    prompts = ["a", "chunk_ms=200", "c"]
    client = Client(api).start(prompts)
    client.until_chunks(2, 3)
    cluster.redis.kill()
    api.await_log("a live session")  # Or Redis could be back before the session has missed it.
    cluster.redis.start()
    client.until("prompt_sources_blocked")
    assert [segment.file for segment in client.segments] == undisturbed(api, prompts)
    client.socket.close()


@pytest.mark.sanitized
def test_a_segment_that_keeps_failing_ends_the_session_and_keeps_the_rest(api):
    client = Client(api).start(["a", "nan=1"])
    assert client.until_closed() == 1011
    assert "Segment 2 failed: The model's output was not finite" in client.last("error")["message"]
    assert client.last("video_stored")["video"]["num_frames"] == 124


def test_a_session_has_a_time_limit_and_a_server_a_limit_on_sessions(cluster):
    api = cluster.serve("--session-seconds", "2", "--max-sessions", "1")
    client = Client(api).start(["step_ms=500"], num_inference_steps=200)
    client.until("gpu_assigned", session_timeout=2)
    assert Client(api).until_closed() == 1013
    client.until("session_timeout")
    assert client.until_closed() == 1000
    api.await_ready()


def test_a_keys_limits_and_webhook_apply_and_its_session_is_its_own(cluster):
    api = cluster.serve("--admin-key", "root", "--allow-private-urls")
    api.http.headers["Authorization"] = "Bearer root"
    with Receiver() as receiver:
        wanted = {"tenant": "acme", "webhook_url": receiver.url + "/200"}
        key = api.http.post("/admin/api/keys", json=wanted).raise_for_status().json()["key"]
        client = Client(api, f"/ws?api_key={key}").start(["a", "b"])
        client.until("prompt_sources_blocked")

        thief = Client(api, "/ws?api_key=root")
        thief.send("session_resume", **{k: v for k, v in client.last("gpu_assigned").items() if k != "type"})
        assert thief.until_closed() == 1008

        video = client.finish()
        assert video["priority"] == "normal"
        [post] = receiver.received("/200")
        assert video["id"].encode() in post.body
    assert api.get("/v1/videos")["data"] == []
    client.socket.close()


def test_a_session_whose_profile_nobody_serves_holds_up_no_other(cluster):
    api = cluster.serve("--no-workers", "--profile", "h3,fast-h3")
    cluster.worker()
    api.await_ready()
    stranded = Client(api).start(["a"])
    stranded.until("queue_status", total_gpus=0)
    Client(api).start(["b"], model="h3").until("ltx2_segment_complete")

    for _ in range(64):
        stranded.send("set_loop_generation", enabled=True)
    assert (stranded.until_closed(), stranded.all("gpu_assigned")) == (1008, [])


def test_a_project_ends_though_its_segment_never_starts(api):
    api.await_ready()
    client = Client(api).start(["a"])
    client.until("prompt_sources_blocked")
    api.http.post("/admin/api/queue/pause")
    client.send("append_prompt", prompt="b")
    client.until("ltx2_segment_start")
    assert client.finish()["num_frames"] == 124
    assert api.get("/admin/api/queue")["waiting"] == 0


def test_a_client_that_missed_the_end_of_its_project_is_given_the_video(api):
    client = Client(api).start(["a"])
    client.until("prompt_sources_blocked")
    video = client.finish()
    client.cut()
    client.resume(api, segments=0)
    assert client.until("video_stored") == ["session_resumed", "video_stored"]
    assert (client.last("session_resumed")["segments"], client.last("video_stored")["video"]["id"]) == (1, video["id"])


def test_a_video_that_cannot_be_joined_is_reported_and_tried_again(cluster, tmp_path):
    api = cluster.serve(TMPDIR=str(tmp_path / "later"))
    client = Client(api).start(["a"])
    client.until("prompt_sources_blocked")
    client.send("end_project_keep_session")
    client.until("error", error_code="not_stored_yet")
    (tmp_path / "later").mkdir()
    assert client.until("project_idle")[0] == "video_stored"
