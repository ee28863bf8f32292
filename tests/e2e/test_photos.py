"""Photos as cameras and phones save them, through a running server."""

import subprocess
import time
from pathlib import Path

import pytest
from image_host import IMAGES

PHOTOS = Path(__file__).parents[1] / "fixtures/photos"


def post(api, photo):
    request = {"prompt": "a card", "size": "96x64", "num_inference_steps": 2}
    return api.http.post("/v1/videos", data=request, files={"first_frame": photo.read_bytes()})


def patches(cluster, reply):
    """The colours at the centres of the keyframe's quarters."""
    pixels = (cluster.objects / f"jobs/{reply.raise_for_status().json()['id']}/keyframe-first.rgb").read_bytes()
    return [value for y in (16, 48) for x in (24, 72) for value in pixels[3 * (96 * y + x) :][:3]]


def peak_bytes(api):
    with open(f"/proc/{api.process.pid}/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def test_the_model_is_given_each_format_upright_and_in_srgb(cluster):
    api = cluster.serve("--no-workers")
    card = [230, 30, 30, 30, 200, 60, 250, 160, 20, 90, 90, 90]
    for name in ("p3.jpg", "phone.heic", "p3-alpha.avif", "prophoto-16-tiled.tif", "animated.gif", "p3.bmp"):
        assert patches(cluster, post(api, PHOTOS / name)) == pytest.approx(card, abs=4), name


@pytest.mark.parametrize(("width", "height", "suffix"), [(8160, 6144, "jpg"), (8688, 5792, "tiff")])
def test_fifty_megapixels_take_the_server_little_more_than_their_own_size(cluster, tmp_path, width, height, suffix):
    photo = tmp_path / f"photo.{suffix}"
    source = ["-f", "rawvideo", "-pixel_format", "gray", "-video_size", f"{width}x{height}", "-i", "-"]
    subprocess.run(["ffmpeg", "-v", "error", *source, photo], input=bytes([90]) * (width * height), check=True)
    api = cluster.serve("--no-workers")
    before = peak_bytes(api)
    assert patches(cluster, post(api, photo)) == pytest.approx([90] * 12, abs=2)
    assert peak_bytes(api) - before < 1.5 * 3 * 50e6


def test_a_photo_that_cannot_be_used_is_refused_quickly_with_the_reason(cluster, tmp_path):
    api = cluster.serve("--no-workers")
    short = tmp_path / "short.heic"
    short.write_bytes((PHOTOS / "p3.heic").read_bytes()[:-50])
    reasons = {short: "cut short", PHOTOS / "refused/hlg.heic": "HLG", IMAGES / "too-many-pixels.png": "67 megapixels"}
    for photo, reason in reasons.items():
        start = time.monotonic()
        reply = post(api, photo)
        assert time.monotonic() - start < 5
        error = reply.json()["error"]
        assert (reply.status_code, error["code"], error["param"]) == (400, "invalid_image", "first_frame")
        assert reason in error["message"]
    assert api.get("/v1/videos")["data"] == []
