"""The fields of requests, for type checkers and editors. Any other field is sent as it is, for the server to judge."""

from __future__ import annotations

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, Literal, TypedDict

from .results import Asset, MediaType, Priority, Video

File = os.PathLike[str] | bytes | IO[bytes]
Media = File | Asset | Video | str
"""A str is a URL, `asset://NAME` or an id. It is never read as a path, so your users' text cannot name your files."""
Time = datetime.date | float | str
"""A date or a datetime, Unix seconds, or text that the server reads. A datetime without a zone is local."""


class Reference(TypedDict, total=False):
    url: Media
    type: MediaType
    start_time_seconds: float


class LoraChoice(TypedDict, total=False):
    name: str
    scale: float


class Settings(TypedDict, total=False):
    """What any clip may have, beside its prompt."""

    model: str
    enhance_prompt: bool
    seconds: float
    num_frames: int
    fps: int
    size: str
    width: int
    height: int
    aspect_ratio: str
    resolution: str
    short_edge: int
    seed: int
    num_inference_steps: int
    first_frame: Media
    last_frame: Media
    fit: Literal["cover", "contain", "stretch"]
    references: Sequence[Media | Reference]
    loras: Sequence[LoraChoice]
    formats: Sequence[str]
    priority: Priority
    metadata: Mapping[str, str]
    webhook_url: str
    # The parameters of some models.
    negative_prompt: str
    guidance_scale: float
    refine_steps: int
    flow_shift: float
    sampler: str
    step_skipping: bool
    reference_resize_mode: str
    extra_body: Mapping[str, Any]
    """Any other fields."""


class VideoFields(Settings, total=False):
    n: int
    pause_after_step: int


class RerunFields(VideoFields, total=False):
    prompt: str


class ClipFields(Settings, total=False):
    prompt: str


class ShotFields(ClipFields, total=False):
    join: Literal["cut", "continue"]
    video: Video | str


# In this form because `from` is a keyword.
Sound = TypedDict(
    "Sound",
    {
        "asset": Asset | str,
        "url": Media,
        "at": float,
        "from": float,
        "seconds": float,
        "gain": float,
        "gain_db": float,
        "fade_in": float,
        "fade_out": float,
        "mode": Literal["mix", "replace"],
    },
    total=False,
)


class SoundFields(TypedDict, total=False):
    soundtrack: Sequence[Sound]
    model_gain: float


class SequenceFields(ClipFields, SoundFields, total=False):
    reuse: Video | str


class RetakenShot(ShotFields, total=False):
    shot: int


class RetakeFields(RetakenShot, SoundFields, total=False):
    shots: Sequence[RetakenShot]
    """In place of `shot`, all of the new sequence's. Each has the number of an old one, or is new."""
