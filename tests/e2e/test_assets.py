"""Pictures, videos and sounds that a tenant keeps."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import wait_for
from image_host import IMAGES
from media import decode
from recordings import SMALL, accepted, data_url, ffmpeg, quarters, refusal, tone, upload

PICTURE, OTHER = IMAGES / "square.webp", IMAGES / "wide.png"
CHEAP = {"reference_resize_mode": "match"}


@pytest.fixture
def api(cluster):
    return cluster.serve("--profile", "h3,h3-ref")


def keep(api, path, headers=None, **fields):
    return api.http.post("/v1/assets", data=fields, files={"file": path.read_bytes()}, headers=headers)


@pytest.mark.sanitized
def test_an_asset_is_kept_listed_and_deleted(cluster, api, tmp_path):
    clip = ffmpeg(tmp_path / "clip.mp4", *quarters(), *tone())
    hero = accepted(keep(api, PICTURE, name="our héro #1"))
    walk = accepted(api.http.post("/v1/assets?name=walk", content=clip.read_bytes()))
    voice = accepted(api.http.post("/v1/assets", json={"url": data_url(ffmpeg(tmp_path / "voice.mp3", *tone()))}))

    assert (hero["type"], hero["sha256"]) == ("image", hashlib.sha256(PICTURE.read_bytes()).hexdigest())
    assert [walk[key] for key in ("type", "width", "height", "has_audio")] == ["video", 160, 90, True]
    assert (voice["type"], voice["name"], round(voice["seconds"], 0)) == ("audio", None, 3)
    assert api.get("/v1/assets/our%20h%C3%A9ro%20%231") == api.get(f"/v1/assets/{hero['id']}") == hero
    assert api.get("/v1/assets/our%20he%CC%81ro%20%231") == hero  # As a Mac spells it.
    assert api.job(api.submit(first_frame="asset://our he\u0301ro #1"))["task"] == "fl2va"
    assert api.http.get("/v1/assets/%FF").status_code == 404
    assert api.http.get("/v1/assets/walk/content").content == clip.read_bytes()
    page = api.get("/v1/assets?limit=2")
    assert (page["data"], page["has_more"]) == ([voice, walk], True)
    assert api.get(f"/v1/assets?after={page['last_id']}")["data"] == [hero]

    assert accepted(keep(api, PICTURE, name="our he\u0301ro #1")) == hero
    assert refusal(keep(api, OTHER, name="our héro #1"))["code"] == "name_taken"
    assert refusal(keep(api, OTHER, name="a/b"))["param"] == "name"
    assert refusal(api.http.post("/v1/assets", files={"file": b"some words"}))["code"] == "invalid_media"
    assert len(cluster.stored("assets/*/*")) == 3

    foreign = cluster.stored("assets/*/*")[0].with_name("notes.txt")
    foreign.write_text("mine")
    for asset in (hero["id"], "walk", voice["id"]):
        assert accepted(api.http.delete(f"/v1/assets/{asset}"))["deleted"]
        assert api.http.get(f"/v1/assets/{asset}").status_code == 404
    wait_for(lambda: cluster.stored("assets/*/*") == [foreign], "their files to go")
    assert api.get("/v1/assets")["used_bytes"] == 0


def test_any_input_may_name_an_asset_and_outlives_it(cluster, tmp_path):
    api = cluster.serve("--no-workers", "--profile", "h3,h3-ref")
    clip = ffmpeg(tmp_path / "clip.mp4", *quarters(2), *tone(2))
    hero = accepted(keep(api, PICTURE, name="hero"))
    file = accepted(api.http.post("/v1/files/upload", data={"purpose": "video"}, files={"file": clip.read_bytes()}))
    walk = f"mm_file://{file['file']['file_id']}"
    named = [api.submit(first_frame="asset://hero"), api.submit(references=[hero["id"], walk], **CHEAP)]
    sent = [
        api.submit(first_frame=data_url(PICTURE)),
        api.submit(references=[data_url(PICTURE), data_url(clip)], **CHEAP),
    ]

    for asset in ("hero", file["file"]["id"]):
        api.http.delete(f"/v1/assets/{asset}").raise_for_status()
    wait_for(lambda: not cluster.stored("assets/*/*"), "their files to go")
    cluster.worker("--profile", "h3,h3-ref")

    assert [api.video(job) for job in named] == [api.video(job) for job in sent]
    error = refusal(api.http.post("/v1/videos", json=SMALL | {"references": [{"asset": "hero"}]}))
    assert (error["code"], error["param"]) == ("asset_not_found", "references[0]")


def test_any_input_may_name_a_finished_video(api, tmp_path):
    earlier = api.submit()
    (tmp_path / "earlier.mp4").write_bytes(api.video(earlier))
    frames = decode(api.video(earlier), "-f", "rawvideo", "-pix_fmt", "gray")

    between = api.submit(first_frame=earlier, last_frame={"video_id": earlier})
    for index, wanted in enumerate([frames[-64 * 64 :], frames[: 64 * 64]]):
        given = decode(
            api.http.get(f"/v1/videos/{between}/inputs/{index}").content, "-f", "rawvideo", "-pix_fmt", "gray"
        )
        assert max(abs(a - b) for a, b in zip(given, wanted, strict=True)) <= 2

    named = api.submit(references=[earlier], num_inference_steps=1)
    api.http.delete(f"/v1/videos/{earlier}").raise_for_status()
    assert api.video(named) == api.video(accepted(upload(api, tmp_path / "earlier.mp4"))["id"])


def test_assets_are_a_tenants_own_and_a_key_has_a_quota(cluster):
    api = cluster.serve("--profile", "h3,h3-ref", "--admin-key", "root")
    api.http.headers["Authorization"] = "Bearer root"
    size = PICTURE.stat().st_size

    def key(**settings):
        return {"Authorization": "Bearer " + accepted(api.http.post("/admin/api/keys", json=settings))["key"]}

    small, colleague, stranger = key(tenant="a", max_asset_bytes=3 * size), key(tenant="a"), key(tenant="b")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: keep(api, PICTURE, small, name=f"n{number}"), range(8)))
    kept = [reply.json() for reply in replies if reply.status_code == 200]

    assert len(kept) == 3
    assert {refusal(reply)["code"] for reply in replies if reply.status_code != 200} == {"asset_quota_exceeded"}
    wait_for(lambda: len(cluster.stored("assets/*/*")) == 3, "the refused files to go")
    assert api.http.get("/v1/assets", headers=colleague).json()["quota_bytes"] == 10 << 30
    assert api.http.get("/v1/assets", headers=stranger).json()["data"] == []
    theirs = {"asset": kept[0]["id"], "video": api.await_end(api.submit())["id"]}
    for named in theirs.values():
        assert api.http.post("/v1/videos", json=SMALL | {"references": named}, headers=stranger).status_code == 404
    assert api.http.delete(f"/v1/assets/{theirs['asset']}", headers=stranger).status_code == 404

    accepted(api.http.delete(f"/v1/assets/{theirs['asset']}", headers=colleague))
    accepted(keep(api, PICTURE, small))
