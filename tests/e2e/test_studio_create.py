"""The studio's Create tab, in a browser."""

import json
import shutil
import time
from pathlib import Path

from cluster import ROOT, wait_for
from command import run
from films import serve_with_keys, tenant
from image_host import IMAGES
from playwright.sync_api import expect
from recordings import ffmpeg, quarters, tone
from studio import HOSTILE, assert_unharmed, button, control, drop, generate, open_studio, smallest_size, tab_to

WIDE = (IMAGES / "wide.png").read_bytes()
ADAPTER = ROOT / "tests/fixtures/h3/adapters/peft.safetensors"
SETTINGS = ["prompt", "model", "size", "num_frames", "seed", "num_inference_steps", "flow_shift", "sampler", "loras"]
BRIGHTEST = """async (image) => {
    await image.decode();
    const context = new OffscreenCanvas(16, 16).getContext("2d");
    context.drawImage(image, 0, 0, 16, 16);
    return Math.max(...context.getImageData(0, 0, 16, 16).data.filter((_, index) => index % 4 < 3));
}"""


def write(page, prompt, steps=2):
    control(page, "prompt").fill(prompt)
    smallest_size(page)
    page.get_by_text("More settings").click()
    control(page, "num_inference_steps").fill(str(steps))


def sign_in(page, client):
    page.get_by_label("API key").fill(client.headers["Authorization"].removeprefix("Bearer "))
    button(page, "Sign in").click()


def test_from_an_upload_to_a_download_with_hostile_text_in_every_field(cluster, page, tmp_path):
    (tmp_path / "loras").mkdir()
    lora = "<b>ink & 'oil'"
    shutil.copyfile(ADAPTER, tmp_path / f"loras/{lora}.safetensors")
    api = serve_with_keys(cluster, "--lora-dir", tmp_path / "loras")
    acme = tenant(api, "acme")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_studio(page, api)
    sign_in(page, acme)

    write(page, HOSTILE)
    drop(button(page, "Upload a last frame"), (f"{HOSTILE}.png", WIDE))
    button(page, "Remove the last frame").wait_for()
    page.get_by_role("radio", name="9:16").check()
    page.get_by_label("Fit").select_option("contain")
    control(page, "seconds").fill("4")
    control(page, "metadata").fill(HOSTILE)
    control(page, "sampler").select_option("res_multistep")
    button(page, "Add a LoRA").click()
    for field, good in [(control(page, "seed"), str(2**64 - 1)), (control(page, "flow_shift"), "7.5")]:
        field.fill(HOSTILE)
        button(page, "Generate").click()
        expect(page.get_by_role("alert")).to_contain_text(f"{field.get_attribute('name')} must be", ignore_case=True)
        expect(field).to_be_focused()
        field.fill(good)
    page.get_by_label("Scale of LoRA 1").fill("0.5")
    page.reload()
    video = generate(page)

    wanted = [HOSTILE, "h3", "256x448", 107, 2**64 - 1, 2, 7.5, "res_multistep", [{"name": lora, "scale": 0.5}]]
    assert [video[name] for name in SETTINGS] == wanted
    assert (video["keyframes"], video["metadata"]) == (["last_frame"], {"project": HOSTILE})
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    made = acme.get(f"/v1/videos/{video['id']}/content").content
    assert Path(download.value.path()).read_bytes() == made
    expect(page.get_by_text(f"seed {2**64 - 1}")).to_be_visible()
    assert_unharmed(page)

    button(page, "Copy as curl").click()
    page.get_by_text("The command is copied").wait_for()
    command, key = page.evaluate("navigator.clipboard.readText()"), acme.headers["Authorization"].split()[1]
    again = json.loads(run("sh", "-c", command, cwd=tmp_path, no_proxy="*", BACKLOT_API_KEY=key).stdout)
    assert [again[name] for name in SETTINGS] == wanted
    assert key not in command
    assert not (tmp_path / "hacked").exists()

    button(page, "Reset").click()
    button(page, "Reuse settings").click()
    button(page, "Remove the last frame").wait_for()
    reused = generate(page)
    assert [reused[name] for name in SETTINGS] == wanted
    inputs = {acme.get(f"/v1/videos/{each['id']}/inputs/0").content for each in (video, again, reused)}
    assert len(inputs) == 1


def test_the_controls_are_those_of_the_model_and_only_what_shows_is_sent(cluster, page):
    api = cluster.serve("--profile", "h3,fast-h3,ltx-2")
    open_studio(page, api)
    write(page, "a harbour")
    control(page, "flow_shift").fill("5")
    drop(page.get_by_role("form", name="Request"), ("a.png", WIDE), ("b.png", WIDE))
    button(page, "Remove the last frame").wait_for()
    button(page, "Remove the first frame").wait_for()

    for model in ("fast-h3", "ltx-2"):
        control(page, "model").select_option(model)
        names = [row["name"] for row in api.get(f"/v1/models/{model}")["parameters"]]
        expect(page.locator(".parameter [name]")).to_have_count(len(names))
        assert page.locator(".parameter [name]").evaluate_all("all => all.map(each => each.name)") == names
        assert control(page, "num_inference_steps").count() == (model == "ltx-2")
    smallest_size(page)
    page.get_by_label("Frame rate").select_option("30")
    control(page, "refine_steps").fill("0")
    control(page, "seconds").fill("1")
    video = generate(page)

    assert [video[name] for name in ("family", "fps", "num_frames", "refine_steps")] == ["ltx-2", 30, 33, 0]
    assert (video["keyframes"], video["warnings"]) == (["first_frame"], [])


def test_references_have_the_labels_that_the_server_gives_and_a_bad_file_is_named(cluster, page, tmp_path):
    api = cluster.serve("--profile", "h3,h3-ref")
    dance = ffmpeg(tmp_path / "dance.mp4", *quarters(4), *tone(4), "-pix_fmt", "yuv420p").read_bytes()
    voice = ffmpeg(tmp_path / "voice.wav", *tone()).read_bytes()
    api.http.post("/v1/assets?name=voice.wav", content=WIDE).raise_for_status()
    open_studio(page, api)
    button(page, "Use references instead").click()
    write(page, "She speaks like")

    files = ("voice.wav", voice), ("notes.txt", b"no picture"), ("dance.mp4", dance)
    drop(button(page, "Add pictures, videos or sounds"), *files)
    expect(page.locator("#toast")).to_contain_text("notes.txt: ")
    button(page, "Move <Video 1> up").click()
    button(page, "From assets").click()
    page.get_by_role("dialog").get_by_role("button", name="voice.wav").filter(has_text="×").click()
    button(page, "Remove <Picture 1>").wait_for()
    assert page.locator(".reference:first-child img").evaluate(BRIGHTEST) > 100
    page.get_by_label("Start of <Video 1>").fill("1.5")
    button(page, "<Audio 2>").click()
    labels = page.locator(".reference .chip").all_inner_texts()
    video = generate(page)

    given = [each[name] for each in video["references"] for name in ("label", "audio_label") if name in each]
    assert labels == given == ["<Video 1>", "<Audio 1>", "<Audio 2>", "<Picture 1>"]
    assert (video["prompt"], video["references"][0]["start_time_seconds"]) == ("She speaks like <Audio 2> ", 1.5)

    button(page, "Reset").click()
    button(page, "Reuse settings").click()
    expect(page.locator(".reference .chip")).to_have_text(labels)


def test_takes_wait_in_line_pause_with_previews_and_are_continued_or_cancelled(cluster, page):
    api = cluster.serve("--no-workers")
    page.goto(api.url + "/studio")
    write(page, "a fox step_ms=300 silent=1", steps=8)
    control(page, "n").select_option("3")
    page.get_by_label("Pause early").check()
    control(page, "pause_after_step").fill("2")
    ids = generate(page)["takes"]
    takes = [page.get_by_role("figure", name=f"Take {number}") for number in (1, 2, 3)]
    expect(takes[2]).to_contain_text("Number 3 in line")
    button(takes[2], "Cancel").click()
    expect(takes[2]).to_contain_text("Cancelled")

    cluster.worker()
    page.reload()
    for take in takes[:2]:
        expect(take).to_contain_text("Paused at step 2 of 8")
        expect(take.get_by_alt_text("Preview")).not_to_have_js_property("naturalWidth", 0)
    button(takes[1], "Continue").click()
    expect(takes[1]).to_contain_text("left")
    takes[1].get_by_role("link", name="Download").wait_for()
    assert [(job["status"], job["stage"]) for job in map(api.job, ids)] == [
        ("in_progress", "paused"),
        ("completed", "done"),
        ("failed", "done"),
    ]


def test_an_enhanced_prompt_is_offered_only_with_a_language_model_and_both_texts_show(cluster, page, language_model):
    open_studio(page, cluster.serve())
    control(page, "prompt").wait_for()
    assert page.get_by_label("language model").count() == 0

    open_studio(page, cluster.serve(*language_model.flags))
    write(page, "A fox.")
    page.get_by_label("language model").check()
    video = generate(page)
    expect(page.locator(".lead")).to_have_text("A fox.")
    page.get_by_text("as it was written out").click()
    expect(page.locator(".notes .full")).to_have_text(video["prompt"])
    assert "Draft 1." in video["prompt"]


def test_a_lost_answer_and_a_reload_make_one_job(api, page):
    open_studio(page, api)
    write(page, "a harbour")
    lost = []

    def lose(route):
        lost.append(route.fetch().json()["id"])
        route.abort()

    page.route("**/v1/videos", lose)
    button(page, "Generate").click()
    wait_for(lambda: page.wait_for_timeout(50) or len(lost) > 1, "a second try")
    page.unroute_all(behavior="wait")
    page.reload()
    page.get_by_role("link", name="Download").wait_for()
    assert [video["id"] for video in api.get("/v1/videos")["data"]] == [*set(lost)]


def test_a_double_click_makes_one_job_and_an_extension_drops_what_the_form_no_longer_shows(cluster, page, tmp_path):
    (tmp_path / "loras").mkdir()
    shutil.copyfile(ADAPTER, tmp_path / "loras/ink.safetensors")
    api = cluster.serve("--lora-dir", tmp_path / "loras")
    open_studio(page, api)
    write(page, "a harbour silent=1")
    control(page, "flow_shift").fill("5")
    button(page, "Add a LoRA").click()
    page.clock.set_fixed_time(time.time())  # So the second click is soon after the first on any machine.
    first = generate(page)
    page.get_by_role("figure").wait_for()
    assert generate(page)["id"] == first["id"]
    page.clock.set_system_time(time.time() + 60)

    button(page, "Extend").click()
    button(page, "Make a new video instead").wait_for()
    button(page, "Remove LoRA 1").click()
    control(page, "flow_shift").fill("")
    longer = generate(page, "Extend")
    assert (longer.get("loras"), longer["flow_shift"], longer["num_inference_steps"]) == (None, 12, 2)


def test_a_team_sees_only_its_own_and_signing_out_leaves_nothing(cluster, page):
    api = serve_with_keys(cluster)
    acme, other = tenant(api, "acme"), tenant(api, "other")
    theirs = other.post("/v1/videos", json={"prompt": "their secret", "size": "64x64"}).json()["id"]
    open_studio(page, api, f"video/{theirs}")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("key")
    page.get_by_label("Remember me").check()
    sign_in(page, acme)
    page.get_by_text("This video is gone").wait_for()

    page.evaluate("sessionStorage.clear()")
    page.goto(api.url + "/studio")
    control(page, "prompt").fill("our secret")
    page.get_by_role("link", name="Library").click()
    page.get_by_text("No videos yet").wait_for()

    for key in api.get("/admin/api/keys")["data"]:
        if key["tenant"] == "acme":
            api.http.post(f"/admin/api/keys/{key['id']}/revoke").raise_for_status()
    sign_in(page, other)
    page.get_by_text("their secret").wait_for()
    page.get_by_role("link", name="Create").click()
    expect(control(page, "prompt")).to_have_value("")
    button(page, "Sign out").click()
    page.get_by_label("API key").wait_for()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_the_keyboard_alone_makes_finds_and_deletes_a_video(api, page):
    page.on("filechooser", lambda chooser: chooser.set_files(IMAGES / "wide.png"))
    open_studio(page, api)
    control(page, "prompt").wait_for()
    tab_to(page, "Prompt")
    page.keyboard.type("a harbour silent=1")
    tab_to(page, "Upload a first frame")
    page.keyboard.press("Enter")
    button(page, "Remove the first frame").wait_for()
    tab_to(page, "Size")
    page.keyboard.press("End")
    page.keyboard.press("Control+Enter")
    page.get_by_role("link", name="Download").wait_for()
    [video] = api.get("/v1/videos")["data"]
    assert (video["keyframes"], min(map(int, video["size"].split("x")))) == (["first_frame"], 256)

    tab_to(page, "Library")
    page.keyboard.press("Enter")
    page.locator("#grid .card").wait_for()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    tab_to(page, "5.2 s")
    page.keyboard.press("Enter")
    button(page, "Delete").wait_for()
    tab_to(page, "Delete")
    page.keyboard.press("Enter")
    page.get_by_role("dialog").wait_for()
    tab_to(page, "Delete")
    page.keyboard.press("Enter")
    page.get_by_text("This video is gone").wait_for()
    assert api.get("/v1/videos")["data"] == []
