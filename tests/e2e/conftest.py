import os
import shutil
import tempfile
from pathlib import Path

import pytest
from cluster import Cluster
from language_model import LanguageModel
from playwright.sync_api import sync_playwright
from proxy import RedisProxy


@pytest.fixture
def in_memory():
    """A folder for Redis. On a busy disk, a sync can take longer than these tests' short leases."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        yield Path(folder)


@pytest.fixture
def cluster(request, tmp_path, in_memory):
    """With the null backend. Whatever a test does, the history that it leaves must pass the audit."""
    lease = 2 if request.node.get_closest_marker("short_leases") else 20
    cluster = Cluster(tmp_path, ["--backend", "null"], lease, redis_folder=in_memory)
    try:
        yield cluster
        assert cluster.audit(at_rest=False) == []
        for node in cluster.nodes:
            if node.process.poll() is None:
                assert node.terminate() == 0  # Which is also when a sanitizer looks for leaks.
            assert "Sanitizer" not in node.log_file.read_text(errors="replace")
    finally:
        cluster.close()
        for node in cluster.nodes:
            print(f"--- {node.log_file.name}\n{node.log_file.read_text(errors='replace')[-6000:]}")


@pytest.fixture
def api(cluster):
    return cluster.serve()


@pytest.fixture
def language_model():
    with LanguageModel() as model:
        yield model


@pytest.fixture
def proxy(cluster):
    proxy = RedisProxy(cluster.redis.port)
    yield proxy
    # Its users drain through it.
    proxy.mend()
    for node in cluster.nodes:
        if proxy.url in node.command and node.process.poll() is None:
            assert node.terminate() == 0
    proxy.close()


@pytest.fixture
def page():
    """In the system's Chromium, since Playwright's own has no H.264. An uncaught error in the page fails the test."""
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error.message))
        yield page
        browser.close()
    assert errors == []
