"""ODE2VAE's networks as a posterior, a flow and a sensor. Paths start where the context does."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.fields.path import acceleration_along, energy_along
from ode2vae_tf.models import modes
from ode2vae_tf.models.base import Sampling, Tensors
from ode2vae_tf.models.draws import Draw, Posterior, log_densities_apart
from ode2vae_tf.solvers.drive import Along, Drive

if TYPE_CHECKING:
    from ode2vae_tf.models.ode2vae import ODE2VAE

# In model time: long enough for float32 to resolve a second difference, and short against a period.
_DIFFERENCE = 0.1


class Encoded:
    reads_history, stride = False, 1

    def __init__(self, model: "ODE2VAE") -> None:
        self._model = model
        self.history = self.memory = model.config.context_length

    def used(self, rows: Any) -> Any:
        return rows[:, -self.history :]

    def infer(self, context: tf.Tensor, given: tf.Tensor, drive: Drive | None) -> Tensors:
        model = self._model
        context, given = (
            tf.ensure_shape(self.used(rows), [None, self.history, *rows.shape[2:]])
            for rows in (context, given)
        )
        if not model.spec.has_missing:
            context = _filled(context, model.gaps(given))
        batch = Batch(context, given, ~tf.math.is_nan(context), drive and drive.at(given))
        posterior = model.infer(batch, modes.for_inference(model.config))
        return {"start": given[:, :1]} | posterior.moments()

    def misfit(self, belief: Tensors) -> None:
        return None


class Solved:
    """Rates are in the data's unit of time."""

    compiles_from, traces_itself = math.inf, False

    def __init__(self, model: "ODE2VAE") -> None:
        self._model, self.difference = model, _DIFFERENCE / model.time_factor
        self.state_size = model.latent_size

    def follow(
        self,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling | None,
        described: bool,
        compiled: bool,
    ) -> Tensors:
        draw = self._draw(belief, times, drive, sampling, described)
        path = {"latents": draw.path.position[:, :, 1:], "content": draw.content}
        return path | self._described(draw) if described else path

    def around(self, belief: Tensors, times: tf.Tensor, drive: Drive | None) -> Tensors:
        draw = self._draw(belief, times, drive, None, density=False)
        acceleration = acceleration_along(self._model.field, draw.field, draw.path)
        shift = np.array([-_DIFFERENCE, 0, _DIFFERENCE], np.float32).reshape(3, 1, 1, 1)
        position = draw.path.position + shift * (draw.path.velocity + shift / 2 * acceleration)
        return {"latents": position[:, :, 1:], "content": tf.repeat(draw.content, 3, 0)}

    def _draw(
        self,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling | None,
        density: bool,
    ) -> Draw:
        """The draw's first time is the context's. Its field holds the controls at each time."""
        model, start = self._model, belief["start"]
        if drive:
            drive = model.scaled_drive(drive.controls, drive.times)
            solver = modes.for_pieces(model.config).solver
            mode = modes.Mode(Along(solver, drive, start, times, model.time_factor))
        else:
            mode = modes.for_any_times(model.config, (times - start) * model.time_factor)
        noise = sampling and model.sample_noise(sampling.count, tf.shape(times)[0], sampling.seed)
        times = tf.concat([start, times], 1)
        draw = model.solve(Posterior.of_moments(belief), times, noise, mode, density)
        return draw._replace(field=draw.field | {"controls": drive.at(times)}) if drive else draw

    def _described(self, draw: Draw) -> Tensors:
        model, rate = self._model, self._model.time_factor
        outputs = {
            "position": draw.path.position,
            "velocity": rate * draw.path.velocity,
            "acceleration": rate**2 * acceleration_along(model.field, draw.field, draw.path),
        }
        if model.field.has_energy:
            outputs["energy"] = rate**2 * energy_along(model.field, draw.field, draw.path)
        if draw.path.log_density is not None:
            # Densities are those of the velocity as it is reported.
            rescaling = model.config.latent_dim * math.log(rate)
            outputs["log_density"] = draw.path.log_density - rescaling
            if model.config.model == "beta":
                position, velocity = log_densities_apart(draw)
                outputs["log_density_position"] = position
                outputs["log_density_velocity"] = velocity - rescaling
        outputs = {name: value[:, :, 1:] for name, value in outputs.items()}
        if model.config.static_dim:
            outputs["static"] = draw.content[..., model.config.content_size :]
        return outputs


class Decoded:
    def __init__(self, model: "ODE2VAE") -> None:
        self._model, config = model, model.config
        self.specs = (
            tf.TensorSpec([None, None, None, config.latent_dim]),
            tf.TensorSpec([None, None, config.content_size + config.static_dim]),
        )

    def show(self, latents: tf.Tensor, content: tf.Tensor, rows_ahead: Any) -> tuple[Any, Any]:
        model = self._model
        frames = model.decode(latents, content, modes.for_inference(model.config))
        noise = frames.stddev() if model.spec.likelihood == "gaussian" else None
        return model.scaler.to_data(frames.mean()), noise


def _filled(context: tf.Tensor, gaps: tf.Tensor) -> tf.Tensor:
    """For an encoder that never saw a NaN, puts each on the line through its feature's values."""
    times = tf.cumsum(tf.pad(gaps, [[0, 0], [1, 0]]), 1)
    times = tf.reshape(times, [-1, context.shape[1], *[1] * (context.shape.rank - 2)])
    seen = ~tf.math.is_nan(context)

    def mean(values: tf.Tensor) -> tf.Tensor:
        count = tf.reduce_sum(tf.cast(seen, tf.float32), 1, keepdims=True)
        return tf.reduce_sum(tf.where(seen, values, 0.0), 1, keepdims=True) / count

    times, level = times - mean(times), mean(context)
    slope = tf.math.divide_no_nan(mean(times * (context - level)), mean(tf.square(times)))
    return tf.where(seen, context, level + slope * times)
