"""Other people's clients, unchanged from PyPI: SGLang's benchmark and its ComfyUI nodes, and LiteLLM."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import ROOT, wait_for
from loopback import LoopbackServer
from media import probe, save
from PIL import Image
from recordings import data_url, ffmpeg, quarters

PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backlot/peers"
SCRIPTS = Path(__file__).parent / "peers"
OFFLINE = {"HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_RUST": "false"}
KEY = "a-key-for-the-peers"


def run_client(url, folder, *words):
    """It inherits no proxy and no credentials, and peers/sitecustomize.py keeps it to `url`."""
    environment = OFFLINE | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PYTHONPATH": f"{SCRIPTS}:{PEERS}",
        "ONLY_ADDRESS": url.removeprefix("http://"),
    }
    command = [sys.executable, *map(str, words)]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=400, check=False
    )


@pytest.fixture
def client(tmp_path):
    """Runs Python with the peers, and gives the last line of its output."""
    installed, wanted = PEERS / "installed.txt", ROOT / "ops/dev/requirements/peers.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        pytest.skip("SGLang and LiteLLM are not installed at their pinned versions; ops/test installs them")

    def run(api, *words):
        result = run_client(api.url, tmp_path, *words)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.splitlines()[-1]

    return run


@pytest.fixture
def api(cluster, language_model):
    api = cluster.serve("--profile", "h3,h3-ref", "--api-key", KEY, *language_model.flags)
    api.http.headers["Authorization"] = f"Bearer {KEY}"
    return api


@pytest.fixture
def pictures(tmp_path):
    """Two of the videos' own size, which reach the model unchanged."""
    paths = [tmp_path / "one.png", tmp_path / "two.png"]
    for path, blue in zip(paths, (0, 255), strict=True):
        pixels = bytes(value for y in range(64) for x in range(96) for value in (2 * x, 3 * y, blue))
        Image.frombytes("RGB", (96, 64), pixels).save(path)
    return paths


def jobs_of(api):
    return api.get("/v1/videos?order=asc&limit=100")["data"]


def facts_of(job):
    return job["task"], job["size"], job["num_frames"], job["num_inference_steps"], job["seed"]


def ignored_in(job):
    return [warning["param"] for warning in job["warnings"]]


def input_is(api, job, number, picture):
    given = api.http.get(f"/v1/videos/{job['id']}/inputs/{number}").raise_for_status().content
    return Image.open(io.BytesIO(given)).convert("RGB").tobytes() == Image.open(picture).tobytes()


def made_natively(api, job, **inputs):
    """The null backend's pictures depend on the seed and on each input."""
    settings = {name: job[name] for name in ("size", "num_frames", "num_inference_steps", "seed")}
    return api.video(api.submit(job["prompt"], **settings, **inputs))


def test_a_client_can_reach_only_its_own_server(tmp_path):
    with LoopbackServer(None) as own, LoopbackServer(None) as other:
        connect = f"import socket; socket.create_connection(('127.0.0.1', {other.server_port}))"
        result = run_client(own.url, tmp_path, "-c", connect)
    assert (result.returncode, result.stderr.partition(":")[0]) == (1, "the client strayed")


def test_model_info_and_the_name_default_mean_the_first_profile(cluster):
    api = cluster.serve("--no-workers", "--profile", "fast-h3,h3,h3-ref", "--api-key", KEY)
    assert api.http.get("/v1/model_info").status_code == 401
    api.http.headers["Authorization"] = f"Bearer {KEY}"
    info = api.get("/v1/model_info")
    assert (info["model_path"], info["profile"], info["family"], info["weights"]) == ("FastH3", "fast-h3", "h3", None)
    for model in ("default", info["model_path"]):
        assert api.get(f"/v1/models/{model}")["profile"] == "fast-h3"
        assert api.job(api.submit(model=model, num_inference_steps=None))["num_inference_steps"] == 4

    cluster.worker("--profile", "fast-h3")
    wait_for(lambda: api.get("/v1/model_info")["weights"], "a worker's report")
    made = api.await_end(api.submit(num_inference_steps=4))
    info = api.get("/v1/model_info")
    assert (info["weights"], info["precision"]) == (made["provenance"]["weights"], made["provenance"]["precision"])
    assert (info["synthetic"], info["demo"]) == (True, False)


@pytest.mark.parametrize("task", ["text-to-video", "image-to-video"])
def test_sglang_s_benchmark(cluster, client, tmp_path, pictures, task):
    api = cluster.serve()  # The benchmark sends no key.
    dataset = tmp_path / "dataset"
    if with_images := task == "image-to-video":
        dataset.mkdir()
        for picture in pictures:
            shutil.copy(picture, dataset)
    else:
        dataset.write_text("one\ntwo\n")
    flags = f"--task {task} --num-prompts 2 --max-concurrency 2 --output-file metrics.json --dataset-path dataset"
    clip = '--width 96 --height 64 --num-frames 107 --fps 24 --num-inference-steps 3 --extra-body {"seed":7}'
    benchmark = "sglang.multimodal_gen.benchmarks.bench_serving"
    client(api, "-m", benchmark, "--base-url", api.url, *flags.split(), *clip.split())

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["completed_requests"], metrics["completed_outputs"], metrics["failed_requests"]) == (2, 2, 0)
    warmup, *jobs = jobs_of(api)
    assert (warmup["status"], warmup["num_inference_steps"]) == ("completed", 1)
    assert sorted(job["prompt"] for job in jobs) == ["one", "two"]
    for job in jobs:
        assert facts_of(job) == ("fl2va" if with_images else "t2va", "96x64", 107, 3, 7)
        assert (job["model"], job["status"], job["warnings"]) == ("MiniMaxAI/MiniMax-H3", "completed", [])
        assert not with_images or input_is(api, job, 0, tmp_path / f"{job['prompt']}.png")


def test_sglang_s_comfyui_nodes(api, client, tmp_path, pictures):
    one, two = map(str, pictures)
    footage = ffmpeg(tmp_path / "footage.mp4", *quarters(2))
    general = "SGLDiffusionGenerateVideo", {"width": 96, "height": 64}
    h3 = "SGLDiffusionGenerateH3", {"short_edge": 64, "steps": 2}
    wired = {
        "text": (general, {}),
        "enhanced": (general, {"enhance_prompt": True}),
        "image": (general, {"image": one, "seed": 7, "num_frames": 107}),
        "edit": (general, {"image": one, "reference_image_2": two, "video": str(footage)}),
        "t2va": (h3, {"task": "t2va", "aspect_ratio": "1:1", "duration_seconds": 5.5, "flow_shift": 9}),
        "fl2va": (h3, {"task": "fl2va", "aspect_ratio": "auto", "first_frame": one, "last_frame": two}),
        "ref2va": (h3, {"task": "ref2va", "aspect_ratio": "9:16", "reference_image": two}),
        "path": (h3, {"task": "ref2va", "reference_video": f"file://{footage}"}),
    }
    calls = {
        name: [node, usual | inputs | {"positive_prompt": name}] for name, ((node, usual), inputs) in wired.items()
    }
    calls["lora"] = ["SGLDiffusionServerSetLora", {"lora_name": "ink"}]
    gave = json.loads(client(api, SCRIPTS / "comfyui_nodes.py", api.url, KEY, json.dumps(calls)))

    assert "id: MiniMaxAI/MiniMax-H3" in gave["model_info"]
    assert "400 Client Error" in gave["path"]["error"]
    assert "404 Client Error" in gave["lora"]["error"]
    jobs = {job.get("original_prompt", job["prompt"]): job for job in jobs_of(api)}
    assert gave["enhanced"]["revised_prompt"] == jobs["enhanced"]["prompt"] != "enhanced"
    assert {name: facts_of(job) for name, job in jobs.items()} == {
        "text": ("t2va", "96x64", 124, 6, 1024),
        "enhanced": ("t2va", "96x64", 124, 6, 1024),
        "image": ("fl2va", "96x64", 107, 6, 7),
        "edit": ("ref2va", "96x64", 124, 6, 1024),
        "t2va": ("t2va", "64x64", 141, 2, 1101),
        "fl2va": ("fl2va", "96x64", 124, 2, 1101),
        "ref2va": ("ref2va", "64x128", 124, 2, 1101),
    }
    assert (ignored_in(jobs["text"]), jobs["t2va"]["flow_shift"]) == (["guidance_scale"], 9)
    assert input_is(api, jobs["image"], 0, one)
    first, second = map(data_url, pictures)
    inputs = {
        "image": {"first_frame": first},
        "edit": {"references": [first, second, data_url(footage)]},
        "t2va": {"flow_shift": 9},
        "fl2va": {"first_frame": first, "last_frame": second},
        "ref2va": {"references": [second]},
    }
    for name, job in jobs.items():
        saved = Path(gave[name]["video_path"]).read_bytes()
        assert saved == api.video(job["id"]) == made_natively(api, job, **inputs.get(name, {})), name


def test_litellm(api, client, tmp_path, pictures):
    told = json.loads(client(api, SCRIPTS / "litellm_calls.py", api.url, KEY, pictures[0]))

    assert told["listed"] == [["routed", "longer", "reference", "last"], ["image", "text"]]
    assert "seconds must be" in told["refusal"]
    jobs = {job["prompt"]: job for job in jobs_of(api)}
    for name, job in jobs.items():
        assert (told[name]["status"], told[name]["size"], told[name]["seconds"]) == (
            "completed",
            "96x64",
            job["seconds"],
        )
        assert (tmp_path / f"{name}.mp4").read_bytes() == api.video(job["id"])

    longer = jobs.pop("longer")
    assert longer["extended_from_video_id"] == jobs["text"]["id"]
    assert probe(save(tmp_path, api.video(longer["id"])))["video"]["nb_frames"] == "213"
    picture = data_url(pictures[0])
    for name, task, inputs in [
        ("text", "t2va", {}),
        ("routed", "t2va", {}),
        ("image", "fl2va", {"first_frame": picture}),
        ("last", "fl2va", {"last_frame": picture}),
        ("reference", "ref2va", {"references": [picture], "reference_resize_mode": "match"}),
    ]:
        assert facts_of(jobs[name]) == (task, "96x64", 107, 2, 7)
        assert {warning["code"] for warning in jobs[name]["warnings"]} <= {"reference_out_of_range"}
        assert api.video(jobs[name]["id"]) == made_natively(api, jobs[name], **inputs), name
