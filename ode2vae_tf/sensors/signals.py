"""Chooses the few signals that a law is fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import components, spectrum
from ode2vae_tf.data.components import Components
from ode2vae_tf.data.spec import DataSpec, Statistics
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.equations.naming import spelled
from ode2vae_tf.sensors.readout import read_signals

MAX_COLUMNS = 12
_NUM_COMPONENTS, _IMAGE_COMPONENTS = 8, 64
_VALUES_AT_ONCE = 2**24


class Signals(NamedTuple):
    """The arrays are those of a `Readout`.

    Attributes:
        labels: The data's name for each signal.
        turns: For each signal, the period of an angle, or 0.
        are_components: Whether they end in principal components, of which a law may use fewer.
        need_painting: Whether frames are more than linear in them, as a video's are.
    """

    spec: DataSpec
    statistics: Statistics
    labels: list[str]
    turns: np.ndarray
    readout: np.ndarray
    shift: np.ndarray
    direct: np.ndarray
    are_components: bool = False
    need_painting: bool = False

    def names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns those of the signals and of the controls, as equations spell them."""
        given, count = self.spec.labels.control_columns, len(self.spec.controls)
        names = spelled([*self.labels, *(given or [f"control_{at}" for at in range(count)])])
        return names[: len(self.labels)], names[len(self.labels) :]

    def scaled(self, frames: np.ndarray) -> np.ndarray:
        return scaled(frames, self.spec, self.statistics)

    def read(self, frames: np.ndarray) -> np.ndarray:
        parts = np.array_split(frames, 1 + frames.size // _VALUES_AT_ONCE)
        readout = self.readout.astype(np.float32)
        return np.concatenate(
            [read_signals(self.scaled(one), readout, self.shift) for one in parts]
        )

    def leading(self, count: int) -> "Signals":
        kept = {
            name: getattr(self, name)[:count] for name in ("labels", "turns", "shift", "direct")
        }
        return self._replace(readout=self.readout[:, :count], **kept)

    def residual(self, frames: np.ndarray) -> np.ndarray:
        """Returns the deviation of what the signals leave unexplained of each scaled value."""
        frames = frames[:: 1 + frames.size // _VALUES_AT_ONCE]
        misses = self.scaled(frames) - (self.read(frames) - self.shift) @ self.direct
        return np.asarray(np.sqrt(np.ma.masked_invalid(misses**2).mean(0).filled(0)))


def choose(
    train: Sequence[Timeline],
    spec: DataSpec,
    statistics: Statistics,
    labels: Sequence[str],
    most: int = MAX_COLUMNS,
) -> Signals:
    """Up to `most` values, and angles, are signals as they are. `labels` names a frame's values."""
    scale, turns, scored = statistics.scale.ravel(), spec.turns.ravel(), spec.is_scored.ravel()
    is_wide = scored.sum() > most
    columns = np.flatnonzero(turns if is_wide else scored)
    picks = (np.arange(len(scale))[:, None] == columns).astype(float)
    level = spec.restored(statistics.mean).ravel()
    names = [labels[column] for column in columns.tolist()]
    own = picks * scale[:, None], level[columns], picks.T / scale
    found = Signals(spec, statistics, names, turns[columns], *own)
    if not is_wide:
        return found
    # A table's columns may have any units. An array's values share one, and large ones matter more.
    weight = np.where(scored & (turns == 0), 1 if spec.labels.columns else scale, 1e-30)
    weight /= weight.max()
    pieces, count = [one.frames for one in train], _NUM_COMPONENTS
    if spec.is_image:
        count = _IMAGE_COMPONENTS
    basis = components.principal(pieces, level, scale / weight, count)
    readout = basis.directions * weight[:, None]
    if spec.is_image:
        readout = readout @ _purest(basis, train, spec.frame_gap)
        painted = ["swing"], np.zeros(1), readout, np.zeros(1), np.zeros_like(readout.T)
        return Signals(spec, statistics, *painted, need_painting=True)
    zeros = np.zeros(readout.shape[1])
    return found._replace(
        labels=[*names, *(f"pc{index + 1}" for index in range(len(zeros)))],
        turns=np.append(found.turns, zeros),
        readout=np.hstack([found.readout, readout]),
        shift=np.append(found.shift, zeros),
        direct=np.vstack([found.direct, basis.directions.T / weight * (scored & (turns == 0))]),
        are_components=True,
    )


def scaled(frames: np.ndarray, spec: DataSpec, statistics: Statistics) -> np.ndarray:
    """Rounds as a model does, in float32."""
    mean, scale = np.float32(statistics.mean), np.float32(statistics.scale)
    return np.asarray((spec.centred(frames) - mean) / scale).reshape(len(frames), -1)


def _purest(basis: Components, train: Sequence[Timeline], gap: float) -> np.ndarray:
    """Returns the mixture of components that is nearest to one sine wave, with a spread of 1.

    A moving object shows in many harmonics. That mixture is about its position.
    """
    scores = [spectrum.on_grid(basis.scores(one.frames), one.times / gap) for one in train]
    inputs = np.concatenate([piece - piece.mean(0) for piece in scores])
    mixture = np.eye(inputs.shape[1], 1)
    if (frequency := spectrum.fundamental(scores)) is not None:
        waves = np.concatenate([spectrum.in_band(piece, frequency).real for piece in scores])
        target = waves @ np.linalg.svd(waves, full_matrices=False)[2][0]
        gram = inputs.T @ inputs
        ridge = 1e-3 * np.trace(gram) / len(gram) * np.eye(len(gram))
        mixture = np.linalg.solve(gram + ridge, inputs.T @ target)[:, None]
    return np.asarray(mixture / (inputs @ mixture).std().clip(1e-12))
