"""The counts by state, which must be what a search of every job finds."""

from collections import Counter

import pytest
from cluster import wait_for
from films import sequence
from test_mixed_releases import OLD, start_old
from test_packing import age, await_packing


def counted(api):
    counts = api.get("/admin/api/jobs/counts")
    return counts["exact"] and {state: count for state, count in counts["states"].items() if count}


def assert_counts(api, **expected):
    def found():
        page, states = {"next": ""}, Counter()
        while page["next"] is not None:
            page = api.get(f"/admin/api/jobs?after={page['next']}")
            states.update(job["state"] for job in page["data"])
        return states

    wait_for(lambda: found() == expected, f"the jobs to be {expected}")
    assert counted(api) == expected


def delete(api, *jobs):
    for job in jobs:
        api.http.delete(f"/v1/videos/{job}").raise_for_status()


def test_a_job_is_counted_once_in_each_state_that_it_passes_through(cluster):
    api = cluster.serve("--no-workers", "--host-name", "api")
    api.http.post("/admin/api/hosts/api/drain?absent=true").raise_for_status()  # So nothing is finished.
    assert_counts(api)
    paused = api.submit("silent=1", pause_after_step=1)
    film = sequence(api, {"prompt": "silent=1", "seconds": 1})["id"]
    assert_counts(api, waiting=2, shooting=1)

    cluster.worker()
    assert_counts(api, paused=1, succeeded=1, finishing=1)
    api.http.post(f"/v1/videos/{paused}/continue").raise_for_status()
    api.http.post("/admin/api/hosts/api/resume").raise_for_status()
    assert_counts(api, succeeded=3)

    failed = api.submit("nan=1")
    assert_counts(api, succeeded=3, failed=1)
    slow = api.submit("step_ms=500", num_inference_steps=200)
    assert_counts(api, succeeded=3, failed=1, running=1)
    api.http.post(f"/v1/videos/{slow}/cancel").raise_for_status()
    assert_counts(api, succeeded=3, failed=1, cancelled=1)

    unfinished = api.submit("silent=1", pause_after_step=1)
    assert_counts(api, succeeded=3, failed=1, cancelled=1, paused=1)
    delete(api, film, failed, slow, unfinished)
    assert_counts(api, succeeded=1)


def test_packed_jobs_are_counted_until_they_are_deleted_or_expire(cluster, api):
    jobs = [api.await_end(api.submit("silent=1"))["id"] for _ in range(2)]
    jobs.append(api.submit("step_ms=500", num_inference_steps=200))
    api.http.post(f"/v1/videos/{jobs[-1]}/cancel").raise_for_status()
    age(cluster, jobs)
    await_packing(cluster, jobs)
    assert cluster.redis.client.keys("{backlot}:in_state:*") == []
    api.await_end(api.submit("silent=1"))
    assert_counts(api, succeeded=3, cancelled=1)

    delete(api, jobs[0])
    assert_counts(api, succeeded=2, cancelled=1)
    assert api.terminate() == 0
    assert_counts(cluster.serve("--no-workers", "--retention-hours", "0.5"), succeeded=1)


@pytest.mark.skipif(not OLD.exists(), reason="the last release has not been built")
def test_what_the_last_release_ends_and_deletes_is_counted_too(cluster):
    old = start_old(cluster, "serve", "--no-workers")
    jobs = [old.submit() for _ in range(3)]
    old.http.post(f"/v1/videos/{jobs[0]}/cancel").raise_for_status()
    new = cluster.serve("--no-workers")
    new.http.post(f"/v1/videos/{jobs[1]}/cancel").raise_for_status()
    wait_for(lambda: counted(new), "the janitor")
    assert_counts(new, waiting=1, cancelled=2)

    delete(old, jobs[1], jobs[2])
    wait_for(lambda: counted(new), "the janitor")
    assert_counts(new, cancelled=1)
