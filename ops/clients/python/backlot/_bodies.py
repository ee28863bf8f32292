"""Requests as bytes. Each is made once, so every try sends the same files, whole."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import Refused
from .fields import File
from .results import Asset, Video

MOST_BYTES = 320 << 20  # The server's limit.
# A file under any other name is a mistake, and could end up in a prompt or in metadata.
_MEDIA_FIELDS = ("first_frame", "last_frame", "references", "url")


def read_file(file: File, field: str) -> bytes:
    if isinstance(file, os.PathLike):
        with open(file, "rb") as opened:
            return read_file(opened, field)
    content = file if isinstance(file, bytes) else file.read(MOST_BYTES + 1)
    if not isinstance(content, bytes):
        raise TypeError(f"{field} is open as text; open it with 'rb', or pass a Path")
    _check_size(len(content), field)
    return content


def json_body(fields: Mapping[str, object]) -> bytes:
    return json.dumps(_Encoder().encode(fields, ""), ensure_ascii=False, allow_nan=False).encode()


class _Encoder:
    def __init__(self) -> None:
        self._file_bytes = 0

    def encode(self, value: Any, field: str) -> Any:
        is_file = isinstance(value, os.PathLike | bytes) or hasattr(value, "read")
        if is_file:
            return self._data_url(value, field)
        if isinstance(value, Video | Asset):
            return value.id
        if isinstance(value, str):
            if field in _MEDIA_FIELDS and "." in value and "://" not in value and not value.startswith("data:"):
                raise TypeError(f"{value[:200]!r} is no URL or id; to send a file as {field}, pass a Path")
            return value
        if isinstance(value, Mapping):
            return {name: self.encode(each, field if field == "metadata" else name) for name, each in value.items()}
        if isinstance(value, Iterable):
            return [self.encode(each, field) for each in value]
        return value

    def _data_url(self, file: File, field: str) -> str:
        if field not in _MEDIA_FIELDS:
            raise TypeError(f"{field} cannot hold a file; only {', '.join(_MEDIA_FIELDS)} can")
        text = base64.b64encode(read_file(file, field)).decode()
        self._file_bytes += len(text)
        _check_size(self._file_bytes, field)
        return f"data:;base64,{text}"


def _check_size(size: int, field: str) -> None:
    if size > MOST_BYTES:
        raise Refused(
            f"A request may have {MOST_BYTES >> 20} MiB. Send smaller files, and upload one that is used often "
            "with assets.create().",
            code="request_too_large",
            param=field,
        )
