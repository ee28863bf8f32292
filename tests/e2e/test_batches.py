"""Many requests that are checked together and fed to the queue a few at a time."""

import json

import pytest
from cluster import wait_for
from command import admin, backlot
from films import SHARED, post, sequence, serve_with_keys, shot_ids, tenant
from image_host import IMAGES
from receiver import Receiver
from recordings import accepted, data_url, refusal

QUICK = {"prompt": "silent=1"}
PICTURE = data_url(IMAGES / "wide.png")


def ended(client, batch):
    def found():
        now = client.get(f"/v1/batches/{batch['id']}").raise_for_status().json()
        return now if now["status"] != "in_progress" else None

    return wait_for(found, "the batch to end")


def items(client, batch, **query):
    return client.get(f"/v1/batches/{batch['id']}/items", params=query).raise_for_status().json()


def counts(batch):
    return {name: count for name, count in batch["counts"].items() if count}


@pytest.mark.sanitized
def test_a_batch_has_one_webhook_and_a_retry_makes_only_its_failures_again(cluster):
    api = cluster.serve("--allow-private-urls")
    with Receiver() as receiver:
        requests = [QUICK | {"seed": 5, "seconds": 5}, {"prompt": "nan=1"}, QUICK | {"metadata": {"row": "3"}}]
        fields = SHARED | {"requests": requests, "first_frame": PICTURE, "webhook_url": f"{receiver.url}/200"}
        batch = accepted(post(api, "/v1/batches", **fields))
        assert counts(ended(api.http, batch)) == {"total": 3, "completed": 2, "failed": 1}
        first = items(api.http, batch)["data"]
        assert [item["error"] and item["error"]["code"] for item in first] == [None, "non_finite_output", None]
        assert api.video(first[0]["video_id"]) == api.video(api.submit(**SHARED | requests[0], first_frame=PICTURE))
        last = api.job(first[2]["video_id"])
        assert (last["batch_id"], last["metadata"]) == (batch["id"], {"row": "3"})

        assert counts(accepted(post(api, f"/v1/batches/{batch['id']}/retry"))) == {
            "total": 3,
            "completed": 2,
            "queued": 1,
        }
        ended(api.http, batch)
        second = items(api.http, batch)["data"]
        assert [a["video_id"] == b["video_id"] for a, b in zip(first, second, strict=True)] == [True, False, True]
        cluster.await_rest()
        events = [json.loads(each.body) for each in receiver.posts]
    assert [(event["type"], event["data"]["counts"]["failed"]) for event in events] == [("batch.completed", 1)] * 2
    assert events[0]["id"] != events[1]["id"]

    assert len(cluster.stored("inputs/*/*")) == 1
    api.http.delete(f"/v1/batches/{batch['id']}").raise_for_status()
    assert api.http.get(f"/v1/batches/{batch['id']}").status_code == 404
    for video in {item["video_id"] for item in first + second}:
        api.http.delete(f"/v1/videos/{video}").raise_for_status()
    wait_for(lambda: not cluster.stored("inputs/*/*"), "the picture to be removed")
    assert cluster.redis.client.keys("{backlot}:batch*:*") == []


def test_every_request_is_checked_before_any_is_queued(cluster):
    api = cluster.serve("--no-workers")
    requests = [QUICK | {"first_frame": PICTURE}, QUICK | {"first_frame": "asset://none"}, QUICK | {"seconds": 99}, {}]
    reply = post(api, "/v1/batches", **SHARED, requests=[*requests, QUICK | {"n": 2}, "a ball"])
    assert refusal(reply)["param"] == "requests[1].first_frame"
    params = [(error["index"], error["param"]) for error in reply.json()["errors"]]
    assert params == [(1, "first_frame"), (2, "seconds"), (3, "prompt"), (4, "n"), (5, None)]
    assert accepted(post(api, "/v1/batches?dry_run=true", **SHARED, requests=requests[:1]))["total"] == 1
    assert "10000 requests" in refusal(post(api, "/v1/batches", requests=[QUICK] * 10_001))["message"]
    assert post(api, "/v1/batches", prompt="a" * 30_000, requests=[{}] * 10_000).status_code == 413
    assert api.get("/v1/batches")["data"] == api.get("/v1/videos")["data"] == []
    assert not cluster.stored("inputs/*/*")


def test_ten_thousand_requests_leave_room_for_others_and_are_cancelled_at_once(cluster):
    api = cluster.serve("--no-workers")
    request = SHARED | {"requests": [{"prompt": f"ball {number}"} for number in range(10_000)], "first_frame": PICTURE}
    batch, again = (
        accepted(api.http.post("/v1/batches", json=request, headers={"Idempotency-Key": "k"})) for _ in "ab"
    )
    assert (again["id"], counts(again)) == (batch["id"], {"total": 10_000, "queued": 10_000})
    other = api.http.post("/v1/batches", json=request | {"seed": 1}, headers={"Idempotency-Key": "k"})
    assert refusal(other)["code"] == "idempotency_key_reused"
    wait_for(lambda: items(api.http, batch, after=62, limit=1)["data"][0]["video_id"], "the first to be fed")
    assert api.job(api.submit())["queue_position"] == 65
    assert refusal(post(api, f"/v1/batches/{batch['id']}/retry"))["code"] == "wrong_state"

    assert counts(accepted(post(api, f"/v1/batches/{batch['id']}/cancel"))) == {"total": 10_000, "cancelled": 10_000}
    page = items(api.http, batch, after=9_997)
    assert ([(item["index"], item["status"]) for item in page["data"]], page["has_more"]) == (
        [(9_998, "cancelled"), (9_999, "cancelled")],
        False,
    )
    assert len(api.get("/admin/api/jobs?state=waiting")["data"]) == 1


def test_a_batch_is_fed_within_its_key_s_quota_across_a_crash(cluster):
    api = serve_with_keys(cluster, "--no-workers")
    client, other = tenant(api, "small", max_queued=4), tenant(api, "other")
    batch = accepted(client.post("/v1/batches", json=SHARED | {"requests": [QUICK] * 12}))
    wait_for(lambda: items(client, batch)["data"][1]["video_id"], "the first to be fed")
    assert [bool(item["video_id"]) for item in items(client, batch, limit=3)["data"]] == [True, True, False]
    accepted(client.post("/v1/videos", json=SHARED | QUICK))
    assert other.get("/v1/batches").json()["data"] == []
    assert other.post(f"/v1/batches/{batch['id']}/cancel").status_code == 404

    cluster.worker()
    wait_for(lambda: items(client, batch)["data"][3]["status"] == "completed", "some to be made")
    api.kill()
    api.start()
    assert counts(ended(client, batch)) == {"total": 12, "completed": 12}
    assert len(client.get("/v1/videos").json()["data"]) == 13


def test_an_operator_s_retry_takes_a_job_s_place_in_its_batch(cluster):
    api = cluster.serve("--no-workers")
    batch = accepted(post(api, "/v1/batches", **SHARED, requests=[QUICK]))
    job = wait_for(lambda: items(api.http, batch)["data"][0]["video_id"], "it to be fed")
    accepted(post(api, f"/admin/api/jobs/{job}/cancel"))
    assert counts(ended(api.http, batch)) == {"total": 1, "cancelled": 1}

    again = accepted(post(api, f"/admin/api/jobs/{job}/retry"))["id"]
    cluster.worker()
    assert counts(ended(api.http, batch)) == {"total": 1, "completed": 1}
    assert items(api.http, batch)["data"][0]["video_id"] == again


def test_an_operator_lists_and_cancels_any_tenant_s_batch(cluster):
    api = cluster.serve("--no-workers")
    batch = accepted(post(api, "/v1/batches", **SHARED, requests=[QUICK] * 100))
    assert [(each["id"], each["tenant"]) for each in admin(api, "batches")["data"]] == [(batch["id"], "default")]
    assert backlot("admin", "batches", "cancel", "--tenant", "default", "--yes", "--url", api.url).returncode != 0
    assert api.get("/admin/api/jobs?state=cancelled")["data"] == []
    assert counts(admin(api, "batches", "cancel", batch["id"])) == {"total": 100, "cancelled": 100}
    assert (admin(api, "batches")["data"], admin(api, "audit")["data"][0]["action"]) == ([], "batch.cancel")


def test_metadata_adds_to_the_shared_pairs(api):
    shared = {"metadata": {"client": "acme", "scene": "0"}}
    own = [QUICK, QUICK | {"metadata": {"scene": "1", "take": "a"}}]
    batch = ended(api.http, accepted(post(api, "/v1/batches", **SHARED | shared, requests=own)))
    film = sequence(api, *own, **shared)
    api.video(film["id"])
    for videos in ([item["video_id"] for item in items(api.http, batch)["data"]], shot_ids(api.job(film["id"]))):
        found = [api.job(video)["metadata"] for video in videos]
        assert found == [shared["metadata"], {"client": "acme", "scene": "1", "take": "a"}]

    many = QUICK | {"metadata": {f"key{number}": "a" for number in range(15)}}
    for path, field in (("/v1/batches", "requests"), ("/v1/sequences", "shots")):
        error = refusal(post(api, path, **SHARED | shared | {field: [many]}))
        assert (error["param"], "17 pairs" in error["message"]) == (f"{field}[0].metadata", True)


def test_no_list_takes_a_negative_limit_or_place(cluster):
    api = cluster.serve("--no-workers")
    batch = accepted(post(api, "/v1/batches", **SHARED, requests=[QUICK, QUICK]))
    of_items = f"/v1/batches/{batch['id']}/items"
    admin_lists = [f"/admin/api/{name}" for name in ("queue", "jobs", "batches", "audit", "webhooks")]
    asked = [(path, "limit") for path in (of_items, "/v1/batches", "/v1/videos", "/v1/assets", *admin_lists)]
    asked += [(of_items, "after"), ("/admin/api/audit", "after")]
    assert [(path, name) for path, name in asked if api.http.get(path, params={name: -1}).status_code != 400] == []
    assert items(api.http, batch, limit=0) == {"object": "list", "data": [], "has_more": True}
    assert [item["index"] for item in items(api.http, batch, after=0)["data"]] == [1]
