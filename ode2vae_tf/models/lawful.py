"""The model of a law: a Kalman filter, the law's own flow, and a linear read-out."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.equations.expressions import Expression
from ode2vae_tf.equations.law import Law
from ode2vae_tf.fields import choice
from ode2vae_tf.fields.law import LawField
from ode2vae_tf.models.base import Model
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.models.law_flow import LawFlow
from ode2vae_tf.posteriors.filtered import Filtered, Pace
from ode2vae_tf.posteriors.kalman import Tuning
from ode2vae_tf.sensors.lighting import Lighting
from ode2vae_tf.sensors.objects import Objects, Stage
from ode2vae_tf.sensors.readout import Painting, Readout


@dataclasses.dataclass(frozen=True, eq=False)
class Finding:
    """All that a search found, but for the arrays of the scaler and the sensor.

    Attributes:
        members: Laws that share their formulas.
        num_steps: Of RK4, in a frame.
        shift, features, painting: The sensor's. One that has a `stage` finds and paints objects.
        drifts: Of a clip's light.
        own_field: The name of the user's `Field`, if the law calls one.
        averaged: Whether the mean path is the mean of many that noise moves.
    """

    title: str
    members: tuple[Law, ...]
    num_steps: int
    shift: tuple[float, ...]
    pace: Pace = dataclasses.field(default_factory=Pace)
    tuning: Tuning = dataclasses.field(default_factory=Tuning)
    features: tuple[Expression, ...] = ()
    painting: Painting = dataclasses.field(default_factory=Painting)
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    own_field: str = ""
    averaged: bool = False
    stage: Stage | None = None
    drifts: Sequence[Sequence[float]] = ()

    @property
    def law(self) -> Law:
        return self.members[0]

    def faster(self, factor: float) -> "Finding":
        """Returns it for a clock on which all happens `factor` times as fast."""

        def sped(law: Law) -> Law:
            states = {
                name: one._replace(rate=factor * one.rate, diffusion=factor * one.diffusion)
                for name, one in law.states.items()
            }
            return law.replace(states=states)

        return dataclasses.replace(self, members=tuple(map(sped, self.members)))


def build(config: Config, spec: DataSpec, finding: Finding) -> Model:
    """The caller assigns the arrays."""
    model, law = Model(config, spec), finding.law
    own: Any = None
    if law.field and not law.has_network:
        own = choice.for_law(config, finding.own_field, len(law.field.outputs))
    gap = spec.frame_gap * max(1, finding.pace.stride)
    field = LawField(finding.members, gap, finding.num_steps, own)
    shift = np.array(finding.shift, float)
    painted = len(finding.features), finding.painting
    model.sensor = sensor = (
        Objects(model.scaler, finding.stage, *painted)
        if finding.stage
        else Readout(model.scaler, shift, *painted)
    )
    model.lighting = Lighting(spec, finding.drifts) if finding.drifts else None
    model.posterior = posterior = Filtered(field, sensor.read, spec, finding.pace, finding.tuning)
    model.flow = LawFlow(field, posterior, finding.features, finding.averaged)
    model.finding, model.description = finding, finding.title
    model.calibration, model.built = finding.calibration, True
    return model


def stated(model: Any, state: tf.Tensor, time: tf.Tensor, parameters: tf.Tensor) -> dict[str, Any]:
    """Returns the belief that the state is `[batch, state]` at the times `[batch, 1]`.

    Args:
        state, parameters: In the law's order. Where NaN, a state has its centre, and a parameter
            its fitted distribution.
    """
    field, nothing = model.flow.field, tf.zeros_like(time[:, 0, None])
    means = tf.where(tf.math.is_nan(state[:, None]), field.centre[:, 0], state[:, None])
    return {
        "given": time,
        "times": time,
        "means": means[:, None],
        "factor": np.zeros_like(field.start_covariance) + nothing[..., None],
        "errors": nothing + np.zeros(2),
        "misfit": nothing[:, 0] + 1,
        "turns": nothing + np.zeros(len(field.law.signals)),
        "parameters": parameters,
        "doubt": np.zeros(()),
    }
