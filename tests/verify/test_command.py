"""ops/verify-model as its user meets it, on the demo model."""

import base64
import html
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from faults import with_tensors_scaled
from programs import DEMO, RANK, ROOT, TINY

pytestmark = pytest.mark.engine

SMALL_CLIP = ["--size", "64x32", "--frames", "22", "--steps", "4"]


@pytest.fixture
def verify(tmp_path):
    """What the launcher runs once all is installed. It must leave nothing in TMPDIR."""

    def run(*words, engine=RANK, **environment):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        command = [sys.executable, "-m", "verify.main", "--engine", engine, "--device", "cpu", *words]
        environment |= {"PYTHONPATH": str(ROOT / "ops"), "TMPDIR": str(tmp_path / "scratch")}
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        assert not list((tmp_path / "scratch").glob("backlot-*"))
        return done

    return run


@pytest.mark.longest
def test_the_demo_model_passes_from_the_hub_cache_and_gets_a_page(verify, tmp_path):
    repository, commit = tmp_path / "hub/models--example--demo", "a" * 40
    (repository / "snapshots").mkdir(parents=True)
    (repository / "snapshots" / commit).symlink_to(DEMO)
    prompt = "a red ball <b>bounces</b> for $5"
    words = ["--model", "example/demo", "--revision", commit, "--prompt", prompt]
    modes = ["--modes", "int8-decoder,res-multistep,step-skipping"]
    done = verify(*words, *modes, *SMALL_CLIP, HF_HUB_CACHE=str(repository.parent))
    assert done.returncode == 0, done.stdout + done.stderr

    report = json.loads((tmp_path / "verification.json").read_text())
    alone, with_picture = ({check["stage"]: check for check in each["checks"]} for each in report["requests"])
    assert with_picture.keys() - alone.keys() == {"keyframe encoder", "vision tower"}
    assert (
        0
        < alone["transformer, step 4, sound"]["found"]["whole"]
        < alone["transformer, step 4, sound"]["limit"]["whole"]
    )
    measured = {each["mode"]: each for each in report["modes"]}
    assert measured["step-skipping"]["state"] == "refused"
    assert "50 steps" in measured["step-skipping"]["why"]
    assert measured["res-multistep"]["steps"] == 2
    assert measured["res-multistep"]["step_error"]["picture"] > 0
    assert 45 < measured["int8-decoder"]["decoder_psnr"] < 80

    page = (tmp_path / "verification.html").read_text()
    assert html.escape(prompt) in page
    assert "<b>" not in page
    clips = re.findall(r'src="([^"]*)"', page)
    assert len(clips) == 6
    (tmp_path / "last.mp4").write_bytes(base64.b64decode(clips[-1].removeprefix("data:video/mp4;base64,")))
    probe = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", tmp_path / "last.mp4"]
    picture, sound = json.loads(subprocess.check_output(probe))["streams"]
    assert (picture["width"], picture["nb_frames"], sound["channels"]) == (64, "22", 2)


def test_a_fault_in_the_engines_transformer_fails_that_stage_and_no_other(verify, tmp_path):
    faulty = with_tensors_scaled(DEMO, tmp_path / "faulty", {"transformer/transformer_blocks.3.ff.net.2.weight": 1.25})
    engine = tmp_path / "backlot-rank"
    swap = shlex.quote(f'/"do": "load"/s|{DEMO}|{faulty}|')
    engine.write_text(f'#!/bin/bash\nexec {shlex.quote(str(RANK))} "$@" < <(sed -u {swap})\n')
    engine.chmod(0o755)

    done = verify("--modes", "none", *SMALL_CLIP, engine=engine)
    assert done.returncode == 1, done.stdout + done.stderr
    verdict = done.stdout.splitlines()[-1]
    assert verdict.startswith("FAIL: transformer, step 1, picture (a prompt alone); ")
    assert all(stage.startswith(("transformer", "first step")) for stage in verdict.removeprefix("FAIL: ").split("; "))
    assert verdict in (tmp_path / "verification.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--model", ROOT / "tests/fixtures/h3/tiny-original"], "--layout diffusers"),
        (["--model", ROOT / "ops/models/tiny-ltx2"], "LTX-2 cannot be verified"),
        (["--profile", "ltx-2"], "LTX-2 cannot be verified"),
        (["--model", TINY, "--profile", "h3-ref"], "h3-ref cannot be verified"),
        (["--model", "example/absent"], "example/absent"),
        (["--group-size", "3"], "--group-size can be 1, 2, 4"),
        (["--frames", "100"], "17n + 5"),
        (["--size", "100x100"], "multiples of 32"),
        (["--modes", "fp4"], "'fp4' is not"),
        (["--output", "absent/page.html"], "a folder that exists"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(verify, words, message):
    done = verify(*words)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_file_is_not_replaced_unasked(verify, tmp_path):
    (tmp_path / "package.json").write_text("mine")
    done = verify("--output", "package.html")
    assert done.returncode == 2
    assert "--overwrite" in done.stderr
    assert (tmp_path / "package.json").read_text() == "mine"
