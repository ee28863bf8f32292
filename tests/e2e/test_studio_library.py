"""The studio's Library tab, in a browser."""

import datetime
import json
import sys
import time

import clones
from cluster import ROOT
from command import succeed
from playwright.sync_api import expect
from studio import HOSTILE, assert_unharmed, button, control, generate, open_studio


def captions(page):
    return page.locator("#grid .caption")


def test_search_and_filters_find_a_video_and_outlast_a_reload(cluster, page):
    api = cluster.serve("--profile", "h3,fast-h3")
    api.submit(HOSTILE, metadata={"project": HOSTILE, HOSTILE[:30]: "yes"})
    api.submit("A red FOX", model="fast-h3", num_inference_steps=4)
    api.await_end(api.submit("a grey fox nan=1"))
    api.await_end(api.submit("w" * 2000, n=2))
    page.set_viewport_size({"width": 390, "height": 800})
    open_studio(page, api, "library")
    expect(captions(page)).to_have_count(4)
    expect(button(page, "Start")).to_be_hidden()
    assert_unharmed(page)

    page.get_by_role("searchbox").fill("fox")
    expect(captions(page)).to_have_text(["a grey fox nan=1", "A red FOX"])
    page.get_by_label("Status").select_option("Failed")
    page.reload()
    expect(captions(page)).to_have_text(["a grey fox nan=1"])
    expect(page.get_by_role("searchbox")).to_have_value("fox")
    page.get_by_label("Model").filter(visible=True).select_option("fast-h3")
    page.get_by_role("link", name="Clear the filters").click()

    today = datetime.datetime.fromtimestamp(api.get("/v1/videos")["data"][0]["created_at"]).date()
    page.get_by_label("From").fill(str(today + datetime.timedelta(1)))
    page.get_by_text("Nothing matches").wait_for()
    page.get_by_label("From").fill(str(today - datetime.timedelta(1)))
    page.get_by_label("To", exact=True).fill(str(today))
    expect(captions(page)).to_have_count(4)
    for field in (page.get_by_role("searchbox"), page.get_by_label("Project")):
        field.fill(HOSTILE)
        expect(captions(page)).to_have_text([HOSTILE])
    captions(page).click()
    page.get_by_role("link", name=": yes").wait_for()
    assert_unharmed(page)
    page.get_by_role("link", name=": yes").click()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(captions(page)).to_have_text([HOSTILE])


def test_a_card_plays_on_hover_and_its_takes_play_in_step(api, page):
    open_studio(page, api, "library")
    page.get_by_text("No videos yet").wait_for()
    ids = api.job(api.submit("a fox", n=3))["takes"]
    api.await_end(ids[-1])
    card = page.locator("#grid .card").filter(has_text="3 takes")
    expect(card.locator("img")).not_to_have_js_property("naturalWidth", 0)
    assert page.locator("#grid video").count() == 0
    card.hover()
    expect(card.locator("video")).not_to_have_js_property("currentTime", 0)

    card.click()
    times = "[...document.querySelectorAll('video.in-step')].map(video => video.currentTime)"
    page.wait_for_function(f"() => {times}.filter(time => time > 0.5).length === 3")
    page.evaluate("document.querySelectorAll('video.in-step')[2].currentTime += 2")
    page.wait_for_function(f"() => Math.max(...{times}) - Math.min(...{times}) < 0.05")
    page.get_by_role("slider", name="Time").press("Home")
    for frame in (1, 2, 3):
        page.get_by_role("slider", name="Time").press("ArrowRight")
        expect(page.locator("#playhead")).to_have_text(f"{(frame + 0.5) / 24:.2f} s")
        page.wait_for_function(f"() => {times}.every(time => Math.floor(time * 24) === {frame})")
    button(page, "Hear take 2").click()
    page.wait_for_function("() => `${[...document.querySelectorAll('.in-step')].map(v => +v.muted)}` === '1,0,1'")

    button(page, "Delete: take 1").click()
    button(page.get_by_role("dialog"), "Keep").click()
    button(page, "Delete: take 1").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_role("figure")).to_have_count(2)
    assert [video["id"] for video in api.get("/v1/videos?order=asc")["data"]] == ids[1:]

    button(page, "Extend: take 3").click()
    control(page, "prompt").fill("it runs off")
    longer = generate(page, "Extend")
    assert (longer["extended_from_video_id"], longer["num_frames"], longer["num_inference_steps"]) == (ids[2], 247, 3)


def test_a_long_list_keeps_few_cards_on_the_page_and_its_place_through_a_reload(cluster, api, page):
    originals = [api.await_end(api.submit(f"clip {number} silent=1"))["id"] for number in range(3)]
    clones.clone(cluster.redis.client, clones.FINISHED, originals, 1200, int(time.time() * 1e6) - 10**9)
    cluster.audit = lambda at_rest: []  # The copies have their originals' histories.
    listed = [*reversed(cluster.redis.client.zrange("{backlot}:tenant:default", 0, -1))]
    open_studio(page, api, "library")
    cards = "[...document.querySelectorAll('#grid .card')]"
    in_sight = f"{cards}.filter(card => card.getBoundingClientRect().top > 0).map(card => card.hash.slice(8))"

    page.wait_for_function(f"() => (scrollBy(0, 1500), {cards}.at(-1)?.dataset.index > 300)")
    page.wait_for_function(f"() => {in_sight}.length > 12")
    ids = page.evaluate(in_sight)
    place = listed.index(ids[0])
    assert (ids, place > 250) == (listed[place : place + len(ids)], True)
    assert page.locator("#grid .card").count() < 50

    page.locator(f"a[href$='{ids[4]}']").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.locator(f"a[href$='{ids[9]}']")).to_be_focused()
    ids = page.evaluate(in_sight)
    page.keyboard.press("Enter")
    page.get_by_role("navigation", name="Up").get_by_role("link").click()
    page.wait_for_function(f"first => {in_sight}[0] === first", arg=ids[0])

    page.reload()
    page.wait_for_function(f"first => {in_sight}.slice(0, 8).includes(first)", arg=ids[0])
    button(page, "Show the newest").click()
    page.locator(f"a[href$='{listed[0]}']").wait_for()
    page.locator(f"a[href$='{api.submit()}']").wait_for()
    page.wait_for_function(f"() => (scrollBy(0, 1500), {cards}.at(-1)?.dataset.index == {len(listed)})")


def test_a_video_that_finishes_after_later_ones_joins_a_filtered_list(api, page):
    late = api.submit("late silent=1", pause_after_step=1)
    api.await_job(late, lambda job: job["stage"] == "paused")
    api.await_end(api.submit("later silent=1"))
    open_studio(page, api, "library?status=completed")
    expect(captions(page)).to_have_text(["later silent=1"])
    api.http.post(f"/v1/videos/{late}/continue").raise_for_status()
    expect(captions(page)).to_have_text(["later silent=1", "late silent=1"])


def test_a_video_s_retake_in_a_new_sequence_keeps_its_whole_prompt_and_its_shape(api, page):
    video = api.await_end(api.submit("word " * 100 + "silent=1", size="64x128", flow_shift=5))
    open_studio(page, api, f"sequence/{video['id']}")
    button(page, "Retake shot 1").click()
    button(page.get_by_role("dialog"), "Retake").click()
    button(page, "Render 1 shot and join").click()
    page.wait_for_url("**/video/*")
    film = api.job(page.url.split("/")[-1])
    assert [film[name] for name in ("prompt", "size", "flow_shift")] == [video["prompt"], "64x128", 5]


def test_the_benchmark_of_the_library_runs():
    bench = [sys.executable, ROOT / "ops/bench/studio_bench.py", "--videos", 400, "--originals", 1, "--depth", 200]
    figures = json.loads(succeed(*bench))
    assert 100 < figures["elements, at card 200"] < 1000
    assert len(figures) == 7


def test_a_sequence_is_begun_added_to_reordered_and_retaken(api, page):
    first = api.await_end(api.submit("one silent=1"))["id"]
    api.await_end(api.submit("two silent=1"))
    api.await_end(api.submit("another size silent=1", size="96x64"))
    open_studio(page, api, f"video/{first}")
    dialog = page.get_by_role("dialog")

    def render(label):
        with page.expect_response(lambda reply: "/v1/sequences" in reply.url) as reply:
            button(page, label).click()
        assert reply.value.ok, reply.value.text()
        page.wait_for_url(f"**/{reply.value.json()['id']}")
        page.get_by_role("link", name="Download").wait_for()
        return api.job(reply.value.json()["id"])

    button(page, "Start a sequence").click()
    button(page, "Add a shot").click()
    dialog.get_by_label("Prompt").fill(HOSTILE)
    dialog.get_by_label("Seconds").fill("99")
    dialog.get_by_label("Continue from").check()
    button(dialog, "Add").click()
    button(page, "Add from the library").click()
    expect(dialog.locator(".caption")).to_have_text(["two silent=1", "one silent=1"])
    dialog.get_by_text("two").click()
    page.reload()
    button(page, "Render 1 shot and join").click()
    expect(page.get_by_role("alert")).to_contain_text("Shot 2: seconds must be")
    button(page, "Retake shot 2").click()
    dialog.get_by_label("Seconds").fill("1.5")
    button(dialog, "Retake").click()
    film = render("Render 1 shot and join")
    shown = [(shot["prompt"], shot["join"], shot["num_frames"]) for shot in film["shots"]]
    assert shown == [("one silent=1", "cut", 124), (HOSTILE, "continue", 36), ("two silent=1", "cut", 124)]
    assert_unharmed(page)

    page.get_by_role("listitem", name="Shot 3").drag_to(page.get_by_role("listitem", name="Shot 1"))
    moved = render("Join")
    assert [shot["video_id"] for shot in moved["shots"]] == [film["shots"][index]["video_id"] for index in (2, 0, 1)]

    button(page, "Remove shot 1").click()
    button(page, "Retake shot 2").click()
    button(dialog, "Retake").click()
    button(page, "Move shot 2 earlier").press("Enter")
    expect(button(page, "Move shot 1 earlier")).to_be_focused()
    last = render("Render 1 shot and join")
    assert [(shot["prompt"], shot["join"]) for shot in last["shots"]] == [(HOSTILE, "cut"), ("one silent=1", "cut")]
    assert last["shots"][0]["seed"] != film["shots"][1]["seed"]
