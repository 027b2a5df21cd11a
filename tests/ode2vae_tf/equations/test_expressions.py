import json

import numpy as np
import pytest

from ode2vae_tf.equations import expressions
from ode2vae_tf.equations.expressions import call, derivative, substituted, symbol
from ode2vae_tf.equations.functions import FUNCTIONS
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.equations.text import text

X, Y = symbol("x"), symbol("y")
POINT = {"x": np.array([0.3, 0.9, 1.4]), "y": np.array([1.1, 0.2, 0.7])}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_s_slopes_are_its_finite_differences(name):
    formula = X * call(name, *[X * Y + 0.1, Y][: FUNCTIONS[name].num_operands]) / (1 + Y**2)
    for by in POINT:
        above, below = (Program([formula])(POINT | {by: POINT[by] + h})[0] for h in (1e-6, -1e-6))
        (found,) = Program([derivative(formula, by)])(POINT)
        np.testing.assert_allclose(found, (above - below) / 2e-6, rtol=1e-6, atol=1e-8)


def test_a_program_computes_what_numpy_does():
    x, y = POINT.values()
    found = Program([2 - X / Y**3 + call("sin", X) ** -0.5, -(X - Y) * X])(POINT)
    np.testing.assert_allclose(found, [2 - x / y**3 + np.sin(x) ** -0.5, (y - x) * x])


def test_a_zero_takes_its_term_away():
    assert substituted(symbol("a") * call("exp", X) + Y, {"a": 0}) is Y


def test_formulas_come_back_from_json():
    formulas = [call("max", X, 2.5) * Y**-2, X - Y]
    rows, places = json.loads(json.dumps(expressions.to_rows(formulas)))
    assert [expressions.from_rows(rows)[place] for place in places] == formulas


def test_a_stored_row_can_name_only_a_known_function():
    with pytest.raises(ValueError, match="no function"):
        expressions.from_rows(["x", ["load", 0]])


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        (-2 * X - Y / (X + 1), "-2*x - y/(x + 1)"),
        ((-X) ** 2 / (X * Y), "(-x)**2/(x*y)"),
        (X * (X**2 + Y**2) ** -1.5, "x/(x**2 + y**2)**1.5"),
        (X - (X + Y), "x - (x + y)"),
    ],
)
def test_text_has_the_brackets_that_python_needs(formula, written):
    assert text(formula) == written
