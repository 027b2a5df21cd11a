"""A belief that is stated, and not inferred: a law's state, and other values of its parameters."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.inference.predictor import Belief, DriveArrays
from ode2vae_tf.models import lawful
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import require_choice


def belief(
    model: Any,
    initial: Mapping[str, float],
    parameters: Mapping[str, float],
    time: np.ndarray,
    drive: DriveArrays,
) -> Belief:
    """A sequence's own parameter is a state that never moves, and may be among either."""
    if not model.finding:
        raise InputError("This run has networks, and no equations to solve. Use --method=law.")
    field = model.flow.field
    states = list(field.law.states)
    moving = [name for name, moves in zip(states, field.moving, strict=True) if moves]
    _require_known("state", initial, states)
    static = [name for name in states if name not in moving]
    _require_known("parameter", parameters, [*field.law.parameters, *static])
    if missing := [name for name in moving if name not in initial]:
        raise InputError(
            f"The initial state needs a value for each of {', '.join(moving)}, but it has none "
            f"for {', '.join(missing)}."
        )
    given = {**parameters, **initial}
    state, values = (
        tf.constant([float(given.get(name, math.nan)) for name in names], tf.float64)
        for names in (states, field.parameters)
    )
    tensors = lawful.stated(model, state[None], tf.constant(time), values)
    pair = (drive[0].astype(np.float32), drive[1]) if drive else ()
    return Belief(tensors, np.full((1, 1, *model.spec.event_shape), np.nan, np.float32), pair)


def _require_known(kind: str, given: Mapping[str, float], names: Sequence[str]) -> None:
    if not isinstance(given, Mapping):
        raise InputError(f"Give each {kind} by its name, in a dict: {', '.join(names)}.")
    for name, value in given.items():
        require_choice(kind, name, names)
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise InputError(f"The {kind} {name} must be a finite number, but it is {value!r}.")
