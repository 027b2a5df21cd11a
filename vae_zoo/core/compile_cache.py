"""Keeps what XLA compiles for a CPU on the disk, so that a second run of a model starts sooner."""

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_FLAG = "--tf_xla_persistent_cache_directory"
_MAX_BYTES = 2**29
_READ_ERRORS = ("OutOfRangeError", "DataLossError")


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """This must precede TensorFlow's import. A user's own `_FLAG`, even an empty one, is kept."""
    own = os.environ.get("TF_XLA_FLAGS", "")
    folder = None if _FLAG in own else _usable_folder()
    if folder:
        # Between double quotes, XLA takes a backslash as an escape.
        escaped = re.sub(r'[\\"]', r"\\\g<0>", str(folder))
        os.environ["TF_XLA_FLAGS"] = (
            f'{own} {_FLAG}="{escaped}" --tf_xla_persistent_cache_prefix={_compiler_key()} '
            "--tf_xla_persistent_cache_device_types=CPU"
        )
    try:
        yield
    except Exception as error:
        if not folder or type(error).__name__ not in _READ_ERRORS:
            raise
        shutil.rmtree(folder, ignore_errors=True)
        raise OSError(
            f"TensorFlow could not read a file: {error}\nThe compiled programs in {folder} may "
            "have been damaged, so they were removed. Run the same command again."
        ) from error


def default_xla_flags(flags: str) -> None:
    """Sets the compiler's flags, unless the user has. Its programs are then kept apart."""
    before = _compiler_key()
    os.environ.setdefault("XLA_FLAGS", flags)
    if own := os.environ.get("TF_XLA_FLAGS"):
        os.environ["TF_XLA_FLAGS"] = own.replace(before, _compiler_key())


def _usable_folder() -> Path | None:
    """XLA fails the whole step if it cannot write, so in any doubt there is no cache."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path.home() / ".cache" / "vae_zoo" / "xla"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _drop_oldest(folder)
        if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > _MAX_BYTES:
            return folder
    return None


def _compiler_key() -> str:
    """XLA's own key knows only the program, and the machines of a cluster share their homes."""
    processor = platform.node(), np.show_config("dicts")["SIMD Extensions"]
    settings = _versions(), os.environ.get("XLA_FLAGS")
    return hashlib.sha256(repr((processor, settings)).encode()).hexdigest()[:16]


def _versions() -> list[str]:
    """TensorFlow is distributed under several names."""
    names = ("tensorflow", "tensorflow-cpu", "tf-nightly")
    return [one.version for name in names for one in importlib.metadata.distributions(name=name)]


def _drop_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > _MAX_BYTES:
            path.unlink()
