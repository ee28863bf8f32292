"""The Python client's calls, against a server that is well."""

import base64
import io
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import backlot
import pytest
from backlot import Backlot, results
from cluster import ROOT
from command import admin
from image_host import IMAGES
from media import probe
from receiver import Receiver
from recordings import ffmpeg, tone

SMALL = {"size": "64x64", "num_inference_steps": 2}
PICTURE, OTHER = IMAGES / "square.webp", IMAGES / "wide.png"
SECRET, OTHER_SECRET = ("whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"a", b"b"))


@pytest.fixture
def api(cluster, tmp_path):
    (tmp_path / "loras").mkdir()
    flags = ["--profile", "h3,h3-ref", "--allow-private-urls", "--webhook-secret", SECRET]
    return cluster.serve(*flags, "--lora-dir", tmp_path / "loras")


@pytest.fixture
def client(api):
    with Backlot(api.url) as client:
        yield client


def test_a_video_is_made_read_downloaded_and_deleted(client, api, tmp_path):
    video = client.videos.create("雨 step_ms=50", **SMALL, first_frame=PICTURE, seed=2**64 - 1, formats=["wav"])
    seen = []
    done = client.videos.wait(video, on_progress=seen.append)

    assert (done.id, done.status, done.task, done.seed, done.error) == (video.id, "completed", "fl2va", 2**64 - 1, None)
    assert (done.prompt, round(done.seconds * done.fps), done.shots) == ("雨 step_ms=50", done.num_frames, [])
    assert done.provenance.fingerprint == done.raw["provenance"]["fingerprint"]
    assert done.raw["flow_shift"] > 0
    assert seen[-1] == done == pickle.loads(pickle.dumps(done))
    assert repr(done) == f"Video(id='{video.id}', status='completed', stage='done', progress=100)"

    clip = client.videos.download(video, tmp_path / "clip.mp4")
    assert clip.read_bytes() == api.video(video.id) == api.http.get(done.url).content
    assert client.videos.download(video.id, clip, variant="wav").stat().st_size == done.formats[0].bytes
    client.videos.delete(video)
    with pytest.raises(backlot.NotFound):
        client.videos.delete(video)


def test_a_file_is_the_same_input_in_every_form(client, api):
    asset = client.assets.create(PICTURE)
    forms = [PICTURE, PICTURE.read_bytes(), io.BytesIO(PICTURE.read_bytes()), asset, asset.id]
    videos = [client.videos.create("a", **SMALL, first_frame=form) for form in forms]
    assert len({api.http.get(f"/v1/videos/{video.id}/inputs/0").raise_for_status().content for video in videos}) == 1

    video = client.videos.create("a", **SMALL, references=[{"url": OTHER}, asset], reference_resize_mode="match")
    assert [reference.label for reference in video.references] == ["<Picture 1>", "<Picture 2>"]


def test_mistakes_are_named_before_anything_is_sent(tmp_path):
    (tmp_path / "huge").touch()
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    with Receiver() as receiver, Backlot(receiver.url) as client:
        for fields, kind, words in [
            ({"first_frame": "photos/a.jpg"}, TypeError, "pass a Path"),
            ({"first_frame": Path("absent.jpg")}, FileNotFoundError, "absent.jpg"),
            ({"first_frame": io.StringIO("a")}, TypeError, "'rb'"),
            ({"metadata": {"url": PICTURE}}, TypeError, "metadata cannot hold a file"),
            ({"references": [tmp_path / "huge"]}, backlot.Refused, "320 MiB"),
            ({"seconds": float("nan")}, ValueError, "JSON"),
            ({"idempotency_key": ""}, ValueError, "idempotency_key"),
        ]:
            with pytest.raises(kind, match=words):
                client.videos.create("a", **fields)
        with pytest.raises(ValueError, match="no id"):
            client.videos.delete("")
        with pytest.raises(ValueError, match="not a regular file"):
            client.videos.download("video_1", tmp_path)
        assert receiver.posts == []
    with pytest.raises(ValueError, match="not a server's URL"):
        Backlot("redis://127.0.0.1")
    with pytest.raises(ValueError, match="api_key") as caught:
        Backlot(api_key="secret\nline")
    assert "secret" not in str(caught.value)


def test_errors_have_a_type_a_code_a_param_and_a_request_id(client, tmp_path):
    with pytest.raises(backlot.Refused, match="15") as caught:
        client.videos.create("a", seconds=99)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.code, error.param, bool(error.request_id)) == (400, "invalid_value", "seconds", True)
    with pytest.raises(backlot.NotFound, match="no video"):
        client.videos.get("../models?a=#")

    broken = client.videos.create("nan=1", **SMALL)
    with pytest.raises(backlot.VideoFailed, match=broken.id) as caught:
        client.videos.wait(broken)
    assert (caught.value.code, caught.value.video.status) == ("non_finite_output", "failed")

    slow = client.videos.create("step_ms=1000", size="64x64")
    with pytest.raises(TimeoutError, match=slow.id):
        client.videos.wait(slow, timeout=0.2)
    (tmp_path / "old.mp4").write_text("old")
    with pytest.raises(backlot.NotFound, match="not ready"):
        client.videos.download(slow, tmp_path / "old.mp4")
    assert ((tmp_path / "old.mp4").read_text(), list(tmp_path.glob(".backlot*"))) == ("old", [])
    client.videos.cancel(slow)
    with pytest.raises(backlot.VideoFailed) as caught:
        client.videos.wait(slow)
    assert caught.value.code == "cancelled"


def test_the_url_and_the_key_come_from_the_command_s_variables(cluster, monkeypatch):
    api = cluster.serve("--no-workers", "--admin-key", "the-admin-key")
    key = admin(api, "keys", "create", "--block-on-json", "--admin-key", "the-admin-key")["key"]
    monkeypatch.setenv("BACKLOT_URL", api.url.removeprefix("http://") + "/v1/")
    monkeypatch.setenv("BACKLOT_API_KEY", key)
    assert Backlot().videos.create("a").status == "queued"
    with pytest.raises(backlot.AccessDenied):
        Backlot(api_key="another").models.list()


def test_lists_page_by_themselves_even_while_their_items_are_deleted(cluster):
    client = Backlot(cluster.serve("--no-workers").url)
    with ThreadPoolExecutor(4) as pool:
        assets = list(pool.map(client.assets.create, [PICTURE] * 101))
    ids = [take for _ in range(7) for take in client.videos.create("a", n=15).takes]
    client.videos.cancel(ids[3])

    assert sorted(video.id for video in client.videos.list()) == sorted(ids)
    assert [video.id for video in client.videos.list(status="failed")] == [ids[3]]
    deleted = [client.assets.delete(asset) or asset.id for asset in client.assets.list(order="asc")]
    assert (sorted(deleted), list(client.assets.list())) == (sorted(asset.id for asset in assets), [])
    batch = client.batches.create({"prompt": f"{index}"} for index in range(1001))
    assert [item.index for item in client.batches.items(batch)] == list(range(1001))


def test_every_filter_of_the_list_reaches_the_server(cluster):
    client = Backlot(cluster.serve("--no-workers", "--profile", "h3,ltx-2").url)
    odd = {"a]&b=é": "1 + 1"}
    fox, rain = client.videos.create("a fox", metadata=odd), client.videos.create("雨 & fox", model="ltx-2")
    hour_ago = datetime.fromtimestamp(fox.created_at, UTC) - timedelta(hours=1)
    for filters, expected in [
        ({"q": "fox", "order": "asc"}, [fox, rain]),
        ({"q": "雨 &"}, [rain]),
        ({"model": "ltx-2"}, [rain]),
        ({"metadata": odd}, [fox]),
        ({"created_after": hour_ago, "created_before": rain.created_at + 1.5}, [rain, fox]),
        ({"created_before": hour_ago.date()}, []),
        ({"created_after": rain.created_at + 1}, []),
    ]:
        assert [video.id for video in client.videos.list(**filters)] == [video.id for video in expected]
    with pytest.raises(ValueError, match="empty"):
        client.videos.list(metadata={"user": ""})


def test_a_token_acts_for_one_user_and_usage_is_reported_by_user(cluster):
    api = cluster.serve("--admin-key", "the-admin-key")
    key = admin(api, "keys", "create", "--monthly-gpu-seconds", "1000", "--admin-key", "the-admin-key")
    client = Backlot(api.url, api_key=key["key"])
    token = client.tokens.create(expires_in=300, scopes=["videos:create", "videos:read"], metadata={"a,b": "ann"})
    assert token.token not in repr(token)
    page = Backlot(api.url, api_key=token.token)
    video = page.videos.wait(page.videos.create("step_ms=20", **SMALL))
    with pytest.raises(backlot.AccessDenied):
        page.videos.delete(video)

    report = client.usage.get(start=video.created_at, period="day", group_by=["key", "metadata.a,b"])
    (row,) = report.data
    assert (row.key, row.metadata, row.videos_completed) == (key["id"], {"a,b": "ann"}, 1)
    assert report.total.gpu_seconds == video.gpu_seconds > 0
    assert report.budget.monthly_gpu_seconds == 1000
    assert client.usage.get(start="2020-01", end="2020-02").data == []


def test_takes_pause_and_go_on_and_a_video_is_rerun_and_extended(client, tmp_path):
    prompt = "a\u2028b\ndata: [DONE]"
    take = client.videos.wait(client.videos.create(prompt, **SMALL, n=2, pause_after_step=1).takes[1])
    assert (take.status, take.stage) == ("in_progress", "paused")
    assert client.videos.download(take, tmp_path / "look.webp", variant="preview").read_bytes()[8:12] == b"WEBP"

    events = client.videos.events(take)
    assert next(events).stage == "paused"
    client.videos.continue_(take)
    *_, last = events
    assert (last.status, last.prompt) == ("completed", prompt)

    again = client.videos.rerun(take, seed=7)
    assert (again.rerun_of, again.seed, again.prompt) == (take.id, 7, prompt)
    longer = client.videos.wait(client.videos.extend(take, "and then", seconds=4))
    assert (longer.extended_from_video_id, longer.num_frames) == (take.id, 124 + 106)


def test_an_asset_is_found_by_any_name_and_comes_back_whole(client, tmp_path):
    name = "héro #1?a=b&c+%41"
    asset = client.assets.create(PICTURE, name=name)
    assert (asset.name, asset.type, client.assets.get(name)) == (name, "image", asset)
    assert client.assets.download(name, tmp_path / "back").read_bytes() == PICTURE.read_bytes()
    with pytest.raises(backlot.Refused) as caught:
        client.assets.create(OTHER, name=name)
    assert caught.value.code == "name_taken"


def test_a_sequence_is_made_and_retaken(client, tmp_path):
    music = ffmpeg(tmp_path / "music.mp3", *tone(1))
    shots = [{"prompt": "one", "first_frame": PICTURE}, {"prompt": "two", "join": "continue"}]
    film = client.videos.wait(client.sequences.create(shots, **SMALL, seconds=1, soundtrack=[{"url": music}]))
    retake = client.videos.wait(client.sequences.retake(film, shot=1, prompt="three"))

    assert [(shot.prompt, shot.reused, shot.seconds) for shot in retake.shots] == [
        ("one", True, 1),
        ("three", False, 1),
    ]
    assert probe(client.videos.download(retake, tmp_path / "film.mp4"))["video"]["nb_frames"] == "48"
    assert [shot.prompt for shot in client.sequences.retake(film, shots=[{"shot": 0}]).shots] == ["one"]
    assert client.sequences.create([{"video": film}, {"video": retake}]).num_frames == 96


def test_a_batch_is_checked_run_and_retried(client):
    with pytest.raises(backlot.Refused) as caught:
        client.batches.check([{"prompt": "a"}, {"prompt": "b", "seconds": 99}, {"prompt": "c", "size": "1x1"}])
    assert [error["index"] for error in caught.value.body["errors"]] == [1, 2]
    requests = [{"prompt": "silent=1"}, {"prompt": "nan=1"}]
    client.batches.check(requests)
    assert list(client.batches.list()) == []

    batch = client.batches.wait(client.batches.create(requests, **SMALL))
    assert (batch.status, batch.counts.completed, batch.counts.failed) == ("completed", 1, 1)
    good, bad = client.batches.items(batch)
    assert (client.videos.get(good.video_id).batch_id, bad.error.code) == (batch.id, "non_finite_output")
    assert client.batches.retry(batch).status == "in_progress"
    client.batches.delete(batch)
    assert list(client.batches.list()) == []


def test_models_and_loras_are_listed(client, tmp_path):
    shutil.copy(ROOT / "tests/fixtures/h3/adapters/peft.safetensors", tmp_path / "loras/ink.safetensors")
    assert [(lora.name, lora.error) for lora in client.loras.list()] == [("ink", None)]
    assert client.models.get("MiniMaxAI/MiniMax-H3") in client.models.list()
    assert client.videos.create("a", **SMALL, loras=[{"name": "ink", "scale": 0.5}]).loras[0].scale == 0.5


def test_only_a_webhook_as_the_server_signed_it_is_trusted(client):
    with Receiver() as receiver:
        video = client.videos.create("雨", **SMALL, webhook_url=f"{receiver.url}/204")
        batch = client.batches.create([{"prompt": "a"}], **SMALL, webhook_url=f"{receiver.url}/200")
        (post,), (batch_post,) = receiver.received("/204"), receiver.received("/200")

    event = backlot.verify_webhook(post.body, {k.title(): v for k, v in post.headers.items()}, secret=SECRET)
    assert (event.type, event.video.id, event.video.prompt, event.batch) == ("video.completed", video.id, "雨", None)
    assert backlot.verify_webhook(batch_post.body, batch_post.headers, secret=SECRET).batch.id == batch.id
    for body, headers, secret in [
        (post.body, post.headers, OTHER_SECRET),
        (json.dumps(json.loads(post.body)), post.headers, SECRET),
        (post.body, post.headers | {"webhook-timestamp": "1"}, SECRET),
        (post.body, post.headers | {"webhook-signature": "é"}, SECRET),
        (b"\xff", {}, SECRET),
    ]:
        with pytest.raises(backlot.InvalidWebhook):
            backlot.verify_webhook(body, headers, secret=secret)


def test_every_field_of_a_result_is_in_the_schema(api):
    schemas = api.get("/openapi.json")["components"]["schemas"]
    for name in ("Video", "Asset", "Batch", "Model", "Provenance"):
        assert set(getattr(results, name).__annotations__) <= set(schemas[name]["properties"])
