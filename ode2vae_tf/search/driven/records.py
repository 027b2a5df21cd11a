"""What a search reads off a driven record before it fits anything."""

import numpy as np

from ode2vae_tf.fitting.series import Series

_LEAST_AT_LIMIT = 10
# Of neighbouring frames, in every signal and control: about 25 frames in a period.
_LEAST_CORRELATION = 0.97
_SHORTEST_STRETCH = 30


def limits(values: np.ndarray) -> tuple[float, float]:
    """Returns where a sensor saturates: an extreme that it runs into, and then sits at."""
    values = values[~np.isnan(values)]
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < _LEAST_AT_LIMIT:
        return -np.inf, np.inf
    steps = np.abs(np.diff(values))
    # A value that only settles at its extreme arrives by the smallest steps.
    creeping = max(2 * np.diff(levels).min(), 0.1 * np.median(steps[steps > 0]))

    def saturates(end: int, beside: int) -> bool:
        arrivals = steps[(values[1:] == levels[end]) & (steps > 0)]
        sits = counts[end] >= max(_LEAST_AT_LIMIT, 3 * counts[beside])
        return bool(sits and len(arrivals) and arrivals.mean() > creeping)

    return (
        float(levels[0]) if saturates(0, 1) else -np.inf,
        float(levels[-1]) if saturates(-1, -2) else np.inf,
    )


def thinned(series: Series, count: int) -> Series:
    """Averages neighbouring frames until `count` are left, for as long as the record stays smooth."""
    found, stride = series, 2
    longest = np.bincount(series.stretch).max()
    while len(found) > count and longest >= stride * _SHORTEST_STRETCH:
        if not _is_smooth(coarser := _averaged(series, stride)):
            break
        found, stride = coarser, 2 * stride
    return found


def _averaged(series: Series, stride: int) -> Series:
    pieces = series.pieces(np.arange(len(series)))
    blocks = np.concatenate([one[: len(one) // stride * stride] for one in pieces]).reshape(
        -1, stride
    )
    values = np.ma.masked_invalid(series.unwrapped().values[blocks]).mean(1).filled(np.nan)
    return series[blocks[:, -1]].replace(
        values=values,
        weight=np.where(np.isnan(series.values), 0, series.weight)[blocks].sum(1),
        times=series.times[blocks].mean(1),
        # A held control acts half a frame after its row.
        controls=_acting(series)[blocks].mean(1),
        controls_held=False,
    )


def _acting(series: Series) -> np.ndarray:
    before = np.where(series.first[:, None], series.controls, np.roll(series.controls, 1, 0))
    return (series.controls + before) / 2 if series.controls_held else series.controls


def _is_smooth(series: Series) -> bool:
    columns = np.hstack([series.unwrapped().interpolated(), series.controls])
    changes = np.diff(columns, axis=0)[~series.first[1:]]
    return bool((changes.var(0) <= 2 * (1 - _LEAST_CORRELATION) * columns.var(0)).all())
