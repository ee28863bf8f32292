"""DreamVerse's exchanges, and the media that they carry."""

import base64
import json

import pytest
from cluster import TINY, wait_for
from image_host import IMAGES
from live import GREETING, SEGMENT, Client, init_message
from media import decode, pictures, probe, save, sound
from websockets.exceptions import InvalidStatus

REWRITE = ["seed_prompts_updated", "rewrite_seed_prompts_complete", "ltx2_stream_start", "seed_prompts_reset_applied"]


@pytest.fixture
def client(api):
    api.await_ready()
    client = Client(api)
    yield client
    client.socket.close()


def prompts(client):
    return client.all("ltx2_segment_start", "prompt")


@pytest.mark.sanitized
def test_a_preset_plays_waits_for_a_prompt_and_is_stored(cluster, api, client, tmp_path):
    client.start(["a boat", "a gull"])
    opening = [*GREETING, "ltx2_stream_start", "seed_prompts_updated"]
    assert client.until("prompt_sources_blocked") == opening + SEGMENT * 2 + ["prompt_sources_blocked"]
    assert client.last("gpu_assigned")["session_timeout"] == 300
    assert client.last("ltx2_stream_start")["generation_segment_cap"] == 6
    assert api.get("/v1/videos")["data"] == []

    client.send("append_prompt", prompt_id="p1", prompt="a storm")
    accepted = ["prompt_received", "prompt_ready", "prompt_sources_resumed"]
    assert client.until("prompt_sources_blocked") == accepted + SEGMENT + ["prompt_sources_blocked"]
    assert client.all("segment_prompt_source", "source") == ["curated", "curated", "user_raw"]
    assert client.all("ltx2_segment_start", "segment_idx") == [1, 2, 3]

    assert [len(pictures(segment.file)) for segment in client.segments] == [124, 123, 123]
    assert len({segment.chunks[0] for segment in client.segments}) == 1
    assert client.segments[1].init["mime"] == 'video/mp4; codecs="avc1.42E01E,mp4a.40.2"'
    found = probe(save(tmp_path, client.segments[1].file))
    assert (found["video"]["profile"], found["audio"]["codec_name"]) == ("Constrained Baseline", "aac")
    assert float(found["video"]["start_time"]) == float(found["audio"]["start_time"]) == 0

    client.socket.close()
    [video] = wait_for(lambda: api.get("/v1/videos")["data"], "the session's video")
    assert (video["status"], video["num_frames"], video["prompt"]) == ("completed", 370, "a boat\na gull\na storm")
    assert video["id"] == client.last("media_init")["video_id"]
    assert pictures(api.video(video["id"])) == [frame for each in client.segments for frame in pictures(each.file)]
    assert "synthetic" in probe(save(tmp_path, api.video(video["id"])))["format"]["tags"]["comment"]
    cluster.await_rest()
    assert len(cluster.stored("jobs/*/*")) == 1


def test_a_typed_prompt_plays_to_the_cap_and_a_follow_up_starts_again(client):
    client.start(initial_rollout_prompt="a fox")
    first = [*GREETING, "rewrite_seed_prompts_started", "generation_paused_updated", *REWRITE]
    assert client.until("ltx2_stream_complete") == first + SEGMENT * 6 + ["ltx2_stream_complete"]
    assert client.all("generation_paused_updated", "paused") == [True, False]
    assert client.last("rewrite_seed_prompts_complete")["fallback_used"] is False
    assert len({segment.file for segment in client.segments}) == 6

    client.send("append_prompt", prompt="too late")
    client.until("error", error_code="segment_cap")
    client.send("rewrite_seed_prompts", rewrite_instruction="in snow", prompt_window_prompts=["a fox", "a hare"])
    again = ["rewrite_seed_prompts_started", *REWRITE, *SEGMENT * 2, "prompt_sources_blocked"]
    assert client.until("prompt_sources_blocked") == again
    assert prompts(client) == ["a fox"] * 6 + ["a fox in snow", "a hare in snow"]
    assert [len(pictures(segment.file)) for segment in client.segments[5:]] == [123, 124, 123]


def test_a_new_project_waits_for_the_segment_and_is_a_video_of_its_own(client):
    client.start(["slow step_ms=200", "never"]).until("ltx2_segment_start")
    client.socket.send(json.dumps(init_message(["early"], "project_init_v1")))
    client.until("error", error_code="project_active")
    client.send("end_project_keep_session")
    assert client.until("project_idle") == [*SEGMENT[2:], "video_stored", "ltx2_stream_complete", "project_idle"]
    client.send("append_prompt", prompt="to nothing")
    client.until("error", error_code="no_project")

    client.start(["second"], kind="project_init_v1", size="96x64")
    assert client.until("ltx2_segment_complete") == ["ltx2_stream_start", "seed_prompts_reset_applied", *SEGMENT]
    client.finish()
    videos = [(video["prompt"], video["size"], video["num_frames"]) for video in client.all("video_stored", "video")]
    assert videos == [("slow step_ms=200", "64x64", 124), ("second", "96x64", 124)]


def test_pause_reset_loop_and_restart(client):
    client.start(["a step_ms=200", "b"], generation_segment_cap=4).until("ltx2_segment_start")
    client.send("set_generation_paused", paused=True)
    client.until("ltx2_segment_complete")
    client.send("reset_to_seed_prompts")
    reset = ["seed_prompts_reset_pending", "ltx2_stream_start", "seed_prompts_reset_applied"]
    assert client.until("seed_prompts_reset_applied") == reset
    client.send("set_loop_generation", enabled=True)
    assert client.until("loop_generation_updated") == ["loop_generation_updated"]

    client.send("set_generation_paused", paused=False)
    looped = ["generation_paused_updated", *SEGMENT * 2, "ltx2_stream_start", "loop_restarted", *SEGMENT]
    assert client.until("ltx2_stream_complete") == [*looped, "ltx2_stream_complete"]
    assert client.all("ltx2_segment_start", "segment_idx") == [1, 1, 2, 1]
    client.send("restart_generation")
    assert client.until("ltx2_segment_start")[:2] == ["generation_restarted", "ltx2_stream_start"]


def test_an_appended_prompt_goes_first_and_is_then_extended(client):
    client.start(["a step_ms=200", "b"], auto_extension_enabled=True, generation_segment_cap=4)
    client.until("ltx2_segment_start")
    client.send("append_prompt", prompt="x")
    client.until("ltx2_stream_complete")
    assert prompts(client) == ["a step_ms=200", "x", "b", "b"]


def test_a_prompt_that_could_never_play_is_refused(client):
    client.start(["a step_ms=300"], generation_segment_cap=2).until("ltx2_segment_start")
    client.send("append_prompt", prompt="b step_ms=300")
    client.send("append_prompt", prompt="c")
    client.until("error", error_code="segment_cap")
    client.until("ltx2_segment_start", segment_idx=2)
    client.send("reset_to_seed_prompts")
    client.until("error", error_code="segment_cap")


@pytest.mark.parametrize(
    ("fields", "words"), [({"lora": "mine"}, "--lora-dir"), ({"curated_prompts": ["a"] * 257}, "up to 256")]
)
def test_an_adapter_or_an_endless_list_is_refused(client, fields, words):
    assert client.start(**fields).until_closed() == 1008
    assert words in client.last("error")["message"]


def test_fragments_leave_while_the_segment_is_being_decoded(api, client):
    client.start(["hang=7"])  # Two chunks are decoded, and never the third.
    client.until_chunks(1, 3)
    assert len(pictures(client.segments[0].file)) == 24
    assert api.groups("busy")
    api.kill()


@pytest.mark.longest
def test_fifty_segments_stay_in_step_with_no_gap(api, client):
    client.start(["a"], auto_extension_enabled=True, generation_segment_cap=50).until("ltx2_stream_complete")
    content = api.video(client.finish()["id"])
    assert len(pictures(content)) == 124 + 49 * 123
    samples = sound(content)
    starts = [0] + [124 + 123 * index for index in range(50)]
    assert 0 <= len(samples) / 32000 - starts[-1] / 24 < 1024 / 32000

    for frame, segment in zip(starts[1:], client.segments[1:], strict=False):
        assert abs(segment.init["start_seconds"] - frame / 24) < 1 / 48
        # The backend's tone has a period of 80 samples, and a peak where the repeated frame begins.
        join = round(frame * 32000 / 24)
        later = samples[join + 4000 - 1333 :][:80]
        assert min(max(range(80), key=later.__getitem__), 80 - max(range(80), key=later.__getitem__)) <= 2
        loudest = [max(samples[start : start + 320]) for start in range(join - 3200, join + 3200, 320)]
        assert min(loudest) > 0.08
        assert max(loudest) < 0.45


@pytest.mark.engine
def test_a_segment_is_the_clip_that_its_predecessors_last_frame_would_start(cluster, tmp_path):
    cluster.flags = ["--model", TINY]
    api = cluster.serve()
    api.await_ready()
    client = Client(api).start(["a red ball"])
    client.until("prompt_sources_blocked")
    [kept] = (file.read_bytes() for file in cluster.stored("jobs/session_*/*.rgb"))
    client.send("append_prompt", prompt="it rolls")
    client.until("prompt_sources_blocked")
    assert len(cluster.stored("jobs/session_*/*.rgb")) == 1
    first, second = (pictures(segment.file) for segment in client.segments)

    def distance(these, those):
        return sum(abs(a - b) for a, b in zip(b"".join(these), b"".join(those), strict=True)) / len(these) / 64**2

    png = decode(b"P6\n64 64\n255\n" + kept, "-f", "image2pipe", "-c:v", "png")
    frame = "data:image/png;base64," + base64.b64encode(png).decode()
    alone, continued, unrelated = (
        pictures(api.video(api.submit(prompt, num_inference_steps=4, **fields)))
        for prompt, fields in [
            ("a red ball", {"seed": 7}),
            ("it rolls", {"seed": 8, "first_frame": frame}),
            ("it rolls", {"seed": 8}),
        ]
    )
    assert distance(second, continued[1:]) < 1.2 * distance(first, alone) < distance(second, unrelated[1:])
    client.socket.close()


@pytest.mark.sanitized
def test_an_initial_image_starts_each_stream(api, client):
    url = "data:image/webp;base64," + base64.b64encode((IMAGES / "square.webp").read_bytes()).decode()
    client.start(["a"], initial_image={"data_url": url, "mime_type": "image/webp", "name": "square.webp"})
    client.until("prompt_sources_blocked")
    with_image, without = (
        pictures(api.video(api.submit("a", num_inference_steps=4, seed=7, **fields)))[0][0]
        for fields in ({"first_frame": url}, {})
    )
    assert abs(pictures(client.segments[0].file)[0][0] - with_image) < 3 < abs(with_image - without)
    assert len(pictures(client.segments[0].file)) == 124


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"initial_image": {"data_url": "data:image/png;base64,AAAA"}}, 1003, "initial_image"),
        ({"initial_image": {"data_url": "http://127.0.0.1:1/a.png"}}, 1003, "data_url"),
        ({"size": "big"}, 1008, "size"),
        ({"curated_prompts": "one"}, 1008, "curated_prompts"),
        ({"curated_prompts": ["x" * 70_000]}, 1008, "too long"),
    ],
)
def test_a_bad_init_message_is_refused_with_its_cause(client, fields, code, words):
    assert client.start(**fields).until_closed() == code
    assert words in client.last("error")["message"]


@pytest.mark.sanitized
def test_a_bad_message_costs_the_session_nothing(client):
    client.start().until("prompt_sources_blocked")
    for bad in ["{", "[]", b"\x00", '{"type": 3}', '{"type": "append_prompt"}', "[" * 5000, json.dumps(init_message())]:
        client.socket.send(bad)
        assert client.until("error") == ["error"]
    client.send("from_the_future")
    client.send("append_prompt", prompt="fine")
    client.until("ltx2_segment_complete")


def test_a_key_may_come_in_the_query_or_a_cookie_of_the_same_origin(cluster):
    api = cluster.serve("--api-key", "sesame")
    cookie = {"Cookie": "theme=dark; backlot_key=sesame"}
    for path, options in [
        ("/ws?api_key=sesame", {}),
        ("/ws", {"additional_headers": {"Authorization": "Bearer sesame"}}),
        ("/ws", {"additional_headers": cookie, "origin": api.url}),
    ]:
        client = Client(api, path, **options).start()
        client.until("queue_status")
        client.socket.close()
    for path, options in [
        ("/ws", {}),
        ("/ws?api_key=wrong", {}),
        ("/ws", {"additional_headers": cookie, "origin": "https://elsewhere.example"}),
    ]:
        with pytest.raises(InvalidStatus, match="401"):
            Client(api, path, **options)
    assert api.http.get("/v1/videos?api_key=sesame").status_code == 401


def test_without_keys_only_a_local_page_may_connect_and_its_proxy_only_with_no_auth(cluster, api):
    proxied = {"origin": "http://localhost:5299", "additional_headers": {"X-Forwarded-Host": "localhost:5299"}}
    with pytest.raises(InvalidStatus, match="401"):
        Client(api, **proxied)
    api = cluster.serve("--no-workers", "--no-auth")
    Client(api, **proxied).socket.close()
    for headers in [{}, {"X-Forwarded-Host": "localhost:5299"}]:
        with pytest.raises(InvalidStatus, match="403"):
            Client(api, origin="http://elsewhere.example", additional_headers=headers)
    assert "/studio" in api.http.get("/ws").json()["detail"]


def test_the_probes_say_what_the_page_reads(cluster):
    api = cluster.serve("--no-workers")
    assert api.get("/health")["status"] == api.get("/healthz")["status"] == "ok"
    refusal = api.http.get("/readyz")
    assert (refusal.status_code, bool(refusal.json()["detail"])) == (503, True)
    client = Client(api).start(["a"])
    client.until("queue_status", position=1, total_gpus=0)
    assert api.get("/status")["queue_size"] == 1

    cluster.worker()
    client.until("prompt_sources_blocked")
    assert api.get("/readyz").items() >= {"status": "ready", "ready_gpu_workers": 1, "queue_size": 0}.items()
    assert api.get("/status")["gpu_status"]["0"]["ready"] is True
    client.socket.close()


def test_a_lossless_server_says_what_that_costs_and_still_plays_live(cluster):
    api = cluster.serve("--crf", "0")
    assert "many players" in api.log
    Client(api).start(["a"]).until("ltx2_segment_complete")
