"""LTX-2 beside H3, on the null backend: its names, its two stages, its rates and its tails."""

import base64
import itertools
import json
import statistics

import pytest
from cluster import TINY, wait_for
from command import backlot, succeed
from image_host import IMAGES
from live import Client
from media import pictures, probe, save, sound

TAIL_PICTURES = 9 * 64 * 64 * 3


@pytest.fixture
def api(cluster):
    api = cluster.serve("--profile", "h3,fast-h3,ltx-2", "--groups", "3")
    api.await_ready(3)
    return api


def post(api, path="/v1/videos", **fields):
    return api.http.post(path, json={"prompt": "a ball", "model": "ltx-2", "size": "64x64"} | fields)


def ramp_steps(video):
    """How far the null backend's ramp moves from each frame to the next, in frames: 1, unless some were lost."""
    columns = [frame[::64] for frame in pictures(video)]
    return [
        round(statistics.median((new - old) % 192 for old, new in zip(before, after, strict=True)) / 4)
        for before, after in itertools.pairwise(columns)
    ]


def tails(cluster):
    return [path for path in cluster.stored("jobs/session_*/*.rgb") if path.name.count("-")]


def test_each_name_reaches_only_its_own_model(api):
    profiles = {model["id"]: model["profile"] for model in api.get("/v1/models")["data"]}
    for name in ("ltx-2", "LTX-2", "LTX-2.3", "fast-ltx23", "diffusers/LTX-2.3-Distilled-Diffusers"):
        job = api.await_end(api.submit(model=name, num_frames=9))
        assert (profiles[name], job["model"], job["family"], job["status"]) == ("ltx-2", name, "ltx-2", "completed")
    for name in ("MiniMax-H3", "FastH3", "sora-2"):
        assert post(api, model=name).json()["family"] == "h3"
    refused = post(api, model="fast-ltx2")
    assert refused.status_code == 404
    assert "--profile ltx-2.0" in refused.json()["error"]["message"]


def test_one_group_changes_family_with_new_ranks(cluster):
    api = cluster.serve("--profile", "h3,ltx-2")
    pids = []
    for model in ("h3", "ltx-2", "h3"):
        assert api.await_end(api.submit(model=model))["status"] == "completed"
        [group] = api.await_ready()
        pids.append(api.get(f"/admin/api/groups/{group['id']}")["ranks"][0]["pid"])
    assert len(set(pids)) == 3


@pytest.mark.sanitized
@pytest.mark.parametrize(("fps", "frames"), [(24, 49), (25, 57), (30, 65), (48, 97), (50, 105)])
def test_a_clip_and_its_extension_have_the_rate_that_was_asked_for(api, tmp_path, fps, frames):
    clip = api.submit(model="ltx-2", fps=fps, seconds=2)
    api.await_end(clip)
    longer = post(api, "/v1/videos/extensions", model=None, video=clip, seconds=2).raise_for_status().json()["id"]
    for job, length in ((clip, frames), (longer, 2 * frames - 1)):
        path = save(tmp_path, api.video(job))
        found = probe(path)
        assert (found["video"]["r_frame_rate"], found["audio"]["sample_rate"]) == (f"{fps}/1", "48000")
        assert int(found["video"]["nb_frames"]) == api.job(job)["num_frames"] == length
        succeed(api.command[0], "qualify", path)
    for field, value in (("fps", 25 if fps == 24 else 24), ("model", "h3")):
        assert post(api, "/v1/videos/extensions", video=clip, **{field: value}).json()["error"]["param"] == field


def test_an_idempotency_key_tells_two_rates_apart(api):
    def send(fps):
        request = {"prompt": "a", "model": "ltx-2", "size": "64x64", "fps": fps}
        return api.http.post("/v1/videos", json=request, headers={"Idempotency-Key": "k"})

    assert send(30).json()["id"] == send(30).json()["id"]
    assert send(50).status_code == 422


def test_a_first_frame_has_the_canvas_of_its_stages(api):
    image = base64.b64encode((IMAGES / "square.webp").read_bytes()).decode()
    for refine_steps, side in ((2, 128), (0, 96)):
        job = api.submit(model="ltx-2", size="96x96", first_frame=image, refine_steps=refine_steps, num_frames=9)
        assert api.await_end(job)["status"] == "completed"
        assert api.get(f"/admin/api/jobs/{job}")["request"]["spec"]["keyframes"][0]["bytes"] == side * side * 3


def test_steps_progress_and_the_eta_go_through_both_stages(api):
    """At this size a refining run takes about four times as long as one of the first stage."""
    job = post(api, prompt="step_ms=1500", size="448x256", num_frames=9).json()
    assert (job["num_inference_steps"], job["refine_steps"], job["total_steps"]) == (5, 2, 7)
    refining = api.await_job(job["id"], lambda job: job["step"] >= 5)
    assert (refining["step"], refining["stage"]) == (5, "denoising")
    assert refining["progress"] < 35
    assert refining["eta_seconds"] > 2 * 1.5
    assert api.await_end(job["id"])["step"] == 7
    assert api.get(f"/admin/api/jobs/{job['id']}")["stage_seconds"]["step"] >= 1.5


def test_a_job_is_cancelled_in_its_second_stage(api):
    job = api.submit("step_ms=1000", model="ltx-2", num_inference_steps=1, refine_steps=3)
    api.await_job(job, lambda job: job["step"] >= 2)
    assert api.http.post(f"/v1/videos/{job}/cancel").json()["error"]["code"] == "cancelled"
    assert api.await_end(api.submit(model="ltx-2"))["status"] == "completed"


def test_a_job_resumes_in_its_second_stage(cluster):
    cluster.flags += ["--profile", "ltx-2", "--checkpoint-seconds", "0"]
    api = cluster.serve("--no-workers")
    first = cluster.worker()
    job = api.submit("step_ms=1000", num_inference_steps=1, refine_steps=3)
    api.await_job(job, lambda job: job["step"] >= 2)
    first.terminate()
    cluster.worker()

    assert api.video(job) == api.video(api.submit(num_inference_steps=1, refine_steps=3))
    saved = api.history(job, "checkpointed")
    assert [event["step"] for event in saved] == [1, 2, 3, 4]
    assert (saved[1]["attempt"], saved[-1]["attempt"]) == (1, 2)


def test_fifty_segments_repeat_no_frame_and_keep_their_sound_in_step(cluster, api):
    """The null backend beeps during every 100th frame, counting on from each tail."""
    client = Client(api).start(["beep=100"] * 50, model_id="fast-ltx23", generation_segment_cap=0)
    client.until("prompt_sources_blocked")
    [tail] = tails(cluster)
    assert tail.stat().st_size > TAIL_PICTURES
    video = client.finish()
    assert tails(cluster) == []
    client.socket.close()

    firsts = [0, *range(121, 121 + 112 * 49, 112)]
    assert [len(pictures(segment.file)) for segment in client.segments[:3]] == [121, 112, 112]
    starts = [segment.init["start_seconds"] for segment in client.segments]
    assert starts == pytest.approx([frame / 24 for frame in firsts], abs=512 / 48000)
    assert (video["family"], video["num_frames"], video["total_steps"]) == ("ltx-2", 121 + 112 * 49, 6)

    content = api.video(video["id"])
    assert ramp_steps(content) == [1] * (video["num_frames"] - 1)
    samples = sound(content)
    assert len(samples) / 2000 == pytest.approx(video["num_frames"], abs=1)
    loud = [index for index in range(0, len(samples), 40) if max(map(abs, samples[index : index + 40])) > 0.1]
    beeps = [after for before, after in itertools.pairwise([-4000, *loud]) if after - before > 2000]
    assert beeps[0] < 1024  # The codec's window fades the stream's first packet in.
    assert [start / 2000 for start in beeps[1:]] == pytest.approx(range(100, video["num_frames"], 100), abs=0.1)


def test_a_tail_of_full_size_does_not_pass_through_redis(cluster, api):
    before = cluster.redis.client.info("stats")["total_net_input_bytes"]
    client = Client(api).start(["a boat"] * 2, model_id="ltx-2", size=None, num_frames=17)
    client.until("prompt_sources_blocked")
    [tail] = tails(cluster)
    assert tail.stat().st_size > 9 * 1920 * 1088 * 3
    assert client.finish()["num_frames"] == 25
    client.socket.close()
    assert cluster.redis.client.info("stats")["total_net_input_bytes"] - before < 1920 * 1088


def test_a_reset_forgets_the_tail(api):
    client = Client(api).start(["a boat", "a gull"], model_id="ltx-2", num_frames=25, fps=30)
    client.until("prompt_sources_blocked")
    client.send("reset_to_seed_prompts")
    client.until("prompt_sources_blocked")
    assert [len(pictures(segment.file)) for segment in client.segments] == [25, 16, 25, 16]
    video = client.finish()
    client.socket.close()
    assert (video["num_frames"], video["fps"]) == (82, 30)
    assert [index for index, step in enumerate(ramp_steps(api.video(video["id"]))) if step != 1] == [40]


def test_another_server_goes_on_from_the_tail(cluster, api):
    other = cluster.serve("--no-workers", "--profile", "ltx-2")
    client = Client(other).start(["a boat"], num_frames=25)
    client.until("prompt_sources_blocked")
    other.kill()
    client.resume(api)
    client.until("session_resumed")
    client.send("append_prompt", prompt="a gull")
    client.until("ltx2_segment_complete", segment_idx=2)
    assert ramp_steps(api.video(client.finish()["id"])) == [1] * 40
    client.socket.close()
    wait_for(lambda: not cluster.stored("jobs/session_*/*"), "the session's objects to go")


def test_each_project_of_a_session_has_its_own_model(api):
    client = Client(api).start(["a boat"] * 2)
    client.until("prompt_sources_blocked")
    assert client.finish()["model"] == "fast-h3"
    client.start(["a boat"] * 2, kind="project_init_v1", model_id="fast-ltx23")
    client.until("prompt_sources_blocked")
    client.send("append_prompt", prompt="a gull", negative_prompt="rain")
    client.until("error", error_code="unsupported_parameter")
    assert client.finish()["num_frames"] == 233
    client.socket.close()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [({"model_id": "ltx-2", "num_frames": 9}, "needs more than 9"), ({"model_id": "fast-ltx2"}, "no model")],
)
def test_a_session_that_cannot_be_made_is_refused(api, fields, complaint):
    client = Client(api).start(["a boat"], **fields)
    assert client.until_closed() == 1008
    assert complaint in client.last("error")["message"]


def test_the_commands_know_it(api, tmp_path):
    report = json.loads(succeed(api.command[0], "qualify", "--url", api.url, "--profile", "ltx-2", "--json"))
    assert (report["passed"], report["job"]["family"], report["job"]["num_frames"]) == (True, "ltx-2", 241)

    generate = ["generate", "a ball", "-o", tmp_path / "clip.mp4", "--url", api.url, "--profile", "ltx-2"]
    result = backlot(*generate, "--size", "64x64", "--set", "fps=30", "--set", "refine_steps=3")
    assert "(64x64, 121 frames, 8 steps" in result.stderr
    assert probe(tmp_path / "clip.mp4")["video"]["r_frame_rate"] == "30/1"
    assert "must be NAME=VALUE" in backlot(*generate, "--set", "fps").stderr

    schemas = api.get("/openapi.json")["components"]["schemas"]
    assert (schemas["Fps"]["maximum"], schemas["Submission"]["properties"]["refine_steps"]["maximum"]) == (50, 3)


def test_a_worker_that_joins_a_redis_needs_a_model_for_each_family(cluster):
    flags = ["--redis", cluster.redis.url, "--profile", "h3,ltx-2", "--model", TINY]
    result = backlot("worker", *flags, "--data-dir", cluster.folder / "data")
    assert result.returncode == 1
    assert '[profiles."ltx-2"]' in result.stderr
