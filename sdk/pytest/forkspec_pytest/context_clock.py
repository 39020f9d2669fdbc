"""Keeps one of Playwright's browser contexts at the fork's time. sdk/src/host/clock has the same for Node.js."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from .api import ForkspecError

# Playwright need not be installed, so its types can't be named.
Context = Any
Frame = Any
Cookie = dict[str, Any]

CLOCK = 'globalThis[Symbol.for("forkspec.clock")]'
ANSWER_MS = 10_000
NO_ANSWER = 'it doesn\'t answer. If it opens a dialog, answer that in page.on("dialog")'
WATCH_HELP = "To have them watched, mention forkspec.clock in a test module or a conftest."
#: A smaller change of the offset is not worth a script.
SLACK_MS = 5
#: In seconds since 1970. A cookie that is set with it is deleted.
LONG_AGO = 1
_SCRIPT = Path(os.environ.get("FORKSPEC_SOCKET", "")).parent / "page-clock.js"


class ContextClock:
    def __init__(self, context: Context, offset: float | None, slept: float, may_move: bool) -> None:
        """The cookies that it begins with have the time that is left to them already."""
        self._context, self._offset, self._slept, self._serial = context, offset or 0, slept, 0
        #: Cookies as they were before a move, so that those which a service sets after it are left alone.
        self._before: list[Cookie] | None = None
        #: Those that a move has deleted, by the fork's clock. A fork of an earlier state has them again.
        self._lapsed: list[Cookie] = []
        if offset is not None or may_move:
            self._tell_pages(0)

    def before_move(self) -> None:
        self._before = self._context.cookies()

    def follow(self, offset: float | None, slept: float, is_new_fork: bool) -> None:
        __tracebackhide__ = True
        shift, sleep = (offset or 0) - self._offset, slept - self._slept
        before, self._before = self._before, None
        if abs(shift) < SLACK_MS and not sleep and not (is_new_fork and self._lapsed):
            return
        self._offset, self._slept = offset or 0, slept
        # First, so that no request of a timer's has a cookie that has expired.
        self._shift_cookies(shift, before, is_new_fork)
        self._tell_pages(sleep)

    def _shift_cookies(self, shift: float, before: list[Cookie] | None, is_new_fork: bool) -> None:
        """The browser keeps them by the host's clock, so they come closer to their end as the fork's moves on."""
        cookies, now = self._context.cookies(), time.time()
        shifted = [
            _later(it, -shift) for it in cookies if it["expires"] > 0 and (before is None or it in before)
        ]
        changed = [{**it, "expires": LONG_AGO} if it["expires"] <= now else it for it in shifted]
        if is_new_fork:
            present = {_id_of(it) for it in cookies}
            lapsed, self._lapsed = [_later(it, -self._offset) for it in self._lapsed], []
            changed += [it for it in lapsed if it["expires"] > now and _id_of(it) not in present]
        self._lapsed += [_later(it, self._offset) for it in shifted if it["expires"] <= now]
        if changed:
            self._context.add_cookies(changed)

    def _tell_pages(self, sleep: float) -> None:
        __tracebackhide__ = True
        self._serial += 1
        script = f"{_page_script()}\n{CLOCK}.set({self._serial}, {self._offset});"
        code = f"(() => {{ {script} if ({sleep}) {CLOCK}.sleep({sleep}); return {CLOCK}.isLate; }})()"

        def tell(frame: Frame) -> None:
            is_late = frame.locator(":root").first.evaluate(code, timeout=ANSWER_MS)
            if sleep:
                frame.wait_for_function(f"() => {CLOCK}?.isAwake() ?? true", polling=2, timeout=ANSWER_MS)
            if sleep and is_late:
                warnings.warn(
                    f"forkspec: timers that {frame.url} set earlier were not advanced. {WATCH_HELP}",
                    stacklevel=1,
                )

        # Adding a script has no time limit, and would wait for ever behind a dialog.
        self._in_frames(
            lambda frame: frame.locator(":root").first.wait_for(state="attached", timeout=ANSWER_MS)
        )
        self._context.add_init_script(script)
        self._in_frames(tell)

    def _in_frames(self, work: Callable[[Frame], None]) -> None:
        __tracebackhide__ = True
        # One with no address has not begun to load, and may never.
        for frame in [frame for page in self._context.pages for frame in page.frames if frame.url]:
            try:
                work(frame)
            except Exception as error:  # noqa: BLE001
                why = NO_ANSWER if type(error).__name__ == "TimeoutError" else str(error).partition("\n")[0]
                # The next document gets the init script.
                if not (frame.is_detached() or frame.page.is_closed() or "context was destroyed" in why):
                    raise ForkspecError(
                        f"the page {frame.url} can't be given the fork's time: {why}"
                    ) from None


@cache
def _page_script() -> str:
    return _SCRIPT.read_text(encoding="utf-8")


def _later(cookie: Cookie, ms: float) -> Cookie:
    return {**cookie, "expires": cookie["expires"] + ms / 1000}


def _id_of(cookie: Cookie) -> tuple[object, ...]:
    return tuple(cookie.get(key) for key in ("name", "domain", "path", "partitionKey"))
