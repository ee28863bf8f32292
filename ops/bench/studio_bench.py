"""Measures the studio's library in Chromium, among the 100,000 videos of one tenant."""

from __future__ import annotations

import argparse
import json
import shutil
import time
from collections.abc import Callable

from library import RARE_WORD
from library_bench import library_of
from playwright.sync_api import Page, sync_playwright

# A screen at a time, as fast as pages arrive. A step lasts from its scroll until the frame that shows it.
SCROLL = """async (cards) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const steps = [];
  while (Number(document.querySelector("#grid .card:last-child").dataset.index) < cards) {
    const [began, from] = [performance.now(), scrollY];
    scrollBy(0, innerHeight);
    await frame();
    if (scrollY > from) steps.push(performance.now() - began);
  }
  const last = steps.slice(-20).sort((a, b) => a - b);
  return last[last.length >> 1];
}"""


def milliseconds(page: Page, action: Callable[[], object], shown: str) -> float:
    began = time.perf_counter()
    action()
    page.wait_for_function(f"() => {shown}")
    return 1000 * (time.perf_counter() - began)


def measure(page: Page, url: str, depth: int) -> dict[str, float]:
    cards = "document.querySelectorAll('#grid .card').length"
    figures = {"ms to open": milliseconds(page, lambda: page.goto(f"{url}/studio#/library"), cards)}
    for place in (depth // 4, depth):
        figures[f"ms to scroll a screen, at card {place}"] = page.evaluate(SCROLL, place)
        figures[f"elements, at card {place}"] = page.evaluate("document.querySelectorAll('*').length")
    figures["ms to reload there"] = milliseconds(page, page.reload, cards)
    ended = f"{cards} <= 3 && !document.querySelector('#library [role=status]')"
    search = page.get_by_role("searchbox")
    figures["ms to search all for a rare word"] = milliseconds(page, lambda: search.fill(RARE_WORD), ended)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=100_000)
    parser.add_argument("--originals", type=int, default=6, help="videos that are really rendered")
    parser.add_argument("--depth", type=int, default=10_000, help="the card to scroll to")
    options = parser.parse_args()
    with library_of(options) as cluster, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        figures = measure(page, cluster.serve("--no-workers").url, options.depth)
    print(json.dumps({name: round(figure) for name, figure in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
