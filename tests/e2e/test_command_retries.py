"""`backlot generate` and `qualify` when replies are lost, files are cut and servers go away."""

import json
import signal

import pytest
from bad_network import BadNetwork, cut_after, flip_a_bit, lose_reply, lose_request, refuse
from cluster import BIN, Child
from command import admin, backlot

SUBMIT, POLL, CONTENT = "POST /v1/videos", r"GET /v1/videos/\w+", "GET .*/content"


@pytest.fixture
def network(api):
    with BadNetwork(api) as network:
        yield network


def generate(url, folder, *flags):
    return ["generate", "a", "-o", folder / "clip.mp4", "--size", "64x64", "--steps", "2", "--url", url, *flags]


def jobs(api):
    return [video["id"] for video in api.get("/v1/videos")["data"]]


def test_generate_waits_for_a_server_that_is_away_at_its_start_or_later(cluster, api, tmp_path):
    admin(api, "queue", "pause")
    api.await_ready()
    front = cluster.serve("--no-workers")
    front.kill()
    command = Child([BIN / "backlot", *generate(front.url, tmp_path)], tmp_path / "log")
    command.await_log("trying again to submit the job for up to 5 s")
    command.pause()
    front.start()
    command.resume()
    command.await_log("queued")
    front.kill()
    command.await_log("trying again to follow")
    admin(api, "queue", "resume")
    front.start()
    assert command.process.wait(60) == 0
    (job,) = jobs(api)
    assert (tmp_path / "clip.mp4").read_bytes() == api.video(job)


def test_generate_makes_one_job_through_lost_replies_and_refusals(api, network, tmp_path):
    unknown = refuse(503, "outcome_unknown", after_forwarding=True, x_should_retry="false")
    network.plan(SUBMIT, lose_reply, refuse(429, "queue_full", retry_after=2), unknown)
    admin(api, "queue", "pause")
    network.plan(POLL, refuse(503, "server_busy"), lambda forward: admin(api, "queue", "resume") and forward())
    network.plan(CONTENT, cut_after(1000))
    result = backlot(*generate(network.url, tmp_path))

    assert result.returncode == 0, result.stderr
    (job,) = jobs(api)
    assert (tmp_path / "clip.mp4").read_bytes() == api.video(job)
    submits = network.requests(SUBMIT)
    assert (len(submits), submits[2].at - submits[1].at >= 2) == (4, True)
    for purpose in ("submit the job", f"follow {job}", f"download {job}"):
        assert f"; trying again to {purpose} for up to 120 s" in result.stderr


@pytest.mark.sanitized
def test_generate_gives_up_with_what_became_of_the_job(api, network, tmp_path):
    def failure(pattern, *faults):
        network.plans.clear()
        network.plan(pattern, *faults)
        result = backlot(*generate(network.url, tmp_path, "--retry-seconds", "1"))
        assert (result.returncode, (tmp_path / "clip.mp4").exists()) == (1, False)
        return result.stderr.splitlines()[-1]

    assert "may have been accepted" in failure(SUBMIT, lose_reply, *[lose_request] * 9)
    assert len(jobs(api)) == 1
    assert failure(SUBMIT, refuse(429, "queue_full", retry_after=10)).endswith("It is queue_full.")
    assert failure(SUBMIT, refuse(503, "anything", x_should_retry="false")).endswith("It is anything.")
    admin(api, "queue", "pause")
    message = failure(POLL, *[refuse(503, "server_busy")] * 9)
    assert (
        f"It is server_busy; the job may still finish, and `backlot videos download {jobs(api)[0]} --wait`" in message
    )
    admin(api, "queue", "resume")
    message = failure(CONTENT, flip_a_bit)
    assert f"{jobs(api)[0]} arrived damaged" in message

    assert api.terminate() == 0
    assert "start `backlot serve`" in backlot(*generate(api.url, tmp_path, "--retry-seconds", "0")).stderr


def test_an_interrupt_ends_a_long_wait_and_cancels_the_job(cluster, tmp_path):
    api = cluster.serve("--no-workers")
    with BadNetwork(api) as network:
        network.plan(POLL, refuse(503, "server_busy", retry_after=110))
        command = Child([BIN / "backlot", *generate(network.url, tmp_path)], tmp_path / "log")
        command.await_log("trying again")
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(60) == 130
    assert api.job(jobs(api)[0])["error"]["code"] == "cancelled"


def test_qualify_reports_what_it_waited_out_and_fails_for_the_rest(api, network, tmp_path):
    def qualify(pattern, *faults):
        network.plan(pattern, *faults)
        result = backlot("qualify", "--url", network.url, "--steps", "1", "--record", tmp_path / "report")
        return result, json.loads((tmp_path / "report").read_text())

    result, report = qualify(SUBMIT, lose_reply, *[refuse(503, "server_busy")] * 2)
    assert (result.returncode, jobs(api)) == (0, [report["job"]["id"]])
    retries = [(each["purpose"], each["code"], each["times"]) for each in report["retries"]]
    assert retries == [("submit the job", "server_unavailable", 1), ("submit the job", "server_busy", 2)]
    assert "Warning: it took 2 more tries to submit the job: It is server_busy." in result.stdout

    for pattern, fault, words in [(CONTENT, flip_a_bit, "damaged"), (POLL, refuse(500, "broken"), "It is broken")]:
        result, report = qualify(pattern, fault)
        (check,) = report["checks"]
        assert (result.returncode, check["name"], check["passed"], report["retries"]) == (1, "request", False, [])
        assert words in check["found"] and jobs(api)[0] in check["found"]
