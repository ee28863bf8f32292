"""What a request may name."""

from __future__ import annotations

from collections.abc import Iterator

from ._connection import Connection, path_of
from .results import Lora, Model


class Models:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> Iterator[Model]:
        return map(Model, self._connection.call("GET", "/v1/models")["data"])

    def get(self, name: str) -> Model:
        return Model(self._connection.call("GET", path_of("models", name)))


class Loras:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> Iterator[Lora]:
        return map(Lora, self._connection.call("GET", "/v1/loras")["data"])
