from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._connection import Connection, path_of
from .fields import RetakeFields, SequenceFields, ShotFields
from .results import Video

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sequences:
    """A sequence is one video of many shots, so `videos` waits for it, downloads it and deletes it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self, shots: Iterable[ShotFields], *, idempotency_key: str | None = None, **shared: Unpack[SequenceFields]
    ) -> Video:
        return Video(self._connection.create("/v1/sequences", {"shots": shots, **shared}, idempotency_key))

    def retake(
        self, sequence: Video | str, *, idempotency_key: str | None = None, **changes: Unpack[RetakeFields]
    ) -> Video:
        """A new sequence with one `shot` changed, counted from 0, or with another soundtrack or other formats."""
        return Video(self._connection.create(f"{path_of('sequences', sequence)}/retake", changes, idempotency_key))
