from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ._connection import Connection, time_in_query
from .fields import Time
from .results import UsageReport


class Usage:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(
        self,
        *,
        start: Time | None = None,
        end: Time | None = None,
        period: Literal["day", "month"] | None = None,
        group_by: Sequence[str] = (),
    ) -> UsageReport:
        """What the tenant has used, by default this month. `end` is left out. Group by key, model or metadata.KEY."""
        groups = [group_by] if isinstance(group_by, str) else [name.replace(",", ",,") for name in group_by]
        query = {
            "start": time_in_query(start),
            "end": time_in_query(end),
            "period": period,
            "group_by": ",".join(groups) or None,
        }
        return UsageReport(self._connection.call("GET", "/v1/usage", query))
