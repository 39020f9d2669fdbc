"""pytest loads this first, since `PYTEST_PLUGINS` names it. So even a conftest's connections lead to a fork."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any, NoReturn

import pytest


def _give_up(why: str) -> NoReturn:
    """Never goes on without isolation."""
    sys.stderr.write(
        f"x {why}, so its tests can't be given forks\n"
        "  forkspec supports pytest 7 or newer, on Python 3.9 or newer\n"
        "  help: update it, and let FORKSPEC_SOCKET reach it\n"
    )
    sys.exit(2)


if sys.version_info[:2] < (3, 9) or int(pytest.__version__.split(".")[0]) < 7:
    _give_up(f"pytest {pytest.__version__} on Python {sys.version.split()[0]} is too old")

from .api import Api, ForkspecError
from .browsers import Browsers
from .inputs import Inputs
from .isolation import Isolation
from .own_process import VARIABLE, UnitRunner

try:
    _api = Api(os.environ.get("FORKSPEC_SOCKET", ""))
except (OSError, ForkspecError) as error:
    _give_up(f"pytest can't reach forkspec ({error})")
_orders = os.environ.pop(VARIABLE, None)
_unit_runner = UnitRunner(_api, _orders) if _orders else None
_inputs = Inputs()
_inputs.watch()
_browsers = Browsers(_api)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    if _unit_runner:
        _unit_runner.configure(config)
        config.pluginmanager.register(_unit_runner)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Isolation(_api, _inputs, _unit_runner is not None), "forkspec")


def pytest_collection_modifyitems() -> None:
    _browsers.after_collection()
