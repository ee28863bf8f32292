"""A request that is sent again with its idempotency key finds its job, and no other request does."""

import base64
import contextlib
import json

import httpx
import pytest
from cluster import ROOT, wait_for
from image_host import IMAGES, ImageHost

SMALL = {"prompt": "a red ball", "size": "64x64", "num_inference_steps": 2}
EXTENSIONS = "/v1/videos/extensions"

# What the first release stored for each of these requests.
FIRST_RELEASE = json.loads((ROOT / "tests/fixtures/requests/first-release-keys.json").read_text())


@pytest.fixture
def host():
    with ImageHost() as host:
        yield host


def post(api, request, path="/v1/videos"):
    """The job's id, or the status of the refusal."""
    fields = dict(request)
    for name in ("first_frame", "last_frame"):
        if name in fields and "://" not in fields[name]:
            fields[name] = base64.b64encode((IMAGES / fields[name]).read_bytes()).decode()
    reply = api.http.post(path, json=fields, headers={"Idempotency-Key": "once"})
    return reply.json()["id"] if reply.is_success else reply.status_code


def test_a_retry_downloads_nothing_even_when_the_queue_is_full(cluster, host):
    api = cluster.serve("--no-workers", "--allow-private-urls", "--max-queued", "1")
    request = SMALL | {"first_frame": f"{host.url}/wide.png"}
    job = post(api, request)

    assert post(api, request) == job
    assert host.paths == ["/wide.png"]
    assert post(api, request | {"prompt": "another"}) == 422
    assert host.paths == ["/wide.png"]

    assert post(api, request | {"first_frame": f"{host.url}/wide.png?signed=anew"}) == job
    for change in ({"first_frame": f"{host.url}/gone.png"}, {"fit": "contain"}, {"seed": 0}, {"priority": "low"}):
        assert post(api, request | change) == 422
    assert post(api, request | {"images": [request["first_frame"]]}) == 400


def test_a_retried_extension_needs_its_video_no_more(api):
    first = api.submit()
    by_id = {"prompt": "on", "video": first}
    file = api.video(first)

    def upload():
        headers = {"Idempotency-Key": "file"}
        return api.http.post(EXTENSIONS, data={"prompt": "on"}, files={"video": file}, headers=headers).json()["id"]

    jobs = post(api, by_id, EXTENSIONS), upload()
    assert post(api, by_id | {"num_inference_steps": 3}, EXTENSIONS) == jobs[0]
    api.http.delete(f"/v1/videos/{first}").raise_for_status()

    assert (post(api, by_id, EXTENSIONS), upload()) == jobs
    assert post(api, by_id | {"prompt": "another"}, EXTENSIONS) == 422
    assert post(api, {"prompt": "on"}) == 422


def test_a_retry_finds_its_job_on_a_server_with_other_defaults(cluster):
    request = {"prompt": "a red ball"}
    job = post(cluster.serve("--no-workers"), request)
    other = cluster.serve("--no-workers", "--profile", "fast-h3")
    assert post(other, request) == job
    assert post(other, request | {"seconds": 8}) == 422


def test_a_retry_finds_its_job_on_a_server_that_is_draining(cluster):
    api = cluster.serve("--drain-seconds", "60")
    request = SMALL | {"prompt": "step_ms=500", "num_inference_steps": 40}
    job = post(api, request)
    api.await_job(job, lambda job: job["step"] > 0)
    api.process.terminate()
    wait_for(lambda: api.http.post("/v1/videos", json=SMALL).status_code == 503, "the drain")

    assert post(api, request) == job
    with contextlib.suppress(httpx.TransportError):  # With nothing left to do, it may stop before it answers.
        api.http.post(f"/v1/videos/{job}/cancel")
    assert api.process.wait(60) == 0


def plant(cluster, api, case):
    """Makes an ended job with the key, and gives it the request and digest that the first release stored."""
    job = post(api, SMALL)
    api.http.post(f"/v1/videos/{job}/cancel").raise_for_status()
    cluster.redis.client.hset(f"{{backlot}}:job:{job}", mapping=FIRST_RELEASE[case]["stored"])
    return job, FIRST_RELEASE[case]["request"], FIRST_RELEASE[case]["path"]


@pytest.mark.parametrize("case", FIRST_RELEASE)
def test_a_key_of_the_first_release_still_names_its_job(cluster, case):
    api = cluster.serve("--no-workers")
    job, request, path = plant(cluster, api, case)
    assert post(api, request, path) == job
    for change in ({"prompt": "another"}, {"seed": 99}, {"num_inference_steps": 7}):
        assert post(api, request | change, path) == 422


def test_a_key_of_the_first_release_tells_pictures_apart_while_they_can_be_had(cluster, host):
    api = cluster.serve("--no-workers", "--allow-private-urls")
    job, request, _ = plant(cluster, api, "keyframes")
    for link, expected in [("wide.png", job), ("expired.png", job), ("cmyk.jpg", 422)]:
        assert post(api, request | {"first_frame": f"{host.url}/{link}"}) == expected
    assert post(api, request | {"last_frame": "alpha.png"}) == 422


def test_a_key_of_the_first_release_outlasts_a_change_of_defaults(cluster, tmp_path):
    config = tmp_path / "backlot.toml"
    config.write_text('[profiles.h3]\nsize = "448x256"\nsteps = 8\n')
    api = cluster.serve("--no-workers", "--config", config)
    job, request, _ = plant(cluster, api, "defaults")
    assert post(api, request) == job


def test_keyframes_stay_while_a_submit_that_got_no_reply_may_still_run(cluster, proxy):
    api = cluster.serve("--no-workers", "--redis", proxy.url, "--max-queued", "1")
    api.submit()
    proxy.trap("submit", delivered=False)
    assert post(api, SMALL | {"first_frame": "wide.png"}) == 429
    assert len(cluster.stored("**/*.rgb")) == 1
