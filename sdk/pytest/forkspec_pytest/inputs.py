"""What this process knows of its files beyond what the kernel shows: who imports whom, and what was missing."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, wraps
from types import ModuleType
from typing import Any

_real = lru_cache(maxsize=None)(os.path.realpath)


class Inputs:
    def __init__(self) -> None:
        #: By the importer's file, and then by the imported module's name.
        self._imports: defaultdict[str, set[str]] = defaultdict(set)
        self._looked: set[str] = set()
        self._told: set[str] = set()
        #: The files of the test modules. pytest imports them all, whichever tests are to run.
        self.tests: set[str] = set()

    def watch(self) -> None:
        import_statement, import_module = builtins.__import__, importlib.import_module

        def on_statement(
            name: str,
            globals: Mapping[str, Any] | None = None,
            locals: Mapping[str, Any] | None = None,
            fromlist: Sequence[str] | None = (),
            level: int = 0,
        ) -> ModuleType:
            __tracebackhide__ = True
            module = import_statement(name, globals, locals, fromlist, level)
            whole = getattr(module, "__name__", name) if fromlist or level else name
            self._note_import([whole, *(f"{whole}.{member}" for member in fromlist or ())])
            return module

        def on_call(name: str, package: str | None = None) -> ModuleType:
            __tracebackhide__ = True
            module = import_module(name, package)
            self._note_import([importlib.util.resolve_name(name, package)])
            return module

        builtins.__import__, importlib.import_module = on_statement, on_call
        os.stat, os.lstat = self._noting(os.stat), self._noting(os.lstat)
        sys.addaudithook(lambda event, args: self._note_look(args[0]) if event == "open" else None)

    def take(self, test_file: str | None) -> dict[str, list[str]]:
        """For a test of this file, or else for a state that any test may start from."""
        tests, own = {_real(it) for it in self.tests}, {_real(test_file)} if test_file else set()
        edges = {
            _real(file): _files_of(names) for file, names in list(self._imports.items()) if _is_own(file)
        }
        of_tests = _reach(tests, edges)
        # A package may import a module of the project's for any test.
        by_others = (
            names
            for file, names in list(self._imports.items())
            if not _is_own(file) and "/_pytest/" not in file
        )
        conftests = {file for file in edges.keys() | of_tests if file.endswith("/conftest.py")}
        needed = _reach(
            own | conftests | (edges.keys() - of_tests) | _files_of(set().union(*by_others)), edges
        )
        loaded = own_modules() - self._told
        looked = self._looked - self._told
        self._told |= loaded | looked
        return {"loaded": list(loaded), "looked": list(looked), "unused": list(of_tests - needed)}

    def _note_import(self, names: list[str]) -> None:
        self._imports[sys._getframe(2).f_code.co_filename].update(names)

    def _note_look(self, path: object) -> None:
        if isinstance(path, (str, os.PathLike)):
            text = os.fsdecode(path)
            if _is_own(text) and text.isprintable():
                self._looked.add(os.path.abspath(text))

    def _noting(self, call: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        @wraps(call)
        def noted(path: object, **options: object) -> os.stat_result:
            if options.get("dir_fd") is None:
                self._note_look(path)
            return call(path, **options)

        # shutil and others ask these sets what a call can do.
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if call in able:
                able.add(noted)
        return noted


def own_modules() -> set[str]:
    """The files of those that are loaded, and are no package's."""
    return _files_of(list(sys.modules))


def _is_own(file: str) -> bool:
    return "-packages/" not in file and not file.startswith(("<", os.path.dirname(os.__file__) + "/"))


def _files_of(names: Iterable[str]) -> set[str]:
    """Those of the project's modules, and of the packages that they are in."""
    files = set()
    for name in names:
        while name:
            # Not by `getattr`, which would make a lazy module load.
            file = members_of(sys.modules.get(name)).get("__file__")
            if isinstance(file, str) and _is_own(file):
                files.add(_real(file))
            name = name.rpartition(".")[0]
    return files


def members_of(module: object) -> Mapping[str, object]:
    return object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}


def _reach(start: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, rest = set(start), list(start)
    while rest:
        news = edges.get(rest.pop(), set()) - found
        found |= news
        rest += news
    return found
