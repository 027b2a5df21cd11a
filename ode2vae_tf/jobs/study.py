"""From timelines to a law's model: the signals, the series for the search, and the sensor."""

import dataclasses
from collections.abc import Callable, Sequence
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
from ode2vae_tf.sensors import lighting, painting, signals
from vae_zoo.core.errors import DivergenceError
from vae_zoo.core.io.arrays import Arrays

Relit = Callable[[np.ndarray], np.ndarray]


class Study:
    """The signals of one set of data, and their thinning, chosen from its training rows.

    Attributes:
        is_filmed: Whether the frames are a camera's, whose light may change.
    """

    def __init__(
        self,
        train: Sequences,
        known: Sequence[Timeline],
        config: Config,
        spec: specs.DataSpec,
        own_field: str,
        is_filmed: bool = False,
    ) -> None:
        fitted = [one.until(one.validation_from) for one in known if one.validation_from]
        self._statistics = statistics = specs.measure(train, spec, config.scaling)
        most = system.MAX_STATES if config.equations else signals.MAX_COLUMNS
        self.signals = signals.choose(fitted, spec, statistics, train.feature_names, most)
        self.stride = config.stride or thinning.choose_stride(fitted, self.signals)
        self._config, self._spec, self._own_field = config, spec, own_field
        self.is_painted, self.is_filmed = self.signals.need_painting, is_filmed
        self.bodies: tuple[tuple[str, ...], ...] = ()

    def series(self, timelines: Sequence[Timeline]) -> Series:
        held = self._config.control_interpolation == "hold"
        return thinning.series_of(timelines, self.signals, self.stride, held)

    def model(self, found: Candidate, timelines: Sequence[Timeline]) -> Forecaster:
        """Its sensor and its intervals are fitted to all of `timelines`."""
        if not np.isfinite(found.error):
            raise DivergenceError("No law gave a finite forecast. Check the data for wild values.")
        timelines = all_fitted(timelines)
        drifts, light, relit = self._lighting(timelines)
        finding, arrays, _ = self._sensed(_as_printed(found), timelines, relit)
        finding = dataclasses.replace(finding, drifts=drifts)
        network = lawful.build(self._config, self._spec, finding)
        network.scaler.adapt(self._statistics)
        assign(network.sensor, arrays)
        assign(network.lighting, light)
        model = Forecaster(network)
        widths.tune(model.predictor, timelines)
        if model.runs_free:
            network.baseline = arx.fit(timelines, self._spec.frame_gap)
        return model

    def frame_error(self, found: Candidate, timelines: Sequence[Timeline]) -> float:
        """Of painted forecasts of the later rows, as a share of the mean image's."""
        relit = self._lighting(timelines)[2]
        return self._sensed(_as_printed(found), all_fitted(timelines), relit)[2]

    def _lighting(
        self, timelines: Sequence[Timeline]
    ) -> tuple[list[lighting.Drift], Arrays, Relit]:
        """Also returns what brings frames to the usual light."""
        drifts, arrays = lighting.fit(timelines, self._spec) if self.is_filmed else ([], {})
        if not drifts:
            return [], {}, np.asarray
        assign(layer := lighting.Lighting(self._spec, drifts), arrays)
        return drifts, arrays, layer.relit

    def _sensed(
        self, found: Candidate, timelines: Sequence[Timeline], relit: Relit
    ) -> tuple[lawful.Finding, Arrays, float]:
        """Also returns the sensor's arrays, and any painter's error."""
        used = self.signals.leading(len(found.law.signals))
        arrays = {"readout": used.readout, "direct": used.direct}
        finding = self._finding(found, tuple(used.shift.tolist()))
        if not used.need_painting:
            arrays["residual"] = used.residual(np.concatenate([one.frames for one in timelines]))
            return finding, arrays, np.nan
        series = self.series(timelines)
        painter = painting.fit(
            found.law, found.num_steps, series, timelines, lambda frames: used.scaled(relit(frames))
        )
        finding = dataclasses.replace(finding, features=painter.features, painting=painter.painting)
        arrays |= {"kernel": painter.kernel, "residual": painter.residual}
        return finding, arrays, painter.error

    def _finding(self, found: Candidate, shift: tuple[float, ...]) -> lawful.Finding:
        pace = Pace(stride=self.stride if self.stride > 1 else 0)
        return lawful.Finding(
            found.title,
            found.members,
            found.num_steps,
            shift,
            pace,
            own_field=self._own_field,
            averaged=found.averaged,
        )


def assign(layer: Any, arrays: Arrays) -> None:
    for name, values in arrays.items():
        getattr(layer, name).assign(values)


def _as_printed(found: Candidate) -> Candidate:
    """Its states then have the names that are printed."""
    return found._replace(members=tuple(map(naming.unambiguous, found.members)))
