"""An object store that fails, or holds what it should not."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest
from cluster import wait_for
from image_host import IMAGES
from loopback import LoopbackServer

pytestmark = pytest.mark.short_leases


def test_a_store_that_refuses_pauses_dispatch_and_costs_no_attempts(cluster):
    api = cluster.serve("--no-workers")
    cluster.worker()
    api.await_ready()
    wait_for((cluster.objects / "owner").exists, "the janitor's mark")
    shutil.rmtree(cluster.objects)
    cluster.objects.touch()

    jobs = [api.submit("chunk_ms=100") for _ in range(4)]

    (group,) = wait_for(lambda: api.groups("failed"), "the pause")
    assert "object store" in group["detail"]
    assert str(cluster.objects) in api.http.get("/readyz").json()["detail"]
    api.await_job(jobs[0], lambda job: job["stage"] == "finalizing")
    assert [api.job(job)["attempts"] for job in jobs[2:]] == [0, 0]

    cluster.objects.unlink()

    assert [api.await_end(job)["attempts"] for job in jobs] == [1] * 4
    cluster.await_rest()


def test_a_job_that_only_its_own_objects_fail_is_not_handed_back_for_ever(cluster):
    api = cluster.serve("--no-workers")
    fields = {"prompt": "a", "size": "64x64", "num_inference_steps": "2"}
    job = api.http.post("/v1/videos", data=fields, files={"image": (IMAGES / "wide.png").read_bytes()}).json()["id"]
    keyframe = cluster.objects / "jobs" / job / "keyframe-first.rgb"
    keyframe.unlink()
    keyframe.mkdir()  # Nobody can read it, not even root.

    cluster.worker()

    failed = api.await_end(job, 90)
    assert (failed["error"]["code"], failed["attempts"]) == ("store_unavailable", 5)
    assert api.video(api.submit())


def test_a_store_that_hangs_holds_up_no_other_route(cluster):
    api = cluster.serve()
    job = api.await_end(api.submit())["id"]
    (video,) = cluster.stored("**/*.mp4")
    video.unlink()
    os.mkfifo(video)  # Opening it waits for a writer.
    with ThreadPoolExecutor(20) as downloaders:
        for _ in range(20):
            downloaders.submit(api.http.get, f"/v1/videos/{job}/content")
        time.sleep(1)
        try:
            assert api.await_end(api.submit())["status"] == "completed"
        finally:
            writer = os.open(video, os.O_RDWR)
    os.close(writer)


class StuckOnWrites(BaseHTTPRequestHandler):
    """An S3 that reads from a folder, and never answers an upload."""

    def do_GET(self):
        content = (self.server.folder / self.path.removeprefix("/videos/")).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_PUT(self):
        self.server.released.wait()


def test_a_write_that_hangs_hands_the_job_back(cluster):
    api = cluster.serve("--no-workers")
    with LoopbackServer(StuckOnWrites) as store:
        store.folder = cluster.objects
        aws = {"AWS_ENDPOINT_URL": store.url, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "no_proxy": "*"}
        stuck = cluster.worker("--store", "s3://videos", "--stall-seconds", "2", **aws)
        job = api.submit()
        (event,) = wait_for(lambda: api.history(job, "handed_back"), "the job to be handed back")
        assert event["error"]["code"] == "store_stalled"
        stuck.kill()
