"""Requests to one server."""

from __future__ import annotations

import contextlib
import datetime
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

import httpx

from ._bodies import json_body
from ._retries import Retries, Setback, may_pass, retry_after
from .errors import AccessDenied, BacklotError, NotFound, RateLimited, Refused, ServerError, Unreachable, WaitTimeout
from .fields import Time
from .results import Asset, Batch, Video

Json = dict[str, Any]
Query = Mapping[str, str | int | None]

_CONNECT_SECONDS = 10
_SILENT_SECONDS = 60
_CHECKING_SECONDS = 900  # The server fetches and checks every input before it answers.
_REFUSALS = {401: AccessDenied, 403: AccessDenied, 404: NotFound, 410: NotFound, 429: RateLimited}


def path_of(collection: str, item: Video | Asset | Batch | str) -> str:
    name = item if isinstance(item, str) else item.id
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is no id or name")
    return f"/v1/{collection}/{quote(name, safe='')}"


def time_in_query(moment: Time | None) -> str | int | None:
    if isinstance(moment, datetime.datetime):
        return int(moment.timestamp())
    if isinstance(moment, datetime.date):
        return moment.isoformat()
    return int(moment) if isinstance(moment, float) else moment


class Connection:
    def __init__(
        self, url: str, api_key: str, retry_seconds: float, timeout: float | None, http: httpx.Client | None
    ) -> None:
        self._root = _root_of(url)
        self.url = str(httpx.URL(self._root).copy_with(userinfo=b""))
        self.retry_seconds = retry_seconds
        self._timeout = timeout
        self._headers = {"User-Agent": "backlot-python"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {_header_text(api_key, 'api_key')}"
        # A proxy named in the environment cannot reach this machine's loopback.
        host = httpx.URL(self._root).host
        is_local = host in ("localhost", "::1") or host.startswith("127.")
        self.http = http or httpx.Client(trust_env=not is_local)

    @contextlib.contextmanager
    def try_once(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        patience: float = _SILENT_SECONDS,
    ) -> Iterator[httpx.Response]:
        """A success, with its body still to be read. Raises a Setback for what may pass, so use it within Retries."""
        patience = self._timeout or patience
        try:
            with self.http.stream(
                method,
                self._root + path,
                params={name: value for name, value in (query or {}).items() if value is not None},
                headers={**self._headers, **(headers or {})},
                content=body,
                timeout=httpx.Timeout(patience, connect=min(patience, _CONNECT_SECONDS)),
            ) as reply:
                if not reply.is_success:
                    reply.read()
                    raise self._trouble_in(reply)
                yield reply
        except httpx.RequestError as cause:
            error = Unreachable(f"No answer from {self.url}: {str(cause).rstrip('.') or type(cause).__name__}.")
            was_sent = not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)
            raise Setback(error, may_have_acted=was_sent) from cause

    def call(self, method: str, path: str, query: Query | None = None, fields: Json | None = None) -> Json:
        """For a request that does no harm if it is repeated."""
        retries = Retries(self.retry_seconds)
        if fields is None:
            return self._send(retries, method, path, query)
        headers = {"Content-Type": "application/json"}
        return self._send(retries, method, path, query, headers, json_body(fields), _CHECKING_SECONDS)

    def create(
        self, path: str, content: Mapping[str, object] | bytes, idempotency_key: str | None, query: Query | None = None
    ) -> Json:
        """For a request that makes something. `content` is its fields, or a file."""
        key = uuid.uuid4().hex if idempotency_key is None else _header_text(idempotency_key, "idempotency_key")
        is_file = isinstance(content, bytes)
        headers = {
            "Content-Type": "application/octet-stream" if is_file else "application/json",
            "Idempotency-Key": key,
            "Prefer": "respond-async",  # A key may have been told to wait for the video.
        }
        body = content if isinstance(content, bytes) else json_body(content)
        return self._send(Retries(self.retry_seconds, key), "POST", path, query, headers, body, _CHECKING_SECONDS)

    def delete(self, path: str) -> None:
        retries = Retries(self.retry_seconds)
        try:
            self._send(retries, "DELETE", path)
        except NotFound as error:
            if not (retries.may_have_acted and error.code):
                raise

    def items(self, path: str, query: Query, cursor: str = "id") -> Iterator[Json]:
        """Those of every page."""
        page = self.call("GET", path, {"limit": 100, **query})
        while page.get("has_more"):
            *others, last = page["data"]
            yield from others
            # Asked for first, since the caller may delete the item that marks our place.
            page = self.call("GET", path, {"limit": 100, **query, "after": last[cursor]})
            yield last
        yield from page["data"]

    def poll(self, path: str, timeout: float | None, has_ended: Callable[[Json], bool]) -> Json:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pause = 0.1
        while True:
            left = deadline - time.monotonic()
            retries = Retries(min(self.retry_seconds, left))
            found = self._send(retries, "GET", path, patience=min(_SILENT_SECONDS, max(left, _CONNECT_SECONDS)))
            if has_ended(found):
                return found
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeout(f"{found['id']} is still {found['status']} after {timeout} s. It goes on.")
            time.sleep(min(pause, left))
            pause = min(1.5 * pause, 1)

    def _send(
        self,
        retries: Retries,
        method: str,
        path: str,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        patience: float = _SILENT_SECONDS,
    ) -> Json:
        while True:
            with retries, self.try_once(method, path, query, headers, body, patience) as reply:
                reply.read()
                if (found := _object_in(reply)) is None:
                    raise ServerError(f"{self.url} did not answer with JSON. Is it a backlot server?")
                return found

    def _trouble_in(self, reply: httpx.Response) -> BacklotError | Setback:
        status, headers, body = reply.status_code, reply.headers, _object_in(reply) or {}
        details = body["error"] if isinstance(body.get("error"), dict) else {}
        kind = _REFUSALS.get(status, Refused) if status // 100 == 4 else ServerError
        error = kind(
            details.get("message") or f"{self.url} answered with HTTP status {status}.",
            code=details.get("code"),
            param=details.get("param"),
            status=status,
            request_id=headers.get("x-request-id"),
            body=body,
        )
        return Setback(error, status >= 500, retry_after(headers)) if may_pass(error, headers) else error


def _object_in(reply: httpx.Response) -> Json | None:
    try:
        found = reply.json()
    except ValueError:
        return None
    return found if isinstance(found, dict) else None


def _root_of(url: str) -> str:
    """It is taken as people paste it, as the command does."""
    root = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1/videos").removesuffix("/v1")
    with contextlib.suppress(httpx.InvalidURL):
        if httpx.URL(root).scheme in ("http", "https") and httpx.URL(root).host:
            return root
    raise ValueError("url is not a server's URL; it should be like http://127.0.0.1:8000")


def _header_text(text: str, name: str) -> str:
    if not (text.strip() and text.strip().isascii() and text.strip().isprintable()):
        raise ValueError(f"{name} must be printable ASCII, and not empty")
    return text.strip()
