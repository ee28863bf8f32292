"""`backlot videos`, with a tenant's key."""

import contextlib
import http.server
import json
import signal
import subprocess
import threading

import pytest
from cluster import BIN, clean_environment
from command import run


def videos(url, *words, status=0, cwd=None, **environment):
    result = run(BIN / "backlot", "videos", *words, cwd=cwd, BACKLOT_URL=url, **environment)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.mark.sanitized
def test_a_tenant_lists_looks_at_and_cancels_its_own(cluster):
    api = cluster.serve("--no-workers", "--admin-key", "the-operator-s-key")
    api.http.headers["Authorization"] = "Bearer the-operator-s-key"
    foreign = api.submit("a red secret")
    key = api.http.post("/admin/api/keys", json={"tenant": "acme"}).json()["key"]
    api.http.headers["Authorization"] = f"Bearer {key}"
    hostile = api.submit("red \x1b[2J\u202e\nfox", metadata={"a&b": "c=d \x9b"})
    for _ in range(7):
        api.submit("a red ball", n=16)

    def as_acme(*words, **settings):  # A host's BACKLOT_MODEL is its checkpoint, and no filter.
        return videos(api.url, *words, BACKLOT_API_KEY=key, BACKLOT_MODEL="/models/h3", **settings)

    everything = json.loads(as_acme("list", "--json").stdout)
    ids = [video["id"] for video in everything["data"]]
    assert (len(set(ids)), ids[-1], everything["has_more"]) == (113, hostile, False)
    some = json.loads(as_acme("list", "--json", "--limit", 101, "--order", "asc", "--model", "h3").stdout)
    assert ([video["id"] for video in some["data"]], some["has_more"]) == (ids[::-1][:101], True)
    assert json.loads(as_acme("list", "--json", "--created-before", "2020-01-01").stdout)["data"] == []
    filters = ["--search", "RED", "--metadata", "a&b=c=d \x9b", "--status", "queued", "--created-after", "2020-01-01"]
    heading, row = as_acme("list", *filters).stdout.splitlines()
    assert (heading.split()[0], row.split()[0], row.isprintable()) == ("ID", hostile, True)
    shown = as_acme("get", hostile).stdout
    assert "metadata.a&b" in shown
    assert shown.replace("\n", "").isprintable()

    result = as_acme("cancel", ids[0], foreign, ids[1], status=1)
    assert result.stdout == f"{ids[0]} is cancelled\n{ids[1]} is cancelled\n"
    assert f"There is no video {foreign}" in result.stderr
    lines = as_acme("get", "--json", *ids[:3]).stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["failed", "failed", "queued"]

    assert "--api-key" in videos(api.url, "list", status=1).stderr
    assert "created_after must be" in as_acme("list", "--created-after", "today", status=1).stderr
    assert "--status is for list" in as_acme("cancel", ids[2], "--status", "failed", status=1).stderr
    assert "is not a video's id" in as_acme("get", "../models", status=1).stderr
    assert "KEY=VALUE" in as_acme("list", "--metadata", "scene=", status=1).stderr


@pytest.mark.sanitized
def test_downloads_wait_and_replace_nothing_unasked(cluster, tmp_path):
    api, here = cluster.serve("--no-workers"), tmp_path / "here"
    here.mkdir()
    first, second, failed = api.submit(formats=["wav"]), api.submit(seed=2), api.submit()
    api.http.post(f"/v1/videos/{failed}/cancel").raise_for_status()

    def download(*words, status=0):
        return videos(api.url, "download", *words, status=status, cwd=here)

    assert "pass --wait" in download(first, status=1).stderr
    command = [BIN / "backlot", "videos", "download", first, "--wait", "--url", api.url]
    with subprocess.Popen(command, cwd=here, env=clean_environment(), stderr=subprocess.PIPE) as waiting:
        waiting.stderr.readline()
        waiting.send_signal(signal.SIGINT)
    assert (waiting.returncode, api.job(first)["status"], list(here.iterdir())) == (130, "queued", [])

    cluster.worker()
    result = download(first, failed, second, "--wait", "-o", "new/", status=1)
    assert result.stdout.split() == [f"new/{first}.mp4", f"new/{second}.mp4"]
    assert f"{failed} failed: " in result.stderr
    assert [(here / name).read_bytes() for name in result.stdout.split()] == [api.video(first), api.video(second)]
    assert download(first, "--variant", "wav").stdout == f"{first}.wav\n"
    assert download(first, "--variant", "last_frame").stdout == f"{first}.last_frame.png\n"
    assert "variant must be one of" in download(second, "--variant", "wav", status=1).stderr
    assert "need a folder" in download(first, second, "-o", "clip.mp4", status=1).stderr

    download(first, "-o", "clip.mp4")
    download(first, "-o", "clip.mp4")
    assert "--overwrite" in download(second, "-o", "clip.mp4", status=1).stderr
    assert (here / "clip.mp4").read_bytes() == api.video(first)
    download(second, "-o", "clip.mp4", "--overwrite")
    assert (here / "clip.mp4").read_bytes() == api.video(second)
    assert list(here.glob("**/.*")) == []


@contextlib.contextmanager
def damaging_proxy(api):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            reply = api.http.get(self.path)
            self.send_response(reply.status_code)
            self.send_header("ETag", reply.headers.get("ETag", ""))
            self.end_headers()
            self.wfile.write(reply.content[:-1] if self.path.endswith("/content") else reply.content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_a_damaged_download_leaves_no_file(api, tmp_path):
    job = api.await_end(api.submit())["id"]
    with damaging_proxy(api) as url:
        assert "arrived damaged" in videos(url, "download", job, "-o", f"{tmp_path}/new/", status=1).stderr
    assert list((tmp_path / "new").iterdir()) == []
