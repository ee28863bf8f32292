"""The units, the Dockerfile, the Compose file and the manifests, by their linters. No container is run."""

import json
import re
import shutil
import sys
from pathlib import Path

from cluster import ROOT
from command import backlot, run, succeed, tool
from manifests import manifests, named

DEPLOY = ROOT / "ops/deploy"
VENV = Path(sys.executable).parent


def assert_backlot_takes(command, variables):
    """A variable that names no flag would be ignored in silence."""
    assert command[0] == "backlot"
    usage = backlot("serve", "--help").stdout
    for name in filter(lambda name: name.startswith("BACKLOT_"), variables):
        assert f" --{name.removeprefix('BACKLOT_').lower().replace('_', '-')} " in usage
    # Flags are read before this one is refused.
    refusal = backlot(*command[1:], "--no-such-flag", **variables).stderr
    assert "argument was not expected: --no-such-flag" in refusal


def test_the_units(tmp_path):
    units = shutil.copytree(DEPLOY / "systemd", tmp_path / "units")
    for unit in units.glob("*.service"):
        words = re.search(r"ExecStart=(.*)", unit.read_text())[1].split()
        if words[0] == "backlot":
            assert_backlot_takes(words, {})
        else:
            assert (DEPLOY / words[0]).exists()
        unit.write_text(unit.read_text().replace(f"ExecStart={words[0]}", "ExecStart=true"))  # It is not installed.
    result = run(tool("systemd-analyze"), "verify", *units.glob("*.service"))
    assert (result.returncode, "backlot" in result.stderr) == (0, False), result.stderr


def test_the_dockerfile():
    succeed(VENV / "hadolint", DEPLOY / "Dockerfile")


def test_the_compose_file():
    command = [tool("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(succeed(*command, BACKLOT_ADMIN_KEY="made-up-key"))["services"]
    for name in ("api", "worker"):
        assert_backlot_takes(services[name]["command"], services[name]["environment"])
        mounts = {each["target"]: each["source"] for each in services[name]["volumes"]}
        assert mounts[services[name]["environment"]["BACKLOT_STORE"].removeprefix("file://")] == "videos"
    assert "BACKLOT_ADMIN_KEY" in run(*command, BACKLOT_ADMIN_KEY="").stderr


def test_the_manifests():
    objects = manifests()
    (settings,) = (each["data"] for each in objects if "BACKLOT_STORE" in each.get("data", {}))
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    assert len(pods) == 2
    for pod in pods:
        assert_backlot_takes(pod["containers"][0]["command"], settings)
        assert pod["terminationGracePeriodSeconds"] > int(settings["BACKLOT_DRAIN_SECONDS"]) + 10


def test_the_autoscaler_is_fed_and_the_edge_shows_no_metrics():
    objects = manifests()
    api = named(objects, "Deployment", "api")["template"]
    monitor = named(objects, "PodMonitor", "api")
    assert monitor["selector"]["matchLabels"] == api["metadata"]["labels"]
    assert monitor["podMetricsEndpoints"][0]["port"] == api["spec"]["containers"][0]["ports"][0]["name"]
    assert named(objects, "ScaledObject", "worker")["triggers"][0]["metadata"]["ignoreNullValues"] == "false"

    (rule,) = named(objects, "HTTPRoute", "api")["rules"]
    assert rule["backendRefs"] == [{"name": "api", "port": named(objects, "Service", "api")["ports"][0]["port"]}]
    assert not any("/metrics".startswith(match["path"]["value"]) for match in rule["matches"])


def test_every_file_pins_the_same_model_and_image():
    files = [*filter(Path.is_file, DEPLOY.rglob("*")), ROOT / "docs/deployment.md"]
    text = "".join(path.read_text() for path in files)
    assert len(set(re.findall(r"\b[0-9a-f]{40}\b", text))) == 1
    assert set(re.findall(r"(?:backlot:|newTag: )([\d.]+)", text)) == {backlot("--version").stdout.split()[1]}
