"""MiniMax's hosted API, in the shapes of its published schema."""

import httpx
import pytest
from cluster import wait_for
from films import post, serve_with_keys, tenant
from image_host import IMAGES
from language_model import in_form
from recordings import accepted, data_url, ffmpeg, quarters, refusal, tone
from test_packing import age, await_packing

TASKS = "/v2/query/video_generation"
PICTURE = {"type": "image_url", "image_url": {"url": data_url(IMAGES / "square.webp")}}


def body(text="A candle gutters.", *inputs, **fields):
    content = [{"type": "text", "text": text}, *inputs]
    return {"model": "MiniMax-H3", "content": content, "duration": 5, "ratio": "16:9"} | fields


def create(api, *content, **fields):
    small = {"resolution": "64P", "ratio": "1:1", "num_inference_steps": 1}
    return accepted(post(api, "/v2/video_generation", **body(*content, **small | fields)))["task_id"]


def write_out(client, *content, key="", **fields):
    return client.post("/v2/h3_context_ir", json=body(*content, **fields), headers={"Idempotency-Key": key})


def task(api, task_id):
    return api.get(f"{TASKS}/{task_id}")["task"]


def delete(api, task_id):
    return accepted(api.http.delete(f"/v2/video_generation/{task_id}"))


def listed(client, query=""):
    page = accepted(client.get(f"{TASKS}?{query}"))
    return [item["id"] for item in page["items"]], page["total"]


def test_a_task_has_minimaxs_fields_and_usage(cluster, tmp_path):
    api = cluster.serve("--no-workers", "--profile", "h3,h3-ref")
    for ratio, duration in [("21:9", 4), ("16:9", 6), ("4:3", 10), ("1:1", 11), ("9:16", 15)]:
        queued = task(api, create(api, resolution="768P", ratio=ratio, duration=duration))
        assert (queued["ratio"], queued["duration"], queued["usage"]) == (ratio, duration, {})
        assert (queued["status"], queued["resolution"]) == ("queued", "672P" if ratio == "21:9" else "768P")
        delete(api, queued["id"])
    assert task(api, api.submit(size="128x64"))["ratio"] == "2:1"

    clip = data_url(ffmpeg(tmp_path / "clip.mkv", *quarters(2), "-c:v", "ffv1"))
    voice = data_url(ffmpeg(tmp_path / "voice.wav", *tone(3)))
    references = [
        PICTURE | {"role": "reference_image"},
        {"type": "video_url", "video_url": {"url": clip}, "role": "reference_video"},
        {"type": "audio_url", "audio_url": {"url": voice}, "role": "reference_audio"},
    ]
    job = create(api, "A fox.", *references, reference_resize_mode="match")
    cluster.worker("--profile", "h3-ref")
    video = api.video(job)
    done = task(api, job)
    assert (done["status"], done["task_type"], done["modality"]) == ("succeeded", "generation", "video")
    assert (done["prompt"], done["updated_at"]) == ("A fox.", done["completed_at"])
    seconds = {"total_seconds": 7, "input_seconds": 2, "output_seconds": 5, "input_audio_seconds": 3}
    assert done["usage"] == seconds | {"input_image_count": 1}
    assert httpx.get(done["content"]["url"], trust_env=False).content == video
    assert listed(api.http, "filter.model=MiniMax-H3&filter.status=succeeded") == ([job], 1)


def test_delete_cancels_an_unfinished_task_and_removes_a_finished_one(cluster, api):
    finished = api.await_end(create(api))["id"]
    running, queued = create(api, "step_ms=1000", num_inference_steps=100), create(api, priority="low")
    wait_for(lambda: task(api, running)["status"] == "running", "its start")
    assert listed(api.http, "filter.status=running") == ([running], 1)
    for job in (queued, running, queued):
        assert delete(api, job) == {"task_id": job, "action": "cancelled", "status": "cancelled"}
        assert task(api, job)["status"] == "cancelled"

    assert delete(api, finished) == {"task_id": finished, "action": "deleted", "status": "deleted"}
    assert api.http.get(f"{TASKS}/{finished}").status_code == 404
    wait_for(lambda: not cluster.stored(f"jobs/{finished}/*"), "its files to go")


@pytest.mark.sanitized
def test_the_list_has_numbered_pages_a_total_and_filters(cluster, language_model):
    api = cluster.serve("--profile", "h3,fast-h3", *language_model.flags)
    succeeded, failed = (api.await_end(create(api, text))["id"] for text in ("a", "nan=1"))
    prompt = accepted(write_out(api.http))["task_id"]
    accepted(post(api, "/admin/api/queue/pause"))
    cancelled, queued = create(api), create(api, model="fast-h3", num_inference_steps=4)
    delete(api, cancelled)
    age(cluster, [succeeded, failed])
    await_packing(cluster, [succeeded, failed])

    for query, ids, total in [
        ("", [queued, cancelled, prompt, failed, succeeded], 5),
        ("page_num=2&page_size=2", [prompt, failed], 5),
        ("page_num=4&page_size=2", [], 5),
        ("filter.status=succeeded&page_size=1", [prompt], 2),
        ("filter.status=failed", [failed], 1),
        ("filter.status=cancelled", [cancelled], 1),
        ("filter.status=queued", [queued], 1),
        ("filter.task_type=h3_context_ir", [prompt], 1),
        ("filter.task_type=generation&filter.model=MiniMax-H3", [cancelled, failed, succeeded], 3),
        ("filter.task_type=regeneration", [], 0),
        ("filter.model=fast-h3", [queued], 1),
        (f"filter.task_ids={failed}&filter.task_ids={queued},{prompt},video_0", [queued, prompt, failed], 3),
        (f"filter.task_ids={failed},{queued}&filter.status=failed", [failed], 1),
    ]:
        assert listed(api.http, query) == (ids, total), query
    items = api.get(TASKS)["items"]
    assert [item["status"] for item in items] == ["queued", "cancelled", "succeeded", "failed", "succeeded"]
    assert ["error" in item for item in items] == [False, False, False, True, False]
    for query in ("page_num=0", "page_size=101", "page_num=1&page_num=2", "filter.status=done", "filter.tier=a"):
        assert refusal(api.http.get(f"{TASKS}?{query}"))["param"] == query.partition("=")[0]


def test_the_total_counts_a_long_list_and_only_its_last_week(cluster):
    api = cluster.serve("--no-workers")
    jobs = [create(api) for _ in range(3)]
    # Only an id says when a job was made, and these are of no page that is asked for.
    now = int(jobs[0][6:20], 16)
    others = [f"video_{now - days * 86_400_000_000 - number:014x}" for days in (6, 8) for number in range(1600)]
    cluster.redis.client.zadd("{backlot}:tenant:default", dict.fromkeys(others, 0))
    assert listed(api.http, "page_size=3") == (jobs[::-1], 1603)
    assert listed(api.http, "filter.status=queued") == (jobs[::-1], 3)
    cluster.redis.client.zrem("{backlot}:tenant:default", *others)


@pytest.mark.sanitized
def test_context_ir_writes_a_prompt_out_and_makes_no_video(cluster, language_model):
    api = serve_with_keys(cluster, "--no-workers", *language_model.flags)
    own, rival = tenant(api, "own"), tenant(api, "rival")
    request = "Steam rises.", PICTURE | {"role": "first_frame"}
    [task_id] = {accepted(write_out(own, *request, ratio="adaptive", key="k"))["task_id"] for _ in range(2)}
    assert refusal(write_out(own, key="k"))["code"] == "idempotency_key_reused"
    assert refusal(write_out(own, n=2))["param"] == "n"
    assert len(language_model.asked) == 1

    done = accepted(own.get(f"{TASKS}/{task_id}"))["task"]
    opening, text = done.pop("content")["prompt"].split("\n\n", 1)
    assert ("<Picture 1>" in opening, text) == (True, in_form("[Shot 1] Steam rises. Draft 1."))
    assert done.pop("created_at") <= done.pop("updated_at")
    assert done == {
        "id": task_id,
        "model": "MiniMax-H3",
        "status": "succeeded",
        "duration": 5,
        "ratio": "1:1",
        "usage": {"total_tokens": 1000, "prompt_tokens": 900, "completion_tokens": 100},
        "task_type": "h3_context_ir",
        "modality": "text",
    }
    assert (own.get("/v1/videos").json()["data"], cluster.stored("jobs/*")) == ([], [])

    assert listed(rival) == listed(rival, f"filter.task_ids={task_id}") == ([], 0)
    assert rival.get(f"{TASKS}/{task_id}").status_code == 404
    assert rival.delete(f"/v2/video_generation/{task_id}").status_code == 404
    assert accepted(own.delete(f"/v2/video_generation/{task_id}"))["action"] == "deleted"
    language_model.will_say("")
    assert write_out(own).json()["error"]["code"] == "enhancement_failed"
    assert cluster.redis.client.keys("{backlot}:prompt_*") == []


def test_only_the_latest_prompts_are_kept_and_all_expire(cluster, language_model):
    api = cluster.serve("--no-workers", *language_model.flags)
    redis = cluster.redis.client
    oldest = accepted(write_out(api.http, key="k"))["task_id"]
    redis.zadd("{backlot}:prompt_tasks:default", {f"{oldest}{number} h3 h3": 0 for number in range(498)})
    kept = [accepted(write_out(api.http, key=key))["task_id"] for key in "lm"]
    assert [api.http.get(f"{TASKS}/{each}").status_code for each in (oldest, *kept)] == [404, 200, 200]
    assert [redis.ttl(key) > 0 for key in redis.keys("{backlot}:prompt_*")] == [True] * 5


def test_errors_have_minimaxs_envelope(cluster):
    api = cluster.serve("--no-workers", "--api-key", "secret")
    unknown = api.http.post("/v2/video_generation", json=body())
    api.http.headers["Authorization"] = "Bearer secret"
    for reply, status, kind, word in [
        (unknown, 401, "authorized_error", "key"),
        (post(api, "/v2/video_generation", **body(duration=99)), 400, "bad_request_error", "duration"),
        (write_out(api.http), 400, "bad_request_error", "--rewrite-url"),
        (post(api, "/v2/video_regeneration", **body()), 400, "bad_request_error", "2K"),
    ]:
        envelope = reply.json()
        assert (reply.status_code, envelope["type"]) == (status, "error")
        assert envelope["request_id"] == reply.headers["x-request-id"]
        assert (envelope["error"]["type"], envelope["error"]["http_code"]) == (kind, str(status))
        assert word in envelope["error"]["message"]
    assert "type" not in post(api, "/v1/videos").json()
