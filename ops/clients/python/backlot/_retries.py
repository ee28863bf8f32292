"""When a request is sent again."""

from __future__ import annotations

import email.utils
import logging
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import BacklotError, OutcomeUnknown

_log = logging.getLogger("backlot")
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 4.0


@dataclass(eq=False)
class Setback(Exception):
    """A try that failed for a reason that may pass."""

    error: BacklotError
    may_have_acted: bool
    retry_after: float = 0


class Retries:
    """Goes around each try of one call. After a Setback it pauses and lets the loop go on, or else gives up."""

    def __init__(self, seconds: float, idempotency_key: str | None = None) -> None:
        self._seconds = seconds
        self._key = idempotency_key
        self.may_have_acted = False
        self.begin_anew()

    def begin_anew(self) -> None:
        """After progress, the next setback gets the whole time again."""
        self._give_up_at: float | None = None
        self._pause = _FIRST_PAUSE

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, setback: BaseException | None, traceback: object) -> bool:
        if not isinstance(setback, Setback):
            return False
        self.may_have_acted |= setback.may_have_acted
        now = time.monotonic()
        is_first = self._give_up_at is None
        self._give_up_at = self._give_up_at or now + self._seconds
        if now + setback.retry_after >= self._give_up_at:
            raise self._last_word(setback.error) from setback.__cause__
        if is_first:
            level = logging.INFO if setback.error.code == "rate_limited" else logging.WARNING
            _log.log(level, "%s. Trying again for up to %.0f s.", setback.error.message.rstrip("."), self._seconds)
        time.sleep(max(setback.retry_after, min(self._pause * random.uniform(0.5, 1), self._give_up_at - now)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return True

    def _last_word(self, error: BacklotError) -> BacklotError:
        if not (self._key and self.may_have_acted):
            return error
        unknown = OutcomeUnknown(
            f"{error.message.rstrip('.')}. The request may have been accepted. To go on without making it twice, "
            f"repeat the call with idempotency_key={self._key!r}.",
            code="outcome_unknown",
            status=error.status,
            request_id=error.request_id,
            body=error.body,
        )
        unknown.idempotency_key = self._key
        return unknown


def may_pass(error: BacklotError, headers: Mapping[str, str]) -> bool:
    # The server warns off a repeat of this because it would make a second job. With our idempotency key it cannot.
    if error.code == "outcome_unknown":
        return True
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return error.status in (408, 429) or (error.status or 0) > 500


def retry_after(headers: Mapping[str, str]) -> float:
    """The header is a number of seconds, or a date."""
    text = headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else 0
