"""A law: how a state moves, how signals show it, how noisy both are, and what is known of it.

    d state = rate(state, controls, t) dt + shocks sqrt(diffusion) dW
    signal  = mean(state, controls, t) + sqrt(variance) noise

Time and the signals are in the data's units.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ode2vae_tf.equations import expressions
from ode2vae_tf.equations.expressions import ONE, ZERO, Expression, call, symbol, total

TIME = "t"


class Parameter(NamedTuple):
    """Attributes:
    spread, centre: Of its Gaussian prior. A spread of 0 makes it a known constant.
    optional: Whether a search may set it to zero, and so drop its term.
    complexity: What it costs a search beyond any other parameter, in nats.
    named: Whether equations show its name, as the user typed it, and not its value.
    determined: If not, other values fit as well, and some such are held for the forecast's sake.
    """

    value: float
    spread: float = 0.0
    centre: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    optional: bool = False
    complexity: float = 0.0
    named: bool = False
    determined: bool = True


class State(NamedTuple):
    """Attributes:
    centre, scale: Where it lies, and how far it strays: the prior at the start of a sequence.
    diffusion: The variance that process noise adds in unit time.
    is_slow: Whether it is a level, or a constant that wanders or differs between sequences.
    """

    rate: Expression
    centre: float
    scale: float
    diffusion: Expression = ZERO
    is_slow: bool = False


class Signal(NamedTuple):
    """Attributes:
    variance: Of one whole frame's noise.
    turn: The period of an angle, or 0.
    low, high: Where its sensor saturates.
    """

    mean: Expression
    variance: Expression
    turn: float = 0.0
    low: float = -math.inf
    high: float = math.inf


class Wall(NamedTuple):
    """Turns `position` back at `place`. `side` is 1 for a floor and -1 for a ceiling.

    Attributes:
        others: If the wall is another body, its position, from which `place` is then measured.
            Discs in a plane add the second coordinate of each, and `place` is their distance.
        ratio: The mass of this body, divided by the other's.
    """

    position: str
    side: float
    place: Expression
    restitution: Expression
    others: Sequence[str] = ()
    ratio: Expression | None = None

    @property
    def positions(self) -> list[str]:
        return [self.position, *self.others]

    def apart(self, end: str = "") -> list[Expression]:
        """Returns this body's coordinates less the other's, or with a prime their rates."""
        own = [symbol(name + end) for name in self.positions]
        return [a - b for a, b in zip(own[::2], own[1::2], strict=True)] if self.others else own

    @property
    def distance(self) -> Expression:
        """What is compared with `place`."""
        apart = self.apart()
        return call("sqrt", total(one**2 for one in apart)) if apart[1:] else apart[0]

    @property
    def normal(self) -> list[Expression]:
        return [one / self.distance for one in self.apart()] if self.others[1:] else [ONE]

    @property
    def rate(self) -> Expression:
        """Of `distance`."""
        return _dot(self.normal, self.apart("'"))

    def shared(self, normal: Sequence[Expression]) -> dict[str, Expression]:
        """Returns each position's part in a change of `distance`. They keep the momentum."""
        if self.ratio is None:
            return {self.position: ONE}
        parts = [way * share / (1 + self.ratio) for way in normal for share in (1, -self.ratio)]
        return dict(zip(self.positions, parts, strict=True))


class FieldCall(NamedTuple):
    """A user's `Field` or a network within a law, whose formulas use the symbols `outputs`.

    Attributes:
        inputs: A `Field`'s are [velocity, position], in its own units.
        weights: The parameters that are its weights, flat.
        function: Maps `[sample, row, input]` and `[sample, weight]` to `[sample, row, output]`,
            in NumPy. It is not stored.
        layers: A network's, which has neither `weights` nor a `function`.
    """

    inputs: tuple[Expression, ...]
    outputs: tuple[str, ...]
    weights: tuple[str, ...]
    function: Any = None
    layers: tuple[np.ndarray, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Law:
    """Attributes:
    states: A position "x" has the velocity "x'" as its rate. The others are of first order.
    noises: The deviations that the diffusions and the variances are written in.
    covariance: Of the `free` parameters, once they are fitted.
    start_covariance: Of the first state, where the states' scales do not say it all.
    shocks: `[state, state]`: how each state's process noise moves all of them, if not itself alone.
    energy: What it conserves but for friction, if that is known.
    """

    states: Mapping[str, State]
    signals: Mapping[str, Signal]
    parameters: Mapping[str, Parameter] = dataclasses.field(default_factory=dict)
    noises: Mapping[str, float] = dataclasses.field(default_factory=dict)
    controls: tuple[str, ...] = ()
    walls: tuple[Wall, ...] = ()
    field: FieldCall | None = None
    covariance: np.ndarray | None = None
    start_covariance: np.ndarray | None = None
    shocks: np.ndarray | None = None
    energy: Expression | None = None

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def free(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.spread]

    @property
    def values(self) -> dict[str, float]:
        return {name: one.value for name, one in self.parameters.items()} | dict(self.noises)

    @property
    def positions(self) -> list[str]:
        return [name for name, state in self.states.items() if state.rate is symbol(f"{name}'")]

    @property
    def has_network(self) -> bool:
        return bool(self.field and self.field.layers)

    def bounces(self) -> list[dict[str, Expression]]:
        """Returns, for each wall in turn, the new position and velocity after a solver's step."""
        return [_bounce(wall, self.states) for wall in self.walls]

    def mapped(self, change: Callable[[Expression], Any]) -> Self:
        """Returns the law with `change` applied to each of its formulas."""

        def changed(part: Any, *names: str) -> Any:
            names = tuple(name for name in names if getattr(part, name) is not None)
            return part._replace(**{name: change(getattr(part, name)) for name in names})

        return self.replace(
            states={k: changed(v, "rate", "diffusion") for k, v in self.states.items()},
            signals={k: changed(v, "mean", "variance") for k, v in self.signals.items()},
            walls=tuple(changed(wall, "place", "restitution", "ratio") for wall in self.walls),
            field=self.field and self.field._replace(inputs=tuple(map(change, self.field.inputs))),
            energy=None if self.energy is None else change(self.energy),
        )

    @property
    def formulas(self) -> list[Expression]:
        found: list[Expression] = []
        self.mapped(found.append)
        return found

    def substituted(self, values: Mapping[str, expressions.Operand]) -> Self:
        """Also forgets the parameters and the noises that no formula then uses."""
        law = self.mapped(lambda formula: expressions.substituted(formula, values))
        used = frozenset().union(*(formula.symbols for formula in law.formulas))
        used |= frozenset(law.field.weights if law.field else ())
        return law.replace(
            parameters={name: one for name, one in law.parameters.items() if name in used},
            noises={name: one for name, one in law.noises.items() if name in used},
            covariance=None,
        )


def _bounce(wall: Wall, states: Mapping[str, State]) -> dict[str, Expression]:
    """Exact under a constant acceleration. All is measured away from the wall."""
    depth = call("max", wall.side * (wall.place - wall.distance), 0.0)
    normal = wall.normal
    if normal[1:]:  # Discs touched a little earlier, and along another line.
        back = depth / call("max", -wall.rate, 1e-9 * _length(wall.apart("'")) + 1e-150)
        back = call("min", back, wall.place / (4 * _length(wall.apart("'")) + 1e-150))
        then = [a - back * b for a, b in zip(wall.apart(), wall.apart("'"), strict=True)]
        normal = [one / _length(then) for one in then]
        depth *= call("max", _dot(normal, wall.apart("'")) / (wall.rate - 1e-150), 0.0)
    forces = [states[f"{name}'"].rate for name in wall.positions]
    if wall.others:
        forces = [a - b for a, b in zip(forces[::2], forces[1::2], strict=True)]
    speed, pull = -wall.side * _dot(normal, wall.apart("'")), wall.side * _dot(normal, forces)
    hits = call("sign", depth) * call("max", call("sign", speed), 0.0)
    impact = call("sqrt", call("max", speed**2 + 2 * pull * depth, 1e-6 * speed**2 + 1e-300))
    since = 2 * depth / (call("abs", speed) + impact)
    height = call("max", wall.restitution * impact * since + pull * since**2 / 2, 0.0)
    # What would be back at the wall within the step has come to rest there.
    leaving = call("sign", height) * (wall.restitution * impact + pull * since)
    return {
        name + end: symbol(name + end) + hits * wall.side * share * change
        for name, share in wall.shared(normal).items()
        for end, change in (("", depth + height), ("'", speed + leaving))
    }


def _dot(one: Sequence[Expression], other: Sequence[Expression]) -> Expression:
    return total(a * b for a, b in zip(one, other, strict=True))


def _length(parts: Sequence[Expression]) -> Expression:
    return call("sqrt", _dot(parts, parts) + 1e-300)
