"""From typed equations to a fitted law: many starts on a few frames, then the best on them all."""

import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np

from ode2vae_tf.equations import naming
from ode2vae_tf.equations import system as systems
from ode2vae_tf.equations.expressions import ONE, ZERO, substituted
from ode2vae_tf.equations.law import Law, State
from ode2vae_tf.equations.system import System
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import ENOUGH_NATS, Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, library, starts
from ode2vae_tf.search.candidates import Request
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.moves import noise, slow_states, terms
from ode2vae_tf.search.selection import criterion
from ode2vae_tf.search.typed import guesses, identifiability, own_field, sizes
from vae_zoo.core.errors import InputError

_START_BUDGET, _TERM_BUDGET = 6e8, 6e8
_FIRST_FRAMES, _SEARCHED_FRAMES, _GROWTH = 400, 3000, 4
_FIRST_RADIANS, _MAX_REFITS = 40, 3
_MAX_STARTS, _LEAST_STARTS, _STEPS_OF_A_START = 60, 4, 30
# Process noise that takes less than this share of the values leaves a law little to get wrong.
_EXPLAINED = 0.02
_FINAL_TOLERANCE = 0.03
_CLEAR_LEAD, _STRONG_EVIDENCE, _MUCH_FREEDOM = 3.0, 10.0, 60.0


def fitted(train: Series, request: Request) -> Fit:
    grower = Grower(_TERM_BUDGET, request.max_steps, request.progress)
    grown = _with_field if request.field else _with_equations
    fit = _on_more(grown(train, request, grower), train, _SEARCHED_FRAMES, grower)
    fit = grower.best(fit, [noise.proportional]) or fit
    return _finished(_on_more(fit, train, len(train), grower), request)


def refitted(start: Fit, request: Request) -> Fit:
    start = editing.without(start, [])
    return _finished(_settled(start, Grower(math.inf, request.max_steps)), request)


def _with_field(train: Series, request: Request, grower: Grower) -> Fit:
    assert request.field
    if request.equations:
        raise InputError("A law takes either 'field' or --equations, but it was given both.")
    best = None
    for start in own_field.forms(_liveliest(train, _SEARCHED_FRAMES // 2), request.field):
        to_beat = criterion(best) - _CLEAR_LEAD if best else math.inf
        fit = grower.fitted(start, to_beat=to_beat)
        best = fit if criterion(fit) < to_beat else best
    if best is None:
        raise InputError("The field gave no finite values on these data. Try --method=networks.")
    return best


def _with_equations(train: Series, request: Request, grower: Grower) -> Fit:
    system = systems.read(request.equations, train.names, train.control_names)
    own = _own_parameters(system.law, request.per_sequence)
    request.progress(_roles(system))
    fit = _best_start(system, train, request)
    for name in own:
        fit = slow_states.each_its_own(fit, name, name) if name in fit.law.parameters else fit
    fit = _on_more(_settled(fit, grower), train, _SEARCHED_FRAMES, grower)
    if not (system.open_rates or system.open_signals):
        return fit
    move = functools.partial(terms.changed, offered=functools.partial(_offered, system))
    return [fit, *grower.improved(fit, move)][-1]


def _own_parameters(law: Law, names: Iterable[str]) -> list[str]:
    own = list(dict.fromkeys(map(naming.normalised, names)))
    for name in own:
        if name not in law.free:
            raise InputError(
                f"--per_sequence: {name} is no unknown parameter of --equations. Those are: "
                f"{', '.join(law.free) or 'none'}."
            )
    return own


def _roles(system: System) -> str:
    """A misspelt name becomes a parameter or a hidden state, which this shows."""
    law = system.law
    roles = {
        "Unknown": law.free,
        "Hidden": [name for name in law.states if name.rstrip("'") not in law.signals],
        "Found from the states": [k for k, one in law.signals.items() if one.mean is ZERO],
        "Unused": [k for k in law.controls if not any(k in one.symbols for one in law.formulas)],
    }
    return " ".join(f"{role}: {', '.join(names)}." for role, names in roles.items() if names)


def _best_start(system: System, train: Series, request: Request) -> Fit:
    drawn = guesses.Guesses(system, part := _liveliest(train, _FIRST_FRAMES), request.seed)
    wanted = min(int(_FIRST_RADIANS / drawn.pace / train.gap), _SEARCHED_FRAMES // 2, len(train))
    if wanted > 1.2 * len(part):
        drawn = guesses.Guesses(system, _liveliest(train, wanted), request.seed)
    grower = Grower(_START_BUDGET, min(request.max_steps, _STEPS_OF_A_START))
    best = None
    for count, start in enumerate(itertools.islice(drawn, _MAX_STARTS), 1):
        to_beat = _cost(best) if best else math.inf
        start = start if system.open_rates else editing.without(start, [])
        fit = grower.fitted(_with_levels(start), to_beat=to_beat)
        if not math.isfinite(fit.loss):
            continue
        fit = _settled(fit, grower, to_beat)
        if best is None or _cost(fit) < _cost(best) - 1:
            best = fit
        if grower.budget <= 0 or (count >= _LEAST_STARTS and _explains(best)):
            break
    if best is None:
        raise InputError(
            "--equations gave no finite values on these data, from any start. Look for a root or "
            "a logarithm of a negative value, or give starts and bounds, as in k ~ 4; k > 0."
        )
    return best


def _cost(fit: Fit) -> float:
    """Where a hidden state's sign is free, positive values are what the author meant."""
    return criterion(fit) + 2 * sum(
        one.named and one.value < 0 for one in fit.law.parameters.values()
    )


def _with_levels(start: Fit) -> Fit:
    """A column that no equation mentions is a level at first."""
    series = start.series
    columns = zip(start.law.signals.items(), series.centre, series.spread, strict=True)
    unsaid = [(name, centre, spread) for (name, one), centre, spread in columns if one.mean is ZERO]
    start = editing.with_terms(start, [(Term(k, ONE, in_signal=True), c) for k, c, _ in unsaid])
    return editing.with_values(start, {f"noise of {name}": spread for name, _, spread in unsaid})


def _explains(fit: Fit) -> bool:
    taken = sum(fit.freedom.get(f"noise of {name}'", 0) for name in fit.law.states)
    noises = [fit.law.noises[f"noise of {name}"] for name in fit.law.signals]
    return (
        taken < _EXPLAINED * (fit.series.values.size + 400)
        and min(noises / fit.series.spread) < 0.3
    )


def _settled(fit: Fit, grower: Grower, to_beat: float = math.inf) -> Fit:
    """Fits again, with priors that suit where the states and the parameters have gone."""
    for _ in range(_MAX_REFITS):
        again = grower.fitted(sizes.with_wide_priors(starts.rescaled(fit)), to_beat=to_beat)
        gain = fit.loss - again.loss
        fit = again if math.isfinite(again.loss) else fit
        if math.isnan(gain) or gain <= _CLEAR_LEAD or criterion(fit) - gain > to_beat:
            break
    return fit


def _on_more(fit: Fit, train: Series, count: int, grower: Grower) -> Fit:
    """The frames grow by steps, so that a force's phase is never far out at their ends."""
    size = len(fit.series)
    while size < min(count, len(train)):
        size = min(_GROWTH * size, count)
        series = _liveliest(train, size)
        # Further sequences may differ more than the first few did.
        states = {
            name: one._replace(scale=max(one.scale, abs(one.centre))) if one.is_slow else one
            for name, one in fit.law.states.items()
        }
        law = fit.law.replace(states=states)
        path = smoothing.found_path(law, series, fit.num_steps)
        fit = _settled(Fit(law, series, path, fit.num_steps), grower)
    return fit


def _offered(system: System, fit: Fit) -> list[Term]:
    return [
        term
        for term in library.terms(fit)
        if term.target in (system.open_signals if term.in_signal else system.open_rates)
    ]


def _finished(fit: Fit, request: Request) -> Fit:
    """Keeps process noise only if the series needs it, and marks what is not determined."""
    grower = Grower(math.inf, request.max_steps, tolerance=_FINAL_TOLERANCE)
    best = grower.fitted(sizes.with_wide_priors(_within_a_turn(fit)), ENOUGH_NATS)
    if not math.isfinite(best.loss):
        raise InputError(
            "--equations fitted a part of the data, but gave no finite values on all of them. "
            "Look for a root or a logarithm of a negative value, or a division by zero."
        )
    best = _exact(best, grower) or best
    for start in noise.quietened(best):
        trial = grower.fitted(start, ENOUGH_NATS, criterion(best) + 1)
        if criterion(trial) < criterion(best) + 1:
            best = trial
    best = best.replace(law=identifiability.marked(best))
    return _with_unseen(best, request.equations) if request.equations else best


def _within_a_turn(fit: Fit) -> Fit:
    """Takes whole turns out of each parameter that is a phase."""
    law = fit.law
    for name in (name for name in law.free if law.parameters[name].named):
        formulas = [one for one in law.formulas if name in one.symbols]
        other = editing.with_values(fit, {name: math.remainder(law.values[name], math.tau)})
        pairs = zip(
            editing.evaluated(fit, formulas), editing.evaluated(other, formulas), strict=True
        )
        if formulas and all(editing.size_of(a - b) < 1e-9 * editing.size_of(a) for a, b in pairs):
            fit = other
    return fit


def _exact(fit: Fit, grower: Grower) -> Fit | None:
    """Lowers the process noise by steps to none, unless the evidence against that is strong.

    On a short series, it could otherwise stand in for the sensors' noise by chance.
    """
    law, to_beat = fit.law, criterion(fit) + _STRONG_EVIDENCE
    moving = [name for name in law.states if f"noise of {name}'" in law.noises]
    if not 1 < sum(fit.freedom[f"noise of {name}'"] for name in moving) < _MUCH_FREEDOM:
        return None
    # What it took would otherwise pass for outliers.
    spreads = zip(law.signals, fit.series.spread, strict=True)
    fit = editing.with_values(fit, {f"noise of {name}": spread / 3 for name, spread in spreads})
    for share in (0.3, 0.05, 0.0):
        states = {
            name: state._replace(diffusion=share**2 * substituted(state.diffusion, law.noises))
            for name, state in law.states.items()
        }
        fit = grower.fitted(
            fit.replace(law=fit.law.replace(states=states).substituted({}), loss=math.inf)
        )
    fit = grower.best(fit, [noise.proportional]) or fit
    return fit if criterion(fit) < to_beat else None


def _with_unseen(fit: Fit, equations: str) -> Fit:
    """Puts back the states that no column depends on. The data say nothing of them."""
    system, law = systems.read(equations, fit.series.names, fit.series.control_names), fit.law
    scale, parameters = min(state.scale for state in law.states.values()), dict(law.parameters)
    for name, state in system.law.states.items():
        if name not in law.states:
            start = system.starts.get(name, 0.0)
            fit = editing.with_state(fit, name, State(state.rate, start, scale), start)
    for name, one in system.law.parameters.items():
        if name not in (*parameters, *law.states):
            value = float(np.clip(system.starts.get(name, one.value), one.low, one.high))
            parameters[name] = one._replace(value=value, spread=0.0, determined=not one.spread)
    return fit.replace(law=law.replace(states=fit.law.states, parameters=parameters))


def _liveliest(series: Series, count: int) -> Series:
    """Returns about `count` frames, from where the values vary most."""
    if count >= len(series):
        return series
    stretches = series.pieces(np.arange(len(series)))
    length = count // min(len(stretches), 3)
    windows = [
        frames[max(min(start, len(frames) - length), 0) :][:length]
        for frames in stretches
        for start in range(0, len(frames), length)
    ]
    values = series.unwrapped().interpolated() / series.spread
    windows.sort(key=lambda frames: -values[frames].var(0).sum())
    kept = windows[: int(np.sum(np.cumsum([len(one) for one in windows]) <= count)) or 1]
    return series.windows(sorted(kept, key=lambda frames: frames[0]))
