"""Prompt, picture and sound of the bundled demo model, judged by their content, through the service."""

import io
import os
import signal

import measure
import numpy as np
import pytest
from cluster import DEMO, Cluster, wait_for
from live import Client
from PIL import Image

pytestmark = pytest.mark.engine


@pytest.fixture
def serve(tmp_path):
    cluster = Cluster(tmp_path, ["--model", DEMO, "--device", "cpu", "--checkpoint-seconds", "0"], lease=10)
    try:
        yield cluster.serve
        cluster.await_rest()
    finally:
        cluster.close()


def watch(api, job):
    assert api.await_end(job, 300)["status"] == "completed"
    return measure.read(api.video(job))


def assert_bounces(clip, colour):
    assert clip.shows_ball()
    assert clip.colour == colour
    assert clip.sync_error() <= measure.SYNC_FRAMES
    assert clip.pan_error() <= 0.15


@pytest.mark.longest
def test_one_rank_and_four_that_resume_give_the_same_bouncing_ball(serve):
    api = serve()
    alone = watch(api, api.submit("a green ball bounces", **measure.SETTINGS))
    assert_bounces(alone, "green")
    assert api.terminate() == 0

    api = serve("--group-size", "4")
    job = api.submit("a green ball bounces", **measure.SETTINGS)
    wait_for(lambda: len(api.history(job, "checkpointed")) >= 3, "three checkpoints", 120)
    os.kill(api.groups()[0]["ranks"][2]["pid"], signal.SIGKILL)
    resumed = watch(api, job)

    first_saved_after = next(event for event in api.history(job, "checkpointed") if event["attempt"] == 2)
    assert first_saved_after["step"] > 3
    assert_bounces(resumed, "green")
    assert np.abs(resumed.centres - alone.centres).max() < 1


@pytest.mark.longest
def test_ten_seconds_stay_in_step(serve):
    api = serve()
    clip = watch(
        api, api.submit("A Yellow ball, bouncing on the floor of a dark hall.", **measure.SETTINGS, seconds="10")
    )
    assert len(clip.centres) == 243
    assert_bounces(clip, "yellow")


def test_a_prompt_about_something_else_still_gives_a_ball(serve):
    api = serve()
    clip = watch(api, api.submit("Rain drums on a tin roof while a dog sighs. 雨の音。", **measure.SETTINGS))
    assert_bounces(clip, clip.colour)


@pytest.mark.longest
def test_a_live_session_carries_the_ball_on_and_takes_a_new_colour(serve):
    api = serve()
    api.await_ready()
    client = Client(api).start(["a red ball bounces", "and on it goes", "now a blue one"], **measure.SETTINGS)
    client.until("prompt_sources_blocked")
    segments = [measure.read(segment.file) for segment in client.segments]
    whole = measure.read(api.video(client.finish()["id"]))
    client.socket.close()

    assert [segment.colour for segment in segments] == ["red", "red", "blue"]
    assert whole.shows_ball()  # Which allows no jump at a join.
    assert whole.sync_error() <= measure.SYNC_FRAMES


def test_a_paused_take_shows_its_ball_and_goes_on_to_the_undisturbed_clip(serve):
    api = serve()
    job = api.submit("a blue ball bounces", **measure.SETTINGS, pause_after_step=7)
    api.await_job(job, lambda video: video["stage"] == "paused", 300)
    preview = Image.open(io.BytesIO(api.http.get(f"/v1/videos/{job}/content?variant=preview").content))
    shown = np.asarray(preview.convert("RGB").resize((measure.WIDTH, measure.HEIGHT)), dtype=float)
    centre, colour, _ = measure.find_ball(shown)
    assert colour.argmax() == 2

    api.http.post(f"/v1/videos/{job}/continue").raise_for_status()
    undisturbed = api.submit("a blue ball bounces", **measure.SETTINGS)
    api.await_end(undisturbed, 300)
    assert api.video(job) == api.video(undisturbed)
    frames = np.frombuffer(measure.decode(api.video(job), "-f", "rawvideo", "-pix_fmt", "rgb24"), np.uint8)
    frames = frames.reshape(-1, measure.HEIGHT, measure.WIDTH, 3)
    middle = frames[len(frames) // 2].astype(float)  # Where a preview's loop starts.
    assert np.linalg.norm(measure.find_ball(middle)[0] - centre) < 28  # The ball's radius.
