"""The routes, on the null backend."""

import base64
import json
import socket

import httpx
import openai
import pytest
from cluster import wait_for

SMALL = {"prompt": "a red ball", "size": "64x64", "num_inference_steps": 3, "seed": 1}


def error_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


def events(api, method, path, **request):
    with api.http.stream(method, path, **request) as reply:
        assert reply.headers["content-type"] == "text/event-stream"
        *objects, end = [line.removeprefix("data: ") for line in reply.iter_lines() if line.startswith("data: ")]
    assert end == "[DONE]"
    return [json.loads(text) for text in objects]


def test_a_job_reports_what_was_really_used(cluster):
    api = cluster.serve("--no-workers")
    reply = api.http.post("/v1/videos", json={"prompt": "雨", "seed": 2**63 - 1, "metadata": {"order": "7"}, "typo": 1})
    job = reply.json()
    assert reply.headers["openai-poll-after-ms"] == "1000"
    assert job == api.job(job["id"])
    expected = {
        "status": "queued",
        "stage": "queued",
        "prompt": "雨",
        "seed": 2**63 - 1,
        "size": "1344x768",
        "seconds": "5.166667",
        "num_inference_steps": 50,
        "flow_shift": 12,
        "metadata": {"order": "7"},
        "queue_position": 1,
        "eta_seconds": None,
        "attempts": 0,
        "error": None,
    }
    assert {name: job[name] for name in expected} == expected
    assert [warning["code"] for warning in job["warnings"]] == ["unknown_field"]


def test_a_bad_request_is_refused_before_it_is_queued(api):
    with pytest.raises(openai.BadRequestError) as refusal:
        openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused").videos.create(prompt="a", seconds="20")
    assert (refusal.value.code, refusal.value.param) == ("invalid_value", "seconds")

    reference = api.http.post("/v1/videos", json={"prompt": "a", "references": "data:,a"})
    assert error_of(reference) == (400, "unsupported_task")
    assert "Ref2VA" in reference.json()["detail"]
    assert error_of(api.http.post("/v1/videos", json={"prompt": "a", "model": "wan"})) == (404, "model_not_found")
    assert error_of(api.http.get("/v1/video")) == (404, "not_found")
    assert error_of(api.http.put("/v1/videos")) == (405, "method_not_allowed")
    assert api.get("/v1/videos")["data"] == []


def test_the_sdk_s_call_for_a_character_is_told_that_there_are_none(api):
    videos = openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused").videos
    with pytest.raises(openai.BadRequestError, match="characters are not supported"):
        videos.get_character("char_1")


def test_a_clip_that_no_worker_has_room_for(cluster):
    api = cluster.serve("--no-workers")
    too_large = {"prompt": "a", "seconds": 15}
    queued = api.http.post("/v1/videos", json=too_large).json()["id"]

    cluster.worker()

    failed = api.await_end(queued)
    assert (failed["error"]["code"], failed["attempts"]) == ("too_large", 1)
    wait_for(lambda: api.http.get("/readyz").is_success, "readiness")
    assert error_of(api.http.post("/v1/videos", json=too_large)) == (400, "too_large")


def test_readiness_says_what_is_missing(cluster):
    api = cluster.serve("--no-workers")
    assert api.http.get("/healthz").status_code == 200
    reply = api.http.get("/readyz")
    assert reply.status_code == 503
    assert "backlot worker" in reply.json()["detail"]


def test_pages_go_on_past_deleted_jobs(cluster):
    api = cluster.serve("--no-workers")
    jobs = [api.submit() for _ in range(5)]
    client = openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused")
    assert [video.id for video in client.videos.list(limit=2, order="asc")] == jobs
    assert [client.videos.delete(video.id).id for video in client.videos.list(limit=2)] == jobs[::-1]
    assert error_of(api.http.get("/v1/videos?limit=many")) == (400, "invalid_value")
    assert error_of(api.http.delete(f"/v1/videos/{jobs[0]}")) == (404, "not_found")


def test_a_list_filters_by_status_and_refuses_what_it_would_ignore(cluster, api):
    completed = [api.await_end(api.submit())["id"] for _ in range(2)]
    running, cancelled, queued = api.submit("step_ms=200", num_inference_steps=200), api.submit(), api.submit()
    api.http.post(f"/v1/videos/{cancelled}/cancel")
    api.await_job(running, lambda job: job["step"] > 0)

    def listed(query):
        page = api.get(f"/v1/videos?{query}")
        return [job["id"] for job in page["data"]], page["has_more"]

    for status, job in [("queued", queued), ("in_progress", running), ("failed", cancelled)]:
        assert listed(f"status={status}") == ([job], False)
    assert listed("status=completed&limit=1") == (completed[1:], True)
    assert listed(f"status=completed&after={completed[1]}") == (completed[:1], False)
    for query in ("status=done", "stauts=failed", "status=failed&status=queued", "metadata=b"):
        assert api.http.get(f"/v1/videos?{query}").status_code == 400
    assert api.http.get("/admin/api/jobs?status=failed").json()["error"]["param"] == "status"


@pytest.mark.sanitized
def test_content_before_during_and_after(cluster, api):
    slow = api.submit("step_ms=200", num_inference_steps=200)
    assert error_of(api.http.get(f"/v1/videos/{slow}/content")) == (404, "video_not_ready")
    api.http.post(f"/v1/videos/{slow}/cancel")
    assert error_of(api.http.get(f"/v1/videos/{slow}/content")) == (422, "video_failed")

    job = api.submit()
    whole, path = api.video(job), f"/v1/videos/{job}/content"
    part = api.http.get(path, headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, whole[10:20])
    assert part.headers["content-range"] == f"bytes 10-19/{len(whole)}"
    assert api.http.get(path, headers={"Range": f"bytes={len(whole)}-"}).status_code == 416
    assert api.http.head(path).headers["content-length"] == str(len(whole))

    api.http.delete(f"/v1/videos/{job}")
    assert not (cluster.objects / "jobs" / job).exists()


@pytest.mark.sanitized
def test_every_blocking_form_gives_the_same_video(api):
    video = api.video(api.submit())
    linked = api.http.post("/v1/videos", json=SMALL | {"response_format": "url"}).json()
    assert api.http.get(linked["data"][0]["url"]).content == video
    inline = api.http.post("/v1/videos", json=SMALL | {"response_format": "b64_json"}).json()
    assert base64.b64decode(inline["data"][0]["b64_json"], validate=True) == video
    raw = api.http.post("/v1/videos/sync", data=SMALL)
    assert raw.content == video
    assert api.job(raw.headers["x-request-id"])["status"] == "completed"
    (streamed,) = events(api, "POST", "/v1/videos", json=SMALL | {"stream": True})
    assert api.video(streamed["id"]) == video


def test_a_reply_that_is_only_the_file_names_its_warnings_in_a_header(api):
    assert "x-warnings" not in api.http.post("/v1/videos/sync", data=SMALL).headers
    reply = api.http.post("/v1/videos/sync", data=SMALL | {"colour": 1, "shade": 2, "aspect_ratio": "16:9"})
    assert reply.headers["x-warnings"] == "field_overridden, unknown_field"


def test_a_blocking_request_that_fails_is_not_retried(api):
    reply = api.http.post("/v1/videos/sync", data=SMALL | {"prompt": "nan=1"})
    assert error_of(reply) == (500, "non_finite_output")
    assert reply.headers["x-should-retry"] == "false"


@pytest.mark.parametrize(("headers", "status"), [({}, "failed"), ({"Idempotency-Key": "k"}, "completed")])
@pytest.mark.sanitized
def test_a_blocking_caller_who_leaves_cancels_unless_it_can_come_back(api, headers, status):
    request = SMALL | {"prompt": "step_ms=100", "num_inference_steps": 30}
    with pytest.raises(httpx.ReadTimeout):
        api.http.post("/v1/videos/sync", data=request, headers=headers, timeout=0.5)
    (job,) = wait_for(lambda: api.get("/v1/videos")["data"], "the job")
    assert api.await_end(job["id"])["status"] == status


def test_progress_follows_the_work_and_never_falls(api):
    job = api.submit("step_ms=300 chunk_ms=150", num_inference_steps=5)
    seen = events(api, "GET", f"/v1/videos/{job}/events")
    progress = [video["progress"] for video in seen]
    assert progress == sorted(progress)
    assert progress[-1] == 100
    for stage in ("denoising", "decoding"):
        assert len({video["progress"] for video in seen if video["stage"] == stage}) > 1
    assert any(video["eta_seconds"] for video in seen)
    assert seen[-1]["step"] == 5


def test_one_idempotency_key_is_one_job(cluster):
    api = cluster.serve("--no-workers")
    key = {"Idempotency-Key": "order-1001"}
    first = api.http.post("/v1/videos", json={"prompt": "a", "seconds": 5}, headers=key).json()
    again = api.http.post("/v1/videos", data={"seconds": "5", "prompt": "a"}, headers=key).json()
    assert (again["id"], again["seed"]) == (first["id"], first["seed"])
    assert error_of(api.http.post("/v1/videos", json={"prompt": "b"}, headers=key)) == (422, "idempotency_key_reused")


def test_a_key_guards_everything_but_health_and_a_job_s_own_link(cluster):
    api = cluster.serve("--api-key", "client-key", "--admin-key", "admin-key")
    assert error_of(api.http.post("/v1/videos", json=SMALL)) == (401, "invalid_api_key")
    assert api.http.get("/healthz").status_code == 200

    api.http.headers["Authorization"] = "Bearer client-key"
    job = api.await_end(api.submit())
    assert api.http.get("/admin/api/groups").status_code == 403
    assert api.http.get("/admin/api/groups", headers={"Authorization": "Bearer admin-key"}).status_code == 200

    del api.http.headers["Authorization"]
    link = job["data"][0]["url"]
    assert api.http.get(link).status_code == 200
    assert api.http.get(link + "0").status_code == 401
    assert api.http.get(link.partition("?")[0]).status_code == 401


@pytest.mark.sanitized
def test_what_is_not_http_gets_an_answer(api):
    with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as connection:
        connection.sendall(b"hello there\r\n\r\n")
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")
    assert error_of(api.http.get("/v1/models", headers={"Cookie": "a" * 40_000})) == (431, "headers_too_large")


def test_a_download_can_be_conditional(api):
    job = api.submit()
    video, content = api.video(job), f"/v1/videos/{job}/content"
    tag = api.http.head(content).headers["etag"]

    def get(**headers):
        reply = api.http.get(content, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return reply.status_code, reply.content

    assert get(if_none_match=f'"other", W/{tag}') == (304, b"")
    assert get(if_none_match='"other"', if_match=tag) == (200, video)
    assert get(if_match=f"W/{tag}")[0] == 412
    assert get(if_range=tag, range="bytes=10-") == (206, video[10:])
    assert get(if_range='"other"', range="bytes=10-") == (200, video)


def test_an_unused_connection_is_closed_after_idle_seconds(cluster):
    api = cluster.serve("--no-workers", "--idle-seconds", "0.2")
    with socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=60) as idle:
        assert idle.recv(1) == b""
