"""Saving a file from the server."""

from __future__ import annotations

import hashlib
import os
import re
import uuid
from pathlib import Path
from typing import BinaryIO

from ._connection import Connection, Query
from ._retries import Retries
from .errors import DamagedDownload


def download(
    connection: Connection, path: str, query: Query, destination: str | os.PathLike[str], sha256: str | None = None
) -> Path:
    """Writes beside the destination and renames, so that it is never a partial or a damaged file."""
    target = Path(destination).resolve()  # A link is followed, not replaced.
    if target.exists() and not target.is_file():
        raise ValueError(f"{destination} is not a regular file; give the name of a file to write")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to save {target.name} in")
    draft = target.with_name(f".backlot-{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            _receive(connection, path, query, file, sha256)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return Path(destination)


def _receive(connection: Connection, path: str, query: Query, file: BinaryIO, sha256: str | None) -> None:
    retries = Retries(connection.retry_seconds)
    digest = hashlib.sha256()
    tag: str | None = None
    furthest = 0
    while digest.hexdigest() != (sha256 or tag):
        headers = {"Accept-Encoding": "identity"}
        if tag and file.tell():
            headers |= {"Range": f"bytes={file.tell()}-", "If-Range": f'"{tag}"'}
        with retries, connection.try_once("GET", path, query, headers) as reply:
            if reply.status_code != 206:
                file.truncate(file.seek(0))
                digest = hashlib.sha256()
                found = re.fullmatch(r'(?:W/)?"([0-9a-f]{64})"', reply.headers.get("etag", ""))
                tag = found[1] if found else None
            for piece in reply.iter_bytes():
                file.write(piece)
                digest.update(piece)
                if file.tell() > furthest:
                    furthest = file.tell()
                    retries.begin_anew()
            if (sha256 or tag) in (None, digest.hexdigest()):
                return
            raise DamagedDownload(
                f"{path} arrived damaged: its SHA-256 is {digest.hexdigest()}, and should be {sha256 or tag}.",
                code="object_corrupt",
                request_id=reply.headers.get("x-request-id"),
            )
