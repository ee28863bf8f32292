"""LoRAs that a request chooses from --lora-dir."""

import hashlib
import re
import shutil

import pytest
from cluster import BIN, ROOT, wait_for
from films import SHARED, post
from live import Client
from media import pictures
from recordings import SMALL, accepted, refusal

ADAPTERS = ROOT / "tests/fixtures/h3/adapters"
DAY_MS = 24 * 3600 * 1000


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "loras").mkdir()
    return tmp_path / "loras"


def add(folder, name, form="peft"):
    shutil.copyfile(ADAPTERS / f"{form}.safetensors", folder / f"{name}.safetensors")
    return hashlib.sha256((folder / f"{name}.safetensors").read_bytes()).hexdigest()


def listed(api):
    return {lora["name"]: lora["error"] for lora in api.get("/v1/loras")["data"]}


@pytest.mark.sanitized
def test_a_new_file_is_usable_at_once_on_a_worker_that_has_no_folder(cluster, folder):
    api = cluster.serve("--no-workers", "--lora-dir", folder)
    cluster.worker()
    plain = api.video(api.submit())
    assert listed(api) == {}

    ink, oil = add(folder, "ink"), add(folder, "oil paint", "kohya")
    job = api.await_end(api.submit(loras=[{"name": "ink", "scale": 0.5}, {"name": "oil paint"}]))

    assert job["loras"] == [{"name": "ink", "scale": 0.5}, {"name": "oil paint", "scale": 1}]
    assert job["provenance"]["adapters"] == [
        {"name": "ink", "sha256": ink, "strength": 0.5},
        {"name": "oil paint", "sha256": oil, "strength": 1},
    ]
    assert pictures(api.video(job["id"])) != pictures(plain)
    as_vllm_omni = api.submit(lora={"name": "ink", "path": "/x/ink.safetensors"})
    assert api.video(as_vllm_omni) == api.video(api.submit(loras=["ink"]))
    assert api.video(api.submit()) == plain
    assert len(cluster.stored("loras/*/*")) == 2
    extension = accepted(api.http.post("/v1/videos/extensions", json={"prompt": "on", "video": job["id"]}))
    assert extension["loras"] == job["loras"]


def test_only_a_request_that_says_none_goes_without_the_shared_loras(cluster, folder):
    add(folder, "ink")
    api = cluster.serve("--lora-dir", folder)
    own = [{}, {"loras": None}, {"lora": ""}, {"loras": []}, {"loras": "[]"}, {"lora": "none"}]
    requests = [{"prompt": "a fox"} | fields for fields in own]
    batch = accepted(post(api, "/v1/batches", **SHARED, loras=["ink"], requests=requests))
    wait_for(lambda: api.get(f"/v1/batches/{batch['id']}")["counts"]["completed"] == len(own), "the batch's end")
    items = api.get(f"/v1/batches/{batch['id']}/items")["data"]
    assert [len(api.job(item["video_id"]).get("loras", [])) for item in items] == [1, 1, 1, 0, 0, 0]


def test_a_job_keeps_the_file_that_it_was_accepted_with(cluster, folder):
    api = cluster.serve("--no-workers", "--lora-dir", folder)
    digests, jobs = [], []
    for form in ("peft", "kohya"):
        digests.append(add(folder, "ink", form))
        jobs.append(api.submit(loras=["ink"]))
    (folder / "ink.safetensors").unlink()
    cluster.worker("--lora-dir", folder)

    assert [api.await_end(job)["provenance"]["adapters"][0]["sha256"] for job in jobs] == digests
    assert pictures(api.video(jobs[0])) != pictures(api.video(jobs[1]))


def test_only_whole_adapters_in_the_folder_can_be_named(cluster, folder):
    api = cluster.serve("--lora-dir", folder)
    add(folder.parent, "outside")
    add(folder, ".hidden")
    shutil.copytree(ADAPTERS / "mixed-ranks", folder / "trained")
    (folder / "arriving.safetensors").write_bytes((ADAPTERS / "peft.safetensors").read_bytes()[:-1])
    (folder / "notes.txt").write_text("none")

    def error_for(name, server=api):
        return refusal(server.http.post("/v1/videos", json=SMALL | {"loras": [name]}))

    assert {name: bool(error) for name, error in listed(api).items()} == {"arriving": True, "trained": False}
    assert error_for("arriving")["code"] == "invalid_lora"
    assert error_for("../outside")["code"] == "invalid_value"
    assert {error_for(name)["code"] for name in ("outside", ".hidden", "notes.txt")} == {"lora_not_found"}
    assert "--lora-dir" in error_for("trained", cluster.serve("--no-workers"))["message"]
    add(folder, "cafe\u0301")  # As a Mac spells it.
    assert api.await_end(api.submit(loras=["caf\u00e9"]))["status"] == "completed"
    add(folder, "arriving")
    assert api.await_end(api.submit(loras=["arriving"]))["status"] == "completed"


def test_a_stored_lora_goes_after_a_week_unused_unless_a_job_waits(cluster, folder):
    api = cluster.serve("--no-workers", "--lora-dir", folder)
    digest = add(folder, "ink")
    job = api.submit(loras=["ink"])
    redis = cluster.redis.client

    def stored():
        return cluster.stored("loras/*/*")

    def age(days):
        redis.zincrby("{backlot}:lora_use", -days * DAY_MS, digest)
        return redis.zscore("{backlot}:lora_use", digest)

    created_at = api.job(job)["created_at"] * 1000
    status = redis.hget(f"{{backlot}}:job:{job}", "status")
    redis.hset(
        f"{{backlot}}:job:{job}",
        "status",
        re.sub(r'"created_at":\d+', f'"created_at":{created_at - 8 * DAY_MS}', status),
    )
    used_at = age(8)
    wait_for(lambda: redis.zscore("{backlot}:lora_use", digest) > used_at, "the janitor to spare it")
    assert stored()

    api.http.post(f"/v1/videos/{job}/cancel").raise_for_status()
    age(8)
    wait_for(lambda: not stored(), "the janitor to remove it")
    cluster.worker()
    assert api.await_end(api.submit(loras=["ink"]))["status"] == "completed"


def test_a_live_session_has_its_loras_in_every_segment(cluster, folder):
    api = cluster.serve("--lora-dir", folder)
    add(folder, "ink")
    client = Client(api)
    client.start(["one", "two"], loras=["ink"]).until("prompt_sources_blocked")
    # The session hears of a segment's end from Redis, and so can be ahead of the log.
    wait_for(lambda: api.log.count(": completed") >= 2, "both segments in the log")
    ran = re.findall(r"(video_\w+): completed", api.log)

    assert [api.get(f"/admin/api/jobs/{job}")["loras"] for job in ran] == [[{"name": "ink", "scale": 1}]] * 2
    client.finish()


@pytest.mark.engine
def test_the_engine_gives_by_request_what_it_gives_merged(cluster, folder, tmp_path):
    add(folder, "trained")
    add(folder, "for-another-model", "golden")
    settings = tmp_path / "backlot.toml"
    settings.write_text(f'[profiles.merged]\nbase = "fast-h3"\nadapter = "{folder}/trained.safetensors"\n')
    model = ["--backend", "h3", "--model", BIN.parent / "share/backlot/models/tiny", "--device", "cpu"]
    api = cluster.serve(*model, "--lora-dir", folder, "--config", settings, "--profile", "fast-h3,merged")

    def frames(**fields):
        return b"".join(pictures(api.video(api.submit(num_inference_steps=4, **fields))))

    def distance(one, other):
        return sum(abs(a - b) for a, b in zip(one, other, strict=True)) / len(one)

    plain, by_request = frames(), frames(loras=["trained"])
    failed = api.await_end(api.submit(num_inference_steps=4, loras=["for-another-model"]))
    assert (failed["error"]["code"], failed["attempts"]) == ("invalid_lora", 1)
    assert str(tmp_path) not in failed["error"]["message"]
    assert frames() == plain
    assert distance(by_request, frames(model="merged")) < distance(by_request, plain) / 5
