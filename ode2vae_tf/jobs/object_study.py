"""The study of a clip's objects: its signals are their coordinates, and its sensor paints them."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data import angles
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.sequences import Labels, Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.jobs.study import Relit, Study, assign
from ode2vae_tf.models.lawful import Finding
from ode2vae_tf.networks.scaler import Scaler
from ode2vae_tf.search import Candidate
from ode2vae_tf.sensors import painting, signals, staging
from ode2vae_tf.sensors.objects import Objects
from ode2vae_tf.sensors.readout import Painting
from ode2vae_tf.tracking.films import Film
from vae_zoo.core.io.arrays import Arrays

# Places are so exact that older frames would add little, and reading each takes time.
_HISTORY = 384
# Sprites that leave more than this share of the frames' variance may not suit the motion.
_LOOSE = 0.25
# How strongly such sprites may be painted. What they leave is regressed on the state.
_SHARES = (1.0, 0.5, 0.0)
_SYMMETRIES = (1, 2, 4)
_ROWS_AT_ONCE, _ROWS_READ = 64, 128


class ObjectStudy(Study):
    """The law is fitted to the tracks, as if they were a table.

    Attributes:
        is_loose: Whether the objects, painted where they were tracked, miss much of the motion.
        is_doubtful: Whether a swing should compete with them.
    """

    def __init__(
        self,
        film: Film,
        train: Sequences,
        known: Sequence[Timeline],
        config: Config,
        spec: specs.DataSpec,
        own_field: str,
    ) -> None:
        self._film, chart = film, film.chart
        rows = [
            one.until(one.validation_from) for one in self._tabled(known) if one.validation_from
        ]
        table = Sequences.of_unequal_length([r.frames for r in rows], [r.times for r in rows])
        table = table.labelled(Labels(columns=chart.names))
        turns = tuple((at, turn) for at, turn in enumerate(chart.turns) if turn)
        own = specs.DataSpec((len(chart.names),), spec.frame_gap, "gaussian", angles=turns)
        own = dataclasses.replace(own, labels=table.labels)
        super().__init__(
            table,
            self._tabled(known),
            Config(stride=config.stride, equations=config.equations),
            own,
            own_field,
            is_filmed=True,
        )
        self._config, self._spec, self._scaler = config, spec, Scaler(spec)
        self._statistics = specs.measure(train, spec, config.scaling)
        self._scaler.adapt(self._statistics)
        frames, values = self._examples(known)
        frames = self._lighting(known)[2](frames)
        scaled = self._scaled(frames)
        misses = scaled - _drawn(self._sensor(frames, values)[1], values)
        self.is_loose = bool(misses.var(0).sum() > _LOOSE * scaled.var(0).sum())
        self.bodies = chart.bodies
        is_asked = config.objects or config.pixels_per_unit or config.equations or own_field
        self.is_painted, self.is_doubtful = True, self.is_loose and not is_asked

    def series(self, timelines: Sequence[Timeline]) -> Series:
        return super().series(self._tabled(list(map(self._film.launched, timelines))))

    def _sensed(
        self, found: Candidate, timelines: Sequence[Timeline], relit: Relit
    ) -> tuple[Finding, Arrays, float]:
        frames, values = self._examples(timelines)
        scenery, sensor = self._sensor(relit(frames), values)
        series, moving = self.series(timelines), list(map(self._film.launched, timelines))
        paint = functools.partial(
            painting.fit,
            found.law,
            found.num_steps,
            series,
            moving,
            lambda one: self._scaled(relit(one)),
        )
        painters = {}
        for share in _SHARES if self.is_loose else _SHARES[:1]:
            sensor.sprites.assign(_faded(scenery.sprites, share))
            painters[share] = paint(functools.partial(_drawn, sensor))
        share = min(painters, key=lambda share: painters[share].error)
        painter, arrays = painters[share], scenery._asdict()
        stage, arrays["sprites"] = arrays.pop("stage"), _faded(scenery.sprites, share)
        arrays |= {"kernel": painter.kernel, "residual": painter.residual}
        read = sensor.read(tf.constant(self._spec.centred(frames[None, :_ROWS_READ])))[0].numpy()
        laws = tuple(_as_read(law, read - values[:_ROWS_READ]) for law in found.members)
        finding = self._finding(found._replace(members=laws), (0.0,) * values.shape[1])
        pace = finding.pace._replace(history=_HISTORY, memory=_HISTORY)
        painted: dict[str, Any] = {"features": painter.features, "painting": painter.painting}
        return (
            dataclasses.replace(finding, pace=pace, stage=stage, **painted),
            arrays,
            painter.error,
        )

    def _scaled(self, frames: np.ndarray) -> np.ndarray:
        return np.nan_to_num(signals.scaled(frames, self._spec, self._statistics), copy=False)

    def _tabled(self, timelines: Sequence[Timeline]) -> list[Timeline]:
        return [
            one._replace(frames=self._film.values[self._film.rows_of(one)]) for one in timelines
        ]

    def _examples(self, timelines: Sequence[Timeline]) -> tuple[np.ndarray, np.ndarray]:
        """Returns some frames, and the coordinates in them."""
        values = np.concatenate([one.frames for one in self._tabled(timelines)])
        frames = [frame for one in timelines for frame in one.frames]
        rows = staging.rows_to_fit(values, frames[0].size)
        return np.stack([frames[row] for row in rows]), values[rows]

    def _sensor(self, frames: np.ndarray, values: np.ndarray) -> tuple[staging.Scenery, Objects]:
        shares = self._spec.centred(frames)
        shares = (
            np.where(np.isnan(shares), np.float32(self._statistics.mean), shares) / self._spec.peak
        )
        scenery = staging.fit(shares, values, *self._film.at_size(frames.shape[2:0:-1]))
        sensor = Objects(self._scaler, scenery.stage, 0, Painting())
        assign(sensor, {name: getattr(scenery, name) for name in scenery._fields[1:]})
        return scenery, sensor


def _faded(sprites: np.ndarray, share: float) -> np.ndarray:
    return np.hstack([sprites[:, :2], share * sprites[:, 2:]])


def _drawn(sensor: Objects, values: np.ndarray) -> np.ndarray:
    parts = np.array_split(np.float32(values), 1 + len(values) // _ROWS_AT_ONCE)
    return np.concatenate([sensor.drawn(tf.constant(part)) for part in parts])


def _as_read(law: Law, errors: np.ndarray) -> Law:
    """The model reads its small frames less exactly than the tracker read the file.

    In them, a rod or a square may look the same after a part of a turn.
    """
    signals = {}
    for (name, signal), own in zip(law.signals.items(), errors.T, strict=True):
        own = np.append(own[np.isfinite(own)], 0)[:, None]
        turns = signal.turn / np.array(_SYMMETRIES if name.startswith("angle") else [1])
        misses = np.quantile(np.abs(angles.wrapped(own + 0 * turns, turns)), 0.9, axis=0)
        at = int(np.argmax(misses <= 2 * misses.min()))
        variance = signal.variance + float(misses[at] / 1.645) ** 2
        signals[name] = signal._replace(variance=variance, turn=float(turns[at]))
    return law.replace(signals=signals)
