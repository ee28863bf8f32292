"""The Python client when replies are lost, files are cut and servers go away."""

import email.utils
import io
import threading
import time

import backlot
import pytest
from backlot import Backlot
from bad_network import BadNetwork, cut_after, flip_a_bit, lose_reply, lose_request, refuse
from cluster import wait_for
from command import admin
from image_host import IMAGES, ImageHost

SMALL = {"size": "64x64", "num_inference_steps": 2}
PICTURE, OTHER = IMAGES / "square.webp", IMAGES / "wide.png"
CONTENT = "GET .*/content"


@pytest.fixture
def network(api):
    with BadNetwork(api) as network:
        yield network


@pytest.fixture
def client(network):
    with Backlot(network.url) as client:
        yield client


def ids_in(api, collection):
    return sorted(item["id"] for item in api.get(f"/v1/{collection}")["data"])


def test_every_call_that_makes_something_makes_it_once_though_its_reply_is_lost(client, network, api):
    def lost(call, *arguments, **fields):
        network.seen.clear()
        network.plan("POST .*", lose_reply, cut_after(10))
        made = call(*arguments, **fields)
        tries = network.requests("POST .*")
        assert (len(tries), len({(each.headers["idempotency-key"], each.body) for each in tries})) == (3, 1)
        return made

    video = lost(client.videos.create, "a", **SMALL, first_frame=io.BytesIO(PICTURE.read_bytes()))
    client.videos.wait(video)
    film = lost(client.sequences.create, [{"prompt": "a"}, {"prompt": "b"}], **SMALL, seconds=1)
    others = [
        lost(client.videos.rerun, video),
        lost(client.videos.extend, video, "b"),
        lost(client.sequences.retake, film, shot=0),
    ]
    assert ids_in(api, "videos") == sorted(each.id for each in [video, film, *others])
    asset = lost(client.assets.create, io.BytesIO(PICTURE.read_bytes()))
    assert (ids_in(api, "assets"), api.get("/v1/assets")["used_bytes"]) == ([asset.id], PICTURE.stat().st_size)
    batch = lost(client.batches.create, [{"prompt": "a"}], **SMALL)
    assert ids_in(api, "batches") == [batch.id]


def test_a_prompt_is_enhanced_once_and_a_failure_to_is_not_retried(cluster, language_model):
    with BadNetwork(cluster.serve("--no-workers", *language_model.flags)) as network:
        client = Backlot(network.url)
        network.plan("POST /v1/videos", lose_reply)
        video = client.videos.create("A fox.", enhance_prompt=True)
        assert (video.original_prompt, "Draft 1" in video.prompt) == ("A fox.", True)
        language_model.will_say("")
        with pytest.raises(backlot.ServerError) as caught:
            client.videos.create("A hen.", enhance_prompt=True)
    assert (caught.value.code, len(language_model.asked)) == ("enhancement_failed", 2)


def test_a_batch_s_retry_runs_once_though_it_has_ended_before_it_is_sent_again(client, network, api):
    batch = client.batches.wait(client.batches.create([{"prompt": "nan=1"}], **SMALL))

    def lose_reply_until_it_ends(forward):
        lose_reply(forward)
        wait_for(lambda: api.get(f"/v1/batches/{batch.id}")["status"] == "completed", "the retry to end")

    network.plan("POST .*/retry", lose_reply, lose_reply_until_it_ends)
    assert client.batches.retry(batch).status == "completed"
    assert len(ids_in(api, "videos")) == 2
    client.batches.wait(client.batches.retry(batch))
    assert len(ids_in(api, "videos")) == 3


def test_an_asset_s_key_names_one_upload_even_once_its_link_is_dead(cluster):
    client = Backlot(cluster.serve("--no-workers", "--allow-private-urls").url)
    with ImageHost() as host:
        asset = client.assets.create(f"{host.url}/{PICTURE.name}", idempotency_key="one")
    assert client.assets.create(f"{host.url}/{PICTURE.name}", idempotency_key="one") == asset
    for file, name in [(OTHER, None), (PICTURE, "named")]:
        with pytest.raises(backlot.Refused) as caught:
            client.assets.create(file, name=name, idempotency_key="one")
        assert caught.value.code == "idempotency_key_reused"
    assert client.assets.create(PICTURE, idempotency_key="two").id != asset.id
    assert len(cluster.stored("assets/*/file")) == 2


def test_an_asset_s_key_is_not_shared_between_end_users(cluster):
    api = cluster.serve("--no-workers")
    tokens = [api.http.post("/v1/tokens", json={"metadata": {"user": user}}).json()["token"] for user in "aab"]
    ids = [Backlot(api.url, api_key=token).assets.create(PICTURE, idempotency_key="one").id for token in tokens]
    assert ids[0] == ids[1] != ids[2]


def test_a_repeated_cancel_continue_or_delete_is_no_error(client, network, api):
    take = client.videos.wait(client.videos.create("a", **SMALL, pause_after_step=1))
    slow = client.videos.create("step_ms=1000", size="64x64")
    batch, asset = client.batches.create([{"prompt": "step_ms=1000"}]), client.assets.create(PICTURE)
    for call, subject in [
        (client.videos.continue_, take),
        (client.videos.cancel, slow),
        (client.batches.cancel, batch),
        (client.videos.delete, slow),
        (client.batches.delete, batch),
        (client.assets.delete, asset),
    ]:
        network.seen.clear()
        network.plan(".*", lose_reply)
        call(subject)
        assert len(network.seen) == 2
    assert (slow.id in ids_in(api, "videos"), ids_in(api, "batches"), ids_in(api, "assets")) == (False, [], [])


def test_the_server_s_advice_on_retrying_is_followed(client, network, api, caplog):
    def tries(*faults):
        network.seen.clear()
        network.plan("POST /v1/videos", *faults)
        try:
            client.videos.create("a", **SMALL)
        except backlot.BacklotError as error:
            return len(network.seen), type(error)
        return len(network.seen), None

    assert tries(refuse(429, "queue_full", retry_after=1)) == (2, None)
    assert network.seen[1].at - network.seen[0].at >= 1
    assert "It is queue_full. Trying again for up to 120 s." in caplog.text
    assert tries(refuse(409, "anything", x_should_retry="true"), refuse(502, None)) == (3, None)
    assert tries(refuse(503, "outcome_unknown", after_forwarding=True, x_should_retry="false")) == (2, None)
    assert len(ids_in(api, "videos")) == 3

    assert tries(refuse(503, "anything", x_should_retry="false")) == (1, backlot.ServerError)
    assert tries(refuse(500, "internal_error")) == (1, backlot.ServerError)
    tomorrow = email.utils.formatdate(time.time() + 86400, usegmt=True)
    assert tries(refuse(429, "quota_exceeded", retry_after=tomorrow)) == (1, backlot.RateLimited)


def test_giving_up_says_whether_a_job_may_exist_and_how_to_find_it(network, api):
    client = Backlot(network.url, retry_seconds=0.3)
    network.plan("POST /v1/videos", lose_reply, *[lose_request] * 20)
    with pytest.raises(backlot.OutcomeUnknown) as caught:
        client.videos.create("a", **SMALL)
    assert caught.value.idempotency_key in str(caught.value)
    video = Backlot(api.url).videos.create("a", **SMALL, idempotency_key=caught.value.idempotency_key)
    assert ids_in(api, "videos") == [video.id]

    assert api.terminate() == 0
    with pytest.raises(backlot.Unreachable, match=api.url):  # Without the password.
        Backlot(api.url.replace("//", "//user:password@"), retry_seconds=0.3).videos.create("a")


def test_a_submit_whose_outcome_redis_hid_makes_one_job(cluster, proxy):
    api = cluster.serve("--no-workers")
    cluster.other_redis = proxy.url
    behind_proxy = cluster.serve("--no-workers")
    cluster.other_redis = None
    proxy.trap("submit", delivered=True, action=proxy.cut)

    def fail_and_mend(forward):
        reply = forward()
        proxy.mend()
        return reply

    with BadNetwork(behind_proxy) as network:
        network.plan("POST /v1/videos", fail_and_mend)
        video = Backlot(network.url).videos.create("a")
        assert len(network.seen) > 1
    assert ids_in(api, "videos") == [video.id]


def test_a_download_goes_on_from_where_it_was_cut_and_is_checked(client, network, api, tmp_path):
    video = client.videos.wait(client.videos.create("a", **SMALL))
    folder = tmp_path / "clips"
    folder.mkdir()
    network.plan(CONTENT, cut_after(1000), refuse(503, "server_busy"), cut_after(500))
    assert client.videos.download(video, folder / "clip.mp4").read_bytes() == api.video(video.id)
    ranges = [request.headers.get("range") for request in network.requests(CONTENT)]
    assert ranges == [None, "bytes=1000-", "bytes=1000-", "bytes=1500-"]

    # Its route takes no Range.
    asset = client.assets.create(PICTURE)
    network.plan(CONTENT, cut_after(20))
    assert client.assets.download(asset, folder / "asset").read_bytes() == PICTURE.read_bytes()

    for collection, subject in [(client.videos, video), (client.assets, asset)]:
        network.plan(CONTENT, cut_after(20), flip_a_bit)
        with pytest.raises(backlot.DamagedDownload, match=subject.id):
            collection.download(subject, folder / "clip.mp4")
    assert (folder / "clip.mp4").read_bytes() == api.video(video.id)
    assert sorted(file.name for file in folder.iterdir()) == ["asset", "clip.mp4"]


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_events_and_waits_go_on_through_a_restart(cluster, api, stop):
    admin(api, "queue", "pause")
    api.await_ready()
    front = cluster.serve("--no-workers")
    client = Backlot(front.url)
    video = client.videos.create("a", **SMALL)
    events = client.videos.events(video)
    assert next(events).status == "queued"

    getattr(front, stop)()
    admin(api, "queue", "resume")
    restart = threading.Timer(0.3, front.start)
    restart.start()
    assert client.videos.wait(video).status == "completed"
    restart.join()
    assert list(events)[-1].status == "completed"


def test_events_end_with_an_error_when_their_key_is_revoked(cluster):
    api = cluster.serve("--no-workers", "--admin-key", "the-admin-key")
    key = admin(api, "keys", "create", "--admin-key", "the-admin-key")
    client = Backlot(api.url, api_key=key["key"])
    events = client.videos.events(client.videos.create("a"))
    next(events)
    admin(api, "keys", "revoke", key["id"], "--admin-key", "the-admin-key")
    with pytest.raises(backlot.AccessDenied):
        list(events)
