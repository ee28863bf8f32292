"""How a job's keyframes reach its ranks, on the null backend."""

import subprocess

import pytest
from cluster import wait_for
from image_host import IMAGES
from media import decode

SMALL = {"prompt": "a red ball", "size": "64x64", "num_inference_steps": 3, "seed": 1}


def post(api, images, **fields):
    files = {end: (IMAGES / name).read_bytes() for end, name in images.items()}
    return api.http.post("/v1/videos", data=SMALL | fields, files=files)


def queue_with_keyframe(cluster, api):
    job = post(api, {"first_frame": "square.webp"}).json()["id"]
    return job, cluster.objects / f"jobs/{job}/keyframe-first.rgb"


def test_each_keyframe_and_its_place_decide_the_clip(api):
    one, other = "square.webp", "alpha.png"
    choices = [{"first_frame": one}, {"first_frame": other}, {"last_frame": one}]
    choices += [{"first_frame": one, "last_frame": last} for last in (one, other)]
    jobs = [post(api, images).json()["id"] for images in [*choices, choices[0]]]
    *videos, again = map(api.video, jobs)
    assert len(set(videos)) == len(choices)
    assert again == videos[0]


def test_a_picture_of_the_asked_size_reaches_the_model_unchanged(cluster):
    api = cluster.serve("--no-workers")
    command = ["ffmpeg", "-v", "error", "-i", IMAGES / "wide.png", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    picture = subprocess.check_output(command)

    job = post(api, {"first_frame": "wide.png", "last_frame": "wide.png"}, size="640x360").json()

    assert job["warnings"] == []
    margin = 3 * 640 * (384 - 360) // 2
    for end in ("first", "last"):
        assert (cluster.objects / f"jobs/{job['id']}/keyframe-{end}.rgb").read_bytes()[margin:-margin] == picture


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_lost_keyframe_fails_its_job_at_once_and_no_other(cluster, harm):
    api = cluster.serve("--no-workers")
    job, file = queue_with_keyframe(cluster, api)
    if harm == "missing":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[::-1])

    cluster.worker()

    failed = api.await_end(job)
    assert (failed["status"], failed["error"]["code"], failed["attempts"]) == ("failed", "keyframe_lost", 1)
    assert f"first frame is {harm}" in failed["error"]["message"]
    assert api.video(api.submit())


def test_a_keyframe_that_cannot_be_read_for_now_costs_no_attempt(cluster):
    api = cluster.serve("--no-workers")
    job, file = queue_with_keyframe(cluster, api)
    aside = file.rename(file.with_suffix(".aside"))
    file.mkdir()  # It opens, but every read fails.

    cluster.worker().await_log(f"{job}: attempt 1 ended")
    file.rmdir()
    aside.rename(file)

    assert api.await_end(job)["status"] == "completed"
    assert api.history(job, "handed_back")
    assert not api.history(job, "retried")


def test_the_rows_of_keyframes_count_towards_what_fits(api):
    wait_for(lambda: api.http.get("/readyz").is_success, "the API to hear that the worker has room for 100,000 rows")
    nearly_full = {"size": "1344x768", "seconds": 13.5}  # 97 frames of 1008 rows, and 1094 of sound.

    reply = post(api, {"last_frame": "square.webp"}, **nearly_full)

    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "too_large")
    assert f"needs {97 * 1008 + 1094 + 1008 + 2 + 1008} rows" in reply.json()["error"]["message"]


@pytest.mark.sanitized
def test_the_inputs_route_shows_what_the_model_was_given(api):
    fields = {"prompt": "a", "size": "1280x720", "num_inference_steps": "1"}
    exact = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=1280x720", "-frames:v", "1", "-c:v", "png"]
    picture = subprocess.check_output([*exact, "-pix_fmt", "rgb24", "-f", "image2pipe", "-"])
    files = {"first_frame": picture, "last_frame": (IMAGES / "square.webp").read_bytes()}
    job = api.http.post("/v1/videos", data=fields, files=files).json()["id"]
    api.await_end(job)

    first, last, none = [api.http.get(f"/v1/videos/{job}/inputs/{n}") for n in range(3)]

    as_rgb = ["-f", "rawvideo", "-pix_fmt", "rgb24"]
    assert first.headers["content-type"] == "image/png"
    assert decode(first.content, *as_rgb) == decode(picture, *as_rgb) != decode(last.content, *as_rgb)
    assert len(decode(last.content, *as_rgb)) == 1280 * 720 * 3
    assert none.status_code == 404
