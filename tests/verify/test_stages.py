"""The parts of ops/verify-model: that its reference is diffusers' pipeline, and that each check sees its own stage."""

import json
import math
import shutil

import numpy as np
import pytest
import torch
from diffusers import ModularPipeline
from faults import with_tensors_scaled
from PIL import Image
from programs import RANK, TINY
from safetensors.torch import load_file, save_file
from verify import reference as reference_module
from verify.case import USUAL, Case
from verify.distances import Check, Distance, distance, token_distance
from verify.engine import Engine, EngineError
from verify.modes import BF16, LOSSY_MODES
from verify.reference import Reference
from verify.reference_run import run_case
from verify.samples import probes_for
from verify.stages import CHECKS_AFTER, MARGINS

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("stages")]

PICTURE = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
AS_SERVED = {"first step as served", "resumed as served"}
FAULTS = {
    "vision tower": ("text_encoder/model.visual.merger.linear_fc2.weight", 1.1),
    "text encoder": ("text_encoder/model.language_model.layers.0.mlp.down_proj.weight", 2),
    "keyframe encoder": ("vae/quant_conv.weight", 1.01),
    "video decoder": ("vae/decoder.proj_out.weight", 1.03),
    "audio decoder": ("audio_vae/dec_in_proj.weight", 1.01),
}


@pytest.fixture(autouse=True)
def no_gradients():
    """A Reference turns them off for good, and other tests in this process train."""
    with torch.no_grad():
        yield


def options(model=TINY, **parameters):
    return {"model": str(model), "device": "cpu", "parameters": {"precision": "bf16", **parameters}}


def run_reference(folder, chosen, picture=PICTURE, frames=22, steps=2, probes=(0, 1)):
    case = Case("test", folder, "A red ball.", (64, 32), frames, steps, probes, seed=7)
    with Engine(RANK) as engine, torch.no_grad():
        run_case(Reference(engine.plan(chosen)), case, picture)
    return case


def failing_stages(engine, case, chosen):
    engine.load(chosen)
    failing = set()
    for action, checks in CHECKS_AFTER.items():
        engine.run(action, case, "bf16")
        failing |= {check.stage.split(",")[0] for check in checks(case, "bf16") if check.verdict != "pass"}
    return failing


@pytest.fixture(scope="module")
def fast_case(tmp_path_factory):
    return run_reference(tmp_path_factory.mktemp("fast"), options(fast=True))


@pytest.fixture(scope="module")
def engine():
    with Engine(RANK) as engine:
        yield engine


def test_the_reference_is_diffusers_pipeline_even_streamed_from_a_partial_download(tmp_path, monkeypatch):
    pulled = shutil.copytree(TINY, tmp_path / "pulled") / "text_encoder"
    index = json.loads((pulled / "model.safetensors.index.json").read_text())["weight_map"]
    unused = ("lm_head", "model.language_model.norm", *(f"model.language_model.layers.{n}." for n in (50, 51)))
    weights = {name: value for file in set(index.values()) for name, value in load_file(pulled / file).items()}
    save_file({name: weights[name] for name in index if not name.startswith(unused)}, pulled / "used.safetensors")
    files = {name: "absent.safetensors" if name.startswith(unused) else "used.safetensors" for name in index}
    (pulled / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    monkeypatch.setattr(reference_module, "free_bytes", lambda _: 0)
    case = run_reference(tmp_path, options(pulled.parent), frames=124)

    pipeline = ModularPipeline.from_pretrained(TINY, workflow="fl2va")
    types = {"default": torch.float32, "text_encoder": torch.bfloat16, "transformer": torch.bfloat16}
    pipeline.load_components(pretrained_model_name_or_path=str(TINY), dtype=types)
    request = {"prompt": case.prompt, "image": Image.fromarray(PICTURE), "width": 64, "height": 32, "num_frames": 124}
    generator = torch.Generator().manual_seed(case.seed)
    whole = pipeline(**request, num_inference_steps=case.steps + 1, generator=generator, output_type="pt")

    staged = case.read(USUAL, "decode")
    assert distance(staged["sound"], whole.get("audio")[0].clamp(-1, 1).numpy()).whole < 1e-5
    frames = torch.stack([reference_module.to_yuv(rgb) for rgb in whole.get("videos")[0]])
    assert np.abs(staged["frames"] - frames.numpy()).max() < 0.501


def test_fast_h3_passes_on_two_ranks_and_fails_without_its_adapter(fast_case):
    with Engine(RANK, 2) as engine:
        assert failing_stages(engine, fast_case, options(fast=True)) == set()
        assert failing_stages(engine, fast_case, options()) == {"transformer", *AS_SERVED}


@pytest.mark.parametrize(
    "stages", [{"vision tower", "keyframe encoder", "audio decoder"}, {"text encoder", "video decoder"}], ids=["a", "b"]
)
def test_a_fault_fails_its_own_stage_and_is_not_passed_on(engine, fast_case, tmp_path, stages):
    faulty = with_tensors_scaled(TINY, tmp_path / "faulty", dict(FAULTS[stage] for stage in stages))
    assert failing_stages(engine, fast_case, options(faulty, fast=True)) - AS_SERVED == stages


def test_a_resumed_step_is_judged_by_its_move(engine, fast_case):
    engine.load(options(fast=True))
    engine.run("resume", fast_case, "bf16", {"audio_flow_shift": 1.5})
    verdicts = {check.stage: check.verdict for check in CHECKS_AFTER["resume"](fast_case, "bf16")}
    assert verdicts.keys() == {"resumed as served, step 2, picture", "resumed as served, step 2, sound"}
    assert verdicts["resumed as served, step 2, sound"] == "FAIL"


def test_step_skipping_is_measured_where_it_skips(engine, tmp_path):
    case = run_reference(tmp_path, options(), picture=None, steps=50, probes=probes_for(50))
    engine.load(options())
    modes = BF16, LOSSY_MODES["step-skipping"]
    for mode in modes:
        engine.run("velocities", case, mode.name, mode.fields)
    whole, skipping = (case.read(mode.name, "velocities") for mode in modes)
    assert {name for name in whole if (whole[name] != skipping[name]).any()} == {"video.39", "audio.39"}


def test_a_rank_that_fails_ends_its_group_and_says_why(tmp_path):
    faulty = with_tensors_scaled(TINY, tmp_path / "faulty", {"transformer/proj_out.weight": math.nan})
    with Engine(RANK, 2) as engine:
        with pytest.raises(EngineError, match="NaN or Inf"):
            engine.load(options(faulty))
        assert engine.is_closed


def test_verdicts():
    random = np.random.default_rng(0)
    exact = random.normal(size=(100_000, 8))
    ours, theirs = (exact + random.normal(size=exact.shape) / 100 for _ in range(2))

    def verdict(got, yardstick=theirs):
        return Check.beside("", distance(got, exact), distance(yardstick, exact), MARGINS).verdict

    assert verdict(ours) == "pass"
    assert verdict(ours[1:]) == verdict(ours * math.nan) == "FAIL"
    assert verdict(ours, exact * 1.3) == verdict(ours, exact * math.nan) == "inconclusive"
    ours[-1] = 0  # One row in 100,000.
    assert distance(ours, exact).whole < 0.011
    assert verdict(ours) == "FAIL"


def test_one_huge_token_neither_hides_nor_outweighs_the_rest():
    exact = np.ones((1000, 8))
    huge = exact.copy()
    huge[0] = 18_000
    assert token_distance(huge, exact) == Distance(pytest.approx(0.001, rel=0.01), 0)
    assert token_distance(np.concatenate([huge[:1], -huge[1:]]), huge).whole > 1
