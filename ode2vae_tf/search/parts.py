"""The part of a long series that a search looks at."""

import functools
import math

import numpy as np

from ode2vae_tf.fitting.series import Series

# However many stretches there are, each one that is kept gets this share of the room.
_LEAST_SHARE = 1 / 4
# Of a signal's variance: what noise may add to it between the frames that are kept.
_DIFFUSED = 0.04
_LEAST_KEPT, _LEAST_IN_STRETCH = 1000, 100
# Doubling a lag doubles the mean square change of a diffusion, and quadruples a smooth motion's.
_DIFFUSIVE = 1.0, 2.6


def latest(series: Series, count: int) -> Series:
    """Keeps about `count` training frames, and half as many that are held out.

    They are the latest of each stretch, in an even spread of the stretches.
    """
    return series.windows(latest_frames(series, count))


def latest_frames(series: Series, count: int) -> list[np.ndarray]:
    stretches, kept = series.pieces(np.arange(len(series))), []
    for judges, room in ((False, count), (True, count // 2)):
        group = [one for one in stretches if series.held_out[one].all() == judges]
        if not group:
            continue
        limit = max(room // len(group), int(room * _LEAST_SHARE))
        wanted = int(np.ceil(room / np.mean([min(len(one), limit) for one in group])))
        places = np.linspace(len(group) - 1, 0, min(len(group), wanted)).round().astype(int)
        for one in (group[at] for at in np.unique(places)):
            end = len(one) if judges else int((~series.held_out[one]).sum())
            kept.append(one[max(0, end - limit) : end + limit // 2])
    return kept


def diffusive_skip(series: Series) -> int:
    """Returns n if the signals diffuse so slowly that every n-th frame shows their law, or else 1.

    From frame to frame, a camera's blur or an amplifier's filter would outweigh that law.
    """
    values = series.unwrapped().values / series.spread

    @functools.cache
    def change(lag: int) -> np.ndarray:
        steps = (values[lag:] - values[:-lag])[series.stretch[lag:] == series.stretch[:-lag]]
        return np.asarray(np.ma.masked_invalid(steps**2).mean(0).filled(np.nan))

    skip, most = 1, len(series) // max(_LEAST_KEPT, _LEAST_IN_STRETCH * series.first.sum())
    while (longer := math.ceil(1.3 * skip)) <= most and all(change(longer) - change(1) < _DIFFUSED):
        skip = longer
    if skip == 1:
        return 1
    # A sensor's white noise drops out of these differences.
    near, far = np.diff([change(factor * skip) for factor in (1, 2, 4)], axis=0)
    return skip if all((_DIFFUSIVE[0] * near < far) & (far < _DIFFUSIVE[1] * near)) else 1
