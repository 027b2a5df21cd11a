"""Hides the notice about oneDNN, which TensorFlow prints before it reads any setting."""

import contextlib
import importlib.abc
import importlib.machinery
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

_NOTICE = re.compile(
    rb"(?:WARNING: All log messages before absl::InitializeLog.*\n)?.*oneDNN custom operations.*\n"
)
_STDERR = 2


class _Finder(importlib.abc.MetaPathFinder):
    """Waits for the import, so that a binary that fails early need never load TensorFlow."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "tensorflow" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        spec.loader.exec_module = _filtered()(spec.loader.exec_module)
        return spec


@contextlib.contextmanager
def importing_tensorflow() -> Iterator[None]:
    sys.meta_path.insert(0, finder := _Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextlib.contextmanager
def _filtered() -> Iterator[None]:
    own = os.dup(_STDERR)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(own, _STDERR)
            os.close(own)
            held.seek(0)
            os.write(_STDERR, _NOTICE.sub(b"", held.read()))
