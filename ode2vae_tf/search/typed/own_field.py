"""Starts for a user's `Field`: it is the acceleration of each second-order form of the signals."""

from collections.abc import Callable, Iterator
from typing import Any

from ode2vae_tf.equations.expressions import ZERO, symbol
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, starts
from ode2vae_tf.search.typed import sizes

# The field's own units are the series' spread and pace, in which its weights should be near 1.
_WEIGHT_SPREAD = 10.0


def forms(series: Series, field: Callable[[int], Any]) -> Iterator[Fit]:
    """The data's units come first, since weights mean something there. A network needs its own."""
    for fit in starts.forms(starts.unforced(series, 1), starts.unforced(series, 2)):
        velocities = [fit.law.states[f"{name}'"] for name in fit.law.positions]
        if velocities and all(one.rate is ZERO for one in velocities):
            scales = [fit.law.states[name].scale for name in fit.law.positions]
            pace = max(one.scale / scale for one, scale in zip(velocities, scales, strict=True))
            widest = sizes.PRIOR_WIDTH * max(1, pace**2) * max(1, *scales, 1 / min(scales) ** 2)
            yield _with_field(fit, field, [1.0] * len(scales), 1.0, widest)
            yield _with_field(fit, field, list(map(_round, scales)), _round(pace), _WEIGHT_SPREAD)


def _with_field(
    fit: Fit, field: Callable[[int], Any], scales: list[float], pace: float, spread: float
) -> Fit:
    positions, states = fit.law.positions, dict(fit.law.states)
    call, weights = field(len(positions))
    pairs = list(zip(positions, scales, strict=True))
    inputs = [symbol(f"{name}'") / (scale * pace) for name, scale in pairs]
    inputs += [symbol(name) / scale for name, scale in pairs]
    for (name, scale), output in zip(pairs, call.outputs, strict=True):
        states[f"{name}'"] = states[f"{name}'"]._replace(rate=scale * pace**2 * symbol(output))
    own = {
        name: Parameter(float(one), spread) for name, one in zip(call.weights, weights, strict=True)
    }
    return editing.changed(
        fit,
        states=states,
        parameters={**own, **fit.law.parameters},
        field=call._replace(inputs=tuple(inputs)),
    )


def _round(value: float) -> float:
    return float(f"{value:.1g}")
