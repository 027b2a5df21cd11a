"""Scores a Gaussian model's intervals on held-out sequences, and calibrates them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data import selection
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.models import intervals
from vae_zoo.core.io import array_files

NUM_SAMPLES = 50
_VALUES_AT_ONCE = 2**17
_FRAMES_AT_ONCE = 2**11
_MAX_VALUES = 2**20


class _HeldOut(NamedTuple):
    """Each observed value after a context, `[value]`, and its forecast, `[sample, value]`.

    Attributes:
        frames: Its distance from the context.
        unit: The training data's spread in its feature.
    """

    truth: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    frames: np.ndarray
    unit: np.ndarray


def score(predictor: Any, data: Sequences, seed: int) -> dict[str, float]:
    """Returns the share of values within their 90% interval, and the mean CRPS."""
    parts = [
        (intervals.covers(*part[:3]), intervals.crps(*part[:3]))
        for part in _held_out(predictor, data, seed)
    ]
    coverage, crps = (float(np.concatenate(part).mean()) for part in zip(*parts, strict=True))
    return {"coverage": coverage, "crps": crps}


def calibrate(
    predictor: Any, windows: Sequences, num_distinct: int, seed: int
) -> intervals.Calibration:
    """The predictor's model must not be calibrated already."""
    parts = [
        (
            (part.means.mean(0) - part.truth) / part.unit,
            part.means.std(0) / part.unit,
            part.scales.mean(0) / part.unit,
            part.frames,
        )
        for part in _held_out(predictor, windows, seed)
    ]
    errors, spreads, noise, frames = (np.concatenate(part) for part in zip(*parts, strict=True))
    return intervals.calibrate(errors, spreads, noise, frames, num_distinct)


def _held_out(predictor: Any, data: Sequences, seed: int) -> Iterator[_HeldOut]:
    model = predictor.network
    length = model.config.context_length
    for part in _parts(data, length):
        context, later = part[:, :length], part[:, length:]
        drive = (part.controls, part.times) if model.spec.controls else ()
        belief = predictor.infer(context.observations, context.times, drive)
        draws = predictor.draws(belief, later.times, NUM_SAMPLES, seed)
        truth = later.observations.astype(draws["mean"].dtype)
        seen = ~np.isnan(truth) & model.spec.is_scored
        frames = (later.times - context.times[:, -1:]) / model.spec.frame_gap
        frames = frames.reshape(*frames.shape, *[1] * len(data.event_shape))
        yield _HeldOut(
            truth[seen],
            draws["mean"][:, seen],
            draws["noise_scale"][:, seen],
            *(np.broadcast_to(a, truth.shape)[seen] for a in (frames, model.scaler.scale.numpy())),
        )


def _parts(data: Sequences, context_length: int) -> Iterator[Sequences]:
    """Covers all the sequences, or an even spread of them if they hold too many values."""
    frame_size = math.prod(data.event_shape)
    mean_size = frame_size * int(data.sizes.mean())
    data = data[array_files.evenly_within(len(data), mean_size, _MAX_VALUES)]
    for rows, length in selection.by_length(data, context_length + 1):
        step = max(1, min(_VALUES_AT_ONCE // (frame_size * length), _FRAMES_AT_ONCE // length))
        for start in range(0, len(rows), step):
            yield data.window(rows[start : start + step], np.arange(length))
