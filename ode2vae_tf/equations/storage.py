"""Laws as JSON and arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ode2vae_tf.equations import expressions
from ode2vae_tf.equations.law import FieldCall, Law, Parameter, Signal, State, Wall

_ARRAYS = ("covariance", "start_covariance", "shocks")
Arrays = dict[str, np.ndarray]


def packed(laws: Sequence[Law], prefix: str) -> tuple[dict[str, Any], Arrays]:
    """Returns what JSON can hold, with each formula as the index of a row, and the arrays."""
    formulas = [formula for law in laws for formula in law.formulas]
    rows, places = expressions.to_rows(formulas)
    place, contents = dict(zip(formulas, places, strict=True)), []
    arrays: Arrays = {}
    for index, law in enumerate(one.mapped(place.__getitem__) for one in laws):
        contents.append(
            {
                "states": _named(law.states),
                "signals": _named(law.signals),
                "parameters": _named(law.parameters),
                "noises": dict(law.noises),
                "controls": law.controls,
                "energy": law.energy,
                "walls": [wall._asdict() for wall in law.walls],
                "field": law.field and law.field._replace(function=None, layers=())._asdict(),
            }
        )
        found = {f"{prefix}/{index}/{name}": getattr(law, name) for name in _ARRAYS}
        arrays |= {name: array for name, array in found.items() if array is not None}
        arrays |= numbered(f"{prefix}/{index}/layers", law.field.layers if law.field else ())
    return {"formulas": rows, "laws": contents}, arrays


def unpacked(content: Mapping[str, Any], arrays: Arrays, prefix: str) -> tuple[Law, ...]:
    formulas: Any = expressions.from_rows(content["formulas"])
    return tuple(
        Law(
            states={name: State(**one) for name, one in law["states"].items()},
            signals={name: Signal(**one) for name, one in law["signals"].items()},
            parameters={name: Parameter(**one) for name, one in law["parameters"].items()},
            noises=law["noises"],
            controls=tuple(law["controls"]),
            energy=law["energy"],
            walls=tuple(Wall(**wall) for wall in law["walls"]),
            field=law["field"]
            and FieldCall(**law["field"] | {"layers": listed(f"{prefix}/{index}/layers", arrays)}),
            **{name: arrays.get(f"{prefix}/{index}/{name}") for name in _ARRAYS},
        ).mapped(formulas.__getitem__)
        for index, law in enumerate(content["laws"])
    )


def numbered(prefix: str, arrays: Sequence[np.ndarray]) -> Arrays:
    return {f"{prefix}/{index}": array for index, array in enumerate(arrays)}


def listed(prefix: str, arrays: Arrays) -> tuple[np.ndarray, ...]:
    """Undoes `numbered`."""
    count = sum(name.startswith(f"{prefix}/") for name in arrays)
    return tuple(arrays[f"{prefix}/{index}"] for index in range(count))


def _named(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: part._asdict() for name, part in parts.items()}
