"""The baseline of a driven run: a linear model of each row, from earlier rows and the controls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data.timelines import Timeline

_ORDERS = (1, 2, 3, 4, 6, 10, 20)
_FITTED_SHARE = 0.8
_MOST_JUDGED = 5000
_MOST_VALUES = 64
_BOUND = 1e30


class Arx(NamedTuple):
    """values[t] = [values[t - order : t], controls[t - order : t + 1], 1] @ kernel, `gap` apart."""

    kernel: np.ndarray
    order: int
    gap: float

    def free_run(self, timeline: Timeline, num_given: int) -> np.ndarray:
        """Returns `[row, value]` for the rows after the first `num_given`, from their controls."""
        grid, values, controls = _on_grid(timeline, self.gap, num_given)
        start = int(np.searchsorted(grid, timeline.times[num_given - 1] + self.gap / 2))
        values, controls = (
            np.pad(a, [(self.order, 0), (0, 0)], "edge") for a in (values, controls)
        )
        own = self.order * values.shape[1]
        pushes = _lagged(controls, self.order + 1) @ self.kernel[own:-1] + self.kernel[-1]
        for row in range(start, len(grid)):
            after = values[row : row + self.order].ravel() @ self.kernel[:own] + pushes[row]
            values[row + self.order] = np.minimum(np.maximum(after, -_BOUND), _BOUND)
        return _interpolated(timeline.times[num_given:], grid, values[self.order :])


def fit(timelines: Sequence[Timeline], gap: float) -> Arx | None:
    """Takes the order with the best free run over the last fifth of the longest timeline."""
    longest = max(timelines, key=lambda one: one.size)
    if longest.frames[0].size > _MOST_VALUES:
        return None
    edge = int(_FITTED_SHARE * longest.size)
    early = [one.until(edge) if one is longest else one for one in timelines]
    judge = longest.until(edge + _MOST_JUDGED)
    truth = judge.frames[edge:].reshape(judge.size - edge, -1)

    def error(order: int) -> float:
        return float(np.nansum((_fitted(early, gap, order).free_run(judge, edge) - truth) ** 2))

    return _fitted(timelines, gap, min((n for n in _ORDERS if n == 1 or 4 * n < edge), key=error))


def _fitted(timelines: Sequence[Timeline], gap: float, order: int) -> Arx:
    rows, targets = [], []
    for _, values, controls in (_on_grid(one, gap, one.size) for one in timelines):
        if len(values) > order:
            ones = np.ones((len(values) - order, 1))
            rows += [np.hstack([_lagged(values[:-1], order), _lagged(controls, order + 1), ones])]
            targets += [values[order:]]
    design = np.concatenate(rows)
    scale = np.abs(design).max(0) + 1e-300
    kernel = np.linalg.lstsq(design / scale, np.concatenate(targets), None)[0]
    return Arx(kernel / scale[:, None], order, gap)


def _lagged(rows: np.ndarray, count: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(rows, count, 0)
    return windows.swapaxes(1, 2).reshape(len(windows), -1)


def _on_grid(timeline: Timeline, gap: float, num_known: int) -> tuple[np.ndarray, ...]:
    times, values = timeline.times, timeline.frames.reshape(timeline.size, -1)
    grid = np.linspace(times[0], times[-1], round((times[-1] - times[0]) / gap) + 1)
    known = _interpolated(grid, times[:num_known], values[:num_known])
    return grid, known, _interpolated(grid, times, timeline.controls)


def _interpolated(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    columns = [(~np.isnan(column), column) for column in values.T]
    return np.column_stack(
        [np.interp(at, times[seen], one[seen]) if seen.any() else 0 * at for seen, one in columns]
    )
