"""The whole service on a real MinIO."""

import shutil

import httpx
import openai
import pytest
from cluster import ROOT, Child, files_in, free_port, wait_for
from command import backlot
from films import sequence
from image_host import IMAGES
from recordings import accepted, data_url, ffmpeg, quarters, tone

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}


@pytest.fixture
def endpoint(tmp_path):
    if not shutil.which("minio"):
        pytest.skip("put minio on the PATH, or install micromamba and run ops/test")
    (tmp_path / "minio/videos").mkdir(parents=True)  # A bucket.
    address = f"127.0.0.1:{free_port()}"
    server = Child(
        ["minio", "server", "--address", address, tmp_path / "minio"],
        tmp_path / "minio.log",
        HOME=str(tmp_path),
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_ROOT_USER=KEYS["AWS_ACCESS_KEY_ID"],
        MINIO_ROOT_PASSWORD=KEYS["AWS_SECRET_ACCESS_KEY"],
    )
    try:
        server.await_log("API: ")
        yield f"http://{address}"
    finally:
        server.kill()


def test_a_job_s_files_live_in_the_bucket(endpoint, cluster, tmp_path):
    cluster.store = "s3://videos/backlot"
    api = cluster.serve(AWS_ENDPOINT_URL=endpoint, **KEYS)
    videos = openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused").videos
    job = videos.create(prompt="a red ball", size="64x64", input_reference=IMAGES / "square.webp").id
    link = api.await_end(job)["data"][0]["url"]
    video = videos.download_content(job).read()
    assert video[4:8] == b"ftyp"

    assert link.startswith(f"{endpoint}/videos/backlot/jobs/{job}/")
    assert httpx.get(link, trust_env=False).content == video
    content = f"/v1/videos/{job}/content"
    assert api.http.get(content, headers={"Range": "bytes=10-99"}).content == video[10:100]
    redirect = api.http.get(content, params={"redirect": True})
    assert redirect.status_code == 302
    assert httpx.get(redirect.headers["location"], trust_env=False).content == video
    assert videos.download_content(job, variant="thumbnail").read()[8:12] == b"WEBP"

    folder = tmp_path / "minio/videos/backlot/jobs" / job
    kept = [".mp4", ".rgb", ".webp"]
    wait_for(lambda: sorted(path.suffix for path in folder.iterdir()) == kept, "the checkpoint to go")
    videos.delete(job)
    assert httpx.get(link, trust_env=False).status_code == 404


def test_a_sequence_is_joined_from_the_bucket_and_leaves_nothing_there(endpoint, cluster, tmp_path):
    cluster.store = "s3://videos/films"
    api = cluster.serve(AWS_ENDPOINT_URL=endpoint, **KEYS)
    shots = [{"prompt": "a", "first_frame": data_url(IMAGES / "wide.png")}, {"prompt": "b", "join": "continue"}]
    film = api.await_end(sequence(api, *shots, seconds=1, formats="prores")["id"])
    prores = httpx.get(film["formats"][0]["url"], trust_env=False)
    assert (prores.headers["content-type"], len(prores.content)) == ("video/quicktime", film["formats"][0]["bytes"])

    api.http.delete(f"/v1/videos/{film['id']}").raise_for_status()
    bucket = tmp_path / "minio/videos/films"
    wait_for(lambda: not files_in(bucket, "jobs/*/*") + files_in(bucket, "inputs/*/*"), "its files to go")


def test_a_wrong_secret_is_explained_and_never_shown(endpoint, cluster):
    cluster.store = "s3://videos"
    api = cluster.serve("--no-workers", AWS_ENDPOINT_URL=endpoint, **KEYS | {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"})
    reply = api.http.post("/v1/videos", data={"prompt": "a"}, files={"image": (IMAGES / "wide.png").read_bytes()})
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "store_refused")
    assert "SignatureDoesNotMatch" in reply.text
    assert "a-wrong-secret" not in reply.text + api.log
    assert api.get("/v1/videos")["data"] == []


def test_the_doctor_tries_the_bucket(endpoint, tmp_path):
    def report(store):
        return backlot("doctor", "--no-workers", "--store", store, AWS_ENDPOINT_URL=endpoint, HOME=tmp_path, **KEYS)

    assert "writes, reads, lists and deletes" in report("s3://videos/backlot").stdout
    assert list((tmp_path / "minio/videos").iterdir()) == []
    assert "NoSuchBucket" in report("s3://vidoes").stdout


def test_assets_and_loras_reach_a_worker_through_the_bucket(endpoint, cluster, tmp_path):
    cluster.store = "s3://videos/backlot"
    access = {"AWS_ENDPOINT_URL": endpoint, **KEYS}
    loras, clip = ROOT / "tests/fixtures/h3/adapters", ffmpeg(tmp_path / "clip.mp4", *quarters(1), *tone(1))
    api = cluster.serve("--no-workers", "--profile", "h3-ref", "--lora-dir", loras, **access)
    accepted(api.http.post("/v1/assets?name=walk", content=clip.read_bytes()))
    assert api.http.get("/v1/assets/walk/content").content == clip.read_bytes()
    job = api.submit(references=["asset://walk"], loras=["peft"], num_inference_steps=1)

    accepted(api.http.delete("/v1/assets/walk"))
    api.await_log(r"removed assets/")
    cluster.worker("--profile", "h3-ref", **access)

    ended = api.await_end(job)
    assert (ended["status"], [each["name"] for each in ended["provenance"]["adapters"]]) == ("completed", ["peft"])


def test_a_backup_moves_a_deployment_into_a_bucket_and_out_again(endpoint, cluster, api, tmp_path):
    job = api.submit()
    video = api.video(job)
    folder = ["--redis", cluster.redis.url, "--store", cluster.store]
    bucket = ["--redis", f"{cluster.redis.url}/1", "--store", "s3://videos/moved"]
    back = ["--redis", f"{cluster.redis.url}/2", "--store", tmp_path / "back"]

    for command, name, places in (
        ("backup", "first", folder),
        ("restore", "first", bucket),
        ("backup", "second", bucket),
        ("restore", "second", back),
    ):
        result = backlot(command, tmp_path / name, *places, AWS_ENDPOINT_URL=endpoint, **KEYS)
        assert result.returncode == 0, result.stderr

    assert cluster.serve("--no-workers", *back).video(job) == video
