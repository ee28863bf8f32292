"""LTX-2's engine in the service, with the small checkpoint on a CPU."""

import json
import math
import os
import signal
import struct
import sys

import pytest
from cluster import ROOT, TINY, wait_for
from command import run, succeed
from live import Client
from media import pictures, sound

pytestmark = pytest.mark.engine

MODEL = ROOT / "ops/models/tiny-ltx2"
GOLDEN = ROOT / "tests/fixtures/ltx2/golden"


@pytest.fixture
def cluster(cluster):
    cluster.flags[:] = ["--device", "cpu", "--profile", "ltx-2", "--model", MODEL]
    return cluster


def golden_bytes(case, name):
    content = (GOLDEN / f"{case}.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    first, end = json.loads(content[8:start])[name]["data_offsets"]
    return content[start + first : start + end]


def luma_psnr(luma, rgb):
    wanted = [16 + (0.2126 * r + 0.7152 * g + 0.0722 * b) * 219 / 255 for r, g, b in struct.iter_unpack("BBB", rgb)]
    return 10 * math.log10(255**2 * len(luma) / sum((a - b) ** 2 for a, b in zip(luma, wanted, strict=True)))


def test_one_group_serves_three_models_and_gives_the_reference_clip(cluster):
    cluster.flags[:] = ["--device", "cpu", "--profile", "h3,fast-h3,ltx-2", "--model", TINY, "--crf", "1"]
    api = cluster.serve("--config", write_config(cluster))
    prompt = json.loads((GOLDEN / "t2v.json").read_text())["prompt"]
    request = {"size": "160x96", "num_frames": 33, "num_inference_steps": 8, "refine_steps": 0, "seed": 0}

    jobs = [
        api.submit(model="h3"),
        api.submit(prompt, model="fast-ltx23", **request),
        api.submit(model="FastH3", num_inference_steps=4),
    ]

    assert [api.await_end(job)["provenance"]["weights"] for job in jobs] == ["tiny", "tiny-ltx2", "tiny"]
    frames = pictures(api.video(jobs[1]), 160 * 96)
    wanted = golden_bytes("t2v", "frame_9")
    assert luma_psnr(frames[9], wanted) > 50 > 35 > luma_psnr(frames[12], wanted)


def write_config(cluster):
    path = cluster.folder / "backlot.toml"
    path.write_text(f'[profiles.ltx-2]\nmodel = "{MODEL}"\n')
    return path


def test_four_ranks_resume_in_the_second_stage_to_the_same_frames(cluster):
    api = cluster.serve("--group-size", "4", "--checkpoint-seconds", "0")
    request = {"size": "448x256", "num_frames": 121, "num_inference_steps": 1, "refine_steps": 3}
    undisturbed = api.video(api.submit(**request))
    job = api.submit(**request)
    api.await_job(job, lambda _: len(api.history(job, "checkpointed")) >= 2)

    os.kill(api.groups()[0]["ranks"][2]["pid"], signal.SIGKILL)

    assert api.video(job) == undisturbed
    saved = api.history(job, "checkpointed")
    assert (api.job(job)["attempts"], [event["attempt"] for event in saved if event["step"] <= 2]) == (2, [1, 1])


def test_a_session_goes_on_from_each_tail(cluster):
    api = cluster.serve()
    client = Client(api).start(["a boat"] * 3, model_id="fast-ltx23", num_frames=25, seed=1)
    client.until("prompt_sources_blocked")
    content = api.video(client.finish()["id"])
    client.socket.close()

    assert len(pictures(content)) == 25 + 16 + 16
    assert len(sound(content)) / 2000 == pytest.approx(57, abs=1)
    alone = pictures(api.video(api.submit("a boat", num_frames=25, num_inference_steps=5, seed=2)))
    second = pictures(client.segments[1].file)
    assert sum(abs(a - b) for a, b in zip(alone[9], second[0], strict=True)) / len(second[0]) > 5


def test_a_prompt_that_is_too_long_is_refused_at_once_and_a_session_goes_on(cluster):
    api = cluster.serve()
    assert api.await_end(api.submit("7" * 1023, num_frames=9))["status"] == "completed"

    def is_refused():
        return api.http.post("/v1/videos", json={"prompt": "7" * 1024, "size": "64x64", "num_frames": 9}).is_error

    wait_for(is_refused, "the API to hear of the group")
    client = Client(api).start(["a boat"], num_frames=17)
    client.until("prompt_sources_blocked")
    client.send("append_prompt", prompt="7" * 1024)
    client.until("error", error_code="prompt_too_long")
    client.send("append_prompt", prompt="a gull", model_id="h3")
    client.until("error", error_code="unsupported_parameter")
    client.send("append_prompt", prompt="a gull", model_id="fast-ltx23")
    client.until("ltx2_segment_complete", segment_idx=2)
    assert client.finish()["num_frames"] == 25
    client.socket.close()


def test_qualify_and_doctor_pass(cluster):
    api = cluster.serve()
    api.await_ready()
    report = json.loads(succeed(api.command[0], "qualify", "--url", api.url, "--json"))
    assert (report["passed"], report["job"]["family"]) == (True, "ltx-2")
    found = succeed(api.command[0], "doctor", *cluster.flags, "--load", "--data-dir", cluster.folder / "doctor")
    assert "loaded the model and rendered" in found


def test_the_gpu_table_times_it(tmp_path):
    flags = [
        "--parts",
        "ltx2",
        "--ltx2-model",
        MODEL,
        "--modes",
        "all_int8",
        "--workloads",
        "128x64x17",
        "--repeats",
        1,
    ]
    result = run(
        sys.executable,
        ROOT / "ops/bench/gpu_table.py",
        tmp_path / "table.json",
        *flags,
        "--no-peer",
        CUDA_VISIBLE_DEVICES="",
    )
    report = json.loads((tmp_path / "table.json").read_text())

    assert result.returncode == 0, result.stderr
    engine = report["ltx2_engine_all_int8"]
    assert {"stage1_forward", "stage2_forward", "video_decoder"} < {stage["stage"] for stage in engine["stages"]}
    assert (engine["precision"], report["ltx2_share_of_four"]["share_of"]) == ("int8, int8 attention", 4)
    assert 0 < engine["distances"][0]["video"] < 0.1
    assert report["ltx2_service_all_int8"]["live"]["prompt_to_last_fragment"] > 0
