"""Linear modes that the controls drive. Subspace identification finds their poles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.equations.expressions import ONE, ZERO, symbol
from ode2vae_tf.equations.law import State
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

_HORIZONS = (4, 12, 40)
_FASTEST = 2.5  # In radians a frame.
_STATE_PRICE = 0.04  # The share of the error that a state must remove.


class Modes(NamedTuple):
    """Each mode is z' = rate z + drive . u, and adds Re(z) to the signals.

    Attributes:
        rates: In a frame. One stands for a complex pair.
        responses: `[frame, mode, control]`, to each standardised control.
        effects: `[mode, control, signal]`, the weight of each response.
        left: The size of what is not explained, for each signal.
    """

    rates: np.ndarray
    responses: np.ndarray
    effects: np.ndarray
    left: np.ndarray

    @property
    def cost(self) -> float:
        return float(np.log(self.left).mean() + _STATE_PRICE * (1 + (self.rates.imag > 0)).sum())


def added(fit: Fit, errors: np.ndarray, max_order: int) -> Iterator[Fit]:
    """Adds the modes that best explain `errors`, `[frame, signal]`, from the controls alone."""
    series = fit.series
    spread = series.controls.std(0) + (np.ptp(series.controls, axis=0) == 0)
    controls, errors = (series.controls - series.controls.mean(0)) / spread, errors / series.spread
    standard = (errors - errors.mean(0)) / errors.std(0).clip(1e-12)
    found = [
        _regressed(rates, controls, errors, series)
        for horizon in _HORIZONS
        for rates in _rates(
            series.pieces(np.hstack([standard, controls])), series, horizon, max_order
        )
    ]
    if not found:
        return
    best = min(found, key=lambda modes: modes.cost)
    for at, rate in enumerate(best.rates):
        fit = _with_mode(fit, rate / series.gap, best.responses[:, at], best.effects[at], spread)
    shapes = [ONE, *map(symbol, series.control_names)]
    direct = [Term(name, shape, in_signal=True) for name in series.names for shape in shapes]
    yield editing.with_terms(
        fit, [(one, 0.0) for one in direct if one.name not in fit.law.parameters]
    )


def response(rate: complex, pushes: np.ndarray) -> np.ndarray:
    """Solves z' = rate z + pushes from rest, along the first axis."""
    bands = np.repeat([[1], [-np.exp(rate)]], len(pushes), 1)
    means = (pushes + np.concatenate([0 * pushes[:1], pushes[:-1]])) / 2
    return np.asarray(scipy.linalg.solve_banded((1, 0), bands, means))


def _rates(
    pieces: list[np.ndarray], series: Series, horizon: int, max_order: int
) -> Iterator[np.ndarray]:
    """Yields those of each order. The state is what the past says of the future (N4SID)."""
    count, width = len(series.names), pieces[0].shape[1]
    windows = [
        np.lib.stride_tricks.sliding_window_view(one, 2 * horizon, 0).swapaxes(1, 2)
        for one in pieces
        if len(one) >= 2 * horizon
    ]
    if sum(map(len, windows)) < 4 * horizon * width:
        return
    past, future = np.split(np.concatenate(windows), 2, 1)
    parts = np.ones(len(past)), future[..., count:], past, future[..., :count]
    columns = np.hstack([part.reshape(len(past), -1) for part in parts])
    triangle = np.asarray(np.linalg.qr(columns, "r"))
    first, last = 1 + horizon * (width - count), 1 + horizon * (2 * width - count)
    seen = np.linalg.svd(triangle[first:last, last:], full_matrices=False)[2].T
    for order in range(1, min(max_order, (horizon - 1) * count) + 1):
        step = np.linalg.lstsq(seen[:-count, :order], seen[count:, :order])[0]
        poles = np.linalg.eigvals(step).astype(complex)
        poles = poles[(poles.imag > 0) | ((poles.imag == 0) & (poles.real > 0))]
        rates = -np.abs(np.log(np.abs(poles))) - 1e-9 + 1j * np.angle(poles)
        if (slow := np.abs(rates) < _FASTEST).any():
            yield rates[slow]


def _regressed(
    rates: np.ndarray, controls: np.ndarray, errors: np.ndarray, series: Series
) -> Modes:
    responses, rows = [], []
    for pushes, wanted in zip(series.pieces(controls), series.pieces(errors), strict=True):
        responses.append(np.stack([response(rate, pushes) for rate in rates], 1))
        flat = responses[-1].reshape(len(pushes), -1)
        columns = np.hstack([flat.real, -flat.imag, pushes, np.ones((len(flat), 1)), wanted])
        # Each stretch starts from a state of its own.
        free = np.exp(np.arange(len(flat))[:, None] * rates)
        free = np.hstack([free.real, free.imag])
        rows.append(columns - free @ np.linalg.lstsq(free, columns)[0])
    inputs, targets = np.split(np.concatenate(rows), [-errors.shape[1]], 1)
    weights = np.linalg.lstsq(inputs, targets, 1e-8)[0]
    real, imaginary = weights[: 2 * flat.shape[1]].reshape(2, len(rates), controls.shape[1], -1)
    left = (targets - inputs @ weights).std(0) + 1e-6
    return Modes(rates, np.concatenate(responses), real + 1j * imaginary, left)


def _with_mode(
    fit: Fit, rate: complex, responses: np.ndarray, effects: np.ndarray, spread: np.ndarray
) -> Fit:
    """Its strongest control drives it with a weight of 1, which fixes the scale of its states."""
    series = fit.series
    main = int(np.linalg.norm(effects, axis=1).argmax())
    drive = effects @ effects[main].conj() / (np.vdot(effects[main], effects[main]) or 1)
    drive[main], unit = 1, spread[main] * series.gap
    mode, shown = unit * responses @ drive, effects[main] * series.spread / unit
    drive = drive * spread[main] / spread
    name = editing.fresh_name(fit.law, "h")
    # A state is the real part of the mode times a factor.
    if rate.imag:
        fit = _with_state(fit, name, (mode / 1j / rate.imag).real)
        # A second control may move the position too, so that it has no velocity.
        speed = f"{name}'" if len(drive) == 1 else editing.fresh_name(fit.law, "h")
        factors = {name: 1 / 1j / rate.imag, speed: rate / 1j / rate.imag}
        fit = _with_state(fit, speed, (mode * factors[speed]).real)
        rates = {name: symbol(speed), speed: symbol(series.control_names[main])}
        own = {name: -(abs(rate) ** 2), speed: 2 * rate.real}
        seen = {name: -(shown * rate.conjugate()).real, speed: shown.real}
    else:
        fit, factors = _with_state(fit, name, mode.real), {name: 1}
        rates, own, seen = (
            {name: symbol(series.control_names[main])},
            {name: rate.real},
            {name: shown.real},
        )
    terms = [(Term(list(rates)[-1], symbol(state)), weight) for state, weight in own.items()]
    for state, factor in factors.items():
        weights = (drive * factor).real
        others = [at for at in range(len(drive)) if at != main]
        terms += [(Term(state, symbol(series.control_names[at])), weights[at]) for at in others]
        if others or rates[state].leaf in series.control_names:
            terms.append((Term(state, ONE), -weights @ series.controls.mean(0)))
        terms += [
            (Term(signal, symbol(state), in_signal=True), weight)
            for signal, weight in zip(series.names, seen[state], strict=True)
        ]
    states = {k: v._replace(rate=rates.get(k, v.rate)) for k, v in fit.law.states.items()}
    return editing.with_terms(editing.changed(fit, states=states), terms)


def _with_state(fit: Fit, name: str, path: np.ndarray) -> Fit:
    scale = float(np.abs(path).max()) or 1.0
    noise = 1e-3 * scale / fit.series.gap**0.5 if fit.law.noises else 0.0
    return editing.with_state(fit, name, State(ZERO, 0.0, scale), path, noise)
