"""Images, variants and the other stacks' routes, on the null backend."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from cluster import ROOT, wait_for
from image_host import IMAGES, ImageHost
from media import probe, save

SMALL = {"prompt": "a red ball", "size": "64x64", "num_inference_steps": 3, "seed": 1}


@pytest.fixture
def host():
    with ImageHost() as host:
        yield host


def sdk(api):
    return openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused", max_retries=0)


def stored(cluster):
    return sorted(str(path.relative_to(cluster.objects)) for path in cluster.stored("**/*.rgb"))


def test_the_sdk_s_upload_is_stored_upright_at_the_size_of_the_canvas(cluster):
    videos = sdk(cluster.serve("--no-workers")).videos
    video = videos.create(prompt="It moves.", input_reference=(IMAGES / "exif-rotated.jpg").read_bytes())
    assert (video.task, video.size, video.warnings) == ("fl2va", "768x1344", [])
    pixels = (cluster.objects / f"jobs/{video.id}/keyframe-first.rgb").read_bytes()
    assert len(pixels) == 768 * 1344 * 3
    assert [value > 128 for value in pixels[:3]] == [True, False, False]  # Red.
    assert [value > 128 for value in pixels[-3:]] == [True, True, False]  # Yellow.

    with pytest.raises(openai.BadRequestError, match="HEIC") as refusal:
        videos.create(prompt="It moves.", input_reference=("photo.jpg", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"))
    assert (refusal.value.code, refusal.value.param) == ("invalid_image", "input_reference")
    videos.delete(video.id)
    assert stored(cluster) == []


def test_a_picture_under_another_name_is_used_or_refused(cluster):
    api = cluster.serve("--no-workers")

    def upload(name, **fields):
        return api.http.post("/v1/videos", data=SMALL | fields, files={name: (IMAGES / "square.webp").read_bytes()})

    for name in ("images", "image_urls", "file", "reference_images", "reference_image_files", "source_audio", "x"):
        reply = upload(name)
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, name)
    assert stored(cluster) == []

    ends = {"first_frame_image": "first", "start_image": "first", "input_image": "first", "end_image_url": "last"}
    expected = [f"jobs/{upload(name).json()['id']}/keyframe-{end}.rgb" for name, end in ends.items()]
    job = upload("input_reference", extra_params='{"frame_index": -1}').json()["id"]
    assert stored(cluster) == [*expected, f"jobs/{job}/keyframe-last.rgb"]


def test_the_request_of_sglang_s_comfyui_node_gets_its_target(cluster):
    unasked = {"size": "720x1280", "seconds": 5, "generator_device": "cuda"}
    target = {"short_edge": 416, "aspect_ratio": "16:9", "duration_seconds": 5.0}
    request = {"prompt": "A fox.", "task": "t2va", "conditions": [], "target": target} | unasked
    assert cluster.serve("--no-workers").http.post("/v1/videos", json=request).json()["size"] == "736x416"


def test_a_seed_has_64_bits_all_the_way(api):
    largest = 2**64 - 1
    jobs = [api.http.post("/v1/videos", data=SMALL | {"seed": largest}).json()["id"], api.submit(seed=largest - 1)]
    assert [api.await_end(job)["seed"] for job in jobs] == [largest, largest - 1]
    assert [job["seed"] for job in api.get("/v1/videos?order=asc")["data"]] == [largest, largest - 1]
    assert api.video(jobs[0]) != api.video(jobs[1])


def test_a_repeat_or_a_refusal_leaves_no_keyframes(cluster, host):
    api = cluster.serve("--no-workers", "--max-queued", "1", "--allow-private-urls")

    def post(key, **request):
        return api.http.post("/v1/videos", headers={"Idempotency-Key": key}, **request)

    job = post("a", data=SMALL, files={"last_frame": (IMAGES / "square.webp").read_bytes()}).json()["id"]
    assert post("a", json=SMALL | {"last_frame": f"{host.url}/square.webp"}).json()["id"] == job
    assert post("a", json=SMALL | {"last_frame": f"{host.url}/alpha.png"}).status_code == 422
    assert post("b", json=SMALL | {"last_frame": f"{host.url}/alpha.png"}).status_code == 429
    assert stored(cluster) == [f"jobs/{job}/keyframe-last.rgb"]


def test_the_example_of_a_key_that_is_sent_twice_and_then_reused(cluster):
    api = cluster.serve("--no-workers")
    examples = {case["id"]: case for case in json.loads((ROOT / "tests/fixtures/requests/awkward.json").read_text())}
    for example in (examples["retry-same-key"], examples["reused-key"]):
        request = example["request"]
        for _ in range(request.get("times", 1)):
            parts = [(name, (None, value)) for name, value in request["form"]]
            reply = api.http.post(request["path"], files=parts, headers=request["headers"])
            assert reply.status_code == example["expect"]["status"]
    assert {"status": 422} | {name: reply.json()["error"][name] for name in ("code", "param")} == example["expect"]
    assert len(api.get("/v1/videos")["data"]) == examples["retry-same-key"]["expect"]["jobs_created"]


@pytest.mark.parametrize("field", ["first_frame", "webhook_url"])
def test_a_private_url_is_refused_unless_the_operator_allows_it(cluster, host, field):
    api = cluster.serve("--no-workers")
    error = api.http.post("/v1/videos", json=SMALL | {field: f"{host.url}/wide.png"}).json()["error"]
    assert (error["code"], error["param"]) == ("url_not_allowed", field)
    assert "--allow-private-urls" in error["message"]
    assert (host.paths, api.get("/v1/videos")["data"]) == ([], [])


def test_a_slow_image_host_delays_only_downloads(cluster, host):
    api = cluster.serve("--no-workers", "--allow-private-urls")
    with ThreadPoolExecutor(40) as clients:
        waiting = [clients.submit(api.submit, image=f"{host.url}/square.webp?slow") for _ in range(40)]
        try:
            wait_for(lambda: len(host.paths) >= 16, "downloads to start")
            api.submit(webhook_url=f"{host.url}/hook")
            upload = api.http.post("/v1/videos", data=SMALL, files={"image": (IMAGES / "square.webp").read_bytes()})
            assert api.job(upload.json()["id"])["task"] == "fl2va"
            assert not any(client.done() for client in waiting)
        finally:
            host.released.set()
    assert len({client.result() for client in waiting}) == 40


def test_a_download_does_not_hold_up_a_shutdown(cluster, host):
    api = cluster.serve("--no-workers", "--allow-private-urls")
    with ThreadPoolExecutor() as clients:
        reply = clients.submit(api.http.post, "/v1/videos", json=SMALL | {"image": f"{host.url}/wide.png?slow"})
        wait_for(lambda: host.paths, "the download to start")
        assert api.terminate() == 0
    assert (reply.result().status_code, reply.result().json()["error"]["code"]) == (503, "stopped")


def test_a_blocking_caller_with_a_webhook_may_leave(cluster, host):
    api = cluster.serve("--no-workers", "--allow-private-urls")
    for request in (SMALL | {"webhook_url": f"{host.url}/hook"}, SMALL):
        with api.http.stream("POST", "/v1/videos", json=request | {"stream": True}) as reply:
            assert reply.status_code == 200
    without, with_webhook = (job["id"] for job in api.get("/v1/videos")["data"])
    assert api.await_end(without)["error"]["code"] == "cancelled"
    assert api.job(with_webhook)["status"] == "queued"


def test_the_sdk_downloads_each_variant(api, tmp_path):
    job = api.submit(size="640x320")
    video = api.video(job)
    for variant, codec, size in [("thumbnail", "webp", (640, 320)), ("spritesheet", "mjpeg", (1280, 640))]:
        content = sdk(api).videos.download_content(job, variant=variant)
        assert content.response.headers["content-type"] == "image/" + codec.removeprefix("m")
        picture = probe(save(tmp_path, content.read()))["video"]
        assert (picture["codec_name"], picture["width"], picture["height"]) == (codec, *size)
    assert api.http.get(f"/v1/videos/{job}/content?variant=gif").json()["error"]["param"] == "variant"
    assert api.http.get(f"/v1/videos/{job}/content?redirect=true").content == video  # A folder has no URL to offer.


def test_a_link_opens_a_small_poster_that_a_browser_may_keep(cluster, tmp_path):
    api = cluster.serve("--api-key", "secret")
    api.http.headers["Authorization"] = "Bearer secret"
    link = api.await_end(api.submit(size="640x320"))["data"][0]["url"] + "&variant=poster"
    del api.http.headers["Authorization"]
    reply = api.http.get(link)
    assert (reply.headers["content-type"], reply.headers["cache-control"]) == ("image/webp", "private, max-age=86400")
    picture = probe(save(tmp_path, reply.content))["video"]
    assert (picture["width"], picture["height"]) == (480, 240)
    assert api.http.get(link, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    assert api.http.get(link.replace("token=", "token=1")).status_code == 401


def test_many_large_images_at_once_are_decoded_a_few_at_a_time(cluster, tmp_path):
    large = tmp_path / "large.png"
    source = ["-f", "rawvideo", "-pixel_format", "gray", "-video_size", "5760x5760", "-i", "-"]
    subprocess.run(["ffmpeg", "-v", "error", *source, large], input=bytes(5760 * 5760), check=True)
    api = cluster.serve("--no-workers")

    def peak_bytes():
        with open(f"/proc/{api.process.pid}/status") as status:
            return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    def upload(_):
        return api.http.post("/v1/videos", data=SMALL, files={"image": large.read_bytes()}).status_code

    before = peak_bytes()
    with ThreadPoolExecutor(8) as clients:
        assert set(clients.map(upload, range(8))) == {200}
    assert peak_bytes() - before < 3 * (5760 * 5760 * 3)
