"""JSON objects with typed attributes."""

from __future__ import annotations

import functools
import types
import typing
from collections.abc import Callable
from typing import Any


class Record:
    """Has an attribute for each annotation. If the server leaves a field out, it is empty, or else None."""

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw
        """The object as the server sent it, with any fields that this client does not know."""
        for name, kind in _fields_of(type(self)).items():
            setattr(self, name, _read(kind, raw.get(name)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.raw == other.raw

    def __repr__(self) -> str:
        first = list(_fields_of(type(self)))[:4]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in first)})"


_fields_of: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _read(kind: Any, value: Any) -> Any:
    origin = typing.get_origin(kind) or kind
    if value is None:
        return origin() if origin in (str, list, dict) else None
    if origin is types.UnionType:
        return _read(typing.get_args(kind)[0], value)
    if origin is list:
        return [_read(typing.get_args(kind)[0], item) for item in value]
    if origin is float:
        return float(value)
    return kind(value) if isinstance(origin, type) and issubclass(origin, Record) else value
