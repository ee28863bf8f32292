"""Films that are made of shots."""

import io
import json
import re

import pytest
from cluster import wait_for
from films import SHARED, content, distance, left_channel, post, sequence, serve_with_keys, shot_ids, tenant
from image_host import IMAGES
from media import pictures, probe, save
from PIL import Image
from receiver import Receiver
from recordings import accepted, data_url, ffmpeg, refusal, tone

PICTURE = data_url(IMAGES / "wide.png")
CHAIN = [
    {"prompt": "one silent=1", "seconds": 1},
    {"prompt": "two silent=1", "seconds": 1},
    {"prompt": "three silent=1", "seconds": 1, "join": "continue"},
    {"prompt": "four silent=1", "seconds": 1},
]


def renders(api):
    return int(re.search(r"^backlot_leases_granted_total (\d+)", api.http.get("/metrics").text, re.M)[1])


def luma_of(png):
    return [16 + value * 219 / 255 for value in Image.open(io.BytesIO(png)).convert("L").tobytes()]


@pytest.mark.sanitized
def test_five_shots_of_six_seconds_are_one_ordinary_video_of_thirty(cluster, tmp_path):
    api = cluster.serve("--allow-private-urls")
    with Receiver() as receiver:
        shots = [{"prompt": f"shot {number}", "join": "continue" if number % 2 else "cut"} for number in range(5)]
        film = sequence(api, *shots, seconds=6, webhook_url=f"{receiver.url}/200", metadata={"client": "acme"})
        with api.http.stream("GET", f"/v1/videos/{film['id']}/events") as stream:
            events = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {")]
        event = json.loads(receiver.received("/200")[0].body)
        cluster.await_rest()
        assert len(receiver.posts) == 1

    progress = [each["progress"] for each in events]
    assert progress == sorted(progress)
    assert any(each["eta_seconds"] is not None for each in events)
    assert (event["type"], event["data"]["id"], event["data"]["seconds"]) == ("video.completed", film["id"], "30")
    streams = probe(save(tmp_path, api.video(film["id"])))
    assert [streams[part]["duration"] for part in ("video", "audio", "format")] == ["30.000000"] * 3

    whole = pictures(api.video(film["id"]))
    parts = [frame for shot in shot_ids(film) for frame in pictures(api.video(shot))]
    assert len(whole) == len(parts) == 720
    assert max(distance(whole[index], parts[index]) for index in range(0, 720, 13)) < 1.5
    assert distance(luma_of(api.http.get(f"/v1/videos/{shot_ids(film)[1]}/inputs/0").content), whole[143]) < 2
    assert [video["id"] for video in api.get("/v1/videos")["data"]] == [film["id"]]


def test_a_retake_that_lists_its_shots_moves_adds_and_changes_them_and_keeps_the_rest(api, tmp_path):
    music = [{"url": data_url(ffmpeg(tmp_path / "music.wav", *tone(1)))}]
    shots = [CHAIN[0] | {"first_frame": PICTURE}, *CHAIN[1:]]
    film = api.await_end(sequence(api, *shots, soundtrack=music, metadata={"client": "acme"})["id"])
    old, before, path = shot_ids(film), renders(api), f"/v1/sequences/{film['id']}/retake"
    new = {"prompt": "five silent=1"}
    listed = [{"shot": 1}, {"shot": 2}, {"shot": 0}, new, {"shot": 3, "seed": 7}, {"shot": 2}, {"video": old[0]}]
    replies = [api.http.post(path, json={"shots": listed}, headers={"Idempotency-Key": "k"}) for _ in range(2)]
    edited = api.await_end(accepted(replies[0])["id"])

    assert [shot["reused"] for shot in edited["shots"]] == [True, True, True, False, False, False, True]
    assert (shot_ids(edited)[:3], edited["shots"][4]["seed"]) == ([old[1], old[2], old[0]], 7)
    assert (renders(api) - before, accepted(replies[1])["id"], edited["seconds"]) == (3, edited["id"], "7")
    added = api.job(shot_ids(edited)[3])
    assert (added["num_inference_steps"], added["task"], added["metadata"]) == (2, "t2va", {"client": "acme"})
    assert max(left_channel(save(tmp_path, api.video(edited["id"])))[:24000]) > 0.3

    shorter = {"shots": [{"shot": 3, "seed": 8, "metadata": {"scene": "2"}}]}
    first, again = (accepted(api.http.post(path, json=shorter, headers={"Idempotency-Key": "s"})) for _ in range(2))
    api.await_end(again["id"])
    assert (first["id"], api.job(shot_ids(again)[0])["metadata"]) == (again["id"], {"client": "acme", "scene": "2"})

    other = api.http.post(path, json={"shots": listed[:2]}, headers={"Idempotency-Key": "k"})
    assert refusal(other)["code"] == "idempotency_key_reused"
    for fields, param in [
        ({"shots": [{"shot": 4}]}, "shots[0].shot"),
        ({"shots": [{"shot": 2}]}, "shots[0].join"),
        ({"shots": [{"shot": 0}, {"seconds": 1}]}, "shots[1].prompt"),
        ({"shots": [{"shot": 0, "priority": "low"}]}, "shots[0].priority"),
        ({"shots": [{"shot": 0}], "prompt": "a"}, "shots"),
        ({"shots": []}, "shots"),
    ]:
        assert refusal(post(api, path, **fields))["param"] == param


def test_a_reused_shot_is_retaken_with_the_metadata_of_its_new_sequence(api):
    old = sequence(api, CHAIN[0], metadata={"user": "ann"})
    new = sequence(api, CHAIN[0], metadata={"user": "bob"}, reuse=old["id"])
    retaken = api.await_end(accepted(post(api, f"/v1/sequences/{new['id']}/retake", shot=0))["id"])
    assert [api.job(shot_ids(each)[0])["metadata"]["user"] for each in (new, retaken)] == ["ann", "bob"]


def test_a_shot_is_the_start_of_a_longer_clip_and_its_sound_keeps_step(api, tmp_path):
    film = sequence(api, *[{"prompt": "beep=12", "seconds": 2.5, "seed": 3}] * 12)
    clip = pictures(api.video(api.submit("beep=12", **SHARED, seed=3, seconds=4)))
    shot = pictures(api.video(shot_ids(film)[0]))
    assert len(shot) == 60
    assert max(map(distance, shot, clip[:60])) < 1.5

    samples = left_channel(save(tmp_path, api.video(film["id"])))
    loud = [max(map(abs, samples[n * 4000 // 3 + 400 : n * 4000 // 3 + 900])) > 0.05 for n in range(720)]
    assert [frame for frame, heard in enumerate(loud) if heard] == list(range(0, 720, 12))


def test_independent_shots_render_side_by_side_and_one_that_continues_waits(cluster):
    api = cluster.serve("--groups", "3", "--group-size", "1")
    api.await_ready(3)
    shots = [shot | {"prompt": shot["prompt"] + " step_ms=700"} for shot in CHAIN]
    film = sequence(api, *shots)["id"]
    running = ["in_progress", "in_progress", "queued", "in_progress"]
    api.await_job(film, lambda video: [shot["status"] for shot in video["shots"]] == running)
    assert api.await_end(film)["status"] == "completed"


@pytest.mark.sanitized
def test_a_retake_renders_only_its_shot_and_those_that_continue_from_it(cluster, api):
    old = sequence(api, *CHAIN)
    before = api.video(old["id"])
    new = accepted(post(api, f"/v1/sequences/{old['id']}/retake", shot=1, prompt="other silent=1", seconds=2))

    assert len(pictures(api.video(new["id"]))) == 120
    assert [a == b for a, b in zip(shot_ids(old), shot_ids(new), strict=True)] == [True, False, False, True]
    assert [shot["seed"] for shot in new["shots"]] == [shot["seed"] for shot in old["shots"]]
    assert (renders(api), api.video(old["id"])) == (6, before)
    assert (new["retake_of"], api.job(old["id"])["retakes"]) == (old["id"], [new["id"]])

    api.http.delete(f"/v1/videos/{old['id']}").raise_for_status()
    assert [api.http.get(f"/v1/videos/{shot}").status_code for shot in shot_ids(old)] == [200, 404, 404, 200]
    again = accepted(post(api, f"/v1/sequences/{new['id']}/retake", shot=3))
    assert again["shots"][3]["seed"] != new["shots"][3]["seed"]
    assert (api.await_end(again["id"])["status"], renders(api)) == ("completed", 7)
    assert refusal(post(api, f"/v1/sequences/{new['id']}/retake", shot=4))["param"] == "shot"
    assert refusal(post(api, f"/v1/sequences/{new['id']}/retake", prompt="a"))["param"] == "shot"

    for film in (new, again):
        api.http.delete(f"/v1/videos/{film['id']}").raise_for_status()
    wait_for(lambda: not cluster.stored("jobs/*/*"), "the shots to go with their last sequence")


def test_an_edit_that_reuses_a_sequence_renders_only_what_changed(api):
    old = sequence(api, *CHAIN)
    new = sequence(
        api, CHAIN[3], {"prompt": "new silent=1", "seconds": 1}, CHAIN[1], CHAIN[2], CHAIN[2], reuse=old["id"]
    )
    api.http.post(f"/v1/videos/{old['id']}/cancel").raise_for_status()

    assert [shot["reused"] for shot in new["shots"]] == [True, False, True, True, False]
    assert len(pictures(api.video(new["id"]))) == 120
    assert all(api.job(shot)["attempts"] == 1 for shot in shot_ids(new))


def test_a_failed_shot_keeps_the_others(api):
    film = sequence(api, CHAIN[0], CHAIN[1] | {"prompt": "nan=1"}, *CHAIN[2:])
    video = api.await_end(film["id"])
    assert (video["error"]["code"], "Shot 1" in video["error"]["message"]) == ("shot_failed", True)
    codes = [shot["error"] and shot["error"]["code"] for shot in video["shots"]]
    assert codes == [None, "non_finite_output", "shot_failed", None]
    assert len(pictures(api.video(shot_ids(film)[3]))) == 24

    mended = accepted(post(api, f"/v1/sequences/{film['id']}/retake", shot=1, prompt="silent=1"))
    assert [shot["reused"] for shot in mended["shots"]] == [True, False, False, True]
    assert len(pictures(api.video(mended["id"]))) == 96


def test_a_cancel_stops_the_shots_and_an_operator_s_retry_renders_the_rest(cluster, api):
    film = sequence(api, CHAIN[0], CHAIN[1] | {"prompt": "step_ms=1000 silent=1"}, *CHAIN[2:])
    api.await_end(shot_ids(film)[0])
    cancelled = accepted(post(api, f"/v1/videos/{film['id']}/cancel"))
    assert {shot["status"] for shot in cancelled["shots"][1:]} == {"failed"}
    assert api.job(shot_ids(film)[3])["error"]["code"] == "cancelled"
    assert refusal(post(api, f"/admin/api/jobs/{shot_ids(film)[3]}/retry"))["code"] == "wrong_state"

    again = accepted(post(api, f"/admin/api/jobs/{film['id']}/retry"))
    assert [shot["reused"] for shot in again["shots"]] == [True, False, False, False]
    assert len(pictures(api.video(again["id"]))) == 96
    cluster.await_rest()


@pytest.mark.sanitized
def test_a_finished_video_is_a_shot_even_once_it_is_deleted(api):
    clip = api.submit("silent=1", size="80x48")
    frames = pictures(api.video(clip), 80 * 48)
    shots = [{"video": clip}, {"prompt": "silent=1", "seconds": 1, "join": "continue"}]
    film = accepted(post(api, "/v1/sequences", shots=shots, num_inference_steps=2))
    api.http.delete(f"/v1/videos/{clip}").raise_for_status()
    retaken = accepted(post(api, f"/v1/sequences/{film['id']}/retake", shot=1, seconds=2))

    joined = pictures(api.video(retaken["id"]), 80 * 48)
    assert (retaken["size"], len(joined), len(pictures(api.video(film["id"]), 80 * 48))) == ("80x48", 172, 148)
    assert max(map(distance, joined[:124], frames)) < 1.5
    assert distance(luma_of(api.http.get(f"/v1/videos/{shot_ids(retaken)[1]}/inputs/0").content), frames[-1]) < 2
    longer = accepted(post(api, "/v1/videos/extensions", video=film["id"], prompt="silent=1"))
    assert len(pictures(api.video(longer["id"]), 80 * 48)) == 148 + 123


@pytest.mark.sanitized
def test_a_soundtrack_lies_over_the_model_s_sound_or_in_place_of_it(api, tmp_path):
    music = ffmpeg(tmp_path / "music.mp3", *tone(seconds=5, channels="0.5*sin(2*PI*1000*t)"))
    accepted(api.http.post("/v1/assets?name=music", content=music.read_bytes()))
    cues = [{"asset": "music", "at": 1, "seconds": 0.5, "gain_db": -20, "mode": "replace"}]
    film = sequence(api, {"prompt": "a", "seconds": 3}, soundtrack=cues, formats="wav")
    alone = accepted(post(api, f"/v1/sequences/{film['id']}/retake", model_gain=0, soundtrack=None))
    api.http.delete("/v1/assets/music").raise_for_status()
    nested = api.await_end(alone["id"]) and sequence(api, {"prompt": "silent=1", "seconds": 1}, {"video": alone["id"]})

    def peaks(job, *times):
        api.await_end(job)
        samples = left_channel(save(tmp_path, content(api, job, "audio")))
        return [max(map(abs, samples[int(at * 48000) :][:2400])) for at in times]

    own, quiet, after = peaks(film["id"], 0.5, 1.2, 2)
    assert (min(own, after) > 0.1, quiet) == (True, pytest.approx(0.05, abs=0.01))
    assert peaks(alone["id"], 0.9, 1.05, 1.55) == pytest.approx([0, 0.05, 0], abs=0.01)
    assert peaks(nested["id"], 1.9, 2.05, 2.55) == pytest.approx([0, 0.05, 0], abs=0.01)
    assert probe(save(tmp_path, api.video(film["id"])))["audio"]["sample_rate"] == "48000"
    assert renders(api) == 2


def test_shots_add_their_own_references_to_the_shared_ones_which_are_stored_once(cluster):
    api = cluster.serve("--profile", "h3,h3-ref")
    other = data_url(IMAGES / "square.webp")
    shots = [CHAIN[0], CHAIN[1] | {"references": [other]}, CHAIN[2] | {"references": []}]
    film = sequence(api, *shots, references=[PICTURE], reference_resize_mode="match")
    assert api.await_end(film["id"])["status"] == "completed"
    assert [len(api.job(shot).get("references", [])) for shot in shot_ids(film)] == [1, 2, 0]
    wait_for(lambda: len(cluster.stored("inputs/*/*")) == 2, "one copy of each picture")
    refused = refusal(post(api, "/v1/sequences", **SHARED, shots=CHAIN, references=[PICTURE]))
    assert (refused["param"], '"references": []' in refused["message"]) == ("shots[2].join", True)


def test_a_sequence_has_its_first_shot_s_model_and_rate(cluster, tmp_path):
    api = cluster.serve("--profile", "h3,ltx-2")
    film = sequence(api, {"prompt": "a", "model": "ltx-2", "fps": 30}, {"prompt": "b", "join": "continue"}, seconds=0.7)
    streams = probe(save(tmp_path, api.video(film["id"])))
    assert [streams["video"]["nb_frames"], streams["audio"]["duration"]] == ["42", "1.400000"]


def test_a_last_frame_is_never_trimmed_off(api):
    film = sequence(api, {"prompt": "silent=1", "seconds": 1, "last_frame": PICTURE, "seed": 1})
    clip = api.submit("silent=1", **SHARED, seconds=4, last_frame=PICTURE)
    assert distance(pictures(api.video(film["id"]))[-1], pictures(api.video(clip))[-1]) < 1.5


def test_a_bad_sequence_is_refused_by_its_part_and_leaves_nothing(cluster):
    api = cluster.serve("--no-workers")
    good = {"prompt": "a", "first_frame": PICTURE}
    cases = {
        "shots": {"shots": [good] * 65},
        "shots[0].join": {"shots": [{"prompt": "a", "join": "continue"}]},
        "shots[1].join": {"shots": [good, {"prompt": "a", "join": "dissolve"}]},
        "shots[1].prompt": {"shots": [good, {"seconds": 2}]},
        "shots[1].seconds": {"shots": [good, {"prompt": "a", "seconds": 0}]},
        "shots[0].seconds": {"shots": [good | {"last_frame": PICTURE, "seconds": 2}]},
        "shots[1].size": {"shots": [good, {"prompt": "a", "size": "96x64"}]},
        "shots[1].n": {"shots": [good, {"prompt": "a", "n": 2}]},
        "shots[1].formats": {"shots": [good, {"prompt": "a", "formats": "webm"}]},
        "shots[1]": {"shots": [good, {"video": "video_" + "0" * 32}]},
        "first_frame": {"shots": [good], "first_frame": PICTURE},
        "soundtrack[0].asset": {"shots": [good], "soundtrack": [{"asset": "none"}]},
        "soundtrack[0]": {"shots": [good], "soundtrack": [{"asset": "none", "volume": 2}]},
    }
    for param, fields in cases.items():
        assert refusal(post(api, "/v1/sequences", **SHARED | fields))["param"] == param
    assert refusal(post(api, "/v1/videos", prompt="a", shots=[{"prompt": "b"}]))["param"] == "shots"
    assert api.get("/admin/api/jobs")["data"] == []
    wait_for(lambda: not cluster.stored("inputs/*/*"), "the pictures to be removed")


def test_a_sequence_keeps_within_its_key_s_quota_and_from_other_tenants(cluster):
    api = serve_with_keys(cluster, "--no-workers")
    client, other = tenant(api, "small", max_queued=3), tenant(api, "other")
    request = SHARED | {"shots": [CHAIN[0] | {"seconds": seconds} for seconds in (1, 1, 2, 1, 5)], "seed": 4}
    film, again = (client.post("/v1/sequences", json=request, headers={"Idempotency-Key": "k"}).json() for _ in "ab")
    assert (again["id"], [shot["seed"] for shot in film["shots"]]) == (film["id"], [4, 5, 6, 7, 8])
    assert len(api.get("/admin/api/jobs?state=waiting")["data"]) == 2
    accepted(client.post(f"/v1/sequences/{film['id']}/retake", json={"shot": 4}))
    accepted(client.post("/v1/sequences", json=request))
    assert refusal(client.post("/v1/sequences", json=request))["code"] == "quota_exceeded"
    assert other.post("/v1/sequences", json=request | {"reuse": film["id"]}).status_code == 404
    assert other.post(f"/v1/sequences/{film['id']}/retake", json={"shot": 0}).status_code == 404
    assert other.get(f"/v1/videos/{shot_ids(film)[0]}").status_code == 404

    cluster.worker()
    wait_for(lambda: client.get(f"/v1/videos/{film['id']}").json()["status"] == "completed", "the film")
