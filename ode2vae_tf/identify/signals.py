"""Chooses the few signals that a law is fitted to, and how far their rows can be thinned."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import angles, components, spectrum
from ode2vae_tf.data.components import Components
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.networks.sensor import read_signals
from vae_zoo.core.errors import InputError

MAX_SIGNALS = 4
_NUM_COMPONENTS = 64
_FRAMES_IN_MAIN_PERIOD, _FRAMES_IN_ANY_PERIOD, _FAINTEST = 25, 10, 1e-3
_FRAMES_WITHOUT_PERIOD = 1024
_RADIANS_IN_FRAME = 0.3
_VALUES_AT_ONCE = 2**24


class Readout(NamedTuple):
    """signals = (frame - mean) / unit @ matrix + shift, with flat frames.

    Attributes:
        columns: The value that each of the first signals is, as far as they are single values.
    """

    mean: np.ndarray
    unit: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray
    columns: list[int]

    def scaled(self, frames: np.ndarray) -> np.ndarray:
        return np.asarray((frames.reshape(len(frames), -1) - self.mean) / self.unit, np.float32)

    def signals(self, frames: np.ndarray) -> np.ndarray:
        parts = np.array_split(frames, 1 + frames.size // _VALUES_AT_ONCE)
        return np.concatenate(
            [read_signals(self.scaled(part), self.matrix, self.shift) for part in parts]
        )


def choose(
    pieces: Sequence[np.ndarray],
    steps: Sequence[np.ndarray],
    spec: DataSpec,
    mean: np.ndarray,
    unit: np.ndarray,
) -> Readout:
    """Takes training frames, their times in gaps, and the scaler's `mean` and `unit`."""
    if len(spec.angles) > MAX_SIGNALS:
        raise InputError(f"--angle_columns takes at most {MAX_SIGNALS} columns.")
    mean, unit, turns = mean.ravel(), unit.ravel(), dict(spec.angles)
    others = [int(at) for at in np.flatnonzero(spec.is_scored) if at not in turns]
    if len(turns) + len(others) <= MAX_SIGNALS or turns:
        columns = [*turns, *others] if len(turns) + len(others) <= MAX_SIGNALS else list(turns)
        matrix, shift = np.zeros((len(mean), len(columns)), np.float32), np.zeros(len(columns))
        matrix[columns, np.arange(len(columns))] = 1
        for signal, (column, turn) in enumerate(turns.items()):
            matrix[column, signal] = unit[column] * 2 * math.pi / turn
            radians = (
                (np.concatenate([piece[:, column] for piece in pieces]) - mean[column])
                * 2
                * math.pi
                / turn
            )
            shift[signal] = -np.angle(np.nansum(np.exp(1j * radians)))
        return Readout(mean, unit, matrix, shift, columns)
    found = components.principal(
        pieces, mean, unit, _NUM_COMPONENTS if spec.is_image else MAX_SIGNALS
    )
    scores = [
        spectrum.on_grid(found.scores(piece), at) for piece, at in zip(pieces, steps, strict=True)
    ]
    mixture = _purest(found, scores) if spec.is_image else np.eye(scores[0].shape[1])
    mixture = mixture / (np.concatenate(scores) @ mixture).std(0).clip(1e-12)
    matrix = (found.directions @ mixture).astype(np.float32)
    return Readout(mean, unit, matrix, np.zeros(matrix.shape[1]), [])


def _purest(found: Components, scores: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the mixture of components that is nearest to one sine wave.

    A moving object shows in many harmonics. That mixture is about its position.
    """
    frequency = spectrum.fundamental(scores)
    if frequency is None:
        return np.eye(found.directions.shape[1], 1)
    waves = np.concatenate([spectrum.in_band(piece, frequency).real for piece in scores])
    target = waves @ np.linalg.svd(waves, full_matrices=False)[2][0]
    inputs = np.concatenate([piece - piece.mean(0) for piece in scores])
    gram = inputs.T @ inputs
    ridge = 1e-3 * np.trace(gram) / len(gram) * np.eye(len(gram))
    return np.asarray(np.linalg.solve(gram + ridge, inputs.T @ target)[:, None])


def time_scales(
    pieces: Sequence[np.ndarray], turns: Sequence[float], stride: int | None
) -> tuple[int, float]:
    """Returns the rows in a frame, unless given, and the pace of the motion in radians a row.

    Args:
        pieces: Signals on an even grid of rows, with angles unwrapped.
    """
    is_angle = np.array(turns) > 0
    changes = np.abs(
        np.concatenate(
            [angles.wrapped(np.diff(piece, axis=0), np.array(turns)) for piece in pieces]
        )
    )
    peaks = spectrum.peaks([np.where(is_angle, np.sin(piece), piece) for piece in pieces])
    longest = max(map(len, pieces))
    if peaks:
        pace = peaks[0].frequency
        fastest = max(peak.frequency for peak in peaks if peak.power > _FAINTEST * peaks[0].power)
        most = 2 * math.pi / max(pace * _FRAMES_IN_MAIN_PERIOD, fastest * _FRAMES_IN_ANY_PERIOD)
    else:
        most = math.ceil(longest / _FRAMES_WITHOUT_PERIOD)
        pace = 0.1 / most
    if is_angle.any() and changes.size:
        # Over many rows, so that noise does not pass for speed.
        lag = max(1, min(int(most), longest - 1))
        moves = (
            np.concatenate([np.abs(piece[lag:] - piece[:-lag])[:, is_angle] for piece in pieces])
            / lag
        )
        most = min(most, _RADIANS_IN_FRAME / max(np.quantile(moves, 0.9), 1e-9))
        pace = max(pace, float(np.sqrt(np.mean(np.square(moves)))))
    return stride or max(1, int(most)), pace
