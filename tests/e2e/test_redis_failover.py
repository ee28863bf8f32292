"""A Redis with replicas, behind Sentinels or behind an endpoint that moves."""

import json
import shutil
import subprocess
import sys

import pytest
from cluster import ROOT, RedisServer, ask_any, wait_for
from command import backlot, succeed
from network import can_isolate
from sentinels import NAME, WatchedRedis

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}


@pytest.fixture
def replica(cluster, in_memory):
    cluster.redis.client.config_set("repl-diskless-sync-delay", 0)
    replica = RedisServer(in_memory / "replica", "--repl-diskless-sync-delay", "0")
    follow(replica, cluster.redis)
    yield replica
    stop_nodes(cluster)
    replica.kill()


@pytest.fixture
def watched(cluster, in_memory):
    watched = WatchedRedis(in_memory / "watched", down_after_ms=5000)
    cluster.other_redis = watched.url
    yield watched
    assert cluster.audit(at_rest=False) == []
    stop_nodes(cluster)
    cluster.other_redis = None
    watched.close()


def stop_nodes(cluster):
    for node in cluster.nodes:
        if node.process.poll() is None:
            assert node.terminate() == 0


def follow(replica, primary):
    replica.client.replicaof("127.0.0.1", primary.port)
    wait_for(lambda: replica.client.info("replication")["master_link_status"] == "up", "the replica to follow")
    primary.client.set("written", 1)
    wait_for(lambda: primary.client.wait(1, 100), "the replica to confirm")


def submit(api, key):
    """As a client that waits out a failover."""
    return ask_any([api], "POST", "/v1/videos", key, SMALL).json()["id"]


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


def doctor(cluster, url):
    flags = ["--no-workers", "--redis", url, "--store", cluster.store, "--data-dir", cluster.folder / "data"]
    said = backlot("doctor", "--json", *flags).stdout
    (finding,) = (finding for finding in json.loads(said)["findings"] if finding["check"] == "redis")
    return finding["health"], finding["found"]


@pytest.mark.sanitized
def test_connections_leave_a_demoted_server_for_its_successor(cluster, replica, proxy):
    api = cluster.serve("--redis", proxy.url)
    before = api.submit()
    api.await_end(before)

    cluster.redis.client.execute_command("FAILOVER")
    wait_for(lambda: api.http.get("/readyz").status_code == 503, "the node to notice")
    wait_for(lambda: "read-only replica" in api.http.get("/readyz").text, "the reason")
    assert api.get("/healthz")["redis"] == "replica"
    assert "backlot_redis_up 0" in api.http.get("/metrics").text
    health, found = doctor(cluster, proxy.url)
    assert (health, "read-only replica" in found) == ("failed", True)

    proxy.redis_port = replica.port
    assert api.video(submit(api, "after"))
    assert api.video(before)
    assert api.get("/healthz")["redis"] == "primary"
    wait_for(replica.client.pubsub_channels, "the subscription to move")
    assert api.terminate() == 0
    replica.client.execute_command("FAILOVER")
    wait_for(lambda: cluster.redis.client.role()[0] == "master", "the first server to lead again")


@pytest.mark.parametrize("user", ["", "limited:a@"])
def test_the_scheduler_misses_no_job_on_a_successor_that_lacks_writes(cluster, replica, proxy, user):
    for server in (cluster.redis, replica):
        server.client.execute_command("ACL", "SETUSER", "limited", "on", ">a", "~*", "&*", "+@all", "-@dangerous")
    api = cluster.serve("--redis", proxy.url.replace("//", "//" + user) + "?replicas=0")
    api.await_ready()
    wait_for(lambda: cluster.redis.client.wait(1, 100), "the replica")
    replica.client.replicaof("NO", "ONE")
    for _ in range(3):
        api.await_end(api.submit())

    # The successor's count of changes passes the scheduler's cursor before that is read again.
    other = cluster.serve("--no-workers", "--redis", replica.url)
    jobs = [other.submit() for _ in range(5)]
    other.kill()
    replica.client.incrby("{backlot}:changes", 1000)
    replica.client.set("{backlot}:leader", cluster.redis.client.get("{backlot}:leader"))
    proxy.switch_to(replica.port)
    assert {api.await_end(job, 30)["status"] for job in jobs} == {"completed"}


def test_nothing_is_acknowledged_or_shown_until_a_replica_has_it(cluster, replica):
    cluster.redis.client.config_set("appendonly", "no")
    api = cluster.serve()
    assert "no replica to spare" in api.log
    old = api.submit()
    api.await_end(old)
    running = api.submit("step_ms=100", num_inference_steps=10)

    replica.pause()
    key = {"Idempotency-Key": "once"}
    assert api.http.post("/v1/videos", json=SMALL, headers=key).status_code == 503
    assert api.http.post("/v1/videos", json=SMALL, headers=key).status_code == 503
    assert code_of(api.http.post("/v1/videos", json=SMALL)) == (503, "redis_unavailable")
    assert api.http.post("/admin/api/keys", json={"tenant": "acme", "admin": True}).status_code == 503
    assert "0 of its replicas are in step" in api.http.get("/readyz").text
    assert api.get("/healthz")["redis"] == "unconfirmed"
    assert "backlot_redis_confirming 0" in api.http.get("/metrics").text
    assert api.video(old)
    assert api.job(running)["status"] != "completed"

    replica.resume()
    once = submit(api, "once")
    assert api.await_end(running)["attempts"] == 1
    assert [job["id"] for job in api.get("/v1/videos?order=asc")["data"]] == [old, running, once]
    assert replica.client.exists(f"{{backlot}}:job:{once}")


def test_a_result_that_no_replica_has_is_not_shown(cluster, replica):
    api = cluster.serve("--no-workers")
    batch = api.http.post("/v1/batches", json=SMALL | {"requests": [{}]}).json()["id"]
    job = wait_for(lambda: api.get(f"/v1/batches/{batch}/items")["data"][0]["video_id"], "the batch's job")
    replica.pause()
    cluster.worker("--redis", f"{cluster.redis.url}?replicas=0").await_log(f"{job}: completed")
    for path in (f"videos/{job}", f"videos/{job}/content?variant=preview", "videos", f"batches/{batch}", "batches"):
        assert api.http.get(f"/v1/{path}").status_code == 503, path
    replica.resume()
    assert api.video(job)


@pytest.mark.parametrize(("log", "serves"), [("yes", True), ("no", False)])
def test_a_successor_serves_without_a_replica_only_if_it_syncs_its_log(cluster, replica, proxy, log, serves):
    api = cluster.serve("--no-workers", "--redis", proxy.url)
    api.submit()
    replica.client.config_set("appendonly", log)
    replica.client.replicaof("NO", "ONE")
    assert api.http.post("/v1/videos", json=SMALL).status_code == 503  # The old primary must not go on alone.
    proxy.switch_to(replica.port)
    wait_for(lambda: api.http.get("/v1/videos").is_success and replica.client.pubsub_channels(), "the move")
    assert api.http.post("/v1/videos", json=SMALL).is_success == serves


@pytest.mark.sanitized
def test_sentinels_are_followed_and_one_may_be_down(cluster, watched):
    assert doctor(cluster, watched.url)[0] == "ok"
    api = cluster.serve()
    before = submit(api, "before")
    watched.sentinels[0].pause()
    health, found = doctor(cluster, watched.url)
    assert (health, "fewer than 3 Sentinels" in found) == ("warning", True)

    old = watched.servers[0]
    watched.sentinels[1].client.execute_command("SENTINEL", "FAILOVER", NAME)
    successor = watched.await_successor(old)
    after = submit(api, "after")
    assert successor.client.exists(f"{{backlot}}:job:{after}")
    assert api.video(before)
    assert api.video(after)


def test_one_replica_s_word_is_not_taken_without_the_sentinels(cluster, watched):
    """The other replica may be the new primary, for all that this node can tell."""
    api = cluster.serve("--no-workers")
    watched.servers[2].kill()
    submit(api, "with the Sentinels")
    for sentinel in watched.sentinels[1:]:
        sentinel.kill()
    assert api.http.post("/v1/videos", json=SMALL).status_code == 503
    assert "only 1 of its 3 Sentinels answer" in api.http.get("/readyz").text
    watched.sentinels[1].start()
    submit(api, "with them again")


def test_mistakes_about_sentinels_are_named(cluster, watched):
    sentinel = watched.sentinels[0]
    assert "no primary named 'other'" in doctor(cluster, f"redis+sentinel://{sentinel.address}/other")[1]
    assert "is no Sentinel" in doctor(cluster, f"redis+sentinel://{watched.servers[0].address}/{NAME}")[1]
    assert "is a Sentinel" in doctor(cluster, f"redis://{sentinel.address}")[1]
    sentinel.client.execute_command("ACL", "SETUSER", "default", ">secret")
    url = f"redis+sentinel://{sentinel.address}/{NAME}"
    assert "?sentinel_password=" in doctor(cluster, url)[1]
    assert "sentinel_password" in doctor(cluster, url + "?sentinel_password=guess")[1]
    assert doctor(cluster, url + "?sentinel_password=secret")[0] == "warning"


@pytest.mark.alone
@pytest.mark.parametrize("server", ["redis-server", "valkey-server"])
def test_a_short_run_of_failovers_loses_nothing(tmp_path, server):
    if not shutil.which(server):
        pytest.skip(f"there is no {server} on the PATH")
    if not can_isolate():
        pytest.skip("this user may not make network namespaces")
    command = [sys.executable, ROOT / "ops/bench/failover.py", "--jobs", "100", "--failovers", "5", "--server", server]
    result = subprocess.run([*command, "--keep", tmp_path], capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(json.loads(result.stdout)["failovers"]) == 5


def test_the_benchmark_of_replicas_runs():
    table = succeed(sys.executable, ROOT / "ops/bench/replica_cost.py", "--requests", "5")
    assert table.count(" ms |\n") == 5
