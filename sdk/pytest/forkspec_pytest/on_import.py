"""Acts on a module once it is imported, without importing it."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Finder:
    def __init__(self, name: str, act: Callable[[ModuleType], None]) -> None:
        self._name, self._act, self._is_looking = name, act, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_looking = False
        if spec and spec.loader:
            spec.loader = _loader(spec.loader, self._act)
        return spec


def _loader(inner: Any, act: Callable[[ModuleType], None]) -> Any:
    class Loader:
        def __getattr__(self, name: str) -> Any:
            return getattr(inner, name)

        def exec_module(self, module: ModuleType) -> None:
            inner.exec_module(module)
            act(module)

    return Loader()


def on_import(name: str, act: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        act(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, act))
