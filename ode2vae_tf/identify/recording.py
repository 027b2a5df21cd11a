"""From timelines to a model: signals, time scales, candidate laws, and the chosen one's weights."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data import angles, spectrum
from ode2vae_tf.data.spec import DataSpec, Statistics
from ode2vae_tf.data.timelines import Timeline, all_fitted
from ode2vae_tf.identify import judging, painting, search, series, signals
from ode2vae_tf.identify.judging import Candidate
from ode2vae_tf.models.filtered import FilteredODE2VAE, signal_turns

MAX_STEPS = 30
# The options that `Study.model` sets.
FOUND = (
    "dynamics",
    "latent_dim",
    "static_dim",
    "decoder_units",
    "field_units",
    "stride",
    "time_per_frame",
    "steps_per_frame",
    "solver",
)


class Study:
    """The signals and the time scales of one recording, chosen from its training rows.

    Args:
        stride: The rows in a frame, if the user has chosen.
    """

    def __init__(
        self,
        timelines: Sequence[Timeline],
        config: Config,
        spec: DataSpec,
        statistics: Statistics,
        stride: int | None,
    ) -> None:
        self._config, self._spec, self._statistics = config, spec, statistics
        self._max_steps = min(config.num_steps, MAX_STEPS)
        train = [one.until(one.validation_from) for one in timelines if one.validation_from]
        frames = [self._centred(one) for one in train]
        steps = [(one.times - one.times[0]) / spec.frame_gap for one in train]
        self._readout = signals.choose(frames, steps, spec, statistics.mean, statistics.scale)
        self._turns = signal_turns(spec, len(self._readout.shift))
        even = [
            spectrum.on_grid(
                angles.unwrapped(self._readout.signals(part), np.array(self._turns)), at
            )
            for part, at in zip(frames, steps, strict=True)
        ]
        self.stride, self._pace = signals.time_scales(even, self._turns, stride)

    def candidates(self, timelines: Sequence[Timeline]) -> list[Candidate]:
        return search.candidates(
            self._series(timelines)[0], self._pace * self.stride, self._max_steps
        )

    def continued(
        self, found: Sequence[Candidate], timelines: Sequence[Timeline]
    ) -> list[Candidate]:
        return search.continued(found, self._series(all_fitted(timelines))[0], self._max_steps)

    def refitted(
        self, found: Sequence[Candidate], timelines: Sequence[Timeline]
    ) -> list[Candidate]:
        return search.refitted(found, self._series(all_fitted(timelines))[0], self._max_steps)

    def model(self, found: Sequence[Candidate], timelines: Sequence[Timeline]) -> FilteredODE2VAE:
        """Builds the best of `found`, with a decoder that is fitted to all of `timelines`."""
        law = judging.choose(found).law
        thinned, rows = self._series(all_fitted(timelines))
        painted = painting.fit(law, thinned, rows, self._readout)
        config = self._config.replace(
            dynamics=law.dynamics,
            latent_dim=law.size,
            static_dim=len(law.value["log_walk"]) - 2 * law.size,
            decoder_units=(painted.num_bumps,),
            field_units=(),
            stride=self.stride,
            time_per_frame=self._pace,
            steps_per_frame=law.num_steps,
            solver="rk4",
        )
        model = FilteredODE2VAE(config, self._spec)
        model.scaler.adapt(self._statistics)
        model.decoder.kernel.assign(painted.kernel)
        model.decoder.blur.assign(painted.blur / self.stride)
        model.decoder.reach.assign(painted.reach)
        read = {"readout": self._readout.matrix, "shift": self._readout.shift}
        for name, variable in model.encoder.named.items():
            variable.assign((law.value | read)[name])
        law.assign_to(model.field)
        return model

    def _centred(self, timeline: Timeline) -> np.ndarray:
        return self._spec.centred(timeline.frames) if self._spec.origin else timeline.frames

    def _series(self, timelines: Sequence[Timeline]) -> tuple[series.Series, list[painting.Rows]]:
        kept, gap = series.some(timelines, self.stride), self._spec.frame_gap
        frames = [self._centred(one) for one in kept]
        stretches = [
            series.Stretch(self._readout.signals(part), one.times, one.validation_from)
            for part, one in zip(frames, kept, strict=True)
        ]
        thinned, starts = series.thinned(stretches, gap, self.stride, self._turns)
        rows = [
            painting.Rows(part, (one.times - start) / (gap * self.stride))
            for part, one, start in zip(frames, kept, starts, strict=True)
        ]
        return thinned, rows
