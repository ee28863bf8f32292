"""This release beside the last one on one Redis, through the steps of the manual's upgrade."""

import base64
import io
import itertools
import os
from pathlib import Path

import pytest
from cluster import Api, Child, free_port, wait_for
from live import Client
from media import pictures
from PIL import Image
from run_checks import LAST_RELEASE

OLD = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backlot/releases" / LAST_RELEASE / "backlot"

pytestmark = pytest.mark.skipif(not OLD.exists(), reason=f"ops/dev/build-release {LAST_RELEASE} has not been run")

names = itertools.count()


def start_old(cluster, role, *flags):
    kind, port = (Api, ["--port", str(free_port())]) if role == "serve" else (Child, [])
    command = [OLD, *cluster.command(role, [*port, *flags])[1:]]
    cluster.nodes.append(kind(command, cluster.folder / f"old-{len(cluster.nodes)}.log"))
    return cluster.nodes[-1]


def picture(grey):
    file = io.BytesIO()
    Image.new("RGB", (64, 64), (grey,) * 3).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


# Each part of a request moves the null backend's ramp, so one that was dropped would show in the first frame.
REQUESTS = [
    {"seed": 1, "flow_shift": 6},
    {"seed": 2, "first_frame": picture(10)},
    {"seed": 2, "first_frame": picture(10), "last_frame": picture(200)},
]


class Orders:
    """Everything that was accepted, whichever release accepted it and whichever rendered it."""

    def __init__(self):
        self.clips, self.extensions, self.keys = [], [], []

    def place(self, api):
        for number, fields in enumerate(REQUESTS):
            request = {"prompt": "step_ms=100 silent=1", "size": "64x64", "num_inference_steps": 3} | fields
            key = {"Idempotency-Key": f"order-{next(names)}"}
            job = api.http.post("/v1/videos", json=request, headers=key).raise_for_status().json()["id"]
            self.clips.append((number, job))
            self.keys.append((key, request, job))

    def extend(self, api):
        video = api.await_end(self.clips[-1][1])["id"]
        request = {"prompt": "silent=1", "video": video, "seconds": 4, "num_inference_steps": 2}
        self.extensions.append((video, api.http.post("/v1/videos/extensions", json=request).json()["id"]))

    def check(self, api, expected):
        for number, job in self.clips:
            assert pictures(api.video(job)) == expected[number]
            shown = api.job(job)
            assert (shown["flow_shift"], shown["task"]) == ((12, "fl2va") if number else (6, "t2va"))
        for video, job in self.extensions:
            frames = pictures(api.video(job))
            assert len(frames) == 124 + 106
            assert abs(frames[123][0] - pictures(api.video(video))[-1][0]) <= 3


def play(client, segments):
    for _ in range(segments):
        client.send("append_prompt", prompt="silent=1")
        client.until("ltx2_segment_complete")


@pytest.mark.longest
def test_an_upgrade_in_the_manual_s_order_loses_nothing_and_renders_nothing_wrongly(cluster):
    first, second = (start_old(cluster, "serve", "--no-workers") for _ in range(2))
    old_workers = [start_old(cluster, "worker", "--checkpoint-seconds", "0") for _ in range(2)]
    first.await_ready(2)
    orders = Orders()
    orders.place(first)
    expected = [pictures(first.video(job)) for _, job in orders.clips]
    assert len({frames[0] for frames in expected}) == len(REQUESTS)
    slow = {"prompt": "step_ms=400 silent=1", "num_inference_steps": 12}
    unbroken = pictures(first.video(first.submit(**slow | {"prompt": "silent=1"})))
    client = Client(first).start(["silent=1"], generation_segment_cap=0)
    client.until("ltx2_segment_complete")

    # The workers, one at a time, with a job under way on each.
    interrupted = [first.submit(**slow) for _ in old_workers]
    wait_for(lambda: all(first.history(job, "checkpointed") for job in interrupted), "resume points")
    for worker in old_workers:
        orders.place(second)
        assert worker.terminate() == 0
        cluster.worker()
    assert [pictures(first.video(job)) for job in interrupted] == [unbroken] * 2
    orders.extend(first)
    play(client, 1)
    orders.check(second, expected)
    keys_of_the_old = list(orders.keys)

    # The API nodes. The session moves from an old one to a new one, and for a while both releases serve.
    assert first.terminate() == 0
    client.until_closed()
    new = cluster.serve("--no-workers")
    client.resume(new)
    client.until("session_resumed")
    play(client, 1)
    for api in (new, second):
        orders.place(api)
        orders.extend(api)
    orders.check(second, expected)
    orders.place(second)
    assert second.terminate() == 0

    orders.check(new, expected)
    assert len(pictures(new.video(client.finish()["id"]))) == 124 + 2 * 123
    client.socket.close()
    for key, request, job in keys_of_the_old + orders.keys[-len(REQUESTS) :]:
        assert new.http.post("/v1/videos", json=request, headers=key).json()["id"] == job
    assert [node.process.poll() for node in cluster.nodes] == [0, 0, 0, 0, None, None, None]
    assert new.get("/admin/api/jobs?state=failed")["data"] == []


def test_an_old_worker_that_was_forgotten_gets_only_what_it_can_render(cluster, tmp_path):
    api = cluster.serve("--no-workers", "--profile", "h3", "--profile", "testcard")
    (tmp_path / "backlot.toml").write_text("[profiles.testcard]\n")  # To the old release, any profile is H3.
    start_old(cluster, "worker", "--config", tmp_path / "backlot.toml", "--profile", "testcard")
    start_old(cluster, "worker")
    api.await_ready(2)

    novel = api.submit(model="testcard", tint=60)
    orders = Orders()
    orders.place(api)
    orders.extend(api)
    by_the_old = [pictures(api.video(job)) for _, job in orders.clips]
    orders.check(api, by_the_old)
    assert api.job(novel)["attempts"] == 0

    for node in cluster.nodes[1:]:
        assert node.terminate() == 0
    cluster.worker("--profile", "h3", "--profile", "testcard")
    assert api.await_end(novel)["attempts"] == 1
    orders.place(api)
    orders.check(api, by_the_old)


def test_an_old_node_takes_no_key_for_a_more_powerful_one(cluster):
    flags = ("--no-workers", "--admin-key", "operator")
    old, new = start_old(cluster, "serve", *flags), cluster.serve(*flags)

    def change(node, path, **body):
        reply = node.http.post(f"/admin/api/keys{path}", json=body, headers={"Authorization": "Bearer operator"})
        return reply.raise_for_status().json()

    def await_statuses(node, key, expected):
        def statuses():
            headers = {"Authorization": f"Bearer {key['key']}"}
            return [node.http.get(path, headers=headers).status_code for path in ("/v1/videos", "/admin/api/keys")]

        wait_for(lambda: statuses() == expected, f"{expected}")

    viewer, demoted = change(new, "", role="read-only"), change(old, "", admin=True)
    await_statuses(new, demoted, [200, 200])
    change(new, f"/{demoted['id']}/edit", role="read-only")
    change(old, f"/{viewer['id']}/rotate")
    for key in (demoted, viewer):
        await_statuses(old, key, [401, 401])
        await_statuses(new, key, [403, 200])

    change(new, f"/{demoted['id']}/edit", role="client")
    await_statuses(old, change(new, f"/{demoted['id']}/rotate-key"), [200, 403])
    await_statuses(old, demoted, [401, 401])
    change(old, f"/{viewer['id']}/revoke")
    await_statuses(new, viewer, [401, 401])
