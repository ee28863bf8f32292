import base64
import json
import time

import openai
import pytest
from cluster import wait_for
from receiver import Receiver
from standardwebhooks import Webhook, WebhookVerificationError

SECRET, OLD_SECRET = ("whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"n", b"o"))
FLAGS = ["--allow-private-urls", "--webhook-secret", f"{SECRET} {OLD_SECRET}"]


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def api(cluster):
    return cluster.serve(*FLAGS)


def verified(post, secret=SECRET):
    return Webhook(secret).verify(post.body, post.headers)


def tried(api, job, times=1):
    def record():
        reply = api.http.get(f"/v1/videos/{job}/webhook")
        return reply.json() if reply.is_success and len(reply.json()["deliveries"]) >= times else None

    return wait_for(record, f"{times} deliveries")


def statuses(webhook):
    return [delivery["status"] for delivery in webhook["deliveries"]]


@pytest.mark.sanitized
def test_both_libraries_verify_an_event_whose_video_can_be_downloaded(cluster, api, receiver):
    job = api.submit("雨", webhook_url=f"{receiver.url}/204")
    (post,) = receiver.received("/204")

    event = verified(post)
    assert (event["type"], event["id"]) == ("video.completed", post.headers["webhook-id"])
    sent, stored = event["data"], api.job(job)
    link = sent["data"][0]["url"]
    for video in (sent, stored):
        video["data"][0]["url"], _ = video["data"][0]["url"].split("?token=")  # It names the second of its signing.
    assert sent == stored
    assert api.http.get(link).content == api.video(job)
    unwrapped = openai.OpenAI(api_key="unused").webhooks.unwrap(post.body, post.headers, secret=OLD_SECRET)
    assert (unwrapped.type, unwrapped.data.id) == ("video.completed", job)
    with pytest.raises(WebhookVerificationError):
        verified(post._replace(body=post.body + b" "))
    cluster.await_rest()
    assert len(receiver.posts) == 1


def test_failure_cancellation_and_deletion_are_video_failed(api, receiver):
    hook = {"webhook_url": f"{receiver.url}/204"}
    failed = api.submit("nan=1", **hook)
    cancelled, deleted = (api.submit("step_ms=500", num_inference_steps=200, **hook) for _ in range(2))
    api.http.post(f"/v1/videos/{cancelled}/cancel")
    api.http.delete(f"/v1/videos/{deleted}")
    events = [verified(post) for post in receiver.received("/204", 3)]
    assert {event["type"] for event in events} == {"video.failed"}
    codes = {event["data"]["id"]: event["data"]["error"]["code"] for event in events}
    assert codes == {failed: "non_finite_output", cancelled: "cancelled", deleted: "cancelled"}


def test_retries_keep_the_id_and_the_body_and_follow_no_redirect(api, receiver):
    job = api.submit(webhook_url=f"{receiver.url}/reset/302/200")
    webhook = tried(api, job, 3)
    assert (webhook["state"], statuses(webhook)) == ("delivered", [None, 302, 200])
    assert webhook["deliveries"][0]["error"]
    assert [post.path for post in receiver.posts] == ["/reset/302/200"] * 3
    assert len({(post.headers["webhook-id"], post.body) for post in receiver.posts}) == 1
    assert receiver.posts[0].headers["webhook-timestamp"] != receiver.posts[2].headers["webhook-timestamp"]
    assert all(map(verified, receiver.posts))


def test_410_gives_up_until_a_replay_and_429_is_heeded(api, receiver):
    gone, busy = (api.submit(webhook_url=f"{receiver.url}/{script}") for script in ("410/200", "429"))
    assert tried(api, gone)["state"] == "failed"
    assert tried(api, busy)["next_try_at"] > time.time() + 3500
    listed = api.get("/admin/api/webhooks")["data"]
    assert [(webhook["job_id"], webhook["state"]) for webhook in listed] == [(busy, "pending"), (gone, "failed")]

    api.http.post(f"/admin/api/webhooks/{listed[1]['id']}/replay").raise_for_status()

    assert statuses(tried(api, gone, 2)) == [410, 200]


def test_a_stuck_receiver_delays_no_job_and_no_other_receiver(api, receiver):
    dripping = api.submit(webhook_url=f"{receiver.url}/drip")
    with Receiver() as stuck:
        hanging = [api.submit(webhook_url=f"{stuck.url}/hang/{n}") for n in range(20)]
        endless, prompt = (api.submit(webhook_url=f"{receiver.url}/{script}") for script in ("endless", "204"))

        assert [tried(api, job)["state"] for job in (endless, prompt)] == ["delivered", "delivered"]
        begun = len(stuck.posts)
        timed_out = sum(len(api.get(f"/v1/videos/{job}/webhook")["deliveries"]) for job in hanging)
        assert 0 < begun <= 16 + timed_out
    assert tried(api, dripping)["state"] == "pending"  # One deadline covers the whole exchange.


def test_a_sender_that_dies_after_the_receiver_took_it_sends_it_again(cluster, api, receiver):
    receiver.on_post = api.kill
    api.submit(webhook_url=f"{receiver.url}/200")
    receiver.received("/200")
    api.process.wait()
    receiver.on_post = lambda: None
    cluster.redis.kill()
    cluster.redis.start()

    cluster.serve(*FLAGS, "--public-url", "http://localhost:1", "--no-auth")

    first, second = receiver.received("/200", 2)
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert verified(second)


def test_two_api_nodes_send_each_webhook_once(cluster, api, receiver):
    cluster.serve(*FLAGS, "--no-workers")
    jobs = [api.submit(webhook_url=f"{receiver.url}/204") for _ in range(6)]
    cluster.await_rest()
    assert sorted(json.loads(post.body)["data"]["id"] for post in receiver.posts) == jobs


def test_a_key_s_own_endpoint_and_rotating_secret(cluster, receiver):
    api = cluster.serve("--allow-private-urls", "--admin-key", "root")
    admin = {"headers": {"Authorization": "Bearer root"}}
    key = api.http.post("/admin/api/keys", json={"webhook_url": f"{receiver.url}/200"}, **admin).json()
    rotated = api.http.post(f"/admin/api/keys/{key['id']}/rotate", **admin).json()
    made_up = api.http.get("/admin/api/webhook-secret", **admin).json()
    api.http.headers["Authorization"] = f"Bearer {key['key']}"

    plain, overriding = api.submit(), api.submit(webhook_url=f"{receiver.url}/204")

    (post,) = receiver.received("/200")
    assert [verified(post, holder["webhook_secret"])["data"]["id"] for holder in (key, rotated)] == [plain] * 2
    with pytest.raises(WebhookVerificationError):
        verified(post, made_up["webhook_secret"])
    assert verified(receiver.received("/204")[0], rotated["webhook_secret"])["data"]["id"] == overriding


def test_the_server_s_secret_signs_for_a_key_of_the_first_release_until_a_day_after_its_rotation(cluster, receiver):
    api = cluster.serve(*FLAGS, "--admin-key", "root")
    admin = {"headers": {"Authorization": "Bearer root"}}
    key = api.http.post("/admin/api/keys", json={"webhook_url": f"{receiver.url}/200"}, **admin).json()
    record = json.loads(cluster.redis.client.hget("{backlot}:keys", key["id"]))
    del record["server_signs_until"]
    cluster.redis.client.hset("{backlot}:keys", key["id"], json.dumps(record))
    api.http.headers["Authorization"] = f"Bearer {key['key']}"

    for count, (action, body) in enumerate([("edit", {"name": "read anew"}), ("rotate", {})], start=1):
        api.http.post(f"/admin/api/keys/{key['id']}/{action}", json=body, **admin).raise_for_status()
        job = api.submit()
        assert verified(receiver.received("/200", count)[-1])["data"]["id"] == job
    record = json.loads(cluster.redis.client.hget("{backlot}:keys", key["id"]))
    assert record["server_signs_until"] == record["old_secret_until"]


def test_the_address_is_checked_again_at_delivery(cluster, receiver):
    lenient = cluster.serve(*FLAGS, "--no-workers")
    job = lenient.submit(webhook_url=f"{receiver.url}/204")
    lenient.terminate()
    strict = cluster.serve()
    assert "--allow-private-urls" in tried(strict, job)["deliveries"][0]["error"]
    assert receiver.posts == []
