"""POST /v1/videos/extensions continues a finished video."""

import itertools

import openai
import pytest
from live import Client
from media import packets, pictures, probe, save, sound


def extend(api, video, **fields):
    request = {"prompt": "it rolls on", "video": {"id": video}, "num_inference_steps": 2, "seed": 5} | fields
    return api.http.post("/v1/videos/extensions", json=request)


def distance(first, second):
    return sum(abs(a - b) for a, b in zip(first, second, strict=True)) / len(first)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.sanitized
def test_the_sdk_extends_a_video_twice(api, tmp_path):
    client = openai.OpenAI(
        base_url=f"{api.url}/v1", api_key="unused", http_client=openai.DefaultHttpxClient(trust_env=False)
    )
    first = api.submit()
    opening = api.video(first)

    second = client.videos.extend(video=opening, prompt="it rolls on", seconds="4")
    assert (second.size, second.num_frames, second.extended_from_video_id) == ("64x64", 124 + 106, first)
    assert float(second.seconds) == pytest.approx(230 / 24)
    third = client.videos.extend(video=save(tmp_path, api.video(second.id)), prompt="it stops", seconds="4")

    joined = api.video(third.id)
    frames = pictures(joined)
    assert len(frames) == third.num_frames == 124 + 2 * 106
    assert max(map(distance, frames, pictures(opening))) < 3
    streams = probe(save(tmp_path, joined))
    assert float(streams["audio"]["duration"]) == pytest.approx(float(streams["video"]["duration"]), abs=1 / 24)
    assert distance(sound(joined)[:160_000], sound(opening)[:160_000]) < 0.01
    assert api.http.get(f"/v1/videos/{third.id}/content?variant=spritesheet").status_code == 200


def parameter_sets(content):
    """How many sets of an encoder's settings the picture's track has."""
    return content[content.index(b"avcC") + 9] & 31


def extend_and_compare(api, video):
    """The longer video's id. The earlier one must be in it as it was: not merely alike."""
    before = api.video(video)
    longer = extend(api, video, seconds=4).raise_for_status().json()["id"]
    after = api.video(longer)
    frames = pictures(after)
    assert frames[:-106] == pictures(before)
    assert packets(after, "v")[:-106] == packets(before, "v")
    kept = len(packets(before, "a")) - 2  # The next clip's sound may take over a packet early.
    assert packets(after, "a")[:kept] == packets(before, "a")[:kept]
    # The null backend's ramp rises by 4 with each frame, so one that is out of order would show.
    rises = [(second[0] - first[0]) % 192 for first, second in itertools.pairwise(frames[-106:])]
    assert sum(abs(rise - 4) <= 2 for rise in rises) > 100
    return longer


def test_the_earlier_video_is_copied_and_not_encoded_again(api):
    client = Client(api).start(["a boat"] * 2)
    client.until("prompt_sources_blocked")
    for video in (api.submit(), client.finish()["id"]):
        twice = extend_and_compare(api, extend_and_compare(api, video))
        assert parameter_sets(api.video(twice)) == 1
    client.socket.close()


def test_workers_that_take_turns_add_no_parameter_sets_and_a_lossless_one_serves_too(cluster):
    api = cluster.serve("--no-workers")
    video = None
    for crf, sets in [("18", 1), ("0", 2), ("18", 2), ("0", 2)]:
        worker = cluster.worker("--crf", crf)
        video = extend_and_compare(api, video or api.submit())
        assert parameter_sets(api.video(video)) == sets
        client = Client(api).start(["a boat"])
        client.until("ltx2_segment_complete")
        client.socket.close()
        worker.terminate()


def test_a_video_of_other_encoder_settings_is_extended_too_and_plays_in_a_browser(cluster, page):
    api = cluster.serve("--no-workers")
    video = None
    for sets, flags in enumerate([["--preset", "ultrafast"], ["--crf", "23"], ["--preset", "medium"]], start=1):
        worker = cluster.worker(*flags)
        video = extend_and_compare(api, video or api.submit())
        assert parameter_sets(api.video(video)) == sets
        worker.terminate()

    page.goto(api.url + "/healthz")
    played = page.evaluate(
        """url => new Promise((resolve, reject) => {
          const video = Object.assign(document.createElement("video"), { src: url, muted: true });
          video.onerror = () => reject(new Error(video.error.message));
          video.onended = () => resolve(video.duration);
          video.play().then(() => (video.playbackRate = 8));
        })""",
        api.job(video)["data"][0]["url"],
    )
    assert played == pytest.approx((124 + 3 * 106) / 24, abs=0.05)


def test_the_clip_starts_from_the_last_frame_and_does_not_repeat_it(cluster, api):
    first = api.submit(size="48x40")
    last_luma = pictures(api.video(first), 48 * 40)[-1]
    job = extend(api, first, prompt="step_ms=1000").raise_for_status().json()
    assert (job["task"], job["size"]) == ("fl2va", "48x40")

    canvas = (cluster.objects / "jobs" / job["id"] / "keyframe-first.rgb").read_bytes()
    column = [canvas[3 * (64 * y + 32) + 1] * 219 / 255 + 16 for y in range(64)]
    expected = last_luma[24::48]
    assert distance(column, [expected[0]] * 12 + list(expected) + [expected[-1]] * 12) < 1

    # The null backend's ramp rises by 4 with each frame, so its frames can be told apart.
    frames = pictures(api.video(job["id"]), 48 * 40)
    assert len(frames) == 124 + 123
    assert distance(frames[123], last_luma) < 2


def test_an_extension_inherits_as_far_as_its_key_allows(cluster):
    api = cluster.serve("--admin-key", "admin")

    def use_key(max_priority):
        request = {"tenant": "acme", "max_priority": max_priority}
        key = api.http.post("/admin/api/keys", json=request, headers={"Authorization": "Bearer admin"}).json()["key"]
        api.http.headers["Authorization"] = f"Bearer {key}"

    settings = {"model": "MiniMax-H3", "flow_shift": 6, "metadata": {"a": "b"}, "num_inference_steps": 3}
    use_key("high")
    first = api.await_end(api.submit(priority="high", **settings))["id"]
    for priority in ("high", "normal"):
        use_key(priority)
        job = extend(api, first, num_inference_steps=None).json()
        assert {name: job[name] for name in settings} == settings
        assert job["priority"] == priority


@pytest.mark.short_leases
def test_an_extension_outlives_its_video_and_its_worker(cluster):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    first = api.submit()
    api.await_end(first)
    expected = api.video(extend(api, first, prompt="step_ms=300", num_inference_steps=4).json()["id"])

    job = extend(api, first, prompt="step_ms=300", num_inference_steps=4).json()["id"]
    api.http.delete(f"/v1/videos/{first}").raise_for_status()
    api.await_job(job, lambda job: job["step"] > 0)
    worker.kill()
    worker.start()
    assert api.video(job) == expected
    cluster.await_rest()


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda file: file.unlink(), "source_lost"),
        (lambda file: file.write_bytes(file.read_bytes()[:9000]), "unreadable_clip"),
    ],
)
def test_a_lost_or_damaged_copy_fails_the_job_at_once(cluster, harm, code):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    first = api.submit()
    api.await_end(first)
    worker.terminate()
    job = extend(api, first).json()["id"]
    harm(cluster.objects / "jobs" / job / "source.mp4")
    worker.start()
    ended = api.await_end(job)
    assert (ended["error"]["code"], ended["attempts"]) == (code, 1)


def test_what_cannot_be_extended_is_refused(api):
    def refusal(reply):
        return reply.status_code, reply.json()["error"]["code"], reply.json()["error"]["param"]

    done = api.submit()
    content = api.video(done)
    running = api.submit("step_ms=300", num_inference_steps=200)
    assert refusal(extend(api, "video_none"))[:2] == (404, "not_found")
    assert refusal(extend(api, running))[:2] == (404, "video_not_ready")
    api.http.post(f"/v1/videos/{running}/cancel")
    assert refusal(extend(api, running))[:2] == (422, "video_failed")
    assert refusal(extend(api, None)) == (400, "missing_parameter", "video")
    assert refusal(extend(api, 7)) == (400, "invalid_value", "video")
    assert refusal(extend(api, done, size="128x64")) == (400, "invalid_value", "size")
    assert refusal(extend(api, done, first_frame="https://example.invalid/a.png")) == (
        400,
        "unsupported_parameter",
        "first_frame",
    )

    def upload(file):
        return api.http.post("/v1/videos/extensions", data={"prompt": "on"}, files={"video": ("a.mp4", file)})

    assert refusal(upload(content + b"\0")) == (400, "unsupported_parameter", "video")
    twin = api.await_end(api.submit())["id"]
    api.http.delete(f"/v1/videos/{done}")
    assert upload(content).json()["extended_from_video_id"] == twin
    api.http.delete(f"/v1/videos/{twin}")
    assert refusal(upload(content)) == (400, "unsupported_parameter", "video")


def test_an_idempotency_key_tells_videos_apart(api):
    twins = [api.submit(), api.submit()]
    assert api.video(twins[0]) == api.video(twins[1])
    api.http.headers["Idempotency-Key"] = "once"
    assert extend(api, twins[0]).json()["id"] == extend(api, twins[0]).json()["id"]
    assert extend(api, twins[1]).status_code == 422


def test_a_video_grows_to_two_minutes_and_no_further(api):
    video = api.submit("silent=1", size="32x32", seconds=15)
    while (reply := extend(api, api.await_end(video)["id"], prompt="silent=1", seconds=15)).is_success:
        video = reply.json()["id"]
    assert 105 < float(api.job(video)["seconds"]) <= 120
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "seconds")
    assert "120" in reply.json()["message"]
