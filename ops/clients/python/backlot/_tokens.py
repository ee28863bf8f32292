from __future__ import annotations

from collections.abc import Mapping, Sequence

from ._connection import Connection
from .results import Scope, Token


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self,
        *,
        expires_in: int | None = None,
        scopes: Sequence[Scope] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Token:
        """For a web page to show in place of the key. With `metadata`, it sees only videos that have those pairs."""
        fields = {"expires_in": expires_in, "scopes": scopes, "metadata": metadata}
        given = {name: value for name, value in fields.items() if value is not None}
        # The server stores no token, so a repeat needs no idempotency key.
        return Token(self._connection.call("POST", "/v1/tokens", fields=given))
