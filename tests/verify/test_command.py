"""ops/verify-model as its user meets it, on the demo model."""

import base64
import html
import json
import os
import re
import shlex
import shutil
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

    def run(*words, engine=RANK, program=("-m", "verify.main"), **environment):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        command = [sys.executable, *program, "--engine", engine, "--device", "cpu", *words]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BACKLOT_")}
        environment |= {"PYTHONPATH": str(ROOT / "ops"), "TMPDIR": str(tmp_path / "scratch")}
        environment = inherited | environment
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert not list((tmp_path / "scratch").glob("backlot-*"))
        return done

    return run


@pytest.mark.longest
def test_the_demo_model_passes_from_the_hub_cache_and_gets_a_page(verify, tmp_path):
    repository, commit = tmp_path / "hub/models--example--demo", "a" * 40
    shutil.copytree(DEMO, repository / "snapshots" / commit)
    prompt = "a red ball <b>bounces</b> for $5"
    variables = {"BACKLOT_MODEL": "example/demo", "BACKLOT_REVISION": commit, "BACKLOT_GROUP_SIZE": "2"}
    variables |= {"BACKLOT_DEVICE": "a flag wins", "BACKLOT_PRECISION": "bf16", "BACKLOT_ADAPTER": ""}
    modes = ["--modes", "int8-decoder,res-multistep,step-skipping"]
    done = verify("--prompt", prompt, *modes, *SMALL_CLIP, HF_HUB_CACHE=str(repository.parent), **variables)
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
    assert (report["model"], report["group"]) == (f"example/demo@{commit}", "2 x CPU")
    for fact in ("model", "group", "fingerprint", "exchange_rate"):  # The last is measured, as a GPU's kernels are.
        assert re.search(f"^{fact} +{re.escape(report[fact])}$", done.stdout, re.M)
        assert f"<dt>{fact}<dd>{html.escape(report[fact])}" in page
    assert html.escape(prompt) in page
    assert "<b>" not in page
    clips = re.findall(r'src="([^"]*)"', page)
    assert len(clips) == 6
    (tmp_path / "last.mp4").write_bytes(base64.b64decode(clips[-1].removeprefix("data:video/mp4;base64,")))
    probe = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", tmp_path / "last.mp4"]
    picture, sound = json.loads(subprocess.check_output(probe))["streams"]
    assert (picture["width"], picture["nb_frames"], sound["channels"]) == (64, "22", 2)


def edited_engine(folder, *script):
    """The engine, with its orders passed through those lines of sed."""
    engine, edits = folder / "backlot-rank", shlex.quote("\n".join(script))
    engine.write_text(f'#!/bin/bash\nexec {shlex.quote(str(RANK))} "$@" < <(sed -u {edits})\n')
    engine.chmod(0o755)
    return engine


def test_a_mode_that_hangs_is_ended_and_loses_nothing(verify, tmp_path):
    def keep(when, name):
        return f'/"do": "load".*{when}/e cp verification.json {name}.json'

    engine = edited_engine(tmp_path, keep('"bf16"}', "before-bf16"), keep('"fp8"', "before-fp8"), '/"load".*"fp8"/d')
    hasty = "from verify import main; limits = [600, 5]; main.time_limit = lambda _: limits.pop(0); exit(main.main())"
    done = verify("--modes", "step-skipping,fp8", *SMALL_CLIP, engine=engine, program=("-c", hasty))
    assert done.returncode == 1, done.stdout + done.stderr

    def state(name):
        report = json.loads((tmp_path / f"{name}.json").read_text())
        return [report["verdict"], *(mode["state"] for mode in report["modes"])]

    assert state("before-bf16") == ["inconclusive"]
    assert state("before-fp8") == ["pass", "measured", "refused", "unfinished"]
    assert state("verification") == ["FAIL", "measured", "refused", "timed out"]
    assert re.search("^Pass: .*timed out: the engine did not answer 'load' in 5 s", done.stdout, re.M | re.S)


def test_a_fault_in_the_engines_transformer_fails_that_stage_and_no_other(verify, tmp_path):
    faulty = with_tensors_scaled(DEMO, tmp_path / "faulty", {"transformer/transformer_blocks.3.ff.net.2.weight": 1.25})
    engine = edited_engine(tmp_path, f'/"do": "load"/s|{DEMO}|{faulty}|')

    done = verify("--modes", "none", *SMALL_CLIP, engine=engine)
    assert done.returncode == 1, done.stdout + done.stderr
    verdict = done.stdout.splitlines()[-1]
    assert verdict.startswith("FAIL: transformer, step 1, picture (a prompt alone); ")
    stages = {stage.split(",")[0] for stage in verdict.removeprefix("FAIL: ").split("; ")}
    assert stages <= {"transformer", "first step as served", "resumed as served"}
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


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("BACKLOT_TRANSFORMER", "h3.safetensors", "BACKLOT_TRANSFORMER=h3.safetensors cannot be followed"),
        ("BACKLOT_ADAPTER", "ink.safetensors", "BACKLOT_ADAPTER=ink.safetensors cannot be followed"),
        ("BACKLOT_CONFIG", "backlot.toml", "pass its model and revision as flags"),
        ("BACKLOT_PRECISION", "fp8", "--modes measures"),
        ("BACKLOT_PROFILE", "h3,fast-h3", "BACKLOT_PROFILE: a run verifies one profile"),
        ("BACKLOT_KERNELS", "best", "BACKLOT_KERNELS: invalid choice"),
        ("BACKLOT_SHARE_GPU", "perhaps", "BACKLOT_SHARE_GPU: must be true or false"),
    ],
)
def test_no_variable_of_serve_is_passed_over(verify, name, value, message):
    done = verify("--group-size", "3", **{name: value})  # Which would be refused next.
    assert done.returncode == 2
    assert message in done.stderr


def test_a_damaged_pinned_adapter_is_found_before_diffusers_runs(verify, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    repository = tmp_path / "hub/models--FastVideo--FastVideo-FastH3-4-step-Preview-v1-LoRA"
    folder = repository / "snapshots/abc/vsa-datafree"
    folder.mkdir(parents=True)
    (model / "adapters/fast-h3.safetensors").rename(folder / "adapter_model.safetensors")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc")

    done = verify("--model", model, "--profile", "fast-h3", *SMALL_CLIP, HF_HUB_CACHE=str(repository.parent))
    assert done.returncode == 2, done.stdout + done.stderr
    assert "this adapter is pinned to" in done.stderr
    assert "diffusers," not in done.stderr


def test_a_launcher_that_cannot_get_ready_does_not_exit_as_a_failed_stage(tmp_path):
    ops = tmp_path / "share/backlot/ops"  # An installation without libtorch.
    (ops / "dev").mkdir(parents=True)
    for file in ("verify-model", "dev/setup.sh"):
        shutil.copy(ROOT / "ops" / file, ops / file)
    done = subprocess.run([ops / "verify-model"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "run backlot-libtorch first" in done.stderr


def test_a_file_is_not_replaced_unasked(verify, tmp_path):
    (tmp_path / "package.json").write_text("mine")
    done = verify("--output", "package.html")
    assert done.returncode == 2
    assert "--overwrite" in done.stderr
    assert (tmp_path / "package.json").read_text() == "mine"
