from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ._bodies import read_file
from ._connection import Connection, path_of
from ._downloads import download
from .fields import File
from .results import Asset


class Assets:
    """Wherever an asset is asked for, its id or its name will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, file: File | str, *, name: str | None = None, idempotency_key: str | None = None) -> Asset:
        """Keeps a picture, a video or a sound, for requests to name. A str is a URL for the server to fetch."""
        content = {"url": file} if isinstance(file, str) else read_file(file, "file")
        return Asset(self._connection.create("/v1/assets", content, idempotency_key, {"name": name}))

    def get(self, asset: Asset | str) -> Asset:
        return Asset(self._connection.call("GET", path_of("assets", asset)))

    def list(self, *, order: Literal["desc", "asc"] = "desc") -> Iterator[Asset]:
        return map(Asset, self._connection.items("/v1/assets", {"order": order}))

    def download(self, asset: Asset | str, path: str | os.PathLike[str]) -> Path:
        found = self.get(asset)
        return download(self._connection, f"{path_of('assets', found)}/content", {}, path, found.sha256)

    def delete(self, asset: Asset | str) -> None:
        self._connection.delete(path_of("assets", asset))
