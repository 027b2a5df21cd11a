"""The baselines of a backtest. They learn from the rows before the test, as the model did."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data import angles, components, spectrum
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.scoring import curves
from ode2vae_tf.scoring.arx import Arx
from vae_zoo.core.io.arrays import Arrays

_MAX_COLUMNS, _NUM_COMPONENTS = 8, 5
_FEW_STEPS, _MAX_STEPS = 1000, 3000
_MAX_PIECES = 2000
_LEAST_FOR_A_CURVE = 12
TRIVIAL = ("training_mean", "last_context_frame")


class DrivenRivals(NamedTuple):
    """Those of a free run, whose times are all the rows from its start on."""

    linear: Arx | None
    mean: np.ndarray

    def forecast(self, timeline: Timeline, start: int, times: np.ndarray) -> Arrays:
        shape = len(times), *self.mean.shape
        found = {"arx": self.linear.free_run(timeline, start).reshape(shape)} if self.linear else {}
        return found | {"training_mean": np.broadcast_to(self.mean, shape)}


class Rivals:
    """Args:
    mean, unit: The training frames' mean and spread, in the data's units.
    reach, history: The most rows that a forecast goes ahead, and the fewest that it is given.
    stride: The rows that can be averaged with no loss.
    """

    def __init__(
        self,
        known: Sequence[Timeline],
        spec: DataSpec,
        mean: np.ndarray,
        unit: np.ndarray,
        reach: float,
        history: int,
        stride: int,
    ) -> None:
        known = known[:: 1 + len(known) // _MAX_PIECES]
        self._spec, self._mean = spec, mean
        self._stride = max(
            min(stride, math.ceil(reach / _FEW_STEPS)), math.ceil(reach / _MAX_STEPS)
        )
        self._basis = components.Components(
            mean.ravel(), unit.ravel(), np.eye(min(mean.size, _MAX_COLUMNS))
        )
        if mean.size > _MAX_COLUMNS:
            self._basis = components.principal(
                [one.frames for one in known], mean, np.ones(1), _NUM_COMPONENTS
            )
        pieces = [self._even(one) for one in known]
        self._frequency = spectrum.fundamental(pieces) if spec.is_image else None
        longest = min(history // self._stride, max(map(len, pieces)) - 1)
        orders = sorted({min(order, longest) for order in curves.ORDERS} - {0})
        self._forecasters: dict[str, Any] = {}
        if spec.is_image:
            return
        for order in orders:
            self._forecasters[f"autoregression/{order}"] = curves.fit_autoregression(pieces, order)
        for order in curves.joint_orders(pieces, longest):
            joint = curves.fit_autoregression(pieces, order, jointly=True)
            self._forecasters[f"vector_autoregression/{order}"] = joint
        for order in [one for one in curves.ANALOGUE_ORDERS if 2 * one <= longest]:
            self._forecasters[f"nearest_analogue/{order}"] = curves.Analogue(pieces, order)

    def forecast(self, timeline: Timeline, start: int, times: np.ndarray) -> Arrays:
        """Returns `[time, *event]` by name. Each order of a baseline has a name of its own."""
        spec, shape = self._spec, (len(times), *self._spec.event_shape)
        past, last = timeline.until(start), self._mean
        for frame in past.frames[-50:]:
            last = np.where(np.isnan(frame), last, frame)
        found = dict(
            zip(
                TRIVIAL,
                (np.broadcast_to(frame, shape) for frame in (self._mean, last)),
                strict=True,
            )
        )
        rows = (times - past.times[-1]) / spec.frame_gap
        if spec.is_image:
            return found | self._repeated(past, rows)
        even = self._even(past)
        steps = (rows + (self._stride - 1) / 2) / self._stride
        scores = {name: one.forecast(even, steps) for name, one in self._forecasters.items()}
        if len(even) >= _LEAST_FOR_A_CURVE:
            columns = [curves.damped_oscillation(column[:, None], steps) for column in even.T]
            scores["damped_oscillation"] = np.concatenate(columns, 1)
        return found | {
            name: self._basis.frames(part).reshape(shape) for name, part in scores.items()
        }

    def _repeated(self, past: Timeline, rows: np.ndarray) -> Arrays:
        if self._frequency is None:
            return {}
        period = 2 * math.pi / self._frequency * self._stride
        earlier = past.times[-1] + (rows - period * np.ceil(rows / period)) * self._spec.frame_gap
        nearest = np.interp(earlier, past.times, np.arange(past.size)).round().astype(int)
        return {
            "repeated_last_period": np.where(
                np.isnan(past.frames[nearest]), self._mean, past.frames[nearest]
            )
        }

    def _even(self, timeline: Timeline) -> np.ndarray:
        """Returns its scores on an even grid, as means of `stride` rows that end with its last."""
        frames = timeline.frames
        if self._spec.angles:
            frames = angles.unwrapped(frames, self._spec.turns)
        if self._mean.size > _MAX_COLUMNS:
            scores = self._basis.scores(frames)
        else:
            scores = (frames.reshape(len(frames), -1) - self._basis.mean) / self._basis.unit
        even = spectrum.on_grid(
            scores[::-1], (timeline.times[-1] - timeline.times[::-1]) / self._spec.frame_gap
        )
        size = min(self._stride, len(even))
        return np.asarray(
            even[: len(even) // size * size].reshape(-1, size, even.shape[1]).mean(1)[::-1]
        )
