"""Requests with references, from the wire to the ranks."""

import json

import pytest
from cluster import BIN, wait_for
from command import admin, succeed
from image_host import IMAGES, ImageHost
from media import probe, sound
from recordings import GOLDEN, SMALL, accepted, data_url, ffmpeg, quarters, refusal, tone, upload
from safetensors.numpy import load_file

PICTURE = IMAGES / "square.webp"
CHEAP = {"reference_resize_mode": "match"}


@pytest.fixture
def api(cluster):
    return cluster.serve("--profile", "h3,h3-ref", "--allow-private-urls")


@pytest.fixture
def clip(tmp_path):
    return ffmpeg(tmp_path / "clip.mkv", *quarters(2), *tone(2), "-c:v", "ffv1", "-c:a", "flac")


@pytest.fixture
def voice(tmp_path):
    return ffmpeg(tmp_path / "voice.m4a", *tone(6))


def labels_of(job):
    return [[each[key] for key in ("label", "audio_label") if key in each] for each in job["references"]]


def codes_of(job):
    return [warning["code"] for warning in job["warnings"]]


@pytest.mark.sanitized
def test_every_dialect_gives_the_same_clip(api, clip, voice):
    picture, video, audio = (data_url(path) for path in (PICTURE, clip, voice))
    settings = SMALL | CHEAP | {"seconds": 5}
    kinds = {"image": picture, "video": video, "audio": audio}
    conditions = [{"type": kind, "role": "reference", "uri": url} for kind, url in kinds.items()]
    content = [{"type": f"{k}_url", f"{k}_url": {"url": url}, "role": f"reference_{k}"} for k, url in kinds.items()]
    bodies = [
        {"references": list(kinds.values())},
        {"task": "ref2va", "conditions": conditions},
        {f"reference_{kind}_urls": [url] for kind, url in kinds.items()},
    ]
    jobs = [accepted(api.http.post("/v1/videos", json=settings | body)) for body in bodies]
    jobs.append(accepted(upload(api, voice, clip, PICTURE, field="input_references", **settings)))
    as_text = {f"{kind}_reference": json.dumps({f"{kind}_url": url}) for kind, url in kinds.items()}
    jobs.append(accepted(api.http.post("/v1/videos", data=settings | as_text)))
    task = accepted(api.http.post("/v2/video_generation", json=settings | {"content": content}))

    for job in [*jobs, task]:
        assert labels_of(job) == [["<Picture 1>"], ["<Video 1>", "<Audio 1>"], ["<Audio 2>"]]
    assert {job["task"] for job in jobs} == {"ref2va"}
    assert len({api.video(job) for job in [task["task_id"], *(job["id"] for job in jobs)]}) == 1

    reordered = accepted(upload(api, voice, clip, PICTURE, **settings))
    assert labels_of(reordered) == [["<Audio 1>"], ["<Video 1>", "<Audio 2>"], ["<Picture 1>"]]
    assert api.video(reordered["id"]) != api.video(task["task_id"])


def test_the_reply_warns_of_what_will_surprise(api, clip, voice, tmp_path):
    job = accepted(upload(api, PICTURE, clip, prompt="<Picture 1>, <Video 1> and <Audio 1>", **CHEAP))
    assert codes_of(job) == []
    job = accepted(upload(api, PICTURE, voice, prompt="<Picture 2> sings <audio 1>", **CHEAP))
    assert codes_of(job) == ["reference_cut", "unknown_label"]
    assert "<Picture 2>, <audio 1>, but the references are <Picture 1>, <Audio 1>" in job["warnings"][1]["message"]
    assert codes_of(accepted(upload(api, ffmpeg(tmp_path / "brief.mkv", *quarters(1))))) == ["reference_out_of_range"]
    assert api.await_end(job["id"])["provenance"]["speedups"] == ["reference_resize_mode"]


def test_sglangs_clip_lasts_as_long_as_its_one_sound(api, clip, voice):
    def post(*conditions):
        listed = [{"type": kind, "role": "reference", "uri": data_url(path)} for kind, path in conditions]
        return api.http.post("/v1/videos", json=SMALL | CHEAP | {"conditions": listed})

    assert accepted(post(("image", PICTURE), ("audio", voice)))["num_frames"] == 158
    assert "target.duration_seconds" in refusal(post(("video", clip)))["message"]
    assert labels_of(accepted(post(("video", clip), ("audio", clip)))) == [["<Video 1>", "<Audio 1>"], ["<Audio 2>"]]


def test_what_cannot_run_is_refused_with_what_to_change(cluster, api, clip, voice):
    assert "an image or a video" in refusal(upload(api, voice))["message"]
    assert "10 image references, and 9" in refusal(upload(api, *[PICTURE] * 10))["message"]
    assert "4 video references, and 3" in refusal(upload(api, *[clip] * 4))["message"]

    limited = cluster.serve("--no-workers", "--profile", "h3-ref", "--max-rows", "9000")
    error = refusal(upload(limited, PICTURE, PICTURE))
    assert (error["code"], error["param"]) == ("too_large", "references")
    assert f"Its references take {2 * (2 * 4096 + 2)} of them" in error["message"]
    job = accepted(upload(limited, PICTURE, PICTURE, **CHEAP))
    assert api.await_end(job["id"])["status"] == "completed"


def test_a_group_changes_between_the_halves_without_new_ranks(api):
    [before] = api.await_ready()
    with_references = api.await_end(accepted(upload(api, PICTURE, **CHEAP))["id"])
    extension = accepted(api.http.post("/v1/videos/extensions", json={"prompt": "on", "video": with_references["id"]}))

    assert api.await_end(extension["id"])["status"] == "completed"
    [after] = api.await_ready()
    assert after["profile"] == "h3"
    assert [rank["pid"] for rank in after["ranks"]] == [rank["pid"] for rank in before["ranks"]]


def test_a_repeated_request_is_known_by_its_references(api, clip):
    def post(*references):
        body = SMALL | CHEAP | {"references": references}
        return api.http.post("/v1/videos", json=body, headers={"Idempotency-Key": "once"})

    job = accepted(post(data_url(PICTURE), data_url(clip)))
    with ImageHost() as host:
        assert accepted(post(f"{host.url}/square.webp", data_url(clip)))["id"] == job["id"]
    assert post(data_url(clip), data_url(PICTURE)).status_code == 422
    assert post(data_url(PICTURE), {"url": data_url(clip), "start_time_seconds": 0.5}).status_code == 422


def test_references_are_kept_for_a_retry_and_go_with_their_job(cluster, clip):
    api = cluster.serve("--no-workers", "--profile", "h3-ref")
    cancelled, damaged = (accepted(upload(api, PICTURE, clip))["id"] for _ in range(2))
    api.http.post(f"/v1/videos/{cancelled}/cancel").raise_for_status()
    again = admin(api, "jobs", "retry", cancelled)["id"]
    api.http.delete(f"/v1/videos/{cancelled}").raise_for_status()
    (cluster.objects / f"jobs/{damaged}/reference-1.media").write_bytes(b"other")
    cluster.worker("--profile", "h3-ref", TMPDIR=str(cluster.folder / "none"))  # As on a read-only file system.

    assert api.await_end(again)["status"] == "completed"
    assert api.await_end(damaged)["error"]["code"] == "reference_lost"
    wait_for(lambda: not (cluster.objects / f"jobs/{cancelled}").exists(), "its objects to go")


@pytest.mark.engine
def test_the_service_gives_the_reference_pipelines_sound_from_the_files(cluster):
    api = cluster.serve("--no-workers", "--profile", "h3,h3-ref")
    model = BIN.parent / "share/backlot/models/tiny"
    cluster.worker("--backend", "h3", "--model", model, "--profile", "h3,h3-ref", "--device", "cpu")
    api.await_end(api.submit(num_inference_steps=1))  # By now the API has heard of the checkpoint's sizes.
    case = json.loads((GOLDEN / "ref2va_mix.json").read_text())
    fields = {"prompt": case["prompt"], "seed": case["seed"], "size": "96x64", "num_inference_steps": 3}

    job = accepted(upload(api, *(GOLDEN / each["file"] for each in case["references"]), **fields))

    assert [each.get("size") for each in job["references"]] == ["320x128", "288x288", None, "128x128"]
    wanted = load_file(GOLDEN / "ref2va_mix.safetensors")["audio"][0]
    got = sound(api.video(job["id"]))[::101][: len(wanted)].tolist()
    assert wanted[: len(got)] @ got / (wanted @ wanted) > 0.9  # AAC keeps no more of this noise.


@pytest.mark.engine
def test_generate_takes_references_and_frames(tmp_path):
    small = ["a", "--size", "64x64", "--steps", "1", "--seed", "1", "--data-dir", tmp_path, "-o", tmp_path / "clip.mp4"]
    succeed(BIN / "backlot", "generate", *small, "--reference", PICTURE, "--reference", GOLDEN / "ref2va_video.0.mkv")
    assert probe(tmp_path / "clip.mp4")["video"]["nb_frames"] == "124"

    clips = []
    for flags in ([], ["--first-frame", PICTURE], ["--last-frame", PICTURE]):
        succeed(BIN / "backlot", "generate", *small, "--backend", "null", *flags)
        clips.append((tmp_path / "clip.mp4").read_bytes())
    assert len(set(clips)) == 3
