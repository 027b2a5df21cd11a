"""ODE2VAE: encode the context, integrate the latent state, decode each position."""

import dataclasses
import json
import pkgutil
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from ode2vae_tf.config import Config
from ode2vae_tf.data.batches import Batch
from ode2vae_tf.data.spec import DataSpec, Statistics
from ode2vae_tf.fields import choice
from ode2vae_tf.fields.path import integrate
from ode2vae_tf.models import noise
from ode2vae_tf.models.base import Model
from ode2vae_tf.models.draws import Draw, Posterior
from ode2vae_tf.models.modes import Mode
from ode2vae_tf.models.network_parts import Decoded, Encoded, Solved
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.networks.custom import Blueprints, CustomNetwork
from ode2vae_tf.networks.decoder import Decoder
from ode2vae_tf.networks.encoders import CustomEncoder, GaussianEncoder
from ode2vae_tf.networks.rows import apply_to_rows
from ode2vae_tf.solvers.drive import Drive, Piecewise
from vae_zoo.core import seeds
from vae_zoo.core.nn.likelihoods import diagonal_normal


class ODE2VAE(Model):
    """The model whose parts are networks, built and seeded by `config`, with what trains them."""

    def __init__(self, config: Config, spec: DataSpec, networks: Blueprints | None = None) -> None:
        super().__init__(config, spec)
        self.latent_size = 2 * config.latent_dim + config.content_size + config.static_dim
        self.time_factor = config.time_per_frame / spec.frame_gap
        rng = seeds.generator(config.seed, "weights")
        row_shapes = {
            "encoder": (config.context_length, *spec.event_shape),
            "decoder": (self.latent_size - config.latent_dim,),
        }
        self.custom_networks = {
            role: CustomNetwork(role, blueprint, row_shapes[role])
            for role, blueprint in (networks or {}).items()
            if role in row_shapes
        }
        self.own_field: str = (networks or {}).get("field", "")
        if "encoder" in self.custom_networks:
            self.encoder = CustomEncoder(self.custom_networks["encoder"], config, spec, rng)
        else:
            self.encoder = pkgutil.resolve_name(config.network_kind.encoder)(config, rng)
        self.content_encoder = None
        if config.content_size:
            self.content_encoder = GaussianEncoder(config.content_size, 1, config, rng, "content")
        self.field = choice.build(config, self.own_field, rng, len(spec.controls))
        self.decoder = Decoder(config, spec, rng, self.custom_networks.get("decoder"))
        self._create_weights()
        self.posterior, self.flow, self.sensor = Encoded(self), Solved(self), Decoded(self)
        self.description = f"{config.network} networks with a latent size of {config.latent_dim}"

    @property
    def blueprints(self) -> Blueprints:
        stored = {role: json.loads(part.blueprint) for role, part in self.custom_networks.items()}
        return stored | ({"field": self.own_field} if self.own_field else {})

    def adapt(self, statistics: Statistics) -> None:
        """Fits a new model's scaling, and its first output, to the training data."""
        self.scaler.adapt(statistics)
        if self.config.initialization == "quiet":
            self.decoder.start_at((statistics.mean - statistics.offset) / statistics.scale)

    def sample_noise(self, num_samples: Any, batch_size: Any, seed: tf.Tensor) -> Noise:
        return noise.sample(self.field, self.latent_size, num_samples, batch_size, seed)

    def gaps(self, times: tf.Tensor) -> tf.Tensor:
        """Returns the model time between neighbouring `times`.

        The difference is taken in float64, where time stamps such as 1.7e9 keep their fractions.
        """
        return tf.cast((times[..., 1:] - times[..., :-1]) * self.time_factor, tf.float32)

    def scaled_drive(self, controls: tf.Tensor, times: tf.Tensor) -> Drive:
        """Takes controls in the data's units. Those of padding may be NaN."""
        scaled = self.spec.scaled_controls(controls)
        return self.drive(tf.where(tf.math.is_nan(scaled), tf.zeros_like(scaled), scaled), times)

    def encode(self, context: Batch, valid: tf.Tensor, mode: Mode) -> Posterior:
        """Encodes windows `[..., context, *event]`, whose leading axes are those of `valid`."""
        mean, log_variance = self._run(self.encoder, self._encoder_inputs(context), valid, mode)
        size = self.config.latent_dim

        def part(start: int, end: int | None) -> tfd.Distribution:
            return diagonal_normal(mean[..., start:end], log_variance[..., start:end])

        static = part(2 * size, None) if self.config.static_dim else None
        return Posterior(part(0, size), part(size, 2 * size), part(0, 0), static)

    def encode_content(self, frames: Batch, valid: tf.Tensor, mode: Mode) -> tfd.Distribution:
        """Returns q(content | the first frame of each window)."""
        inputs = (self._encoder_inputs(frames)[0], None)
        return diagonal_normal(*self._run(self.content_encoder, inputs, valid, mode))

    def infer(self, context: Batch, mode: Mode) -> Posterior:
        """Returns the posterior of each sequence's initial state and content."""
        valid = tf.ones_like(context.times[:, 0], tf.bool)
        posterior = self.encode(context, valid, mode)
        if self.content_encoder is None:
            return posterior
        return posterior._replace(content=self.encode_content(context, valid, mode))

    def generate(
        self,
        posterior: Posterior,
        times: tf.Tensor,
        noise_draw: Noise | None,
        mode: Mode,
        valid: tf.Tensor | None = None,
        density: bool = True,
    ) -> Draw:
        """As `solve`, and decodes the frames that are `valid`, `[batch, time]`, or else all."""
        draw = self.solve(posterior, times, noise_draw, mode, density)
        return draw._replace(frames=self.decode(draw.path.position, draw.content, mode, valid))

    def solve(
        self,
        posterior: Posterior,
        times: tf.Tensor,
        noise_draw: Noise | None,
        mode: Mode,
        density: bool,
    ) -> Draw:
        """Follows the posterior's states from `times[:, 0]` through the rest of `times`.

        Args:
            noise_draw: None gives the mean path, which has one sample and no density.
            density: Whether a sampled path carries its log-density.
        """
        sampled = noise_draw is not None
        if noise_draw is None:
            noise_draw = noise.zeros(self.field, self.latent_size, tf.shape(times)[0])
        factors = posterior.factors()
        sizes = [q.distribution.loc.shape[-1] for q in factors]
        position, velocity, *constant = (
            q.distribution.loc + q.distribution.scale * standard
            for q, standard in zip(factors, tf.split(noise_draw.initial, sizes, -1), strict=True)
        )
        content = tf.concat(constant, -1)
        log_density = None
        if sampled and density:
            log_density = posterior.position.log_prob(position)
            log_density += posterior.velocity.log_prob(velocity)
        field_draw = self.field.draw(noise_draw.weights, self._seen_by_field(content), sampled)
        path = integrate(
            self.field,
            field_draw,
            mode.solver,
            position=position,
            velocity=velocity,
            log_density=log_density,
            gaps=self.gaps(times),
        )
        return Draw(posterior, field_draw, content, path, frames=None)

    def draw(self, batch: Batch, noise_draw: Noise | None, mode: Mode) -> Draw:
        """Predicts every frame of `batch` from its context."""
        context = batch.map(lambda part: part[:, : self.config.context_length])
        posterior = self.infer(context, mode)
        mode = self.mode_for(batch, mode)
        return self.generate(posterior, batch.times, noise_draw, mode, observed_frames(batch))

    def mode_for(self, batch: Batch, mode: Mode) -> Mode:
        """Lets the solver follow the batch's controls, if the model is driven."""
        if not self.spec.controls:
            return mode
        drive = self.scaled_drive(batch.controls, batch.times)
        return dataclasses.replace(mode, solver=Piecewise(mode.solver, drive.controls, drive.held))

    def decode(
        self, position: tf.Tensor, content: tf.Tensor, mode: Mode, valid: tf.Tensor | None = None
    ) -> tfd.Distribution:
        """Maps `[sample, batch, time, latent]` and `[sample, batch, content]` to frames."""
        latents = position
        if self.config.content_size or self.config.static_dim:
            repeated = content[:, :, None] + tf.zeros_like(position[..., :1])
            latents = tf.concat([position, repeated], -1)
        every = tf.ones_like(position[..., 0], tf.bool)
        valid = every if valid is None else every & valid
        return self.decoder.distribution(self._run(self.decoder, (latents,), valid, mode))

    def log_likelihood(self, batch: Batch, frames: tfd.Distribution) -> tf.Tensor:
        """Returns log p(observed part of each frame), in nats, `[sample, batch, time]`."""
        scaled = self.scaler.to_model(batch.observations, batch.mask)
        elementwise = frames.log_prob(scaled) + self.scaler.log_jacobian()
        return self.sum_over_event(tf.where(self.scaler.scored(batch.mask), elementwise, 0.0))

    def sum_over_event(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values, list(range(-len(self.spec.event_shape), 0)))

    def _seen_by_field(self, content: tf.Tensor) -> tf.Tensor:
        return content[..., 0 if self.config.content_drives_field else self.config.content_size :]

    def _encoder_inputs(self, context: Batch) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns the frames, and a row of all else that the encoder sees: gaps and controls."""
        frames, side = self.scaler.to_model(context.observations, context.mask), []
        if self.spec.has_missing:
            frames = tf.concat([frames, tf.cast(~context.mask, tf.float32)], -1)
        if self.spec.irregular and self.config.context_length > 1:
            side += [tf.math.log1p(tf.abs(self.gaps(context.times)) / self.config.time_per_frame)]
        if self.spec.controls and not self.config.network_kind.grey_pixels:
            side += tf.unstack(self.scaled_drive(context.controls, context.times).controls, axis=-1)
        return frames, tf.concat(side, -1) if side else None

    def _run(self, network: Any, inputs: tuple[Any, ...], valid: tf.Tensor, mode: Mode) -> Any:
        return apply_to_rows(
            network, inputs, valid, training=mode.training, skip_padding=mode.skip_padding
        )

    def _create_weights(self) -> None:
        shape = (1, self.config.context_length, *self.spec.event_shape)
        blank = Batch(tf.zeros(shape), tf.zeros(shape[:2], tf.float64), tf.ones(shape, tf.bool))
        blank = blank._replace(controls=tf.zeros([*shape[:2], len(self.spec.controls)]))
        frames, gaps = self._encoder_inputs(blank)
        self.encoder(frames, gaps)
        if self.content_encoder is not None:
            self.content_encoder(frames, None)
        self.decoder(np.zeros((1, self.latent_size - self.config.latent_dim), np.float32))
        self.built = True


def observed_frames(batch: Batch) -> tf.Tensor:
    """Returns which frames hold any value, `[batch, time]`."""
    return tf.reduce_any(batch.mask, list(range(2, len(batch.mask.shape))))
