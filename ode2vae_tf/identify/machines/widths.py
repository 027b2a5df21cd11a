"""Tunes a driven model's filter, and sets its intervals, on free runs from many starts."""

from collections.abc import Sequence

import numpy as np
import scipy

from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.models.machine import NUM_LEADS, DrivenODE2VAE

_NUM_STARTS = 16
_NUM_GIVEN, _MOST_AHEAD = 30, 8192
_NUM_SAMPLES = 24
_WALKS = (1e-4, 1e-3, 1e-2, 5e-2)
_ENOUGH_ERRORS = 100
# Even the held-out frames lay among fitted ones, and helped to choose the law.
_OPTIMISM = 1.2


def calibrate(
    model: DrivenODE2VAE, predictor: Predictor, timelines: Sequence[Timeline], optimism: float
) -> None:
    """The law has seen these rows, so their errors count `optimism` times."""
    longest = max(one.size for one in timelines)
    given, ahead = min(_NUM_GIVEN, longest // 3), min(_MOST_AHEAD, longest)
    starts = [(one, start) for one in timelines for start in range(0, one.size - 2 * given, given)]
    parts = []
    for index in np.unique(np.linspace(0, len(starts) - 1, _NUM_STARTS).astype(int)):
        one, rows = starts[index][0], starts[index][1] + np.arange(given + ahead)
        inside = np.minimum(rows, one.size - 1)
        values = one.frames[inside].astype(float)
        values[rows > inside] = np.nan
        parts.append((values, one.times[inside], one.controls[inside]))
    values, times, controls = (np.stack(part) for part in zip(*parts, strict=True))
    truth = (
        model.spec.centred(values[:, given:]) - model.scaler.mean.numpy()
    ) / model.scaler.scale.numpy()
    truth = np.ma.masked_invalid(truth.reshape(len(truth), ahead, -1))
    leads = (times[:, given:] - times[:, given - 1 : given]) / model.spec.frame_gap
    spans = np.log2(leads.clip(1)).round().clip(0, NUM_LEADS - 1)

    def paths(walk: float, num_samples: int) -> np.ndarray:
        model.walk.assign(walk)
        inputs = values[:, :given], times[:, :given], times[:, given:]
        return predictor.states(*inputs, num_samples, model.config.seed, (controls, times))

    def cost(walk: float) -> float:
        squares = np.square(np.nan_to_num(paths(walk, 0)[0], nan=1e9) - truth)
        by_lead = np.ma.stack([squares[spans == span].mean(0) for span in np.unique(spans)])
        return float(np.ma.log(by_lead + 1e-12).mean())

    found = paths(min(_WALKS, key=cost), _NUM_SAMPLES)
    errors, variances = np.abs(found[0] - truth).filled(np.nan), found[1:].var(0)
    table = np.ones(model.errors.shape)
    for span, signal in np.ndindex(table.shape):
        known = np.isfinite(errors[..., signal])
        if known.any():
            # A lead with few errors borrows those of the nearest leads.
            distance = np.abs(spans - span)
            near = known & (distance <= np.sort(distance[known])[:_ENOUGH_ERRORS][-1])
            size = np.quantile(errors[near, signal], 0.9) / scipy.special.ndtri(0.95)
            left = (_OPTIMISM * optimism * size) ** 2 - np.nanmedian(variances[near, signal])
            table[span, signal] = np.sqrt(np.fmax(left, model.white.numpy()[signal] ** 2))
    model.errors.assign(table)
