"""Lets a package's names load on first use, so that --help does not wait for TensorFlow."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from vae_zoo.core import environment


def loader(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Returns a module's `__getattr__`. `homes` maps each name to the module that defines it."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with environment.keras_on_tensorflow():
            return getattr(importlib.import_module(homes[name]), name)

    return load
