"""The `backlot` command, as a newcomer meets it."""

import os
import shutil
import signal
import subprocess

import pytest
from cluster import BIN, TINY, Api, Child, is_running, wait_for
from command import backlot
from media import probe


@pytest.fixture
def private_serve(tmp_path):
    data = tmp_path / ("a-long-path-for-a-socket-" * 5)
    flags = ["--backend", "null", "--port", "0", "--data-dir", data, "--lease-seconds", "2"]
    api = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")
    yield api
    print(api.log)
    if api.process.poll() is not None:
        api.start()  # To adopt the Redis that was left, and shut it down.
    assert api.terminate() == 0


def redis_pid(api):
    (pid,) = set(api.children()) - {rank["pid"] for rank in api.await_ready()[0]["ranks"]}
    return pid


@pytest.mark.engine
def test_a_truncated_checkpoint_is_named_and_charges_no_job(cluster, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    shard = next((model / "transformer").glob("*00002-of*"))
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-1000])

    result = backlot("generate", "a", "-o", tmp_path / "clip.mp4", "--model", model)
    assert result.returncode == 1
    assert shard.name in result.stderr

    api = cluster.serve("--backend", "h3", "--model", model)
    job = api.submit()
    (group,) = wait_for(lambda: api.groups("failed"), "the load to fail")
    assert (group["model"], group["ranks"]) == (None, [])
    assert shard.name in api.http.get("/readyz").json()["detail"]
    shard.write_bytes(whole)
    assert api.await_end(job)["attempts"] == 1


def test_generate_against_a_server(api, tmp_path):
    clip = tmp_path / "clip.mp4"
    words = ["-o", clip, "--url", api.url, "--size", "64x48", "--steps", "2"]
    assert backlot("generate", "a", *words, "--seconds", "8").returncode == 0
    assert probe(clip)["video"]["nb_frames"] == "192"
    refused = backlot("generate", "a", *words, "--seconds", "99")
    assert refused.returncode == 1
    assert "15" in refused.stderr


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_generate_leaves_nothing_behind(tmp_path, sent):
    words = ["generate", "step_ms=1000", "-o", tmp_path / "clip.mp4", "--backend", "null", "--size", "64x64"]
    generate = Child([BIN / "backlot", *words], tmp_path / "log", TMPDIR=str(tmp_path))
    generate.await_log("denoising")
    children = generate.children()
    generate.process.send_signal(sent)
    assert generate.process.wait(30) == 130
    assert not any(map(is_running, children))
    assert [path.name for path in tmp_path.rglob("*") if not path.is_dir()] == ["log"]


def test_generate_keeps_out_of_the_cluster_that_its_settings_name(cluster, tmp_path):
    api = cluster.serve("--no-workers")
    waiting = api.submit()
    words = ["generate", "a", "-o", tmp_path / "clip.mp4", "--backend", "null", "--size", "64x64"]
    assert backlot(*words, BACKLOT_REDIS=cluster.redis.url, BACKLOT_STORE=cluster.store).returncode == 0
    assert [(job["id"], job["attempts"]) for job in api.get("/v1/videos")["data"]] == [(waiting, 0)]


def test_a_data_folder_may_give_its_socket_a_path_of_exactly_the_longest_length(in_memory, tmp_path):
    data = in_memory / ("a" * (107 - len(f"{in_memory}//redis/redis.sock")))
    api = Api([BIN / "backlot", "serve", "--backend", "null", "--port", "0", "--data-dir", data], tmp_path / "log")
    try:
        assert api.get("/v1/videos")["data"] == []
    finally:
        assert api.terminate() == 0


def test_a_killed_generate_takes_its_redis_along(tmp_path):
    words = ["generate", "step_ms=1000", "-o", tmp_path / "clip.mp4", "--backend", "null", "--size", "64x64"]
    generate = Child([BIN / "backlot", *words, "--data-dir", tmp_path], tmp_path / "log")
    generate.await_log("denoising")
    children = generate.children()
    generate.kill()
    wait_for(lambda: not any(map(is_running, children)), "its children to exit", 10)


@pytest.mark.engine
def test_a_load_that_hangs_is_given_up(cluster, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    (model / "tokenizer/vocab.json").unlink()
    api = cluster.serve("--backend", "h3", "--model", model, "--stall-seconds", "1")
    wait_for(lambda: api.groups("failed"), "the load to fail")
    os.mkfifo(model / "tokenizer/vocab.json")  # Opening it waits for a writer.
    wait_for(lambda: "--stall-seconds" in api.groups()[0]["detail"], "the deadline")


def test_jobs_survive_kill_9_and_the_private_redis_is_adopted(private_serve):
    api = private_serve
    redis = redis_pid(api)
    running, queued = api.submit("step_ms=100", num_inference_steps=20), api.submit()
    api.await_job(running, lambda job: job["step"] > 0)
    api.kill()

    api.start()

    assert "adopted" in api.log
    assert [api.await_end(job)["status"] for job in (running, queued)] == ["completed", "completed"]
    assert api.terminate() == 0
    wait_for(lambda: not is_running(redis), "Redis to exit")
    api.start()
    assert api.video(running)


def test_a_private_redis_that_dies_is_started_again(private_serve):
    job = private_serve.submit()
    video = private_serve.video(job)
    subprocess.run(["kill", "-9", str(redis_pid(private_serve))], check=True)
    assert private_serve.video(job) == video


def test_two_servers_cannot_share_a_private_redis(private_serve):
    second = backlot(*private_serve.command[1:])
    assert second.returncode == 1
    assert "--data-dir" in second.stderr
    assert private_serve.video(private_serve.submit())


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--host", "0.0.0.0"], "--api-key"),
        (["--webhook-secret", "hunter2"], "whsec_"),
        (["--group-size", "3"], "1, 2, 4, 8"),
        (["--profile", "ltx"], "h3"),
        (["--preset", "quick"], "quick"),
        (["--redis", "localhost:6379"], "redis://"),
        (["--store", "ftp://somewhere"], "file://"),
        (["--no-workers"], "--redis"),
        (["--public-url", "videos.example"], "https://"),
        (["--data-dir", "/dev/null/data"], "--data-dir"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_a_mistaken_flag_is_refused_with_the_remedy(tmp_path, flags, remedy):
    result = backlot("serve", "--backend", "null", "--port", "0", "--data-dir", tmp_path, *flags)
    assert result.returncode in (1, 2)
    assert remedy in result.stderr


def test_the_command_line_beats_the_environment_which_beats_the_file(tmp_path):
    config = tmp_path / "backlot.toml"
    config.write_text('\ufeff# Shared with the workers\r\nprofile = "from#file"  # why\r\nmax_queued = 5_000\r\n')
    words = ["worker", "--redis", "redis://127.0.0.1:1", "--config", config]
    assert "'from#file'" in backlot("serve", *words[1:], BACKLOT_PORT="tcp://pod:80", HOME=str(tmp_path)).stderr
    assert "BACKLOT_GROUPS" in backlot(*words, BACKLOT_GROUPS="many").stderr
    assert "from-env" in backlot(*words, BACKLOT_PROFILE="from-env").stderr
    assert "from-flag" in backlot(*words, "--profile", "from-flag", BACKLOT_PROFILE="from-env").stderr
    config.write_text("prot = 1\n")
    assert "prot" in backlot(*words).stderr
