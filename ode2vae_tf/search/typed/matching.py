"""Gradient matching: the parameters for which the equations hold along a path that is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ode2vae_tf.equations.expressions import Expression, derivative
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.equations.programs import Program

_MAX_EVALUATIONS = 40
# In sizes of a target: an error beyond the first counts less, and a failed formula as the second.
_OUTLIER, _FAILED = 0.5, 1e6
# Keeps what the targets do not determine near its start.
_PULL = 1e-4


class Target(NamedTuple):
    formula: Expression
    values: np.ndarray
    size: float


class Matching:
    """Args:
    known: The values of all symbols but the `parameters`, each a number or one for each frame.
    """

    def __init__(
        self,
        targets: Sequence[Target],
        known: Mapping[str, Any],
        parameters: Mapping[str, Parameter],
    ) -> None:
        self._targets = [
            one
            for one in targets
            if one.formula.symbols <= {*known, *parameters} and one.formula.symbols - known.keys()
        ]
        formulas, self._known = [one.formula for one in self._targets], known
        self.names = [name for name in parameters if any(name in f.symbols for f in formulas)]
        self._bounds = np.array([(parameters[k].low, parameters[k].high) for k in self.names]).T
        self._formulas = Program(formulas)
        self._slopes = Program([derivative(f, name) for name in self.names for f in formulas])

    @np.errstate(all="ignore")
    def solved(self, start: Mapping[str, float]) -> tuple[dict[str, float], float]:
        """Also returns the mean cost of the errors."""
        if not self.names:
            return dict(start), 0.0
        unit = np.array([abs(start[name]) or 1.0 for name in self.names])
        first, count = np.array([start[name] for name in self.names]) / unit, len(self._targets)

        def values(point: np.ndarray) -> dict[str, float]:
            return {**start, **dict(zip(self.names, point * unit, strict=True))}

        def residuals(point: np.ndarray) -> np.ndarray:
            return np.concatenate([*self.errors(values(point)), _PULL * (point - first)])

        def jacobian(point: np.ndarray) -> np.ndarray:
            slopes = self._slopes({**self._known, **values(point)})
            columns = [self._scaled(slopes[at : at + count]) for at in range(0, len(slopes), count)]
            columns = np.array([np.concatenate(column) for column in columns]).T * unit
            return np.vstack(
                [np.where(abs(columns) < 1e100, columns, 0), _PULL * np.eye(len(unit))]
            )

        found = scipy.optimize.least_squares(
            residuals,
            first,
            jacobian,
            self._bounds / unit,
            ftol=1e-4,
            x_scale="jac",
            loss="soft_l1",
            f_scale=_OUTLIER,
            max_nfev=_MAX_EVALUATIONS,
        )
        return values(found.x), float(found.cost / len(found.fun))

    @np.errstate(all="ignore")
    def errors(self, values: Mapping[str, float]) -> list[np.ndarray]:
        found = self._formulas({**self._known, **values})
        errors = self._scaled([a - b.values for a, b in zip(found, self._targets, strict=True)])
        return [np.nan_to_num(one, nan=_FAILED).clip(-(_FAILED**3), _FAILED**3) for one in errors]

    def _scaled(self, arrays: Sequence[Any]) -> list[np.ndarray]:
        return [
            np.broadcast_to(array / target.size, target.values.shape)
            for array, target in zip(arrays, self._targets, strict=True)
        ]
