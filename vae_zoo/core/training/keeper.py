"""Saves and restores a run's training state and its best weights."""

import math
import time

import keras
from rich.console import Console

from vae_zoo.core.errors import InputError
from vae_zoo.core.training import checkpoints
from vae_zoo.core.training.checkpoints import Checkpoints, Position

_LONGEST_UNSAVED_SECONDS = 300


class Keeper:
    def __init__(self, model: keras.Layer, optimizer: keras.Optimizer, files: Checkpoints) -> None:
        self._weights = checkpoints.by_path(model.variables)
        self._state = checkpoints.by_path([*model.variables, *optimizer.variables])
        self.files = files
        self.best: Position | None = None
        self._saved_at = time.monotonic()

    def resume(self, console: Console) -> int:
        """Loads the newest readable state and returns its step."""
        position = self._restore_newest(console)
        # Only a validation gives a state its score, and the first one writes the best weights.
        is_missing = math.isfinite(position.score) and not self.files.best.exists()
        if is_missing or self.files.best_is_damaged():
            fault = "missing" if is_missing else "damaged"
            console.print(f"{self.files.best} is {fault}. Step {position.step} takes its place.")
            self.files.save(self.files.best, self._weights, position)
        self.best = self.files.best_position()
        return position.step

    def save(self, position: Position, always_best: bool = False) -> None:
        # The best goes first: a run killed between the two writes repeats steps but loses nothing.
        if always_best or self.best is None or position.score < self.best.score:
            self.files.save(self.files.best, self._weights, position)
            self.best = position
        self.save_state(*position)

    def save_state(self, step: int, score: float = math.inf) -> None:
        self.files.save_state(self._state, Position(step, score))
        self._saved_at = time.monotonic()

    def is_overdue(self) -> bool:
        return time.monotonic() - self._saved_at > _LONGEST_UNSAVED_SECONDS

    def restore_best(self) -> Position:
        return self.files.restore_best(self._weights)

    def _restore_newest(self, console: Console) -> Position:
        states = self.files.states()
        for path in states:
            try:
                position = self.files.restore(path, self._state)
            except InputError as error:
                if path == states[-1]:
                    raise
                console.print(f"{error} Using the checkpoint before it.")
                # Or it would push a sound checkpoint out of the few that are kept.
                path.replace(path.with_suffix(".damaged"))
            else:
                console.print(f"Resuming from step {position.step}.")
                return position
        self.save_state(0)
        return Position(0, math.inf)
