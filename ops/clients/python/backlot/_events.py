"""Following a job's server-sent events."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from ._connection import Connection, Json
from ._retries import Retries, Setback
from .errors import Unreachable


def follow(connection: Connection, path: str) -> Iterator[Json]:
    """The job at each change, through any number of connections, until it ends."""
    retries = Retries(connection.retry_seconds)
    last = None
    while True:
        with retries, connection.try_once("GET", path) as reply:
            for data in _data_in(reply.iter_bytes()):
                if data == b"[DONE]":
                    return
                job = json.loads(data)
                if "id" not in job:
                    break  # An error. If it lasts, the next connection is refused with it.
                retries.begin_anew()
                if job != last:
                    yield job
                last = job
            raise Setback(Unreachable(f"{connection.url} ended the stream of events early."), may_have_acted=False)


def _data_in(pieces: Iterable[bytes]) -> Iterator[bytes]:
    # httpx's iter_lines() would also split a prompt at U+2028.
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from (line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:"))
