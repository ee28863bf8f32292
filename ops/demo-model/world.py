"""What the demo model is taught: a coloured ball that bounces in the dark, and rings each time that it lands."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

WIDTH, HEIGHT, FPS = 448, 256, 24
SAMPLE_RATE = 32_000

COLOURS = {
    "red": (0.95, 0.15, 0.12),
    "green": (0.15, 0.85, 0.2),
    "blue": (0.15, 0.35, 1.0),
    "yellow": (0.98, 0.88, 0.12),
    "white": (0.95, 0.95, 0.95),
}
BACKGROUND = (0.05, 0.055, 0.08)
RADIUS, SWAY, RISE = 28, 150, 160  # Pixels.
TRAIL_LAG, TRAIL_OPACITY = 1.5 / FPS, 0.3  # The trail lets a single frame show where the ball is going.

# The ball's two rates are frequencies of the transformer's rotary embedding, whose unit of time is 1/40 s.
# One attention head can then tell which moments must agree.
ROPE_THETA, ROPE_FREQUENCIES = 70.0, 4
BOUNCE_RATE, SWAY_RATE = (40 * math.pow(ROPE_THETA, -index / ROPE_FREQUENCIES) for index in (2, 3))  # Radians a second.

# Multiples of 40 Hz have the same phase at the start of every audio latent.
PARTIALS = {440: 0.5, 880: 0.2}  # Hz: amplitude.
RING_SECONDS = 0.1


@functools.lru_cache(maxsize=None, typed=True)
def constant(*values: float | tuple[float, ...]) -> Tensor:
    """Made once, since a training step that is replayed on a GPU cannot copy from the host."""
    return torch.tensor(values)


@dataclass(frozen=True)
class Balls:
    """One ball for each clip of a batch. Every method takes seconds of shape [clips, n]."""

    colour: Tensor  # [clips], indices of COLOURS.
    phases: Tensor  # [clips, 2], of the bounce and the sway at the start.

    @staticmethod
    def random(count: int) -> "Balls":
        return Balls(torch.randint(len(COLOURS), (count,)), 2 * math.pi * torch.rand(count, 2))

    def rgb(self) -> Tensor:
        return constant(*COLOURS.values())[self.colour]

    def angles(self, seconds: Tensor) -> tuple[Tensor, Tensor]:
        """Of the bounce, which is 0 at an impact, and of the sway."""
        bounce = (self.phases[:, :1] + BOUNCE_RATE * seconds) % (2 * math.pi)
        return bounce, self.phases[:, 1:] + SWAY_RATE * seconds

    def centre(self, seconds: Tensor) -> Tensor:
        """[clips, n, 2], as x and y."""
        bounce, sway = self.angles(seconds)
        flight = bounce / (2 * math.pi)
        return torch.stack([WIDTH / 2 + SWAY * sway.cos(), HEIGHT - RADIUS - RISE * 4 * flight * (1 - flight)], -1)

    def paint(self, seconds: Tensor, x: Tensor, y: Tensor, softness: Tensor | float = 3) -> Tensor:
        """[clips, n, 3, rows, columns], from the pixels' x [clips, n, columns] and y [clips, n, rows]."""

        def disc(centre: Tensor, edge: Tensor | float) -> Tensor:
            across, down = x - centre[..., :1], y - centre[..., 1:]
            distance = (down[..., :, None].square() + across[..., None, :].square()).sqrt()
            return ((RADIUS - distance) / edge + 0.5).clamp(0, 1)

        trail = TRAIL_OPACITY * disc(self.centre(seconds - TRAIL_LAG), softness + 9)
        cover = torch.maximum(disc(self.centre(seconds), softness), trail)
        background = constant(*BACKGROUND)[:, None, None]
        return background + cover[:, :, None] * (self.rgb()[:, None, :, None, None] - background)

    def loudness(self, seconds: Tensor, right: Tensor) -> Tensor:
        """Of the left channel or, where `right` is true, of the right one."""
        since_impact = self.angles(seconds)[0] / BOUNCE_RATE
        pan = self.centre(seconds - since_impact)[..., 0] / WIDTH * math.pi / 2
        return torch.where(right, pan.sin(), pan.cos()) * (-since_impact / RING_SECONDS).exp()


def tone(samples: int) -> Tensor:
    seconds = torch.arange(samples) / SAMPLE_RATE
    return torch.stack([level * (2 * math.pi * hertz * seconds).sin() for hertz, level in PARTIALS.items()]).sum(0)
