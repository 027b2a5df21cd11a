"""Keeps released modules and names importing after they move. Each package has its tables."""

import importlib
import importlib.abc
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import machinery
from types import ModuleType
from typing import Any


class Finder:
    """Args:
    modules: Maps an old module to its new one, both relative to `package`. Importing the old
        gives the new module itself.
    names: Maps "module:name", for a name that left a module, to its new "module:name".
    """

    def __init__(self, package: str, modules: Mapping[str, str], names: Mapping[str, str]) -> None:
        self._modules = {f"{package}.{old}": f"{package}.{new}" for old, new in modules.items()}
        # A moved module is also a name that has left its parent.
        self._names = {":".join(old.rsplit(".", 1)): new for old, new in self._modules.items()}
        self._names |= {f"{package}.{old}": f"{package}.{new}" for old, new in names.items()}
        self._have_lost_names = {old.partition(":")[0] for old in self._names}

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._have_lost_names & sys.modules.keys():
            self._complete(sys.modules[name])

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        if name in self._modules:
            return machinery.ModuleSpec(name, _Alias(name, self._modules[name]))
        spec = machinery.PathFinder.find_spec(name, path) if name in self._have_lost_names else None
        if spec and spec.origin:
            spec.loader = _Completing(name, spec.origin, self._complete)
        return spec

    def _complete(self, module: ModuleType) -> None:
        own = vars(module).get("__getattr__")

        def find(name: str) -> Any:
            if home := self._names.get(f"{module.__name__}:{name}"):
                return pkgutil.resolve_name(home)
            if own:
                return own(name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find


class _Alias(importlib.abc.Loader):
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self._old] = importlib.import_module(self._new)


class _Completing(machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, complete: Callable[[ModuleType], None]) -> None:
        super().__init__(name, path)
        self._complete = complete

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._complete(module)
