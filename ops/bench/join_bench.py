"""Times the joining of sequences and the making of formats, and reads the server's peak memory.

The null backend plays a real clip, so that the encoders have a real picture to work on.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

from cluster import Api, Cluster, Json

PATIENCE_SECONDS = 3600


def await_video(api: Api, job: str) -> Json:
    video = api.await_end(job, PATIENCE_SECONDS)
    if video["error"]:
        raise RuntimeError(video["shots"][0]["error"] or video["error"])
    return video


def finish(cluster: Cluster, api: Api, **sequence: object) -> Json:
    """In a fresh process, whose peak is then this job's."""
    api.terminate()
    api.start()
    job = api.http.post("/v1/sequences", json=sequence, timeout=PATIENCE_SECONDS).raise_for_status().json()["id"]
    video = await_video(api, job)
    began, ended = (api.history(job, event)[-1]["at"] for event in ("claimed", "succeeded"))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{api.process.pid}/status").read_text())[0]
    name = "{name}.{extension}".format(**video["formats"][0]) if "formats" in video else "video.mp4"
    size = megabytes(cluster, job, name)
    api.http.delete(f"/v1/videos/{job}")
    return {
        "video_seconds": float(video["seconds"]),
        "seconds": round((ended - began) / 1000, 1),
        "peak_mib": round(int(peak) / 1024),
        "file_mb": size,
    }


def megabytes(cluster: Cluster, job: str, name: str) -> float:
    return round(cluster.stored(f"jobs/{job}/*-{name}")[0].stat().st_size / 1e6, 1)


def measure(cluster: Cluster, options: argparse.Namespace) -> Json:
    api = cluster.serve("--no-workers")
    cluster.worker()
    request = {"size": options.size, "num_inference_steps": 1, "shots": [{"prompt": "a", "seconds": options.seconds}]}
    first = api.http.post("/v1/sequences", json=request).raise_for_status().json()
    await_video(api, first["id"])
    shot = first["shots"][0]["video_id"]
    report: Json = {"shot_mb": {name: megabytes(cluster, shot, name) for name in ("video.mp4", "master.mkv")}}
    for count in options.shots:
        report[f"{count} shots"] = finish(cluster, api, shots=[{"video": shot}] * count)
    for name in options.formats:
        report[name] = finish(cluster, api, shots=[{"video": shot}], formats=[name])
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--size", default="1344x768")
    parser.add_argument("--seconds", type=float, default=10, help="of each shot")
    parser.add_argument("--shots", type=int, nargs="*", default=[3, 60])
    parser.add_argument("--formats", nargs="*", default=["prores", "h265", "webm", "mp4-1920x1080"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="backlot-join-") as temporary:
        frames = Path(temporary) / "clip.yuv"
        raw = ["-s", options.size, "-pix_fmt", "yuv420p", frames]
        subprocess.run(["ffmpeg", "-v", "error", "-i", options.clip, *raw], check=True)
        cluster = Cluster(Path(temporary), ["--backend", "null", "--model", frames], lease=30)
        try:
            print(json.dumps(measure(cluster, options), indent=1))
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
