from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ._connection import Connection, Json, path_of, time_in_query
from ._downloads import download
from ._events import follow
from .errors import VideoFailed
from .fields import RerunFields, Time, VideoFields
from .results import Status, Video

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Videos:
    """Wherever a video is asked for, its id will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, prompt: str, *, idempotency_key: str | None = None, **fields: Unpack[VideoFields]) -> Video:
        """Queues a job, and returns at once. With `n`, it is the first take, and its `takes` has them all."""
        return Video(self._connection.create("/v1/videos", {"prompt": prompt, **fields}, idempotency_key))

    def extend(
        self, video: Video | str, prompt: str, *, idempotency_key: str | None = None, **fields: Unpack[VideoFields]
    ) -> Video:
        """A new video: this finished one, and then a clip of `seconds` that starts from its last frame."""
        request = {"video": video, "prompt": prompt, **fields}
        return Video(self._connection.create("/v1/videos/extensions", request, idempotency_key))

    def rerun(self, video: Video | str, *, idempotency_key: str | None = None, **changes: Unpack[RerunFields]) -> Video:
        """A new job like this one, except for the changes."""
        return Video(self._connection.create(f"{path_of('videos', video)}/rerun", changes, idempotency_key))

    def get(self, video: Video | str) -> Video:
        return Video(self._connection.call("GET", path_of("videos", video)))

    def list(
        self,
        *,
        status: Status | None = None,
        model: str | None = None,
        q: str | None = None,
        metadata: Mapping[str, str] | None = None,
        created_after: Time | None = None,
        created_before: Time | None = None,
        order: Literal["desc", "asc"] = "desc",
    ) -> Iterator[Video]:
        """All that pass every filter, newest first. Pages are fetched as they are needed. `q` is words to find."""
        query = {
            "status": status,
            "model": model,
            "q": q,
            "created_after": time_in_query(created_after),
            "created_before": time_in_query(created_before),
            "order": order,
        }
        for key, value in (metadata or {}).items():
            if value in ("", None):  # The server would drop the filter, and list everyone's videos.
                raise ValueError(f"metadata[{key!r}] is empty; give the value to find, or leave the key out")
            query[f"metadata[{key}]"] = value
        return map(Video, self._connection.items("/v1/videos", query))

    def wait(
        self, video: Video | str, *, timeout: float | None = None, on_progress: Callable[[Video], object] | None = None
    ) -> Video:
        """The video once it has completed or paused. Raises VideoFailed, or WaitTimeout after `timeout` seconds."""

        def has_stopped(job: Json) -> bool:
            if on_progress:
                on_progress(Video(job))
            return job["status"] not in ("queued", "in_progress") or job["stage"] == "paused"

        video = Video(self._connection.poll(path_of("videos", video), timeout, has_stopped))
        if not video.error:
            return video
        failure = VideoFailed(f"{video.id} failed: {video.error.message}", code=video.error.code)
        failure.video = video
        raise failure

    def events(self, video: Video | str) -> Iterator[Video]:
        """The video at each change, until it has completed or failed. Only the last has the prompts."""
        return map(Video, follow(self._connection, f"{path_of('videos', video)}/events"))

    def download(self, video: Video | str, path: str | os.PathLike[str], *, variant: str = "video") -> Path:
        """Saves the MP4, or a variant such as thumbnail, audio, preview or the name of a format."""
        return download(self._connection, f"{path_of('videos', video)}/content", {"variant": variant}, path)

    def continue_(self, video: Video | str) -> Video:
        """Lets a take go past its `pause_after_step`."""
        return Video(self._connection.call("POST", f"{path_of('videos', video)}/continue"))

    def cancel(self, video: Video | str) -> Video:
        """Stops the job and keeps its record. One that has ended stays as it is."""
        return Video(self._connection.call("POST", f"{path_of('videos', video)}/cancel"))

    def delete(self, video: Video | str) -> None:
        """Stops the job, and removes it with its files."""
        self._connection.delete(path_of("videos", video))
