import os


def pytest_configure():
    """With a core each, engines start one thread each, and no test takes time from another."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and os.environ.get("ONE_CORE_EACH"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("longest") is None)
