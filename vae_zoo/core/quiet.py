"""Hides the lines that TensorFlow prints at its start although nothing is wrong."""

import contextlib
import importlib.abc
import importlib.machinery
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

_PREAMBLE = rb"(?:WARNING: All log messages before absl::InitializeLog.*\n)?"
# It comes before TensorFlow reads any setting.
_ONEDNN = re.compile(_PREAMBLE + rb".*oneDNN custom operations.*\n")
# Error 303 says that there is no driver. A driver that fails gives another.
NO_CUDA = re.compile(
    _PREAMBLE + rb".*failed call to cuInit.*(?:\(303\)|NO_DEVICE).*\n"
    rb"(?:=== Source Location Trace.*\n(?:\S+:\d+\n)*\n?)?"
)
_STDERR = 2


class _Finder(importlib.abc.MetaPathFinder):
    """Waits for the import, so that a binary that fails early need never load TensorFlow."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "tensorflow" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        spec.loader.exec_module = hiding(_ONEDNN)(spec.loader.exec_module)
        return spec


@contextlib.contextmanager
def importing_tensorflow() -> Iterator[None]:
    sys.meta_path.insert(0, finder := _Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextlib.contextmanager
def hiding(lines: re.Pattern[bytes]) -> Iterator[None]:
    """Holds back what is written to the standard error, and then passes on all but `lines`."""
    own = os.dup(_STDERR)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(own, _STDERR)
            os.close(own)
            held.seek(0)
            os.write(_STDERR, lines.sub(b"", held.read()))
