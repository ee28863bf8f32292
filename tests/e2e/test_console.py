"""/admin, in Chromium."""

import json

from films import sequence
from playwright.sync_api import expect
from receiver import Receiver

expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'


def visit(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_operator_finds_why_a_job_is_late_and_then_watches_it(api, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    api.await_ready()
    page.goto(api.url + "/admin")
    page.get_by_text("The queue is empty").wait_for()
    click(page, "Pause queue")
    expect(page.get_by_role("alert")).to_contain_text("The queue is paused.")

    job, other = api.submit(MARKUP), api.submit("a quiet lake")
    page.get_by_role("cell", name=MARKUP).wait_for()
    visit(page, "Jobs")
    page.get_by_label("Search prompts").fill("bold")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_title(job).click()
    page.get_by_text("Why it waits: The queue is paused.").wait_for()
    expect(page.locator(".prose")).to_have_text(MARKUP)
    assert page.locator("main img, main b").count() == 0
    page.get_by_label("Priority").select_option("high")
    page.get_by_text("from normal to high").wait_for()

    api.http.post("/admin/api/queue/resume")
    page.locator("video").evaluate("video => new Promise(done => video.ontimeupdate = done)")
    expect(page.locator(".timeline")).to_contain_text("Attempt 1: denoising")
    assert api.await_end(other)["status"] == "completed"
    assert [url for url in requested if not url.startswith((api.url, "data:"))] == []


def test_the_timeline_of_a_job_that_was_decoded_in_no_time(cluster, api, page):
    job = api.await_end(api.submit())["id"]
    record = f"{{backlot}}:job:{job}"
    status = json.loads(cluster.redis.client.hget(record, "status"))
    status["progress"]["measured"]["decode"] = 0
    cluster.redis.client.hset(record, "status", json.dumps(status))
    page.goto(f"{api.url}/admin#/jobs/{job}")
    assert "Attempt 1: denoising" in page.locator(".timeline").inner_text()


def test_a_job_is_cancelled_and_retried_and_a_group_drained_and_restarted(api, page):
    job = api.submit("step_ms=500", num_inference_steps=200)
    page.goto(f"{api.url}/admin#/jobs/{job}")
    click(page, "Cancel")
    click(page, "Cancel job")
    click(page, "Retry")
    expect(page.get_by_role("heading", level=1)).not_to_have_text(job)

    visit(page, "Actors")
    page.get_by_role("cell", name="attempt", exact=True).wait_for()
    visit(page, "Groups")
    page.get_by_text("of 200, denoising").wait_for()
    click(page, "Drain")
    click(page, "Restart")
    click(page, "Restart group")
    page.get_by_role("cell", name="an operator restarted the group").wait_for()
    page.get_by_text("drained", exact=True).wait_for()

    visit(page, "Audit")
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(
        ["group.restart", "group.drain", "job.retry", "job.cancel"]
    )


def test_of_many_groups_those_that_need_a_look_come_first_and_any_can_be_found(cluster, page):
    api = cluster.serve("--groups", "26", "--group-size", "1")
    *_, hidden, last = (group["id"] for group in api.await_ready(26))
    api.http.post(f"/admin/api/groups/{last}/drain").raise_for_status()
    page.goto(f"{api.url}/admin#/groups")
    page.get_by_text("And 2 more").wait_for()
    expect(page.locator("section.card").first).to_contain_text(last)
    assert page.get_by_text(hidden, exact=True).count() == 0
    page.get_by_label("Filter by host").fill(hidden.upper())
    expect(page.locator("section.card")).to_have_count(1)
    page.get_by_text(hidden, exact=True).wait_for()


def test_a_sequence_leads_to_its_shots_and_back(api, page):
    film = sequence(api, {"prompt": MARKUP, "seconds": 1}, {"prompt": "a lake", "seconds": 1, "join": "continue"})
    page.goto(f"{api.url}/admin#/jobs/{film['id']}")
    page.get_by_text("Making its files").wait_for()
    page.get_by_role("cell", name=MARKUP).wait_for()
    page.get_by_role("link", name="1", exact=True).click()
    expect(page.locator(".prose")).to_have_text("a lake")
    page.get_by_role("link", name=film["id"]).click()
    page.get_by_text("Its shots").wait_for()


def test_it_asks_for_the_key_and_manages_keys_and_webhooks(cluster, page):
    api = cluster.serve("--admin-key", "sesame", "--allow-private-urls")
    page.goto(api.url + "/admin#/keys")
    page.get_by_label("Admin key").fill("wrong")
    click(page, "Sign in")
    page.locator("p.error").wait_for()
    page.get_by_label("Admin key").fill("sesame")
    click(page, "Sign in")

    click(page, "New key")
    page.get_by_label("Tenant").fill("acme")
    click(page, "Create key")
    api.http.headers["Authorization"] = "Bearer " + page.locator(".secrets dd").first.inner_text()
    click(page, "Close")
    with Receiver() as receiver:
        api.submit("step_ms=400", webhook_url=f"{receiver.url}/204")
        visit(page, "Webhooks")
        page.get_by_text("delivered", exact=True).wait_for()
        click(page, "Replay")
        receiver.received("/204", 2)
        page.get_by_role("cell", name="2", exact=True).wait_for()
    click(page, "Log")
    expect(page.get_by_role("dialog").get_by_text("HTTP 204")).to_have_count(2)
    click(page, "Close")

    visit(page, "Keys")
    assert int(page.locator("tbody td:nth-child(8)").inner_text()) >= 1
    click(page, "Revoke")
    click(page, "Revoke key")
    page.get_by_text("revoked", exact=True).wait_for()
    assert api.http.get("/v1/videos").status_code == 401


def test_it_says_when_redis_is_down_and_comes_back_by_itself(cluster, api, page):
    api.await_ready()
    page.goto(api.url + "/admin")
    page.get_by_text("The queue is empty").wait_for()
    cluster.redis.kill()
    expect(page.get_by_role("alert")).to_contain_text("Redis is not answering.")
    expect(page.get_by_role("alert")).to_contain_text("what is shown below is old")
    visit(page, "Actors")  # They need no Redis.
    page.get_by_role("cell", name="scheduler", exact=True).wait_for()
    cluster.redis.start()
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_host_is_drained_and_resumed(cluster, page):
    api = cluster.serve("--host-name", "gpu-1")
    api.await_ready()
    page.goto(api.url + "/admin#/hosts")
    click(page, "Drain")
    click(page, "Drain host")
    page.get_by_text("drained", exact=True).wait_for()
    visit(page, "Groups")
    page.get_by_text("drained as a whole").wait_for()
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    visit(page, "Hosts")
    click(page, "Resume")
    page.get_by_text("active", exact=True).wait_for()


def test_a_key_is_edited_and_rotated_and_a_read_only_one_gets_no_buttons(cluster, page):
    api = cluster.serve()
    job = api.await_end(api.submit())["id"]
    page.goto(api.url + "/admin#/keys")
    click(page, "New key")
    click(page, "Create key")
    first = page.locator(".secrets dd").first.inner_text()
    click(page, "Close")

    click(page, "Rotate")
    click(page, "Rotate secret")
    api.http.headers["Authorization"] = "Bearer " + page.locator(".secrets dd").first.inner_text()
    click(page, "Close")
    assert api.http.get("/v1/videos", headers={"Authorization": f"Bearer {first}"}).status_code == 401

    click(page, "Edit")
    page.get_by_label("Most jobs running").fill("2")
    page.get_by_label("Role").select_option("read-only")
    click(page, "Save")
    expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
    assert api.get("/admin/api/audit")["data"][0]["detail"] == 'tenant default, max_running 2, role "read-only"'
    for view in ("Queue", "Groups", "Hosts", "Keys"):
        visit(page, view)
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto(f"{api.url}/admin#/jobs/{job}")
    page.get_by_text("A read-only key cannot play it.").wait_for()
