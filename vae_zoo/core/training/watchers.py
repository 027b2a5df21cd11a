"""Keras callbacks, and a run's history. An epoch is the stretch from one validation to the next."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import keras

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files
from vae_zoo.core.training.run_dir import RunDirectory

_HISTORY = "history.json"


class Watchers:
    """A callback's `model` is the layer that holds the weights. It may set its `stop_training`."""

    def __init__(
        self,
        callbacks: Sequence[keras.callbacks.Callback],
        model: keras.Layer,
        run: RunDirectory,
        start: int,
        validation_steps: set[int],
    ) -> None:
        self._model, self._path = model, run.path / _HISTORY
        stored = _read(self._path)
        self._epoch = sum(step <= start for step in stored.get("step", ()))
        self._history = {name: values[: self._epoch] for name, values in stored.items()}
        self._first_step = start
        model.stop_training = False
        self._callbacks = keras.callbacks.CallbackList(
            list(callbacks), model=model, epochs=len(validation_steps), steps=None, verbose=0
        )
        self._watches_steps = bool(callbacks)
        self._callbacks.on_train_begin()

    @property
    def stops(self) -> bool:
        return bool(self._model.stop_training)

    def begin_step(self, step: int) -> None:
        if step == self._first_step:
            self._callbacks.on_epoch_begin(self._epoch)
        if self._watches_steps:
            self._callbacks.on_train_batch_begin(step - self._first_step)

    def end_step(self, step: int, terms: Mapping[str, float]) -> None:
        if self._watches_steps:
            self._callbacks.on_train_batch_end(step - self._first_step, dict(terms))

    def end_epoch(
        self, done: int, terms: Mapping[str, float], figures: Mapping[str, float]
    ) -> None:
        logs = {"step": done, **terms, **{f"val_{name}": value for name, value in figures.items()}}
        for name, value in logs.items():
            self._history.setdefault(name, []).append(value)
        files.write_json(self._path, self._history)
        self._callbacks.on_epoch_end(self._epoch, logs)
        self._epoch, self._first_step = self._epoch + 1, done

    def end(self) -> None:
        self._callbacks.on_train_end()


def checked(callbacks: Sequence[keras.callbacks.Callback] | None) -> list[keras.callbacks.Callback]:
    """Refuses what needs a compiled `keras.Model`, before any training is lost to it."""
    kinds = keras.callbacks
    unfit = (kinds.LearningRateScheduler, kinds.ReduceLROnPlateau, kinds.ModelCheckpoint)
    listed = tuple(callbacks) if isinstance(callbacks, list | tuple) else (callbacks,)
    for one in listed if callbacks is not None else ():
        if not isinstance(one, kinds.Callback):
            raise InputError(f"'callbacks' must be Keras callbacks, but it holds {one!r}.")
        if isinstance(one, (*unfit, kinds.BackupAndRestore, kinds.TensorBoard)):
            raise InputError(
                f"{type(one).__name__} needs a compiled keras.Model. A run keeps its own "
                "checkpoints and TensorBoard logs in run_dir, and `schedule` sets its rate."
            )
    return [] if callbacks is None else list(listed)


def history_of(run: RunDirectory) -> keras.callbacks.History:
    found = keras.callbacks.History()
    found.history = _read(run.path / _HISTORY)
    found.epoch = list(range(len(found.history.get("step", ()))))
    return found


def _read(path: Path) -> dict[str, list[float]]:
    return files.read_json(path) if path.is_file() else {}
