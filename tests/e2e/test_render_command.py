"""`backlot render`, against a real server and with its own."""

import re
import shlex
import signal

import pytest
from cluster import BIN, NULL_BIN, ROOT, Child, wait_for
from command import admin, backlot, run
from media import decode, probe, sound
from recordings import ffmpeg, tone
from relay import relay_to


def write_film(folder, *shots, top=""):
    tables = "".join(f'[[shots]]\nprompt = "{prompt}"\nseconds = 1\n{more}\n' for prompt, more in shots)
    (folder / "film.toml").write_text(f'size = "64x64"\nsteps = 2\n{top}\n{tables}')


def words(folder, url):
    return ["render", folder / "film.toml", "-o", folder / "film.mp4", "--url", url]


def render(folder, api, status=0):
    result = backlot(*words(folder, api.url))
    assert result.returncode == status, result.stderr
    return result.stderr


def rendered(api):
    """The prompt of each job that a group has finished."""
    jobs = api.get("/admin/api/jobs?state=succeeded&limit=100")["data"]
    return sorted(job["prompt"] for job in jobs if job["group"])


def frames(path):
    return int(probe(path)["video"]["nb_frames"])


@pytest.mark.sanitized
def test_a_film_with_local_files_is_made_and_an_edit_renders_only_what_changed(api, tmp_path):
    ffmpeg(tmp_path / "still.png", "-f", "lavfi", "-i", "color=red:64x64", "-frames:v", 1)
    ffmpeg(tmp_path / "music.wav", *tone())
    top = 'formats = ["wav", "prores"]\nmodel_gain = 0\n[[soundtrack]]\nfile = "music.wav"\nat = 2'
    shots = [("one", 'first_frame = "still.png"'), ("two", 'join = "continue"'), ("three", "")]
    write_film(tmp_path, *shots, top=top)
    assert "shot 3 is finished" in render(tmp_path, api)
    assert frames(tmp_path / "film.mp4") == frames(tmp_path / "film.prores.mov") == 72
    assert probe(tmp_path / "film.wav")["audio"]["sample_rate"] == "48000"
    samples = sound((tmp_path / "film.mp4").read_bytes())
    assert max(samples[: len(samples) // 2]) < 0.01 < max(samples[len(samples) * 3 // 4 :])

    jobs = len(api.get("/admin/api/jobs")["data"])
    assert "up to date" in render(tmp_path, api)
    (tmp_path / "film.wav").unlink()
    render(tmp_path, api)
    assert (tmp_path / "film.wav").exists()
    assert len(api.get("/admin/api/jobs")["data"]) == jobs

    write_film(tmp_path, ("new", ""), *shots, top=top)
    assert "shot 4 is unchanged" in render(tmp_path, api)
    assert rendered(api) == ["new", "one", "three", "two"]
    assert frames(tmp_path / "film.mp4") == 96

    ffmpeg(tmp_path / "still.png", "-f", "lavfi", "-i", "color=blue:64x64", "-frames:v", 1)
    render(tmp_path, api)
    assert rendered(api) == ["new", "one", "one", "three", "two", "two"]


def test_a_format_never_replaces_somebody_else_s_file(api, tmp_path):
    music = ffmpeg(tmp_path / "film.wav", *tone()).read_bytes()
    write_film(tmp_path, ("one", ""), top='formats = ["wav"]\n[[soundtrack]]\nfile = "film.wav"')
    assert "film.wav was written or changed by something else" in render(tmp_path, api, status=1)
    assert (tmp_path / "film.wav").read_bytes() == music

    (tmp_path / "film.wav").rename(tmp_path / "music.wav")
    write_film(tmp_path, ("one", ""), top='formats = ["wav"]\n[[soundtrack]]\nfile = "music.wav"')
    render(tmp_path, api)
    assert rendered(api) == ["one"]


def test_a_finished_video_may_be_a_shot(api, tmp_path):
    video = api.await_end(api.submit())
    write_film(tmp_path, ("one", f'[[shots]]\nvideo = "{video["id"]}"'))
    render(tmp_path, api)
    assert frames(tmp_path / "film.mp4") == 24 + video["num_frames"]


def test_a_refusal_and_a_failure_name_the_shot_and_keep_the_others(api, tmp_path):
    write_film(tmp_path, ("one", ""), ("two", 'join = "dissolve"'))
    assert "film.toml, line 11, shot 2, key 'join': " in render(tmp_path, api, status=1)

    write_film(tmp_path, ("one", ""), ("nan=1", ""))
    assert "film.toml, line 8, shot 2 failed: " in render(tmp_path, api, status=1)
    assert not (tmp_path / "film.mp4").exists()

    write_film(tmp_path, ("one", ""), ("two", ""))
    render(tmp_path, api)
    assert rendered(api) == ["one", "two"]


def test_a_kill_before_the_reply_and_an_edit_render_no_shot_twice_and_none_that_was_dropped(api, tmp_path):
    admin(api, "queue", "pause")
    write_film(tmp_path, ("one", ""), ("dropped", ""))
    with relay_to(api, "/v1/sequences", lambda: command.kill()) as relay:
        command = Child([BIN / "backlot", *words(tmp_path, relay.url)], tmp_path / "log")
        assert command.process.wait(60) == -signal.SIGKILL

    write_film(tmp_path, ("one", ""), ("two", ""))
    command = Child([BIN / "backlot", *words(tmp_path, api.url)], tmp_path / "log")
    command.await_log("film +0%")
    command.process.send_signal(signal.SIGINT)
    assert command.process.wait(30) == 130

    admin(api, "queue", "resume")
    render(tmp_path, api)
    wait_for(lambda: not api.get("/admin/api/queue")["data"], "an empty queue")
    assert rendered(api) == ["one", "two"]


def test_a_sequence_that_the_server_has_lost_is_rendered_afresh(api, tmp_path):
    write_film(tmp_path, ("one", ""))
    render(tmp_path, api)
    (sequence,) = api.get("/v1/videos")["data"]
    api.http.delete(f"/v1/videos/{sequence['id']}").raise_for_status()
    write_film(tmp_path, ("one", ""), ("two", ""))
    assert "every shot is rendered" in render(tmp_path, api)


def test_with_no_url_the_shots_outlast_a_kill_and_an_edit_but_not_other_settings(tmp_path):
    command = [NULL_BIN / "backlot", "render", tmp_path / "film.toml", "-o", tmp_path / "film.mp4", "--backend", "null"]

    def said(*flags):
        result = run(*command, *flags, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stderr

    write_film(tmp_path, ("one", ""), ("hang=1", 'join = "continue"'))
    first = Child(command, tmp_path / "log")
    try:
        first.await_log("shot 1 is finished")
    finally:
        first.kill()
    for second in ("two", "three"):
        write_film(tmp_path, ("one", ""), (second, 'join = "continue"'))
        assert re.search("shot 1 is unchanged.*shot 2 is finished", said(), re.DOTALL)
    assert said() == f"backlot: {tmp_path / 'film.mp4'} is up to date\n"
    assert "shot 1 is finished" in said("--crf", "30")


@pytest.mark.engine
@pytest.mark.alone
def test_the_readme_s_film(tmp_path):
    readme = (ROOT / "README.md").read_text()
    line = re.search(r"^ops/run (render .*)", readme, re.MULTILINE)[1]
    _, film, *flags = shlex.split(line, comments=True)
    assert f"```toml\n{(ROOT / film).read_text()}```" in readme
    result = run(BIN / "backlot", "render", ROOT / film, *flags, cwd=tmp_path, timeout=600)
    assert result.returncode == 0, result.stderr

    found = probe(tmp_path / "film.mp4")
    assert (found["video"]["nb_frames"], float(found["format"]["duration"])) == ("144", pytest.approx(6, abs=0.03))
    pixels = decode((tmp_path / "film.mp4").read_bytes(), "-s", "56x32", "-f", "rawvideo", "-pix_fmt", "rgb24")
    size = 56 * 32 * 3

    def lit_channels(frame):
        return [max(pixels[frame * size + channel : (frame + 1) * size : 3]) > 150 for channel in range(3)]

    red, yellow, blue = [True, False, False], [True, True, False], [False, False, True]
    assert [lit_channels(frame) for frame in (30, 95, 125)] == [red, yellow, blue]
