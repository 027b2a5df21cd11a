"""How large each unknown may be, whatever the units: no term of a sum should dwarf another."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ode2vae_tf.equations.expressions import Expression, derivative
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing

# A prior's deviation, as a multiple of its parameter's size.
PRIOR_WIDTH = 30.0
_AS_OPERANDS = ("sum", "max", "min", "abs")
_SURE, _RIDGE = 100.0, 1e-4


class Balance:
    """The logarithm of a formula's size is linear in those of its unknowns. So is each demand.

    Args:
        known: The values of all other symbols.
    """

    def __init__(self, unknowns: Sequence[str], known: Mapping[str, Any]) -> None:
        self._unknowns, self._known = list(unknowns), known
        self._sizes: dict[Expression, np.ndarray] = {}
        self._demands = list(_RIDGE * np.eye(len(unknowns), len(unknowns) + 1))

    def demand(self, formula: Expression, size: float, sure: bool = False) -> None:
        if 0 < size < np.inf and not formula.symbols.isdisjoint(self._unknowns):
            self._demands.append((_SURE if sure else 1) * (self._of(formula) - self._fixed(size)))

    def solved(self) -> dict[str, float]:
        demands = np.reshape(self._demands, (-1, len(self._unknowns) + 1))
        logs = np.linalg.lstsq(demands[:, :-1], -demands[:, -1], rcond=None)[0]
        return dict(zip(self._unknowns, np.exp(logs.clip(-200, 200)).tolist(), strict=True))

    def _fixed(self, size: float) -> np.ndarray:
        return np.append(np.zeros(len(self._unknowns)), np.log(size) if 0 < size < np.inf else 0)

    def _of(self, node: Expression) -> np.ndarray:
        if node not in self._sizes:
            self._sizes[node] = self._found(node)
        return self._sizes[node]

    def _found(self, node: Expression) -> np.ndarray:
        if node.symbols.isdisjoint(self._unknowns):
            return self._fixed(editing.size_of(Program([node])(self._known)[0]))
        if node.kind == "symbol":
            return np.eye(len(self._unknowns) + 1)[self._unknowns.index(node.leaf)]
        if node.kind == "product":
            return np.asarray(sum(map(self._of, node.parts)))
        if node.kind in _AS_OPERANDS:
            parts = np.array([self._of(part) for part in node.parts if part.leaf != 0])
            self._demands += list(parts - parts.mean(0))
            return np.asarray(parts.mean(0))
        if node.kind == "sqrt":
            return self._of(node.parts[0]) / 2
        if node.kind == "power":
            base, exponent = node.parts
            self.demand(exponent, 1.5)
            return self._of(base) * (exponent.leaf if exponent.kind == "number" else 1.5)
        if node.kind == "sign":
            self._of(node.parts[0])
        else:
            self.demand(node.parts[0], 1.0)
        return self._fixed(1.0)


def is_unknown(parameter: Parameter) -> bool:
    """Whether the user left it to the fit."""
    return parameter.named and (bool(parameter.spread) or not parameter.determined)


@np.errstate(all="ignore")
def with_wide_priors(fit: Fit) -> Fit:
    """Centres each unknown's prior on its value, far wider than it takes to upset an equation."""
    law, duration = fit.law, len(fit.series) * fit.series.gap
    if not any(map(is_unknown, law.parameters.values())):
        return fit
    rates = editing.evaluated(fit, [state.rate for state in law.states.values()])
    wholes = [
        (state.rate, editing.size_of(values) + state.scale / duration)
        for state, values in zip(law.states.values(), rates, strict=True)
    ]
    wholes += zip((one.mean for one in law.signals.values()), fit.series.spread, strict=True)
    for wall in law.walls:
        wholes += [(wall.place, law.states[wall.position].scale), (wall.restitution, 1.0)]
    parameters = dict(law.parameters)
    for name, one in law.parameters.items():
        if is_unknown(one):
            slopes = editing.evaluated(fit, [derivative(formula, name) for formula, _ in wholes])
            effects = [
                editing.size_of(s) / size for s, (_, size) in zip(slopes, wholes, strict=True)
            ]
            effect = np.nan_to_num(effects, posinf=0).max()
            size = max(abs(one.value), 1 / effect if effect else 0) or 1.0
            parameters[name] = one._replace(
                centre=one.value, spread=PRIOR_WIDTH * size, determined=True
            )
    return fit.replace(law=law.replace(parameters=parameters))
