"""What can go wrong, sorted by what the caller does next."""

from __future__ import annotations

from typing import Any

from .results import Video


class BacklotError(Exception):
    """The base of them all. An attribute is None where it does not apply."""

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        status: int | None = None,
        request_id: str | None = None,
        body: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        """Stable, so branch on this and not on the message."""
        self.param = param
        """The field that is at fault."""
        self.status = status
        self.request_id = request_id
        """What the server's log calls the request."""
        self.body = body or {}
        """The server's whole reply. For a refused batch, its "errors" list the bad requests."""


class Refused(BacklotError):
    """A 4xx: the server turned the request down."""


class AccessDenied(Refused):
    """The key is missing or wrong, or may not do this."""


class NotFound(Refused):
    """It does not exist, not yet, or no longer."""


class RateLimited(Refused):
    """A limit that outlasted the retries."""


class ServerError(BacklotError):
    """A 5xx, or a reply that is not backlot's."""


class Unreachable(BacklotError):
    """No whole reply came, for as long as the client retried."""


class OutcomeUnknown(BacklotError):
    """The client gave up on a call that may have made something. Repeat the call with this `idempotency_key`."""

    idempotency_key: str


class VideoFailed(BacklotError):
    """The job failed, or was cancelled."""

    video: Video


class WaitTimeout(BacklotError, TimeoutError):
    """The work has not ended in time. It goes on."""


class DamagedDownload(BacklotError):
    """The file's SHA-256 is not the one that the server states. Nothing was saved."""


class InvalidWebhook(BacklotError):
    """The delivery is not signed with this secret, or was not signed within five minutes of now."""
