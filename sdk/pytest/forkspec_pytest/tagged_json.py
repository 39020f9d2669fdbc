"""JSON for what passes between a test and its fork. docs/api.md lists the tags."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

LARGEST_EXACT = 2**53


@dataclass
class Template:
    """The pieces of a query, between which its parameters stand."""

    pieces: list[str]


READERS: dict[str, Callable[[Any], object]] = {
    "$date": lambda text: datetime.fromisoformat(text.replace("Z", "+00:00")),
    "$bigint": int,
    "$number": float,
    "$bytes": base64.b64decode,
    "$regexp": lambda parts: re.compile(parts[0], re.IGNORECASE if "i" in parts[1] else 0),
    "$template": Template,
    "$undefined": lambda _: None,
    "$object": lambda entries: {key: from_tagged(value) for key, value in entries},
}


def to_tagged(value: object) -> object:
    if isinstance(value, Template):
        return {"$template": value.pieces}
    if isinstance(value, datetime) and value.tzinfo:
        return {"$date": value.isoformat()}
    if isinstance(value, (date, Decimal, UUID)):
        return str(value)
    if isinstance(value, int) and abs(value) >= LARGEST_EXACT:
        return {"$bigint": str(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": str(value).replace("inf", "Infinity")}
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, re.Pattern):
        return {"$regexp": [value.pattern, "i" if value.flags & re.IGNORECASE else ""]}
    if isinstance(value, (list, tuple, set)):
        return [to_tagged(item) for item in value]
    if isinstance(value, Mapping):
        members = {str(key): to_tagged(item) for key, item in value.items()}
        # Data that looks like a tag stays data.
        return {"$object": list(members.items())} if _tag_of(members) else members
    return value


def from_tagged(json: Any) -> Any:
    if isinstance(json, list):
        return [from_tagged(item) for item in json]
    if not isinstance(json, dict):
        return json
    tag = _tag_of(json)
    return READERS[tag](json[tag]) if tag else READERS["$object"](json.items())


def _tag_of(members: dict[str, Any]) -> str | None:
    return next((key for key in members if key in READERS), None) if len(members) == 1 else None
