from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from ._connection import Connection, Json, path_of
from .fields import ClipFields
from .results import Batch, BatchItem

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Batches:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self, requests: Iterable[ClipFields], *, idempotency_key: str | None = None, **shared: Unpack[ClipFields]
    ) -> Batch:
        """All of the requests are accepted, or none."""
        return Batch(self._connection.create("/v1/batches", {"requests": requests, **shared}, idempotency_key))

    def check(self, requests: Iterable[ClipFields], **shared: Unpack[ClipFields]) -> None:
        """Raises what `create` would for a bad request, and makes nothing."""
        self._connection.call("POST", "/v1/batches", {"dry_run": "true"}, {"requests": requests, **shared})

    def get(self, batch: Batch | str) -> Batch:
        return Batch(self._connection.call("GET", path_of("batches", batch)))

    def list(self, *, order: Literal["desc", "asc"] = "desc") -> Iterator[Batch]:
        return map(Batch, self._connection.items("/v1/batches", {"order": order}))

    def items(self, batch: Batch | str) -> Iterator[BatchItem]:
        """What has come of each request, in their order."""
        path = f"{path_of('batches', batch)}/items"
        return map(BatchItem, self._connection.items(path, {"limit": 1000}, cursor="index"))

    def wait(
        self, batch: Batch | str, *, timeout: float | None = None, on_progress: Callable[[Batch], object] | None = None
    ) -> Batch:
        """The batch once it has ended, whatever came of its requests. Raises WaitTimeout after `timeout` seconds."""

        def has_ended(found: Json) -> bool:
            if on_progress:
                on_progress(Batch(found))
            return bool(found["status"] != "in_progress")

        return Batch(self._connection.poll(path_of("batches", batch), timeout, has_ended))

    def retry(self, batch: Batch | str, *, idempotency_key: str | None = None) -> Batch:
        """Runs an ended batch's failed and cancelled requests again."""
        return Batch(self._connection.create(f"{path_of('batches', batch)}/retry", {}, idempotency_key))

    def cancel(self, batch: Batch | str) -> Batch:
        return Batch(self._connection.call("POST", f"{path_of('batches', batch)}/cancel"))

    def delete(self, batch: Batch | str) -> None:
        """Cancels and removes it. Its videos stay."""
        self._connection.delete(path_of("batches", batch))
