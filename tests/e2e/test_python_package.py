"""The Python client as its users get it: installed by pip, and used as its page shows."""

import re
import shutil
import sys

import pytest
from backlot import Backlot
from cluster import ROOT
from command import admin, run, succeed
from image_host import IMAGES
from media import probe
from receiver import Receiver
from recordings import ffmpeg, tone

PACKAGE = "ops/clients/python"
EXAMPLES = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def api(cluster, tmp_path):
    """Its clips are small unless a request says otherwise, and the files that the examples name are in `tmp_path`."""
    ffmpeg(tmp_path / "fox.jpg", "-i", IMAGES / "square.webp")
    ffmpeg(tmp_path / "theme.mp3", *tone())
    config = tmp_path / "backlot.toml"
    config.write_text("".join(f'[profiles.{name}]\nsize = "64x64"\nsteps = 2\n' for name in ("h3", "h3-ref")))
    return cluster.serve("--config", config, "--profile", "h3,h3-ref", "--allow-private-urls")


def test_the_examples_run(api, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKLOT_URL", api.url)
    monkeypatch.setenv("WEBHOOK_SECRET", admin(api, "webhooks", "secret")["webhook_secret"])
    names = {}
    exec("\n".join(EXAMPLES), names)

    frames = {file.name: probe(file)["video"]["nb_frames"] for file in tmp_path.glob("*.mp4")}
    assert frames == {"fox.mp4": "124", "film.mp4": "132", "fox-0.mp4": "107", "fox-1.mp4": "107"}
    assert len(list(tmp_path.glob("take-*.webp"))) == 3
    with Receiver() as receiver:
        video = Backlot().videos.create("a", webhook_url=f"{receiver.url}/204")
        (post,) = receiver.received("/204")
    assert [names["receive"](body, post.headers) for body in (post.body, b"{}")] == [204, 400]
    assert f"/v1/videos/{video.id}/content?token=" in capsys.readouterr().out


def test_the_examples_pass_a_strict_type_check_and_mistakes_do_not(tmp_path):
    mistakes = ['client.videos.create("a", sconds=4)', "video.statsu", 'client.sequences.create([{"join": "fade"}])']
    source = "\n".join([*EXAMPLES, *mistakes])
    (tmp_path / "examples.py").write_text(source)
    words = ["--strict", "--python-version", "3.10", "--cache-dir", tmp_path / "cache", "examples.py"]
    result = run(sys.executable, "-m", "mypy", *words, cwd=tmp_path, MYPYPATH=ROOT / PACKAGE)
    lines = re.findall(r"^(\S+):(\d+): error", result.stdout, re.MULTILINE)
    assert [source.splitlines()[int(line) - 1] if file == "examples.py" else file for file, line in lines] == mistakes


def test_it_installs_from_a_wheel_and_from_a_git_url(api, tmp_path):
    pip, wheels = [sys.executable, "-m", "pip"], tmp_path / "wheels"
    if run(*pip, "download", "--dest", wheels, "flit_core").returncode != 0:
        pytest.skip("it needs PyPI")
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / PACKAGE, repository / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        succeed("git", *words, cwd=repository)
    succeed(*pip, "wheel", "--wheel-dir", wheels, repository / PACKAGE)
    (wheel,) = wheels.glob("backlot_client-*-py3-none-any.whl")

    for name, source in [("wheel", wheel), ("git", f"git+file://{repository}#subdirectory={PACKAGE}")]:
        python = tmp_path / name / "bin/python"
        succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / name)
        succeed(*pip, "--python", python, "install", "--no-compile", "--no-index", "--find-links", wheels, source)
        assert list((tmp_path / name).glob("lib/*/site-packages/backlot/py.typed"))
        succeed(python, "-I", "-c", EXAMPLES[0], cwd=tmp_path, BACKLOT_URL=api.url)
        assert probe((tmp_path / "fox.mp4").rename(tmp_path / f"{name}.mp4"))["video"]["nb_frames"] == "124"
