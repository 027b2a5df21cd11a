"""A candidate machine: the weights of a `MachineField` and of its sensors, with their priors."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ode2vae_tf.fields.machine import BENDS
from ode2vae_tf.identify.law import Law

# In the order of the flat values, which they begin.
LEARNED = ("ridges", "kernel", "observation")
_RUNAWAY_PRICE = 10.0


@dataclasses.dataclass
class Machine(Law):
    """Time is in median gaps, and the values are `features @ value["observation"]`.

    Attributes:
        held: Whether controls keep their value until the next row.
        starts: Each window's initial state.
        error, fitted_error: The free runs' root mean square, on the judging and the fitted frames.
        runs_away: Whether larger controls make it unstable.
    """

    units: tuple[int, ...] = (0,) * len(BENDS)
    num_controls: int = 1
    held: bool = False
    starts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 0)))
    error: float = np.inf
    fitted_error: float = np.inf
    runs_away: bool = False

    @property
    def risk(self) -> float:
        """What laws are chosen by."""
        return self.error * (_RUNAWAY_PRICE if self.runs_away else 1)

    @classmethod
    def blank(
        cls, size: int, units: Sequence[int], num_controls: int, num_signals: int
    ) -> "Machine":
        machine = cls("machine", size, 1.0, units=tuple(units), num_controls=num_controls)
        machine.add("ridges", (machine.num_inputs, sum(units)))
        machine.add("kernel", (machine.num_inputs + sum(units), size))
        machine.add("observation", (machine.num_inputs + sum(units), num_signals))
        machine.add("speed", size, 1.0)
        machine.add("force", size, 1.0)
        return machine

    @property
    def num_inputs(self) -> int:
        return 2 * self.size + self.num_controls + 1

    @property
    def controls(self) -> slice:
        """Where they lie among the inputs. The constant follows them."""
        return slice(2 * self.size, self.num_inputs - 1)

    def widened(self, size: int, units: Sequence[int]) -> tuple["Machine", list[np.ndarray]]:
        """Adds idle modes and bends. Also returns the places of the new bends of each kind."""
        wider = self.blank(size, units, self.num_controls, self.value["observation"].shape[1])
        wider.held, wider.num_steps = self.held, self.num_steps
        modes, edges = np.arange(self.size), np.cumsum([0, *units])
        inputs = np.r_[modes, size + modes, 2 * size : wider.num_inputs]
        bends = np.concatenate(
            [edges[kind] + np.arange(count) for kind, count in enumerate(self.units)]
        )
        features = np.r_[inputs, wider.num_inputs + bends]
        places = {
            "ridges": np.ix_(inputs, bends),
            "kernel": np.ix_(features, modes),
            "observation": features,
        }
        for part in ("value", "centre", "spread"):
            for name, array in getattr(self, part).items():
                getattr(wider, part)[name][places.get(name, modes)] = array
        wider.starts = np.zeros((len(self.starts), 2 * size))
        wider.starts[:, inputs[: 2 * self.size]] = self.starts
        return wider, [
            np.arange(edges[kind] + count, edges[kind + 1]) for kind, count in enumerate(self.units)
        ]

    def trimmed(self) -> "Machine":
        """Leaves out the bends that nothing uses."""
        used = np.hstack([self.spread["kernel"], self.spread["observation"]])[
            self.num_inputs :
        ].any(1)
        kinds = np.repeat(np.arange(len(BENDS)), self.units)
        machine = self.copy()
        machine.units = tuple(np.bincount(kinds[used], minlength=len(BENDS)).tolist())
        features = np.append(np.ones(self.num_inputs, bool), used)
        for part in (machine.value, machine.centre, machine.spread):
            part["ridges"] = part["ridges"][:, used]
            part["kernel"], part["observation"] = (
                part["kernel"][features],
                part["observation"][features],
            )
        return machine

    def describe(self) -> str:
        bends = [
            f"{count} {kind}{'s' * (count > 1)}"
            for kind, count in zip(BENDS, self.units, strict=True)
            if count
        ]
        return ", ".join(
            [f"order {2 * self.size}", *(bends or ["linear"]), *["held controls"] * self.held]
        )
