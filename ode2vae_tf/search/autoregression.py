"""The linear floor: vector autoregressions of any order, each written as a law of its modes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.equations.expressions import Expression, number, symbol, total
from ode2vae_tf.equations.law import Law, Signal, State
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search.candidates import Candidate
from ode2vae_tf.search.judging import Judge

_ORDERS = (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100)
_MAX_STATES = 100
_MAX_ROWS = 20_000
_RIDGE = 1e-9
# Above a formula's least noise, so that on exact data the formula is the likelier.
_EXACT = 1e-7
_NO_WORSE = 1.1
# A needless coefficient costs half a nat by Akaike's criterion.
_IDLE = 0.25
# RK4 shrinks a state by no more than this in a step, and turns it well by this much.
_LONGEST_STEP = 1.2
_FASTEST_DECAY = 1e-3
_WORST_CONDITION = 1e6


class Recursion(NamedTuple):
    """y_k = [y_(k-1), ..., y_(k-order)] @ matrix + noise, for the first signals, standardised."""

    matrix: np.ndarray
    noise: np.ndarray
    start: np.ndarray
    loss: float

    @property
    def akaike(self) -> float:
        return self.loss + self.matrix.size

    @property
    def order(self) -> int:
        return len(self.matrix) // len(self.noise)


def candidate(train: Series, judge: Judge, components: bool, price: float) -> Candidate | None:
    """Returns the one whose forecasts are best, if the series is long enough for any."""
    count = len(train.names)
    sizes = range(1, count + 1) if components else [count]
    usual = np.median([len(one) for one in judge.pasts] or [0])
    found = [
        (judge.error_of(_forecasts(one, train, judge)), one)
        for size in sizes
        for one in _supported(list(_recursions(train, size, _ORDERS)))
        if usual and one.order <= max(usual, 6)
    ]
    if not found:
        return None
    least = min(error for error, _ in found)
    # Among those that forecast as well, Akaike's criterion decides.
    found.sort(key=lambda one: (max(one[0], _NO_WORSE * least), one[1].akaike))
    laws = (_as_candidate(recursion, train, error, price) for error, recursion in found)
    return next(filter(None, laws), None)


def refitted(old: Candidate, series: Series, judge: Judge) -> Candidate:
    """Keeps the order and the signals. It has won already, so no criterion is against it."""
    for recursion in _recursions(series, len(old.law.signals), [old.order]):
        error = judge.error_of(_forecasts(recursion, series, judge))
        old = _as_candidate(recursion, series, error, 0.0) or old
    return old._replace(criterion=-np.inf)


def _supported(found: Sequence[Recursion]) -> list[Recursion]:
    """Leaves out the orders that fit only noise. One of them might forecast well by luck."""
    least = min((one.akaike for one in found), default=0)
    return [one for one in found if one.akaike <= least + max(_IDLE * one.matrix.size, 3)]


def _standard(series: Series, like: Series) -> np.ndarray:
    return np.asarray((series.unwrapped().values - like.unwrapped().centre) / like.spread)


def _recursions(train: Series, size: int, orders: Sequence[int]) -> Iterator[Recursion]:
    pieces = train.on_grid(_standard(train, train)[:, :size])
    for order in orders:
        usable = [one for one in pieces if len(one) > order]
        if order * size > _MAX_STATES or not usable:
            return
        windows = np.concatenate([_windows(one, order + 1) for one in usable])[-_MAX_ROWS:]
        if len(windows) < 2 * order * size + 2:
            return
        now, past = windows[:, :size], windows[:, size:]
        gram = past.T @ past / len(past)
        matrix = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), past.T @ now / len(past))
        errors = now - past @ matrix
        noise = errors.T @ errors / (len(past) - len(gram)) + 1e-8 * np.eye(size)
        # In the terms of `Fit.loss`. A signal that is left out is noise about its mean.
        per_frame = (
            np.linalg.slogdet(noise + _EXACT * np.eye(size))[1] / 2 + np.log(train.spread).sum()
        )
        per_frame += (len(train.names) - size * len(gram) / len(past)) / 2
        yield Recursion(matrix, noise, gram, per_frame * (~np.isnan(train.values)).mean(1).sum())


def _windows(values: np.ndarray, length: int) -> np.ndarray:
    """Returns `[window, lag and signal]`, the latest frame first."""
    windows = np.lib.stride_tricks.sliding_window_view(values, length, 0)[..., ::-1]
    return windows.swapaxes(1, 2).reshape(len(windows), -1)


@np.errstate(all="ignore")
def _forecasts(recursion: Recursion, train: Series, judge: Judge) -> np.ndarray:
    series, size, order = judge.series, len(recursion.noise), recursion.order
    past = series.windows([one[-3 * order :] for one in judge.pasts])
    pieces = past.on_grid(
        _standard(series, train)[np.concatenate([one[-3 * order :] for one in judge.pasts]), :size],
        from_end=True,
    )
    state = np.concatenate(
        [_windows(np.pad(one, [(order, 0), (0, 0)], "edge")[-order:], order) for one in pieces]
    )
    leads = [
        (series.times[future] - series.times[future[0] - 1]) / series.gap
        for future in judge.futures
    ]
    steps = [state[:, :size]]
    for _ in range(int(max(one[-1] for one in leads)) + 1):
        steps.append(state @ recursion.matrix)
        state = np.concatenate([steps[-1], state[:, :-size]], 1)
    paths = np.pad(steps, [(0, 0), (0, 0), (0, len(series.names) - size)]).transpose(1, 2, 0)
    forecasts = [
        np.stack([np.interp(at, np.arange(len(one)), one) for one in path], 1)
        for at, path in zip(leads, paths, strict=True)
    ]
    return np.asarray(np.concatenate(forecasts) * train.spread + train.unwrapped().centre)


def _as_candidate(
    recursion: Recursion, train: Series, error: float, price: float
) -> Candidate | None:
    """Each real pole is a state of first order, and each pair of others an oscillator.

    Returns None if its modes are too alike to tell apart.
    """
    size, count, gap = len(recursion.noise), len(recursion.matrix), train.gap
    companion = np.vstack([recursion.matrix.T, np.eye(count - size, count)])
    poles, vectors = (part.astype(complex) for part in np.linalg.eig(companion))
    if np.linalg.cond(vectors) > _WORST_CONDITION:
        return None
    poles = np.where(abs(poles) < _FASTEST_DECAY, _FASTEST_DECAY, poles)
    num_steps = int(np.ceil(abs(np.log(poles)).max() / _LONGEST_STEP)) or 1
    rates: dict[str, Expression] = {}
    to_states, shown = [], []
    for pole, vector, row in zip(poles, vectors.T, np.linalg.inv(vectors), strict=True):
        name, rate = _fresh(len(rates), train.names), _exact_rate(pole, num_steps) / gap
        if pole.imag == 0 and pole.real > 0:
            rates[name] = rate.real * symbol(name)
            to_states.append(row.real)
            shown.append(vector[:size].real)
        elif pole.imag >= 0:
            # A complex mode z has the position Re z and the velocity Re(rate z).
            position, velocity = symbol(name), symbol(f"{name}'")
            rates[f"{name}'"] = 2 * rate.real * velocity - abs(rate) ** 2 * position
            rates[name] = velocity
            to_states += [(rate * row).real, row.real]
            seen = vector[:size] * (2 if pole.imag else 1)
            shown += [seen.imag / rate.imag, seen.real - seen.imag * rate.real / rate.imag]
    law = _law(recursion, train, rates, np.array(to_states), np.array(shown))
    title = f"autoregression of order {recursion.order}"
    title += f" on {size} components" if size < len(train.names) else ""
    criterion = recursion.loss + price * (recursion.matrix.size + size * (size + 1) / 2)
    return Candidate(title, (law,), num_steps, criterion, error, recursion.order)


def _law(
    recursion: Recursion,
    train: Series,
    rates: dict[str, Expression],
    to_states: np.ndarray,
    shown: np.ndarray,
) -> Law:
    size, count = len(recursion.noise), len(rates)
    start = to_states @ recursion.start @ to_states.T
    shocks = np.zeros((count, count))
    shocks[:, :size] = to_states[:, :size] @ np.linalg.cholesky(recursion.noise)
    states = {
        name: State(rate, 0.0, float(variance) ** 0.5, number((row < size) / train.gap))
        for row, ((name, rate), variance) in enumerate(
            zip(rates.items(), np.diag(start), strict=True)
        )
    }
    signals, centre = {}, train.unwrapped().centre
    for at, name in enumerate(train.names[:size]):
        weights = (train.spread[at] * shown[:, at]).tolist()
        mean = total(weight * symbol(state) for weight, state in zip(weights, rates, strict=True))
        variance = 1e-4 * recursion.noise[at, at] * train.spread[at] ** 2
        signals[name] = Signal(mean + centre[at], number(variance), train.turns[at])
    return Law(states, signals, covariance=np.zeros((0, 0)), start_covariance=start, shocks=shocks)


def _exact_rate(pole: complex, num_steps: int) -> complex:
    """Returns the rate, in a frame, for which RK4's own steps multiply a mode by `pole`."""
    wanted = np.log(complex(pole.real, abs(pole.imag))) / num_steps
    roots = np.roots([1 / 24, 1 / 6, 1 / 2, 1, 1 - np.exp(wanted)])
    return complex(num_steps * roots[np.abs(roots - wanted).argmin()])


def _fresh(index: int, taken: Sequence[str]) -> str:
    name = f"h{index + 1}"
    while name in taken:
        name += "_"
    return name
