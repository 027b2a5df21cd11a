"""Chooses the context and the times with which to continue a sequence, or to fill its gaps."""

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data import augmentation, calendars, padding, pauses, selection
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec, require_fit
from ode2vae_tf.data.times import as_times, require_increasing
from ode2vae_tf.data.values import as_observations
from ode2vae_tf.models.base import Model
from vae_zoo.core.errors import InputError, notice

# A context may lie this many frames further from a gap, to hold one more observed frame.
_FRAMES_FOR_A_MISSING_ONE = 4
_EVEN = 1e-3


def require_usable_gaps(context_times: np.ndarray, spec: DataSpec) -> None:
    """An encoder misjudges the velocity at a gap unlike those that it was trained on."""
    too_short, too_long = _unusable(context_times, spec)
    for row, place in np.argwhere(too_short | too_long)[:1]:
        trained = "{:.3g} to {:.3g}".format(*spec.usable_gaps) if spec.irregular else ""
        raise InputError(
            f"'context_times': the model takes frames {trained or format(spec.frame_gap, 'g')} "
            f"apart, but in sequence {row}, frames {place} and {place + 1} are "
            f"{np.diff(context_times[row])[place]:g} apart.\n"
            "Give a context at the model's own gap and in its unit, or train on data like this."
        )


def checked(
    context: ArrayLike, context_times: ArrayLike, times: ArrayLike, model: Model
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns a caller's arrays as a model takes them."""
    spec, least, shape = model.spec, model.config.context_length, np.shape(context)
    expected = (least, *spec.event_shape)
    if len(shape) != 1 + len(expected) or shape[2:] != expected[1:] or shape[1] < least:
        raise InputError(
            f"'context' must have the shape [batch, {', '.join(map(str, expected))}], "
            f"but it is {list(shape)}. It may have more frames, and no fewer."
        )
    frames = as_observations(context, "context")
    require_fit(frames, spec, "context")
    stamps = as_times(context_times, "context_times", *frames.shape[:2])
    require_increasing(stamps, "context_times")
    require_usable_gaps(stamps[:, -model.posterior.history :], spec)
    return frames, stamps, as_times(times, "times", len(frames))


def continuable(data: Sequences, length: int, spec: DataSpec) -> np.ndarray:
    """Returns the rows that end in a whole context. It says so if that is not all of them."""
    found = pauses.stretches(data, spec.longest_gap)
    begun = found.starts < data.lengths[found.rows]
    starts = np.zeros(len(data), int)
    np.maximum.at(starts, found.rows[begun], found.starts[begun])
    counts = data.lengths - starts
    if counts.max() < length:
        row = int(counts.argmax())
        since = " since its last pause" * bool(starts[row])
        raise InputError(
            f"sequence {data.name_of(row)!r} is too short: it has {counts[row]} frames{since}, and "
            f"needs the context of {length} frames.\n"
            "Use longer sequences or a lower --context_length."
        )
    if short := [repr(data.name_of(int(row))) for row in np.flatnonzero(counts < length)]:
        notice(
            f"Left out {len(short)} of {len(data)} sequences as too short: "
            f"{selection.listed(short)}. Each must end in {length} frames with no pause among them."
        )
    return np.flatnonzero(counts >= length)


def latest_context(
    data: Sequences, length: int, spec: DataSpec, most: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the frames, and their times, that end at each sequence's last observation.

    Args:
        most: Take up to so many frames, for a model with a filter.
    """
    selection.require_longer(data, length - 1, f"the context of {length} frames")
    rows = np.arange(len(data))
    if most > length:
        return histories(data, rows, data.lengths, most, spec)
    return _contexts(data, rows, data.lengths - length, length, spec)


def histories(
    data: Sequences, rows: np.ndarray, ends: np.ndarray, most: int, spec: DataSpec
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the frames before each of `ends`, back to a pause. Empty ones go before the few."""
    found, offsets = pauses.stretches(data, spec.longest_gap), padding.first_places(data.sizes)
    within = np.searchsorted(offsets[found.rows] + found.starts, offsets[rows] + ends) - 1
    starts = found.starts[within, None]
    places = ends[:, None] - np.arange(min(most, (ends - starts[:, 0]).max()), 0, -1)
    values, times = data.take(rows, np.maximum(places, starts))
    if (places < starts).any():
        values = values.astype(np.result_type(values, np.float32))
        values[places < starts] = np.nan
    return values, times + np.minimum(places - starts, 0) * spec.frame_gap


def steps_ahead(data: Sequences, horizon: int, spec: DataSpec | None = None) -> np.ndarray:
    """Steps by the median gap, or by the calendar that the dates keep to."""
    return calendars.steps_ahead(data, horizon, spec.weekdays if spec else "")


def gap_contexts(
    data: Sequences, length: int, spec: DataSpec, most: int = 0
) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Returns the sequence and index of each frame with a missing value, and a context for each.

    A context is the nearby run of frames that best combines being whole with being near. It may
    follow the gap, since the ODE also runs backwards, but it never lies beyond a pause. With
    `most`, for a filter, it is up to so many frames that end with the gap, or else just after it.
    """
    missing = np.isnan(data.frames).reshape(data.sizes.sum(), -1).mean(-1)
    first = padding.first_places(data.sizes)
    found, unfilled = [np.zeros((3, 0), int)], []
    for row, start, end in zip(*pauses.stretches(data, spec.longest_gap), strict=True):
        shares = missing[first[row] + start : first[row] + end]
        if not shares.any():
            continue
        frames = np.flatnonzero(shares)
        starts = _nearest_contexts(shares[: max(0, data.lengths[row] - start)], frames, length)
        if starts is None:
            unfilled.append(repr(data.name_of(row)))
        else:
            found.append(np.stack([np.full_like(frames, row), start + frames, start + starts]))
    rows, frames, starts = np.concatenate(found, 1)
    if unfilled:
        fault = (
            f"The gaps in {selection.listed(list(dict.fromkeys(unfilled)))} stay empty: the "
            f"sequence, or its stretch between pauses, is too short for a context of {length}."
        )
        if not len(rows):
            raise InputError(f"{fault}\nUse longer sequences or a lower --context_length.")
        notice(fault)
    if most > length and len(rows):
        ends = np.maximum(frames + 1, np.where(starts > frames - length, starts + length, 0))
        return (rows, frames), histories(data, rows, ends, most, spec)
    return (rows, frames), _contexts(data, rows, starts, length, spec)


def _nearest_contexts(shares: np.ndarray, frames: np.ndarray, length: int) -> np.ndarray | None:
    """Returns where each frame's context starts, given each frame's share of missing values."""
    if len(shares) < length or shares.min() == 1:
        return None
    holes = np.convolve(shares, np.ones(length), "valid")
    usable = np.flatnonzero(holes < length)
    nearby = np.searchsorted(usable, frames)[:, None] + np.arange(-3 * length, 2 * length)
    options = usable[nearby.clip(0, len(usable) - 1)]
    # Running backwards was never trained, so it counts double.
    distance = np.maximum(frames[:, None] - (options + length - 1), 2 * (options - frames[:, None]))
    best = (_FRAMES_FOR_A_MISSING_ONE * holes[options] + distance.clip(0)).argmin(1)
    return np.asarray(options[np.arange(len(frames)), best])


def _unusable(times: np.ndarray, spec: DataSpec) -> tuple[np.ndarray, np.ndarray]:
    """Returns which gaps are too short, and which too long."""
    gaps, rounding = np.diff(times), np.finfo(float).eps * np.abs(times[:, 1:])
    return gaps + rounding < spec.usable_gaps[0], gaps - rounding > spec.usable_gaps[1]


def _contexts(
    data: Sequences, rows: np.ndarray, starts: np.ndarray, length: int, spec: DataSpec
) -> tuple[np.ndarray, np.ndarray]:
    values, times = data.take(rows, starts[:, None] + np.arange(length))
    if spec.irregular:
        unknown = _unusable(times, spec)[1].any(1)
    else:
        unknown = (np.abs(np.diff(times) / spec.frame_gap - 1) > _EVEN).any(1) & data.is_irregular
    if not unknown.any():
        return values, times
    # The encoder does not know these gaps, so it is shown the values at its own.
    regular = times[unknown, -1:] - spec.frame_gap * np.arange(length)[::-1]
    pairs = zip(regular, times[unknown], strict=True)
    places = np.array([np.interp(*pair, np.arange(length)) for pair in pairs])
    values = values.astype(np.result_type(values, np.float32))
    values[unknown], times[unknown] = augmentation.replay(values[unknown], places), regular
    return values, times
