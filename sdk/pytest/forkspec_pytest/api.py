"""A client of the API in docs/api.md."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

VERSION = 1


class ForkspecError(Exception):
    """forkspec, or something in the fork, refused."""


class Api:
    """Once it is made, the process's connections lead to its own forks."""

    def __init__(self, path: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(None)
        connection.connect(path)
        self._stream = connection.makefile("rwb")
        self._lock = threading.Lock()
        self._last_id = 0
        #: Does what must go with some requests.
        self.watcher: Callable[[str, Mapping[str, Any]], AbstractContextManager[None]] | None = None
        self.welcome: dict[str, Any] = self.ask("hello", version=VERSION)

    def ask(self, op: str, **fields: object) -> Any:
        __tracebackhide__ = True
        with self.watcher(op, fields) if self.watcher else nullcontext():
            return self._send(op, fields)

    def _send(self, op: str, fields: Mapping[str, object]) -> Any:
        __tracebackhide__ = True
        with self._lock:
            self._last_id += 1
            self._stream.write(json.dumps({"id": self._last_id, "op": op, **fields}).encode() + b"\n")
            self._stream.flush()
            # A time limit may have cut an earlier question short, whose answer is still to come.
            for reply in map(json.loads, self._stream):
                if reply["id"] in (self._last_id, None):
                    break
            else:
                raise ForkspecError("the connection to forkspec is lost")
        if "error" in reply:
            raise ForkspecError(reply["error"])
        return reply["result"]

    def fork(self, snapshot: int, **fields: object) -> None:
        self.ask("fork", **{"from": snapshot}, **fields)
