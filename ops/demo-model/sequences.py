"""Training examples for the transformer: a few hundred rows, sampled from the thousands that H3 packs for a clip."""

import math
from dataclasses import dataclass, replace

import latents
import torch
from latents import AUDIO_RATE, CELL
from text import ENCODER_DRIFT, TEXT_WIDTH, Vocabulary
from torch import Tensor
from world import COLOURS, FPS, HEIGHT, WIDTH, Balls, constant

VIDEO_SHIFT, AUDIO_SHIFT = 12.0, 3.0
KEYFRAME_TIMESTEP = 0.999
VIDEO_TAG, TEXT_TAG, AUDIO_TAG = range(3)

PATCH = 2 * CELL  # A row is 2x2 cells.
COLUMNS, LINES = WIDTH // PATCH, HEIGHT // PATCH
FRAME_ROWS = COLUMNS * LINES
LABEL_TOKENS, IMAGE_TOKENS = 6, FRAME_ROWS + 2  # What a keyframe puts before the prompt.
ABSENT = -1e4  # The log count of a row that is only there to fill the batch.


@dataclass(frozen=True)
class Rows:
    """Rows of one kind. Every tensor starts with [clips, rows], and `timestep` is [clips]."""

    values: Tensor
    positions: Tensor  # As t, y and x.
    log_counts: Tensor  # How many rows of the whole sequence each stands for.
    timestep: Tensor
    tag: int
    velocity: Tensor | None = None  # What the transformer should answer.
    hints: Tensor | None = None  # Where the row is, the ball's state, and how far the ball is.


@dataclass(frozen=True)
class Sequence:
    prompt: Rows
    image: Rows
    keyframe: Rows
    audio: Rows
    video: Rows
    asked: Tensor  # [clips, 3]: the colour that the prompt names, or zeros.

    def kinds(self) -> list[Rows]:
        return [self.prompt, self.image, self.keyframe, self.audio, self.video]


def chance(count: int, probability: float) -> Tensor:
    return torch.rand(count) < probability


def spread(totals: Tensor, count: int) -> Tensor:
    """[clips, count] indices below each total, one from each of `count` equal stretches."""
    return ((torch.arange(count) + torch.rand(len(totals), count)) / count * totals[:, None]).long()


def log_share(totals: Tensor, count: int) -> Tensor:
    return (totals / count).log().clamp(min=ABSENT)[:, None].expand(-1, count)


def in_text(index: Tensor) -> Tensor:
    return torch.stack([index, 0 * index, 0 * index], -1).float()


def on_canvas(time: Tensor, row: Tensor) -> Tensor:
    side = math.sqrt(WIDTH * HEIGHT)
    y, x = row // COLUMNS * PATCH - HEIGHT / 2, row % COLUMNS * PATCH - WIDTH / 2
    return torch.stack([time, 16 + 32 * y / side, 16 + 32 * x / side], -1)


def middle(row: Tensor) -> Tensor:
    return (torch.stack([row % COLUMNS, row // COLUMNS], -1) + 0.5) * PATCH


def cells(row: Tensor) -> Tensor:
    """[clips, 4 * rows, 2]: the centres of each row's cells."""
    corners = constant((-1, -1), (1, -1), (-1, 1), (1, 1)) * CELL / 2
    return (middle(row)[:, :, None] + corners).flatten(1, 2)


def as_rows(per_cell: Tensor) -> Tensor:
    return torch.unflatten(per_cell, 1, (-1, 4)).transpose(2, 3).flatten(2)


def hints(balls: Balls, seconds: Tensor, row: Tensor) -> Tensor:
    place = (middle(row) - constant(WIDTH, HEIGHT) / 2) / 64
    return torch.cat([place, latents.state(balls, seconds), (balls.centre(seconds) - middle(row)) / 96], -1)


def noised(clean: Tensor, timestep: Tensor) -> tuple[Tensor, Tensor]:
    """The rows at that timestep, and their velocity."""
    noise = torch.randn_like(clean)
    return noise + timestep[:, None, None] * (clean - noise), clean - noise


def prompt_rows(vocabulary: Vocabulary, colour: Tensor, named: Tensor, length: Tensor, timestep: Tensor) -> Rows:
    """The colour's token if it is named, among any others. The refiner is blind to order, so these need no grammar."""
    clips, count = len(colour), 15
    common, others = (ids[torch.randint(len(ids), (clips, count))] for ids in (vocabulary.common, vocabulary.others))
    filler = torch.where(torch.rand(clips, count) < torch.rand(clips, 1), common, others)
    name = vocabulary.colours[colour, torch.randint(vocabulary.colours.shape[1], (clips,))]
    values = vocabulary.embeddings[torch.cat([name[:, None], filler], 1)]

    rest = length - named.long()
    fill = torch.where(torch.arange(count) < rest[:, None], log_share(rest, count).clamp(min=0), ABSENT)
    log_counts = torch.cat([log_share(named, 1), fill], 1)
    index = (torch.rand(clips, count + 1) * length[:, None]).long()
    return Rows(values + ENCODER_DRIFT * torch.randn_like(values), in_text(index), log_counts, timestep, TEXT_TAG)


def image_rows(present: Tensor, timestep: Tensor) -> Rows:
    count, totals = 8, present * IMAGE_TOKENS
    values = ENCODER_DRIFT * torch.randn(len(present), count, TEXT_WIDTH)
    return Rows(values, in_text(LABEL_TOKENS + spread(totals, count)), log_share(totals, count), timestep, VIDEO_TAG)


def keyframe_rows(balls: Balls, present: Tensor, frame: Tensor, start: Tensor) -> Rows:
    """All the rows near the ball, and a few for the empty rest."""
    clips, near, far = len(present), 12, 4
    seconds = (frame / FPS)[:, None]
    by_distance = (middle(torch.arange(FRAME_ROWS)) - balls.centre(seconds)).norm(dim=-1).argsort()
    row = torch.cat([by_distance[:, :near], by_distance.gather(1, torch.randint(near, FRAME_ROWS, (clips, far)))], 1)
    seconds = seconds.expand_as(row)

    # An encoder errs, most of all about the speed.
    values = latents.keyframe(balls, seconds.repeat_interleave(4, 1), cells(row), 0.25 * torch.randn(clips, 1, 2))
    values = as_rows(values * (1 + 0.1 * torch.randn(clips, 1, 1)) + 0.05 * torch.randn_like(values))
    log_counts = torch.cat([log_share(present * near, near), log_share(present * (FRAME_ROWS - near), far)], 1)
    positions = on_canvas(start[:, None] + AUDIO_RATE * seconds, row)
    timestep = torch.full((clips,), KEYFRAME_TIMESTEP)
    return Rows(values, positions, log_counts, timestep, VIDEO_TAG, hints=hints(balls, seconds, row))


def audio_rows(balls: Balls, frames: Tensor, start: Tensor, timestep: Tensor, count: int) -> Rows:
    total = (frames * AUDIO_RATE / FPS).round()
    latent = torch.cat([spread(total, count // 2), spread(total, count // 2)], 1)
    right = (torch.arange(count) >= count // 2).expand_as(latent)
    values, velocity = noised(latents.audio(balls, latent, right), timestep)
    edge = right * (COLUMNS - 1)
    positions = on_canvas(start[:, None] + latent, edge) * constant(1, 0, 1)
    known = hints(balls, latent / AUDIO_RATE, edge)
    return Rows(values, positions, log_share(2 * total, count), timestep, AUDIO_TAG, velocity, known)


def video_rows(balls: Balls, frames: Tensor, start: Tensor, timestep: Tensor, count: int) -> Rows:
    latent_frames = frames // 17 * 5 + 2
    seconds = latents.first_frame(spread(latent_frames, count)) / FPS
    # Any stride that shares no factor with FRAME_ROWS visits the whole canvas, and this one does so evenly.
    row = (torch.randint(FRAME_ROWS, (len(frames), 1)) + 47 * torch.arange(count)) % FRAME_ROWS
    values, velocity = noised(as_rows(latents.video(balls, seconds.repeat_interleave(4, 1), cells(row))), timestep)
    positions = on_canvas(start[:, None] + AUDIO_RATE * seconds, row)
    log_counts = log_share(latent_frames * FRAME_ROWS, count)
    return Rows(values, positions, log_counts, timestep, VIDEO_TAG, velocity, hints(balls, seconds, row))


def sample(vocabulary: Vocabulary, clips: int, density: int, emphasis: float = 0) -> Sequence:
    """`density` multiplies the number of audio and video rows. `emphasis` is added to the prompt's log counts."""
    balls = Balls.random(clips)
    frames = 5 + 17 * torch.where(chance(clips, 0.4), 7, torch.randint(7, 21, (clips,)))
    level = 1 - 0.99 * (torch.randperm(clips) + torch.rand(clips)) / clips
    video_time, audio_time = ((1 - level) / (1 + (shift - 1) * level) for shift in (VIDEO_SHIFT, AUDIO_SHIFT))

    named, keyed = chance(clips, 0.7), chance(clips, 0.45)
    words = (400 ** torch.rand(clips).square()).long() + torch.randint(4, (clips,)) + keyed * LABEL_TOKENS
    prompt = prompt_rows(vocabulary, balls.colour, named, words, video_time)
    start = words + keyed * IMAGE_TOKENS
    after_image = in_text((prompt.positions[..., 0] >= LABEL_TOKENS) * keyed[:, None] * IMAGE_TOKENS)

    # A colour in the prompt overrules the keyframe's, so that a live session can be steered.
    shown = replace(balls, colour=torch.where(named, torch.randint(len(COLOURS), (clips,)), balls.colour))
    return Sequence(
        prompt=replace(prompt, positions=prompt.positions + after_image, log_counts=prompt.log_counts + emphasis),
        image=image_rows(keyed, video_time),
        keyframe=keyframe_rows(shown, keyed, chance(clips, 0.15) * (frames - 1), start),
        audio=audio_rows(balls, frames, start, audio_time, 40 * density),
        video=video_rows(balls, frames, start, video_time, 112 * density),
        asked=named[:, None] * (2 * balls.rgb() - 1),
    )
