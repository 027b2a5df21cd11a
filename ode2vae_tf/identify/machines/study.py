"""From a driven table's timelines to a model: its time scales, its law, and the law's weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec, Statistics
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.identify.machines import fitting, windows
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.search import Search, Trial
from ode2vae_tf.models.machine import DrivenODE2VAE

MAX_STEPS = 40
# The options that `Study.model` sets.
FOUND = (
    "dynamics",
    "latent_dim",
    "bends",
    "control_interpolation",
    "stride",
    "time_per_frame",
    "steps_per_frame",
    "solver",
)
_SHORT = 5000
_SEARCHED_VALUES = 2**13
_MAX_SLOPES = 2**24
_STEPS_FOR_STARTS = 5
# A later record may start further out than any state of this one.
_PRIOR_WIDENING = 4.0


def is_short(timelines: Sequence[Timeline]) -> bool:
    return sum(one.size for one in timelines) <= _SHORT


class Study:
    """Attributes:
    found: The laws that were tried, each with its best trial first.
    chosen: The best trial of the law that won.
    optimism: The chosen law's error on held-out frames, over that on fitted ones. It is the least
        of the folds', since a fold lacks a part of the record that the final fit has.
    """

    def __init__(self, config: Config, spec: DataSpec, statistics: Statistics) -> None:
        self._config, self._spec, self._statistics = config, spec, statistics
        self._max_steps = min(config.num_steps, MAX_STEPS)
        self._signals = math.prod(spec.event_shape)
        self.found: list[list[Trial]] = []
        self.chosen: Trial = []
        self.stride, self.optimism = config.stride, 1.0

    def choose(self, timelines: Sequence[Timeline], open_options: set[str]) -> list[Machine]:
        config, stretches = self._config, self._stretches(timelines)
        stride, num_steps = windows.time_scales(stretches)
        self.stride = stride if "stride" in open_options else config.stride
        folds = windows.folds(stretches, self.stride, max(_SEARCHED_VALUES // self._signals, 4096))
        blank = Machine.blank(0, (0, 0, 0, 0), len(self._spec.controls), self._signals)
        blank.starts, blank.num_steps = np.zeros((folds[0].values.shape[1], 0)), num_steps
        held = config.control_interpolation == "hold"
        blank.held = held and self.stride == 1  # Averages of rows are no steps.
        search = Search(folds, self._max_steps, config.seed)
        may_hold = "control_interpolation" in open_options and self.stride == 1
        trials = search.run(blank, config.max_order // 2, config.num_members, may_hold)
        members = [one for trial in trials for one in trial][: config.num_members]
        for member in members if self.stride > 1 else ():
            member.held = held
        self.found, self.chosen = search.found, trials[0]
        self.optimism = max(1, float(np.min([one.error / one.fitted_error for one in self.chosen])))
        return members

    def polished(self, members: Sequence[Machine], timelines: Sequence[Timeline]) -> list[Machine]:
        """Fits each member to every row."""
        members = [one.trimmed() if len(members) == 1 else one.copy() for one in members]
        cut = self._all_rows(members[0], timelines)
        for one in members:
            if len(one.starts) != cut.values.shape[1]:
                one.starts = np.zeros((cut.values.shape[1], 2 * one.size))
            fitting.fit(one, cut, self._max_steps, _STEPS_FOR_STARTS)
        least = min(one.risk for one in members)
        return [one for one in members if one.risk <= 3 * least]

    def model(self, members: Sequence[Machine], timelines: Sequence[Timeline]) -> DrivenODE2VAE:
        """Takes what `polished` gave for these timelines."""
        first, cut = members[0], self._all_rows(members[0], timelines)
        config = self._config.replace(
            dynamics="machine",
            latent_dim=first.size,
            bends=first.units,
            control_interpolation="hold" if first.held else "linear",
            stride=self.stride,
            time_per_frame=1.0,
            steps_per_frame=first.num_steps,
            solver="rk4",
        )
        model = DrivenODE2VAE(config, self._spec)
        model.scaler.adapt(self._statistics)
        members = [members[index % len(members)] for index in range(config.num_members)]

        def assign(variable: Any, parts: list[np.ndarray]) -> None:
            variable.assign(np.reshape(parts, variable.shape))

        for name, weight in model.field.named_weights.items():
            assign(weight.mean, [one.value[name] for one in members])
            assign(weight.log_variance, [one.log_variances()[name] for one in members])
        errors, states = zip(*(fitting.run(one, cut) for one in members), strict=True)
        visited = [part[cut.fitted.any(-1)] for part in states]
        assign(model.observation, [one.value["observation"] for one in members])
        assign(model.start, [part.mean(0) for part in visited])
        assign(model.start_covariance, [_PRIOR_WIDENING * np.cov(part.T) for part in visited])
        # Differences of the errors leave little but the sensor's own noise.
        changes = np.ma.masked_invalid(np.diff(errors[0], axis=0))
        model.white.assign(np.ma.filled(changes.std((0, 1)), 1) / math.sqrt(2) + 1e-5)
        model.limits.assign(cut.limits)
        return model

    def _all_rows(self, machine: Machine, timelines: Sequence[Timeline]) -> windows.Windows:
        most = _MAX_SLOPES // (self._signals * len(machine.is_free))
        return windows.cut(self._stretches(timelines), 1, self.stride, most, False)

    def _stretches(self, timelines: Sequence[Timeline]) -> list[windows.Stretch]:
        spec, (mean, scale) = self._spec, (self._statistics.mean, self._statistics.scale)
        return [
            windows.Stretch(
                ((spec.centred(one.frames).astype(float) - mean) / scale).reshape(one.size, -1),
                spec.scaled_controls(one.controls),
                (one.times - one.times[0]) / spec.frame_gap,
            )
            for one in timelines
            if one.size > 1
        ]
