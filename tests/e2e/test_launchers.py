"""The launchers of ops/deploy on four CPU ranks, and what `backlot qualify` records of a server."""

import json
import re
import shutil

import pytest
from cluster import BIN, ROOT, TINY
from command import backlot, run


def qualify_launcher(*words, **environment):
    return run(ROOT / "ops/deploy/backlot-qualify-launcher", *words, BACKLOT=BIN / "backlot", **environment)


def failures(report):
    return {check["name"]: check["found"] for check in report["checks"] if not check["passed"]}


@pytest.mark.engine
def test_h3_qualifies_on_four_cpu_ranks(tmp_path):
    record = tmp_path / "record.json"
    result = qualify_launcher("h3", "--model", TINY, "--device", "cpu", "--", "--steps", "1", "--record", record)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^Ran on \S+: 4 CPU rank", result.stdout, re.MULTILINE)

    report = json.loads(record.read_text())
    assert (report["passed"], report["request"]["size"], report["job"]["num_frames"]) == (True, "448x256", 243)
    assert "crf=18" in report["record"]["encoder"]
    (group,) = report["record"]["groups"]
    assert (group["profile"], len({rank["pid"] for rank in group["ranks"]})) == ("h3", 4)
    setup = group["setup"]
    assert (setup["model"], setup["precision"], setup["libtorch"][:4]) == (str(TINY), "float32", "2.11")
    assert f"({setup['revision']})" in backlot("--version").stdout
    assert re.fullmatch(r"[\d.]+ GB/s", setup["exchange_rate"])
    assert setup["ffmpeg"] == report["record"]["checker"]["ffmpeg"]


@pytest.mark.engine
def test_a_launcher_that_cannot_serve_says_why(tmp_path):
    result = qualify_launcher("h3", HF_HUB_CACHE=tmp_path)
    assert result.returncode == 1
    assert re.search(r"ops/pull-model MiniMaxAI/MiniMax-H3 --revision [0-9a-f]{40}", result.stderr)

    model = shutil.copytree(TINY, tmp_path / "model")
    next((model / "vae").glob("*00002-of*")).unlink()
    result = qualify_launcher("h3", "--model", model, "--device", "cpu", TMPDIR=tmp_path)
    assert (result.returncode, "00002-of" in result.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == [model]


def test_other_hardware_fails_and_so_does_hardware_that_cannot_be_seen(cluster):
    api = cluster.serve("--api-key", "client", "--admin-key", "operator")

    def report(*flags):
        result = backlot("qualify", "--url", api.url, "--steps", "1", "--json", "--expect-gpus", "4xB200", *flags)
        assert result.returncode == 1
        return json.loads(result.stdout)

    assert failures(report("--admin-key", "operator")) == {"gpus": "1 CPU rank(s)"}
    blind = report("--api-key", "client")
    assert failures(blind) == {"gpus": "unknown"}
    assert "--admin-key" in blind["record"]["incomplete"]
