"""The training loop of every model."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from rich.console import Console

from vae_zoo.core import display, seeds
from vae_zoo.core.errors import DivergenceError, Stopped
from vae_zoo.core.io import files
from vae_zoo.core.training.checkpoints import Checkpoints, Position
from vae_zoo.core.training.keeper import Keeper
from vae_zoo.core.training.options import TrainingOptions, learning_rate_at
from vae_zoo.core.training.run_dir import RunDirectory
from vae_zoo.core.training.signals import StopRequest
from vae_zoo.core.training.step import LossFunction, TrainingStep
from vae_zoo.core.training.team import Team
from vae_zoo.core.training.watchers import Watchers

_LOG_EVERY = 25
_BATCHES_AHEAD = 2


@dataclasses.dataclass(frozen=True)
class Task:
    """What the loop needs to know of a model.

    Attributes:
        model: A built layer that owns all the weights.
        batch_at: Returns the arrays for a step, always the same for the same step. Replicas split
            each along its first axis, and all get the scalars.
        loss: Maps a batch and a stateless seed to named scalars, "loss" among them.
        validate: Returns named figures for the current weights.
        score: The figure by whose lowest value the best weights are picked.
        keep_last: Pick the last weights with a finite score instead.
        streams: Whether batches come from the disk. `tf.data` then reads ahead.
    """

    model: keras.Layer
    batch_at: Callable[[int], Any]
    loss: LossFunction
    validate: Callable[[], Mapping[str, float]]
    score: str
    keep_last: bool = False
    jit_compile: bool = True
    streams: bool = False


def train(
    task: Task,
    options: TrainingOptions,
    run: RunDirectory,
    console: Console,
    team: Team | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Position:
    """Trains from the run's latest checkpoint up to `options.num_steps`.

    Returns:
        The position of the best weights, which the model then holds.

    Raises:
        DivergenceError: Steps or validations kept giving non-finite values.
        Stopped: SIGINT or SIGTERM arrived.
    """
    team = team or Team()
    take_step = TrainingStep(task.model, task.loss, options, task.jit_compile, team)
    keeper = Keeper(task.model, take_step.optimizer, Checkpoints(run))
    start = int(team.from_chief(keeper.resume(console) if team.is_chief else 0))
    team.copy_from_chief([*task.model.variables, *take_step.optimizer.variables])
    validation_steps = _spread(options.num_validations, options.num_steps)
    skipped, saved = 0, start
    watchers = Watchers(
        callbacks if team.is_chief else (), task.model, run, start, validation_steps
    )
    with (
        _logging_to(run) if team.is_chief else contextlib.nullcontext(),
        display.TrainingProgress(console, start, options.num_steps) as bar,
        StopRequest() as stop,
    ):
        for step, batch in enumerate(_batches(task, range(start, options.num_steps)), start):
            learning_rate = learning_rate_at(step, options)
            seed = seeds.stateless(options.seed, "step", step)
            watchers.begin_step(step)
            applied, terms = take_step(batch, seed, learning_rate)
            watchers.end_step(step, terms)
            skipped = 0 if applied else skipped + 1
            done = step + 1
            if skipped == 1:
                bar.say(f"Skipping step {done}. Not finite: {_non_finite(terms)}.")
            if skipped >= options.max_skipped_steps:
                raise _divergence(keeper, f"{skipped} steps in a row, up to {done},", terms)
            if applied and (done % _LOG_EVERY == 0 or done in validation_steps):
                _log("train", {**terms, "learning_rate": learning_rate}, done)
            bar.advance(terms["loss"])
            if team.is_chief and (done in validation_steps or watchers.stops):
                figures = task.validate()
                _log("validation", figures, done)
                bar.validated(task.score, figures[task.score])
                watchers.end_epoch(done, terms, {"loss": figures[task.score], **figures})
                if done - skipped > saved and math.isfinite(figures[task.score]):
                    saved = done
                    keeper.save(Position(done, figures[task.score]), task.keep_last)
                elif (done == options.num_steps or watchers.stops) and keeper.best is None:
                    raise _divergence(keeper, "the last steps", {**terms, **figures})
            signal_number = team.largest(stop.number)
            due = signal_number or (applied and keeper.is_overdue())
            if team.is_chief and due and saved < done < options.num_steps:
                keeper.save_state(done)
            if signal_number:
                raise Stopped(signal_number, done)
            if callbacks and team.largest(watchers.stops):
                break
    watchers.end()
    best = Position(0, math.inf)
    if team.is_chief:
        if options.num_steps == 0:
            keeper.save(Position(0, task.validate()[task.score]))
        best = keeper.restore_best()
    team.copy_from_chief(task.model.variables)
    return Position(int(team.from_chief(best.step)), team.from_chief(best.score))


def _batches(task: Task, steps: range) -> Iterator[Any]:
    if not task.streams or not steps:
        yield from map(task.batch_at, steps)
        return
    failures: list[Exception] = []

    def read() -> Iterator[Any]:
        try:
            yield from map(task.batch_at, steps)
        except Exception as error:  # tf.data would wrap it, and its message, in a traceback.
            failures.append(error)

    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec(array.shape, array.dtype), task.batch_at(steps[0])
    )
    yield from tf.data.Dataset.from_generator(read, output_signature=signature).prefetch(
        _BATCHES_AHEAD
    )
    if failures:
        raise failures[0]


@contextlib.contextmanager
def _logging_to(run: RunDirectory) -> Iterator[None]:
    try:
        with tf.summary.create_file_writer(str(run.tensorboard)).as_default():
            yield
    except tf.errors.OpError as error:
        if str(run.tensorboard) not in error.message:
            raise
        raise files.write_failure(run.tensorboard, error.message.splitlines()[0]) from error


def _divergence(keeper: Keeper, when: str, terms: Mapping[str, float]) -> DivergenceError:
    kept = "".join(f"The last good checkpoint is {path}. " for path in keeper.files.states()[:1])
    return DivergenceError(
        f"Training diverged: {when} gave non-finite values in {_non_finite(terms)}.\n"
        f"{kept}Try a lower --learning_rate in a new --run_dir."
    )


def _spread(count: int, num_steps: int) -> set[int]:
    """Returns up to `count` evenly spaced steps, the last step among them."""
    return set(np.ceil(np.linspace(0, num_steps, min(count, num_steps) + 1)[1:]).astype(int))


def _non_finite(terms: Mapping[str, float]) -> str:
    return ", ".join(name for name, value in terms.items() if not math.isfinite(value))


def _log(group: str, values: Mapping[str, float], step: int) -> None:
    for name, value in values.items():
        tf.summary.scalar(f"{group}/{name}", value, step=step)
