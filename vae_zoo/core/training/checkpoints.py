"""Checkpoints: `.npz` files keyed by variable path.

`tf.train.Checkpoint` silently drops Keras 3 layers held in lists, so each variable is named here.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import keras
import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays
from vae_zoo.core.training import formats
from vae_zoo.core.training.run_dir import RunDirectory

Variables = Mapping[str, keras.Variable]
Layer = TypeVar("Layer", bound=keras.Layer)
_NUM_KEPT = 2


class Position(NamedTuple):
    """Where a checkpoint stands in its run."""

    step: int
    score: float


def key_of(variable: keras.Variable) -> str:
    """Returns a variable's name in checkpoints: its path, unless `set_key` gave it another."""
    return str(getattr(variable, "checkpoint_key", variable.path))


def set_key(variable: keras.Variable, key: str) -> None:
    """For a variable whose path may differ between processes, since Keras numbers its layers."""
    variable.checkpoint_key = key


class KeyedSlots(keras.optimizers.Optimizer):
    """Names the state that an optimiser keeps for a weight after that weight's key."""

    def add_variable_from_reference(
        self, reference_variable: keras.Variable, name: str = "var", initializer: str = "zeros"
    ) -> keras.Variable:
        slot = super().add_variable_from_reference(reference_variable, name, initializer)
        set_key(slot, f"{self.name}/{key_of(reference_variable).replace('/', '_')}_{name}")
        return slot


def by_path(variables: Iterable[keras.Variable]) -> dict[str, keras.Variable]:
    named: dict[str, keras.Variable] = {}
    for variable in variables:
        if named.setdefault(key_of(variable), variable) is not variable:
            raise ValueError(f"Two variables share the path '{key_of(variable)}'.")
    return named


def _position(values: arrays.Arrays) -> Position:
    return Position(int(values["step"]), float(values["score"]))


class Checkpoints:
    """A run's best weights, and its latest training states for resuming."""

    def __init__(self, run: RunDirectory) -> None:
        self._run = run
        self.directory = run.checkpoints
        self.best = self.directory / "best.npz"

    def save(
        self,
        path: Path,
        variables: Variables,
        position: Position,
        more: arrays.Arrays | None = None,
    ) -> None:
        values = {name: variable.numpy() for name, variable in variables.items()} | (more or {})
        header = position._asdict() | {formats.VERSION_KEY: self._run.format_version}
        arrays.write_npz(path, values | {name: np.asarray(one) for name, one in header.items()})

    def restore(self, path: Path, variables: Variables) -> Position:
        """Assigns all of `variables`, or none if the file does not fit them."""
        return self.assign(path, self._read(path), variables)

    def assign(self, path: Path, values: arrays.Arrays, variables: Variables) -> Position:
        for name, variable in variables.items():
            found = values[name].shape if name in values else "missing"
            if found != tuple(variable.shape):
                raise InputError(
                    f"{path} does not fit this model: '{name}' should have shape "
                    f"{tuple(variable.shape)}, but it is {found}."
                )
        for name, variable in variables.items():
            variable.assign(values[name])
        return _position(values)

    def _read(self, path: Path) -> arrays.Arrays:
        stored = arrays.read_npz(path, required=Position._fields, optional=None)
        return self._run.migrated_weights(path, stored)

    def states(self) -> list[Path]:
        """Returns the training states, newest first."""
        return sorted(self.directory.glob("step_*.npz"), reverse=True)

    def save_state(self, variables: Variables, position: Position) -> None:
        self.save(self.directory / f"step_{position.step:09d}.npz", variables, position)
        for old in self.states()[_NUM_KEPT:]:
            old.unlink()

    def best_position(self) -> Position | None:
        if not self.best.exists():
            return None
        return _position(arrays.read_npz(self.best, required=Position._fields))

    def restore_best(self, variables: Variables) -> Position:
        return self.assign(self.best, self.best_arrays(), variables)

    def best_arrays(self) -> arrays.Arrays:
        if not self.best.exists():
            raise InputError(
                f"{self.best} is missing: the run has not reached its first validation, or the "
                "file was deleted. Run its training command again, which writes it."
            )
        if self.best_is_damaged():
            raise InputError(
                f"{self.best} is damaged. Run its training command again, which replaces it."
            )
        return self._read(self.best)

    def has_best(self) -> bool:
        return self.best.exists() and not self.best_is_damaged()

    def best_is_damaged(self) -> bool:
        try:
            return self.best.exists() and not arrays.read_npz(self.best, Position._fields, None)
        except InputError:
            return True


def with_best_weights(model: Layer, run: RunDirectory) -> Layer:
    Checkpoints(run).restore_best(by_path(model.variables))
    return model
