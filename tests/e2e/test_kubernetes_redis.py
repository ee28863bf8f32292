"""The start-up scripts of the manifests' Redis pods, on real servers. A loopback address stands for each Service."""

import contextlib
import os
import re
import shutil
import signal

import pytest
import redis
from cluster import Child, free_port, wait_for
from manifests import KUBERNETES

QUICK_SENTINEL = ["--sentinel", "failover-timeout", "backlot", "3000"]


class Pods:
    def __init__(self, folder):
        self.folder = folder
        self.data_port, self.sentinel_port = free_port(), free_port()
        self.containers = {}
        self.make_services("127.0.1")

    def make_services(self, network):
        self.addresses = [f"{network}.{index + 1}" for index in range(3)]
        lookup = self.folder / "getent"
        lookup.write_text(f'#!/bin/sh\necho "{network}.$((${{2##*-}} + 1)) $2"\n')
        lookup.chmod(0o755)

    def start(self, *indices):
        ports = {"DATA_PORT": str(self.data_port), "SENTINEL_PORT": str(self.sentinel_port)}
        for index in indices:
            disk = self.folder / f"disk-{index}"
            disk.mkdir(exist_ok=True)
            for script, flags in [("server", []), ("sentinel", QUICK_SENTINEL)]:
                command = ["setsid", "env", "-C", disk, "bash", KUBERNETES / f"redis/{script}.sh"]
                self.containers[index, script] = Child(
                    [*command, "--bind", self.addresses[index], *flags],
                    self.folder / f"{script}-{index}.log",
                    POD_NAME=f"redis-{index}",
                    PATH=f"{self.folder}:{os.environ['PATH']}",
                    **ports,
                )

    def kill(self, *indices):
        for key in [key for key in self.containers if key[0] in indices]:
            container = self.containers.pop(key)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(container.process.pid, signal.SIGKILL)
            container.kill()

    def ask(self, index, *words, sentinel=False):
        """None unless it answers."""
        port = self.sentinel_port if sentinel else self.data_port
        client = redis.Redis(self.addresses[index], port, decode_responses=True, protocol=2, retry=None)
        with contextlib.suppress(redis.RedisError), client:
            return client.execute_command(*words)
        return None

    def await_primary(self, *indices):
        """Once the others follow it and may be promoted, and all of their Sentinels know that."""

        def settled():
            states = {index: self.ask(index, "INFO", "replication") or {} for index in indices}
            primaries = [index for index in indices if states[index].get("role") == "master"]
            if len(primaries) != 1 or states[primaries[0]]["min_slaves_good_slaves"] != len(indices) - 1:
                return None
            question = ["SENTINEL", "get-master-addr-by-name", "backlot"]
            named = [self.ask(index, *question, sentinel=True) for index in indices]
            agreed = all(each and each[0] == self.addresses[primaries[0]] for each in named)
            return agreed and all(state.get("slave_priority", 100) == 100 for state in states.values()) and primaries

        return wait_for(settled, f"a primary among {indices}")[0]

    def write(self, primary, key):
        with redis.Redis(self.addresses[primary], self.data_port, protocol=2) as client:
            assert client.pipeline(transaction=False).set(key, 1).wait(1, 0).execute()[1] >= 1

    def await_keys(self, *keys):
        for index in range(3):
            wait_for(lambda index=index: self.ask(index, "EXISTS", *keys) == len(keys), f"the keys on pod {index}")


@pytest.fixture
def pods(in_memory):
    pods = Pods(in_memory)
    try:
        yield pods
    finally:
        pods.kill(0, 1, 2)
        for log in sorted(in_memory.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")


def test_a_primary_that_comes_back_with_an_empty_disk_empties_no_replica(pods):
    pods.start(0, 1, 2)
    assert pods.await_primary(0, 1, 2) == 0
    pods.write(0, "job")

    pods.kill(0)
    shutil.rmtree(pods.folder / "disk-0")
    pods.start(0)
    assert pods.await_primary(0, 1, 2) != 0
    pods.await_keys("job")


def test_an_old_primary_follows_the_new_one_even_after_all_restart_at_other_addresses(pods):
    pods.start(0, 1, 2)
    pods.write(pods.await_primary(0, 1, 2), "before")
    pods.kill(0)
    primary = pods.await_primary(1, 2)
    pods.write(primary, "after")

    pods.kill(1, 2)
    pods.make_services("127.0.2")
    pods.start(0)
    pods.containers[0, "server"].await_log("waiting for two Sentinels")
    # Neither of these can tell what it has missed, so they wait for the primary however long it is away.
    pods.start(3 - primary)
    sentinels = [pods.containers[index, "sentinel"] for index in (0, 3 - primary)]
    wait_for(lambda: any("abort-no-good-slave" in each.log for each in sentinels), "a failover to be given up")
    pods.start(primary)
    assert pods.await_primary(0, 1, 2) == primary
    pods.await_keys("before", "after")


def test_backlot_finds_the_pods_by_the_manifests_url_with_the_jobs_of_a_single_redis(pods, cluster):
    api = cluster.serve("--no-workers")
    job = api.submit()
    api.terminate()
    shutil.copytree(cluster.redis.folder / "appendonlydir", pods.folder / "disk-0/appendonlydir")
    pods.start(0, 1, 2)
    assert pods.await_primary(0, 1, 2) == 0

    (url,) = re.findall(r"BACKLOT_REDIS=(.*)", (KUBERNETES / "kustomization.yaml").read_text())
    url = re.sub(r"redis-member-(\d):26379", lambda name: f"{pods.addresses[int(name[1])]}:{pods.sentinel_port}", url)
    api = cluster.serve("--redis", url)
    assert api.await_end(job)["status"] == "completed"
    api.terminate()
