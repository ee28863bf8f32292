"""`backlot backup` and `backlot restore`."""

import hashlib
import json
import re
import shutil
import subprocess
import threading

import pytest
import redis
from cluster import BIN, ROOT, Api, Child, Cluster, RedisServer, files_in, wait_for
from command import admin, backlot, succeed
from image_host import IMAGES

PREFIX = "{backlot}:"


def places(cluster):
    return ["--redis", cluster.redis.url, "--store", cluster.store]


def done(*words, **environment):
    return succeed(BIN / "backlot", *words, **environment)


def refusal(*words):
    result = backlot(*words)
    assert result.returncode == 1, result.stdout
    return result.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in files_in(folder, "**") if path.is_file()}


def records(server):
    """All but the pairing with the store, which a restore makes anew."""
    client = redis.Redis("127.0.0.1", server.port, protocol=2)
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
    }
    keys = set(client.keys(PREFIX + "*")) - {f"{PREFIX}settled".encode()}
    return {key: (readers[client.type(key)](key), client.pexpiretime(key)) for key in keys}


def finish(api, objects):
    """A job of which only the video is left."""
    job = api.await_end(api.submit())["id"]
    wait_for(lambda: len(files_in(objects, f"jobs/{job}/*")) == 1, "the janitor")
    return job


def pad(cluster):
    """So that a backup takes long enough for things to happen meanwhile."""
    cluster.redis.client.mset({f"{PREFIX}padding:{n}": n for n in range(4000)})


def serve_alone(data):
    command = [BIN / "backlot", "serve", "--backend", "null", "--port", "0", "--data-dir", data]
    return Api(command, data.with_suffix(".log"))


@pytest.fixture
def target(tmp_path, in_memory):
    """Another Redis and another store, both empty."""
    for parent in (tmp_path, in_memory):
        (parent / "target").mkdir()
    target = Cluster(tmp_path / "target", ["--backend", "null"], 20, redis_folder=in_memory / "target")
    yield target
    target.close()


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


def test_one_host_moves_to_a_cluster_whether_it_is_running_or_not(tmp_path, backup, target):
    data = tmp_path / ("long" * 30)
    host = serve_alone(data)
    try:
        job = finish(host, data / "objects")
        video = host.video(job)
        assert "Copied 1." in done("backup", backup, "--data-dir", data)
        picture = (IMAGES / "wide.png").read_bytes()
        asset = host.http.post("/v1/assets", files={"file": picture}).json()["id"]
        key = admin(host, "keys", "create", "--admin", "--tenant", "default")["key"]
    finally:
        assert host.terminate() == 0
    (data / "objects/jobs/notes.txt").write_text("not backlot's")

    assert re.search(r"2 object\(s\) .* Copied 1\.", done("backup", backup, "--data-dir", data))
    done("restore", backup, *places(target))

    assert [path for path in [backup, *contents(backup)] if (backup / path).stat().st_mode & 0o077] == []
    assert not files_in(backup, "**/notes.txt")
    assert (target.objects / "owner").read_text() != (data / "objects/owner").read_text()
    api = target.serve()
    assert api.http.get(f"/v1/videos/{job}").status_code == 401
    api.http.headers["Authorization"] = f"Bearer {key}"
    assert api.video(job) == video
    assert api.http.get(f"/v1/assets/{asset}/content").content == picture
    assert api.video(api.submit())


def test_every_record_comes_back_as_it_was_and_no_other_key_is_touched(cluster, api, backup, target):
    api.await_end(api.submit())
    assert api.terminate() == 0
    client = cluster.redis.client
    client.zadd(PREFIX + "large", {f"member {n}": n / 7 + 1e15 * (n % 2) for n in range(5000)})
    client.hset(PREFIX + "wide", mapping={bytes([n, 0, 13, 10]): bytes([n]) * 20_000 for n in range(256)})
    client.rpush(PREFIX + "long", *range(4000))
    client.sadd(PREFIX + "many", *range(5000))
    client.set(PREFIX + "passing", b"\xff", ex=3600)
    client.set("basket", "seven apples")
    target.redis.client.set("basket", "two pears")
    rules = ["~{backlot}:*", "&{backlot}:*", "+@all", "-@dangerous"]  # No SYNC or CONFIG, as in a managed service.
    for server in (cluster.redis, target.redis):
        server.client.execute_command("ACL", "SETUSER", "video", "on", ">a", *rules)
    urls = [server.url.replace("//", "//video:a@") for server in (cluster.redis, target.redis)]

    done("backup", backup, "--redis", urls[0], "--store", cluster.store)
    done("restore", backup, "--redis", urls[1], "--store", target.store)

    assert records(target.redis) == records(cluster.redis)
    assert target.redis.client.get("basket") == "two pears"
    assert not any(b"seven apples" in content for content in contents(backup).values())


def test_a_backup_of_a_busy_deployment_is_of_one_instant(cluster, backup, target):
    api = cluster.serve()
    doomed = [api.await_end(api.submit())["id"] for _ in range(3)][1:]
    pad(cluster)
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            jobs = [api.submit() for _ in range(3)]
            api.http.post(f"/v1/videos/{jobs[1]}/cancel")
            api.http.delete(f"/v1/videos/{jobs[2]}")
            if doomed and files_in(backup, "records-*[!l]"):  # Once they are no longer .partial.
                api.http.delete(f"/v1/videos/{doomed.pop()}")

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        done("backup", backup, *places(cluster))
    finally:
        stop.set()
        thread.join()
    done("restore", backup, *places(target))

    assert target.audit(at_rest=False) == []
    client = target.redis.client
    indexed = {*client.zrange(PREFIX + "live", 0, -1), *client.zrange(PREFIX + "finished", 0, -1)}
    assert {key.rpartition(":")[2] for key in client.keys(PREFIX + "job:*")} == indexed
    restored = target.serve("--no-workers")
    completed = restored.get("/v1/videos?status=completed")["data"]
    assert completed
    assert all(restored.video(job["id"]) for job in completed)


def test_every_write_of_the_scripts_is_one_that_a_backup_notes(cluster):
    noting = ROOT / "storage/redis/library/noting.lua"
    scripts = "".join(path.read_text() for path in (ROOT / "storage/redis").glob("*/*.lua") if path != noting)
    writes = {name.upper() for name in cluster.redis.client.acl_cat("write")}
    used = writes & set(re.findall(r"['\"]([A-Z]+)['\"]", scripts))
    assert "ZADD" in used
    assert used <= set(re.findall(r"[A-Z]+", noting.read_text()))
    assert not re.search(r"redis\.p?call\(['\"][a-z]", scripts)


def test_a_writer_that_notes_nothing_fails_the_backup(cluster, api, backup, proxy):
    api.await_end(api.submit())
    pad(cluster)
    # Through this process, so that the backup cannot run while the loop does not.
    command = [BIN / "backlot", "backup", backup, "--redis", proxy.url, "--store", cluster.store]
    child = Child(command, cluster.folder / "backup.log")
    while child.process.poll() is None:
        cluster.redis.client.incr(PREFIX + "changes")
    assert "an earlier release of backlot is changing jobs" in child.log
    assert not (backup / "manifest.json").exists()


def test_no_object_is_removed_while_a_backup_runs(cluster, api):
    job = api.await_end(api.submit())["id"]
    client = cluster.redis.client
    client.set(PREFIX + "backup", "somebody")
    api.http.delete(f"/v1/videos/{job}").raise_for_status()
    with client.monitor() as monitor:
        sweeps = (line for line in monitor.listen() if " sweep " in line["command"])
        next(sweeps), next(sweeps)
    assert cluster.stored("**/*.mp4")
    client.delete(PREFIX + "backup")
    wait_for(lambda: not cluster.stored("**/*.mp4"), "the video to go")


def test_an_interrupted_backup_says_so_and_spares_the_one_before(cluster, api, backup, proxy):
    finish(api, cluster.objects)

    def interrupt():
        proxy.trap("last", delivered=False)
        assert "connection" in refusal("backup", backup, "--redis", proxy.url, "--store", cluster.store)
        assert (backup / "INCOMPLETE").exists()

    interrupt()
    assert "is incomplete" in refusal("restore", backup, "--check")
    done("backup", backup, *places(cluster))
    assert len(list(backup.iterdir())) == 6
    interrupt()
    assert "1 object(s)" in (said := done("restore", backup, "--check"))
    assert "A later backup there was interrupted" in said


def test_the_copy_of_a_deleted_video_stays_until_it_is_pruned(cluster, api, backup):
    kept, deleted = (finish(api, cluster.objects) for _ in range(2))
    done("backup", backup, *places(cluster))
    api.http.delete(f"/v1/videos/{deleted}")
    wait_for(lambda: len(cluster.stored("**/*.mp4")) == 1, "the video to go")
    (backup / "objects/notes.txt").write_text("mine")

    assert "1 object(s)" in done("backup", backup, *places(cluster))
    assert len(files_in(backup, "objects/**/*.mp4")) == 2
    assert "Copied 0, and pruned 1." in done("backup", backup, "--prune", *places(cluster))
    assert [path.parent.name for path in files_in(backup, "*/jobs/*/*.mp4")] == [kept, kept]
    assert (backup / "objects/notes.txt").exists()
    assert "No damage" in done("restore", backup, "--check")


def test_nothing_is_overwritten(cluster, api, backup, target, tmp_path):
    api.await_end(api.submit())
    done("backup", backup, *places(cluster))
    other = target.serve()
    other.await_end(other.submit())
    assert other.terminate() == 0
    before = records(target.redis), contents(target.objects), contents(backup)
    new = ["--data-dir", tmp_path / "new"]

    assert "already has a deployment's records" in refusal("restore", backup, *places(target))
    assert "belongs to another" in refusal("restore", backup, *new, "--store", target.store)
    assert "another deployment" in refusal("backup", backup, *places(target))
    assert "did not write" in refusal("backup", target.objects, *places(cluster))
    assert "another Redis" in refusal("backup", tmp_path / "b", "--redis", cluster.redis.url, "--store", target.store)
    assert "has no Redis" in refusal("backup", tmp_path / "b", "--data-dir", tmp_path / "typo")
    assert "would replace" in refusal("backup", backup, "--records-only", *places(cluster))
    assert "is no backup" in refusal("restore", target.objects, *new)

    assert (records(target.redis), contents(target.objects), contents(backup)) == before
    assert not (tmp_path / "typo").exists()
    assert not (tmp_path / "b").exists()


def test_a_restore_that_stopped_halfway_is_not_served_and_can_be_finished(cluster, api, backup, target):
    job = api.submit()
    video = api.video(job)
    done("backup", backup, *places(cluster))
    (path,) = cluster.stored("**/*.mp4")
    in_the_way = target.objects / path.relative_to(cluster.objects)
    in_the_way.parent.mkdir(parents=True)
    in_the_way.write_text("mine")

    assert "has another file named" in refusal("restore", backup, *places(target))
    assert in_the_way.read_text() == "mine"
    assert "has not ended" in refusal(*target.command("serve", ["--port", "0"])[1:])

    in_the_way.unlink()
    done("restore", backup, *places(target))
    assert target.serve("--no-workers").video(job) == video


def test_a_restore_ends_once_a_replica_has_it(cluster, api, backup, target, in_memory):
    job = api.await_end(api.submit())["id"]
    done("backup", backup, *places(cluster))
    target.redis.client.config_set("repl-diskless-sync-delay", 0)
    replica = RedisServer(in_memory / "replica", "--replicaof", "127.0.0.1", str(target.redis.port))
    try:
        wait_for(lambda: target.redis.client.wait(1, 100), "the replica")
        target.redis.client.set(PREFIX + "barrier", "")  # What any wait for a replica leaves for a second.
        done("restore", backup, "--redis", f"{target.redis.url}?replicas=1", "--store", target.store)
        assert replica.client.exists(f"{PREFIX}job:{job}")
        assert not replica.client.exists(PREFIX + "restoring")
    finally:
        replica.kill()


def test_records_alone_go_back_beside_their_own_store(cluster, api, backup, target):
    job = finish(api, cluster.objects)
    video = api.video(job)
    done("backup", backup, "--records-only", *places(cluster))
    assert api.terminate() == 0
    before = contents(cluster.objects)

    assert "has no objects" in refusal("restore", backup, *places(target))
    assert "own store" in done("restore", backup, "--redis", target.redis.url, "--store", cluster.store)

    assert contents(cluster.objects) == before
    assert target.serve("--no-workers", "--store", cluster.store).video(job) == video


def test_damage_is_found_and_costs_only_what_it_hit(cluster, api, backup, target):
    sound, rotten = (api.await_end(api.submit())["id"] for _ in range(2))
    done("backup", backup, *places(cluster))
    manifest = json.loads((backup / "manifest.json").read_text())
    saved = backup / manifest["records"]["name"]
    original = saved.read_bytes()

    def refusal_with(changes):
        (backup / "manifest.json").write_text(json.dumps(manifest | changes))
        return refusal("restore", backup, *places(target))

    assert "a later release" in refusal_with({"version": 2})
    saved.write_bytes(foreign := b"*3\r\n$3\r\nSET\r\n$6\r\nbasket\r\n$1\r\n0\r\n")
    assert "does not match its checksum" in refusal_with({})
    matching = {"name": saved.name, "bytes": len(foreign), "sha256": hashlib.sha256(foreign).hexdigest()}
    assert "other than backlot's records" in refusal_with({"records": matching})
    assert target.redis.client.dbsize() == 0

    saved.write_bytes(original)
    (video,) = files_in(backup, f"objects/jobs/{rotten}/*.mp4")
    video.write_bytes(video.read_bytes()[::-1])
    assert rotten in refusal_with({})
    assert rotten in refusal("restore", backup, "--check")
    assert [path.parent.name for path in target.stored("**/*.mp4")] == [sound]
    assert target.serve("--no-workers").video(sound)


def test_a_dump_with_a_copy_of_the_store_is_restored_too(cluster, backup, tmp_path):
    api = cluster.serve("--redis", f"{cluster.redis.url}/3")
    job = api.submit()
    video = api.video(job)
    backup.mkdir()
    dump = ["redis-cli", "-u", cluster.redis.url, "--rdb", backup / "dump.rdb"]
    cluster.redis.client.config_set("repl-diskless-sync-delay", 0)
    subprocess.run(dump, check=True, capture_output=True)
    assert api.terminate() == 0
    shutil.copytree(cluster.objects, backup / "objects")
    before = contents(backup)

    done("restore", backup, "--data-dir", tmp_path / "restored")

    assert contents(backup) == before
    host = serve_alone(tmp_path / "restored")
    try:
        assert host.video(job) == video
        assert "another backlot is using" in refusal("restore", backup, "--data-dir", tmp_path / "restored")
    finally:
        assert host.terminate() == 0
