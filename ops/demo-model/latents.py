"""What the latents mean. They are designed, not learned, so the parts can be trained apart and in any order.

A video latent is a cell of 16x16 pixels and 4 frames. It says how far the ball is in each of them, which is what the
decoder draws from. It also repeats the ball's colour and its two angles, so that a small transformer can settle on one
path by averaging. Channels past the designed ones are never read, and stay noise.
"""

import torch
from torch import Tensor
from world import FPS, RADIUS, Balls, constant

CELL, CELL_FRAMES = 16, 4
VIDEO_CHANNELS, AUDIO_CHANNELS = 13, 1
AUDIO_RATE = 40  # Latents a second.
REACH = 72  # Pixels, past which a distance saturates.
AUDIO_SCALE = 6  # A latent, for full loudness.

# How H3 normalises pixels.
PIXEL_MEAN, PIXEL_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def first_frame(latent_frame: Tensor) -> Tensor:
    """Five latent frames cover 1, 4, 4, 4 and 4 frames."""
    return 17 * (latent_frame // 5) + (4 * (latent_frame % 5) - 3).clamp(min=0)


def normalised(pictures: Tensor) -> Tensor:
    """Of [..., 3, rows, columns] in [0, 1]."""
    return (pictures - constant(*PIXEL_MEAN)[:, None, None]) / constant(*PIXEL_DEVIATION)[:, None, None]


def state(balls: Balls, seconds: Tensor) -> Tensor:
    """[clips, n, 7]: the two angles as points on circles, and the colour."""
    bounce, sway = balls.angles(seconds)
    circles = 1.4 * torch.stack([bounce.cos(), bounce.sin(), sway.cos(), sway.sin()], -1)
    return torch.cat([circles, (2 * balls.rgb() - 1)[:, None].expand(-1, seconds.shape[1], -1)], -1)


def video(balls: Balls, seconds: Tensor, cells: Tensor) -> Tensor:
    """[clips, n, VIDEO_CHANNELS], for the cells with centres [clips, n, 2] that start at `seconds`."""
    offsets = torch.stack([balls.centre(seconds + frame / FPS) - cells for frame in range(CELL_FRAMES)], -1)
    across, down = (2 * (offsets / REACH).tanh()).unbind(-2)
    return torch.cat([state(balls, seconds), across[..., :: CELL_FRAMES - 1], down], -1)


def keyframe(balls: Balls, seconds: Tensor, cells: Tensor, speed_error: Tensor | float = 0) -> Tensor:
    """Like `video`, but only what one picture shows, and only near the ball: an encoder sees no further."""
    centre = balls.centre(seconds)
    offset = (centre - cells) / RADIUS
    velocity = (centre - balls.centre(seconds - 1 / FPS)) / constant(7, 14) + speed_error
    one = torch.ones_like(offset[..., :1])
    seen = [one, velocity, 0 * one, state(balls, seconds)[..., 4:], offset[..., constant(0, 0, 1, 1, 1, 1)]]
    return 2 * (-offset.square().sum(-1, keepdim=True) / 2).exp() * torch.cat(seen, -1)


def audio(balls: Balls, latent: Tensor, right: Tensor) -> Tensor:
    """[clips, n, AUDIO_CHANNELS]: how loud each latent is."""
    return AUDIO_SCALE * balls.loudness((latent + 0.5) / AUDIO_RATE, right)[..., None]
