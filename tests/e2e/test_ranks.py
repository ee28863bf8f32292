"""Ranks and sinks that fail, in groups of four."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from cluster import files_in, is_running, wait_for

pytestmark = pytest.mark.short_leases

SLOW = {"prompt": "step_ms=150 chunk_ms=250", "num_inference_steps": 10}


@pytest.fixture
def api(cluster):
    return cluster.serve("--group-size", "4", "--checkpoint-seconds", "0")


def rank_pids(api):
    (group,) = wait_for(lambda: [group for group in api.groups() if group["ranks"]], "a loaded group")
    return [rank["pid"] for rank in group["ranks"]]


def causes(api, job):
    return [event["error"]["code"] for event in api.history(job) if event["error"]]


@pytest.mark.parametrize("stage", ["denoising", "decoding"])
@pytest.mark.parametrize("rank", range(4))
def test_a_killed_rank_takes_its_group_down_and_up_again(cluster, api, rank, stage):
    undisturbed = api.video(api.submit(num_inference_steps=10))
    before = rank_pids(api)
    job = api.submit(**SLOW)
    api.await_job(job, lambda job: job["stage"] == stage and job["step"] >= 3)

    os.kill(before[rank], signal.SIGKILL)

    assert api.video(job) == undisturbed
    (retry,) = api.history(job, "retried")
    assert f"rank {rank} (pid {before[rank]}) was killed by signal 9" in retry["error"]["message"]
    assert not any(map(is_running, before))
    cluster.await_rest()


@pytest.mark.sanitized
def test_a_stopped_rank_is_noticed_by_its_silence(api):
    before, job = rank_pids(api), api.submit(**SLOW)
    api.await_job(job, lambda job: job["step"] > 0)
    os.kill(before[2], signal.SIGSTOP)
    assert api.await_end(job)["status"] == "completed"
    assert causes(api, job) == ["rank_hung"]
    assert not any(map(is_running, before))


def test_a_rank_that_answers_but_gets_nowhere_meets_the_progress_deadline(cluster):
    api = cluster.serve("--group-size", "4", "--stall-seconds", "1")
    job = api.submit("hang=2 rank=3")
    assert "--stall-seconds" in api.await_end(job)["error"]["message"]
    assert causes(api, job) == ["rank_hung"] * 3


@pytest.mark.parametrize("fault", ["crash=2", "throw=2", "crash=6"])
def test_a_job_that_keeps_killing_ranks_fails_and_harms_no_other(cluster, api, fault):
    jobs = [api.submit(), api.submit(f"{fault} rank=1"), api.submit(), api.submit()]
    ended = [api.await_end(job) for job in jobs]
    assert [(job["status"], job["attempts"]) for job in ended] == [
        ("completed", 1),
        ("failed", 3),
        ("completed", 1),
        ("completed", 1),
    ]
    assert len(causes(api, jobs[1])) == 3
    assert api.await_ready()[0]["restarts"] == 3
    cluster.await_rest()


@pytest.mark.parametrize("place", [2, 5])
def test_nan_is_retried_once_elsewhere_and_restarts_nothing(cluster, place):
    api = cluster.serve("--groups", "2", "--group-size", "2")
    api.await_ready(2)
    job = api.submit(f"nan={place}")
    assert api.await_end(job)["error"]["code"] == "non_finite_output"
    first, second = api.history(job, "granted")
    assert first["group"] != second["group"]
    assert [group["restarts"] for group in api.await_ready(2)] == [0, 0]


@pytest.mark.parametrize("stage", ["denoising", "decoding"])
@pytest.mark.sanitized
def test_cancel_frees_the_group_without_restarting_it(cluster, api, stage):
    before = rank_pids(api)
    # Either stage would take minutes to finish.
    job = api.submit("step_ms=500" if stage == "denoising" else "chunk_ms=3000", num_inference_steps=200, seconds=15)
    api.await_job(job, lambda job: job["stage"] == stage)
    cancelled = api.http.post(f"/v1/videos/{job}/cancel").json()
    assert (cancelled["status"], cancelled["error"]["code"]) == ("failed", "cancelled")
    assert api.await_end(api.submit(), seconds=30)["status"] == "completed"
    assert rank_pids(api) == before
    cluster.await_rest()


def test_no_rank_outlives_its_supervisor(api):
    ranks = rank_pids(api)
    api.await_job(api.submit("hang=2"), lambda job: job["step"] == 1)
    os.kill(ranks[3], signal.SIGSTOP)
    api.kill()
    wait_for(lambda: not any(map(is_running, ranks)), "the ranks to exit", 10)


@pytest.mark.sanitized
def test_a_failed_sink_does_not_cost_the_denoising(api):
    job = api.submit("torn=6")
    assert api.await_end(job)["error"]["code"] == "encoder_failed"
    assert [event["attempt"] for event in api.history(job, "checkpointed") if event["step"] == 3] == [1]


@pytest.mark.parametrize("place", [4, 11], ids=["the first chunk", "the last chunk"])
def test_a_clip_with_frames_missing_is_not_published(api, place):
    error = api.await_end(api.submit(f"lost={place}"))["error"]
    assert error["code"] == "engine_failed"
    assert "too few frames" in error["message"]


def test_a_full_disk_fails_the_attempt_and_leaves_no_file(cluster, api):
    api.await_ready()
    resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (8000, resource.RLIM_INFINITY))
    assert api.await_end(api.submit())["error"]["code"] == "disk_full"
    assert files_in(cluster.folder, "data/scratch/*/[!.]*") == []
    resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert api.video(api.submit())


def test_a_host_without_scratch_space_takes_no_work(cluster, api):
    api.await_ready()
    (scratch,) = files_in(cluster.folder, "data/scratch/*")
    shutil.rmtree(scratch)
    assert str(scratch) in wait_for(lambda: api.groups("failed"), "the group to stand down")[0]["detail"]
    job = api.submit()
    scratch.mkdir()
    assert api.await_end(job)["attempts"] == 1


def test_two_hundred_failed_sinks_leak_nothing(cluster):
    cluster.lease = 1  # It scales the backoff.
    api = cluster.serve("--groups", "2")
    process = Path(f"/proc/{api.process.pid}")

    def held():
        descriptors = [os.path.realpath(link) for link in (process / "fd").iterdir()]
        return {
            "threads": len(list((process / "task").iterdir())),
            "descriptors": sum("socket:" not in target for target in descriptors),  # Connections are pooled.
            "shared memory": (process / "maps").read_text().count("memfd:"),
            "scratch files": len(files_in(cluster.folder, "data/scratch/*/*")),
        }

    api.await_ready(2)
    baseline = held()
    first_middle_and_last_chunk = (4, 7, 11)
    jobs = [api.submit(f"silent=1 torn={first_middle_and_last_chunk[n % 3]}") for n in range(67)]
    assert sum(api.await_end(job, 180)["attempts"] for job in jobs) >= 200
    wait_for(lambda: held() == baseline, f"{baseline}", 10)
    assert [group["restarts"] for group in api.await_ready(2)] == [0, 0]
    cluster.await_rest()


@pytest.mark.alone
def test_thirty_two_sinks_at_once_keep_their_frames_apart(cluster):
    cluster.lease = 10
    api = cluster.serve("--groups", "32")
    api.await_ready(32)
    alone = {seed: api.video(api.submit(seed=seed)) for seed in range(3)}
    assert len(set(alone.values())) == 3
    jobs = [api.submit("chunk_ms=500" + " torn=7" * (n % 4 == 3), seed=n % 4) for n in range(32)]
    for n, job in enumerate(jobs):
        if n % 4 == 3:
            api.await_job(job, lambda job: job["attempts"] > 1)
            api.http.delete(f"/v1/videos/{job}")
        else:
            assert api.video(job) == alone[n % 4]
