import math
import string
import subprocess
import sys
import time

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies

from ode2vae_tf.config import Config
from ode2vae_tf.equations import naming, system
from ode2vae_tf.equations.expressions import in_order
from ode2vae_tf.equations.functions import FUNCTIONS
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.equations.text import text
from tests.helpers import ROOT
from vae_zoo.core.errors import InputError


def rates(law, **values):
    found = Program([state.rate for state in law.states.values()])(law.values | values)
    return dict(zip(law.states, found, strict=True))


def test_each_name_gets_its_meaning():
    typed = system.read(
        """theta'' = -w2*sin(theta) - c*theta' + b*u*cos(2*pi*t)  # a comment; with a sign
        w2 = g/L; g = 9.81; L ~ 0.5; 0 < c <= 1; 2 > b
        volts = a*theta^2 + ...""",
        ["volts", "other"],
        ["u"],
    )
    law = typed.law
    assert list(law.states) == ["theta'", "theta"] and law.positions == ["theta"]
    assert set(law.free) == {"L", "c", "b", "a"} and law.values["g"] == 9.81
    assert typed.starts == {"L": 0.5} and typed.open_signals == {"volts", "other"}
    assert (law.parameters["c"].low, law.parameters["c"].high) == (0, 1)
    assert (law.parameters["b"].low, law.parameters["b"].high) == (-math.inf, 2)
    found = rates(law, theta=0.3, L=2, c=0.1, b=3, u=5, t=0.1, **{"theta'": 7})
    expected = -9.81 / 2 * math.sin(0.3) - 0.7 + 15 * math.cos(0.2 * math.pi)
    assert found == pytest.approx({"theta'": expected, "theta": 7})
    assert text(law.signals["volts"].mean) == "a*theta**2"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-x^2", -9),
        ("2*x^2^-1", 2 * 3**0.5),
        ("1/2/x - 1e-1 + .5", 1 / 6 + 0.4),
        ("\u2212x² · 2", -18),
        ("ln(x) + max(x, 4) + 007", math.log(3) + 11),
    ],
)
def test_operators_bind_as_on_paper(formula, expected):
    assert rates(system.read(f"x' = {formula}", ["x"]).law, x=3.0)["x"] == pytest.approx(expected)


def test_names_need_not_be_pythons():
    columns = naming.spelled(["Angle (deg)", "yield", "Hare", "t", "2nd", "Angle deg"])
    assert columns == ("Angle_deg", "yield_", "Hare", "t_", "x_2nd", "Angle_deg_1")
    law = system.read(
        "`Angle (deg)`\u2033 = -lambda*Angle_deg; yield' = \u03b2*yield; hare' = in*hare*t", columns
    ).law
    assert list(law.states) == ["Angle_deg'", "Angle_deg", "yield_", "Hare"]
    assert law.free == ["lambda", "\u03b2", "in"]


def test_a_third_order_a_wall_and_an_accelerometer():
    law = system.read(
        "x''' = -x; y'' = -g*y; if y > top: y' = -e*y'; acc = y'' + b", ["x", "acc"]
    ).law
    assert list(law.states) == ["x''", "x'", "x", "y'", "y"]
    assert text(law.signals["acc"].mean) == "-g*y + b"
    ((position, side, place, restitution, *_),) = law.walls
    assert (position, side, text(place), text(restitution)) == ("y", -1, "top", "e")


def test_implicit_equations_are_solved_for_their_accelerations():
    law = system.read("2*x'' + cos(x)*y'' + x = 0; u = cos(x)*x'' + 3*y''", "xy", "u").law
    found = rates(law, x=0.4, y=0.0, u=5.0, **{"x'": 0, "y'": 0})
    expected = np.linalg.solve([[2, np.cos(0.4)], [np.cos(0.4), 3]], [-0.4, 5])
    np.testing.assert_allclose([found["x'"], found["y'"]], expected)


@pytest.mark.parametrize(
    ("typed", "problem", "pointed"),
    [
        ("x'' = -k x", "operator such as", "x"),
        ("x'' = -2x", "operator such as", "x"),
        ("x'' = -k*sine(x)", "Did you mean sin", "sine(x)"),
        ("x'' = -k*(x + 1", "no partner", "(x + 1"),
        ("x'' = -k*x + * 2", "expected a number", "* 2"),
        ("x'' = -k*x -", "expected a number", ""),
        ("x'' = (k)(x)", "no function|is missing", None),
        ("x'' = -0,5*x", "Decimals take a point", "-0,5*x"),
        ("x'' = x[0]", "no meaning", "[0]"),
        ("x'' = max(x)", "takes 2", "max(x)"),
        ("x'' = 2*...", "can only be added", "..."),
        ("x'' = x*9**9**9", "no finite number", "9**9**9"),
        ("x'' = x/0", "no finite number", "x/0"),
        ("x'' = -x y' = x", "Separate statements", "= x"),
        ("dx/dt = -x", "as x'", None),
        ("x = -k*x", "double quotes", None),
        ("x' = -x; x' = k", "equation already", "x' = k"),
        ("x' = -k*x; kk ~ 3", "kk is no unknown parameter. Those are: k", "kk ~ 3"),
        ("x' = -k*x; k > 0; k ~ -1", "contradict", "k ~ -1"),
        ("x' = -G*x; g = 9.81", "g is in no equation", "g = 9.81"),
        ("x' = a; a = b; b = a", "defined by itself", "a"),
        ("x' = -y", "column y has no equation", "y"),
        ("x' = z'", "has no equation", "z'"),
        ("x' = u'", "can have no derivative", "u'"),
        ("x' = -x; t = 3", "neither the time", "t = 3"),
        ("z' = -z", "no column shows these states. The columns are x, y", "z' = -z"),
        ("x''^2 = x", "linear in its highest", "x''^2 = x"),
        ("x' = 1; if x < 0: x' = -x'", "second order", None),
    ],
)
def test_a_mistake_is_pointed_at(typed, problem, pointed):
    with pytest.raises(InputError, match=problem) as caught:
        system.read(typed, ["x", "y"], ["u"])
    if pointed is not None:
        *_, statement, caret = str(caught.value).splitlines()
        assert statement[caret.index("^") :] == pointed


@pytest.mark.parametrize(
    "typed",
    [
        "x' = " + "x+" * 10**6 + "x",
        "x' = " + "x+" * 4000 + "x",
        "x' = " + "(" * 4000 + "x" + ")" * 4000,
        "x' = " + "-" * 9000 + "x",
        "x' = " + "x^" * 4000 + "x",
        "x' = " + "sin(" * 100 + "x" + ")" * 100,
        "x" + "'" * 5000 + " = x",
        "x' = a0; a40 = x;" + ";".join(f"a{n} = a{n + 1}*a{n + 1}" for n in range(40)),
        "x' = a0; a600 = x;" + ";".join(f"a{n} = a{n + 1}" for n in range(600)),
        "x' = -x;" + ";".join(f"h{n}' = x" for n in range(500)),
    ],
    ids=range(10),
)
def test_what_is_too_large_is_refused_quickly(typed):
    start = time.process_time()
    with pytest.raises(InputError) as caught:
        system.read(typed, ["x"])
    assert time.process_time() - start < 1 and len(str(caught.value)) < 500


WORDS = (
    "x y k x' x'' 2 1e999 0 + - * / ** ^ ( ) ) , ; = ~ < : . ... [ ] ' ` if lambda sin pi t "
    "print print( open( __import__( eval( exec( 'ran' .__class__ import @ := f'{ } \n \\ \0"
)
LETTERS = string.printable + "\u03bb\u00b2\u00bd\u0663\u2032\uff45\u202e\U0001f600"
CODE = ["open('ran', 'w')", "__import__('os').mkdir('ran')", "(lambda: print(1))()", "x.real"]


@hypothesis.settings(max_examples=400, derandomize=True, deadline=None, database=None)
@hypothesis.given(
    strategies.sampled_from(["", "x' = ", "x'' = -k*x; ", "x' = sin("]),
    strategies.lists(
        strategies.sampled_from(WORDS.split(" ") + CODE) | strategies.text(LETTERS, max_size=3),
        max_size=12,
    ),
)
def test_no_text_runs_as_code(start, words):
    called = []

    def watch(frame, event, argument):
        if event == "c_call" and argument in (eval, exec, open, print, __import__):
            called.append(argument)

    sys.setprofile(watch)
    try:
        nodes = in_order(system.read(start + "".join(words), ["x"]).law.formulas)
    except InputError:
        nodes = []
    finally:
        sys.setprofile(None)
    assert not called
    assert {node.kind for node in nodes} <= {"number", "symbol", "sum", "product", *FUNCTIONS}
    assert all(node.leaf.rstrip("'").isidentifier() for node in nodes if node.kind == "symbol")


def test_options_are_checked_without_tensorflow():
    with pytest.raises(InputError, match="--equations, which is not given"):
        Config(per_sequence=("L",))
    program = """import sys, ode2vae_tf
try:
    ode2vae_tf.Config(equations="x'' = -k x")
except ode2vae_tf.InputError:
    print("tensorflow" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip() == b"False"
