"""The whole service on a real MinIO."""

import hashlib
import json
import shutil
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import httpx
import openai
import pytest
from cluster import ROOT, Child, files_in, free_port, wait_for
from command import backlot, succeed
from films import sequence
from image_host import IMAGES
from loopback import LoopbackServer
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
        MINIO_DOMAIN="localhost",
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
    through_server = api.job(job)["data"][0]["content_url"]
    assert (through_server.startswith(api.url), httpx.get(through_server, trust_env=False).content) == (True, video)
    content = f"/v1/videos/{job}/content"
    assert api.http.get(content, headers={"Range": "bytes=10-99"}).content == video[10:100]
    redirect = api.http.get(content, params={"redirect": True})
    assert redirect.status_code == 302
    assert httpx.get(redirect.headers["location"], trust_env=False).content == video
    assert videos.download_content(job, variant="thumbnail").read()[8:12] == b"WEBP"

    as_page = {"Authorization": "Bearer " + api.http.post("/v1/tokens").json()["token"]}
    assert api.http.get(f"/v1/videos/{job}", headers=as_page).json()["data"][0]["url"].startswith(api.url)
    assert "X-Amz-Expires=300&" in api.http.get(f"{content}?redirect=true", headers=as_page).headers["location"]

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


def test_a_bucket_is_named_by_its_host_and_links_follow_the_public_url(endpoint, cluster):
    cluster.store = "s3://videos/backlot"
    access = {"AWS_ENDPOINT_URL": endpoint.replace("127.0.0.1", "localhost"), "AWS_S3_ADDRESSING_STYLE": "virtual"}
    api = cluster.serve("--public-url", "https://videos.example.com", "--api-key", "made-up", **access, **KEYS)
    api.http.headers["Authorization"] = "Bearer made-up"
    job = api.submit()
    link = api.await_end(job)["data"][0]["url"]
    assert link.startswith(f"https://videos.example.com/v1/videos/{job}/content?token=")
    link = link.replace("https://videos.example.com", api.url)
    assert httpx.get(link, trust_env=False).content == api.video(job)

    signed = urlsplit(httpx.get(link + "&redirect=true", trust_env=False).headers["location"])
    assert parse_qs(signed.query)["X-Amz-Expires"] == ["300"]
    assert (signed.hostname, signed.path.split("/")[1]) == ("videos.localhost", "backlot")
    reply = httpx.get(f"{endpoint}{signed.path}?{signed.query}", headers={"Host": signed.netloc}, trust_env=False)
    assert reply.content == api.video(job)


class Agent(BaseHTTPRequestHandler):
    """Stands in for a container's agent, whose credentials last for the server's `seconds`."""

    def do_GET(self):
        self.server.asked += 1
        end = datetime.fromtimestamp(time.time() + self.server.seconds, UTC).isoformat()
        keys = {"AccessKeyId": KEYS["AWS_ACCESS_KEY_ID"], "SecretAccessKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(keys | {"Expiration": end}).encode())


def test_a_role_is_renewed_and_no_link_outlives_it(endpoint, cluster):
    cluster.store = "s3://videos/backlot"
    with LoopbackServer(Agent) as agent:
        agent.asked, agent.seconds = 0, 2
        api = cluster.serve(AWS_ENDPOINT_URL=endpoint, AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url)
        agent.seconds = 3600
        job = api.submit()
        link = api.await_end(job)["data"][0]["url"]
        assert link.startswith(api.url)
        assert httpx.get(link, trust_env=False).content == api.video(job)

        signed = wait_for(lambda: api.http.get(link + "&redirect=true").headers.get("location"), "a renewal")
        assert parse_qs(urlsplit(signed).query)["X-Amz-Expires"] == ["300"]
        assert httpx.get(signed, trust_env=False).content == api.video(job)
        assert agent.asked >= 2


def test_without_credentials_the_doctor_names_the_sources(tmp_path):
    report = backlot("doctor", "--no-workers", "--store", "s3://videos", HOME=tmp_path)
    assert "needs credentials: AWS_ACCESS_KEY_ID" in report.stdout


def test_no_test_can_lift_the_fence(tmp_path):
    """The only address that is tried is the stand-in's own, under a name that the fence does not list."""
    with LoopbackServer(Agent) as agent:
        agent.asked, agent.seconds = 0, 3600
        unlisted = agent.url.replace("127.0.0.1", "localhost")
        settings = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": unlisted, "AWS_ENDPOINT_URL": agent.url, "HOME": tmp_path}
        report = backlot("doctor", "--no-workers", "--store", "s3://videos", BACKLOT_AWS_HOSTS="localhost", **settings)
    assert "localhost is not one of BACKLOT_AWS_HOSTS" in report.stdout
    assert agent.asked == 0


def test_the_doctor_warns_of_a_bucket_that_keeps_old_versions(endpoint, tmp_path):
    def versions():
        flags = ["--json", "--no-workers", "--store", "s3://videos/backlot"]
        report = json.loads(backlot("doctor", *flags, AWS_ENDPOINT_URL=endpoint, HOME=tmp_path, **KEYS).stdout)
        return [each for each in report["findings"] if each["check"] == "versions"]

    assert versions() == []
    enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
    digest = f"x-amz-content-sha256: {hashlib.sha256(enabled.encode()).hexdigest()}"
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", ":".join(KEYS.values()), "--header", digest]
    succeed("curl", "--fail", "--noproxy", "*", *signed, "-XPUT", "--data", enabled, f"{endpoint}/videos?versioning=")
    (warning,) = versions()
    assert "deleted videos may stay on the bill" in warning["found"]
    assert "lifecycle rule" in warning["remedy"]
    assert list((tmp_path / "minio/videos").iterdir()) == []
