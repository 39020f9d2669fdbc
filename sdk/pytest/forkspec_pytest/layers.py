"""The snapshots that fixtures of wide scope have left, each on top of the last.

Where a fixture's work can't be snapshotted, the fixture is *tied* to its fork. It is torn down with
that fork, and pytest sets it up again for the next test that needs it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .api import Api
from .inputs import Inputs

# pytest has no public types for a fixture's definition and its request in every version.
Fixture = Any


class Layers:
    def __init__(self, api: Api, inputs: Inputs) -> None:
        self._api, self._inputs = api, inputs
        self.base: int = api.welcome["snapshot"]
        self.can_snapshot: bool = api.welcome["canSnapshot"]
        #: Whether the fork may differ from the top layer even while it counts as unused.
        self.has_strayed = False
        self._layers: list[tuple[Fixture, int]] = []
        #: Those that are set up, in that order, each with its request.
        self._live: dict[Fixture, Any] = {}
        self._tied: set[Fixture] = set()

    @property
    def top(self) -> int:
        return self._layers[-1][1] if self._layers else self.base

    def fork(self) -> None:
        self.tear_down_tied()
        self._api.fork(self.top)
        self.has_strayed = False

    def save(self) -> int | None:
        """A snapshot of the fork, or nothing if later forks could not stand in for it."""
        status = self._api.ask("status")
        if status["held"] or (status["uses"] and not self.can_snapshot):
            return None
        taken = self._api.ask("snapshot", inputs=self._inputs.take(None))
        if taken["changed"]:
            return int(taken["snapshot"])
        self._api.ask("release", snapshot=taken["snapshot"])
        return self.top

    @contextmanager
    def setting_up(self, fixture: Fixture, request: Any) -> Iterator[None]:
        before = self._api.ask("status")["uses"]
        is_alone = before == 0 and not self.has_strayed
        if is_alone:
            # xdist's workers may leave a session's setup to whichever comes first.
            key = f"{fixture.baseid}:{fixture.argname}:{request.param_index}"
            self._api.fork(self.top, setup=key if fixture.scope == "session" else None)
        yield
        self._live[fixture] = request
        snapshot = self.save() if is_alone else None
        if snapshot is not None:
            self._layers += [(fixture, snapshot)] if snapshot != self.top else []
        elif is_alone or self._api.ask("status")["uses"] != before:
            self._tied.add(fixture)

    def torn_down(self, fixture: Fixture) -> None:
        self._live.pop(fixture, None)
        self._tied.discard(fixture)
        owners = [owner for owner, _ in self._layers]
        if fixture in owners:
            place = owners.index(fixture)
            # Those above it were made from it, and hold only in this fork from now on.
            self._tied.update(owners[place + 1 :])
            self.has_strayed |= place + 1 < len(owners)
            for _, snapshot in self._layers[place:]:
                self._api.ask("release", snapshot=snapshot)
            del self._layers[place:]

    def tear_down_tied(self) -> None:
        for fixture in reversed(list(self._live)):
            if fixture in self._tied and fixture in self._live:
                fixture.finish(self._live[fixture])

    def tie_own(self) -> None:
        """Ties the project's own fixtures, since any may hold a connection that a test has opened."""
        files = {it: getattr(getattr(it.func, "__code__", None), "co_filename", "") for it in self._live}
        self._tied.update(
            it
            for it, file in files.items()
            if "-packages/" not in file or "/_pytest/" in file and it.argname.startswith("_")
        )
