"""The search for tracked bodies. It begins with the laws of a first course in mechanics.

Each coordinate gets a constant force, a spring or a pendulum's pull, and friction, with walls and
collisions. The whole search follows only if such a law is not exact.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ode2vae_tf.data.regression import least_absolute
from ode2vae_tf.equations.expressions import ONE, call, symbol
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import contacts, editing, finding, finishing, library, parts, starts, titles
from ode2vae_tf.search.candidates import CLEARLY_WORSE, Candidate, Request, choose
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import terms
from ode2vae_tf.search.selection import criterion

_TITLE = "plain mechanics"
_SEARCHED_FRAMES, _BUDGET = 3000, 6e8
# Forecast errors, as shares of the variance, that leave nothing to explain, and nothing that a law
# without these contacts would.
_EXACT, _GOOD = 1e-4, 5e-3
# Free terms can mimic a bounce or a camera's uneven pace, and forecast a little better for a while.
_FAR_BETTER = 3.0
_MAX_ROUNDS = 12
# A spring is there from the start if it leaves no more than this share of the acceleration.
_SPRINGY = 0.9


def find(series: Series, request: Request) -> list[Candidate]:
    return _with_rivals(_plain(series, request), lambda: finding.find(series, request))


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """The plain law is sought anew, since later frames may show a new wall or collision."""
    plain, chosen = _plain(series, request), choose(found)
    if not chosen.title.startswith(_TITLE):
        rivals = [one for one in found if not one.title.startswith(_TITLE)]
        return _with_rivals(plain, lambda: finding.refitted(rivals, series, request))
    if plain.error < _FAR_BETTER * chosen.error:
        return [plain]
    part = parts.latest(series.filled()[0], _SEARCHED_FRAMES)
    old = finishing.polished(finishing.moved(chosen, part), request)
    return [plain, _judged(old, Judge(part))]


def _with_rivals(plain: Candidate, search: Callable[[], list[Candidate]]) -> list[Candidate]:
    if plain.error < (_GOOD if plain.law.walls else _EXACT):
        return [plain]
    rivals = search()
    return [plain] if plain.error < _FAR_BETTER * choose(rivals).error else [plain, *rivals]


def _plain(series: Series, request: Request) -> Candidate:
    part = parts.latest(series.filled()[0], _SEARCHED_FRAMES)
    grower = Grower(_BUDGET, request.max_steps, request.progress)
    fit = _begun(part[~part.held_out], request, grower)
    if (upsets := contacts.upsets(fit)).any():
        kept = np.ones(len(part), bool)
        kept[~part.held_out] = ~upsets
        breaks = np.cumsum(part.first | ~kept)
        cut = part.replace(stretch=breaks)[kept]
        again = _begun(cut[~cut.held_out], request, grower)
        if again.law.walls and _roughness(again) < _roughness(fit) / 2:
            fit, part = again, cut
    judge, fits = Judge(part), [finishing.polished(_grown(fit, grower), request)]
    # Process noise soaks up a camera's uneven pace, and then hides weak friction and the phase.
    shocks = {name for one in fits[0].law.states.values() for name in one.diffusion.symbols}
    if shocks and not fit.law.walls:
        exact = _grown(grower.fitted(editing.without(fits[0], shocks)), grower)
        fits += [finishing.polished(exact, request)] if math.isfinite(exact.loss) else []
    found = [_judged(contacts.with_shared_walls(one, request.bodies), judge) for one in fits]
    shows_more = len(found[-1].law.free) > len(found[0].law.free)
    allowed = CLEARLY_WORSE**0.5 if shows_more else 1 / CLEARLY_WORSE
    return found[-1] if found[-1].error < allowed * found[0].error else found[0]


def _grown(fit: Fit, grower: Grower) -> Fit:
    if not math.isfinite(fit.loss):
        return fit
    if not fit.law.walls:
        return [fit, *grower.improved(fit, _terms)][-1]
    for move in (contacts.yielding, _fewer, _more, _fewer):
        for _ in range(_MAX_ROUNDS):
            if not (better := grower.best(fit, [move])):
                break
            fit = better
    return fit


def _roughness(fit: Fit) -> float:
    return sum(fit.law.noises[f"noise of {name}''"] for name in fit.law.positions)


def _begun(series: Series, request: Request, grower: Grower) -> Fit:
    unforced = starts.unforced(series, 2)
    touching = contacts.with_contacts(unforced, request.bodies)
    fits = [grower.fitted(_with_forces(one)) for one in dict.fromkeys([touching, unforced])]
    return min([grower.best(fits[0], [contacts.softened]) or fits[0], *fits[1:]], key=criterion)


def _judged(fit: Fit, judge: Judge) -> Candidate:
    return finishing.judged(fit, judge)._replace(title=f"{_TITLE}: {titles.of(fit.law)}")


def _with_forces(fit: Fit) -> Fit:
    """Starts each force from the path's usual acceleration, which bounces do not sway."""
    series, fit = fit.series, fit.replace(path=fit.path.copy())
    rows = dict(zip(fit.law.states, fit.path, strict=True))
    bounces.sharpen_all(series, fit.law.walls, rows)
    found, noises = [], {}
    for name, turn in zip(series.names, series.turns, strict=True):
        shapes = [ONE, call("sin", symbol(name)) if turn else symbol(name)]
        if any(name in wall.positions for wall in fit.law.walls):
            scatter = 0.01 * fit.law.states[f"{name}'"].scale
            noises[f"noise of {name}''"] = scatter / series.gap**0.5
            noises[f"noise of {name}'"] = scatter * series.gap**0.5
        inputs = np.stack(editing.evaluated(fit, shapes), 1)[~series.first]
        changes = np.diff(rows[f"{name}'"])[~series.first[1:]] / series.gaps[~series.first]
        forces = least_absolute(inputs, changes)
        misses = [np.abs(changes - one).mean() for one in (inputs @ forces, np.median(changes))]
        if misses[0] > _SPRINGY * misses[1]:
            shapes, forces = [ONE], np.median(changes, keepdims=True)
        found += [
            (Term(f"{name}'", one, float(one is not ONE)), by)
            for one, by in zip(shapes, forces, strict=True)
        ]
    return editing.with_values(editing.with_terms(fit, found), noises)


def _terms(fit: Fit) -> Iterator[Fit]:
    return terms.searched(fit, _offered)


def _more(fit: Fit) -> Iterator[Fit]:
    """A bounce makes the loss far from quadratic, so each term is tried by a fit of its own."""
    if len(fit.series.names) > 2:
        return terms.extended(fit, _offered)
    return (editing.with_terms(fit, [(term, 0.0)]) for term in _offered(fit))


def _fewer(fit: Fit) -> Iterator[Fit]:
    deviations = np.inf if fit.law.covariance is None else fit.law.covariance.diagonal() ** 0.5
    values = np.array([fit.law.parameters[name].value for name in fit.law.free])
    doubts = dict(zip(fit.law.free, deviations / (np.abs(values) + 1e-300), strict=True))
    names = [name for name in doubts if fit.law.parameters[name].optional and doubts[name] > 0.15]
    for name in sorted(names, key=doubts.__getitem__)[-2:]:
        yield editing.without(fit, [name])


def _offered(fit: Fit) -> list[Term]:
    turns = dict(zip(fit.series.names, fit.series.turns, strict=True))
    found = library.terms(fit, [library.friction])
    for name, turn in turns.items():
        pull = call("sin", symbol(name)) if turn else symbol(name)
        found += [Term(f"{name}'", one, 1.0) for one in (pull, symbol(f"{name}'"))]
        found += [Term(f"{name}'", ONE)]
    bodies = {
        name: name.lstrip("abcdefghijklmnopqrstuvwxyz").rstrip("'") for name in fit.law.states
    }
    return [
        one
        for one in found
        if not one.in_signal
        and one.name not in fit.law.parameters
        and {bodies[name] for name in one.shape.symbols} <= {bodies[one.target]}
    ]
