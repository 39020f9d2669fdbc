"""The value of the `forkspec` fixture."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from .api import Api
from .tagged_json import Template, from_tagged, to_tagged


@dataclass
class ExecResult:
    stdout: str
    stderr: str
    exit_code: int


@dataclass
class Snapshot:
    #: Goes back to it, as often as you like.
    restore: Callable[[], None]


class Remote:
    """Helpers in the fork. A field is read by calling it."""

    def __init__(self, api: Api, *path: str) -> None:
        self._api, self._path = api, path

    def __getitem__(self, name: str) -> Remote:
        return Remote(self._api, *self._path, name)

    def __getattr__(self, name: str) -> Remote:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __call__(self, *args: object, **options: object) -> Any:
        """Named arguments become a last one, as JavaScript has its options."""
        __tracebackhide__ = True
        given = [*args, *([options] if options else [])]
        if self._path[-1] == "sql" and given and isinstance(given[0], str):
            given[0] = _template(given[0], len(given) - 1)
        return from_tagged(self._api.ask("call", path=self._path, args=to_tagged(given)))


class Clock:
    """The clock of the whole fork, which this test's pages follow. It runs on after a move."""

    def __init__(self, api: Api) -> None:
        self._remote = Remote(api, "clock")

    def advance(self, duration: timedelta | str) -> None:
        """As if all had slept that long, such as "14d" or "1h30m": timers that fell due fire once."""
        __tracebackhide__ = True
        # It would be seconds to Python, and milliseconds to Playwright and to a suite.
        if not isinstance(duration, (timedelta, str)):
            raise TypeError(
                f'clock.advance: give a timedelta, or a string such as "90s" or "14d", not {duration!r}'
            )
        self._remote.advance(duration if isinstance(duration, str) else duration / timedelta(milliseconds=1))

    def set(self, time: datetime | str) -> None:
        """Moves only the wall clock, in either direction. The time must have a zone. No timer fires."""
        __tracebackhide__ = True
        if isinstance(time, datetime) and time.utcoffset() is None:
            raise ValueError(f"clock.set: {time} has no zone: give it one, as with tzinfo=timezone.utc")
        self._remote.set(time)

    def now(self) -> datetime:
        """In UTC. The test's own `datetime.now()` stays the host's."""
        time: datetime = self._remote.now()
        return time


class Forkspec:
    def __init__(self, api: Api, saved: Callable[[int], None]) -> None:
        self._api, self._saved = api, saved
        #: Each service's and each fake's helpers, by its key.
        self.svc, self.fakes = Remote(api, "svc"), Remote(api, "fakes")
        #: `cut(a, b)`, `heal(a, b)` and `heal()`.
        self.network = Remote(api, "network")
        self.clock = Clock(api)

    def sql(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        """On the only Postgres or MySQL. Each `%s` is bound to a parameter."""
        __tracebackhide__ = True
        return list(Remote(self._api, "sql")(query, *parameters))

    def exec(
        self,
        service: str,
        command: str | Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        workdir: str | None = None,
        stdin: str | None = None,
        timeout: float | None = None,
    ) -> ExecResult:
        """An exit code other than 0 is a result, not an error. `timeout` is in seconds."""
        limit = None if timeout is None else round(timeout * 1000)
        options = {"env": env, "user": user, "workdir": workdir, "stdin": stdin, "timeout": limit}
        given = {name: value for name, value in options.items() if value is not None}
        done = Remote(self._api, "exec")(service, command, given)
        return ExecResult(done["stdout"], done["stderr"], done["exitCode"])

    def logs(self, service: str) -> str:
        """What the service has written since it started."""
        return str(Remote(self._api, "logs")(service))

    def stop_service(self, service: str) -> None:
        Remote(self._api, "stopService")(service)

    def restart_service(self, service: str) -> None:
        Remote(self._api, "restartService")(service)

    def snapshot(self) -> Snapshot:
        """Saves the whole environment until the test ends."""
        snapshot = self._api.ask("snapshot")["snapshot"]
        self._saved(snapshot)
        return Snapshot(lambda: self._api.fork(snapshot))


def _template(query: str, count: int) -> Template:
    """As in psycopg: with parameters, `%%` stands for a percent sign."""
    pieces = [""]
    for part in re.split(r"(%[s%])", query) if count else [query]:
        if count and part == "%s":
            pieces.append("")
        else:
            pieces[-1] += "%" if count and part == "%%" else part
    if len(pieces) != count + 1:
        raise ValueError(f"sql: the query has {len(pieces) - 1} of %s, but {count} parameters")
    return Template(pieces)
