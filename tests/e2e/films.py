"""What the tests of takes, sequences, batches and formats share."""

import array
import subprocess

import httpx
from recordings import accepted

SHARED = {"size": "64x64", "num_inference_steps": 2}
ADMIN_KEY = "an-admin-key-of-some-length"


def post(api, path, **fields):
    return api.http.post(path, json=fields)


def sequence(api, *shots, **fields):
    return accepted(post(api, "/v1/sequences", shots=shots, **SHARED | fields))


def content(api, job, variant):
    return api.http.get(f"/v1/videos/{job}/content", params={"variant": variant}).raise_for_status().content


def shot_ids(video):
    return [shot["video_id"] for shot in video["shots"]]


def tenant(api, name, **limits):
    """A client with a key of its own, on a server that has ADMIN_KEY."""
    key = api.http.post("/admin/api/keys", json={"tenant": name} | limits).raise_for_status().json()["key"]
    return httpx.Client(base_url=api.url, headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60)


def serve_with_keys(cluster, *flags):
    api = cluster.serve("--admin-key", ADMIN_KEY, *flags)
    api.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
    return api


def left_channel(path):
    raw = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, "-f", "f32le", "-"])
    return array.array("f", raw)[::2]


def distance(a, b):
    """The mean difference of two pictures' bytes."""
    return sum(abs(x - y) for x, y in zip(a, b, strict=True)) / len(a)
