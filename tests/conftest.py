import os

import pytest
from cluster import FENCE, NO_CREDENTIALS

CORES = os.sched_getaffinity(0)
os.environ |= FENCE | NO_CREDENTIALS  # For a test that starts a process by itself.


def pytest_configure():
    """With a core each, engines start one thread each, and no test takes time from another."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and os.environ.get("ONE_CORE_EACH"):
        os.sched_setaffinity(0, {sorted(CORES)[int(worker.removeprefix("gw")) % len(CORES)]})


@pytest.fixture
def all_cores():
    """x264 makes other pictures with one thread than with several."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES)
    yield
    os.sched_setaffinity(0, own)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("longest") is None)
