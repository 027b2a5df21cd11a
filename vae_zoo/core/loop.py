"""The training loop of every model."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console

from vae_zoo.core import checkpoints, display, seeds
from vae_zoo.core.checkpoints import Checkpoints, Position
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.core.run_dir import RunDirectory
from vae_zoo.core.step import LossFunction, TrainingStep
from vae_zoo.core.training_options import TrainingOptions, learning_rate_at

_LOG_EVERY = 25


@dataclasses.dataclass(frozen=True)
class Task:
    """What the loop needs to know of a model.

    Attributes:
        model: A built layer that owns all the weights.
        batch_at: Returns the arrays for a step, always the same for the same step.
        loss: Maps a batch and a stateless seed to named scalars, "loss" among them.
        validate: Returns named figures for the current weights.
        score: The figure by whose lowest value the best weights are picked.
        keep_last: Pick the last weights with a finite score instead.
    """

    model: keras.Layer
    batch_at: Callable[[int], Any]
    loss: LossFunction
    validate: Callable[[], Mapping[str, float]]
    score: str
    keep_last: bool = False
    jit_compile: bool = True


def train(task: Task, options: TrainingOptions, run: RunDirectory, console: Console) -> Position:
    """Trains from the run's latest checkpoint up to `options.num_steps`.

    Returns:
        The position of the best weights, which the model then holds.

    Raises:
        DivergenceError: Steps or validations kept giving non-finite values.
    """
    take_step = TrainingStep(task.model, task.loss, options, task.jit_compile)
    keeper = _Keeper(task.model, take_step.optimizer, Checkpoints(run.checkpoints))
    start = keeper.resume(console)
    validation_steps = _spread(options.num_validations, options.num_steps)
    writer = tf.summary.create_file_writer(str(run.tensorboard))
    skipped, saved = 0, start
    with writer.as_default(), display.TrainingProgress(console, start, options.num_steps) as bar:
        for step in range(start, options.num_steps):
            learning_rate = learning_rate_at(step, options)
            seed = seeds.stateless(options.seed, "step", step)
            applied, terms = take_step(task.batch_at(step), seed, learning_rate)
            skipped = 0 if applied else skipped + 1
            done = step + 1
            if skipped == 1:
                bar.say(f"Skipping step {done}. Not finite: {_non_finite(terms)}.")
            if skipped >= options.max_skipped_steps:
                raise keeper.divergence(f"{skipped} steps in a row, up to {done},", terms)
            if applied and (done % _LOG_EVERY == 0 or done in validation_steps):
                _log("train", {**terms, "learning_rate": learning_rate}, done)
            bar.advance(terms["loss"])
            if done in validation_steps:
                figures = task.validate()
                _log("validation", figures, done)
                bar.validated(task.score, figures[task.score])
                if done - skipped > saved and math.isfinite(figures[task.score]):
                    saved = done
                    keeper.save(Position(done, figures[task.score]), task.keep_last)
                elif done == options.num_steps and keeper.best is None:
                    raise keeper.divergence("the last steps", {**terms, **figures})
    if options.num_steps == 0:
        keeper.save(Position(0, task.validate()[task.score]))
    return keeper.restore_best()


class _Keeper:
    """Saves and restores the training state and the best weights."""

    def __init__(self, model: keras.Layer, optimizer: keras.Optimizer, files: Checkpoints) -> None:
        self._weights = checkpoints.by_path(model.variables)
        self._state = checkpoints.by_path([*model.variables, *optimizer.variables])
        self._files = files
        self.best = files.best_position()

    def resume(self, console: Console) -> int:
        """Loads the newest readable state and returns its step."""
        states = self._files.states()
        if not states:
            self._files.save_state(self._state, Position(0, math.inf))
        for path in states:
            try:
                step = checkpoints.restore(path, self._state).step
            except InputError as error:
                if path == states[-1]:
                    raise
                console.print(f"{error} Using the checkpoint before it.")
            else:
                console.print(f"Resuming from step {step}.")
                return step
        return 0

    def save(self, position: Position, always_best: bool = False) -> None:
        # The best goes first: a run killed between the two writes repeats steps but loses nothing.
        if always_best or self.best is None or position.score < self.best.score:
            checkpoints.save(self._files.best, self._weights, position)
            self.best = position
        self._files.save_state(self._state, position)

    def restore_best(self) -> Position:
        return self._files.restore_best(self._weights)

    def divergence(self, when: str, terms: Mapping[str, float]) -> DivergenceError:
        return DivergenceError(
            f"Training diverged: {when} gave non-finite values in {_non_finite(terms)}.\n"
            f"The last good checkpoint is {self._files.states()[0]}. "
            "Try a lower --learning_rate in a new --run_dir."
        )


def _spread(count: int, num_steps: int) -> set[int]:
    """Returns up to `count` evenly spaced steps, the last step among them."""
    return set(np.ceil(np.linspace(0, num_steps, min(count, num_steps) + 1)[1:]).astype(int))


def _non_finite(terms: Mapping[str, float]) -> str:
    return ", ".join(name for name, value in terms.items() if not math.isfinite(value))


def _log(group: str, values: Mapping[str, float], step: int) -> None:
    for name, value in values.items():
        tf.summary.scalar(f"{group}/{name}", value, step=step)
