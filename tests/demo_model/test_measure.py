"""The measures, on clips drawn straight from the world, with and without faults."""

import subprocess

import measure
import numpy as np
import pytest
import torch
import world

pytestmark = pytest.mark.engine

FRAMES = 72
BALLS = world.Balls(colour=torch.tensor([2]), phases=torch.tensor([[4.0, 0.0]]))


@pytest.fixture(scope="module")
def pictures():
    x, y = (torch.arange(size).expand(1, FRAMES, -1) + 0.5 for size in (world.WIDTH, world.HEIGHT))
    return BALLS.paint(torch.arange(FRAMES)[None] / world.FPS, x, y)[0].permute(0, 2, 3, 1)


def sound(late_frames=0):
    seconds = torch.arange(FRAMES * world.SAMPLE_RATE // world.FPS)[None] / world.SAMPLE_RATE - late_frames / world.FPS
    channels = [BALLS.loudness(seconds, torch.tensor(right))[0] for right in (False, True)]
    return torch.stack(channels, -1) * world.tone(seconds.shape[1])[:, None]


@pytest.fixture
def read(tmp_path):
    def read(pictures, samples):
        (255 * pictures).byte().numpy().tofile(tmp_path / "rgb")
        samples.numpy().tofile(tmp_path / "pcm")
        inputs = "-f rawvideo -pix_fmt rgb24 -s 448x256 -r 24 -i rgb -f f32le -ar 32000 -ac 2 -i pcm"
        command = f"ffmpeg -v error -y {inputs} -pix_fmt yuv420p -movflags faststart clip.mp4"
        subprocess.run(command.split(), cwd=tmp_path, check=True)
        return measure.read((tmp_path / "clip.mp4").read_bytes())

    return read


def test_the_world_itself_is_right(read, pictures):
    clip = read(pictures, sound())
    assert (clip.shows_ball(), clip.colour, len(clip.impacts)) == (True, "blue", 2)
    assert np.abs(clip.centres - BALLS.centre(torch.arange(FRAMES)[None] / world.FPS)[0].numpy()).max() < 2
    assert clip.sync_error() < 0.7
    assert clip.pan_error() < 0.02


def test_sound_that_is_late_missing_or_on_the_wrong_side_is_found(read, pictures):
    assert read(pictures, sound(late_frames=3)).sync_error() > measure.SYNC_FRAMES
    assert read(pictures, 0 * sound()).sync_error() > measure.SYNC_FRAMES
    assert read(pictures, sound().flip(-1)).pan_error() > 0.3


def test_two_balls_a_jump_or_a_still_is_no_bouncing_ball(read, pictures):
    for faulty in (torch.maximum(pictures, pictures.flip(2)), pictures.roll(30, 0), pictures[:1].expand_as(pictures)):
        assert not read(faulty, sound()).shows_ball()
