"""A live session follows each field of a message, or refuses it."""

import base64
import itertools
import json

import pytest
from image_host import IMAGES
from live import Client

PICTURE = {"data_url": "data:image/png;base64," + base64.b64encode((IMAGES / "wide.png").read_bytes()).decode()}


@pytest.fixture
def client(api):
    client = Client(api)
    with client.socket:
        yield client


@pytest.mark.parametrize(("prompts", "segments", "frames"), [("abc", 2, 124 + 123), ("a", 1, 243)])
def test_dreamverse_s_choices_are_followed(client, prompts, segments, frames):
    choices = {"model_id": "sora-2", "aspect_ratio": "3:4", "resolution": "96p", "duration_sec": 10}
    unused = {"generation_mode": "t2va", "conditioning_assets": [], "last_frame_image": None, "size": None}
    client.start(prompts, **choices, **unused).until("ltx2_stream_complete")
    video = client.finish()
    assert (video["model"], video["size"], video["num_frames"]) == ("sora-2", "96x128", frames)
    assert (len(client.segments), video["warnings"]) == (segments, [])
    assert float(video["seconds"]) == pytest.approx(frames / 24)


def test_what_a_session_cannot_follow_is_refused(api):
    for name, value in [
        ("conditioning_assets", [{"asset_id": "a", "role": "first_frame"}]),
        ("conditioning_assets", [{"asset_id": "a", "role": "reference"}]),
        ("conditioning_assets", [{"asset_id": "a", "role": "mask"}]),
        ("generation_mode", "fl2va"),
        ("segment_count", 2),
        ("reference_asset_ids", ["a"]),
        ("generation_mode", "ref2va"),
        ("model_id", "fast-ltx23"),
        ("resolution", "1080p"),
        ("duration_sec", 60),
        ("reference_audio", "https://example.invalid/a.wav"),
        ("backdrop", PICTURE),
        ("sampler", "unipc"),
    ]:
        client = Client(api).start(["a"], **{name: value})
        assert client.until_closed() == 1008
        assert any(word in client.last("error")["message"] for word in (name, "Ref2VA", "no model", "needs an image"))
        assert not client.all("gpu_assigned")


def test_media_or_a_setting_in_a_later_message_is_refused_and_changes_nothing(client):
    client.start().until("prompt_sources_blocked")
    later = {"image": PICTURE, "seed": 1, "generation_mode": "fl2va", "last_frame_image": PICTURE, "duration_sec": 5}
    later |= {"conditioning_assets": [{"asset_id": "a"}], "aspect_ratio": "1:1", "resolution": "480p"}
    for kind, name, value in [*(("append_prompt", *field) for field in later.items()), ("new", "a", PICTURE)]:
        client.send(kind, prompt="on", **{name: value})
        assert client.until("error") == ["error"]
        assert name in client.last("error")["message"]
    client.send("append_prompt", prompt="a sign that reads https://example.invalid/a.png")
    client.until("ltx2_segment_complete", segment_idx=1)


def test_a_session_s_image_is_fitted_as_a_request_s_is(cluster, api, client):
    fields = {"size": "90x60", "fit": "contain"}
    client.start(initial_image=PICTURE, **fields).until("prompt_sources_blocked")
    (stored,) = cluster.stored("**/*.rgb")
    job = api.submit("step_ms=1000", first_frame=PICTURE["data_url"], **fields)
    assert stored.read_bytes() == (cluster.objects / f"jobs/{job}/keyframe-first.rgb").read_bytes()
    assert stored.read_bytes()[:3] == bytes(3)


def keyframes_of_segments(cluster):
    """Their frame indices, while the project is open."""
    jobs = [cluster.redis.client.hgetall(key) for key in sorted(cluster.redis.client.keys("{backlot}:job:*"))]
    specs = [json.loads(job["request"])["spec"] for job in jobs if json.loads(job["status"])["state"] == "succeeded"]
    return [[frame["frame_index"] for frame in spec["keyframes"]] for spec in specs]


def test_a_stream_of_a_stated_length_ends_on_its_last_frame_even_on_another_server(cluster, api):
    other = cluster.serve("--no-workers")
    fields = {"last_frame_image": PICTURE, "generation_mode": "fl2va", "duration_sec": 10}
    client = Client(other).start(["step_ms=300", "b"], **fields)
    client.send("set_generation_paused", paused=True)
    client.until("generation_paused_updated", paused=True)
    client.cut()
    client.resume(api)
    client.send("set_generation_paused", paused=False)
    client.until("ltx2_stream_complete")
    assert keyframes_of_segments(cluster) == [[], [0, -1]]

    video = client.finish()["id"]
    job = api.submit(last_frame=PICTURE["data_url"])
    assert api.http.get(f"/v1/videos/{video}/inputs/0").content == api.http.get(f"/v1/videos/{job}/inputs/0").content
    client.socket.close()
    cluster.await_rest()


def test_the_page_s_assets_are_the_first_segment_s_frames(cluster, api, client):
    chosen = []
    for role, file, kind in [("last_frame", "square.webp", "image/webp"), ("first_frame", "wide.png", "image/png")]:
        content = (IMAGES / file).read_bytes()
        asset = api.http.post(
            "/assets", content=content, headers={"Content-Type": kind, "X-Asset-Name": "a%20b"}
        ).json()
        assert {"kind": "image", "name": "a b", "mime_type": kind, "size": len(content)}.items() <= asset.items()
        assert api.http.get(asset["url"]).content == content
        chosen.append({"asset_id": asset["asset_id"], "role": role})
    client.start("ab", generation_mode="fl2va", conditioning_assets=chosen).until("prompt_sources_blocked")
    assert keyframes_of_segments(cluster) == [[0, -1], [0]]

    video = client.finish()["id"]
    job = api.submit(first_frame=chosen[1]["asset_id"], last_frame=chosen[0]["asset_id"])
    for n in (0, 1):
        given, expected = (api.http.get(f"/v1/videos/{each}/inputs/{n}").raise_for_status() for each in (video, job))
        assert given.content == expected.content
    api.http.delete(asset["url"]).raise_for_status()
    assert api.http.head(asset["url"]).status_code == 404


def test_the_page_is_offered_what_a_session_follows(cluster):
    api = cluster.serve("--no-workers", "--profile", "ltx-2,fast-h3,h3-ref")
    assert api.get("/generation-capabilities") == {"model_id": "fast-ltx23", "modes": ["t2va", "fl2va"]}
    offered = api.get("/creation-capabilities")
    ltx, h3 = (offered["models"][name] for name in offered["model_ids"])
    assert offered["model_ids"] == ["fast-ltx23", "fast-h3"]
    assert (ltx["resolutions"], ltx["generation_modes"]) == (["480p", "720p", "1080p"], ["t2va"])
    assert (h3["resolutions"], h3["generation_modes"]) == (["480p", "720p"], ["t2va", "fl2va"])
    assert ltx["aspect_ratios"] == h3["aspect_ratios"] == ["16:9", "4:3", "1:1", "3:4", "9:16"]
    assert (offered["duration_sec"], offered["generation_modes"]) == ([5, 10, 15], ["t2va", "fl2va"])
    assert [list(each["unsupported_generation_modes"]) for each in (ltx, offered)] == [["fl2va", "ref2va"], ["ref2va"]]

    for model, choices in offered["models"].items():
        for ratio, seconds in zip(choices["aspect_ratios"], itertools.cycle(choices["duration_sec"])):
            fields = {"aspect_ratio": ratio, "resolution": choices["resolutions"][-1], "duration_sec": seconds}
            client = Client(api).start("abc", model_id=model, size=None, num_inference_steps=None, **fields)
            with client.socket:
                client.until("queue_status")


def test_the_developer_s_panels_are_empty_or_say_why_not(api):
    assert api.get("/curated-presets")["presets"] == []
    assert api.get("/lora/options")["styles"] == ["none"]
    for route, reason in [
        ("/lora", "loras"),
        ("/curated-presets/append", "no presets"),
        ("/prompt-system-config", "fixed"),
    ]:
        reply = api.http.post(route, json={})
        assert (reply.status_code, reason in reply.json()["detail"]) == (400, True)


def test_the_largest_seed_wraps_from_one_segment_to_the_next(client):
    client.start(["a", "b"], seed=2**64 - 1).until("prompt_sources_blocked")
    assert (client.finish()["seed"], len(client.segments)) == (2**64 - 1, 2)
