"""Fits a network field with hidden states, by gradient descent on many short forecasts.

    state = encoder(the frames before a start)
    d state / dt = pace * field(state, level)[:size]
    signals = state[:count] + field(state, level)[size:] + level

The forecast state must also meet the encoder's later one. Without that, spare states count the
time since the start, and no filter could follow them. Signals are standardised, time is in steps,
and arrays are `[member, row, unit]`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.fitting import perceptrons
from ode2vae_tf.fitting.flow import STAGES
from ode2vae_tf.fitting.perceptrons import Perceptron, Tape
from ode2vae_tf.fitting.series import Series

PACE = 0.3
CONTEXT = 40
_FIELD_UNITS, _ENCODER_UNITS = (48, 48), (64, 64)
_BATCH = 64
_LEARNING_RATE, _WARM_UP = 6e-3, 20
_FIRST_HORIZON, _HORIZON = 6, 24
# Noise on each start teaches the field to draw nearby states in.
_START_NOISE = 0.003
_AGREEMENT, _SHRINKAGE = 0.3, 2e-3
# An error counts in units of the usual one at its lead, plus this.
_LEAST_ERROR = 0.005
# In chaos, one forecast's gradient may dwarf all the others'.
_MOST_PULL = 4.0
# States are of size 1. One that runs away stops here, short of overflowing.
_FURTHEST = 30.0
_STEPS_PER_KNOT, _LEVEL_RATE, _LEVEL_STIFFNESS = 300, 0.3, 20.0


class Weights(NamedTuple):
    """The layers of both networks, and the frames in a step."""

    encoder: Sequence[np.ndarray]
    field: Sequence[np.ndarray]
    skip: int

    @classmethod
    def initial(cls, count: int, size: int, skip: int, members: int, seed: int) -> "Weights":
        """For `count` signals and `size` states."""
        rng, units = np.random.default_rng(seed), size + count
        return cls(
            perceptrons.initial(rng, members, [CONTEXT * count, *_ENCODER_UNITS, size], 1.0),
            perceptrons.initial(rng, members, [units, *_FIELD_UNITS, units], 0.1),
            skip,
        )


class Descent:
    """Args:
    values: The series' signals, standardised.
    """

    def __init__(self, weights: Weights, series: Series, values: np.ndarray, seed: int) -> None:
        self._encoder, self._field = Perceptron(weights.encoder), Perceptron(weights.field)
        self._skip, self._series, self._rng = weights.skip, series, np.random.default_rng(seed)
        self._members, _, self._size = weights.encoder[-1].shape
        self._values = values.astype(np.float32)
        # The encoder sees the mean of each step's frames, with no value missing.
        filled = series.pieces(series.replace(values=values).interpolated())
        self._smooth = np.concatenate([_trailing_mean(one, self._skip) for one in filled])
        pieces = series.pieces(np.arange(len(series)))
        self._first, self._last = (
            np.concatenate([np.full(len(one), one[end]) for one in pieces]) for end in (0, -1)
        )
        self._starts = np.flatnonzero(np.arange(len(series)) + self._skip <= self._last)
        self._knot = np.arange(len(series)) / (_STEPS_PER_KNOT * self._skip)
        knots = int(self._knot[-1]) + 2
        self._levels = np.zeros((self._members, knots, values.shape[1]), np.float32)
        self._level_size = np.zeros(1)
        self._usual = np.ones((_HORIZON + 1, 1, 1, values.shape[1]), np.float32)

    @property
    def weights(self) -> Weights:
        return Weights(self._encoder.layers, self._field.layers, self._skip)

    def path(self) -> np.ndarray:
        """Returns the encoder's state at each frame, and then the levels."""
        frames = np.tile(np.arange(len(self._series)), (self._members, 1))
        levels = self._levels_at(frames)
        return np.concatenate([self._encoder(self._contexts(frames, levels))[0], levels], -1)

    def steps(self, num_steps: int, is_new: bool) -> Iterator[int]:
        """New weights start on short forecasts, and trained ones at a lower rate."""
        for step in range(num_steps):
            done = step / num_steps
            grown = min(1, 1.5 * done) if is_new else 1
            horizon = int(_FIRST_HORIZON + grown * (_HORIZON - _FIRST_HORIZON))
            starts = self._rng.choice(self._starts, (self._members, _BATCH))
            noise = self._rng.standard_normal((*starts.shape, self._size), np.float32)
            meeting = int(self._rng.integers(horizon // 2, horizon + 1))
            agreement = _AGREEMENT * min(1, 3 * grown)
            by_level = self._pull(starts, _START_NOISE * noise, horizon, meeting, agreement)
            rate = _LEARNING_RATE * min(1, 2 * (1 - done))
            self._move_levels(starts, by_level, rate * _LEVEL_RATE)
            rate *= min(1, (step + 1) / _WARM_UP) if is_new else min(0.4, done)
            self._encoder.descend(rate)
            self._field.descend(rate)
            yield step + 1

    @np.errstate(all="ignore")
    def _pull(
        self, starts: np.ndarray, noise: np.ndarray, horizon: int, meeting: int, agreement: float
    ) -> np.ndarray:
        """Gives both networks the loss's gradient, and returns that by each start's level."""
        size, count = self._size, self._values.shape[1]
        frames = starts + self._skip * np.arange(horizon + 1)[:, None, None]
        exists, frames = frames <= self._last[starts], np.minimum(frames, self._last[starts])
        lengths = np.diff(self._series.times[frames], axis=0) / (self._series.gap * self._skip)
        lengths = PACE * lengths.astype(np.float32)[..., None]
        levels = self._levels_at(starts)
        contexts = [self._contexts(at, levels) for at in (starts, frames[meeting])]
        encoded, encoding = self._encoder(np.concatenate(contexts, 1))
        first, met = np.split(encoded, 2, 1)

        states, shown, tapes = self._forecast(np.concatenate([first + noise, levels], -1), lengths)
        errors = states[..., :count] + shown + levels - self._values[frames]
        weight = 1 / (starts.shape[1] * horizon)
        by_shown = weight * self._scaled(np.where(exists[..., None], errors, np.nan))
        by_states = weight * _SHRINKAGE * states
        by_states[..., :count] += by_shown
        by_states[..., size:] = by_shown
        apart = states[meeting, ..., :size] - met
        distance = np.linalg.norm(apart, axis=-1, keepdims=True)
        usual = np.nanmean(distance) + _LEAST_ERROR
        by_meeting = agreement / starts.shape[1] * apart / usual / np.hypot(distance, usual)
        by_states[meeting, ..., :size] += by_meeting

        by_first = self._backwards(by_states, by_shown, lengths, tapes)
        self._encoder.pull(encoding, np.concatenate([by_first[..., :size], -by_meeting], 1))
        return np.asarray(by_first[..., size:])

    def _forecast(
        self, state: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[Tape]]:
        """Returns, at each lead, the state and the field's part of the signals. It uses RK4."""
        states, shown, tapes = [], [], []
        for length in [*lengths, None]:
            states.append(state)
            after = rate = state
            step = 0.0 if length is None else length
            for place, weight in STAGES[: 1 if length is None else None]:
                rate, tape = self._field(state + (place * step) * rate if place else state)
                tapes.append(tape)
                if not place:
                    shown.append(rate[..., self._size :].copy())
                rate[..., self._size :] = 0
                after = after + (weight * step) * rate
            state = after.clip(-_FURTHEST, _FURTHEST)
        return np.stack(states), np.stack(shown), tapes

    def _backwards(
        self, by_states: np.ndarray, by_shown: np.ndarray, lengths: np.ndarray, tapes: list[Tape]
    ) -> np.ndarray:
        size = self._size
        by_output = np.concatenate([0 * by_states[-1, ..., :size], by_shown[-1]], -1)
        adjoint = by_states[-1] + self._field.pull(tapes.pop(), by_output)
        for lead in reversed(range(len(lengths))):
            sizes = np.linalg.norm(adjoint, axis=-1, keepdims=True)
            adjoint *= np.minimum(1, _MOST_PULL * sizes.mean(1, keepdims=True) / (sizes + 1e-20))
            before, later = adjoint + by_states[lead], 0.0
            for place, weight in reversed(STAGES):
                by_output = lengths[lead] * (weight * adjoint + later)
                by_output[..., size:] = 0 if place else by_shown[lead]
                inner = self._field.pull(tapes.pop(), by_output)
                before += inner
                later = place * inner
            adjoint = before
        return np.asarray(adjoint)

    def _scaled(self, errors: np.ndarray) -> np.ndarray:
        """The gradient of sqrt(1 + (error / usual)^2), in which a lost forecast counts little."""
        seen, leads = np.isfinite(errors), len(errors)
        errors = np.where(seen, errors, 0)
        counts = seen.sum((1, 2), keepdims=True, dtype=np.float32).clip(1)
        sizes = np.abs(errors).clip(0, 3).sum((1, 2), keepdims=True) / counts
        self._usual[:leads] += 0.1 * (sizes - self._usual[:leads])
        self._usual[leads:] = self._usual[leads - 1]
        usual = self._usual[:leads] + _LEAST_ERROR
        return np.asarray(errors / usual / np.hypot(errors, usual))

    def _contexts(self, frames: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The first frame of a stretch stands in for those before it."""
        past = frames[..., None] - self._skip * np.arange(CONTEXT)
        values = self._smooth[np.maximum(past, self._first[frames][..., None])]
        return np.asarray(values - levels[:, :, None]).reshape(*frames.shape, -1)

    def _levels_at(self, frames: np.ndarray) -> np.ndarray:
        """An apparatus drifts, so each signal has a level, which is linear between knots."""
        share, knot = np.modf(self._knot[frames])
        members, share = np.arange(self._members)[:, None], share[..., None].astype(np.float32)
        before, after = (self._levels[members, knot.astype(int) + at] for at in (0, 1))
        return np.asarray(before + share * (after - before))

    def _move_levels(self, starts: np.ndarray, by_level: np.ndarray, rate: float) -> None:
        share, knot = np.modf(self._knot[starts])
        gradient, members = np.zeros_like(self._levels), np.arange(self._members)[:, None]
        for at, weight in enumerate((1 - share, share)):
            pulls = np.nan_to_num(weight[..., None] * by_level)
            np.add.at(gradient, (members, knot.astype(int) + at), pulls)
        gradient -= gradient.mean(1, keepdims=True)
        bends = scipy.ndimage.correlate1d(self._levels, [-1, 2, -1], 1, mode="nearest")
        gradient += _LEVEL_STIFFNESS * bends / gradient.shape[1]
        size = np.sqrt(np.square(gradient).mean())
        self._level_size = np.maximum(0.98 * self._level_size, size + 1e-12)
        self._levels -= rate * gradient / self._level_size


def level_diffusion(levels: np.ndarray, skip: int) -> np.ndarray:
    """Takes `[member, frame, signal]` to the variance that each level gains in a frame."""
    lag = min(_STEPS_PER_KNOT * skip, levels.shape[1] - 1)
    return np.asarray(
        np.square(levels[:, lag:] - levels[:, :-lag]).mean((0, 1), float) / lag + 1e-12
    )


def _trailing_mean(values: np.ndarray, count: int) -> np.ndarray:
    padded = np.pad(values, [(count - 1, 0), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, count, 0)
    return np.asarray(windows.mean(-1), np.float32)
