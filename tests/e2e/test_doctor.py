"""`backlot doctor` and `backlot ready`. GPUs are described by a stand-in for the driver; all else is real."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest
from cluster import BIN, TINY, wait_for
from command import backlot, succeed

B200S = "4 178 10 13000 1 NVIDIA B200"
WITH_NCCL = (BIN.parent / "lib/libbacklot_cuda.so").exists()


@pytest.fixture
def doctor(tmp_path):
    def examine(*flags, **environment):
        result = backlot("doctor", "--json", "--data-dir", tmp_path / "data", *flags, **environment)
        findings = {finding["check"]: finding for finding in json.loads(result.stdout)["findings"]}
        assert result.returncode == any(finding["health"] == "failed" for finding in findings.values())
        assert all(bool(each["remedy"]) == (each["health"] in ("warning", "failed")) for each in findings.values())
        return findings

    return examine


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    succeed("cc", "-shared", "-fPIC", Path(__file__).with_name("stand_in_driver.c"), "-o", folder / "libcuda.so.1")
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return folder


def having(health, findings):
    return {check for check, finding in findings.items() if finding["health"] == health}


@pytest.mark.engine
def test_a_sound_machine_passes_and_is_left_as_it_was(doctor, tmp_path):
    findings = doctor("--device", "cpu", "--group-size", "2", "--load")
    assert having("ok", findings) == {"engine", "gpus", "memory", "load", "codecs", "redis", "store", "data_dir", "tmp"}
    assert "toy, which only draws a ball" in findings["checkpoint"]["found"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.engine
def test_every_fault_is_found_in_one_run(doctor, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    shard = next((model / "vae").glob("*00002-of*"))
    shard.write_bytes(shard.read_bytes()[:-1])
    flags = ["--model", model, "--device", "cpu", "--group-size", "8", "--preset", "quick", "--store", shard]
    findings = doctor(*flags, "--load", PATH=tmp_path)
    assert having("failed", findings) == {"checkpoint", "gpus", "codecs", "redis", "store"}
    assert shard.name in findings["checkpoint"]["found"]
    assert "install redis-server" in findings["redis"]["remedy"]


@pytest.mark.engine
@pytest.mark.parametrize(
    ("machine", "flags", "check", "health", "words"),
    [
        (B200S, [], "gpus", "ok", "4 x NVIDIA B200, as 1 group(s) of 4"),
        (B200S, ["--groups", "2", "--group-size", "4"], "gpus", "failed", "need 8 GPUs"),
        ("0 0 0 13000 0 none", [], "gpus", "failed", "CUDA_VISIBLE_DEVICES"),
        ("4 178 10 11080 1 NVIDIA B200", [], "driver", "failed", "1.2.3, for CUDA 11.8"),
        ("4 80 7 13000 1 NVIDIA V100", [], "gpus", "warning", "no kernels"),
        ("4 80 9 13000 0 NVIDIA H100", [], "nccl", "warning", ""),
        ("4 80 9 13000 1 NVIDIA H100", [], "memory", "ok", "of a GPU's 80.0 GiB"),
        ("1 40 8 13000 0 NVIDIA A100", [], "memory", "failed", "no room"),
        ("4 141 9 13000 1 NVIDIA H200", ["--share-gpu", "--group-size", "4"], "memory", "failed", "no room"),
    ],
)
def test_gpus_are_judged_against_the_full_size_model(doctor, driver, machine, flags, check, health, words):
    if not WITH_NCCL:
        pytest.skip("this build has no CUDA kernels")
    findings = doctor("--device", "cuda", "--synthetic-weights", *flags, LD_LIBRARY_PATH=driver, STAND_IN=machine)
    assert words in findings[check]["found"]
    # On a small host, that the weights do not fit its memory is a warning.
    assert findings[check]["health"] in ((health, "warning") if (check, health) == ("memory", "ok") else (health,))


@pytest.mark.engine
@pytest.mark.parametrize(("machine", "encoding"), [("4 141 9 13000 1 NVIDIA H200", 12), (B200S, 28)])
def test_cores_are_judged_against_the_gpus(doctor, driver, machine, encoding):
    cores = doctor("--device", "cuda", "--synthetic-weights", LD_LIBRARY_PATH=driver, STAND_IN=machine)["cores"]
    assert f"allow 4 for the ranks, and {encoding} to encode" in cores["found"]


@pytest.mark.engine
def test_kernels_are_tried_only_by_a_load(doctor, driver, tmp_path):
    machine = {"LD_LIBRARY_PATH": driver, "STAND_IN": B200S, "XDG_CACHE_HOME": tmp_path}
    kernels = doctor("--device", "cuda", "--synthetic-weights", **machine)["kernels"]
    assert kernels["health"] == "skipped"
    assert "--load" in kernels["found"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.engine
@pytest.mark.parametrize(
    "flags", [["--kernels", "hopper"], ["--sparse-kernel", "hopper"], ["--attention-precision", "int8"]]
)
def test_hoppers_kernels_are_refused_on_a_b200(doctor, driver, flags):
    found = doctor("--device", "cuda", *flags, LD_LIBRARY_PATH=driver, STAND_IN=B200S)["checkpoint"]["found"]
    assert f"{' '.join(flags)} needs an H100 or H200" in found


@pytest.mark.engine
def test_the_weights_are_reckoned_as_they_were_measured(doctor, driver):
    def memory(*flags):
        return doctor("--synthetic-weights", *flags, LD_LIBRARY_PATH=driver, STAND_IN="1 80 9 13000 0 H100")["memory"]

    def gib(finding):
        return float(re.search(r"about ([\d.]+) GiB", finding["found"])[1])

    assert (memory()["health"], "text encoder will stay on the host" in memory()["found"]) == ("warning", True)
    # docs/performance.md has the loaded model on an H200, with CUDA's own memory.
    assert gib(memory()) == pytest.approx(88.8, abs=1.5)
    # A forward's products take 38.535e9 operations a row: two for each weight, of which each loses a byte.
    assert gib(memory()) - gib(memory("--precision", "fp8")) == pytest.approx(38.535e9 / 2 / 2**30, abs=0.15)


@pytest.mark.engine
def test_a_first_profile_that_needs_no_gpu_does_not_hide_the_gpus(doctor, driver):
    if not WITH_NCCL:
        pytest.skip("this build has no CUDA kernels")
    flags = ["--device", "cuda", "--synthetic-weights", "--profile", "testcard", "--profile", "h3"]
    findings = doctor(*flags, LD_LIBRARY_PATH=driver, STAND_IN=B200S)
    assert findings["driver"]["health"] == "ok"
    assert "of 4" in findings["gpus"]["found"]


def test_a_shared_redis_is_judged_by_its_settings(doctor, cluster):
    def health(*flags):
        return doctor("--no-workers", "--redis", cluster.redis.url, *flags)["redis"]["health"]

    assert health() == "ok"
    cluster.redis.client.execute_command("ACL", "SETUSER", "blind", "on", ">a", "~*", "&*", "+@all", "-@dangerous")
    blind = doctor("--no-workers", "--redis", cluster.redis.url.replace("//", "//blind:a@"))["redis"]
    assert (blind["health"], "not checked" in blind["found"]) == ("warning", True)
    cluster.redis.client.config_set("appendfsync", "everysec")
    assert (health(), health("--allow-lossy-redis")) == ("failed", "warning")
    cluster.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert health() == "failed"
    assert cluster.redis.client.keys() == []


def test_a_private_redis_that_listens_but_does_not_answer_is_a_fault(tmp_path_factory):
    data = tmp_path_factory.mktemp("d")
    (data / "redis").mkdir()
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(data / "redis/redis.sock"))
        mute.listen()
        assert re.search(r"redis +FAILED .*no answer", backlot("doctor", "--no-workers", "--data-dir", data).stdout)
    assert backlot("doctor", "--no-workers", "--data-dir", data).returncode == 0


def test_the_table_gives_a_remedy_and_no_password(tmp_path):
    result = backlot("doctor", "--no-workers", "--redis", f"unix://:hunter2@{tmp_path}/gone.sock", "--store", tmp_path)
    assert result.returncode == 1
    assert re.search(r"^redis +FAILED .*\n +Remedy: start the server", result.stdout, re.MULTILINE)
    assert "hunter2" not in result.stdout


def test_ready_follows_the_worker_on_this_host(cluster):
    def ready():
        return backlot("ready", BACKLOT_REDIS=cluster.redis.url)

    assert (ready().returncode, "no group" in ready().stdout) == (1, True)
    worker = cluster.worker()
    wait_for(lambda: ready().returncode == 0, "the worker to be ready")
    worker.kill()
    wait_for(lambda: ready().returncode == 1, "its report to lapse")
