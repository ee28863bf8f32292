"""The console's list of jobs, in Chromium: pictures, counts, and actions on a selection."""

import re

from films import ADMIN_KEY, sequence, serve_with_keys, tenant
from playwright.sync_api import expect
from test_console import MARKUP, click, visit

HOSTILE = f"{MARKUP} \u202e{'W' * 200} silent=1"


def open_jobs(page, api, key=None, query=""):
    page.goto(f"{api.url}/admin#/jobs{query}")
    if key:
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
    page.get_by_role("group", name="Jobs by state").wait_for()


def box(page, job):
    return page.get_by_label(f"Select job {job[-8:]}")


def await_refresh(page):
    """The second begins only once the first has been drawn."""
    for _ in range(2):
        with page.expect_response("**/admin/api/jobs/counts*"):
            pass


def actions(api):
    return sorted((entry["action"], entry["subject"]) for entry in api.get("/admin/api/audit?limit=100")["data"])


def test_takes_are_told_apart_by_pictures_that_are_fetched_once(cluster, page):
    api = serve_with_keys(cluster)
    with tenant(api, "acme") as acme:
        request = {"prompt": HOSTILE, "size": "64x64", "num_inference_steps": 3}
        takes = acme.post("/v1/videos", json=request | {"n": 2, "seed": 2**64 - 2}).json()["takes"]
        paused = acme.post("/v1/videos", json=request | {"pause_after_step": 1}).json()["id"]
    fetched = []
    page.on("request", lambda request: re.search("poster|preview", request.url) and fetched.append(request.url))
    open_jobs(page, api, ADMIN_KEY)
    row = page.get_by_role("row").filter(has=page.get_by_title(takes[1]))
    expect(row).to_contain_text(f"take 2 of 2seed {2**64 - 1}")
    expect(page.locator(".thumbnail img")).to_have_count(2)
    expect(row.locator("img")).to_have_js_property("naturalWidth", 64)
    canvas = page.get_by_role("img", name="Preview after step 1").element_handle()
    page.wait_for_function("canvas => canvas.getContext('2d').getImageData(9, 9, 1, 1).data[3] === 255", arg=canvas)

    api.await_end(api.submit("silent=1"))  # Its row moves the others down.
    expect(page.locator(".thumbnail img").first).to_have_js_property("naturalWidth", 64)
    await_refresh(page)
    assert [sum(job in url for url in fetched) for job in (*takes, paused)] == [1, 1, 1]
    assert page.locator("main b, main img:not(.thumbnail img)").count() == 0

    row.get_by_role("link").click()
    shown = api.get(f"/admin/api/jobs/{takes[1]}")
    expect(page.locator("dt:text-is('Seed') + dd")).to_have_text(str(2**64 - 1))
    expect(page.locator("dt:text-is('Fingerprint') + dd")).to_have_text(shown["provenance"]["fingerprint"])
    page.get_by_role("link", name="Take 1 of 2").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(takes[0])


def test_a_running_job_s_page_asks_for_its_previews_and_a_read_only_key_sees_no_picture(cluster, page):
    api = serve_with_keys(cluster)
    viewer = api.http.post("/admin/api/keys", json={"role": "read-only"}).json()["key"]
    api.await_end(api.submit("silent=1"))
    job = api.submit("step_ms=200", num_inference_steps=200, pause_after_step=199)
    open_jobs(page, api, ADMIN_KEY)
    page.get_by_title(job).click()
    page.get_by_text("A preview, after step").wait_for()
    visit(page, "Audit")
    click(page, "Sign out")
    page.get_by_label("Admin key").wait_for()

    open_jobs(page, api, viewer)
    refused = []
    page.on("response", lambda reply: reply.ok or refused.append(reply.url))
    expect(page.locator("tbody tr")).to_have_count(2)
    await_refresh(page)
    assert page.locator("main :is(img, canvas, [type=checkbox])").count() == 0
    page.get_by_title(job).click()
    page.get_by_text("No video").wait_for()
    assert refused == []


def test_a_selection_outlives_refreshes_and_each_job_that_was_not_changed_is_reported(cluster, page):
    api = cluster.serve("--no-workers")
    jobs = [api.submit(HOSTILE) for _ in range(5)]
    open_jobs(page, api)
    page.get_by_role("link", name="waiting 5").click()
    expect(page.get_by_role("link", name="waiting 5")).to_have_attribute("aria-current", "true")
    await_refresh(page)
    box(page, jobs[0]).click()
    box(page, jobs[3]).click(modifiers=["Shift"])
    api.submit("a newcomer")
    api.http.delete(f"/v1/videos/{jobs[1]}").raise_for_status()
    page.get_by_text("4 selected 1 no longer on this page").wait_for()
    expect(page.locator("tbody :checked")).to_have_count(3)
    expect(box(page, jobs[4])).not_to_be_checked()

    click(page, "Cancel")
    click(page, "Back")
    click(page, "Cancel")
    click(page, "Cancel 4 jobs")
    report = page.get_by_role("dialog", name="Cancelled 3 of 4 jobs")
    expect(report.locator("tbody tr")).to_have_count(1)
    expect(report.locator("tbody tr")).to_contain_text(jobs[1])
    click(page, "Close")
    page.get_by_text("1 selected").wait_for()
    cancelled = [jobs[0], jobs[2], jobs[3]]
    assert actions(api) == [("job.cancel", job) for job in cancelled]

    page.get_by_role("link", name="all 5").click()
    expect(page.locator("tbody tr")).to_have_count(5)
    page.get_by_label("Select all on this page").check()
    click(page, "Retry")
    expect(page.get_by_role("dialog")).to_contain_text("This leaves out 2 of the 5 selected.")
    click(page, "Retry 3 jobs")
    page.get_by_role("link", name="waiting 5").wait_for()
    assert [job for action, job in actions(api) if action == "job.retry"] == cancelled


def test_a_sequence_is_cancelled_with_its_shots_and_none_is_reported(cluster, page):
    api = cluster.serve("--no-workers")
    film = sequence(api, {"prompt": "a", "seconds": 1}, {"prompt": "b", "seconds": 1})["id"]
    open_jobs(page, api)
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_label("Select all on this page").check()
    click(page, "Cancel")
    click(page, "Cancel 3 jobs")
    page.get_by_text("Cancelled 3 jobs.").wait_for()
    assert api.job(film)["error"]["code"] == "cancelled"


def test_the_keyboard_alone_changes_priorities_and_never_loses_its_place(cluster, page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    api = cluster.serve("--no-workers")
    jobs = [api.submit() for _ in range(4)]
    open_jobs(page, api, query="?state=waiting")
    press("Tab", "Enter", *["Tab"] * 13)  # Past the menu; then the counts and the filters.
    expect(page.get_by_label("Select all on this page")).to_be_focused()
    press("ArrowDown", "ArrowDown", "Shift+ArrowDown")
    page.get_by_text("2 selected").wait_for()
    box(page, api.submit()).wait_for()
    expect(box(page, jobs[1])).to_be_focused()
    expect(box(page, jobs[1])).to_have_css("outline-style", "solid")

    press("Home", "Tab", "Tab", "Tab", "Enter")
    expect(page.get_by_label("New priority")).to_be_focused()
    press("l", "Tab", "Tab", "Enter")
    page.get_by_text("Changed the priority of 2 jobs.").wait_for()
    assert [api.job(job)["priority"] for job in jobs] == ["normal", "low", "low", "normal"]
    expect(page.get_by_label("Select all on this page")).to_be_focused()

    press("End", "ArrowUp")
    api.http.delete(f"/v1/videos/{jobs[1]}").raise_for_status()
    expect(box(page, jobs[0])).to_be_focused()
    press("Space")
    page.get_by_text("1 selected").wait_for()
    press("Escape")
    expect(page.locator("tbody :checked")).to_have_count(0)
    press("Tab", "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(jobs[0])
    press("Tab")
    expect(page.get_by_label("Priority")).to_be_focused()


def test_no_view_is_wider_than_a_phone_and_hostile_text_stays_text(cluster, page):
    api = serve_with_keys(cluster, "--allow-private-urls")
    with tenant(api, "w" * 60) as wide:
        request = {"prompt": HOSTILE, "size": "64x64", "num_inference_steps": 2, "metadata": {MARKUP: HOSTILE}}
        job = wide.post("/v1/videos", json=request | {"webhook_url": f"{api.url}/healthz?{'w' * 200}"}).json()["id"]
    api.http.post("/admin/api/keys", json={"name": MARKUP}).raise_for_status()
    page.set_viewport_size({"width": 390, "height": 800})
    open_jobs(page, api, ADMIN_KEY)
    page.get_by_role("link", name="succeeded 1").wait_for()
    page.get_by_label("Search prompts").fill(MARKUP)
    page.get_by_text("whatever the filters").wait_for()
    page.get_by_title(job).click()
    page.get_by_text("The request, as stored").click()

    spills = "elements => elements.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"
    for view in (None, "Queue", "Jobs", "Groups", "Hosts", "Actors", "Webhooks", "Keys", "Audit"):
        if view:
            visit(page, view)
        assert page.locator("html, .card, .scroll").evaluate_all(spills) == []
        assert page.locator("main b, main img:not(.thumbnail img)").count() == 0
