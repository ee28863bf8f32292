"""Verifying what the server posts when work ends."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

import standardwebhooks

from ._record import Record
from .errors import InvalidWebhook
from .results import Batch, Video


class Headers(Protocol):
    """A dict, or the headers of any web framework's request."""

    def items(self) -> Iterable[tuple[str, str]]: ...


class WebhookEvent(Record):
    id: str
    """The same in every delivery of the event, so drop those that you have seen."""
    type: str
    """video.completed, video.failed, batch.completed or batch.cancelled."""
    created_at: int

    @property
    def video(self) -> Video | None:
        return Video(self.raw["data"]) if self.type.startswith("video.") else None

    @property
    def batch(self) -> Batch | None:
        return Batch(self.raw["data"]) if self.type.startswith("batch.") else None


def verify_webhook(body: bytes | str, headers: Headers, *, secret: str) -> WebhookEvent:
    """`body` is the request's, exactly as it came. Raises InvalidWebhook unless `secret` has just signed it."""
    if not secret.startswith("whsec_"):
        raise ValueError("a webhook's secret starts with whsec_; it is not the API key")
    verifier = standardwebhooks.Webhook(secret)
    try:
        return WebhookEvent(verifier.verify(body, dict(headers.items())))
    except (standardwebhooks.WebhookVerificationError, ValueError) as cause:
        raise InvalidWebhook(f"This delivery cannot be trusted: {cause}.") from cause
