"""What a run prints: messages, a progress bar and tables."""

import contextlib
import datetime
import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Table


def make_console(verbose: bool = True) -> Console:
    """Returns a console that prints users' text as it is, never as markup."""
    if verbose:
        escape_what_stdout_lacks()
    return Console(quiet=not verbose, markup=False, emoji=False, highlight=False, soft_wrap=True)


def escape_what_stdout_lacks() -> None:
    """A column's name must not end a run whose log is in an encoding such as cp1252."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
        stream.reconfigure(errors="backslashreplace")


def print_table(console: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table, soft_wrap=False)


@contextlib.contextmanager
def counting(console: Console, label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances a bar on a terminal, or logs a line each minute."""
    logged = time.monotonic()

    def advance(count: int) -> None:
        nonlocal logged
        bar.advance(task, count)
        if not console.is_terminal and time.monotonic() > logged + 60:
            logged = time.monotonic()
            console.print(f"{label}: {bar.tasks[0].completed:.0f} of {total}")

    bar = progress.Progress(console=console, transient=True, refresh_per_second=2)
    task = bar.add_task(label, total=total)
    with bar if console.is_terminal else contextlib.nullcontext():
        yield advance


class TrainingProgress:
    """A live bar with an ETA on a terminal; in a log, one line with an ETA for each validation."""

    def __init__(self, console: Console, start: int, total: int) -> None:
        self._console = console
        self._step, self._total = start, total
        self._first: tuple[int, float] | None = None
        self._loss = self._validation = ""
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("compiling", total=total, completed=start)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def advance(self, loss: float) -> None:
        self._step += 1
        # The clock starts after the first step, which mostly compiles.
        self._first = self._first or (self._step, time.monotonic())
        self._loss = f"loss {loss:.5g}"
        self._bar.update(self._task, completed=self._step, description=self._status())

    def validated(self, name: str, value: float) -> None:
        self._validation = f"validation {name} {value:.4g}"
        self._bar.update(self._task, description=self._status())
        if not self._console.is_terminal:
            self.say(f"step {self._status()}")

    def _status(self) -> str:
        eta = "-:--:--"
        if self._first and self._step > self._first[0]:
            pace = (time.monotonic() - self._first[1]) / (self._step - self._first[0])
            eta = str(datetime.timedelta(seconds=round(pace * (self._total - self._step))))
        return f"{self._step}/{self._total}  ETA {eta}  {self._loss}  {self._validation}"
