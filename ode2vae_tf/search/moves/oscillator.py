"""Adds a hidden oscillator, or a periodic force, at the strongest frequency that is unexplained."""

from collections.abc import Iterator

import numpy as np

from ode2vae_tf.data import spectrum
from ode2vae_tf.equations.expressions import ZERO, call, symbol
from ode2vae_tf.equations.law import TIME, Parameter, State
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.problem import Linearised, Problem
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

MAX_STATES = 12
# A line must stand so far above the median of the residuals' spectrum.
_PROMINENCE = 6.0
_DAMPING_RATIO = 0.01


def hidden(fit: Fit) -> Iterator[Fit]:
    frequency = _unexplained(fit)
    if frequency and len(fit.law.states) + 2 <= MAX_STATES:
        yield with_mode(fit, frequency)


def with_mode(fit: Fit, frequency: float) -> Fit:
    series = fit.series
    pieces = series.on_grid(series.unwrapped().values / series.spread)
    wave = np.concatenate([spectrum.in_band(one, frequency * series.gap, 0.03) for one in pieces])
    shape = np.linalg.svd(wave, full_matrices=False)[2][0]
    main = int(np.abs(shape).argmax())
    scale = 2 * editing.size_of(np.abs(wave[:, main])) * series.spread[main] + 1e-12
    name, signal = editing.fresh_name(fit.law, "h"), series.names[main]
    position, velocity = symbol(name), symbol(f"{name}'")
    noise = 0.05 * scale * frequency**0.5
    fit = editing.with_state(
        fit, f"{name}'", State(ZERO, 0, scale * frequency), 0, noise * frequency
    )
    fit = editing.with_state(fit, name, State(velocity, 0, scale), 0)
    seen = fit.law.signals[signal]
    fit = editing.changed(
        fit, signals={**fit.law.signals, signal: seen._replace(mean=seen.mean + position)}
    )
    # The priors take their sizes from the path.
    phase = frequency * series.times
    fit.path[-2:] = scale * np.array([frequency * np.cos(phase), np.sin(phase)])
    terms = [
        (Term(f"{name}'", position, complexity=1.0), -(frequency**2)),
        (Term(f"{name}'", velocity), -2 * _DAMPING_RATIO * frequency),
    ]
    for other, share in zip(series.names, shape / shape[main] * series.spread, strict=True):
        if other != signal:
            share /= series.spread[main]
            terms.append((Term(other, position, in_signal=True), share.real))
            terms.append((Term(other, velocity, in_signal=True), share.imag / frequency))
    fit = editing.with_terms(fit, terms)
    fit.path[-2:] = 0
    return fit


def forced(fit: Fit) -> Iterator[Fit]:
    """Its phase follows the clock, so it suits one recording."""
    law, series = fit.law, fit.series
    targets = [name for name in editing.moving(law) if name not in law.positions]
    if series.first.sum() > 1 or not targets or any(TIME in one.symbols for one in law.formulas):
        return
    residuals = _residuals(fit)[[list(law.states).index(name) for name in targets]]
    lines = [_line(fit, row[None]) for row in residuals]
    target, (_, frequency) = max(zip(targets, lines, strict=True), key=lambda pair: pair[1])
    if frequency:
        name = editing.fresh_name(law, "omega")
        inner = {name: Parameter(frequency, frequency, frequency, complexity=2.0)}
        # From the middle of the record, the phase hardly depends on the frequency.
        angle = symbol(name) * (
            symbol(TIME) - _rounded(np.median(series.times), np.ptp(series.times))
        )
        waves = [Term(target, call(kind, angle), 1.0, inner=inner) for kind in ("sin", "cos")]
        yield editing.with_terms(fit, [(wave, 0.0) for wave in waves])


def _rounded(time: float, duration: float) -> float:
    return 0.0 if abs(time) < duration else round(time, -int(np.floor(np.log10(duration))))


def _unexplained(fit: Fit) -> float:
    return _line(fit, _residuals(fit))[1]


def _residuals(fit: Fit) -> np.ndarray:
    """Their spectra add up to that of the one-step errors."""
    problem = Problem(fit.law, fit.series, fit.num_steps)
    return Linearised(problem, fit.law.values, fit.path, False).left * problem.counts


def _line(fit: Fit, residuals: np.ndarray) -> tuple[float, float]:
    """Returns the power of the strongest line, and its frequency if it stands out, or else 0."""
    pieces = fit.series.on_grid(residuals.T.clip(-4, 4))
    frequencies, power = spectrum.periodogram(pieces)
    usable = (frequencies > 2 * np.pi / max(map(len, pieces))) & (frequencies < 2.5)
    top = np.where(usable, power, 0).argmax()
    stands_out = usable[top] and power[top] > _PROMINENCE * np.median(power)
    return power[top], frequencies[top] / fit.series.gap if stands_out else 0.0
