"""The inference graphs. Values are less the spec's origin, and contexts are taken on trust."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.models import intervals
from ode2vae_tf.models.base import SAMPLING, TIMES, Model, Sampling, Tensors

_UNDECODED = ("latents", "content")
# Nothing, or the controls and their times.
Pair = tuple[Any, ...]


class Graphs:
    """Each of a model's parts is traced once, on first use, and plain code joins them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        context, given, _, *pair = inputs(model)
        self._infer = _Graph(self._inferred, context, given, tuple(pair))
        self._decode = _Graph(
            self._decoded, given, TIMES, *model.sensor.specs, [tf.TensorSpec(None)] * 3
        )
        self._light = model.lighting and _Graph(model.lighting.infer, context, given)
        self._traced = functools.cache(self._trace)

    def infer(self, context: Any, given: Any, pair: Pair) -> Tensors:
        """Returns the posterior's belief."""
        belief = dict(self._infer(context, given, tuple(pair)))
        belief |= self._light(context, given) if self._light else {}
        misfit = self._model.posterior.misfit(belief)
        return belief if misfit is None else belief | {"misfit": misfit}

    def follow(
        self,
        belief: Tensors,
        times: Any,
        pair: Pair,
        sampling: tuple[Any, ...] = (),
        described: bool = True,
    ) -> Tensors:
        """Returns the mean path, or with `sampling` (a count, a seed, any spreads) sampled ones."""
        model = self._model
        # A SavedModel is traced, so it never needs XLA.
        compiled = tf.executing_eagerly() and model.config.compile != "none"
        if compiled:
            rows = np.nanmax(times - belief["given"][:, -1:]) / model.spec.frame_gap
            compiled = bool(rows >= model.flow.compiles_from)
        arguments = [_unlit(belief), times, tuple(pair)]
        if sampling:
            count, seed, spreads = (*sampling, model.calibration.spreads)[:3]
            arguments.append(Sampling(count, seed, tf.constant(spreads, tf.float64)))
        return dict(self._traced("follow", bool(sampling), described, compiled)(*arguments))

    def decode(self, belief: Tensors, times: Any, latents: Any, content: Any) -> Tensors:
        """Returns "mean", and a Gaussian's calibrated "noise_scale"."""
        widths = [np.array(part, np.float32) for part in self._model.calibration[:3]]
        frames = dict(self._decode(belief["given"], times, latents, content, widths))
        return frames | {"mean": self._lit(frames["mean"], belief, times)}

    def predict(self, belief: Tensors, times: Any, pair: Pair, sampling: Any = ()) -> Tensors:
        """Returns a signature's outputs. The mean path's have no sample axis."""
        path = self.follow(belief, times, pair, sampling)
        frames = self.decode(belief, times, *map(path.pop, _UNDECODED))
        outputs = {name: tf.cast(value, tf.float32) for name, value in (path | frames).items()}
        if "misfit" in belief:
            shape = tf.shape(outputs["mean"])[:2]
            outputs["misfit"] = tf.broadcast_to(tf.cast(belief["misfit"], tf.float32), shape)
        if sampling:
            return outputs
        return {name: value[0] for name, value in outputs.items() if name != "noise_scale"}

    def rates(self, belief: Tensors, times: Any, pair: Pair) -> Tensors:
        """Returns the mean path's "mean", and its "velocity" and "acceleration" by differences."""
        path = self._traced("around")(_unlit(belief), times, tuple(pair))
        ahead = self._rows_ahead(belief["given"], times)
        frames = self._model.sensor.show(path["latents"], path["content"], ahead)[0]
        before, now, after = tf.unstack(self._lit(frames, belief, times))
        step = self._model.flow.difference
        found = {
            "mean": now,
            "velocity": (after - before) / (2 * step),
            "acceleration": ((after - now) - (now - before)) / step**2,
        }
        return {name: tf.cast(value, tf.float32) for name, value in found.items()}

    def _lit(self, frames: tf.Tensor, belief: Tensors, times: Any) -> tf.Tensor:
        """A stated state has no context, and so the usual light."""
        has_light = "light/times" in belief
        return self._model.lighting.lit(frames, belief, times) if has_light else frames

    def _inferred(self, context: tf.Tensor, given: tf.Tensor, pair: Pair) -> Tensors:
        model = self._model
        belief = model.posterior.infer(context, given, model.drive(*pair) if pair else None)
        return belief | {"given": given}

    def _trace(self, method: str, sampled: bool = False, *options: bool) -> Any:
        """Returns a function of a belief, times, a pair, and then any `Sampling`."""
        model = self._model

        def run(belief: Tensors, times: tf.Tensor, pair: Pair, sampling: Any = None) -> Tensors:
            drive = model.drive(*pair) if pair else None
            if method == "around":
                return model.flow.around(belief, times, drive)
            return model.flow.follow(belief, times, drive, sampling, *options)

        if model.flow.traces_itself:
            return lambda *given: run(*tf.nest.map_structure(tf.convert_to_tensor, given))
        found = self._infer.traced.structured_outputs
        belief = {name: tf.TensorSpec(value.shape, value.dtype) for name, value in found.items()}
        specs = belief, TIMES, tuple(inputs(model)[3:])
        if sampled:
            return _Graph(run, *specs, SAMPLING)
        return _Graph(lambda belief, times, pair: run(belief, times, pair), *specs)

    def _rows_ahead(self, given: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
        given = self._model.posterior.used(given)
        distance = tf.maximum(times - given[:, -1:], given[:, :1] - times)
        return tf.cast(tf.nn.relu(distance) / self._model.spec.frame_gap, tf.float32)

    def _decoded(
        self, given: tf.Tensor, times: tf.Tensor, latents: Any, content: Any, widths: Any
    ) -> Tensors:
        model, ahead = self._model, self._rows_ahead(given, times)
        mean, noise = model.sensor.show(latents, content, ahead)
        outputs = {"mean": tf.cast(mean, tf.float32)}
        if noise is None:
            return outputs
        factor, growth, power = widths
        ahead = ahead[(..., *[None] * len(model.spec.event_shape))]
        widened = noise * tf.sqrt(tf.square(factor) + tf.square(growth * ahead**power))
        scale = tf.minimum(widened, tf.maximum(noise, intervals.WIDEST_NOISE))
        return outputs | {"noise_scale": tf.ensure_shape(scale * model.scaler.scale, mean.shape)}


def inputs(model: Model) -> list[tf.TensorSpec]:
    specs = [
        tf.TensorSpec([None, None, *model.spec.event_shape], tf.float32, "context"),
        tf.TensorSpec([None, None], tf.float64, "context_times"),
        TIMES,
    ]
    if model.spec.controls:
        specs += [
            tf.TensorSpec([None, None, len(model.spec.controls)], tf.float32, "controls"),
            tf.TensorSpec([None, None], tf.float64, "control_times"),
        ]
    return specs


def _unlit(belief: Tensors) -> Tensors:
    return {name: part for name, part in belief.items() if not name.startswith("light/")}


class _Graph:
    """Traced on first use. A `tf.function` would take several models' traces for a mistake."""

    def __init__(self, function: Callable[..., Tensors], *signature: Any) -> None:
        self._function = tf.function(function, signature, autograph=False)

    @functools.cached_property
    def traced(self) -> Any:
        return self._function.get_concrete_function()

    def __call__(self, *arguments: Any) -> Any:
        return self.traced(*arguments)
