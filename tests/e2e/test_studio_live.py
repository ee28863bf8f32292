"""The studio's Live tab, in a browser."""

from pathlib import Path

import pytest
from cluster import DEMO
from films import distance
from image_host import IMAGES
from media import pictures
from playwright.sync_api import expect
from studio import HOSTILE, assert_unharmed, button, drop


def await_video(page, condition):
    page.wait_for_function(f"() => {{ const video = document.querySelector('#live-video'); return {condition}; }}")


def start(page, api, prompt):
    api.await_ready()
    page.goto(api.url + "/studio#/live")
    page.get_by_text("Ready", exact=True).wait_for()
    page.evaluate("document.querySelector('#live-video').defaultPlaybackRate = 4")
    page.get_by_label("Prompt").fill(prompt)


def test_six_segments_play_without_a_gap_and_the_result_downloads(api, page):
    start(page, api, "a <b>harbour</b> step_ms=50")
    page.keyboard.press("Enter")
    await_video(page, "video.currentTime > 0")
    page.get_by_label("Prompt").fill("a storm")
    page.get_by_role("button", name="Steer").click()

    await_video(page, "video.ended")
    played = page.eval_on_selector(
        "#live-video", "video => [video.error, video.buffered.length, video.played.length, video.played.end(0)]"
    )
    assert played == [None, 1, 1, pytest.approx(739 / 24, abs=1 / 24)]
    shots = page.locator("#reel .caption").all_inner_texts()
    assert (len(shots), shots[0], shots[-1]) == (6, "a <b>harbour</b> step_ms=50", "a storm")
    assert page.get_by_role("alert").count() == 0

    with page.expect_download() as download:
        page.get_by_role("link", name="Download MP4").click()
    assert len(pictures(Path(download.value.path()).read_bytes(), 448 * 256)) == 739


def test_a_portrait_session_starts_on_a_picture_shows_progress_and_outlasts_another_tab(api, page):
    start(page, api, f"{HOSTILE} step_ms=600")
    drop(page.get_by_label("Prompt"), ("wide.png", (IMAGES / "wide.png").read_bytes()))
    button(page, "Remove the first image").wait_for()
    page.get_by_label("Size").select_option("256x448")
    button(page, "Start").click()
    expect(page.get_by_role("progressbar", name="First shot")).not_to_have_attribute("aria-valuenow", "0")
    page.get_by_role("link", name="Library").click()
    await_video(page, "video.currentTime > 0")
    page.get_by_role("link", name="Live").click()
    button(page, "Finish").click()
    page.get_by_text("Saved to the library").wait_for()
    assert_unharmed(page)

    [video] = api.get("/v1/videos")["data"]
    [asset] = api.get("/v1/assets")["data"]
    like = {"size": "256x448", "seed": video["seed"], "num_inference_steps": 4}
    first_frames = [
        pictures(api.video(job), 256 * 448)[0]
        for job in (video["id"], api.submit(**like, first_frame=asset["id"], fit="cover"), api.submit(**like))
    ]
    assert distance(first_frames[0], first_frames[1]) < 1 < distance(first_frames[0], first_frames[2])


def test_it_offers_each_model_and_plays_ltx_2_without_a_gap(cluster, page):
    api = cluster.serve("--profile", "h3,h3-ref,ltx-2")
    start(page, api, "a harbour")
    model = page.get_by_label("Model")
    assert (model.locator("option").all_inner_texts(), model.input_value()) == (["h3", "ltx-2"], "ltx-2")
    model.select_option("h3")
    model.select_option("ltx-2")
    page.get_by_role("button", name="Start").click()

    await_video(page, "video.ended")
    played = page.eval_on_selector("#live-video", "video => [video.error, video.buffered.length, video.played.end(0)]")
    assert played == [None, 1, pytest.approx(681 / 24, abs=1 / 24)]
    page.get_by_role("link", name="Download MP4").wait_for()
    [video] = api.get("/v1/videos")["data"]
    assert (video["family"], video["num_inference_steps"]) == ("ltx-2", 5)


def test_it_asks_for_a_key_and_outlives_a_restart_of_the_server(cluster, page):
    api = cluster.serve("--no-workers", "--admin-key", "sesame")
    api.http.headers["Authorization"] = "Bearer sesame"
    cluster.worker()
    page.goto(api.url + "/studio#/live")
    page.get_by_label("API key").fill("sesame")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    start(page, api, "chunk_ms=100")
    page.get_by_label("Length").select_option("0")
    page.get_by_role("button", name="Start").click()
    await_video(page, "video.currentTime > 0")
    api.kill()
    api.start()
    await_video(page, "video.currentTime > 11")
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("link", name="Download MP4").wait_for()
    assert page.eval_on_selector("#live-video", "video => [video.error, video.buffered.length]") == [None, 1]


def test_it_notices_a_worker_that_comes_late_and_can_leave_the_line(cluster, page):
    api = cluster.serve("--no-workers")
    page.goto(api.url + "/studio#/live")
    page.get_by_text("No worker is ready yet").wait_for()
    page.get_by_label("Prompt").fill("a harbour")
    page.keyboard.press("Enter")
    page.get_by_role("status").get_by_text("Waiting for a worker").wait_for()
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("button", name="Start").wait_for()

    cluster.worker()
    page.get_by_text("weights are random").wait_for()
    assert (page.get_by_label("Size").input_value(), page.get_by_label("Prompt").input_value()) == (
        "448x256",
        "a harbour",
    )


@pytest.mark.engine
def test_it_says_what_the_demo_model_can_do(cluster, page):
    cluster.flags, cluster.lease = ["--device", "cpu", "--model", DEMO], 10
    start(page, cluster.serve(), "")
    page.get_by_role("button", name="A yellow ball bounces").wait_for()
    assert page.get_by_text("demo model, a toy").is_visible()
    assert not page.get_by_text("weights are random").is_visible()
    page.get_by_role("link", name="Create").click()
    expect(page.locator("[name=model] option")).to_have_text(["h3 · demo model"])
