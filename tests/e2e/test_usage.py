"""What videos used, the reports of it, and keys' budgets."""

import csv
import datetime
import io
import json
import subprocess

import httpx
import openai
import pytest
from cluster import BIN, Cluster, clean_environment, wait_for
from command import admin, backlot, succeed
from films import ADMIN_KEY, SHARED, post, sequence, serve_with_keys, shot_ids
from live import Client
from receiver import Receiver
from recordings import accepted

QUICK = "silent=1"
SINCE = "2020-01"  # So that no test minds a month's end.


def total(api, name="gpu_seconds"):
    return api.get(f"/v1/usage?start={SINCE}")["total"][name]


def ms(*seconds):
    return sum(round(1000 * each) for each in seconds)


def by_value(api, key):
    """Milliseconds of GPUs, for each value of the metadata key."""
    sums = {}
    for row in api.get(f"/v1/usage?start={SINCE}&group_by=metadata.{key}")["data"]:
        sums[row[f"metadata.{key}"]] = sums.get(row[f"metadata.{key}"], 0) + ms(row["gpu_seconds"])
    return sums


def running(api, job):
    wait_for(lambda: api.http.get(f"/v1/videos/{job}").json().get("stage") in ("preparing", "denoising"), "its start")
    return job


def new_key(api, *flags):
    key = admin(api, "keys", "create", "--admin-key", ADMIN_KEY, *flags)
    return key | {"headers": {"Authorization": f"Bearer {key['key']}"}}


def test_the_videos_of_every_kind_add_up_to_the_usage(api):
    plain = api.submit(QUICK, metadata={"kind": "plain"})
    failed = api.submit("nan=1", metadata={"kind": "failed"})
    takes = api.job(api.submit(QUICK, n=2, pause_after_step=1, metadata={"kind": "takes"}))["takes"]
    for take in takes:
        api.await_job(take, lambda job: job["stage"] == "paused")
    accepted(post(api, f"/v1/videos/{takes[0]}/continue"))
    accepted(post(api, f"/v1/videos/{takes[1]}/cancel"))
    api.await_end(plain)
    longer = accepted(post(api, "/v1/videos/extensions", video=plain, prompt=QUICK, metadata={"kind": "extension"}))
    film = sequence(api, {"prompt": QUICK}, {"prompt": f"{QUICK} again"}, seconds=1, metadata={"kind": "film"})
    api.await_end(film["id"])
    retake = accepted(post(api, f"/v1/sequences/{film['id']}/retake", shot=1, metadata={"kind": "retake"}))
    for job in (failed, takes[0], longer["id"], retake["id"]):
        api.await_end(job)
    session = Client(api).start([QUICK, QUICK], metadata={"kind": "live"})
    for _ in range(2):
        session.until("ltx2_segment_complete")
    session.finish()
    session.socket.close()

    videos = api.get("/v1/videos")["data"]
    used = {}
    for video in videos:
        used[video["metadata"]["kind"]] = used.get(video["metadata"]["kind"], 0) + ms(video["gpu_seconds"])
    assert len(used) == 7
    assert min(used.values()) > 0
    assert by_value(api, "kind") == used
    completed = [video for video in videos if video["status"] == "completed"]
    assert (total(api, "videos_completed"), total(api, "videos_failed")) == (len(completed), 1) == (6, 1)
    assert ms(total(api, "video_seconds")) == ms(*(video["num_frames"] / video["fps"] for video in completed))
    assert api.job(retake["id"])["gpu_seconds"] == api.job(shot_ids(retake)[1])["gpu_seconds"]

    for video in videos:
        api.http.delete(f"/v1/videos/{video['id']}").raise_for_status()
    assert by_value(api, "kind") == used


def test_a_sequence_has_the_time_of_shots_that_were_stopped_or_handed_on(cluster):
    api = cluster.serve("--allow-private-urls")
    with Receiver() as receiver:
        cancelled = sequence(api, {"prompt": "step_ms=50"}, num_inference_steps=200, webhook_url=f"{receiver.url}/200")
        running(api, shot_ids(cancelled)[0])
        cancelled = accepted(post(api, f"/v1/videos/{cancelled['id']}/cancel"))
        assert json.loads(receiver.received("/200")[0].body)["data"]["gpu_seconds"] == cancelled["gpu_seconds"]
    assert cancelled["gpu_seconds"] == total(api) > 0

    first = sequence(api, {"prompt": "step_ms=50"}, num_inference_steps=200)
    shot = running(api, shot_ids(first)[0])
    heir = sequence(api, {"prompt": "step_ms=50"}, num_inference_steps=200, reuse=first["id"])
    assert shot_ids(heir) == [shot]
    assert accepted(post(api, f"/v1/videos/{first['id']}/cancel"))["gpu_seconds"] == 0
    api.http.delete(f"/v1/videos/{shot}").raise_for_status()
    assert ms(api.await_end(heir["id"])["gpu_seconds"]) == ms(total(api)) - ms(cancelled["gpu_seconds"]) > 0


@pytest.mark.short_leases
def test_it_is_exact_after_kills_of_a_worker_a_server_and_redis_and_after_a_restore(cluster, tmp_path, in_memory):
    api, worker = cluster.serve("--no-workers"), cluster.worker()
    jobs = [api.submit(f"{QUICK} step_ms=100", num_inference_steps=10, metadata={"n": str(n)}) for n in range(2)]
    api.await_job(jobs[0], lambda job: job["step"] > 0)
    worker.kill()
    cluster.worker()
    api.await_job(jobs[1], lambda job: job["step"] > 0)
    for process in (api, cluster.redis):
        process.kill()
    cluster.redis.start()
    api = cluster.serve("--no-workers")

    videos = [api.await_end(job) for job in jobs]
    used = {video["metadata"]["n"]: ms(video["gpu_seconds"]) for video in videos}
    assert videos[0]["attempts"] > 1
    assert by_value(api, "n") == used
    assert total(api, "videos_completed") == 2

    for job in jobs:
        api.http.delete(f"/v1/videos/{job}").raise_for_status()
    succeed(BIN / "backlot", "backup", tmp_path / "backup", "--redis", cluster.redis_url, "--store", cluster.store)
    for parent in (tmp_path, in_memory):
        (parent / "copy").mkdir()
    copy = Cluster(tmp_path / "copy", ["--backend", "null"], 20, redis_folder=in_memory / "copy")
    try:
        succeed(BIN / "backlot", "restore", tmp_path / "backup", "--redis", copy.redis_url, "--store", copy.store)
        assert by_value(copy.serve("--no-workers"), "n") == used
    finally:
        copy.close()


@pytest.mark.sanitized
def test_a_tenant_sees_its_own_and_operators_see_all_as_json_csv_or_a_table(cluster):
    api = serve_with_keys(cluster)
    acme, other, viewer = (new_key(api, *flags) for flags in (["--tenant", "acme"], [], ["--role", "read-only"]))
    name, value = "a,b/~", '=1+1,"雨"\n\x1b[2J'
    for key, metadata in ((acme, {name: value}), (acme, {}), (other, {name: "secret"})):
        reply = api.http.post(
            "/v1/videos/sync", json=SHARED | {"prompt": QUICK, "metadata": metadata}, headers=key["headers"]
        )
        reply.raise_for_status()

    query = {"start": SINCE, "group_by": "tenant,metadata.a,,b/~,key,model"}
    report = api.http.get("/v1/usage", params=query, headers=acme["headers"]).raise_for_status().json()
    columns = ["tenant", "key", "model", f"metadata.{name}", "overflow", "videos_completed", "video_seconds"]
    rows = [["acme", acme["id"], "h3", each, False, 1, 5.167] for each in (value, None)]
    assert [[row[column] for column in columns] for row in report["data"]] == rows
    assert ms(report["total"]["gpu_seconds"]) == ms(*(row["gpu_seconds"] for row in report["data"]))
    assert report.pop("budget") is None
    assert api.http.get("/v1/usage?tenant=default", headers=acme["headers"]).status_code == 400
    assert api.http.get("/admin/api/usage", headers=acme["headers"]).status_code == 403

    flags = ["usage", "--admin-key", viewer["key"], "--start", SINCE, "--group-by", query["group_by"]]
    assert admin(api, *flags, "--tenant", "acme")["data"] == report["data"]
    table = succeed(BIN / "backlot", "admin", *flags, "--url", api.url).splitlines()
    assert table[0].split()[:6] == ["PERIOD", "TENANT", "KEY", "MODEL", "METADATA", "GPU_SECONDS"]
    assert (len(table), "\x1b" in "".join(table)) == (5, False)
    assert table[-1].split()[:1] + table[-1].split()[-3:] == ["total", "3", "0", "15.501"]

    sheet = subprocess.check_output(
        [BIN / "backlot", "admin", *flags, "--url", api.url, "--csv"], env=clean_environment()
    )
    cells = list(csv.DictReader(io.StringIO(sheet.decode("utf-8-sig"), newline="")))
    assert [row[f"metadata.{name}"] for row in cells] == [f"'{value}", "", "secret"]
    assert float(cells[0]["gpu_seconds"]) == report["data"][0]["gpu_seconds"]


def test_a_report_covers_whole_days_and_refuses_what_it_cannot_follow(cluster):
    api = cluster.serve("--no-workers")

    def days(query):
        report = api.get(f"/v1/usage?{query}")
        return [
            datetime.datetime.fromtimestamp(report[edge], datetime.UTC).isoformat()[:16] for edge in ("start", "end")
        ]

    assert days("start=2024-02&end=2024-02-29&period=day") == ["2024-02-01T00:00", "2024-02-29T00:00"]
    assert days("start=1704067201&end=1704153601") == ["2024-01-01T00:00", "2024-01-03T00:00"]
    assert days("end=2024-03") == ["2024-02-01T00:00", "2024-03-01T00:00"]
    assert days("start=0&end=9999-12") == ["1970-01-01T00:00", "9999-12-01T00:00"]
    wrong = ["start=2023-02-29", "start=2024", "start=20240101", "start=1704067200000", "start=2999-01", "period=week"]
    wrong += ["end=2024-01&start=2024-01", "group_by=project", "group_by=metadata.a,metadata.b", "format=xml"]
    for query in wrong:
        reply = api.http.get(f"/v1/usage?{query}")
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, query.partition("=")[0])
    for words in (["usage", "--csv", "--json"], ["usage", "--limit", "1"], ["jobs", "--csv"], ["usage", "--end", "x"]):
        assert backlot("admin", *words, "--url", api.url).returncode == 1


def test_a_spent_budget_refuses_new_work_and_keeps_what_was_accepted(cluster):
    api = serve_with_keys(cluster)
    key = new_key(api, "--monthly-gpu-seconds", "1000")
    operator = httpx.Client(base_url=api.url, headers=api.http.headers, trust_env=False, timeout=60)
    api.http.headers.update(key["headers"])

    def set_budget(seconds):
        admin(api, "keys", "edit", key["id"], "--monthly-gpu-seconds", str(seconds), "--admin-key", ADMIN_KEY)

    clip = SHARED | {"prompt": QUICK}
    done = api.await_end(api.submit(f"{QUICK} step_ms=400"))["id"]
    take = api.await_job(api.submit(QUICK, pause_after_step=1), lambda job: job["stage"] == "paused")["id"]
    film = api.await_end(sequence(api, clip, seconds=1)["id"])["id"]
    operator.post("/admin/api/queue/pause").raise_for_status()
    old_batch = accepted(post(api, "/v1/batches", requests=[clip]))["id"]
    accepted(post(api, f"/v1/batches/{old_batch}/cancel"))
    cancelled = accepted(post(api, f"/v1/videos/{api.submit()}/cancel"))["id"]
    repeat = {"json": clip, "headers": {"Idempotency-Key": "once"}}
    waiting = accepted(api.http.post("/v1/videos", **repeat))["id"]
    chain = sequence(api, clip, clip | {"join": "continue"}, seconds=1)["id"]
    batch = accepted(post(api, "/v1/batches", requests=[clip, clip]))["id"]
    wait_for(lambda: all(item["video_id"] for item in api.get(f"/v1/batches/{batch}/items")["data"]), "its jobs")
    set_budget(1)
    operator.post("/admin/api/queue/resume").raise_for_status()

    wait_for(lambda: api.get("/v1/usage")["budget"]["postponed_jobs"] == 4, "the jobs to be postponed")
    budget = api.get("/v1/usage")["budget"]
    assert (budget["monthly_gpu_seconds"], budget["remaining_gpu_seconds"]) == (1, 0)
    assert (
        budget["used_gpu_seconds"]
        == total(api)
        == operator.get("/admin/api/keys").json()["data"][0]["gpu_seconds_this_month"]
    )
    reset = datetime.datetime.fromtimestamp(budget["resets_at"], datetime.UTC).strftime("%Y-%m-01T00:00:00Z")
    work = {"/v1/videos": clip | {"n": 2}, "/v1/videos/sync": clip, "/v1/videos/extensions": clip | {"video": done}}
    work |= {f"/v1/videos/{done}/rerun": {}, f"/v1/videos/{take}/continue": {}, "/v1/sequences": {"shots": [clip]}}
    work |= {f"/v1/sequences/{film}/retake": {"shot": 0}, "/v1/batches": {"requests": [clip]}}
    work |= {f"/v1/batches/{old_batch}/retry": {}}
    replies = [api.http.post(path, json=body) for path, body in work.items()]
    for reply in [*replies, operator.post(f"/admin/api/jobs/{cancelled}/retry")]:
        assert (reply.status_code, reply.json()["error"]["code"]) == (402, "budget_exceeded"), reply.url
        assert f"{budget['used_gpu_seconds']:.3f} of its 1 GPU-seconds" in reply.text
        assert reset in reply.text
    with pytest.raises(openai.APIStatusError) as refusal:
        openai.OpenAI(base_url=f"{api.url}/v1", api_key=key["key"]).videos.create(prompt="a")
    assert refusal.value.request.headers["x-stainless-retry-count"] == "0"
    session = Client(api, additional_headers=key["headers"]).start([QUICK])
    assert (session.until_closed(), session.all("error", "error_code")) == (1008, ["budget_exceeded"])

    video = accepted(api.http.post("/v1/videos", **repeat))
    assert (video["id"], video["status"], video["warnings"][-1]["code"]) == (waiting, "queued", "budget_exceeded")
    assert api.get(f"/v1/batches/{batch}")["counts"]["queued"] == 2
    assert operator.post("/v1/videos/sync", json=clip).status_code == 200  # It is in nobody's way.
    assert api.get("/v1/usage")["budget"] == budget

    set_budget(0)
    for job in (waiting, chain):
        video = api.await_end(job)
        assert (video["status"], "budget_exceeded" in json.dumps(video)) == ("completed", False)
    wait_for(lambda: api.get(f"/v1/batches/{batch}")["counts"]["completed"] == 2, "the batch")
    assert operator.get("/admin/api/jobs/counts").json()["states"]["paused"] == 1  # The take.


def test_a_retake_does_not_wait_for_shots_that_another_key_s_budget_holds(cluster):
    api = serve_with_keys(cluster)
    poor, rich = new_key(api, "--monthly-gpu-seconds", "1"), new_key(api)
    api.http.headers.update(poor["headers"])
    film = sequence(api, {"prompt": f"{QUICK} step_ms=600"}, {"prompt": QUICK, "join": "continue"}, seconds=1)
    wait_for(lambda: api.get("/v1/usage")["budget"]["postponed_jobs"], "the second shot to be postponed")

    api.http.headers.update(rich["headers"])
    retake = api.await_end(accepted(post(api, f"/v1/sequences/{film['id']}/retake"))["id"])
    assert (retake["status"], [shot["reused"] for shot in retake["shots"]]) == ("completed", [True, False])


def test_the_work_that_spends_a_budget_is_the_last_to_run(cluster):
    api = serve_with_keys(cluster)
    live, batched = (new_key(api, "--monthly-gpu-seconds", "1") for _ in range(2))
    slow = f"{QUICK} step_ms=500"
    session = Client(api, additional_headers=live["headers"]).start([slow] * 3, num_inference_steps=2)
    assert (session.until_closed(), session.all("error", "error_code")) == (1008, ["budget_exceeded"])
    assert [segment.complete for segment in session.segments] == [True]
    assert session.last("video_stored")["video"]["gpu_seconds"] == total(api) >= 1

    api.http.headers.update(batched["headers"])
    batch = accepted(post(api, "/v1/batches", requests=[{"prompt": slow}] * 1000, **SHARED))["id"]
    wait_for(lambda: api.get(f"/v1/batches/{batch}")["counts"]["queued"] == 999, "the first")
    wait_for(lambda: api.get("/v1/usage")["budget"]["postponed_jobs"] >= 63, "the others to be postponed")
    counts = wait_for(lambda: (now := api.get(f"/v1/batches/{batch}")["counts"])["completed"] and now, "its video")
    assert (counts["completed"], counts["queued"]) == (1, 999)
    assert api.get("/v1/usage")["budget"]["postponed_jobs"] <= 64
