import json
import math

import numpy as np
import pytest

from ode2vae_tf.equations import system
from ode2vae_tf.equations.expressions import ZERO, call, number, symbol, total
from ode2vae_tf.equations.law import FieldCall, Law, Parameter, Signal, State, Wall
from ode2vae_tf.equations.printing import describe

x, v, a, b, c = map(symbol, ["x", "x'", "a", "b", "c"])
VALUES = {"a": -4.0212345678, "b": -0.1, "c": 440.1}


def oscillator(rate=b * v + a * x, mean=x, stds=(0.013, 0.002, 0.2), more=None, **changes):
    return Law(
        {"x'": State(rate, 0, 1), "x": State(v, 0, 1), **(more or {})},
        {"x": Signal(mean, number(0.01))},
        {name: Parameter(value, 100.0) for name, value in VALUES.items()},
        covariance=np.diag(np.square(stds)),
    ).replace(**changes)


def test_equations_keep_their_digits_and_the_display_only_those_that_count():
    law = describe(oscillator())
    assert law.equations == ["x'' = -4.021234568*x - 0.1*x'"]
    assert str(law).startswith("x'' = -4.02*x - 0.100*x'\n") and "-4.021 +/- 0.013" in str(law)
    assert law.parameters.loc["a"].tolist() == pytest.approx([VALUES["a"], 0.013])
    assert law.to_dict()["parameters"]["b"] == {"value": -0.1, "std": 0.002}
    assert "determine" not in str(law) and "mixes 8 fits" in str(describe(oscillator(), 8))
    assert "of zero: b." in str(describe(oscillator(stds=(0.01, 0.3, 1))))


def test_a_state_with_a_columns_name_is_that_column():
    assert describe(oscillator(mean=x + c)).equations == ["x'' = -4.021234568*(x - 440.1) - 0.1*x'"]
    hidden = {"h": State(-symbol("h"), 0, 1)}
    assert describe(oscillator(mean=c + x + symbol("h"), more=hidden)).equations == [
        "x1'' = -4.021234568*x1 - 0.1*x1'",
        "h' = -h",
        "x = x1 + h + 440.1",
    ]


def test_typed_names_stay_and_the_undetermined_have_no_deviation():
    law = oscillator(a / b * x)
    named = {k: one._replace(named=True, determined=k == "c") for k, one in law.parameters.items()}
    law = describe(law.replace(parameters=named))
    assert law.equations == ["x'' = a/b*x"] and "do not determine a and b" in str(law)
    assert law.parameters["std"].tolist() == [math.inf, math.inf, 0.2]
    assert json.loads(json.dumps(law.to_dict(), allow_nan=False))["undetermined"] == ["a", "b"]


def test_walls_noise_and_slow_states():
    slow = {
        "k": State(ZERO, 12.0, 3.0, is_slow=True),
        "drift": State(ZERO, 0, 1, number(0.04), is_slow=True),
    }
    law = oscillator(-symbol("k") * x + symbol("drift"), more=slow, walls=(Wall("x", 1, c, -b),))
    law = describe(law)
    assert law.equations == ["x'' = drift - k*x", "drift' = 0", "if x < 440.1: x' = -0.1*x'"]
    assert law.parameters.loc["k"].tolist() == [12, 3] and law.to_dict()["per_sequence"] == ["k"]
    for part in ("drift' = 0.2*noise(t)", "Drifting: drift", "its own k", "0.1 for x"):
        assert part in str(law)


def test_a_long_formula_of_noise_is_left_to_the_metrics():
    law = describe(oscillator(signals={"x": Signal(x, 0.04 + 3 * x**2 + (2 * v) ** 2 + x**4)}))
    assert "Sensor noise, as a standard deviation: 0.2 for x." in str(law)
    assert "grows with the motion" in str(law)
    assert "3*x**2" in law.to_dict()["sensor_noise"]["x"]


def test_a_field_is_a_named_function():
    law = oscillator(symbol("Spring_1"), field=FieldCall((v, x), ("Spring_1",), ("a",)))
    assert describe(law).equations == ["Spring_1 = Spring(x', x)", "x'' = Spring_1"]


def test_a_large_shared_part_is_named_and_the_text_computes_the_same():
    shared = total(call("sin", n * x + a) ** 2 for n in range(1, 5))
    law = describe(oscillator(b * shared / (1 + shared**2) - (v - x) * (-c) ** -1))
    assert [line.split(" = ")[0] for line in law.equations] == ["f1", "x''"]
    names = {"x": 0.3, "v": 0.7, "sin": math.sin}
    exec("\n".join(law.equations).replace("x''", "found").replace("x'", "v"), names)
    part = sum(math.sin(n * 0.3 + VALUES["a"]) ** 2 for n in range(1, 5))
    assert names["found"] == pytest.approx(-0.1 * part / (1 + part**2) + 0.4 / 440.1, rel=1e-8)
    assert list(system.read("\n".join(law.equations), ["x"]).law.states) == ["x'", "x"]


def test_many_modes_are_short_in_print_and_whole_in_the_equations():
    modes = [symbol(f"h{n}") for n in range(60)]
    states = {mode.leaf: State(-0.5 * mode, 0, 1, number(1)) for mode in modes}
    law = describe(Law(states, {"x": Signal(total(modes), ZERO)}, shocks=np.eye(60)))
    assert len(law.equations) == 61 and law.equations[-1].count("h") == 60
    assert len(str(law)) < 400 and "all 61 lines" in str(law)


def test_latex_takes_no_command_from_a_name():
    law = system.read("theta'' = -omega0^2*sin(theta)/my_length - 1e-7*theta'", ["theta"]).law
    strange = {"\\input{a} $<b>": Parameter(1.0)}
    written = describe(law.replace(parameters=law.parameters | strange))._repr_latex_()
    assert r"\theta'' &= -\frac{{\omega_{0}}^{2}\," in written and r"1 \cdot 10^{-7}" in written
    assert r"\text{my}\_\text{length}" in written
    assert r"\input" not in written and "<" not in written and written.count("$") == 4
    assert written.count("{") == written.count("}")
