"""Other formats of a video, and the pictures and sound that are taken from one."""

import hashlib
import io
import subprocess

import pytest
from cluster import wait_for
from films import SHARED, content, distance, post, sequence
from media import pictures, probe
from PIL import Image
from recordings import refusal


def saved(api, job, variant, folder):
    path = folder / variant
    path.write_bytes(content(api, job, variant))
    return path


@pytest.mark.sanitized
def test_each_format_is_delivered_beside_an_unchanged_mp4(cluster, api, tmp_path):
    job = api.submit(formats=["ProRes", "hevc, webm", "wav", "mp4", {"size": "128x96"}])
    video = api.await_end(job, 180)
    assert [each["name"] for each in video["formats"]] == ["prores", "h265", "webm", "wav", "mp4-128x96"]
    assert api.video(job) == api.video(api.submit())

    found = {}
    for each in video["formats"]:
        path = saved(api, job, each["name"], tmp_path)
        assert hashlib.sha256(api.http.get(each["url"]).content).hexdigest() == each["sha256"]
        streams = probe(path)
        assert streams["audio"]["sample_rate"] == "48000"
        assert float(streams["format"]["duration"]) == pytest.approx(124 / 24, abs=0.01)
        found[each["name"]] = [streams.get("video", {}).get(key) for key in ("codec_name", "width")]
    assert list(found.values()) == [["prores", 64], ["hevc", 64], ["vp9", 64], [None, None], ["h264", 128]]

    wait_for(lambda: not cluster.stored("jobs/*/*.mkv"), "the master to be removed")
    api.http.delete(f"/v1/videos/{job}").raise_for_status()
    assert not cluster.stored(f"jobs/{job}/*")


def test_formats_are_made_from_the_decoded_frames_and_not_from_the_h264(cluster, tmp_path):
    api = cluster.serve("--crf", "51")
    job = api.submit("silent=1", formats="prores")
    coarse = pictures(api.video(job))
    command = ["ffmpeg", "-v", "error", "-i", saved(api, job, "prores", tmp_path), "-f", "rawvideo"]
    prores = subprocess.check_output([*command, "-pix_fmt", "yuv420p", "-"])[60 * 6144 :][:4096]
    assert api.terminate() == 0

    exact = cluster.serve("--crf", "1")
    true = pictures(exact.video(exact.submit("silent=1")))
    assert distance(prores, true[60]) < distance(coarse[60], true[60]) / 2


@pytest.mark.short_leases
def test_formats_wait_for_no_group_and_survive_their_finisher(cluster):
    api = cluster.serve("--no-workers")
    worker = cluster.worker()
    job = api.submit("silent=1", formats=["h265-1280x720", "webm-1280x720"])
    api.await_job(job, lambda _: api.history(job, "claimed"))
    assert api.await_end(api.submit("silent=1"))["status"] == "completed"
    api.kill()
    assert worker.terminate() == 0

    api.start()
    assert api.await_end(job, 300)["status"] == "completed"
    assert [len(api.history(job, event)) for event in ("granted", "claimed")] == [1, 2]
    cluster.await_rest()


@pytest.mark.parametrize("formats", ["gif", "wav-640x480", "prores-641x480", [{"format": "mp4", "fps": 30}], [3]])
def test_a_format_that_cannot_be_made_is_refused(api, formats):
    assert refusal(post(api, "/v1/videos", **SHARED, prompt="a", formats=formats))["param"].startswith("formats")


@pytest.mark.sanitized
def test_any_video_gives_its_sound_and_last_frame_which_are_made_once(cluster, api, tmp_path):
    clip = api.submit()
    film = sequence(api, {"prompt": "a", "seconds": 1}, {"prompt": "b", "seconds": 1.5})["id"]
    for job, seconds in ((clip, 124 / 24), (film, 2.5)):
        last = pictures(api.video(job))[-1]
        sound = probe(saved(api, job, "audio", tmp_path))["audio"]
        assert (sound["sample_rate"], float(sound["duration"])) == ("48000", pytest.approx(seconds, abs=1e-4))
        picture = Image.open(io.BytesIO(content(api, job, "last_frame"))).convert("L").tobytes()
        assert distance([16 + value * 219 / 255 for value in picture], last) < 2
        frames = pictures(api.video(job))
        poster = Image.open(io.BytesIO(content(api, job, "poster"))).convert("L").tobytes()
        assert distance([16 + value * 219 / 255 for value in poster], frames[len(frames) // 2]) < 2

    variants = ["audio", "last_frame", "thumbnail", "poster", "spritesheet"]
    made = [content(api, clip, variant) for variant in variants]
    cluster.stored(f"jobs/{clip}/*video.mp4")[0].write_bytes(b"no video")
    assert [content(api, clip, variant) for variant in variants] == made
    assert "prores" not in refusal(api.http.get(f"/v1/videos/{clip}/content?variant=prores"))["message"]
    api.http.delete(f"/v1/videos/{clip}").raise_for_status()
    assert not cluster.stored(f"jobs/{clip}/*")
