"""Keeps every browser context that Playwright opens in this process at the time of its fork."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from .api import Api, ForkspecError
from .context_clock import Context, ContextClock
from .inputs import own_modules
from .on_import import on_import

#: The methods that make contexts, by their class, and how to find those in their results.
MAKERS: list[tuple[str, str, Callable[[Any], list[Context]]]] = [
    ("Browser", "new_context", lambda context: [context]),
    ("Browser", "new_page", lambda page: [page.context]),
    ("BrowserType", "launch_persistent_context", lambda context: [context]),
    ("BrowserType", "connect_over_cdp", lambda browser: list(browser.contexts)),
]
NO_ASYNC = "pages of playwright.async_api can't be given the fork's time: use playwright.sync_api"


class Browsers:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._contexts: dict[Context, ContextClock] = {}
        #: A fixture that is called from a running loop has no way to wait for these.
        self._async_contexts: set[Context] = set()
        self._may_move: bool | None = None
        api.watcher = self._around
        on_import("playwright.sync_api", lambda module: _wrap_makers(module, self._adding))
        on_import("playwright.async_api", lambda module: _wrap_makers(module, self._adding_async))

    def after_collection(self) -> None:
        """Files that are read now count for no test in particular."""
        if "playwright.sync_api" in sys.modules:
            self._may_move = _mentions_clock()

    def _adding(self, make: Callable[..., Any], find: Callable[[Any], list[Context]]) -> Callable[..., Any]:
        def added(*args: object, **options: object) -> Any:
            __tracebackhide__ = True
            made = make(*args, **options)
            if self._may_move is None:
                self._may_move = _mentions_clock()
            for context in find(made):
                time = self._api.ask("clock")
                self._contexts[context] = ContextClock(context, time["offset"], time["slept"], self._may_move)
                context.on("close", lambda closed: self._contexts.pop(closed, None))
            return made

        return added

    def _adding_async(
        self, make: Callable[..., Any], find: Callable[[Any], list[Context]]
    ) -> Callable[..., Any]:
        async def added(*args: object, **options: object) -> Any:
            __tracebackhide__ = True
            if self._api.ask("clock")["offset"] is not None:
                raise ForkspecError(NO_ASYNC)
            made = await make(*args, **options)
            for context in find(made):
                self._async_contexts.add(context)
                context.on("close", lambda closed: self._async_contexts.discard(closed))
            return made

        return added

    @contextmanager
    def _around(self, op: str, fields: Mapping[str, Any]) -> Iterator[None]:
        __tracebackhide__ = True
        matters = op in ("begin", "call", "fork", "snapshot") and not fields.get("lazy")
        if tuple(fields.get("path", ())) in (("clock", "advance"), ("clock", "set")):
            if self._has_async_pages():
                raise ForkspecError(NO_ASYNC)
            self._for_each(ContextClock.before_move)
        try:
            yield
        finally:
            # Any call may be to a helper that moves the clock, and fails afterwards.
            if matters and (self._contexts or self._has_async_pages()):
                time = self._api.ask("clock")
                self._for_each(lambda clock: clock.follow(time["offset"], time["slept"], op == "fork"))
                if op == "call" and time["offset"] is not None and self._has_async_pages():
                    raise ForkspecError(NO_ASYNC)

    def _has_async_pages(self) -> bool:
        return any(not context._loop.is_closed() for context in self._async_contexts)

    def _for_each(self, work: Callable[[ContextClock], None]) -> None:
        __tracebackhide__ = True
        for context, clock in list(self._contexts.items()):
            try:
                work(clock)
            except Exception as error:
                # No event tells of a Playwright that was stopped.
                if not re.search("has been closed|loop is closed", str(error)):
                    raise
                self._contexts.pop(context, None)


def _wrap_makers(module: ModuleType, wrap: Callable[..., Callable[..., Any]]) -> None:
    for owner, name, find in MAKERS:
        make = getattr(getattr(module, owner), name)
        setattr(getattr(module, owner), name, wraps(make)(wrap(make, find)))


def _mentions_clock() -> bool:
    """A page's timers are watched only if a test may advance the clock, or under a clock."""
    files = [Path(file) for file in own_modules() if file.endswith(".py")]
    texts = [file.read_bytes() for file in files if file.parent != Path(__file__).parent and file.is_file()]
    return all(any(re.search(word, text) for text in texts) for word in (rb"\bforkspec\b", rb"\bclock\b"))
