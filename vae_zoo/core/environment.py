"""What must be known or set before TensorFlow and Keras load."""

import contextlib
import importlib.abc
import importlib.machinery
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def expects_gpu() -> bool:
    """Whether NVIDIA's driver is installed, and its GPUs are not hidden on purpose."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and shutil.which("nvidia-smi") is not None


@contextlib.contextmanager
def keras_on_tensorflow() -> Iterator[None]:
    """If Keras first loads within this, it ignores the backend of keras.json and of the shell."""
    own = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        yield
    finally:
        os.environ.pop("KERAS_BACKEND", None)
        if own is not None:
            os.environ["KERAS_BACKEND"] = own


@contextlib.contextmanager
def around(imports: Mapping[str, contextlib.ContextDecorator]) -> Iterator[None]:
    """Loads each package within its context, if it comes to that. A binary may fail before."""

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
            spec: Any = name in imports and importlib.machinery.PathFinder.find_spec(name, path)
            if not spec:
                return None
            spec.loader.exec_module = imports[name](spec.loader.exec_module)
            return spec

    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextlib.contextmanager
def without(*modules: str) -> Iterator[None]:
    """Within this, those of `modules` that have not loaded yet seem not to be installed."""
    hidden: Any = {name: None for name in modules if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
