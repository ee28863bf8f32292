"""The training's own forward passes against diffusers', and its checkpoints in both engines."""

import sys
from dataclasses import replace

import measure
import numpy as np
import pytest
import sequences
import text
import torch
import transformer
import video_vae
from cluster import BIN, ROOT
from command import backlot, succeed
from diffusers import ModularPipeline
from latents import AUDIO_CHANNELS, VIDEO_CHANNELS
from media import probe
from torch.nn import functional

pytestmark = pytest.mark.engine

DEMO = ROOT / "ops/models/demo"


@pytest.fixture(scope="module")
def pipeline():
    pipeline = ModularPipeline.from_pretrained(str(DEMO), workflow="t2va")
    pipeline.load_components(pretrained_model_name_or_path=str(DEMO), dtype=torch.float32)
    return pipeline


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_a_row_that_counts_twice_is_as_good_as_two_rows(pipeline, tmp_path):
    sequence = sequences.sample(text.write(tmp_path), clips=1, density=1)
    counted = [replace(rows, log_counts=torch.randint(1, 3, rows.log_counts.shape).log()) for rows in sequence.kinds()]
    video, audio, _ = transformer.forward(pipeline.transformer, sequences.Sequence(*counted, sequence.asked))

    copies = [torch.repeat_interleave(rows.log_counts[0].exp().round().long()) for rows in counted]
    prompt, image, keyframe, sound, picture = (rows.values[:, of] for rows, of in zip(counted, copies, strict=True))
    kind = torch.repeat_interleave(torch.tensor([len(of) for of in copies]))
    wanted_video, wanted_audio = pipeline.transformer(
        hidden_states=functional.pad(torch.cat([keyframe, picture], 1), (0, 96 - 4 * VIDEO_CHANNELS), value=5),
        audio_hidden_states=functional.pad(sound, (0, 32 - AUDIO_CHANNELS), value=5),
        encoder_hidden_states=torch.cat([prompt, image], 1),
        timestep=torch.cat([rows.timestep for rows in counted]),
        timestep_indices=kind,
        token_tags=torch.tensor([rows.tag for rows in counted])[kind],
        position_ids=torch.cat([rows.positions[0, of] for rows, of in zip(counted, copies, strict=True)]),
        video_indices=torch.where((kind == 2) | (kind == 4))[0],
        audio_indices=torch.where(kind == 3)[0],
        text_indices=torch.where(kind < 2)[0],
        return_dict=False,
    )
    wanted_video = wanted_video[:, keyframe.shape[1] :, : 4 * VIDEO_CHANNELS]
    torch.testing.assert_close(video[:, copies[4]], wanted_video, atol=1e-3, rtol=0)
    torch.testing.assert_close(audio[:, copies[3]], wanted_audio[..., :AUDIO_CHANNELS], atol=1e-3, rtol=0)


def test_the_vae_is_trained_as_it_is_run(pipeline):
    vae, picture = pipeline.vae, torch.randn(1, 3, 64, 64)
    wanted = vae.encoder(picture[:, :, None])[:, :, 0]
    torch.testing.assert_close(video_vae.encode_picture(vae.encoder, picture), wanted, atol=1e-3, rtol=0)

    tile = torch.randn(1, 24, 7, 16, 16)
    places = torch.cartesian_prod(*map(torch.arange, tile.shape[2:]))[None]
    values = tile.flatten(2).mT[..., :VIDEO_CHANNELS]
    drawn = video_vae.decode_tokens(vae.decoder, values, places, torch.zeros(places.shape[:2]))
    wanted = vae.decoder(vae.post_quant_conv(tile)).view(3, 7, 4, 16, 16, 16, 16).permute(1, 3, 5, 2, 0, 4, 6)
    torch.testing.assert_close(drawn[0], wanted.flatten(0, 2), atol=1e-3, rtol=0)


@pytest.mark.longest
def test_the_first_command_makes_the_red_ball_that_diffusers_does(pipeline, tmp_path):
    prompt = "a red ball bounces"
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    result = backlot("generate", prompt, "-o", tmp_path / "clip.mp4", "--seed", 3, TMPDIR=str(scratch))
    assert result.returncode == 0, result.stderr
    assert "not MiniMax-H3" in result.stderr
    assert [path for path in scratch.rglob("*") if not path.is_dir()] == []
    assert probe(tmp_path / "clip.mp4")["video"]["nb_frames"] == "124"
    clip = measure.read((tmp_path / "clip.mp4").read_bytes())
    assert (clip.shows_ball(), clip.colour) == (True, "red")

    request = {"prompt": prompt, "width": 448, "height": 256, "num_frames": 124, "num_inference_steps": 12 + 1}
    [frames] = pipeline(**request, generator=torch.Generator().manual_seed(3), output_type="np", output="videos")
    centres = np.array([measure.find_ball(255 * frame)[0] for frame in frames])
    assert np.abs(centres - clip.centres).max() < 2  # Ours has been through H.264.


@pytest.mark.longest
def test_a_trial_of_the_training_is_seeded_and_gives_a_checkpoint_that_runs(tmp_path):
    def trained(name):
        flags = ["--effort", 0.0004, "--no-compile", "--device", "cpu"]
        succeed(sys.executable, ROOT / "ops/demo-model/train.py", tmp_path / name, *flags)
        files = sorted(path for path in (tmp_path / name).rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    first = trained("first")
    assert trained("second") == first
    assert sum(map(len, first.values())) <= 14e6
    flags = ["--model", tmp_path / "first", "--size", "64x64", "--steps", 1, "--device", "cpu"]
    succeed(BIN / "backlot", "generate", "a ball", "-o", tmp_path / "clip.mp4", *flags)
    assert probe(tmp_path / "clip.mp4")["video"]["nb_frames"] == "124"
