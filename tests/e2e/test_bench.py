"""That the benchmarks run. Their figures are not judged here."""

import json
import re
import sys

import pytest
from cluster import BIN, ROOT, TINY
from command import backlot, run, succeed
from gpu_table import idle_around
from recordings import ffmpeg, quarters


@pytest.mark.alone
def test_it_measures_both_queues_and_both_depths():
    flags = ["--jobs", 5, "--samples", 2, "--depths", 3, 20, "--seconds", 1, "--json"]
    report = json.loads(succeed(BIN / "backlot", "bench", "queue", *flags))
    columns = {"rates": ["backlot", "bullmq"], "starts": ["backlot", "bullmq"], "depths": ["3 queued", "20 queued"]}
    for part, names in (columns | {"idle": ["backlot"], "node": ["backlot"]}).items():
        assert len(report[part]) >= 2
        assert all(list(row) == names and min(row.values()) > 0 for row in report[part].values())


def test_an_unknown_subject_is_refused():
    assert "backlot bench engine|queue" in backlot("bench", "disk").stderr


def make_clip(path, source="testsrc2=size=128x96:rate=24"):
    succeed("ffmpeg", "-f", "lavfi", "-i", source, "-t", 2, "-pix_fmt", "yuv420p", "-qp", 0, path)
    return path


def test_the_encoder_is_measured_on_a_clip_and_on_noise(tmp_path):
    clip, scratch = make_clip(tmp_path / "clip.mp4"), tmp_path / "scratch"
    scratch.mkdir()
    flags = ["--frames", 39, "--chunk-seconds", 0.01, "--repeats", 1, "--json"]
    report = json.loads(succeed(BIN / "backlot", "bench", "encoder", clip, *flags, TMPDIR=scratch))

    assert (report["size"], report["frames"]) == ("128x96", 39)
    assert report["noise"]["bytes"] > 2 * report["clip"]["bytes"]
    assert not list(scratch.iterdir())
    again = tmp_path / "again.mp4"
    succeed("ffmpeg", "-i", clip, "-frames:v", 39, "-preset", "superfast", "-crf", 18, again)
    compared = run("ffmpeg", "-i", again, "-i", clip, "-lavfi", "psnr=shortest=1", "-f", "null", "-").stderr
    assert report["clip"]["psnr"] == pytest.approx(float(re.search(r"average:(\S+)", compared)[1]), abs=0.3)


@pytest.mark.parametrize("ranks", ["1", "2"])
def test_the_null_backend_plays_a_recording(cluster, tmp_path, ranks):
    clip, recording, video = make_clip(tmp_path / "clip.mp4"), tmp_path / "clip.yuv", tmp_path / "video.mp4"
    succeed("ffmpeg", "-stream_loop", -1, "-i", clip, "-frames:v", 124, recording)
    api = cluster.serve("--model", recording, "--group-size", ranks)

    video.write_bytes(api.video(api.submit(size="128x96", num_frames=124)))
    raw = ["-s", "128x96", "-framerate", 24, "-i", recording]
    compared = run("ffmpeg", "-i", video, *raw, "-lavfi", "psnr", "-f", "null", "-").stderr
    assert float(re.search(r"min:(\S+)", compared)[1]) > 35
    assert "recording is shorter" in api.await_end(api.submit(size="128x96", num_frames=141))["error"]["message"]


def test_joining_and_formats_are_measured(tmp_path):
    clip = ffmpeg(tmp_path / "clip.mp4", *quarters(seconds=5))
    command = [sys.executable, ROOT / "ops/bench/join_bench.py", clip, "--size", "64x64", "--seconds", "1"]
    report = json.loads(succeed(*command, "--shots", "3", "--formats", "wav"))
    assert (report["3 shots"]["video_seconds"], report["wav"]["file_mb"]) == (3, 0.3)
    assert report["3 shots"]["peak_mib"] > 0


def test_the_encoder_says_what_is_wrong_with_its_clip(tmp_path):
    (tmp_path / "notes.txt").write_text("no video")
    sound = make_clip(tmp_path / "sound.m4a", "sine")
    for file, complaint in [("absent.mp4", "does not exist"), ("notes.txt", "notes.txt"), (sound, "has no pictures")]:
        result = backlot("bench", "encoder", tmp_path / file)
        assert result.returncode != 0
        assert complaint in result.stderr


@pytest.mark.engine
def test_the_gpu_table_runs_on_a_cpu_with_the_small_checkpoint(tmp_path):
    flags = ["--model", TINY, "--modes", "all_int8", "--workloads", "32x32x107", "--repeats", 1]
    flags += ["--load-gib", 0.005, "--clip", make_clip(tmp_path / "clip.mp4"), "--no-peer"]
    result = run(
        sys.executable, ROOT / "ops/bench/gpu_table.py", tmp_path / "table.json", *flags, CUDA_VISIBLE_DEVICES=""
    )
    report = json.loads((tmp_path / "table.json").read_text())

    assert result.returncode == 0, result.stderr
    assert report["engine_portable"]["sparse_kernel"] == "portable"
    assert report["share_of_four"]["share_of"] == 4
    assert report["loading"]["stages"][0]["gb_per_second"] > 0
    assert report["encoder"]["frames"] == 48
    assert report["real_pictures"]["last_frame_to_completed"] > 0
    queued = report["queued"]["32x32x107"]
    assert 0 <= queued["release_to_next_grant"] < queued["grant_to_next_grant"]
    assert "sparse_forward" in [stage["stage"] for stage in report["engine_all_int8"]["stages"]]
    assert report["harsh_all_int8"]["distances"][0]["video"] > 0
    assert report["lifelike_all_int8"]["precision"] == "int8, int8 attention, int8 decoder"
    assert all(report[f"{part}_all_int8"]["post_to_completed"] > 0 for part in ("eight_steps", "skipping"))
    request, live = report["service_all_int8"]["32x32x107"], report["service_all_int8"]["live"]
    assert 0 < request["last_frame_to_completed"] < request["post_to_completed"]
    assert 0 < live["prompt_to_first_fragment"] < live["prompt_to_last_fragment"]


@pytest.mark.engine
def test_the_gpu_table_goes_on_after_a_part_that_fails(tmp_path):
    flags = ["--model", TINY, "--parts", "share", "loading", "--load-gib", 0.005, "--sparse-kernel", "hopper"]
    result = run(
        sys.executable, ROOT / "ops/bench/gpu_table.py", tmp_path / "table.json", *flags, CUDA_VISIBLE_DEVICES=""
    )
    report = json.loads((tmp_path / "table.json").read_text())

    assert result.returncode == 1
    assert "not measured: share_of_four;" in result.stderr
    assert "error" in report["share_of_four"]
    assert report["loading"]["stages"][0]["gb_per_second"] > 0


def test_idle_time_is_what_no_kernel_covers_near_a_moment():
    milliseconds = [(0, 500), (600, 990), (700, 800), (1010, 1100), (1105, 1400), (1500, 1600)]
    trace = "\n".join(f"{start}000000 {end}000000 a kernel" for start, end in reversed(milliseconds))

    assert idle_around(1.0, trace) == pytest.approx({"gpu_idle": 0.025, "longest_gap": 0.02})
    assert idle_around(1.0, "") == {}
