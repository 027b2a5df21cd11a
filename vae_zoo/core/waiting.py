"""Shows that long work goes on, where someone watches: on a terminal, or in a notebook."""

import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Iterator

PATIENCE, _TICK = 2.0, 0.5
_hidden = contextvars.ContextVar("hidden", default=False)


@contextlib.contextmanager
def hidden(hide: bool = True) -> Iterator[None]:
    token = _hidden.set(hide or _hidden.get())
    try:
        yield
    finally:
        _hidden.reset(token)


@contextlib.contextmanager
def shown(label: str) -> Iterator[None]:
    """Counts the seconds on one line of stderr, and wipes that at the end. It also decorates."""
    stream, done, began = sys.stderr, threading.Event(), time.monotonic()
    if _hidden.get() or not (stream and (stream.isatty() or "ipykernel" in sys.modules)):
        yield
        return

    def count() -> None:
        line = ""
        while not done.wait(_TICK if line else PATIENCE):
            line = f"{label}: {time.monotonic() - began:.0f} s"
            print(line, end="\r", file=stream, flush=True)
        print(" " * len(line), end="\r" * bool(line), file=stream, flush=True)

    counter = threading.Thread(target=count)
    counter.start()
    try:
        with hidden():
            yield
    finally:
        done.set()
        counter.join()
