"""The controls that a driven forecast needs, and the rows that a plan asks for."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data import padding
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.times import as_text, as_times, require_increasing
from ode2vae_tf.data.values import as_controls
from ode2vae_tf.inference.predictor import DriveArrays
from ode2vae_tf.models.base import ROUNDING
from vae_zoo.core.errors import InputError, notice

# Of the training range, on either side of it.
_MARGIN = 0.2


def planned_times(data: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """Returns the times of the rows after each last observation, and which are no padding."""
    # In a file of arrays, rows without controls pad the shorter plans.
    is_padded = len(data) > 1 and not data.labels.control_columns
    ends = _controlled_lengths(data) if is_padded else data.given_lengths
    data.require_controls_until(ends)
    if (ends <= data.lengths).all():
        raise InputError(
            "it has no rows to predict. A plan ends in rows that have a time and controls, and "
            "whose values are empty."
        )
    places = data.lengths[:, None] + np.arange((ends - data.lengths).max())
    times = data.take(np.arange(len(data)), np.minimum(places, ends[:, None] - 1))[1]
    return times, places < ends[:, None]


def drive_of(data: Sequences, given: np.ndarray, times: np.ndarray, spec: DataSpec) -> DriveArrays:
    """Returns the controls of `data` from the contexts at `given` on, if the model is driven."""
    if not spec.controls:
        return ()
    rows, ends = np.arange(len(data)), _controlled_lengths(data)
    data.require_controls_until(ends)
    starts = np.maximum(0, data.lengths - given.shape[1])
    places = np.minimum(starts[:, None] + np.arange((ends - starts).max()), ends[:, None] - 1)
    drive = data.take_controls(rows, places), data.take(rows, places)[1]
    return _usable(drive, np.maximum(given, drive[1][:, :1]), times, spec)


def given_drive(
    controls: ArrayLike | None,
    control_times: ArrayLike | None,
    given: np.ndarray,
    times: np.ndarray,
    spec: DataSpec,
) -> DriveArrays:
    """Checks a caller's arrays. `given` are the times of the frames that the model will use."""
    if not spec.controls:
        if controls is not None:
            raise InputError("This run was trained without controls. Leave 'controls' out.")
        return ()
    if controls is None or control_times is None:
        raise InputError(
            f"This run is driven. Give 'controls', [batch, row, {len(spec.controls)}], and their "
            "'control_times', from the start of the context to the last time."
        )
    stamps = as_times(control_times, "control_times", len(given))
    require_increasing(stamps, "control_times")
    values = as_controls(list(np.atleast_1d(controls)), np.full(len(given), stamps.shape[1]))
    if values.shape[1] != len(spec.controls) or not np.isfinite(values).all():
        raise InputError(f"'controls' must hold {len(spec.controls)} finite value(s) in every row.")
    return _usable((values.reshape(*stamps.shape, -1), stamps), given, times, spec)


def blanked(data: Sequences, starts: np.ndarray) -> Sequences:
    """Returns the plan that asks for each sequence's rows from its start on."""
    frames = data.frames.astype(np.result_type(data.frames, np.float32))
    frames[data.places >= starts[data.rows]] = np.nan
    edges = data.sizes.cumsum()[:-1]
    values, times, controls = (
        np.split(a, edges) for a in (frames, data.stamps, data.control_frames)
    )
    return Sequences.of_unequal_length(values, times, controls).labelled(data.labels, data.names)


def of_gaps(data: Sequences, least: int, most: int) -> tuple[Any, ...]:
    """Returns a plan for each run of frames with missing values, if there are any.

    With it come which of its predictions are those frames, and their places in `data.frames`.

    Args:
        least, most: The rows of history that a run needs, and that it is given.
    """
    missing = np.isnan(data.frames).reshape(len(data.frames), -1).any(-1)
    missing &= data.places < _controlled_lengths(data)[data.rows]
    if (missing & (data.places < least)).any():
        notice(f"Gaps in the first {least} rows stay empty: a driven run needs those to start.")
    seen = padding.observed(data.frames)
    history = seen.cumsum() - seen
    history -= history[padding.first_places(data.sizes)][data.rows]
    missing &= history >= least
    begins = np.flatnonzero(missing & ~np.roll(missing, 1))
    if not len(begins):
        return ()
    ends = np.flatnonzero(missing & ~np.roll(missing, -1)) + 1
    places = data.places[begins]
    before = np.minimum(places, most)
    pieces = data.cut(data.rows[begins], places - before, places + ends - begins)
    plan = blanked(pieces, before)
    places = plan.lengths[:, None] + np.arange((plan.sizes - plan.lengths).max())
    asked = (places >= before[:, None]) & (places < plan.sizes[:, None])
    return plan, asked, np.flatnonzero(missing)


def _controlled_lengths(data: Sequences) -> np.ndarray:
    return np.minimum(padding.observed_lengths(data.control_frames, data.sizes), data.given_lengths)


def _usable(
    drive: DriveArrays, given: np.ndarray, times: np.ndarray, spec: DataSpec
) -> DriveArrays:
    (controls, stamps), slack = drive, ROUNDING * spec.frame_gap

    def text(time: float) -> str:
        return str(as_text(np.array([time]), spec.labels.dates, spec.labels.time_zone)[0])

    first, last = given[:, 0], np.maximum(given[:, -1], times.max(1))
    for row in np.flatnonzero(times.min(1) < first - slack)[:1]:
        raise InputError(
            f"A driven run predicts forwards from its context, which starts at {text(first[row])}, "
            f"so it cannot give the time {text(times[row].min())}."
        )
    for row in np.flatnonzero((stamps[:, 0] > first + slack) | (stamps[:, -1] < last - slack))[:1]:
        raise InputError(
            f"the controls run from {text(stamps[row, 0])} to {text(stamps[row, -1])}, but the "
            f"forecast needs them from {text(first[row])} to {text(last[row])}.\nControls are "
            "never forecast: add rows with their times and controls, and with empty values."
        )
    used = controls[stamps <= last[:, None] + spec.frame_gap]
    for index, (_, _, low, high) in enumerate(spec.controls):
        least, most, margin = used[:, index].min(), used[:, index].max(), _MARGIN * (high - low)
        if least < low - margin or most > high + margin:
            name = (spec.labels.control_columns or range(len(spec.controls)))[index]
            notice(
                f"Warning: the control {name!r} runs from {least:.4g} to {most:.4g}, far outside "
                f"its training range of {low:.4g} to {high:.4g}. This is an extrapolation."
            )
    return drive
