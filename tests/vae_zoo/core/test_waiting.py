import io
import sys
import threading

import pytest

from vae_zoo.core import waiting


class Terminal(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.used = lambda: is_terminal, threading.Event()

    def flush(self):
        self.used.set()


@pytest.mark.parametrize(("is_terminal", "hide"), [(True, False), (True, True), (False, False)])
def test_long_work_is_counted_on_a_terminal_and_then_wiped(monkeypatch, is_terminal, hide):
    monkeypatch.setattr(waiting, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", stream := Terminal(is_terminal))
    shows = is_terminal and not hide
    with waiting.hidden(hide), waiting.shown("Fitting"), waiting.shown("A part"):
        stream.used.wait(60 if shows else 0.05)
    *counts, wiped, _ = stream.getvalue().split("\r") if shows else (" ", stream.getvalue())
    assert wiped.isspace() and bool(stream.getvalue()) == shows
    assert all(one.startswith("Fitting: ") for one in counts) and bool(counts) == shows
