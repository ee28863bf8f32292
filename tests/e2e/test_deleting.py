"""backlot removes only what it wrote, and no finished video that nobody asked it to remove."""

import os
import shutil
import subprocess
import time
from functools import partial

import pytest
from cluster import BIN, Api, RedisServer, wait_for
from command import backlot, run, succeed
from image_host import IMAGES
from live import Client

pytestmark = pytest.mark.short_leases

FENCE = "1-1-0123456789abcdef"
AT_ONCE = ("--retention-hours", "0.0001")


def job_id(number):
    return f"video_{number:032x}"


def plant(folder, name, days_old=30):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("not to be lost")
    os.utime(path, (time.time() - days_old * 86400,) * 2)
    return path


def await_janitor(cluster, node):
    """It has searched the store by the time that it removes this bait, whose name sorts last."""
    bait = plant(cluster.objects, f"jobs/video_{'f' * 32}/keyframe-first.rgb")
    started = node()
    wait_for(lambda: not bait.exists(), "the janitor's search")
    return started


def submit_with_keyframe(api, prompt="a"):
    fields = {"prompt": prompt, "size": "64x64", "num_inference_steps": "3"}
    files = {"first_frame": (IMAGES / "wide.png").read_bytes()}
    return api.http.post("/v1/videos", data=fields, files=files).raise_for_status().json()["id"]


def back_up(cluster):
    return shutil.copytree(cluster.redis.folder / "appendonlydir", cluster.folder / "backup")


@pytest.fixture
def restore(in_memory):
    """Starts a second Redis from a backup."""
    servers = []

    def start(backup):
        servers.append(server := RedisServer(in_memory / "restored"))
        server.kill()
        shutil.copytree(backup, server.folder / "appendonlydir", dirs_exist_ok=True)
        server.start()
        return server

    yield start
    for server in servers:
        server.kill()


def test_a_user_s_own_scratch_folder_is_left_alone(tmp_path):
    work = tmp_path / "work"
    own = [plant(work, name) for name in ("thesis/results.csv", "0a1b2c3d/a.bin", "backlot-notes/todo.txt")]
    (tmp_path / "home").mkdir()
    (tmp_path / "home/scratch").symlink_to(work)
    flags = ["--backend", "null", "--data-dir", tmp_path / "home"]
    killed = Api([BIN / "backlot", "serve", "--port", "0", *flags], tmp_path / "log")
    (left_behind,) = set(work.iterdir()) - {path.parent for path in own}
    killed.kill()

    killed.start()
    assert killed.terminate() == 0
    succeed(BIN / "backlot", "generate", "a", "--size", "64x64", "-o", tmp_path / "clip.mp4", *flags)

    assert sorted(work.rglob("*.*")) == sorted(own)
    assert f"removed {tmp_path}/home/scratch/{left_behind.name}" in killed.log


def test_only_objects_with_backlot_s_names_are_removed_and_each_is_logged(cluster):
    theirs = ["jobs/training-run-7/weights.pt", "jobs/2025/payroll/march.csv", "jobs/video_old/source.mp4"]
    theirs = [plant(cluster.objects, name) for name in [*theirs, f"jobs/{job_id(1)}/notes.txt", "jobs/loose.mp4"]]
    api = await_janitor(cluster, lambda: cluster.serve(*AT_ONCE, "--no-workers"))
    job = submit_with_keyframe(api)
    theirs.append(plant(cluster.objects, f"jobs/{job}/my-edit.mp4"))

    cluster.worker()

    wait_for(lambda: os.listdir(cluster.objects / "jobs" / job) == ["my-edit.mp4"], "the job's retention to end")
    assert all(path.exists() for path in theirs)
    api.await_log(rf"removed jobs/{job}/\S+-video.mp4: its retention ended")
    api.await_log(rf"removed jobs/{job}/keyframe-first.rgb: its retention ended")


def test_orphans_go_only_when_nothing_can_still_need_them(cluster):
    api = cluster.serve()
    done = api.submit()
    video = api.video(done)
    running = api.submit("hang=2")
    api.await_job(running, lambda job: job["step"] == 1)

    def stray(job, name, days_old):
        return plant(cluster.objects, f"jobs/{job}/{name}", days_old)

    kept = [
        stray(running, f"{FENCE}-step-1.latents", 30),
        stray(job_id(1), "keyframe-first.rgb", 0),  # It is being submitted.
        stray(job_id(2), f"{FENCE}-video.mp4", 30),  # A restore has forgotten it.
        stray(job_id(2), "keyframe-first.rgb", 30),
    ]
    orphans = [stray(done, f"{FENCE}-video.mp4.0123abcd.partial", 0), stray(job_id(3), "source.mp4", 8)]

    await_janitor(cluster, lambda: cluster.serve("--no-workers"))

    assert [path for path in kept + orphans if path.exists()] == kept
    assert api.video(done) == video
    api.kill()


def test_videos_and_inputs_are_kept_until_a_retention_is_set_which_then_applies_to_them(cluster):
    api = cluster.serve()
    job = api.await_end(submit_with_keyframe(api))
    assert job["expires_at"] is None
    cluster.await_rest()
    assert api.http.get(f"/v1/videos/{job['id']}/inputs/0").is_success
    api.terminate()

    api = cluster.serve("--retention-hours", "24")
    assert api.job(job["id"])["expires_at"] == job["completed_at"] + 86400
    api.terminate()

    api = cluster.serve(*AT_ONCE)
    wait_for(lambda: not (cluster.objects / "jobs" / job["id"]).exists(), "the video to go")
    assert api.http.get(f"/v1/videos/{job['id']}").status_code == 410


def test_a_session_outlasts_a_short_retention_whole(cluster):
    api = cluster.serve(*AT_ONCE, "--session-segments", "0")
    client = Client(api).start(["a"])
    client.until("prompt_sources_blocked")
    later = api.await_end(api.submit())["id"]
    wait_for(lambda: not (cluster.objects / "jobs" / later).exists(), "a later job to expire")
    client.send("append_prompt", prompt="b")
    client.until("ltx2_segment_complete")

    video = client.finish()

    assert (video["num_frames"], video["warnings"]) == (124 + 123, [])
    client.socket.close()


def test_a_session_s_video_says_so_if_a_segment_was_lost(cluster, api):
    client = Client(api).start(["a", "b"])
    client.until("prompt_sources_blocked")
    min(cluster.stored("**/*.mp4")).unlink()
    assert [warning["code"] for warning in client.finish()["warnings"]] == ["segments_lost"]
    client.socket.close()


def test_a_store_and_a_redis_that_do_not_belong_together_are_refused(cluster, tmp_path):
    api = cluster.serve()
    job = api.submit()
    video = api.video(job)
    other_redis, other_store = ["--redis", f"{cluster.redis.url}/1"], ["--store", tmp_path / "unmounted"]

    for role in (["serve", "--port", "0", *AT_ONCE], ["worker"], ["doctor", "--no-workers"]):
        for mistake, cause in [(other_redis, "belongs to another Redis"), (other_store, f"are in {cluster.store}")]:
            result = backlot(*cluster.command(role[0], [*role[1:], *mistake])[1:])
            assert result.returncode == 1
            assert cause in result.stdout + result.stderr
            assert "backlot adopt-store" in result.stdout + result.stderr

    assert api.video(job) == video


def test_a_file_of_the_user_s_called_owner_is_never_replaced(cluster):
    owner = plant(cluster.objects, "owner")
    for words in (
        cluster.command("worker", [])[1:],
        ["adopt-store", "--redis", cluster.redis.url, "--store", cluster.store],
    ):
        assert "did not write" in backlot(*words).stderr
    assert owner.read_text() == "not to be lost"


def test_a_store_can_be_given_to_a_new_redis_which_keeps_its_videos(cluster):
    first = cluster.serve()
    first.video(first.submit())
    first.terminate()
    (video,) = cluster.stored("**/*.mp4")
    os.utime(video, (0, 0))
    new_redis = ["--redis", f"{cluster.redis.url}/1"]

    succeed(BIN / "backlot", "adopt-store", *new_redis, "--store", cluster.store)

    second = await_janitor(cluster, lambda: cluster.serve(*new_redis))
    assert second.video(second.submit())
    assert video.exists()
    assert cluster.worker().process.wait(30) == 1


def test_a_redis_that_is_emptied_under_a_server_still_belongs_with_its_store(cluster, api):
    api.video(api.submit())
    (video,) = cluster.stored("**/*.mp4")
    cluster.redis.client.flushall()
    wait_for(lambda: cluster.redis.client.hget("{backlot}:settled", "identity"), "the server to notice")
    api.terminate()

    api = await_janitor(cluster, cluster.serve)

    assert api.video(api.submit())
    assert video.exists()


def test_a_restored_redis_removes_no_video_that_it_has_forgotten(cluster, restore):
    api = cluster.serve()
    running = api.submit("step_ms=100", num_inference_steps=10)
    waiting = submit_with_keyframe(api)
    api.await_job(running, lambda job: job["step"] > 0)
    backup = back_up(cluster)
    for job in (running, waiting, api.submit()):
        api.video(job)
    cluster.await_rest()
    api.terminate()
    finished = cluster.stored("**/*.mp4")

    restored = await_janitor(cluster, lambda: cluster.serve("--redis", restore(backup).url))

    assert [restored.await_end(job)["status"] for job in (running, waiting)] == ["completed"] * 2
    wait_for(lambda: not cluster.stored("**/*.latents"), "the janitor")
    assert [path.exists() for path in finished] == [True] * 3
    assert restored.http.delete(f"/v1/videos/{waiting}").is_success
    assert not (cluster.objects / "jobs" / waiting).exists()
    assert restored.terminate() == 0


def test_a_trial_restore_beside_the_live_deployment_removes_nothing(cluster, restore):
    live = await_janitor(cluster, cluster.serve)
    videos = {job: live.video(job) for job in (live.submit(), live.submit())}
    copy = ["--redis", restore(back_up(cluster)).url]

    trial = cluster.serve(*copy, *AT_ONCE)

    assert trial.http.delete(f"/v1/videos/{min(videos)}").is_success
    trial.await_log("a copy of the same Redis")
    assert trial.video(trial.submit())
    assert {job: live.video(job) for job in videos} == videos
    assert "removed jobs/" not in trial.log
    assert "a copy of the same Redis" not in live.log

    live.terminate()
    succeed(BIN / "backlot", "adopt-store", *copy, "--store", cluster.store)
    wait_for(lambda: not cluster.stored("**/*.mp4"), "the copy's own retention to apply")
    assert trial.terminate() == 0


def test_a_trial_from_an_old_backup_leaves_the_live_deployment_its_store(cluster, restore):
    live = cluster.serve()
    backup = back_up(cluster)
    job = live.await_end(live.submit())["id"]
    live.terminate()
    live = await_janitor(cluster, cluster.serve)

    trial = cluster.serve("--redis", restore(backup).url)

    trial.await_log("a copy of the same Redis")
    assert live.http.delete(f"/v1/videos/{job}").is_success
    assert not (cluster.objects / "jobs" / job).exists()
    assert trial.terminate() == 0


@pytest.mark.parametrize("trial_settles_first", [True, False])
def test_if_either_may_be_the_original_neither_removes_anything(cluster, restore, trial_settles_first):
    live = cluster.serve("--no-workers")
    live.submit()
    live.terminate()
    start_trial = partial(cluster.serve, "--no-workers", "--redis", restore(back_up(cluster)).url)
    trial = await_janitor(cluster, start_trial) if trial_settles_first else start_trial()

    live = cluster.serve("--no-workers")

    for node in (live, trial):
        node.await_log("a copy of the same Redis")
    assert trial.terminate() == 0


def test_a_job_that_cannot_be_tidied_holds_up_no_other(cluster):
    api = cluster.serve()
    stuck, *others = [api.await_end(api.submit())["id"] for _ in range(3)]
    cluster.await_rest()
    api.terminate()
    folder = cluster.objects / "jobs" / stuck
    aside = folder.rename(cluster.folder / "aside")
    folder.symlink_to(folder)  # Nobody can list it, not even root.

    api = cluster.serve(*AT_ONCE)

    wait_for(lambda: not any((cluster.objects / "jobs" / job).exists() for job in others), "the others to go")
    api.await_log(f"{stuck}: cannot be tidied")
    folder.unlink()
    aside.rename(folder)
    wait_for(lambda: not folder.exists(), "another try")


@pytest.fixture
def backed_up(tmp_path):
    """A finished job, and a dump of its Redis with a copy of its store."""
    flags = ["serve", "--backend", "null", "--port", "0", "--data-dir"]
    api = Api([BIN / "backlot", *flags, tmp_path / "data"], tmp_path / "log")
    job = api.submit()
    video = api.video(job)
    backup = tmp_path / "backup"
    shutil.copytree(tmp_path / "data/objects", backup / "objects")
    dump = ["redis-cli", "-s", "redis.sock", "--rdb", backup / "dump.rdb"]
    subprocess.run(dump, cwd=tmp_path / "data/redis", check=True, capture_output=True)
    assert api.terminate() == 0
    return [*flags, backup], job, video


def test_a_data_folder_with_a_dump_does_not_start_empty(backed_up, tmp_path):
    words, job, video = backed_up
    assert f"move it to {tmp_path}/backup/redis/dump.rdb" in backlot(*words).stderr
    (tmp_path / "backup/dump.rdb").rename(tmp_path / "backup/redis/dump.rdb")

    api = Api([BIN / "backlot", *words], tmp_path / "log")
    try:
        later = api.submit()
        assert api.video(job) == video
        assert api.terminate() == 0
        api.start()
        assert api.video(later)
    finally:
        api.terminate()


def test_a_dump_beside_a_log_is_not_ignored(backed_up, tmp_path):
    words, _, _ = backed_up
    shutil.copy2(tmp_path / "backup/dump.rdb", tmp_path / "data/redis")
    assert "dump.rdb would be ignored" in backlot(*words[:-1], tmp_path / "data").stderr


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_another_redis_s_folder_is_refused_and_left_as_it_was(tmp_path, appendonly):
    other = RedisServer(tmp_path / "redis", "--appendonly", appendonly)
    other.client.set("{back}:basket", "seven apples")
    other.client.save()
    other.terminate()
    if appendonly == "yes":
        (other.folder / "dump.rdb").unlink()

    def contents():
        return {path: path.read_bytes() for path in other.folder.rglob("*") if path.is_file()}

    before = contents()
    result = run(BIN / "backlot", "serve", "--backend", "null", "--port", "0", "--data-dir", tmp_path, timeout=60)

    assert result.returncode == 1
    assert "a Redis that backlot has not used; choose another --data-dir" in result.stderr
    assert contents() == before
