"""What other programs find in a finished file: sound for every frame, and tags."""

import json
import subprocess

import pytest
from cluster import BIN
from live import Client
from media import pictures, probe, save


def assert_sound_covers_picture(folder, content, frames):
    path = save(folder, content)
    found = probe(path)
    assert 0 <= found["audio"]["duration_ts"] * 24 - frames * 32000 < 32000
    assert float(found["audio"]["start_time"]) == float(found["video"]["start_time"]) == 0
    for codec in (["libx264", "-preset", "ultrafast"], ["copy"]):
        options = ["-c:v", *codec, "-c:a", "copy", "-shortest", "-movflags", "faststart"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", path, *options, folder / "cut.mp4"], check=True)
        assert len(pictures((folder / "cut.mp4").read_bytes())) == frames
    report = subprocess.run([BIN / "backlot", "qualify", path], capture_output=True, text=True, check=False)
    assert report.returncode == 0, report.stdout


def extend(api, video, prompt="it rolls on"):
    request = {"prompt": prompt, "video": {"id": video}, "num_inference_steps": 2, "seconds": 4}
    return api.http.post("/v1/videos/extensions", json=request).raise_for_status().json()["id"]


def play(api, segments):
    """The client, and the video of what it played."""
    api.await_ready()
    client = Client(api).start(["a boat"] * segments)
    client.until("prompt_sources_blocked")
    video = client.finish()
    client.socket.close()
    return client, video


# The model's sound is too short for the first and the last of these, too long for the second, and right for the third.
@pytest.mark.parametrize("frames", [107, 124, 141, 362])
def test_a_clip_and_its_extension_have_sound_for_every_frame(api, tmp_path, frames):
    clip = api.submit(num_frames=frames)
    assert_sound_covers_picture(tmp_path, api.video(clip), frames)
    assert_sound_covers_picture(tmp_path, api.video(extend(api, clip)), frames + 106)


# The packets of sound meet the end of the picture differently each time.
@pytest.mark.parametrize("segments", [1, 2, 3])
def test_segments_and_their_video_have_sound_for_every_frame(api, tmp_path, segments):
    client, video = play(api, segments)
    assert_sound_covers_picture(tmp_path, client.segments[-1].file, 124 if segments == 1 else 123)
    assert_sound_covers_picture(tmp_path, api.video(video["id"]), 1 + 123 * segments)


def test_a_silent_video_completes_with_a_warning_that_gives_the_level(api):
    def warnings(job):
        video = api.await_end(job)
        assert video["status"] == "completed"
        return [warning["message"] for warning in video["warnings"] if warning["code"] == "silent_audio"]

    audible = api.submit()
    assert warnings(audible) == []
    for silent in (api.submit("silent=1"), extend(api, audible, "silent=1")):
        [message] = warnings(silent)
        assert "-inf dB" in message


def test_every_kind_of_file_says_what_made_it(api, tmp_path):
    client, video = play(api, 2)
    [group] = api.groups()
    clip = api.submit()
    for content in (api.video(clip), api.video(extend(api, clip)), client.segments[1].file, api.video(video["id"])):
        tags = probe(save(tmp_path, content))["format"]["tags"]
        assert tags["comment"] == "synthetic: made without trained weights"
        provenance = json.loads(tags["provenance"])
        assert provenance.keys() == {"weights", "fingerprint", "precision", "adapters", "speedups", "version"}
        assert provenance["fingerprint"] == group["model"]["fingerprint"]
