"""Gives each unit of tests a fork, and adds what the environment has to say to their reports."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

import _pytest.runner
import pytest

from .api import Api
from .fixture import Forkspec
from .inputs import Inputs, members_of
from .layers import Fixture, Layers
from .own_process import OwnProcess
from .units import find_units, id_of

# The wrappers are of the older kind, which pytest 7 has too.
Wrapper = Generator[None, Any, None]


class Isolation:
    def __init__(self, api: Api, inputs: Inputs, is_own_process: bool) -> None:
        self._api, self._inputs, self._layers = api, inputs, Layers(api, inputs)
        #: Whether this process runs one unit for another, and goes on in the fork that its imports used.
        self._is_own_process = is_own_process
        self._layers.can_snapshot &= not is_own_process
        self._units: dict[str, str] = {}
        self._unaffected: set[str] = set()
        #: The test that has begun last, and whether it has passed so far.
        self._test: str | None = None
        self._passed: bool | None = None
        self._ends_unit = True
        self._has_ended_shared = False
        self._snapshots: list[int] = []
        #: Set once this process keeps a connection that no fixture closes.
        self._apart: OwnProcess | None = None

    @pytest.fixture
    def forkspec(self) -> Iterator[Forkspec]:
        """The test's fork: sql, exec, logs, svc, fakes, network, clock and snapshot."""
        yield Forkspec(self._api, self._note_snapshot)
        while self._snapshots:
            self._api.ask("release", snapshot=self._snapshots.pop())

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["forkspec_dist"] = node.config.getoption("dist")

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module) and collector.path.name != "__init__.py":
            self._inputs.tests.add(str(collector.path))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._is_own_process:
            return
        distribution = getattr(session.config, "workerinput", {}).get("forkspec_dist", "no")
        self._units = find_units(session.items, self._api.welcome["isolate"], distribution)
        groups: dict[str, list[pytest.Item]] = {}
        for item in session.items:
            groups.setdefault(self._units[item.nodeid], []).append(item)
        ids = [[id_of(item) for item in group] for group in groups.values()]
        for group, reason in zip(groups.values(), self._api.ask("select", groups=ids)):
            for item in group if reason is None else []:
                item.add_marker(pytest.mark.skip(reason="forkspec: no change affects it"), append=False)
                self._unaffected.add(item.nodeid)
        # What the modules have done as they were imported.
        base = self._layers.save()
        if base is None:
            self._apart = OwnProcess(self._api)
        else:
            self._layers.base = base

    def pytest_sessionstart(self) -> None:
        """pytest has no hook for one attempt at a test. Plugins that retry import this function."""
        run_here = _pytest.runner.runtestprotocol
        for module in list(sys.modules.values()):
            if members_of(module).get("runtestprotocol") is run_here:
                vars(module)["runtestprotocol"] = partial(self._attempt, run_here)

    def _attempt(
        self,
        run_here: Callable[..., list[pytest.TestReport]],
        item: pytest.Item,
        log: bool = True,
        nextitem: pytest.Item | None = None,
    ) -> list[pytest.TestReport]:
        __tracebackhide__ = True
        unit = self._unit(item.nodeid)
        self._ends_unit = nextitem is None or self._unit(nextitem.nodeid) != unit
        if item.nodeid == self._test and self._apart:
            self._apart.end()
        elif item.nodeid == self._test and self._is_holding():
            self._apart = OwnProcess(self._api)
        if self._apart is None or item.nodeid in self._unaffected:
            return run_here(item, log, nextitem)
        self._test, reports = item.nodeid, []
        files = {str(it.path) for it in item.session.items if self._unit(it.nodeid) == unit}
        for report in self._apart.run(item, None if self._ends_unit else nextitem, sorted(files)):
            reports.append(report)
            if log:
                item.ihook.pytest_runtest_logreport(report=report)
        return reports

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        if item.nodeid not in self._unaffected:
            last, self._test, self._passed = self._test, item.nodeid, None
            goes_on = self._is_own_process if last is None else self._unit(last) == self._unit(item.nodeid)
            # A retry starts clean.
            if not goes_on or last == item.nodeid:
                self._layers.fork()
            self._api.ask("begin", test=id_of(item))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Fixture, request: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
        else:
            with self._layers.setting_up(fixturedef, request):
                yield

    def pytest_fixture_post_finalizer(self, fixturedef: Fixture) -> None:
        self._layers.torn_down(fixturedef)
        self._has_ended_shared |= fixturedef.scope != "function"

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """An open connection would not survive the fork, so its owner goes first."""
        if nextitem is None or not self._ends_unit or item.nodeid in self._unaffected:
            return
        self._layers.tear_down_tied()
        if self._is_holding():
            self._layers.tie_own()
            self._layers.tear_down_tied()
            if self._is_holding():
                self._apart = OwnProcess(self._api)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Wrapper:
        report: pytest.TestReport = (yield).get_result()
        if report.failed and report.when != "call" and self._has_ended_shared:
            # pytest blames the test at whose end the fixture goes, which need not have used it.
            self._api.ask("doubt")
        self._has_ended_shared = False
        if item.nodeid != self._test:
            return
        if report.when == "call" or not report.passed:
            self._check(report)
            self._passed = self._passed is not False and not report.failed
        if report.when == "teardown":
            self._api.ask("end", passed=self._passed, inputs=self._inputs.take(str(item.path)))

    def _check(self, report: pytest.TestReport) -> None:
        findings = self._api.ask("check", failed=report.failed, last=self._ends_unit)
        if findings["failure"] and report.failed:
            report.sections.append(("forkspec", findings["failure"]))
        elif findings["failure"]:
            report.outcome, report.longrepr = "failed", findings["failure"]
            # This is not the failure that `xfail` expects.
            vars(report).pop("wasxfail", None)
        report.sections += [(f"Captured log of {service}", text) for service, text in findings["logs"]]
        if findings["shell"]:
            report.sections.append(("forkspec", f"Look around where it ended: {findings['shell']}"))

    def _unit(self, test: str) -> str:
        return "" if self._is_own_process else self._units.get(test, test)

    def _is_holding(self) -> bool:
        if self._api.ask("status")["held"]:
            gc.collect()
            return bool(self._api.ask("status")["held"])
        return False

    def _note_snapshot(self, snapshot: int) -> None:
        self._layers.has_strayed = True
        self._snapshots.append(snapshot)
