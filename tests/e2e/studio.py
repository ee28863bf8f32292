"""What the tests of the studio share."""

import base64

from playwright.sync_api import expect

expect.set_options(timeout=60_000)

HOSTILE = '<img src=x onerror="window.hacked=1"> \'; touch hacked $(id) `id` \\ &amp; \u202eאב 🎬'


def open_studio(page, api, place="create"):
    api.await_ready()
    page.goto(f"{api.url}/studio#/{place}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def control(within, name):
    return within.locator(f"[name={name}]")


def generate(page, verb="Generate"):
    """The video that the server answered with."""
    with page.expect_response(lambda reply: reply.request.method == "POST" and "/v1/videos" in reply.url) as reply:
        page.get_by_role("form").get_by_role("button", name=verb).click()
    assert reply.value.ok, reply.value.text()
    return reply.value.json()


def smallest_size(page):
    sizes = control(page, "size")
    sizes.select_option(sizes.locator("option").last.get_attribute("value"))


def drop(target, *files):
    """Each file is a name and its bytes."""
    transfer = target.page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
            for (const [name, text] of files) transfer.items.add(new File([bytes(text)], name));
            return transfer;
        }""",
        [[name, base64.b64encode(content).decode()] for name, content in files],
    )
    target.dispatch_event("drop", {"dataTransfer": transfer})


def assert_unharmed(page):
    """No text became markup, and none made the page wider than the window."""
    found = page.evaluate(
        """[window.hacked, document.querySelector("img[src=x]"), document.documentElement.scrollWidth > innerWidth]"""
    )
    assert found == [None, None, False]


def tab_to(page, name):
    """Presses Tab until the focus is on the control of that name."""
    describe = "e => (e.getAttribute('aria-label') ?? (e.labels?.[0] ?? e).innerText).trim()"
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate(f"({describe})(document.activeElement)").startswith(name):
            return
    raise AssertionError(f"Tab never reaches {name}")
