"""The functions that an equation may use. A new one is one row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Function(NamedTuple):
    """Attributes:
    numpy, tensorflow: Its name in `numpy` and in `tf.math`.
    slopes: Takes `expressions.call` and the operands to the derivative by each operand.
    """

    numpy: str
    tensorflow: str
    slopes: Callable[..., Sequence[Any]]
    num_operands: int = 1


def _is_above(call: Any, a: Any, b: Any) -> Any:
    return (1 + call("sign", a - b)) / 2


FUNCTIONS = {
    "power": Function("power", "pow", lambda f, a, b: (b * a ** (b - 1), a**b * f("log", a)), 2),
    "sqrt": Function("sqrt", "sqrt", lambda f, a: (0.5 / f("sqrt", a),)),
    "exp": Function("exp", "exp", lambda f, a: (f("exp", a),)),
    "log": Function("log", "log", lambda f, a: (1 / a,)),
    "sin": Function("sin", "sin", lambda f, a: (f("cos", a),)),
    "cos": Function("cos", "cos", lambda f, a: (-f("sin", a),)),
    "tan": Function("tan", "tan", lambda f, a: (1 + f("tan", a) ** 2,)),
    "atan": Function("arctan", "atan", lambda f, a: (1 / (1 + a**2),)),
    "sinh": Function("sinh", "sinh", lambda f, a: (f("cosh", a),)),
    "cosh": Function("cosh", "cosh", lambda f, a: (f("sinh", a),)),
    "tanh": Function("tanh", "tanh", lambda f, a: (1 - f("tanh", a) ** 2,)),
    "abs": Function("abs", "abs", lambda f, a: (f("sign", a),)),
    "sign": Function("sign", "sign", lambda f, a: (0.0,)),
    "max": Function(
        "maximum", "maximum", lambda f, a, b: (_is_above(f, a, b), _is_above(f, b, a)), 2
    ),
    "min": Function(
        "minimum", "minimum", lambda f, a, b: (_is_above(f, b, a), _is_above(f, a, b)), 2
    ),
}


class Backend(NamedTuple):
    """An array library. `names` is the column of `Function` that names its functions."""

    module: Any
    names: str

    def function(self, name: str) -> Callable[..., Any]:
        return getattr(self.module, getattr(FUNCTIONS[name], self.names))

    @np.errstate(all="ignore")
    def constant(self, name: str, operands: Sequence[float]) -> float:
        return float(self.function(name)(*operands))


NUMPY = Backend(np, "numpy")
