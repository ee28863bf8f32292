"""A full disk, and too few file descriptors."""

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import pytest
import redis
from cluster import BIN, Api, RedisServer, files_in, free_port, wait_for
from command import run
from image_host import IMAGES
from small_disk import SmallDisk

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
KEY = {"Authorization": "Bearer secret"}


@pytest.fixture
def disk(tmp_path):
    disk = SmallDisk(tmp_path / "disk", 340)  # Room for the reserve, and for what a group wants free.
    yield disk
    disk.close()


@pytest.fixture
def host(disk, tmp_path):
    """One host with everything on the small disk, as a client with a key sees it."""
    flags = ["--backend", "null", "--port", free_port(), "--api-key", "secret", "--data-dir", disk.path / "data"]
    host = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")
    host.http.headers.update(KEY)
    yield host
    assert host.terminate() == 0, host.log


def await_refusals(disk, host):
    """Returns a client of the private Redis."""
    folder = os.open(disk.path / "data/redis", os.O_PATH)  # The socket's own path is too long.
    client = redis.Redis(unix_socket_path=f"/proc/self/fd/{folder}/redis.sock", protocol=2, retry=None)
    wait_for(lambda: client.config_get("maxmemory") == {"maxmemory": "1"}, "Redis to be told")
    os.close(folder)
    wait_for(lambda: "disk_full" in host.http.post("/v1/videos", json=SMALL).text, "the routes to be told")
    return client


def assert_names_the_disk(reply):
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "disk_full")
    assert "/" not in reply.json()["error"]["message"]


def assert_recovers(disk, host):
    disk.free()
    wait_for(lambda: host.http.get("/readyz").is_success, "the server to be ready")
    assert host.video(host.submit())


def test_a_host_whose_disk_is_full_refuses_work_and_goes_on_serving_and_deleting(disk, host):
    kept, first, second = (host.await_end(host.submit())["id"] for _ in range(3))
    video = host.video(kept)

    def assert_deletes(job):
        await_refusals(disk, host)
        assert_names_the_disk(host.http.post("/v1/videos", json=SMALL))
        assert_names_the_disk(host.http.get("/readyz"))
        assert host.video(kept) == video
        assert host.http.delete(f"/v1/videos/{job}").is_success
        wait_for(lambda: not files_in(disk.path, f"data/objects/jobs/{job}/*"), "the video to go")
        assert "starting it again" not in host.log

    disk.fill()
    host.await_log("the disk of .* is full")
    assert_deletes(first)

    disk.fill()
    assert host.terminate() == 0
    host.start()
    host.http.headers.update(KEY)
    assert_deletes(second)
    assert_recovers(disk, host)


def test_a_private_redis_that_has_used_up_its_reserve_waits_for_room(disk, host):
    job = host.await_end(host.submit())["id"]
    (disk.path / "data/redis/backlot-spare").write_bytes(b"")
    disk.fill()
    client = await_refusals(disk, host)
    client.config_set("maxmemory", 0)
    with contextlib.suppress(redis.ConnectionError):
        for _ in range(200):
            client.set("ballast", bytes(256 << 10))

    host.await_log("starting it again once its disk has room")
    assert_names_the_disk(host.http.get(f"/v1/videos/{job}"))
    assert host.http.get("/healthz").is_success
    assert_recovers(disk, host)
    assert host.video(job)


def test_a_private_redis_that_keeps_dying_is_started_ever_more_slowly(tmp_path):
    flags = ["--backend", "null", "--port", "0", "--data-dir", tmp_path / "data"]
    host = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")

    def server():
        names = {}
        for pid in host.children():
            with contextlib.suppress(OSError):
                names[Path(f"/proc/{pid}/comm").read_text()] = pid
        return names.get("redis-server\n")

    try:
        began, dead = time.monotonic(), None
        for _ in range(5):
            dead = wait_for(lambda dead=dead: (pid := server()) != dead and pid, "another redis-server")
            os.kill(dead, signal.SIGKILL)
        assert time.monotonic() - began > 0.25 + 0.5 + 1  # A busy machine only adds to it.
        wait_for(lambda: host.http.get("/readyz").is_success, "the server to be ready")
    finally:
        assert host.terminate() == 0


def test_another_redis_that_cannot_write_its_log_is_named_and_waited_for(disk, cluster):
    server = RedisServer(disk.path / "redis", "--appendfsync", "everysec")  # With `always` it would exit.
    try:
        api = cluster.serve("--redis", server.url, "--allow-lossy-redis", "--api-key", "secret")
        api.http.headers.update(KEY)
        job = api.await_end(api.submit())["id"]
        disk.fill()
        server.client.set("ballast", bytes(8192))
        wait_for(lambda: api.http.get("/readyz").status_code == 503, "the server to know")

        assert_names_the_disk(api.http.get("/readyz"))
        assert_names_the_disk(api.http.post("/v1/videos", json=SMALL))
        assert api.video(job)
        assert_recovers(disk, api)
        assert api.terminate() == 0
    finally:
        server.kill()


def test_a_full_store_pauses_its_groups_and_refuses_uploads(disk, cluster):
    cluster.store = f"file://{disk.path}/objects"
    api = cluster.serve("--api-key", "secret")
    api.http.headers.update(KEY)
    assert api.video(api.submit())
    disk.fill()

    assert_names_the_disk(api.http.post("/v1/assets", files={"file": (IMAGES / "wide.png").read_bytes()}))
    job = api.submit()
    wait_for(lambda: api.http.get("/readyz").status_code == 503, "the group to pause")
    assert_names_the_disk(api.http.get("/readyz"))
    assert "No space left on device" in api.log

    disk.free()
    assert api.video(job)


def test_a_worker_that_has_no_room_to_start_waits_for_some(disk, cluster):
    cluster.store = f"file://{disk.path}/objects"
    disk.fill()
    worker = cluster.worker()
    worker.await_log("waiting for room on a disk.*No space left on device")
    disk.free()
    api = cluster.serve("--no-workers")
    assert api.video(api.submit())


def test_a_full_scratch_folder_and_tmpdir_are_named(disk, cluster):
    api = cluster.serve("--data-dir", disk.path / "data", "--api-key", "secret", TMPDIR=str(disk.path))
    api.http.headers.update(KEY)
    wait_for(lambda: api.http.get("/readyz").is_success, "the server to be ready")
    disk.fill()

    refused = api.http.post("/v1/assets", files={"file": bytes(1 << 20)})
    assert_names_the_disk(refused)
    assert "TMPDIR" in refused.text
    wait_for(lambda: api.http.get("/readyz").status_code == 503, "the group to stand down")
    assert_names_the_disk(api.http.get("/readyz"))
    assert_recovers(disk, api)


def test_idle_connections_beyond_the_descriptor_limit_end_nothing(tmp_path):
    flags = ["--backend", "null", "--port", "0", "--data-dir", tmp_path / "data"]
    api = Api(["prlimit", "--nofile=600", BIN / "backlot", "serve", *flags], tmp_path / "log")
    try:
        assert "may open 600 files" in api.log
        api.await_ready()
        children = set(api.children())
        address = ("127.0.0.1", api.http.base_url.port)
        with contextlib.ExitStack() as crowd:
            for _ in range(700):
                crowd.enter_context(socket.create_connection(address))
            api.http.headers["Connection"] = "close"
            job = api.await_end(api.submit())
        assert (job["status"], job["attempts"]) == ("completed", 1)
        assert set(api.children()) == children
    finally:
        assert api.terminate() == 0


@pytest.mark.parametrize("role", ["serve", "worker"])
def test_too_few_descriptors_to_work_with_are_refused_at_the_start(cluster, role):
    result = run("prlimit", "--nofile=100", *cluster.command(role, []), timeout=60)
    assert result.returncode == 1
    assert "may open 100 files, and needs at least" in result.stderr
