"""A trained model as library users meet it."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.config import Config
from ode2vae_tf.data import padding, pauses, selection, spec, timelines
from ode2vae_tf.data.files.readers import SequencesOrFrame, as_sequences
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.data.times import as_times
from ode2vae_tf.equations import printing
from ode2vae_tf.inference import backtest, contexts, plans, stating, trials
from ode2vae_tf.inference.predictor import Belief, DriveArrays, Predictor
from ode2vae_tf.inference.results import Forecast, Prediction
from ode2vae_tf.inference.rows import PredictedRows
from ode2vae_tf.inference.signatures import signatures
from ode2vae_tf.posteriors.filtered import TOLERATED
from ode2vae_tf.scoring import calibration, verdict
from ode2vae_tf.scoring.metrics import NUM_SAMPLES
from ode2vae_tf.store import seen
from vae_zoo.core import waiting
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import files, saved_model
from vae_zoo.core.io.arrays import Arrays
from vae_zoo.core.options import require_count

MAX_VALUES = 2**29
_FRAMES_BEFORE_A_GAP = 100
# The contexts, their times, and the times to predict.
Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]


class Forecaster:
    """Forecasts, scores and exports with `network`, the Keras layer that holds the weights.

    Attributes:
        backtest: What the run's backtest showed, if it had one.
        validated_frames: How far ahead its test vouches for a forecast.
        before_refit, refitted_rows: The model that the test scored, if this one went on to the
            whole recording, and the rows that only this one has seen, if they were kept.
        history: A Keras `History`, of the terms and the figures at each validation.

    Examples:
        >>> model.config.latent_dim
        2
    """

    def __init__(self, network: Any) -> None:
        self.network = network
        self.backtest: Mapping[str, Any] | None = None
        self.validated_frames = math.inf
        self.before_refit: Forecaster | None = None
        self.refitted_rows: np.ndarray | None = None
        self.history = keras.callbacks.History()
        self.predictor = Predictor(network)

    @property
    def config(self) -> Config:
        return self.network.config

    def __repr__(self) -> str:
        spec = self.network.spec
        values = ", ".join(spec.labels.columns) or f"frames {list(spec.event_shape)}"
        lines = [f"Forecaster of {values}, {spec.frame_gap:g} apart: {self.network.description}"]
        return "\n".join([*lines, *(self.law.equations if self.law else ())])

    @functools.cached_property
    def law(self) -> Any:
        """The `.equations` and their `.parameters`, or None for networks.

        Examples:
            >>> model.law is None
            True
        """
        finding = self.network.finding
        return printing.describe(finding.law, len(finding.members)) if finding else None

    @functools.cached_property
    def evaluator(self) -> Any:
        from ode2vae_tf.scoring.evaluator import Evaluator  # A law needs no TFP.

        return Evaluator(self.network)

    @property
    def runs_free(self) -> bool:
        """Whether it is scored by free runs, as a driven table is."""
        return bool(self.network.spec.controls) and not self.network.spec.is_image

    @waiting.shown("Forecasting")
    def forecast(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        num_samples: int = 50,
        seed: int = 0,
        *,
        controls: ArrayLike | None = None,
        control_times: ArrayLike | None = None,
    ) -> Forecast:
        """Predicts the sequences that start with `context`.

        Args:
            context: `[batch, frame, *event]`, with `context_length` frames or more. NaN marks a
                missing value.
            context_times: `[frame]` or `[batch, frame]`.
            times: Any times, in any order: `[time]` or `[batch, time]`.
            controls, control_times: For a driven run, `[batch, row, control]` and their times,
                from the start of the context to the last of `times`.

        Examples:
            >>> model.forecast(data.observations[:5, :3], data.times[0, :3], [1.0, 9.5]).mean.shape
            (5, 2, 1)
        """
        _require_sampling(num_samples, seed)
        inputs, drive = self._checked(context, context_times, times, controls, control_times)
        self._caution(*inputs[1:])
        labels = self.network.spec.labels
        dates = labels.dates or np.asarray(context_times).dtype.kind == "M"
        source = Sequences(*inputs[:2]).labelled(dataclasses.replace(labels, dates=dates))
        return self._forecast(self._belief(inputs, drive), inputs[2], num_samples, seed, source)

    @waiting.shown("Forecasting")
    def solve(
        self,
        initial: Mapping[str, float],
        times: ArrayLike,
        parameters: Mapping[str, float] | None = None,
        num_samples: int = 50,
        seed: int = 0,
        *,
        controls: ArrayLike | None = None,
        control_times: ArrayLike | None = None,
    ) -> Forecast:
        """Solves the run's equations from a state that holds at the earliest of `times`.

        Args:
            initial: A value for each state that moves, such as `{"x": 1, "x'": 0}`.
            parameters: Values that take the place of the fitted ones.
            controls, control_times: As for `forecast`.

        Examples:
            >>> typed = ode2vae_tf.Config(equations="x'' = -k*x; feature_0 = x", refit=False)
            >>> spring = ode2vae_tf.fit(data[:1], typed, verbose=False)
            >>> spring.solve({"x": 1, "x'": 0}, [0, np.pi / 3], {"k": 9}).mean.round(1).ravel()
            array([ 1., -1.], dtype=float32)
        """
        _require_sampling(num_samples, seed)
        spec, stamps = self.network.spec, as_times(times, "times", 1)
        self._require_room(stamps.size * num_samples)
        start = stamps.min(1, keepdims=True)
        drive = plans.given_drive(controls, control_times, start, stamps, spec)
        belief = stating.belief(self.network, initial, parameters or {}, start, drive)
        source = Sequences(belief.context, start).labelled(spec.labels)
        return self._forecast(belief, stamps, num_samples, seed, source)

    @waiting.shown("Forecasting")
    def extend(
        self,
        data: SequencesOrFrame,
        horizon: int | None = None,
        times: ArrayLike | None = None,
        num_samples: int = 50,
        seed: int = 0,
    ) -> Prediction:
        """Continues each sequence from its latest observations.

        One that is too short for a context is left out, and `source` holds the others.

        Args:
            horizon: How many steps of the data's median gap, or of its calendar, to predict.
            times: Or the times to predict, `[time]` or `[sequence, time]`.
                With neither, a driven run does what `simulate` does.

        Examples:
            >>> model.extend(data[:5], horizon=10).upper.shape
            (5, 10, 1)
        """
        data, inputs, drive, asked = self._continued(data, horizon, times)
        bands = self._bands(*inputs, num_samples, seed, drive)
        for part in bands:
            part[~asked] = np.nan
        return Prediction(inputs[2], *bands).about(data)

    @waiting.shown("Forecasting")
    def simulate(self, plan: SequencesOrFrame, num_samples: int = 50, seed: int = 0) -> Prediction:
        """Predicts the rows after each sequence's last observation, from their controls.

        Examples:
            >>> pushes = np.cos(2 * times + np.arange(50)[:, None])[..., None]
            >>> pushed = ode2vae_tf.Sequences(waves, times, pushes)
            >>> driven = ode2vae_tf.fit(pushed, ode2vae_tf.Config(latent_dim=2), verbose=False)
            >>> begun = np.where(np.arange(20)[:, None] < 12, waves, np.nan)
            >>> driven.simulate(ode2vae_tf.Sequences(begun, times, pushes)[:5]).mean.shape
            (5, 8, 1)
        """
        if not self.network.spec.controls:
            raise InputError("Only a run with controls simulates a plan. Use 'extend'.")
        return self.extend(plan, None, None, num_samples, seed)

    @waiting.shown("Forecasting")
    def rates(
        self, data: SequencesOrFrame, horizon: int | None = None, times: ArrayLike | None = None
    ) -> PredictedRows:
        """As `extend`, but gives the mean path with each value's velocity and acceleration.

        Examples:
            >>> len(model.rates(data[:1], horizon=10).to_frame())
            10
        """
        data, inputs, drive, asked = self._continued(data, horizon, times)
        self._require_room(asked.size)
        rows = self.rate_rows(data, self._belief(inputs, drive), inputs[2])
        return rows.where(asked.ravel())

    def rate_rows(self, source: Sequences, belief: Belief, times: np.ndarray) -> PredictedRows:
        """`belief` is about the sequences of `source`."""
        found = self.predictor.rates(belief, times)
        names = ("velocity", "acceleration")
        mean, *rates = (found[name].reshape(times.size, -1) for name in ("mean", *names))
        rows = np.repeat(np.arange(len(times)), times.shape[1])
        return PredictedRows(source, rows, times.ravel(), mean, rates[0], rates[1], names)

    @waiting.shown("Forecasting")
    def fill_gaps(self, data: SequencesOrFrame, num_samples: int = 50, seed: int = 0) -> Prediction:
        """Returns `data` with each missing value predicted from the observations near it.

        Examples:
            >>> model.fill_gaps(data[:5]).mean.shape
            (5, 20, 1)
        """
        data = self._on_own_clock(data)
        filled = (
            padding.Ragged(part, data.sizes) for part in self._filled(data, num_samples, seed)
        )
        return Prediction(data.times, *(part.padded(data.length) for part in filled)).about(data)

    @waiting.shown("Forecasting")
    def filled_rows(self, data: Sequences, num_samples: int = 50, seed: int = 0) -> PredictedRows:
        """Returns what `fill_gaps` does as a table, and never pads the sequences."""
        data = self._on_own_clock(data)
        filled = [part.reshape(len(part), -1) for part in self._filled(data, num_samples, seed)]
        known = padding.observed(filled[0])
        return PredictedRows(data, *(part[known] for part in (data.rows, data.stamps, *filled)))

    @waiting.shown("Forecasting")
    def mean_path(
        self, context: ArrayLike, context_times: ArrayLike, times: ArrayLike, **drive: ArrayLike
    ) -> Arrays:
        """Returns the outputs of the SavedModel's "serving_default" signature.

        Examples:
            >>> path = model.mean_path(data.observations[:5, :3], data.times[0, :3], [1.0])
            >>> path["velocity"].shape
            (5, 1, 2)
        """
        inputs, pair = self._checked(context, context_times, times, **drive)
        path = self.predictor.allowing_nan().mean_path(self._belief(inputs, pair), inputs[2])
        self.predictor.report_unsolved(path["position"])
        return path

    @waiting.shown("Forecasting")
    def sample(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        num_samples: int = 50,
        seed: int = 0,
        **drive: ArrayLike,
    ) -> Arrays:
        """Returns the outputs of the SavedModel's "sample" signature for the seed `[seed, 0]`.

        Examples:
            >>> paths = model.sample(data.observations[:5, :3], data.times[0, :3], [1.0], 7)
            >>> paths["log_density"].shape
            (7, 5, 1)
        """
        _require_sampling(num_samples, seed)
        inputs, pair = self._checked(context, context_times, times, **drive)
        belief = self._belief(inputs, pair)
        paths = self.predictor.allowing_nan().sample(belief, inputs[2], num_samples, seed)
        self.predictor.report_unsolved(paths["position"], batch_axis=1)
        return paths

    def swap_content(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        content_from: ArrayLike,
        **drive: ArrayLike,
    ) -> np.ndarray:
        """Returns the mean path's frames for the motion of `context` with another's object.

        Args:
            content_from: Contexts, shaped like `context`, whose first frames give the content code.

        Examples:
            >>> looks = ode2vae_tf.fit(data, ode2vae_tf.Config(model="content"), verbose=False)
            >>> looks.swap_content(waves[:5, :3], times[:3], [1.0, 2.0], waves[5:10, :3]).shape
            (5, 2, 1)
        """
        if not self.config.content_size:
            raise InputError("Only a run with --model=content has a content code to swap.")
        inputs, pair = self._checked(context, context_times, times, **drive)
        donors = self._checked(content_from, context_times, times, **drive)[0][0]
        if donors.shape != inputs[0].shape:
            raise InputError(f"'content_from' has {len(donors)} sequences, not {len(inputs[0])}.")
        own, other = (self.predictor.infer(part, inputs[1], pair) for part in (inputs[0], donors))
        frames = self.predictor.allowing_nan().swap(own, other, inputs[2])
        self.predictor.report_unsolved(frames)
        return frames

    @waiting.shown("Scoring")
    def evaluate(
        self,
        data: SequencesOrFrame,
        num_samples: int = NUM_SAMPLES,
        seed: int = 0,
        num_given: int | None = None,
    ) -> dict[str, Any]:
        """Predicts each sequence from its first frames, and returns the figures of metrics.json.

        A model with a filter is given half of each sequence or more, in a backtest. A driven
        table is given `num_given` rows, by default 50, and then runs free. After a refit, the
        weights from before it are scored, unless the rows are known to be new.

        Examples:
            >>> error = model.evaluate(data[:5])["mse_forecast"]
        """
        _require_sampling(num_samples, seed)
        data = as_sequences(data, self.config, self.network.spec)
        data = data.with_default_gap(self.network.spec.frame_gap)
        self.require_fit(data, "data")
        data = self.without_pauses(data, "data")
        whole = timelines.of_sequences(data, self.network.spec)
        if self.before_refit and not seen.is_new(whole, self.refitted_rows):
            return self.before_refit.evaluate(data, num_samples, seed, num_given)
        if self.runs_free or self.network.posterior.reads_history:
            return backtest.run(self.predictor, self.to_test(whole, num_given), num_samples, seed)
        figures = self.evaluator(data, num_samples=num_samples, seed=seed)
        if self.network.spec.has_noise and math.isfinite(figures["mse"]):
            figures |= calibration.score(self.predictor, data, seed)
        return figures

    def to_test(self, whole: Sequence[Timeline], num_given: int | None) -> list[Timeline]:
        """Marks the rows of new timelines that are scored."""
        if self.runs_free:
            return trials.after_given(whole, num_given, self.config.context_length)
        return [
            one.tested_from(0.5 if self.network.posterior.reads_history else 0) for one in whole
        ]

    def export(self, path: files.PathLike) -> None:
        """Writes a SavedModel that needs only TensorFlow.

        Examples:
            >>> model.export("served")
        """
        saved_model.write(Path(path), self.network, signatures(self.network, self.predictor.graphs))

    def require_fit(self, data: Sequences, name: str) -> None:
        spec.require_usable(data, self.config.context_length, name)
        spec.require_fit(data.frames[None], self.network.spec, name)
        spec.require_same_gap(data, self.network.spec, name)
        spec.require_controls(data, self.network.spec, name)

    def without_pauses(self, data: Sequences, name: str) -> Sequences:
        with located(name):
            longest = self.network.spec.longest_gap
            return pauses.cut(data, longest, self.config.context_length, name)

    def _on_own_clock(self, data: SequencesOrFrame) -> Sequences:
        data = as_sequences(data, self.config, self.network.spec)
        data = data.with_default_gap(self.network.spec.frame_gap)
        spec.require_fit(data.frames[None], self.network.spec, "data")
        spec.require_same_gap(data, self.network.spec, "data", strict=True)
        spec.require_controls(data, self.network.spec, "data")
        columns = data.labels.columns or self.network.spec.labels.columns
        return data.labelled(dataclasses.replace(data.labels, columns=columns), data.names)

    def _continued(
        self, data: SequencesOrFrame, horizon: int | None, times: ArrayLike | None
    ) -> tuple[Sequences, Inputs, DriveArrays, np.ndarray]:
        """Returns the sequences that can be continued, their inputs, and which times were asked."""
        is_plan = horizon is None and times is None and self.network.spec.controls
        if (horizon is None) == (times is None) and not is_plan:
            raise InputError("Give one of 'horizon' and 'times'.")
        data = self._on_own_clock(data)
        length, count = self.config.context_length, len(data)
        rows = contexts.continuable(data, length, self.network.spec)
        if len(rows) < count:
            data = selection.named(data)[rows]
        asked = None
        if is_plan:
            stamps, asked = plans.planned_times(data)
        elif horizon is not None:
            require_count("horizon", horizon, minimum=1)
            self._require_room(len(data) * horizon)
            stamps = contexts.steps_ahead(data, horizon, self.network.spec)
        else:
            assert times is not None
            stamps = as_times(times, "times", count)[rows]
        context = contexts.latest_context(
            data, length, self.network.spec, self.network.posterior.history
        )
        self._caution(context[1], stamps)
        drive = plans.drive_of(data, context[1], stamps, self.network.spec)
        asked = np.ones(stamps.shape, bool) if asked is None else asked
        return data, (*context, stamps), drive, asked

    def _caution(self, given: np.ndarray, times: np.ndarray) -> None:
        lead = float((times - given[:, -1:]).max())
        if text := verdict.caution(self.backtest, self.validated_frames, lead, self.network.spec):
            notice(text)

    def _require_room(self, num_frames: int, frame_size: int = 0) -> None:
        count = num_frames * (frame_size or math.prod(self.network.spec.event_shape))
        if count > MAX_VALUES:
            raise InputError(
                f"This forecast would hold {count:,} values, and the limit is {MAX_VALUES:,}. "
                "Ask for fewer sequences, times or samples."
            )

    def _bands(
        self,
        context: np.ndarray,
        given: np.ndarray,
        times: np.ndarray,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> list[np.ndarray]:
        _require_sampling(num_samples, seed)
        self._require_room(times.size)
        self._require_room(times.shape[1] * num_samples, self.network.flow.state_size)
        predictor = self.predictor.allowing_nan()
        bands, misfit = predictor.bands(context, given, times, num_samples, seed, drive)
        _say_misfit(misfit)
        predictor.report_unsolved(*bands)
        return bands

    def _belief(self, inputs: Inputs, drive: DriveArrays) -> Belief:
        belief = self.predictor.infer(*inputs[:2], drive)
        _say_misfit(np.asarray(belief.tensors.get("misfit", [1.0])))
        return belief

    def _forecast(
        self, belief: Belief, times: np.ndarray, num_samples: int, seed: int, source: Sequences
    ) -> Forecast:
        arrays = self.predictor.allowing_nan().forecast(belief, times, num_samples, seed)
        self.predictor.report_unsolved(arrays["mean"], arrays["lower"])
        return Forecast(**arrays, source=source)

    def _filled(self, data: Sequences, num_samples: int, seed: int) -> list[np.ndarray]:
        """Returns the mean, lower and upper value for each of `data.frames`."""
        model_spec, posterior = self.network.spec, self.network.posterior
        most = min(posterior.history, _FRAMES_BEFORE_A_GAP * posterior.stride)
        dtype = np.result_type(data.frames, np.float64 if model_spec.origin else np.float32)
        filled, predicted = [data.frames.astype(dtype) for _ in range(3)], []
        if model_spec.controls:
            most = max(most, _FRAMES_BEFORE_A_GAP)
            if gaps := plans.of_gaps(data, self.config.context_length, most):
                plan, asked, at = gaps
                predicted = [part[asked] for part in self.simulate(plan, num_samples, seed)[1:]]
        else:
            length = self.config.context_length
            (rows, places), context = contexts.gap_contexts(data, length, model_spec, most)
            at = padding.first_places(data.sizes)[rows] + places
            if len(rows):
                bands = self._bands(*context, data.stamps[at, None], num_samples, seed)
                predicted = [part[:, 0] for part in bands]
        for whole, part in zip(filled, predicted, strict=False):
            whole[at] = np.where(np.isnan(whole[at]), part, whole[at])
        return filled

    def _checked(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        controls: ArrayLike | None = None,
        control_times: ArrayLike | None = None,
    ) -> tuple[Inputs, DriveArrays]:
        inputs = contexts.checked(context, context_times, times, self.network)
        used = self.network.posterior.used(inputs[1])
        return inputs, plans.given_drive(
            controls, control_times, used, inputs[2], self.network.spec
        )


def _say_misfit(misfit: np.ndarray) -> None:
    if count := int((misfit > TOLERATED).sum()):
        which = "this data" if len(misfit) == 1 else f"{count} of these {len(misfit)} contexts"
        notice(
            f"Warning: the model does not fit {which}. Its one-step errors are up to "
            f"{misfit.max():.2g} times those on its training data, so the forecast is unreliable, "
            "and its interval is widened. Train on data like this."
        )


def _require_sampling(num_samples: int, seed: int) -> None:
    require_count("num_samples", num_samples, minimum=1)
    require_count("seed", seed, minimum=0)
