"""A Redis that restarts, fills up, loses replies or asks for a password."""

import json
import re
import resource
import shutil
import subprocess
import threading
import time

import openai
import pytest
from cluster import RedisServer, free_port, wait_for

pytestmark = pytest.mark.short_leases

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}


def refusal(cluster, *flags, **environment):
    worker = cluster.worker(*flags, **environment)
    assert worker.process.wait(30) == 1
    return worker.log


@pytest.mark.parametrize(
    "script", ["submit", "lead", "changes", "grant", "report_group", "renew", "record_resume_point", "publish"]
)
def test_a_lost_reply_changes_nothing(cluster, proxy, script):
    api = cluster.serve("--redis", proxy.url)
    api.await_ready()
    lost = proxy.trap(script, delivered=True)
    job = api.submit("step_ms=100")
    assert lost.wait(30)
    assert api.await_end(job)["attempts"] == 1
    assert [listed["status"] for listed in api.get("/v1/videos")["data"]] == ["completed"]
    cluster.await_rest()


def test_nothing_acknowledged_is_lost_when_redis_is_killed(cluster):
    api = cluster.serve("--groups", "2")
    jobs = [api.submit("step_ms=40") for _ in range(12)]
    api.await_end(jobs[1])
    cluster.redis.kill()
    cluster.redis.start()
    api.await_end(jobs[5])
    cluster.redis.client.script_flush()
    assert {api.await_end(job)["status"] for job in jobs} == {"completed"}
    wait_for(lambda: cluster.redis.client.pubsub_channels(), "the subscription to return")
    cluster.await_rest()


@pytest.mark.parametrize(("leases", "endings"), [(0.3, []), (3, ["handed_back"])])
def test_an_outage_is_never_charged_to_a_job(cluster, proxy, leases, endings):
    api = cluster.serve("--redis", proxy.url)
    job = api.submit("step_ms=100", num_inference_steps=40)
    api.await_job(job, lambda job: job["step"] > 0)

    proxy.cut()
    refused = api.http.post("/v1/videos", json=SMALL)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert (api.http.get("/healthz").status_code, api.http.get("/readyz").status_code) == (200, 503)
    time.sleep(leases * cluster.lease)
    proxy.mend()

    assert api.await_end(job)["status"] == "completed"
    assert [event["type"] for event in api.history(job) if event["error"]] == endings
    assert len(api.get("/v1/videos")["data"]) == 1


def test_a_stalled_redis_means_a_503_and_not_a_hang(cluster, proxy):
    api = cluster.serve("--no-workers", "--redis", proxy.url)
    proxy.stall()
    assert api.http.get("/v1/videos").status_code == 503


def test_a_submit_that_redis_is_slow_to_answer_makes_one_job(cluster):
    api = cluster.serve("--no-workers")
    client = openai.OpenAI(base_url=f"{api.url}/v1", api_key="unused")
    jobs = [client.videos.create(prompt="loads the script").id]
    cluster.redis.pause()
    threading.Timer(3, cluster.redis.resume).start()
    jobs.append(client.videos.create(prompt="waits").id)

    cluster.redis.pause()
    with pytest.raises(openai.InternalServerError) as unknown:
        client.videos.create(prompt="is not retried")
    cluster.redis.resume()

    assert unknown.value.code == "outcome_unknown"
    jobs += re.findall(r"video_[0-9a-f]+", unknown.value.body["message"])
    wait_for(lambda: [video.id for video in client.videos.list(order="asc")] == jobs, "three jobs", 10)


def test_a_full_redis_refuses_new_jobs_and_finishes_the_rest(cluster, api):
    running, queued, unwanted = api.submit("step_ms=100", num_inference_steps=10), api.submit(), api.submit("hang=1")
    used = cluster.redis.client.info("memory")["used_memory"]
    for limit in (used * 1.02, 1):
        cluster.redis.client.config_set("maxmemory", int(limit))
        refused = api.http.post("/v1/videos", json=SMALL)
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "redis_full")
    assert api.http.delete(f"/v1/videos/{unwanted}").is_success
    assert api.video(running)
    assert api.video(queued)
    cluster.await_rest()


def test_a_redis_whose_disk_is_full_is_an_outage(cluster, api):
    job = api.submit("step_ms=100", num_inference_steps=20)
    resource.prlimit(cluster.redis.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    cluster.redis.process.wait(30)
    assert api.http.post("/v1/videos", json=SMALL).status_code == 503
    cluster.redis.start()
    assert api.await_end(job)["status"] == "completed"
    assert api.history(job, "retried") == []


def test_when_redis_loses_writes_no_fence_is_used_twice(cluster):
    api = cluster.serve("--no-workers")
    job = api.submit("step_ms=100", num_inference_steps=20)
    log = cluster.redis.folder / "appendonlydir"
    shutil.copytree(log, cluster.folder / "backup")
    worker = cluster.worker()
    api.await_job(job, lambda job: job["step"] > 0)
    (forgotten,) = api.history(job, "granted")

    cluster.redis.kill()
    shutil.copytree(cluster.folder / "backup", log, dirs_exist_ok=True)
    cluster.redis.start()

    assert api.video(job)
    (granted,) = api.history(job, "granted")
    assert granted["attempt"] == forgotten["attempt"]
    assert granted["fence"] != forgotten["fence"]
    assert "attempt 1 ended" in worker.log
    cluster.await_rest()


def test_a_record_from_a_later_release_is_left_queued(cluster):
    submitter = cluster.serve("--no-workers")
    later, known = submitter.submit(), submitter.submit()
    key = f"{{backlot}}:job:{later}"
    original = cluster.redis.client.hget(key, "status")
    rewritten = json.dumps(json.loads(original) | {"version": 3})
    cluster.redis.client.hset(key, "status", rewritten)

    cluster.worker()

    assert submitter.video(known)
    assert submitter.http.get(f"/v1/videos/{later}").json()["error"]["code"] == "newer_record"
    assert cluster.redis.client.hget(key, "status") == rewritten
    cluster.redis.client.hset(key, "status", original)


def test_a_group_of_a_later_release_holds_up_no_job(cluster, api):
    cluster.redis.client.hset("{backlot}:groups", "later-g0", '{"version":2}')
    assert api.await_end(api.submit(), 20)["status"] == "completed"
    cluster.redis.client.hdel("{backlot}:groups", "later-g0")


def test_an_evicting_redis_is_refused_and_so_is_a_forgetful_one_unless_it_is_allowed(cluster):
    cluster.redis.client.config_set("appendfsync", "everysec")
    assert "--allow-lossy-redis" in refusal(cluster)
    assert "appendfsync always" in cluster.worker("--allow-lossy-redis").await_log("ready").string
    cluster.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert "noeviction" in refusal(cluster)


def test_an_acl_user_with_only_backlot_s_keys(cluster):
    rules = [">p@ss/word", "~{backlot}:*", "&{backlot}:*", "+@all", "-@dangerous"]
    cluster.redis.client.execute_command("ACL", "SETUSER", "video", "on", *rules)
    address = f"127.0.0.1:{cluster.redis.port}/3"
    api = cluster.serve("--redis", f"redis://video:p%40ss%2Fword@{address}")
    assert api.video(api.submit())
    assert "not checked: maxmemory-policy, appendonly, appendfsync" in api.log
    assert list(cluster.redis.client.info("keyspace")) == ["db3"]
    said = refusal(cluster, "--redis", f"redis://video:guess@{address}")
    assert "password" in said
    assert "guess" not in said
    cluster.redis.client.execute_command("ACL", "SETUSER", "mute", "on", ">a", "~*", "+@all")
    assert "&{backlot}:*" in refusal(cluster, "--redis", f"redis://mute:a@{address}")


def self_signed(stem):
    certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
    subject = ["-subj", f"/CN={stem.name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    openssl = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-keyout", key, "-out", certificate]
    subprocess.run([*openssl, *subject], check=True, capture_output=True)
    return certificate, key


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_a_client_certificate(cluster, tmp_path, protocol):
    (server, server_key), (ours, our_key), (foreign, foreign_key) = (
        self_signed(tmp_path / name) for name in ("server", "ours", "foreign")
    )
    port = free_port()
    files = ["--tls-cert-file", server, "--tls-key-file", server_key, "--tls-ca-cert-file", ours]
    redis = RedisServer(tmp_path / "redis", "--tls-port", port, "--tls-protocols", protocol, *files)
    try:
        url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={server}"
        for options, explanation in [
            ("", "wants a client certificate"),
            (f"&ssl_certfile={foreign}&ssl_keyfile={foreign_key}", "refused the client certificate"),
            (f"&ssl_certfile={ours}&ssl_keyfile={foreign_key}", "the certificate's unencrypted key"),
            (f"&ssl_certfile={tmp_path}/absent.pem", "absent.pem, which is not a readable file"),
        ]:
            assert explanation in refusal(cluster, "--redis", url + options)
        api = cluster.serve("--redis", f"{url}&ssl_certfile={ours}&ssl_keyfile={our_key}")
        assert api.video(api.submit())
        assert api.terminate() == 0
    finally:
        redis.kill()


def test_a_password_over_tls_and_over_a_unix_socket(cluster, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    (certificate, key), unix = self_signed(folder / "server"), folder / "socket"
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    redis = RedisServer(folder / "redis", *tls, "--unixsocket", unix, "--requirepass", "secret")
    try:
        url = f"rediss://:secret@127.0.0.1:{port}"
        assert "SSL_CERT_FILE" in refusal(cluster, "--redis", url)
        assert "PASSWORD" in refusal(cluster, "--redis", redis.url)
        api = cluster.serve("--no-workers", "--redis", url, SSL_CERT_FILE=str(certificate))
        worker = cluster.worker("--redis", f"unix://:secret@{unix}")
        assert api.video(api.submit())
        assert (worker.terminate(), api.terminate()) == (0, 0)
    finally:
        redis.kill()
