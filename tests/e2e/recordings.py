"""Videos and sounds as people have them, made with FFmpeg."""

import base64
import subprocess

from cluster import ROOT

GOLDEN = ROOT / "tests/fixtures/h3/golden-ref"
SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 1, "seed": 1}
QUARTERS = (
    "color=0xB04030:s=160x90:r={rate}:d={seconds},drawbox=80:0:80:45:0x30A040:fill,"
    "drawbox=0:45:80:45:0x3040B0:fill,drawbox=80:45:80:45:0xA0A0A0:fill,format=rgb24"
)
COLOURS = [(0xB0, 0x40, 0x30), (0x30, 0xA0, 0x40), (0x30, 0x40, 0xB0), (0xA0, 0xA0, 0xA0)]


def ffmpeg(path, *options):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, options), path], check=True, capture_output=True)
    return path


def quarters(seconds=2.5, rate=30):
    return "-f", "lavfi", "-i", QUARTERS.format(seconds=seconds, rate=rate)


def tone(seconds=2.5, rate=44100, channels="0.5*sin(2*PI*440*t)"):
    return "-f", "lavfi", "-i", f"aevalsrc={channels}:s={rate}:d={seconds}"


def data_url(path):
    return "data:;base64," + base64.b64encode(path.read_bytes()).decode()


def upload(api, *paths, field="references", **fields):
    return api.http.post("/v1/videos", data=SMALL | fields, files=[(field, path.read_bytes()) for path in paths])


def accepted(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def refusal(reply):
    assert 400 <= reply.status_code < 500, reply.text
    return reply.json()["error"]
