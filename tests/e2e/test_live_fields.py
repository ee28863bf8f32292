"""A live session follows each field of a message, or refuses it."""

import base64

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
        ("last_frame_image", PICTURE),
        ("conditioning_assets", [{"asset_id": "a", "role": "first_frame"}]),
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
        assert any(word in client.last("error")["message"] for word in (name, "Ref2VA", "no model"))
        assert not client.all("gpu_assigned")


def test_media_or_a_setting_in_a_later_message_is_refused_and_changes_nothing(client):
    client.start().until("prompt_sources_blocked")
    for kind, name, value in [("append_prompt", "image", PICTURE), ("append_prompt", "seed", 1), ("new", "a", PICTURE)]:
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


def test_the_largest_seed_wraps_from_one_segment_to_the_next(client):
    client.start(["a", "b"], seed=2**64 - 1).until("prompt_sources_blocked")
    assert (client.finish()["seed"], len(client.segments)) == (2**64 - 1, 2)
