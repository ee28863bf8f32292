"""What the server answers with. Times are in Unix seconds."""

from __future__ import annotations

from typing import Literal

from ._record import Record

Status = Literal["queued", "in_progress", "completed", "failed"]
Priority = Literal["low", "normal", "high"]
MediaType = Literal["image", "video", "audio"]
Scope = Literal[
    "videos:create",
    "videos:read",
    "videos:list",
    "videos:delete",
    "assets:create",
    "assets:list",
    "assets:delete",
    "live",
]


class Notice(Record):
    """A warning, or why a job failed."""

    code: str
    message: str
    param: str | None


class Shot(Record):
    video_id: str
    status: Status
    progress: int
    reused: bool
    stage: str
    join: Literal["cut", "continue"]
    prompt: str
    original_prompt: str | None
    seconds: float
    num_frames: int
    seed: int
    error: Notice | None


class Format(Record):
    """A further file of a video. Its name is a `variant` to download."""

    name: str
    format: str
    size: str | None
    extension: str
    bytes: int | None
    sha256: str | None
    url: str | None


class Label(Record):
    """What the prompt calls a reference."""

    type: MediaType
    label: str
    audio_label: str | None


class AppliedLora(Record):
    name: str
    scale: float


class Preview(Record):
    step: int
    url: str


class Adapter(Record):
    name: str
    sha256: str
    strength: float


class Provenance(Record):
    weights: str | None
    fingerprint: str
    precision: str | None
    version: str | None
    adapters: list[Adapter]
    speedups: list[str]


class Video(Record):
    """A job, as it was when it was read. A sequence is one too. The model's own parameters are in `raw`."""

    id: str
    status: Status
    stage: str
    progress: int
    error: Notice | None
    warnings: list[Notice]

    model: str
    family: str
    task: str
    prompt: str
    original_prompt: str | None
    size: str
    seconds: float
    num_frames: int
    fps: int
    seed: int
    num_inference_steps: int
    references: list[Label]
    loras: list[AppliedLora]
    formats: list[Format]
    priority: Priority
    metadata: dict[str, str]

    step: int
    total_steps: int
    attempts: int
    queue_position: int | None
    eta_seconds: float | None
    preview: Preview | None
    created_at: int
    completed_at: int | None
    expires_at: int | None
    gpu_seconds: float
    synthetic: bool
    provenance: Provenance | None

    takes: list[str]
    shots: list[Shot]
    rerun_of: str | None
    reruns: list[str]
    retake_of: str | None
    retakes: list[str]
    extended_from_video_id: str | None
    sequence_id: str | None
    batch_id: str | None

    @property
    def url(self) -> str | None:
        """A link to the completed video that needs no key."""
        url: str | None = (self.raw.get("data") or [{}])[0].get("url")
        return url


class Asset(Record):
    id: str
    name: str | None
    type: MediaType
    bytes: int
    sha256: str
    created_at: int
    width: int | None
    height: int | None
    seconds: float | None
    has_audio: bool


class Counts(Record):
    total: int
    completed: int
    failed: int
    cancelled: int
    queued: int
    in_progress: int


class Batch(Record):
    id: str
    status: Literal["in_progress", "completed", "cancelled"]
    counts: Counts
    created_at: int
    completed_at: int | None
    metadata: dict[str, str]
    gpu_seconds: float


class BatchItem(Record):
    index: int
    status: Literal["queued", "in_progress", "completed", "failed", "cancelled"]
    video_id: str | None
    error: Notice | None


class Model(Record):
    id: str
    profile: str


class Lora(Record):
    name: str
    bytes: int
    created: int
    error: str | None


class Token(Record):
    token: str
    expires_at: int
    scopes: list[Scope]
    metadata: dict[str, str]

    def __repr__(self) -> str:
        """Without the secret, since results end up in logs."""
        return f"Token(expires_at={self.expires_at}, scopes={self.scopes})"


class Amounts(Record):
    gpu_seconds: float
    videos_completed: int
    videos_failed: int
    video_seconds: float


class UsageRow(Amounts):
    period: str
    key: str | None
    model: str | None
    overflow: bool

    @property
    def metadata(self) -> dict[str, str | None]:
        """The key that the report is grouped by, if any, with this row's value."""
        return {
            name.removeprefix("metadata."): value for name, value in self.raw.items() if name.startswith("metadata.")
        }


class Budget(Record):
    monthly_gpu_seconds: float
    used_gpu_seconds: float
    remaining_gpu_seconds: float
    resets_at: int
    postponed_jobs: int


class UsageReport(Record):
    start: int
    end: int
    total: Amounts
    budget: Budget | None
    data: list[UsageRow]
    recorded_since: int | None
