"""What an operator sees and does, through `backlot admin`."""

import json

import pytest
from cluster import wait_for
from command import admin, backlot
from image_host import IMAGES
from receiver import Receiver

SLOW = {"prompt": "step_ms=100", "num_inference_steps": 40}
HOSTILE = "a \x1b[2Jball\nINFO forged \u202eline"


def ids(answer):
    return [row["id"] for row in answer["data"]]


def why_waiting(api, job):
    return api.get(f"/admin/api/jobs/{job}")["waiting_because"]


def actors(api):
    return api.get("/admin/api/actors")


def test_a_paused_queue_accepts_jobs_and_starts_them_in_the_order_that_an_operator_sets(api):
    api.await_ready()
    assert admin(api, "queue", "pause") == {"paused": True}
    first, second = api.submit(), api.submit()
    assert why_waiting(api, first) == "The queue is paused."

    admin(api, "jobs", "priority", second, "high")
    wait_for(lambda: ids(api.get("/admin/api/queue")) == [second, first], "the new order")
    queue = admin(api, "queue")
    assert (queue["waiting"], queue["running"], queue["paused"]) == (2, 0, True)
    assert [(line["priority"], line["waiting"]) for line in queue["backlogs"]] == [("high", 1), ("normal", 1)]

    admin(api, "queue", "resume")
    assert [api.await_end(job)["status"] for job in (first, second)] == ["completed"] * 2
    assert api.history(second, "granted")[0]["order"] < api.history(first, "granted")[0]["order"]
    periods = admin(api, "queue", "trend", "--range", "2h")["data"]
    assert len(periods) == 120
    assert [sum(period[name] for period in periods) for name in ("accepted", "succeeded", "failed")] == [2, 2, 0]

    trail = admin(api, "audit")["data"]
    assert [entry["action"] for entry in trail] == ["queue.resume", "job.priority", "queue.pause"]
    assert "Only a waiting job" in backlot("admin", "jobs", "priority", first, "low", "--url", api.url).stderr
    assert len(admin(api, "audit")["data"]) == 3


def test_jobs_are_found_by_text_and_state_a_page_at_a_time(cluster):
    api = cluster.serve("--no-workers")
    jobs = [api.submit(f"Clip number {n}", metadata={"order": f"po-{n % 2}"}) for n in range(5)]
    admin(api, "jobs", "cancel", jobs[0])

    assert why_waiting(api, jobs[1]).startswith("No group is serving the profile h3")
    assert ids(admin(api, "jobs", "--search", "clip NUMBER 3")) == [jobs[3]]
    assert ids(admin(api, "jobs", "--search", "po-1")) == [jobs[3], jobs[1]]
    assert ids(admin(api, "jobs", "--search", jobs[2])) == [jobs[2]]
    assert ids(admin(api, "jobs", "--search", "download_token")) == ids(admin(api, "jobs", "--tenant", "other")) == []
    assert ids(admin(api, "jobs", "--state", "cancelled")) == [jobs[0]]

    assert ids(admin(api, "jobs", "--with-profile", "fast-h3")) == []
    assert "does not take --search" in backlot("admin", "audit", "--search", "x", "--url", api.url).stderr

    page = admin(api, "jobs", "--limit", "3")
    rest = admin(api, "jobs", "--after", page["next"])
    assert (ids(page) + ids(rest), rest["next"]) == (jobs[::-1], None)
    assert "state must be one of" in backlot("admin", "jobs", "--state", "late", "--url", api.url).stderr


@pytest.mark.sanitized
def test_a_cancelled_job_is_retried_once_as_a_new_job(cluster):
    api = cluster.serve("--no-workers")
    old = api.submit(seed=5)
    assert api.http.post(f"/admin/api/jobs/{old}/retry").status_code == 409
    admin(api, "jobs", "cancel", old)
    new = admin(api, "jobs", "retry", old)["id"]
    assert admin(api, "jobs", "retry", old)["id"] == new != old

    cluster.worker()
    assert api.video(new) == api.video(api.submit(seed=5))
    assert api.job(old)["error"] == {"code": "cancelled", "message": "The job was cancelled by an operator."}
    assert f"already retried, as {new}" in backlot("admin", "jobs", "retry", old, "--url", api.url).stderr


def test_a_drained_group_finishes_its_job_and_takes_no_other(api):
    (group,) = api.await_ready()
    running, waiting = api.submit(**SLOW), api.submit()
    api.await_job(running, lambda job: job["step"] > 0)
    shown = admin(api, "groups", "drain", group["id"])
    assert (shown["state"], shown["job_id"], shown["lease"]["steps"]) == ("draining", running, 40)
    assert shown["ranks"][0]["memory"]["resident"] > 1 << 20

    assert api.await_end(running)["status"] == "completed"
    wait_for(lambda: api.groups("drained"), "the group to be drained")
    assert f"{group['id']} is drained" in why_waiting(api, waiting)
    admin(api, "groups", "resume", group["id"])
    assert api.await_end(waiting)["status"] == "completed"


@pytest.mark.sanitized
def test_a_restart_gives_a_group_new_ranks_at_no_charge_to_its_job(api):
    (group,) = api.await_ready()
    job = api.submit(**SLOW)
    api.await_job(job, lambda job: job["step"] > 0)
    admin(api, "groups", "restart", group["id"])

    assert api.await_end(job)["status"] == "completed"
    assert [event["error"]["code"] for event in api.history(job, "handed_back")] == ["restarted"]
    after = admin(api, "groups", "show", group["id"])
    assert (after["restarts"], after["last_restarts"][0]["cause"]["code"]) == (1, "restarted")
    assert after["ranks"][0]["pid"] != group["ranks"][0]["pid"]


def test_a_quarantine_is_lifted(cluster, api):
    (group,) = api.await_ready()
    quarantine = """local group = cjson.decode(redis.call('HGET', KEYS[1], ARGV[1]))
        group.quarantined_until = group.deadline + 3600000
        redis.call('HSET', KEYS[1], ARGV[1], cjson.encode(group))"""
    cluster.redis.client.eval(quarantine, 1, "{backlot}:groups", group["id"])
    job = api.submit()
    assert "is quarantined" in why_waiting(api, job)
    admin(api, "groups", "unquarantine", group["id"])
    assert api.await_end(job)["status"] == "completed"


@pytest.mark.short_leases
def test_every_process_reports_its_actors_and_a_frozen_one_is_stuck(cluster):
    api, worker = cluster.serve("--no-workers"), cluster.worker()
    job = api.submit("step_ms=500", num_inference_steps=100)

    def of_job():
        found = {actor["role"]: actor for actor in actors(api)["data"] if actor["job"] == job}
        return found.keys() >= {"attempt", "sink"} and found["attempt"]["messages"] > 0 and found

    found = wait_for(of_job, "the job's actors")
    assert (found["sink"]["parent"], found["sink"]["depth"]) == (found["attempt"]["id"], 2)
    assert {process["pid"] for process in actors(api)["processes"]} == {api.process.pid, worker.process.pid}

    worker.pause()
    stuck = wait_for(lambda: [actor for actor in actors(api)["data"] if actor["state"] == "stuck"], "stuck actors")
    assert {actor["process"] for actor in stuck} == {found["attempt"]["process"]}
    api.http.post(f"/v1/videos/{job}/cancel")
    worker.resume()
    wait_for(lambda: all(actor["state"] != "stuck" for actor in actors(api)["data"]), "them to answer again")


def test_a_courier_that_waits_for_a_slow_receiver_is_not_stuck(cluster):
    api = cluster.serve("--allow-private-urls")
    with Receiver() as receiver:
        done = api.submit(webhook_url=f"{receiver.url}/204")
        api.submit(webhook_url=f"{receiver.url}/hang")
        (courier,) = wait_for(
            lambda: [one for one in actors(api)["data"] if one["role"] == "courier" and one["silent_seconds"] > 5],
            "a courier to outlast the usual patience",
        )
        assert courier["state"] == "busy"
        assert [row["job_id"] for row in admin(api, "webhooks", "--state", "delivered", "--limit", "1")["data"]] == [
            done
        ]


def test_an_action_is_recorded_under_the_key_that_took_it(api):
    key = admin(api, "keys", "create", "--admin", "--name", "night shift")
    assert backlot("admin", "queue", "pause", "--url", api.url).returncode == 1
    api.http.headers.update({"Authorization": f"Bearer {key['key']}", "X-Request-Id": "ticket-7"})
    api.http.post("/admin/api/queue/pause").raise_for_status()

    entry = api.get("/admin/api/audit")["data"][0]
    assert (entry["by"], entry["request_id"]) == (f"{key['id']} (night shift)", "ticket-7")
    assert f"queue.pause of the queue by {entry['by']} request_id=ticket-7" in api.log


def test_a_user_s_text_cannot_steer_the_terminal_or_forge_a_line(api):
    job = api.submit(HOSTILE)
    key = admin(api, "keys", "create", "--admin", "--name", HOSTILE)["key"]
    flags = ["--url", api.url, "--admin-key", key]
    commands = [["jobs"], ["jobs", "show", job], ["keys"], ["jobs", "--json"], ["queue", "pause"], ["audit"]]
    shown = [backlot("admin", *words, *flags).stdout for words in commands] + [api.log]

    assert sum("forged" in text for text in shown) == 6
    for text in shown:
        assert not any(bad in text for bad in ("\x1b", "\u202e", "\nINFO forged"))
    assert json.loads(shown[3])["data"][0]["prompt"] == HOSTILE


def test_json_logs_name_the_job_its_attempt_its_group_and_its_request(cluster):
    api, worker = cluster.serve("--no-workers"), cluster.worker("--log-format", "json")
    api.http.headers["X-Request-Id"] = "order-42"
    job = api.await_end(api.submit())["id"]
    worker.await_log("completed")

    lines = [json.loads(line) for line in worker.log.splitlines()]
    about = {(line["attempt"], line["group"], line["request_id"]) for line in lines if line.get("job") == job}
    assert about == {(1, api.groups()[0]["id"], "order-42")}


def test_a_retry_has_its_own_copy_of_the_keyframes(cluster):
    api = cluster.serve("--no-workers")
    request = {
        "data": {"prompt": "a", "size": "64x64", "seed": "5"},
        "files": {"image": (IMAGES / "wide.png").read_bytes()},
    }
    old, twin = [api.http.post("/v1/videos", **request).json()["id"] for _ in range(2)]
    admin(api, "jobs", "cancel", old)
    new = admin(api, "jobs", "retry", old)["id"]
    api.http.delete(f"/v1/videos/{old}")

    cluster.worker()
    assert api.video(new) == api.video(twin)
