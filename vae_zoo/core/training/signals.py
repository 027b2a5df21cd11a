"""Lets training finish its step, and save, before a signal ends it."""

import signal
import threading
from typing import Any, Self


class StopRequest:
    """Notes the first SIGINT or SIGTERM in `number`. A second one acts as it would have."""

    def __init__(self) -> None:
        self.number = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _: object) -> None:
        self.number = number
        self.__exit__()
