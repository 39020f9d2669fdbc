"""Runs each unit of tests in a pytest of its own, and hands its reports on.

A connection that a module keeps, such as a global engine's, can't follow to another fork. Only a new
process opens it again.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from typing import IO, Any

import _pytest.runner
import pytest

from .api import Api
from .units import id_of

#: Tells the other pytest its socket, its snapshot and its files.
VARIABLE = "FORKSPEC_PYTEST_UNIT"


def _send(stream: IO[str], message: object) -> None:
    stream.write(json.dumps(message, default=str) + "\n")
    stream.flush()


def _plain_part(members: dict[Any, Any]) -> dict[str, object]:
    kinds = (dict, str, int, float, type(None))
    plain = {name: it for name, it in members.items() if isinstance(name, str) and isinstance(it, kinds)}
    return {name: _plain_part(it) if isinstance(it, dict) else it for name, it in plain.items()}


class OwnProcess:
    """In the pytest that the user has started, or in a worker of xdist's."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._child: tuple[subprocess.Popen[bytes], IO[str], IO[bytes]] | None = None

    def run(
        self, item: pytest.Item, following: pytest.Item | None, files: list[str]
    ) -> Iterator[pytest.TestReport]:
        """One attempt. The process stays for the test that is `following` in its unit."""
        process, stream, output = self._child = self._child or self._start(item.config, files)
        # The other process has the time limit.
        getattr(item.ihook, "pytest_timeout_cancel_timer", lambda item: None)(item=item)
        try:
            _send(stream, [id_of(item), following and id_of(following)])
            while "notes" not in (data := json.loads(stream.readline())):
                data["nodeid"] = item.nodeid
                report = item.config.hook.pytest_report_from_serializable(config=item.config, data=data)
                # JSON has no tuples, and pytest insists on one for a skip.
                if isinstance(report.longrepr, list):
                    report.longrepr = tuple(report.longrepr)
                yield report
            vars(item).update(data["notes"])
        except (OSError, json.JSONDecodeError):
            following, code = None, process.wait()
            output.seek(0)
            text = f"its process ended with code {code}\n{output.read().decode(errors='replace')}"
            yield pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "call")
        if following is None:
            self.end()

    def end(self) -> None:
        if self._child:
            (process, stream, output), self._child = self._child, None
            stream.close()
            process.wait()
            output.close()

    def _start(
        self, config: pytest.Config, files: list[str]
    ) -> tuple[subprocess.Popen[bytes], IO[str], IO[bytes]]:
        self._api.fork(self._api.welcome["snapshot"], lazy=True)
        (ours, theirs), output = socket.socketpair(), tempfile.TemporaryFile()  # noqa: SIM115
        with ours, theirs:
            orders = json.dumps([theirs.fileno(), self._api.welcome["snapshot"], files])
            process = subprocess.Popen(
                [sys.executable, "-m", "pytest", *config.invocation_params.args],
                cwd=config.invocation_params.dir,
                env={**os.environ, VARIABLE: orders},
                pass_fds=[theirs.fileno()],
                stdout=output,
                stderr=output,
            )
            return process, ours.makefile("rw"), output


class UnitRunner:
    """In that other pytest."""

    def __init__(self, api: Api, orders: str) -> None:
        descriptor, snapshot, self._files = json.loads(orders)
        os.set_inheritable(descriptor, False)
        self._stream = socket.socket(fileno=descriptor).makefile("rw")
        api.fork(snapshot)

    def configure(self, config: pytest.Config) -> None:
        """It must start no workers, and wipe no folder that the first pytest uses."""
        self._config, options = config, vars(config.option)
        options.update(numprocesses=0, dist="no", tx=[], basetemp=None)
        if isinstance(options.get("output"), str):
            options["output"] = os.path.join(options["output"], str(os.getpid()))
        config.args = self._files

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        _send(
            self._stream, self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """Retries are the first pytest's to make."""
        _pytest.runner.runtestprotocol(item, nextitem=nextitem)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        items = {id_of(item): item for item in session.items}
        for test, following in map(json.loads, self._stream):
            before = set(vars(items[test]))
            session.config.hook.pytest_runtest_protocol(item=items[test], nextitem=items.get(following))
            # A plugin that retries decides by what it has noted on the test during the attempt.
            noted = {name: value for name, value in vars(items[test]).items() if name not in before}
            _send(self._stream, {"notes": _plain_part(noted)})
        # The reports' files are the first pytest's to write.
        os._exit(0)
        yield
