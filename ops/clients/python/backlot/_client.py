from __future__ import annotations

import os

import httpx

from ._assets import Assets
from ._batches import Batches
from ._catalogue import Loras, Models
from ._connection import Connection
from ._sequences import Sequences
from ._tokens import Tokens
from ._usage import Usage
from ._videos import Videos


class Backlot:
    """A client of one server. Threads may share it.

    `url` and `api_key` default to BACKLOT_URL and BACKLOT_API_KEY. A request is sent again for `retry_seconds` while
    the server is away or busy. One try may be silent for `timeout` seconds. `http_client` is for proxies and
    certificates of your own, and stays yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        retry_seconds: float = 120,
        timeout: float | None = None,
        http_client: httpx.Client | None = None,
    ) -> None:
        if url is None:
            url = os.environ.get("BACKLOT_URL") or "http://127.0.0.1:8000"
        if api_key is None:
            api_key = os.environ.get("BACKLOT_API_KEY", "")
        self._connection = Connection(url, api_key, retry_seconds, timeout, http_client)
        self._owns_http_client = http_client is None
        self.videos = Videos(self._connection)
        self.sequences = Sequences(self._connection)
        self.batches = Batches(self._connection)
        self.assets = Assets(self._connection)
        self.models = Models(self._connection)
        self.loras = Loras(self._connection)
        self.usage = Usage(self._connection)
        self.tokens = Tokens(self._connection)

    def close(self) -> None:
        if self._owns_http_client:
            self._connection.http.close()

    def __enter__(self) -> Backlot:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Backlot({self._connection.url!r})"
