"""Existing clients against the real engine, with the random checkpoint."""

import json
import subprocess
from pathlib import Path

import openai
import pytest
from cluster import BIN, ROOT, TINY, Cluster
from image_host import IMAGES
from media import probe, save

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("clients")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("clients"), ["--device", "cpu", "--model", TINY], lease=10)
    try:
        yield cluster.serve("--file-urls")
        cluster.await_rest()
    finally:
        cluster.close()


def test_the_openai_sdk_creates_polls_downloads_lists_and_deletes(server, tmp_path):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    video = client.videos.create_and_poll(
        prompt="A kettle whistles.", model="sora-2", seconds="4", size="90x60", extra_body={"num_inference_steps": 2}
    )
    assert (video.status, video.progress, video.size, video.seconds) == ("completed", 100, "90x60", "4")

    content = client.videos.download_content(video.id).read()
    clip = probe(save(tmp_path, content))
    picture, sound = clip["video"], clip["audio"]
    assert (picture["codec_name"], picture["pix_fmt"], picture["r_frame_rate"]) == ("h264", "yuv420p", "24/1")
    assert (picture["width"], picture["height"], picture["nb_frames"]) == (90, 60, "107")
    assert {picture[tag] for tag in ("color_space", "color_transfer", "color_primaries")} == {"bt709"}
    assert (sound["codec_name"], sound["sample_rate"], sound["channels"]) == ("aac", "32000", 2)
    assert content.index(b"moov") < content.index(b"mdat")

    assert video.id in [listed.id for listed in client.videos.list()]
    assert client.videos.delete(video.id).deleted
    with pytest.raises(openai.NotFoundError):
        client.videos.retrieve(video.id)


def test_the_sdk_s_input_reference_changes_the_clip(server):
    videos = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused").videos
    request = {
        "prompt": "It moves.",
        "seconds": "4",
        "size": "64x64",
        "extra_body": {"num_inference_steps": 2, "seed": 1},
    }
    images = [IMAGES / "square.webp", IMAGES / "square.webp", IMAGES / "alpha.png", openai.omit]
    jobs = [videos.create(input_reference=image, **request) for image in images]
    assert [job.task for job in jobs] == ["fl2va", "fl2va", "fl2va", "t2va"]

    first, again, other_image, no_image = (server.video(job.id) for job in jobs)
    assert first == again
    assert len({first, other_image, no_image}) == 3


def test_dynamo_s_blocking_request_names_a_local_file(server):
    assert "MiniMaxAI/MiniMax-H3" in [model["id"] for model in server.get("/v1/models")["data"]]
    cases = json.loads((ROOT / "tests/fixtures/requests/dynamo.json").read_text())
    request = next(case for case in cases if case["id"] == "dynamo-qualification")["request"]["json"]
    request["nvext"]["num_inference_steps"] = 1  # Its 50 take minutes on a CPU.

    reply = server.http.post("/v1/videos", json=request, timeout=600).json()

    assert (reply["status"], reply["seed"], reply["flow_shift"]) == ("completed", 42, 12)
    path = Path(reply["data"][0]["url"].removeprefix("file://"))
    assert 9.5 < float(probe(path)["format"]["duration"]) < 10.6
    assert subprocess.run([BIN / "backlot", "qualify", path], check=False).returncode == 0


def test_the_ten_second_sample_qualifies(server):
    command = [BIN / "backlot", "qualify", "--url", server.url, "--steps", "1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "243" in result.stdout


def test_the_seed_and_the_prompt_decide_the_clip(server):
    jobs = [server.submit("a fox", seed=1), server.submit("a fox", seed=1)]
    jobs += [server.submit("a fox", seed=2), server.submit("a red ball", seed=1)]
    first, again, other_seed, other_prompt = map(server.video, jobs)
    assert first == again
    assert len({first, other_seed, other_prompt}) == 3
