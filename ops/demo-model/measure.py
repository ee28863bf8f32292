"""Asks a server for clips of a bouncing ball, and says from their pictures and sound whether they are right."""

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

WIDTH, HEIGHT, FPS, SAMPLE_RATE = 448, 256, 24, 32_000
SETTINGS = {"size": f"{WIDTH}x{HEIGHT}", "num_inference_steps": 12}
# Pure colours, not the training's own shades: a clip has the one that it is nearest to.
COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0), "white": (1, 1, 1)}
SYNC_FRAMES, END_FRAMES = 2, 4
LONGEST_STEP = 36  # Pixels between frames. The world's ball moves 23 at most.


@dataclass(frozen=True)
class Clip:
    """Times are in frames."""

    centres: Array  # [frames, 2], as x and y.
    round_share: float  # Of the frames, those that show one bright disc of about the right size.
    colour: str
    impacts: Array
    sounds: Array
    pans: Array  # Of each sound: 0 is left and 1 is right.

    def longest_step(self) -> float:
        return float(np.linalg.norm(np.diff(self.centres, axis=0), axis=1).max())

    def shows_ball(self) -> bool:
        return self.round_share >= 0.95 and self.longest_step() <= LONGEST_STEP and len(self.impacts) >= 2

    def is_whole(self, times: Array) -> Array:
        """An impact just outside the clip is not seen, though it may be heard."""
        return (times >= END_FRAMES) & (times < len(self.centres) - END_FRAMES)

    def sync_error(self) -> float:
        """The furthest that an impact is from a sound, or a sound from an impact."""
        if not len(self.impacts) or not len(self.sounds):
            return float("inf")
        apart = np.abs(self.impacts[:, None] - self.sounds)
        times, nearest = np.r_[self.impacts, self.sounds], np.r_[apart.min(1), apart.min(0)]
        return float(nearest[self.is_whole(times)].max(initial=0))

    def pan_error(self) -> float:
        """The furthest that a sound is from the ball, as a share of the width."""
        x = np.interp(self.sounds, np.arange(len(self.centres)), self.centres[:, 0])
        return float(np.abs(self.pans - x / WIDTH)[self.is_whole(self.sounds)].max(initial=0))


def decode(video: bytes, *options: str) -> bytes:
    command = ["ffmpeg", "-v", "error", "-i", "-", *options, "-"]
    return subprocess.run(command, input=video, stdout=subprocess.PIPE, check=True).stdout


def peaks(values: Array, least: float, reach: int) -> Array:
    """Where `values` is at least `least`, and the first of the largest within `reach`."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, constant_values=-1), 2 * reach + 1)
    return np.flatnonzero((windows.argmax(1) == reach) & (values >= least))


def find_ball(picture: Array) -> tuple[Array, Array, bool]:
    """The centre and colour of whatever is bright, and whether that is one disc."""
    y, x = np.nonzero(picture.max(-1) > 140)
    if not len(x):
        return np.zeros(2), np.zeros(3), False
    centre, radius = np.array([x.mean(), y.mean()]), np.sqrt(len(x) / np.pi)
    inside = np.hypot(x - centre[0], y - centre[1]) <= radius
    return centre, picture[y, x].mean(0), bool(20 <= radius <= 36 and inside.mean() >= 0.85)


def find_sounds(samples: Array) -> tuple[Array, Array]:
    """When each sound reaches half its peak, and its pan over the fifth of a second from then."""
    window = SAMPLE_RATE // 200
    levels = np.sqrt(np.square(samples[: len(samples) // window * window].reshape(-1, window, 2)).mean(1))
    loudness = np.linalg.norm(levels, axis=1)
    tops = peaks(loudness, least=0.05, reach=30)
    starts = [np.flatnonzero(loudness[:top] < loudness[top] / 2).max(initial=-1) + 1 for top in tops]
    left, right = np.reshape([np.linalg.norm(levels[start : start + 40], axis=0) for start in starts], (-1, 2)).T
    return np.array(starts) * window / SAMPLE_RATE * FPS, np.arctan2(right, left) / (np.pi / 2)


def read(video: bytes) -> Clip:
    pixels = np.frombuffer(decode(video, "-f", "rawvideo", "-pix_fmt", "rgb24", "-fps_mode", "passthrough"), np.uint8)
    found = [find_ball(picture) for picture in pixels.reshape(-1, HEIGHT, WIDTH, 3)]
    centres, colours, discs = (np.array(column) for column in zip(*found, strict=True))
    colour = min(COLOURS, key=lambda name: float(np.linalg.norm(np.median(colours, 0) / 255 - COLOURS[name])))
    samples = np.frombuffer(decode(video, "-f", "f32le", "-ar", str(SAMPLE_RATE)), np.float32).reshape(-1, 2)
    impacts = peaks(centres[:, 1], least=0.75 * HEIGHT, reach=8)
    return Clip(centres, float(discs.mean()), colour, impacts, *find_sounds(samples))


def generate(client: httpx.Client, **request: Any) -> bytes:
    job = client.post("/v1/videos", json=request | SETTINGS).json()
    while job.get("status") in ("queued", "in_progress"):
        time.sleep(0.2)
        job = client.get(f"/v1/videos/{job['id']}").json()
    if job.get("status") != "completed":
        sys.exit(f"the server made no clip: {job.get('error') or job}")
    return client.get(f"/v1/videos/{job['id']}/content", follow_redirects=True).raise_for_status().content


def main() -> None:
    parser = argparse.ArgumentParser(prog="ops/demo-model/measure", description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--seconds", type=int, nargs="+", default=[5, 10])
    parser.add_argument("--clips", type=int, default=10, help="for each length; the colours take turns")
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()

    passed = True
    with httpx.Client(base_url=arguments.url, timeout=60) as client:
        for seconds in arguments.seconds:
            right = 0
            for index in range(arguments.clips):
                colour, seed = list(COLOURS)[index % len(COLOURS)], arguments.first_seed + index
                try:
                    clip = read(generate(client, prompt=f"a {colour} ball bounces", seconds=str(seconds), seed=seed))
                except httpx.TransportError as error:
                    sys.exit(f"{arguments.url} does not answer ({error}); start `backlot serve`, or pass --url")
                right += clip.shows_ball() and clip.colour == colour and clip.sync_error() <= SYNC_FRAMES
                print(
                    f"{seconds} s, seed {seed}, {colour}: {clip.colour}, round in {clip.round_share:.0%} of frames, "
                    f"longest step {clip.longest_step():.0f} px, {len(clip.impacts)} impacts, "
                    f"sound within {clip.sync_error():.1f} frames and {clip.pan_error():.0%} of the width",
                    flush=True,
                )
            print(f"{seconds} s: {right} of {arguments.clips} clips are right", flush=True)
            passed &= right >= 0.9 * arguments.clips
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
