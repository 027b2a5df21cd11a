"""What `model.law` is: a law's equations and parameters, for programs and for readers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ode2vae_tf.equations import latex, naming
from ode2vae_tf.equations.expressions import (
    ZERO,
    Expression,
    call,
    in_order,
    number,
    substituted,
    symbol,
    terms_of,
    total,
)
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.statements import Statement, per_sequence, statements
from ode2vae_tf.equations.text import text

_DIGITS = 10
# The most lines, terms in a line, and parameters that are displayed.
_ROOM, _ROOM_OF_MODES, _MAX_PARAMETERS = 24, 4, 40
_NOISE, _LONGEST_NOISE = "noise(t)", 10


class Description:
    """A law in the data's names and units. `print` rounds each number to what the data support.

    Attributes:
        equations: In Python's syntax, with primes, and with all the digits that a forecast needs.
        parameters: The `value` and the `std` of each. A known constant has a `std` of 0, and one
            that the data do not determine an infinite one. For a parameter that is each
            sequence's own, they are the mean and the spread across sequences.
    """

    def __init__(self, law: Law, num_members: int = 1) -> None:
        self._num_members = num_members
        self._law = law = naming.unambiguous(law)
        self.parameters = _table(law)
        self._unnamed = [name for name, one in law.parameters.items() if not one.named]
        exact = statements(law, {name: law.parameters[name].value for name in self._unnamed})
        self.equations = [one.written(lambda formula: text(formula, _DIGITS)) for one in exact]

    def to_dict(self) -> dict[str, Any]:
        """Returns what `metrics.json` holds as `law`."""
        law = self._law
        variances = {
            "process_noise": {name: one.diffusion for name, one in law.states.items()},
            "sensor_noise": {name: one.variance for name, one in law.signals.items()},
        }
        return {
            "equations": self.equations,
            "parameters": {
                name: {"value": value, "std": std if math.isfinite(std) else None}
                for name, value, std in self.parameters.itertuples()
            },
            "per_sequence": per_sequence(law),
            "undetermined": self._undetermined,
            **{
                kind: {k: text(self._deviation(v)) for k, v in group.items() if v is not ZERO}
                for kind, group in variances.items()
                if law.shocks is None
            },
            "notes": list(self._notes()),
        }

    def __repr__(self) -> str:
        shown, rows = self._shown(), self._rows()
        width = max((len(name) for name, _ in rows), default=0)
        table = [f"  {name:{width}}  {' +/- '.join(numbers)}" for name, numbers in rows]
        blocks = [
            [one.written(text) for one in shown],
            ["Parameters, with their standard errors:", *table] if table else [],
            list(self._notes()),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def _repr_latex_(self) -> str:
        lines = [_in_latex(one) for one in self._shown()]
        for name, numbers in self._rows():
            signed = [("-" if n[0] == "-" else "") + latex.name(n.lstrip("-")) for n in numbers]
            label = latex.name(name.replace("**", " to the "))
            lines.append(f"{label} &= " + r" \pm ".join(signed))
        lines += [f"&{latex.words(note)}" for note in self._notes()]
        return "$$\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}$$"

    @property
    def _undetermined(self) -> list[str]:
        return [name for name, one in self._law.parameters.items() if not one.determined]

    @property
    def _room(self) -> int:
        return _ROOM if self._law.shocks is None else _ROOM_OF_MODES

    def _shown(self) -> list[Statement]:
        law, values = self._law, {}
        for name in self._unnamed:
            value, std = self.parameters.loc[name]
            # As a name, a number keeps its final zeros.
            digits = symbol(_rounded(abs(value), std, 1)[0])
            values[name] = math.copysign(1, value) * digits if std else number(value)
        found = statements(law, values)
        read_outs = [one for one in found if one.left in law.signals]
        others = [one for one in found if one.left not in law.signals]
        return [self._abridged(one) for one in others[: self._room] + read_outs[: self._room]]

    def _abridged(self, statement: Statement) -> Statement:
        if statement.function or statement.wall:
            return statement
        terms, law = list(terms_of(statement.right[0])), self._law
        if len(terms) > self._room + 1:
            terms[self._room :] = [symbol("...")]
        if statement.state and law.shocks is None:
            terms.append(self._brief(law.states[statement.state].diffusion) * symbol(_NOISE))
        return statement._replace(right=(total(terms),))

    def _deviation(self, variance: Expression) -> Expression:
        noises = {name: float(f"{one:.2g}") for name, one in self._law.noises.items()}
        root = call("sqrt", substituted(variance, self._law.values | noises))
        return number(float(f"{root.leaf:.2g}")) if root.kind == "number" else root

    def _brief(self, variance: Expression) -> Expression:
        """A long formula gives way to its value at the states' centres."""
        if len(in_order([self._deviation(variance)])) > _LONGEST_NOISE:
            centres = {name: state.centre for name, state in self._law.states.items()}
            outputs = self._law.field.outputs if self._law.field else ()
            variance = substituted(variance, centres | dict.fromkeys(outputs, 0.0))
        return self._deviation(variance)

    def _rows(self) -> list[tuple[str, Sequence[str]]]:
        return [
            (name, _rounded(value, std, 2))
            for name, value, std in self.parameters[:_MAX_PARAMETERS].itertuples()
        ]

    def _notes(self) -> Iterator[str]:
        law, table = self._law, self.parameters
        if all(state.is_slow and name in law.signals for name, state in law.states.items()):
            yield "No law of motion was found: each column is a level, with noise."
        if len(self._shown()) < len(self.equations) or len(table) > _MAX_PARAMETERS:
            yield (
                f"This is a part. law.equations has all {len(self.equations)} lines"
                + (f", and law.parameters all {len(table)} values." if len(table) else ".")
            )
        if self._num_members > 1:
            yield f"The forecast mixes {self._num_members} fits of this form. This is the first."
        if own := per_sequence(law):
            yield f"Each sequence has its own {_listed(own)}. Above are their mean and spread."
        if self._undetermined:
            yield (
                f"The data do not determine {_listed(self._undetermined)}: other values fit as "
                "well. Give what you know as a constant."
            )
        fitted = table.loc[[name for name in law.free if law.parameters[name].determined]]
        if vague := list(fitted.index[fitted["value"].abs() < 2 * fitted["std"]]):
            names = _listed(vague) if len(vague) <= 6 else f"{len(vague)} of the parameters"
            yield f"Not determined, and within two standard errors of zero: {names}."
        yield from self._notes_on_noise()

    def _notes_on_noise(self) -> Iterator[str]:
        law = self._law
        if law.shocks is not None:
            yield "Noise drives these linear modes, and their sum is what the columns show."
            return
        noisy = [name for name, state in law.states.items() if state.diffusion is not ZERO]
        if wandering := [name for name in noisy if law.states[name].is_slow]:
            yield f"Drifting: {_listed(wandering)}. A forecast starts from the latest value."
        if set(noisy) - set(law.positions):
            yield f"{_NOISE} is white noise, whose integral over unit time has a variance of 1."
        kinds = {
            "Process noise in the position": {
                name: law.states[name].diffusion for name in noisy if name in law.positions
            },
            "Sensor noise": {name: signal.variance for name, signal in law.signals.items()},
        }
        for kind, variances in kinds.items():
            if parts := [f"{text(self._brief(v), 2)} for {k}" for k, v in variances.items()]:
                yield f"{kind}, as a standard deviation: {_listed(parts[:_ROOM])}."
        every = [one.diffusion for one in law.states.values()]
        every += [one.variance for one in law.signals.values()]
        if any(self._brief(one) is not self._deviation(one) for one in every):
            yield "This noise level holds at rest. It grows with the motion: see metrics.json."


def describe(law: Law, num_members: int = 1) -> Description:
    """`num_members` counts the laws of this form whose forecasts are mixed."""
    return Description(law, num_members)


def with_error(value: float, std: float) -> str:
    return " +/- ".join(_rounded(value, std, 2))


def _table(law: Law) -> Any:
    import pandas as pd  # A run of networks has no other use for it.

    variances = (
        np.full(len(law.free), np.inf) if law.covariance is None else law.covariance.diagonal()
    )
    stds = dict(zip(law.free, np.sqrt(variances).tolist(), strict=True))
    rows = {
        name: (one.value, stds.get(name, 0.0) if one.determined else math.inf)
        for name, one in law.parameters.items()
    }
    rows |= {name: (law.states[name].centre, law.states[name].scale) for name in per_sequence(law)}
    table = pd.DataFrame(list(rows.values()), list(rows), ["value", "std"], float)
    return table.rename_axis("parameter")


def _rounded(value: float, std: float, digits: int) -> Sequence[str]:
    """Writes both to the last of the deviation's `digits`. A constant has no deviation."""
    if not std:
        return [f"{value:.{_DIGITS}g}"]
    if not math.isfinite(std + value):
        return [f"{value:.2g}", "?"]
    last = int(f"{std:.{digits - 1}e}".partition("e")[2]) - digits + 1

    def written(one: float) -> str:
        if not one:
            return "0"
        first = math.floor(math.log10(abs(one)))
        count = min(max(first - last, 0), 14)
        if -5 < first < 6:
            return f"{round(one, count - first):.{max(count - first, 0)}f}"
        return f"{one:.{count}e}"

    return [written(value), written(std)]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _in_latex(statement: Statement) -> str:
    left = ", ".join(map(latex.name, statement.left.split(", ")))
    right = ", ".join(map(latex.latex, statement.right))
    if statement.function:
        return rf"{left} &= {latex.words(statement.function)}\left({right}\right)"
    if statement.wall:
        distance, _, place = statement.wall
        where = f"{latex.latex(distance)} = {latex.latex(place)}"
        return rf"{left} &\to {right} \quad \text{{at }} {where}"
    return f"{left} &= {right}"
