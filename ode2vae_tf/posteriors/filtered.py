"""The posterior of a law's state, from a Kalman filter over all the history that helps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.fields.law import LawField
from ode2vae_tf.posteriors import frames, kalman
from ode2vae_tf.solvers import scanning
from ode2vae_tf.solvers.drive import Drive

# The fit is judged on about so many of the latest frames, and as many usual errors count with them.
_JUDGED_FRAMES, _USUAL_ERRORS = 200, 4
# Errors that are up to so many times the usual ones are no misfit.
TOLERATED = 2.0


class Pace(NamedTuple):
    """Attributes:
    stride: The rows that are averaged to one frame. With 0, each row is a frame as it is.
    history: The most frames that count: some 25 periods. Older ones would change little.
    memory: The frames that are nearly as good, which a backtest's many forecasts are given.
    usual_error: The typical size of its one-step errors on the training rows, in deviations.
        With 0, no context is judged.
    """

    stride: int = 0
    history: int = 1024
    memory: int = 1024
    usual_error: float = 0.0


class Filtered:
    """Its belief has, for each member of the law:

        times, means  the frames' times, and the state after each: `[batch, frame, member, state]`
        factor        the Cholesky factor of the last covariance, with the moving states first
        errors        the size of the latest one-step errors, in deviations, and their number
        parameters    values that take the place of the fitted ones, or NaN
        doubt         1, or 0 where a stated state must give one path, and no mean of many
        turns         what to add to each signal, for an angle to go on from its last given value

    Args:
        read: Maps frames to signals.
    """

    reads_history = True

    def __init__(
        self,
        field: LawField,
        read: Callable[[tf.Tensor], tf.Tensor],
        spec: DataSpec,
        pace: Pace,
        tuning: kalman.Tuning,
    ) -> None:
        self.pace, self.tuning, self._field, self._read = pace, tuning, field, read
        self._row_gap, self.stride = spec.frame_gap, max(1, pace.stride)
        self.history, self.gap = pace.history * self.stride, field.gap
        self.order = np.argsort(~field.moving, kind="stable")
        self._turns = np.array([signal.turn for signal in field.law.signals.values()], float)

    @property
    def memory(self) -> int:
        return self.pace.memory * self.stride

    def used(self, rows: Any) -> Any:
        return rows

    def infer(self, context: tf.Tensor, given: tf.Tensor, drive: Drive | None) -> dict[str, Any]:
        field, signals = self._field, self._read(context)
        if self.pace.stride:
            pace = self._row_gap, self.stride, self._turns, self.pace.history
            found = frames.binned(signals, given, *pace)
        else:
            found = frames.unbinned(signals, given, self.history * self.gap)
        values, weight, times = frames.filled_in(found, self.gap, drive and drive.times)
        pieces = field.pieces(tf.concat([times[:, :1], times[:, :-1]], 1), times, drive)
        inputs = field.inputs_at(times, drive)
        knots = tf.nest.map_structure(
            lambda part: tf.transpose(part, [1, 0, 2]),
            (pieces, kalman.Frame(values, weight, inputs)),
        )
        steps, draw = kalman.Kalman(field, self.tuning), field.mean_draw()

        def step(belief: kalman.Gaussian, knot: Any, draw: Any) -> tuple[Any, tf.Tensor]:
            vagueness = belief.covariance[..., 0, 0] / field.start_covariance[..., 0, 0]
            predicted = steps.predict(draw, belief, knot[0])
            belief, surprise = steps.update(draw, predicted, knot[1], vagueness)
            return belief, tf.concat([belief.mean, surprise], -1)

        last, kept = scanning.scan(step, steps.prior(tf.shape(given)[0]), knots, draw)
        kept = tf.transpose(kept, [2, 0, 1, 3])
        kept = tf.ensure_shape(kept, [None, None, None, field.size + len(self._turns)])
        covariance = tf.gather(tf.gather(last.covariance, self.order, axis=2), self.order, axis=3)
        shown = field.signals(draw, last.mean, inputs[:, -1])[0, :, : len(self._turns)]
        return {
            "times": times,
            "means": kept[..., : field.size],
            "factor": kalman.cholesky(covariance),
            "errors": self._errors(kept[:, :, 0, field.size :], times),
            "turns": self._whole_turns(signals, shown),
            "parameters": tf.fill([len(field.parameters)], np.float64("nan")),
            "doubt": tf.ones([], tf.float64),
        }

    def misfit(self, belief: dict[str, Any]) -> tf.Tensor:
        if not self.pace.usual_error:
            return tf.ones_like(belief["times"][:, 0])
        typical, count = tf.unstack(belief["errors"], 2, -1)
        return (typical / self.pace.usual_error) ** (count / (count + _USUAL_ERRORS))

    def _errors(self, surprises: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
        """Returns their geometric mean, which no single outlier sways, and their number."""
        seen = ~tf.math.is_nan(surprises)
        weights = tf.exp((times - times[:, -1:]) / (_JUDGED_FRAMES * self.gap))[..., None]
        logs = tf.reduce_sum(tf.where(seen, weights * tf.math.log(surprises + 0.1), 0), [1, 2])
        count = tf.reduce_sum(tf.where(seen, weights, 0), [1, 2])
        return tf.stack([tf.exp(tf.math.divide_no_nan(logs, 2 * count)), count], -1)

    def _whole_turns(self, signals: tf.Tensor, shown: tf.Tensor) -> tf.Tensor:
        if not self._turns.any():
            return tf.zeros_like(shown)
        rows = tf.range(tf.shape(signals)[1])[:, None]
        latest = tf.reduce_max(tf.where(tf.math.is_nan(signals), 0, rows), 1)
        given = tf.gather(tf.transpose(signals, [0, 2, 1]), latest, batch_dims=2)
        whole = self._turns * tf.round((given - shown) / np.where(self._turns, self._turns, 1))
        return tf.where(tf.math.is_nan(whole), tf.zeros_like(whole), whole)
