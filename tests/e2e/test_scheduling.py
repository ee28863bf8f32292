"""Priorities, forecasts, bounds and retention, through the API."""

from cluster import wait_for


def granted(api, job):
    return [event["order"] for event in api.history(job, "granted")]


def test_a_high_job_preempts_at_a_step_and_at_no_charge(cluster, api):
    low = api.submit("step_ms=150", num_inference_steps=20, priority="low")
    api.await_job(low, lambda job: job["step"] >= 2)
    high = api.submit(priority="high")

    assert api.video(low) == api.video(api.submit(num_inference_steps=20))
    assert granted(api, low)[0] < granted(api, high)[0] < granted(api, low)[1]
    assert [(event["type"], event["error"]["code"]) for event in api.history(low) if event["error"]] == [
        ("handed_back", "preempted")
    ]
    assert api.history(low, "checkpointed")[0]["step"] in range(2, 20)
    assert api.groups()[0]["restarts"] == 0
    cluster.await_rest()


def test_positions_and_etas_come_from_finished_work(cluster, api):
    api.await_end(api.submit("step_ms=200"))
    api.await_job(api.submit("step_ms=200", num_inference_steps=200), lambda job: job["step"] > 0)
    low, normal = api.submit(priority="low"), api.submit()
    other_node = cluster.serve("--no-workers")

    second = other_node.await_job(low, lambda job: job["queue_position"] == 2 and job["eta_seconds"])
    first = other_node.job(normal)
    assert first["queue_position"] == 1
    assert first["eta_seconds"] > 25  # The running job has most of 40 s to go.
    assert second["eta_seconds"] > 25


def test_the_group_moves_on_while_its_sink_is_still_uploading(cluster):
    api = cluster.serve("--no-workers")
    # The obstacles fail checkpoints too. A group that hears so only after its render declines its next grant.
    jobs = [api.submit("chunk_ms=100") for _ in range(5)]
    (cluster.objects / "jobs").mkdir(exist_ok=True)
    obstacles = [cluster.objects / "jobs" / job for job in jobs[:3]]
    for obstacle in obstacles:
        obstacle.touch()

    cluster.worker()

    for job in jobs[:3]:
        api.await_job(job, lambda job: job["stage"] == "finalizing")
    wait_for(lambda: [group for group in api.groups("busy") if not group["job_id"]], "the bound on sinks")
    assert api.job(jobs[3])["status"] == "queued"
    for obstacle in obstacles:
        obstacle.unlink()
    assert [api.await_end(job)["attempts"] for job in jobs] == [1] * 5


def test_a_full_queue_answers_429(cluster):
    api = cluster.serve("--no-workers", "--max-queued", "2")
    first, _ = api.submit(), api.submit()
    refused = api.http.post("/v1/videos", json={"prompt": "a"})
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) > 0
    api.http.post(f"/v1/videos/{first}/cancel")
    assert api.submit()


def test_records_and_objects_expire_together(cluster):
    api = cluster.serve("--retention-hours", str(2 / 3600))
    job = api.await_end(api.submit())
    assert job["expires_at"] - job["completed_at"] == 2
    wait_for(lambda: api.http.get(f"/v1/videos/{job['id']}/content").status_code == 410, "expiry")
    wait_for(lambda: not (cluster.objects / "jobs" / job["id"]).exists(), "the video to go")
    assert api.get("/v1/videos")["data"] == []
    assert cluster.redis.client.keys(f"*{job['id']}") == [f"{{backlot}}:expired:{job['id']}"]
