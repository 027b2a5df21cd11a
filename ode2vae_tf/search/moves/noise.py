"""Lets noise grow with the motion, and removes the noise that a series does not need."""

from collections.abc import Iterator

from ode2vae_tf.equations.expressions import ONE, symbol
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

_FEW_DEGREES = 12.0
_SMOOTH = 0.5


def proportional(fit: Fit, sure: bool = False) -> Iterator[Fit]:
    """Each signal's noise gets a part that is a share of its value.

    A path that follows each error would tell how large that error is, so it must be smooth.
    """
    signals, noises = dict(fit.law.signals), dict(fit.law.noises)
    for name, signal in fit.law.signals.items():
        share = f"relative noise of {name}"
        is_smooth = fit.freedom.get(f"noise of {name}", 0) > _SMOOTH * len(fit.series)
        if share not in noises and (is_smooth or sure) and not signal.turn:
            mean, variance = editing.evaluated(fit, [signal.mean, signal.variance])
            noises[share] = float(variance.mean() ** 0.5 / (editing.size_of(mean) or 1))
            noises[f"noise of {name}"] /= 2
            signals[name] = signal._replace(
                variance=signal.variance + (symbol(share) * signal.mean) ** 2
            )
    if len(noises) > len(fit.law.noises):
        yield editing.changed(fit, signals=signals, noises=noises)


def with_amplitude(fit: Fit) -> Iterator[Fit]:
    """A wide swing is both measured and predicted less well than a small one."""
    law = fit.law
    if not law.positions or any(name.startswith("swing") for name in law.noises):
        return
    pair = {name: law.states[name] for name in (law.positions[0], f"{law.positions[0]}'")}
    swing = sum(((symbol(name) - one.centre) / one.scale) ** 2 for name, one in pair.items())
    size = float(editing.evaluated(fit, [swing + 0 * symbol(law.positions[0])])[0].mean()) ** 0.5
    states, signals, noises = dict(law.states), dict(law.signals), dict(law.noises)
    for name in [
        *(f"noise of {state}'" for state in pair),
        *(f"noise of {one}" for one in signals),
    ]:
        if fit.freedom.get(name, 0) > _FEW_DEGREES:
            noises[name] /= 2**0.5
            noises[f"swing {name}"] = noises[name] / size
            added, target = symbol(f"swing {name}") ** 2 * swing, name.removeprefix("noise of ")
            if target in signals:
                signals[target] = signals[target]._replace(
                    variance=signals[target].variance + added
                )
            else:
                state = states[target[:-1]]
                states[target[:-1]] = state._replace(diffusion=state.diffusion + added)
    if len(noises) > len(law.noises):
        yield editing.changed(fit, states=states, signals=signals, noises=noises)


def with_state(fit: Fit) -> Iterator[Fit]:
    """Lets the process noise of a signal of first order grow with it, as a population's does."""
    law = fit.law
    states, noises = dict(law.states), dict(law.noises)
    for name in [one for one in law.signals if one in law.states and one not in law.positions]:
        own = f"noise of {name}'"
        if fit.freedom.get(own, 0) > _SMOOTH * len(fit.series) and f"relative {own}" not in noises:
            noises[own] /= 2**0.5
            noises[f"relative {own}"] = noises[own] / (editing.size_of(fit.state(name)) or 1)
            added = (symbol(f"relative {own}") * symbol(name)) ** 2
            states[name] = states[name]._replace(diffusion=states[name].diffusion + added)
    if len(noises) > len(law.noises):
        yield editing.changed(fit, states=states, noises=noises)


def restrained(fit: Fit) -> Iterator[Fit]:
    """What noise drives would grow for ever without friction, however little that earns."""
    law = fit.law
    driven = [
        name
        for name in editing.moving(law)
        if name not in law.positions
        and name not in law.states[name].rate.symbols
        and fit.freedom.get(f"noise of {name}'", 0) > _FEW_DEGREES
    ]
    if driven:
        frictions = [Term(name, symbol(name)) for name in driven]
        levels = [Term(name, ONE) for name in driven if not name.endswith("'")]
        new = [term for term in [*frictions, *levels] if term.name not in law.parameters]
        fit = editing.with_terms(fit, [(term, 0.0) for term in new])
        kept = {
            one.name: fit.law.parameters[one.name]._replace(optional=False) for one in frictions
        }
        yield editing.changed(fit, parameters={**fit.law.parameters, **kept})


def quietened(fit: Fit) -> Iterator[Fit]:
    """Process noise that is fitted by chance would widen every error bar."""
    slow = {f"noise of {name}'" for name, state in fit.law.states.items() if state.is_slow}
    signals = {f"noise of {name}" for name in fit.law.signals}
    few = [
        name
        for name in fit.law.noises
        if name not in slow | signals and fit.freedom[name] < _FEW_DEGREES
    ]
    if few:
        yield editing.without(fit, few)
