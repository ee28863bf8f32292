"""`backlot batch`, against a real server."""

import csv
import random
import signal
import time

import pytest
from cluster import BIN, Child, free_port, wait_for
from command import admin, backlot
from media import probe
from recordings import ffmpeg
from relay import relay_to


class Job:
    """A sheet and its output folder."""

    def __init__(self, folder, api):
        self.api = api
        self.sheet = folder / "shots.csv"
        self.output = folder / "clips"
        self.log = folder / "batch.log"

    def write(self, *rows, headings="name,prompt"):
        self.sheet.write_text("".join([f"size,steps,{headings}\n", *(f"64x64,2,{row}\n" for row in rows)]))

    def words(self, url=None):
        return ["batch", "run", self.sheet, "--output", self.output, "--url", url or self.api.url]

    def run(self, status=0):
        result = backlot(*self.words())
        assert result.returncode == status, result.stderr
        return result.stderr

    def start(self, url=None):
        return Child([BIN / "backlot", *self.words(url)], self.log)

    def results(self):
        with (self.output / "results.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def files(self):
        return sorted(path.name for path in self.output.iterdir() if path.name not in (".backlot", "results.csv"))

    def made(self):
        return sorted(video["prompt"] for video in self.api.get("/v1/videos?limit=100")["data"])

    def assert_saved(self):
        for row in self.results():
            assert (self.output / row["file"]).read_bytes() == self.api.video(row["video_id"])
            assert self.api.job(row["video_id"])["prompt"] == row["prompt"]


@pytest.fixture
def job(tmp_path, api):
    return Job(tmp_path, api)


@pytest.mark.sanitized
def test_a_sheet_from_a_spreadsheet_becomes_clips_and_a_table(job, api, tmp_path):
    ffmpeg(tmp_path / "still.png", "-f", "lavfi", "-i", "color=red:64x64", "-frames:v", 1)
    lines = [
        "\ufeffSpring campaign;;;;;;;;;",
        "Name;Prompt;Seconds;Seed;Size;Steps;First Frame;Formats;Metadata.scene;Notes",
        '../Intro;"=1+1\ncafé";4,5;7;64x64;2;still.png;WAV;1;@Ann',
        ";;;;;;;;;",
        ";rain, then sun;;;64x64;2;still.png;;;",
    ]
    job.sheet.write_bytes("\r\n".join(lines).encode())
    assert "2 of 2 rows are saved" in job.run()

    first, second = job.results()
    assert (first["row"], first["status"], first["seed"], second["row"]) == ("3", "completed", "7", "5")
    assert (first["prompt"], first["Notes"], first["other_files"]) == ("'=1+1\ncafé", "'@Ann", "Intro.wav")
    assert job.files() == ["Intro.mp4", "Intro.wav", second["file"]]
    assert second["file"].startswith("rain-then-sun-")
    assert (job.output / "Intro.mp4").read_bytes() == api.video(first["video_id"])
    assert probe(job.output / "Intro.wav")["audio"]["sample_rate"] == "48000"
    video = api.job(first["video_id"])
    assert (video["prompt"], video["task"], video["metadata"]) == ("=1+1\ncafé", "fl2va", {"scene": "1"})
    assert len(api.get("/v1/assets")["data"]) == 1


def test_what_the_server_refuses_is_named_by_row_and_column_and_nothing_starts(job, tmp_path):
    job.write("a,5,", "b,500,", "c,5,", "d,1,", headings="prompt,Duration,first_frame")
    said = job.run(status=1)
    assert [f"row {row}, column 'Duration': seconds must be" in said for row in (2, 3, 4, 5)] == [False, True] * 2

    (tmp_path / "still.png").write_text("no picture")
    job.write("a,5,", "b,5,still.png", headings="prompt,Duration,first_frame")
    assert "row 3, column 'first_frame'" in job.run(status=1)
    assert job.made() == []


def test_after_an_edit_only_the_new_rows_are_made(job):
    job.write("a,one", "b,two", ",twin", ",twin")
    job.run()
    before = job.results()
    assert len({row["video_id"] for row in before}) == len(job.files()) == 4

    job.write(",twin", "b,changed", "renamed,one", ",twin", ",twin")
    job.run()
    job.assert_saved()
    assert job.made() == ["changed", "one", "twin", "twin", "twin", "two"]
    assert [row["file"] for row in job.results()[:4]] == [before[2]["file"], "b.mp4", "renamed.mp4", before[3]["file"]]

    (job.output / "b.mp4").unlink()
    job.run()
    job.assert_saved()
    assert len(job.made()) == 6


def test_a_clip_that_is_gone_from_both_places_is_made_again(job, api):
    job.write("a,one", "b,two")
    job.run()
    for row in job.results():
        api.http.delete(f"/v1/videos/{row['video_id']}").raise_for_status()
    (job.output / "a.mp4").unlink()
    job.write("a,one", "c,two")
    job.run()
    assert (job.made(), job.files()) == (["one"], ["a.mp4", "b.mp4", "c.mp4"])


def test_files_that_it_did_not_write_are_left_alone(job):
    job.output.mkdir()
    (job.output / "a.mp4").write_text("mine")
    (job.output / "results.csv").write_text("mine")
    job.write("a,one", "b,two")
    assert "results.csv was written or changed by something else" in job.run(status=1)
    assert job.made() == []

    (job.output / "results.csv").rename(job.output / "mine.csv")
    job.run()
    (job.output / "b.mp4").write_text("graded")
    job.write("a,one", "b,changed")
    job.run()
    job.assert_saved()
    assert [row["file"] for row in job.results()] == ["a-2.mp4", "b-2.mp4"]
    assert [(job.output / name).read_text() for name in ("a.mp4", "b.mp4", "mine.csv")] == ["mine", "graded", "mine"]


def test_a_failed_row_sets_the_status_and_is_tried_again_by_the_next_run(job):
    job.write("good,one", "bad,nan=1")
    assert "row 3 failed" in job.run(status=1)
    assert [(row["status"], bool(row["error"])) for row in job.results()] == [("completed", False), ("failed", True)]
    job.run(status=1)
    assert job.made() == ["nan=1", "nan=1", "one"]


def test_a_kill_between_the_order_and_its_reply_makes_nothing_twice_even_with_an_edit(job, api):
    job.write("a,one", "b,two")
    with relay_to(api, "/v1/batches", lambda: command.kill()) as relay:
        command = job.start(relay.url)
        assert command.process.wait(60) == -signal.SIGKILL
    job.write("c,three", "b,two", "a,one")
    job.run()
    job.assert_saved()
    assert job.made() == ["one", "three", "two"]


def test_kills_at_any_moment_make_nothing_twice(job):
    prompts = [f"silent=1 clip {number:02}" for number in range(30)]
    job.write(*(f",{prompt}" for prompt in prompts))
    moments = random.Random(1)
    for kill in range(40):
        command = job.start()
        time.sleep(moments.uniform(0.02, 0.05 + kill * 0.01))
        command.kill()
    job.run()
    job.assert_saved()
    assert job.made() == prompts
    assert len(job.files()) == len(prompts)


def test_it_rides_out_a_restart_of_the_server(job, api):
    admin(api, "queue", "pause")
    job.write("a,one", "b,two")
    command = job.start()
    try:
        command.await_log("ordered 2")
        assert "another backlot is using" in job.run(status=1)
        api.kill()
        command.await_log("trying again")
        api.start()
        admin(api, "queue", "resume")
        assert command.process.wait(90) == 0
    finally:
        command.kill()
    assert (job.made(), job.files()) == (["one", "two"], ["a.mp4", "b.mp4"])


def test_an_interrupt_leaves_the_server_working_until_cancel(job, api):
    admin(api, "queue", "pause")
    job.write("a,one", "b,two")
    command = job.start()
    command.await_log("ordered 2")
    command.process.send_signal(signal.SIGINT)
    assert command.process.wait(30) == 130
    assert [row["status"] for row in job.results()] == ["unfinished"] * 2
    assert api.get("/v1/batches")["data"][0]["status"] == "in_progress"

    assert "cancelled 2" in backlot("batch", "cancel", "--output", job.output, "--url", api.url).stderr
    wait_for(lambda: api.get("/v1/batches")["data"][0]["status"] == "cancelled", "the batch's end")
    admin(api, "queue", "resume")
    job.run()
    job.assert_saved()


def test_rows_that_never_reached_a_server_are_not_made_after_they_were_edited(job):
    job.write("a,misspelt")
    result = backlot(*job.words(f"http://127.0.0.1:{free_port()}"))
    assert (result.returncode, "backlot serve" in result.stderr) == (1, True)
    job.write("a,one")
    job.run()
    assert job.made() == ["one"]


def test_requests_under_earlier_headings_are_not_taken_for_a_title(tmp_path):
    sheet = tmp_path / "two.csv"
    sheet.write_text("prompt,seconds\na fox,5\n\nprompt,seconds,seed\na hare,5,1\n")
    result = backlot("batch", "run", sheet, "--dry-run")
    assert (result.returncode, result.stdout) == (1, "")
    assert "row 1" in result.stderr
