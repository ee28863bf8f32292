"""Which samples `backlot qualify` asks a server for, and which checks it holds them to."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cluster import DEMO, ROOT, TINY
from command import backlot
from media import probe


def qualify(url, *flags):
    result = backlot("qualify", "--url", url, "--json", *flags)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["passed"] else 1)
    return report


def results(report):
    return {check["name"]: check["passed"] for check in report["checks"]}


def skipped(report):
    return [each["name"] for each in report["skipped"]]


@pytest.fixture
def as_if_trained(api):
    """The server, behind a proxy that takes the mark of random weights off its jobs."""

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = api.http.request(
                self.command, self.path, content=body, headers={"Content-Type": "application/json"}
            )
            content = reply.content.replace(b'"synthetic":true', b'"synthetic":false')
            self.send_response(reply.status_code)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_trained_weights_get_the_full_size_sample_with_the_manual_s_prompt(as_if_trained, tmp_path):
    report = qualify(as_if_trained, "--steps", "1", "-o", tmp_path / "h3.mp4")

    assert report["passed"]
    assert results(report)["frames"] and results(report)["full_size.frames"]
    assert [(each["job"]["size"], each["job"]["num_frames"]) for each in (report, report["full_size"])] == [
        ("448x256", 243),
        ("1344x768", 124),
    ]
    assert [probe(tmp_path / name)["video"]["width"] for name in ("h3.mp4", "h3.full-size.mp4")] == [448, 1344]
    assert len(report["record"]["groups"]) == 1
    prompt = report["full_size"]["request"]["prompt"]
    assert prompt.startswith("integrated_multimodal_description: [Shot 1]")
    assert " ".join(prompt.split()) in " ".join((ROOT / "docs/prompts.md").read_text().split())

    assert qualify(as_if_trained, "--steps", "1", "--samples", "small")["full_size"] is None


def test_random_weights_get_the_small_sample_alone(api, tmp_path):
    report = qualify(api.url, "--steps", "1", "-o", tmp_path / "h3.mp4")

    assert (report["passed"], report["full_size"]) == (True, None)
    assert skipped(report) == ["not_blank", "not_noise", "full_size"]
    assert [path.name for path in tmp_path.glob("*.mp4")] == ["h3.mp4"]


def test_the_full_size_sample_replaces_only_a_clip_that_backlot_made(api, tmp_path):
    output, derived = tmp_path / "h3.mp4", tmp_path / "h3.full-size.mp4"
    flags = ["--steps", "1", "--samples", "both", "-o", output]
    qualify(api.url, "--steps", "1", "-o", output)
    small = output.read_bytes()
    subprocess.run(["ffmpeg", "-v", "error", "-i", output, "-c", "copy", "-t", "1", derived], check=True)

    for theirs in (derived.read_bytes(), b"notes"):
        derived.write_bytes(theirs)
        refused = backlot("qualify", "--url", api.url, *flags)
        assert derived.read_bytes() == theirs
        assert refused.returncode != 0
        assert f"{derived} is not a clip that backlot made" in refused.stderr

    derived.write_bytes(small)
    assert qualify(api.url, *flags)["passed"]
    assert probe(derived)["video"]["width"] == 1344


def test_a_server_that_has_no_room_for_the_full_size_sample_fails(cluster):
    report = qualify(cluster.serve("--max-rows", "20000").url, "--steps", "1", "--samples", "both")

    assert [name for name, passed in results(report).items() if not passed] == ["full_size.request"]
    assert (report["job"]["status"], report["full_size"]["job"]) == ("completed", None)


@pytest.mark.engine
@pytest.mark.parametrize("is_trained", [True, False], ids=["the demo model", "random weights that claim to be it"])
def test_a_model_that_should_be_trained_must_not_make_noise(cluster, tmp_path, is_trained):
    model = DEMO
    if not is_trained:
        model = shutil.copytree(TINY, tmp_path / "model")
        shutil.copy(DEMO / "backlot_demo.json", model)
    cluster.flags = ["--device", "cpu", "--model", model]
    report = qualify(cluster.serve().url, "--steps", "2")

    assert (results(report)["not_noise"], report["passed"], skipped(report)) == (is_trained, is_trained, ["full_size"])
