"""How far one result lies from another, and whether that is too far."""

import math
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np

from verify.case import Array

Verdict = Literal["pass", "FAIL", "inconclusive"]

FLOAT32_LIMIT = 1e-4  # Some hundreds of its roundings, and a fortieth of one in bf16.
LOOSEST_LIMIT = 0.5  # Unrelated results lie about 1.4 apart, so a limit above this proves little.
ROWS_IN_A_PART = 32  # Half of a tile of attention.
PIXELS_IN_A_PART = 4096


@dataclass(frozen=True)
class Distance:
    """Root mean squares of the difference, as shares of the wanted result's."""

    whole: float
    worst_part: float  # A fault in one tile of thousands would be lost in the whole.

    @property
    def decibels(self) -> float:
        """The PSNR, if it is of pictures."""
        return -20 * math.log10(self.whole) if self.whole != 0 else math.inf


UNRELATED = Distance(math.inf, math.inf)


def distance(got: Array, want: Array, part: int | None = None, scale: float | None = None) -> Distance:
    """A part is so many values in a row; by default, so many rows."""
    if got.shape != want.shape:
        return UNRELATED
    part = min(part or ROWS_IN_A_PART * want[0].size, want.size)
    got, want = got.ravel(), want.ravel()
    # The last part overlaps the one before, so that it is as long as the others.
    starts = [*range(0, want.size - part, part), want.size - part]
    errors, total, power = [], 0.0, 0.0
    for start, end in zip(starts, [*starts[1:], want.size], strict=True):
        wanted = want[start : start + part].astype(np.float64)
        squares = np.square(got[start : start + part] - wanted)
        errors.append(squares.mean())
        total += squares[: end - start].sum()
        power += np.square(wanted[: end - start]).sum()
    scale = scale or math.sqrt(power / want.size) or 1
    return Distance(math.sqrt(total / want.size) / scale, math.sqrt(np.max(errors)) / scale)


def picture_distance(got: Array, want: Array) -> Distance:
    """Of YUV frames, as shares of 255."""
    return distance(got, want, PIXELS_IN_A_PART, 255)


def token_distance(got: Array, want: Array) -> Distance:
    """The mean of each token's own distance, and what a tenth of them exceed.

    A few of a language model's tokens are hundreds of times as large as the rest, and rounding can decide which. They
    would drown the others in a plain distance.
    """
    if got.shape != want.shape:
        return UNRELATED
    difference, ours, theirs = (np.linalg.norm(x.astype(np.float64), axis=-1) for x in (got - want, got, want))
    each = difference / np.maximum(np.maximum(ours, theirs), 1e-30)
    return Distance(float(each.mean()), float(np.quantile(each, 0.9)))


@dataclass(frozen=True)
class Check:
    stage: str
    found: Distance  # The engine's, from diffusers in float32.
    limit: Distance
    yardstick: Distance | None = None  # diffusers' own in the engine's precision, if that is not float32.

    @staticmethod
    def exact(stage: str, found: Distance, limit: float = FLOAT32_LIMIT) -> "Check":
        """For a stage that is in float32 on both sides."""
        return Check(stage, found, Distance(limit, 10 * limit))

    @staticmethod
    def beside(stage: str, found: Distance, yardstick: Distance, margins: Distance, *alike: Distance) -> "Check":
        """For a stage that rounds. It may lie so many times as far from float32 as diffusers does by rounding too, in
        this run or in any of those that are `alike`."""
        largest = np.max([astuple(each) for each in (yardstick, *alike)], axis=0)
        limit = Distance(*np.maximum(largest * astuple(margins), (FLOAT32_LIMIT, 10 * FLOAT32_LIMIT)).tolist())
        return Check(stage, found, limit, yardstick)

    @property
    def verdict(self) -> Verdict:
        if not math.isfinite(self.limit.whole):  # diffusers overflowed.
            return "inconclusive"
        if not (self.found.whole <= self.limit.whole and self.found.worst_part <= self.limit.worst_part):
            return "FAIL"
        return "pass" if self.limit.whole <= LOOSEST_LIMIT else "inconclusive"
