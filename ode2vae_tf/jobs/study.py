"""From timelines to a law's model: the signals, the series for the search, and the sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline, all_fitted
from ode2vae_tf.equations import naming, system
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.inference import widths
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.models import lawful
from ode2vae_tf.posteriors import thinning
from ode2vae_tf.posteriors.filtered import Pace
from ode2vae_tf.scoring import arx
from ode2vae_tf.search import Candidate
from ode2vae_tf.sensors import painting, signals
from vae_zoo.core.errors import DivergenceError


class Study:
    """The signals of one set of data, and their thinning, chosen from its training rows."""

    def __init__(
        self,
        train: Sequences,
        known: Sequence[Timeline],
        config: Config,
        spec: specs.DataSpec,
        own_field: str,
    ) -> None:
        fitted = [one.until(one.validation_from) for one in known if one.validation_from]
        statistics = specs.measure(train, spec, config.scaling)
        most = system.MAX_STATES if config.equations else signals.MAX_COLUMNS
        self.signals = signals.choose(fitted, spec, statistics, train.feature_names, most)
        self.stride = config.stride or thinning.choose_stride(fitted, self.signals)
        self._config, self._spec, self._own_field = config, spec, own_field

    def series(self, timelines: Sequence[Timeline]) -> Series:
        held = self._config.control_interpolation == "hold"
        return thinning.series_of(timelines, self.signals, self.stride, held)

    def model(self, found: Candidate, timelines: Sequence[Timeline]) -> Forecaster:
        """Its sensor and its intervals are fitted to all of `timelines`."""
        if not np.isfinite(found.error):
            raise DivergenceError("No law gave a finite forecast. Check the data for wild values.")
        # Its states then have the names that are printed.
        found = found._replace(members=tuple(map(naming.unambiguous, found.members)))
        used, timelines = self.signals.leading(len(found.law.signals)), all_fitted(timelines)
        arrays = {"readout": used.readout, "direct": used.direct}
        painted: dict[str, Any] = {}
        if used.need_painting:
            painter = painting.fit(
                found.law, found.num_steps, self.series(timelines), timelines, used
            )
            painted = {"features": painter.features, "painting": painter.painting}
            arrays |= {"kernel": painter.kernel, "residual": painter.residual}
        else:
            arrays["residual"] = used.residual(np.concatenate([one.frames for one in timelines]))
        finding = lawful.Finding(
            found.title,
            found.members,
            found.num_steps,
            tuple(used.shift.tolist()),
            Pace(stride=self.stride if self.stride > 1 else 0),
            own_field=self._own_field,
            averaged=found.averaged,
            **painted,
        )
        network = lawful.build(self._config, self._spec, finding)
        network.scaler.adapt(used.statistics)
        for name, values in arrays.items():
            getattr(network.sensor, name).assign(values)
        model = Forecaster(network)
        widths.tune(model.predictor, timelines)
        if model.runs_free:
            network.baseline = arx.fit(timelines, self._spec.frame_gap)
        return model
