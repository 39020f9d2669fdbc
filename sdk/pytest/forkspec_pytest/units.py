"""Which tests share a fork."""

from __future__ import annotations

import pytest

#: Marks by which a test says that it needs those before it.
IN_ORDER = ("dependency", "incremental", "order")


def id_of(item: pytest.Item) -> str:
    """Without the group that xdist may have put after it."""
    test, at, group = item.nodeid.rpartition("@")
    return test if at and "]" not in group and item.get_closest_marker("xdist_group") else item.nodeid


def find_units(items: list[pytest.Item], isolate: str, distribution: str) -> dict[str, str]:
    """By the test's id. `distribution` is xdist's `--dist`."""
    ordered = {item.path for item in items if any(item.get_closest_marker(name) for name in IN_ORDER)}

    def unit_of(item: pytest.Item) -> str:
        if isolate == "test":
            return item.nodeid
        if isolate == "file" or distribution == "loadfile" or item.path in ordered:
            return str(item.path)
        if distribution == "loadscope" and item.parent:
            return item.parent.nodeid
        marks = item.iter_markers("xdist_group") if distribution == "loadgroup" else []
        groups = {str(it.args[0] if it.args else it.kwargs.get("name", "default")) for it in marks}
        return f"@{sorted(groups)}" if groups else item.nodeid

    return {item.nodeid: unit_of(item) for item in items}
