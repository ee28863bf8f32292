"""Cancelling and retrying every job that a filter finds."""

import json
import os
import pty
import subprocess

import pytest
from cluster import BIN, clean_environment
from command import admin, backlot


@pytest.fixture
def api(cluster):
    return cluster.serve("--no-workers")


def bulk(api, action, **query):
    """The answer's pages."""
    pages = [api.http.post(f"/admin/api/jobs/{action}", params=query).raise_for_status().json()]
    if pages[0]["next"]:
        pages += bulk(api, action, **query | {"after": pages[0]["next"], "as_of": pages[0]["as_of"]})
    return pages


def total(pages):
    return sum(page["count"] for page in pages)


def prompts(api, state):
    return sorted(job["prompt"] for job in api.get(f"/admin/api/jobs?state={state}&limit=100")["data"])


@pytest.mark.sanitized
def test_a_count_changes_nothing_and_its_confirmation_spares_later_jobs(api):
    rain = [api.submit(f"rain {number}") for number in range(3)]
    api.submit("snow")
    counted = bulk(api, "cancel", q="rain")
    assert (total(counted), prompts(api, "cancelled")) == (3, [])

    late = api.submit("rain, later")
    assert total(bulk(api, "cancel", q="rain", as_of=counted[0]["as_of"], confirm="true")) == 3
    assert prompts(api, "waiting") == ["rain, later", "snow"]
    audit = api.get("/admin/api/audit")["data"]
    assert sorted((entry["action"], entry["subject"]) for entry in audit) == [("job.cancel", id) for id in sorted(rain)]

    counted = bulk(api, "retry", q="rain")
    api.http.post(f"/v1/videos/{late}/cancel").raise_for_status()
    assert total(counted) == total(bulk(api, "retry", q="rain", as_of=counted[0]["as_of"], confirm="true")) == 3
    assert prompts(api, "waiting") == ["rain 0", "rain 1", "rain 2", "snow"]
    assert total(bulk(api, "retry", q="rain")) == 1  # Each of the others has had its retry.


@pytest.mark.parametrize(
    ("action", "query", "param"),
    [
        ("cancel", {"confirm": "true"}, "as_of"),
        ("cancel", {"confirm": "maybe", "as_of": 1}, "confirm"),
        ("cancel", {"as_of": "soon"}, "as_of"),
        ("cancel", {"tennant": "acme"}, "tennant"),
        ("cancel", {"state": "failed"}, "state"),
        ("retry", {"state": "waiting"}, "state"),
        ("retry", {"after": "waiting.waiting:1", "as_of": 1}, "after"),
    ],
)
def test_a_mistaken_call_is_refused(api, action, query, param):
    reply = api.http.post(f"/admin/api/jobs/{action}", params=query)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


def test_many_jobs_come_in_pages_and_each_is_taken_once(api):
    for _ in range(1100):
        api.submit()
    assert len(bulk(api, "cancel")) > 1
    done = admin(api, "jobs", "cancel", "--state", "waiting", "--yes")
    assert (done["counted"], done["count"], prompts(api, "waiting")) == (1100, 1100, [])


def test_a_job_that_cannot_be_retried_is_reported_and_stops_no_other(cluster):
    api = cluster.serve("--no-workers", "--max-queued", "2")
    for _ in range(3):
        api.http.post(f"/v1/videos/{api.submit()}/cancel").raise_for_status()
    result = backlot("admin", "jobs", "retry", "--state", "cancelled", "--yes", "--json", "--url", api.url)
    done = json.loads(result.stdout)
    assert (result.returncode, done["count"], [job["code"] for job in done["skipped"]]) == (1, 2, ["queue_full"])


def test_the_command_shows_the_count_and_asks(api):
    api.submit("rain")
    api.submit("snow")
    words = ["admin", "jobs", "cancel", "--search", "rain", "--url", api.url]

    def answer(typed, *, on_terminal=True):
        keyboard, stdin = pty.openpty() if on_terminal else reversed(os.pipe())
        os.write(keyboard, typed)
        command = [BIN / "backlot", *words]
        result = subprocess.run(
            command, stdin=stdin, capture_output=True, text=True, env=clean_environment(), timeout=60, check=False
        )
        os.close(keyboard)
        os.close(stdin)
        assert "1 job(s)" in result.stderr
        return result.returncode, prompts(api, "cancelled")

    assert answer(b"y\n", on_terminal=False) == (1, [])
    assert answer(b"\n") == (1, [])
    assert "a filter" in backlot("admin", "jobs", "cancel", "--yes", "--url", api.url).stderr
    assert backlot(*words, BACKLOT_YES="true").returncode == 1
    assert answer(b"y\n") == (0, ["rain"])


def test_running_jobs_and_sequences_are_cancelled_and_a_sequence_is_retried_whole(cluster):
    api = cluster.serve()
    running = api.submit("step_ms=500", num_inference_steps=200)
    api.await_job(running, lambda job: job["status"] == "in_progress")
    shots = [{"prompt": "one"}, {"prompt": "two"}]
    film = {"size": "64x64", "num_inference_steps": 2, "seconds": 1, "shots": shots}
    sequence = api.http.post("/v1/sequences", json=film).raise_for_status().json()["id"]
    admin(api, "jobs", "cancel", "--tenant", "default", "--yes")
    assert [api.job(job)["error"]["code"] for job in (running, sequence)] == ["cancelled"] * 2

    assert admin(api, "jobs", "retry", "--search", "two", "--yes")["counted"] == 1
    assert api.await_end(api.get("/v1/videos")["data"][0]["id"])["num_frames"] == 48
