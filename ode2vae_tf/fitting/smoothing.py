"""The path of a known law through a series, and its forecasts from there."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.equations.expressions import ZERO, number
from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.flow import Flow, Span
from ode2vae_tf.fitting.formulas import Formulas
from ode2vae_tf.fitting.gauss_newton import settled
from ode2vae_tf.fitting.problem import Linearised, Problem
from ode2vae_tf.fitting.series import Series

# Process noise that is added at first, as shares of each state's scale in a frame.
_SLACKS = (0.1, 0.02, 2e-3, 0.0)
_MAX_HALVINGS = 30


def path(law: Law, series: Series, num_steps: int) -> np.ndarray:
    """Returns the likeliest states, `[frame, state]`."""
    series, places = series.filled()
    return found_path(law, series, num_steps).T[places]


def forecast(law: Law, series: Series, num_steps: int, given: np.ndarray) -> np.ndarray:
    """As `path`, from the `given` frames alone, which come first in each stretch."""
    series, places = series.replace(held_out=~given).filled()
    states = np.full((len(series), len(law.states)), np.nan)
    states[~series.held_out] = found_path(law, series[~series.held_out], num_steps).T
    ranges = [
        frames[hidden]
        for frames in series.pieces(np.arange(len(series)))
        if (hidden := series.held_out[frames]).any() and not hidden[0]
    ]
    if ranges:
        starts = states[[frames[0] - 1 for frames in ranges]].T
        states[np.concatenate(ranges)] = free_runs(law, series, num_steps, starts, ranges).T
    return states[places]


@np.errstate(all="ignore")
def found_path(law: Law, series: Series, num_steps: int) -> np.ndarray:
    """Returns `[state, frame]`. It follows the data first, and then ever more closely the law."""
    states, problem = _following(law, series), Problem(law, series, num_steps)
    rows = dict(zip(law.states, states, strict=True))
    for name in dict.fromkeys(name for wall in law.walls for name in wall.positions):
        position, velocity = rows[name], rows[f"{name}'"]
        seen = dict(zip(series.names, series.interpolated().T, strict=True)).get(name, position)
        position[:] = seen + np.median(position - seen)
        velocity[:] = (
            np.concatenate(
                [np.gradient(one) if len(one) > 1 else 0 * one for one in series.pieces(position)]
            )
            / series.gap
        )
    bounces.sharpen_all(series, law.walls, rows)
    for slack in _SLACKS[bool(law.walls) :]:
        point, _ = settled(problem.loosened(slack), law.values, states)
        states = problem.moved(point.path, point.correction) if np.isfinite(point.loss) else states
    return states


def _following(law: Law, series: Series) -> np.ndarray:
    """Returns a path that fits the signals, with no force on it."""
    centres = np.array([[state.centre] for state in law.states.values()], float)
    states = {
        name: state._replace(
            rate=state.rate if name in law.positions else ZERO,
            diffusion=ZERO
            if state.is_slow
            else number((_SLACKS[0] * state.scale) ** 2 / series.gap),
        )
        for name, state in law.states.items()
    }
    signals = {
        name: signal._replace(variance=number((_SLACKS[0] * spread) ** 2))
        for (name, signal), spread in zip(law.signals.items(), series.spread, strict=True)
    }
    problem = Problem(law.replace(states=states, signals=signals, walls=()), series.unwrapped(), 1)
    path = np.repeat(centres, len(series), 1)
    for count in range(1, _MAX_HALVINGS):
        correction = np.nan_to_num(Linearised(problem, law.values, path, False).correction)
        wanted, path = path + correction, problem.moved(path, correction)
        if count >= 3 and np.array_equal(path, wanted):
            break
    return path


@np.errstate(all="ignore")
def free_runs(
    law: Law,
    series: Series,
    num_steps: int,
    starts: np.ndarray,
    ranges: Sequence[np.ndarray],
    noise_share: float = 0.0,
) -> np.ndarray:
    """Runs each start, `[state, run]`, through its range of frames. Returns `[state, frame]`.

    That share of the process noise moves the first half of the runs, and its negative the second.
    """
    diffusions = Formulas([state.diffusion for state in law.states.values()], law)
    rng = np.random.default_rng(0)
    flow, span, values = Flow(law, num_steps), Span.before_each(series), law.values
    longest = max(map(len, ranges))
    frames = np.stack([np.pad(one, (0, longest - len(one)), "edge") for one in ranges], 1)
    states = np.empty((longest, *starts.shape))
    for step, at in enumerate(frames):
        ahead = span.at(at)
        after = flow.advance(values, starts, ahead)
        if noise_share:
            noise = noise_share * rng.normal(size=(len(starts), len(ranges) // 2))
            variances = ahead.gap * diffusions(flow.given(values, ahead, 0.0), starts)
            after += np.sqrt(variances) * np.hstack([noise, -noise])
        states[step] = starts = after
    return np.concatenate([states[: len(one), :, run] for run, one in enumerate(ranges)]).T
