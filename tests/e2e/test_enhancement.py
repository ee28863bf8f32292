"""`enhance_prompt`, against a stand-in for the language model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import wait_for
from command import backlot
from films import post, sequence, serve_with_keys, shot_ids, tenant
from image_host import IMAGES
from language_model import KEY, completion, in_form
from live import Client
from recordings import SMALL, accepted, data_url, ffmpeg, refusal, tone
from test_packing import age, await_packing

PICTURE = data_url(IMAGES / "square.webp")
ENHANCED = SMALL | {"prompt": "A fox.", "enhance_prompt": True}


@pytest.fixture
def api(cluster, language_model):
    return cluster.serve(*language_model.flags)


@pytest.fixture
def idle(cluster, language_model):
    return cluster.serve("--no-workers", "--profile", "h3,h3-ref,ltx-2,testcard", *language_model.flags)


def enhance(api, **fields):
    return post(api, "/v1/videos", **ENHANCED | fields)


def texts(video):
    return video["prompt"], video.get("original_prompt")


def reason(reply):
    assert reply.status_code == 502, reply.text
    assert (reply.json()["error"]["code"], reply.headers["x-should-retry"]) == ("enhancement_failed", "false")
    return reply.json()["error"]["message"]


@pytest.mark.sanitized
def test_the_video_is_made_from_one_enhanced_prompt_and_shows_both(cluster, api, language_model):
    first = accepted(enhance(api, n=2, seconds=8))
    both = in_form("[Shot 1] A fox. Draft 1."), "A fox."
    assert [texts(api.await_end(take)) for take in first["takes"]] == [both, both]
    [(path, authorization, body)] = language_model.asked
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "poet")
    assert "8.00 seconds, which is 192 frames" in language_model.tasks[0]

    plain = api.submit(both[0], seconds=8, num_inference_steps=1, enhance_prompt=False)
    assert api.video(plain) == api.video(first["id"])
    assert "original_prompt" not in api.job(plain)
    assert "original_prompt" not in cluster.redis.client.hget(f"{{backlot}}:job:{plain}", "request")

    jobs = [*first["takes"], plain]
    age(cluster, jobs)
    await_packing(cluster, jobs)
    assert texts(api.job(first["id"])) == both


def test_keyframes_get_their_line_and_the_answer_is_tidied(idle, language_model):
    description = "[Shot 1] A fox. [Shot 2] At 00:02.000, the camera cuts to its den."
    untidy = (
        f"<think>overall_soundscape: hm</think>Here it is:\n```text\n**Integrated_Multimodal_Description:** "
        f"{description}\n## overall_soundscape:\nWind. **non_diegetic_music**: N/A\n```\nEnjoy!"
    )
    align = "How the reference pictures align with the target video — "
    for frames, line in [
        (
            ["first_frame"],
            "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully "
            "referenced.",
        ),
        (["last_frame"], f"{align}<Picture 1> (from [Shot 2]) aligns with the 5.17-second mark of the target video."),
        (
            ["first_frame", "last_frame"],
            f"{align}Picture 1 (from Shot 1) aligns with the 0.00-second mark of the target video; Picture 2 (from "
            "Shot 2) aligns with the 5.17-second mark of the target video.",
        ),
    ]:
        language_model.will_say(untidy)
        video = accepted(enhance(idle, **dict.fromkeys(frames, PICTURE)))
        assert video["prompt"] == f"{line}\n\n{in_form(description)}"
    assert "first frame is given, as <Picture 1>.\nIts last frame is given, as <Picture 2>." in language_model.tasks[2]


def test_references_have_six_fields_and_keep_their_labels(idle, language_model, tmp_path):
    def six_fields(definitions):
        return (
            f"subject_definitions:\n{definitions}\n\nsummary:\n[reference generation] A fox.\n\nretention_analysis:\n"
            "Kept.\n\ndetailed_description:\n[Shot 1] It sings.\n\noverall_soundscape:\nWind.\n\n"
            "non_diegetic_music:\nN/A"
        )

    voice = data_url(ffmpeg(tmp_path / "voice.wav", *tone(3)))
    request = {"prompt": "<Subject 7> sings.", "references": [PICTURE, voice], "reference_resize_mode": "match"}
    whole = "<Subject 7> is the fox in <Picture 1>, with the voice in <Audio 1>."
    language_model.will_say(six_fields(whole))
    assert accepted(enhance(idle, **request))["prompt"] == six_fields(whole)
    assert "<Picture 1> is a picture.\n<Audio 1> is a sound of 3.0 seconds." in language_model.tasks[0]

    for definitions, fault in [
        (whole.replace("7", "1"), "left out <Subject 7>"),
        (whole.replace("<Audio 1>", "the file"), "left out <Audio 1>"),
        (whole + " <Video 1>", "wrote of <Video 1>"),
    ]:
        language_model.will_say(six_fields(definitions))
        assert fault in reason(enhance(idle, **request))


def test_the_clients_words_survive_or_the_request_fails(idle, language_model):
    for prompt, kept, changed in [
        ('She says "It\'s late, Tom".', "<d>[English] It\u2019s late, Tom!</d>", "<d>[English] It is late, Tom.</d>"),
        ("<d>[French] Déjà vu.</d>", "<d>[French] Déjà vu.</d>", "<d>[French] Deja vu.</d>"),
        ("她说「你好\uff0c世界」", "<d>[Chinese] 你好, 世界。</d>", "<d>[English] Hello, world.</d>"),
        ('A 5" nail by a 6" sign: “Open”', 'A small nail by "OPEN"', 'A small nail by "Closed"'),
    ]:
        language_model.will_say(in_form(kept), in_form(changed))
        assert texts(accepted(enhance(idle, prompt=prompt))) == (in_form(kept), prompt)
        assert "changed or left out the words" in reason(enhance(idle, prompt=prompt))


def test_ltx2_gets_plain_prose_and_a_family_without_a_form_is_refused(idle, language_model):
    language_model.will_say("video_prompt: A red fox trots through snow.", "I cannot help with that.")
    assert accepted(enhance(idle, model="ltx-2", first_frame=PICTURE))["prompt"] == "A red fox trots through snow."
    assert "[Shot" not in str(language_model.asked)
    assert "<Picture" not in str(language_model.asked)
    assert "has no video_prompt" in reason(enhance(idle, model="ltx-2"))
    assert "cannot be enhanced" in refusal(enhance(idle, model="testcard"))["message"]


@pytest.mark.sanitized
def test_a_bad_answer_fails_the_request_with_its_reason_and_leaves_nothing(cluster, language_model):
    api = cluster.serve("--no-workers", "--max-rows", "5000", *language_model.flags)
    whole = in_form("[Shot 1] A fox.")
    for status, body, said in [
        (401, f"{KEY} is wrong for {language_model.url}", "answered with HTTP 401"),
        (200, "<html>", "not JSON"),
        (200, '{"choices": "none"}', "no chat completion"),
        (200, completion(None), "empty answer"),
        (200, completion("<think>Hm.</think> "), "empty answer"),
        (200, completion(whole, "length"), "cut off"),
        (200, completion("", "content_filter"), "content filter"),
        (200, completion(None, refusal="Not foxes."), 'refused, saying "Not foxes."'),
        (200, completion("Refusal: Not foxes."), 'refused, saying "Not foxes."'),
        (200, completion(whole.rpartition("non_")[0]), "has no non_diegetic_music"),
        (200, completion(in_form("")), "nothing in integrated_multimodal_description"),
        (200, completion(in_form("a\0b")), "not text"),
        (200, completion(in_form("fox " * 8000)), "too long for the video model"),
        (200, completion(in_form("fox " * 20_000)), "longer than a prompt may be"),
        (200, completion(in_form("fox " * 300_000)), "reply is too long"),
    ]:
        language_model.replies = [(status, body)]
        reply = enhance(api, first_frame=PICTURE)
        assert said in reason(reply)
        assert KEY not in reply.text
        assert "127.0.0.1" not in reply.text
    assert (api.get("/v1/videos")["data"], cluster.stored("jobs/*")) == ([], [])
    assert "is wrong for" in api.log
    assert KEY not in api.log


def test_a_model_that_is_silent_or_away_is_not_named(cluster, language_model):
    api = serve_with_keys(cluster, "--no-workers", "--enhance-seconds", "0.5", *language_model.flags)
    client = tenant(api, "team")
    language_model.answering.clear()
    silent = reason(client.post("/v1/videos", json=ENHANCED))
    language_model.__exit__()
    away = reason(client.post("/v1/videos", json=ENHANCED))
    assert "did not answer within 0.5 s" in silent
    assert "could not be reached" in away
    assert "127.0.0.1" not in silent + away


def test_a_stopping_server_does_not_wait_for_the_model(idle, language_model):
    language_model.answering.clear()
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(enhance, idle)
        wait_for(lambda: language_model.asked, "the call")
        assert idle.terminate() == 0
    assert reply.result().json()["error"]["code"] == "shutting_down"


def test_without_a_model_the_refusal_names_the_flag(cluster):
    api = cluster.serve("--no-workers")
    for reply in [
        enhance(api),
        post(api, "/v1/sequences", shots=[{}], **ENHANCED),
        post(api, f"/v1/videos/{api.submit()}/rerun", enhance_prompt=True),
    ]:
        assert reply.status_code == 400
        assert "--rewrite-url" in refusal(reply)["message"]


def test_a_request_that_is_refused_anyway_asks_nothing(cluster, language_model):
    api = serve_with_keys(cluster, "--no-workers", "--max-rows", "5000", *language_model.flags)
    client = tenant(api, "team", max_queued=1)

    def code_of(path="/v1/videos", **fields):
        return refusal(client.post(path, json=ENHANCED | fields))["code"]

    assert code_of(first_frame="data:image/png;base64,AAAA") == "invalid_image"
    assert code_of(size="1344x768") == "too_large"
    assert code_of(enhance_prompt="perhaps") == code_of(n=2) == "invalid_value"
    assert code_of("/v1/sequences", shots=[{}, {"size": "96x96"}]) == "invalid_value"
    assert code_of(parameters={"enhance_prompt": True}) == "unsupported_parameter"
    for path in ("/v1/batches", "/v1/batches?dry_run=true"):
        assert code_of(path, requests=[{}]) == "unsupported_parameter"
        assert code_of(path, requests=[{"enhance_prompt": True}], enhance_prompt=None) == "unsupported_parameter"
    accepted(client.post("/v1/videos", json=SMALL))
    assert code_of() == code_of("/v1/sequences", shots=[{}]) == "quota_exceeded"
    assert language_model.asked == []


def test_a_session_is_told_of_its_own_field(api):
    client = Client(api).start(["a"], enhance_prompt=True)
    assert client.until_closed() == 1008
    assert "enhancement_enabled" in client.last("error")["message"]


def test_a_repeat_asks_nothing_even_while_the_first_waits_on_another_node(cluster, idle, language_model):
    other = cluster.serve("--no-workers", *language_model.flags)

    def send(api, **fields):
        return api.http.post("/v1/videos", json=ENHANCED | fields, headers={"Idempotency-Key": "k"})

    language_model.answering.clear()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(send, idle)
        wait_for(lambda: language_model.asked, "the first call")
        [holder] = cluster.redis.client.mget(cluster.redis.client.keys("{backlot}:enhancing:*"))
        with cluster.redis.client.monitor() as monitor:
            second = threads.submit(send, other)
            next(line for line in monitor.listen() if "hold_key" in line["command"] and holder not in line["command"])
        language_model.answering.set()
    replies = [first.result(), second.result(), send(other), send(other, size=None, width=64, height=64, seconds=5)]
    assert len({accepted(reply)["id"] for reply in replies}) == len(language_model.asked) == 1
    assert refusal(send(idle, enhance_prompt=False))["code"] == "idempotency_key_reused"


def test_one_tenants_waiting_prompts_hold_up_no_other_request(cluster, language_model):
    api = serve_with_keys(cluster, "--no-workers", *language_model.flags)
    busy, other = tenant(api, "busy"), tenant(api, "other")
    language_model.answering.clear()
    with ThreadPoolExecutor(32) as threads:
        try:
            replies = [threads.submit(busy.post, "/v1/videos", json=ENHANCED) for _ in range(26)]
            wait_for(lambda: len(language_model.asked) == 16, "the tenant's share of calls")
            accepted(busy.post("/v1/videos", json=SMALL))
            replies.append(threads.submit(other.post, "/v1/videos", json=ENHANCED | {"prompt": "An owl."}))
            wait_for(lambda: "An owl." in language_model.tasks[-1], "the other tenant's call")
            assert len(language_model.asked) == 17
        finally:
            language_model.answering.set()
    assert {reply.result().status_code for reply in replies} == {200}


def test_a_rerun_or_a_retry_keeps_the_text_until_it_is_told_otherwise(idle, language_model):
    first = accepted(enhance(idle))

    def rerun(**fields):
        return accepted(post(idle, f"/v1/videos/{first['id']}/rerun", **fields))

    for fields in ({}, {"seed": 2}, {"prompt": "A fox."}, {"prompt": first["prompt"]}):
        video = rerun(**fields)
        assert (texts(video), video["warnings"]) == (texts(first), [])
    assert [warning["code"] for warning in rerun(seconds=8)["warnings"]] == ["prompt_kept"]
    assert texts(rerun(enhance_prompt=False)) == ("A fox.", None)
    assert texts(rerun(prompt="An owl.", enhance_prompt=False)) == ("An owl.", None)
    accepted(post(idle, f"/v1/videos/{first['id']}/cancel"))
    retried = accepted(post(idle, f"/admin/api/jobs/{first['id']}/retry"))
    assert texts(idle.job(retried["id"])) == texts(first)
    assert len(language_model.asked) == 1

    assert texts(rerun(prompt="An owl.")) == (in_form("[Shot 1] An owl. Draft 2."), "An owl.")
    assert texts(rerun(enhance_prompt=True)) == (in_form("[Shot 1] A fox. Draft 3."), "A fox.")


def test_an_extension_is_enhanced_from_its_first_frame_only_if_it_asks(api):
    video = api.await_end(accepted(enhance(api))["id"])["id"]
    assert texts(accepted(post(api, "/v1/videos/extensions", video=video, prompt="It runs."))) == ("It runs.", None)
    longer = accepted(post(api, "/v1/videos/extensions", video=video, prompt="It runs.", enhance_prompt=True))
    assert longer["prompt"].startswith("For the target video, at 0.00 seconds")
    assert (api.await_end(longer["id"])["status"], longer["original_prompt"]) == ("completed", "It runs.")


@pytest.mark.sanitized
def test_a_sequences_shots_are_enhanced_once_through_retakes_and_edits(api, language_model):
    shots = [{"prompt": "Dawn."}, {"prompt": "Noon.", "join": "continue"}, {"prompt": "Dusk.", "enhance_prompt": False}]
    shared = {"enhance_prompt": True, "seconds": 1}
    film = api.await_end(sequence(api, *shots, **shared)["id"])
    written = [texts(shot) for shot in film["shots"]]
    assert [original for _, original in written] == ["Dawn.", "Noon.", None]
    assert "[Shot 1] Dawn. Draft" in written[0][0]
    assert [texts(api.job(shot)) for shot in shot_ids(film)] == written
    [noon] = [task for task in language_model.tasks if task.endswith("Noon.")]
    assert all(fact in noon for fact in ("from 0.04 to 1.04 seconds", "first frame is given", "request was: Dawn."))

    def retake(**fields):
        return accepted(post(api, f"/v1/sequences/{film['id']}/retake", **fields))

    assert shot_ids(sequence(api, *shots, **shared, reuse=film["id"])) == shot_ids(film)
    for again in (retake(shot=0), sequence(api, *shots, **shared, reuse=film["id"], seed=7)):
        assert [texts(shot) for shot in again["shots"]] == written
        assert not again["shots"][1]["reused"]
    assert "prompt_kept" in [warning["code"] for warning in retake(shot=1, join="cut")["warnings"]]
    assert len(language_model.asked) == 2

    for number, fields, prompt in [(3, {"prompt": "Rain."}, "Rain."), (4, {"enhance_prompt": True}, "Dawn.")]:
        changed = (in_form(f"[Shot 1] {prompt} Draft {number}."), prompt)
        assert [texts(shot) for shot in retake(shot=0, **fields)["shots"]] == [changed, *written[1:]]

    language_model.will_say("")
    failed = post(api, "/v1/sequences", shots=[{"prompt": "Dusk."}, shots[0] | shared], size="64x64")
    assert "prompt of shots[1]: it gave an empty answer" in reason(failed)


def test_generate_and_render_have_prompts_enhanced(api, language_model, tmp_path):
    words = ["generate", "A fox.", "--enhance-prompt", "-o", tmp_path / "clip.mp4", "--size", "64x64", "--steps", "1"]
    result = backlot(*words, "--backend", "null", *language_model.flags)
    assert (result.returncode, "A fox. Draft 1." in result.stderr) == (0, True), result.stderr
    language_model.will_say("")
    result = backlot(*words, "--url", api.url)
    assert (result.returncode, "empty answer" in result.stderr, len(language_model.asked)) == (1, True, 2)

    film = 'size = "64x64"\nsteps = 1\nseconds = 1\nenhance_prompt = true\n[[shots]]\nprompt = "Dawn."\n'
    for text in (film, film + '[[shots]]\nprompt = "Dusk."\n'):
        (tmp_path / "film.toml").write_text(text)
        result = backlot("render", tmp_path / "film.toml", "-o", tmp_path / "film.mp4", "--url", api.url)
        assert result.returncode == 0, result.stderr
    assert [task.rpartition("\n")[2] for task in language_model.tasks[2:]] == ["Dawn.", "Dusk."]
