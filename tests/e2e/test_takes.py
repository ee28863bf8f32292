"""Several takes of one request, previews, pauses and reruns."""

import functools
import io
import json

import pytest
from cluster import wait_for
from films import SHARED, content, post, serve_with_keys, tenant
from image_host import IMAGES
from media import pictures
from PIL import Image
from recordings import accepted, data_url, ffmpeg, quarters, refusal, tone

PICTURE = data_url(IMAGES / "wide.png")


def paused(api, job):
    return api.await_job(job, lambda video: video["stage"] == "paused")


@pytest.mark.sanitized
def test_takes_have_rising_seeds_and_share_one_copy_of_their_picture(cluster, api):
    request = SHARED | {"prompt": "silent=1", "seed": 7, "first_frame": PICTURE, "num_outputs_per_prompt": 3, "n": 1}
    first = accepted(api.http.post("/v1/videos", json=request, headers={"Idempotency-Key": "k"}))
    takes = [api.await_end(take) for take in first["takes"]]

    assert takes[0]["id"] == first["id"]
    assert [(take["seed"], take["takes"]) for take in takes] == [(seed, first["takes"]) for seed in (7, 8, 9)]
    alone = api.submit(**SHARED | {"prompt": "silent=1", "seed": 8, "first_frame": PICTURE})
    assert api.video(alone) == api.video(takes[1]["id"]) == content(api, first["id"], "1") != api.video(first["id"])
    again = api.http.post("/v1/videos", json=request, headers={"Idempotency-Key": "k"})
    assert again.json()["takes"] == first["takes"]
    fewer = api.http.post("/v1/videos", json=request | {"num_outputs_per_prompt": 2}, headers={"Idempotency-Key": "k"})
    assert refusal(fewer)["code"] == "idempotency_key_reused"

    for take in first["takes"][:2]:
        api.http.delete(f"/v1/videos/{take}").raise_for_status()
    assert api.http.get(f"/v1/videos/{first['takes'][2]}/inputs/0").status_code == 200
    assert len(cluster.stored("inputs/*/*")) == 1
    api.http.delete(f"/v1/videos/{first['takes'][2]}").raise_for_status()
    wait_for(lambda: not cluster.stored("inputs/*/*"), "the picture to go with its last take")


def test_takes_are_accepted_all_or_none(cluster):
    client = tenant(serve_with_keys(cluster, "--no-workers"), "small", max_queued=4)
    request = SHARED | {"prompt": "a"}
    assert refusal(client.post("/v1/videos", json=request | {"n": 17}))["param"] == "n"
    assert "4 at most" in refusal(client.post("/v1/videos", json=request | {"n": 5}))["message"]
    accepted(client.post("/v1/videos", json=request | {"n": 3}))
    assert refusal(client.post("/v1/videos", json=request | {"n": 2}))["code"] == "quota_exceeded"
    assert len(client.get("/v1/videos").json()["data"]) == 3


@pytest.mark.sanitized
def test_a_preview_is_made_only_for_one_who_looks_and_changes_nothing(cluster, api):
    slow = {"prompt": "step_ms=150 silent=1", "num_inference_steps": 16}
    unwatched = api.submit(**slow)
    assert "preview" not in api.await_job(unwatched, lambda video: video["step"] >= 8)
    assert not cluster.stored("jobs/*/*.webp")

    looked_at = api.submit(**slow)
    api.await_job(looked_at, lambda video: video["stage"] == "denoising")
    preview = api.http.get(f"/v1/videos/{looked_at}/content?variant=preview").raise_for_status()
    assert Image.open(io.BytesIO(preview.content)).format == "WEBP"
    assert 0 < int(preview.headers["x-step"]) <= 16

    followed = api.submit(**slow)
    with api.http.stream("GET", f"/v1/videos/{followed}/events") as stream:
        events = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {")]
    announced = [event["preview"] for event in events if "preview" in event]
    assert announced[0]["url"] == f"{api.url}/v1/videos/{followed}/content?variant=preview"
    assert api.video(unwatched) == api.video(looked_at) == api.video(followed)
    assert content(api, followed, "preview") == content(api, followed, "thumbnail")
    wait_for(lambda: not cluster.stored("jobs/*/*preview.webp"), "the previews to be removed")


@pytest.mark.sanitized
def test_a_paused_take_holds_no_group_outlives_the_server_and_ends_as_an_undisturbed_one(cluster, api):
    request = {"prompt": "silent=1", "num_inference_steps": 8}
    takes = api.job(api.submit(**request, n=2, pause_after_step=2))["takes"]
    for take in takes:
        video = paused(api, take)
        assert (video["status"], video["step"], video["preview"]["step"]) == ("in_progress", 2, 2)
    undisturbed = api.video(api.submit(**request, seed=2))
    assert "continue" in refusal(api.http.get(f"/v1/videos/{takes[1]}/content"))["message"]
    assert [job["id"] for job in api.get("/admin/api/jobs?state=paused")["data"]] == takes[::-1]

    api.kill()
    api.start()
    assert Image.open(io.BytesIO(content(api, takes[1], "preview"))).format == "WEBP"
    for _ in range(2):
        accepted(post(api, f"/v1/videos/{takes[1]}/continue"))
    assert api.video(takes[1]) == undisturbed
    assert "resuming after step 2" in api.log
    assert api.job(takes[0])["stage"] == "paused"

    post(api, f"/v1/videos/{takes[0]}/cancel")
    assert refusal(post(api, f"/v1/videos/{takes[0]}/continue"))["code"] == "wrong_state"
    cluster.await_rest()


def test_a_take_that_is_continued_before_its_pause_goes_straight_on(api):
    job = api.submit("step_ms=200 silent=1", num_inference_steps=8, pause_after_step=6)
    api.await_job(job, lambda video: video["stage"] == "denoising")
    accepted(post(api, f"/v1/videos/{job}/continue"))
    assert api.await_end(job)["status"] == "completed"


def test_a_pause_that_could_not_work_is_refused(api):
    request = SHARED | {"prompt": "a", "pause_after_step": 1}
    assert (
        "below the clip's 2 steps" in refusal(post(api, "/v1/videos", **request | {"pause_after_step": 2}))["message"]
    )
    assert refusal(post(api, "/v1/videos/sync", **request))["param"] == "pause_after_step"
    assert refusal(post(api, f"/v1/videos/{api.submit()}/continue"))["code"] == "wrong_state"


@pytest.mark.sanitized
def test_a_rerun_has_the_inputs_and_settings_that_it_does_not_change(api):
    fields = {"size": "80x48", "first_frame": PICTURE, "fit": "contain", "flow_shift": 5, "metadata": {"scene": "4"}}
    old = api.submit("silent=1", **fields)
    same = accepted(api.http.post(f"/v1/videos/{old}/rerun"))
    changed = accepted(post(api, f"/v1/videos/{old}/rerun", seed=5, seconds=6, n=2))

    assert api.video(same["id"]) == api.video(old)
    assert api.video(changed["id"]) == api.video(api.submit("silent=1", **fields, seed=5, seconds=6))
    assert (changed["rerun_of"], changed["metadata"], changed["flow_shift"]) == (old, {"scene": "4"}, 5)
    assert api.job(old)["reruns"] == [same["id"], *changed["takes"]]

    assert refusal(post(api, f"/v1/videos/{old}/rerun", fit="stretch"))["param"] == "fit"
    keyed = functools.partial(api.http.post, f"/v1/videos/{old}/rerun", headers={"Idempotency-Key": "k"})
    first = accepted(keyed(json={}))["id"]
    api.http.delete(f"/v1/videos/{old}").raise_for_status()
    assert accepted(keyed(json={}))["id"] == first
    assert refusal(keyed(json={"formats": []}))["code"] == "idempotency_key_reused"
    smaller = accepted(post(api, f"/v1/videos/{same['id']}/rerun", size="64x64"))
    assert Image.open(io.BytesIO(api.http.get(f"/v1/videos/{smaller['id']}/inputs/0").content)).size == (64, 64)
    assert refusal(post(api, f"/v1/videos/{same['id']}/rerun", steps=3))["param"] == "steps"


def test_references_and_extensions_are_rerun_after_their_sources_have_gone(cluster, tmp_path):
    api = cluster.serve("--profile", "h3,h3-ref")
    clip = data_url(ffmpeg(tmp_path / "clip.mp4", *quarters(), *tone()))
    cast = api.submit("silent=1", references=[PICTURE, clip], reference_resize_mode="match")
    assert api.video(accepted(post(api, f"/v1/videos/{cast}/rerun"))["id"]) == api.video(cast)
    bare = accepted(post(api, f"/v1/videos/{cast}/rerun", references=[]))
    assert api.video(bare["id"]) == api.video(api.submit("silent=1"))

    parent = api.submit("silent=1")
    api.await_end(parent)
    extension = accepted(post(api, "/v1/videos/extensions", video=parent, prompt="silent=1"))["id"]
    frames = pictures(api.video(extension))
    api.http.delete(f"/v1/videos/{parent}").raise_for_status()
    assert pictures(api.video(accepted(post(api, f"/v1/videos/{extension}/rerun"))["id"])) == frames


def test_takes_that_would_hold_redis_too_long_are_refused_whole(cluster):
    api = cluster.serve("--no-workers")
    request = {"prompt": "a" + "\x01" * 60_000, "size": "64x64"}  # 360 KB as JSON.
    refused = api.http.post("/v1/videos", json=request | {"n": 3})
    assert refused.status_code == 413
    assert "may have 768 KiB" in refused.json()["error"]["message"]
    assert api.get("/v1/videos")["data"] == []
    assert api.http.post("/v1/videos", json=request | {"n": 2}).status_code == 200
