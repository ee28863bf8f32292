"""What keeps the cost of a fleet in proportion to its size."""

import re
import sys

from cluster import ROOT, wait_for
from command import succeed


def test_a_worker_hears_only_of_its_own_group(cluster):
    api = cluster.serve("--no-workers")
    cluster.worker()
    (group,) = api.await_ready()
    redis, shared = cluster.redis.client, "{backlot}:hints:0"
    own = f"{shared}:group:{group['id']}"
    wait_for(lambda: redis.pubsub_numsub(shared, own) == [(shared, 1), (own, 1)], "one listener on each channel")

    with redis.pubsub() as hints:
        hints.subscribe(own)
        assert hints.get_message(timeout=30)["type"] == "subscribe"
        job = api.submit("step_ms=1000", num_inference_steps=50)
        assert hints.get_message(timeout=30)["data"] == f"group {group['id']}"
        api.http.delete(f"/v1/videos/{job}").raise_for_status()
        assert hints.get_message(timeout=30)["data"] == f"lease {job}"


def test_the_benchmark_gives_every_group_of_a_large_fleet_a_job():
    flags = ["--waiting", "200", "--seconds", "2", "--audit"]
    table = succeed(sys.executable, ROOT / "ops/bench/fleet_bench.py", "70x2", *flags)
    rows = dict(re.findall(r"^\| (.+) \| (\S+) \|$", table, re.MULTILINE))
    assert int(rows["Scripts a second"].replace(",", "")) > 0
    assert 0 <= float(rows["Idle time"].rstrip("%")) <= 100
