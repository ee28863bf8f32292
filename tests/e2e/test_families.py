"""Two model families from one pool. Testcard shares no rule with H3: 8n + 1 frames, 25 fps, 48 kHz, sides of 16."""

import base64
import json

import pytest
from cluster import TINY
from command import backlot, succeed
from image_host import IMAGES
from live import Client
from media import decode, pictures, probe, save

BOTH = ["--profile", "h3", "--profile", "testcard"]
RATES = {"h3": (24, 32000), "testcard": (25, 48000)}


@pytest.fixture
def pool(cluster):
    api = cluster.serve(*BOTH, "--groups", "2")
    api.await_ready(2)
    return api


def post(api, path="/v1/videos", **fields):
    return api.http.post(path, json={"prompt": "a ball", "model": "testcard", "seed": 1} | fields)


def assert_is(family, frames, api, job, folder):
    fps, sample_rate = RATES[family]
    path = save(folder, api.video(job))
    found, video = probe(path), api.job(job)
    assert (found["video"]["r_frame_rate"], found["audio"]["sample_rate"]) == (f"{fps}/1", str(sample_rate))
    assert 0 <= found["audio"]["duration_ts"] * fps - frames * sample_rate < sample_rate
    assert int(found["video"]["nb_frames"]) == video["num_frames"] == frames
    assert (video["family"], video["fps"], video["data"][0]["audio_sample_rate"]) == (family, fps, sample_rate)
    assert float(video["seconds"]) == pytest.approx(frames / fps)
    report = backlot("qualify", path)
    assert report.returncode == 0, report.stdout


def chroma(content):
    return decode(content, "-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "yuv420p")[-1]


@pytest.mark.sanitized
@pytest.mark.parametrize(("family", "frames"), [("h3", 107), ("testcard", 105)])
def test_a_job_a_live_session_and_an_extension_of_each(pool, tmp_path, family, frames):
    clip = pool.submit(model=family, seconds=4)
    assert_is(family, frames, pool, clip, tmp_path)

    client = Client(pool).start(["a boat"] * 3, model_id=family, seconds=4)
    client.until("prompt_sources_blocked")
    session = client.finish()["id"]
    client.socket.close()
    assert_is(family, 3 * frames - 2, pool, session, tmp_path)
    assert client.segments[1].init["start_seconds"] == pytest.approx(frames / RATES[family][0], abs=0.02)

    for video, length in ((clip, frames), (session, 3 * frames - 2)):
        extension = post(pool, "/v1/videos/extensions", model=None, video=video, seconds=4, num_inference_steps=2)
        assert_is(family, length + frames - 1, pool, extension.raise_for_status().json()["id"], tmp_path)


def test_one_group_turns_from_one_family_to_the_other(cluster, tmp_path):
    api = cluster.serve(*BOTH)
    jobs = [api.submit(model=model, seconds=4) for model in ("MiniMax-H3", "Testcard")]
    assert_is("h3", 107, api, jobs[0], tmp_path)
    assert_is("testcard", 105, api, jobs[1], tmp_path)
    assert len(api.groups()) == 1


def test_a_family_has_its_own_defaults_canvas_and_inputs(pool):
    job = post(pool).json()
    assert (job["size"], job["num_frames"], job["num_inference_steps"]) == ("256x144", 49, 2)
    assert (job["tint"], "flow_shift" in job) == (128, False)
    assert post(pool, size="1280x720").json()["size"] == "640x352"

    image = base64.b64encode((IMAGES / "square.webp").read_bytes()).decode()
    fitted = post(pool, size="40x24", first_frame=image).json()["id"]
    assert len(pictures(pool.video(fitted), 40 * 24)) == 49
    assert pool.get(f"/admin/api/jobs/{fitted}")["request"]["spec"]["keyframes"][0]["bytes"] == 48 * 32 * 3
    assert post(pool, last_frame=image).json()["error"]["param"] == "last_frame"
    assert post(pool, "/v1/videos/extensions", video=fitted, model="h3").json()["error"]["param"] == "model"


def test_a_parameter_is_one_row_for_the_request_the_profile_the_schema_and_provenance(cluster, tmp_path):
    (tmp_path / "backlot.toml").write_text('[profiles.green]\nfamily = "testcard"\ntint = 60\n')
    api = cluster.serve("--config", tmp_path / "backlot.toml", "--profile", "green")
    usual = api.await_end(post(api, model="green").json()["id"])
    own = api.await_end(post(api, model="green", tint=200, banded=True).json()["id"])
    assert (usual["tint"], chroma(api.video(usual["id"]))) == (60, 60)
    assert (own["tint"], chroma(api.video(own["id"]))) == (200, 200)
    assert usual["provenance"]["fingerprint"] == "null+tint=60"
    assert (usual["provenance"]["speedups"], own["provenance"]["speedups"]) == ([], ["banded"])
    tags = probe(save(tmp_path, api.video(own["id"])))["format"]["tags"]
    assert json.loads(tags["provenance"]) == own["provenance"]

    schemas = api.get("/openapi.json")["components"]["schemas"]
    assert schemas["Submission"]["properties"]["tint"]["maximum"] == 240
    assert "flow_shift" not in schemas["Submission"]["properties"]
    assert (schemas["Frames"]["minimum"], schemas["Fps"]["maximum"]) == (25, 25)
    assert "PASS" in succeed(api.command[0], "qualify", "--url", api.url).upper()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('family = "testcard"\ntint = 300', "tint must be a whole number from 16 to 240"),
        ('family = "testcard"\nflow-shift = 3', "no key 'flow-shift'"),
        ('family = "testcard"\nbase = "h3"', "base must be a built-in profile: testcard"),
        ('family = "h4"', "family must be one of h3, ltx-2, testcard"),
        ('precision = "int3"', "precision must be auto, float32, bf16, fp8 or int8"),
    ],
)
def test_a_profile_takes_only_its_family_s_parameters(tmp_path, keys, complaint):
    (tmp_path / "backlot.toml").write_text(f"[profiles.mine]\n{keys}\n")
    result = backlot("doctor", "--config", tmp_path / "backlot.toml", "--profile", "mine")
    assert result.returncode != 0
    assert complaint in result.stderr


def test_a_worker_whose_profile_is_of_another_family_gets_none_of_its_jobs(cluster, tmp_path):
    api = cluster.serve("--no-workers", "--profile", "testcard")
    (tmp_path / "backlot.toml").write_text('[profiles.testcard]\nfamily = "h3"\n')
    cluster.worker("--config", tmp_path / "backlot.toml", "--profile", "testcard")
    api.await_ready()
    job = post(api).json()["id"]
    assert "It needs family:testcard" in api.get(f"/admin/api/jobs/{job}")["waiting_because"]

    cluster.worker("--profile", "testcard")
    assert api.await_end(job)["attempts"] == 1
    assert_is("testcard", 49, api, job, tmp_path)


@pytest.mark.engine
def test_one_worker_offers_two_precisions_and_a_second_family(cluster, tmp_path):
    (tmp_path / "backlot.toml").write_text('[profiles.coarse]\nprecision = "fp8"\n')
    cluster.flags = ["--config", tmp_path / "backlot.toml", "--model", TINY, "--device", "cpu", "--precision", "bf16"]
    api = cluster.serve(*BOTH, "--profile", "coarse")
    jobs = [api.submit(model=model, size="32x32", num_inference_steps=1) for model in ("h3", "coarse", "testcard")]
    assert [api.await_end(job, 200)["provenance"]["precision"] for job in jobs] == ["bf16", "fp8", "none"]
