"""What --dynamics, --network and --objective can name. A new kind is one file and one row here.

Code is named as "module:name", so that options are checked before TensorFlow loads.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from vae_zoo.core.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dynamics:
    """Attributes:
    field: A subclass of `Field`.
    ignores_velocity: Whether the acceleration does, as --solver=leapfrog needs.
    any_count: Its weights suit any --num_objects.
    own_options: Flags that would do nothing with another kind.
    """

    field: str
    ignores_velocity: bool = False
    any_count: bool = False
    own_options: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Network:
    """Attributes:
    encoder: Takes (config, rng), and has the inputs and outputs of `StateEncoder`.
    decoder: Takes (config, event_shape, rng), and maps latents to a frame's logits or means.
    flat: The decoder gives features instead, which a dense layer maps to any shape of frame.
        Only then can the noise be decoded, and only otherwise must frames be images.
    convolutional: Built-in encoders convolve, and on a CPU, XLA compiles the solver alone.
    grey_pixels: It needs one channel and a Bernoulli likelihood. It sees whole objects, so its
        encoder takes no controls.
    any_count: Its weights suit any --num_objects.
    own_options: Flags that would do nothing with another kind.
    kept_options: Those that are never chosen from the data.
    check: Refuses model options that do not suit it.
    """

    encoder: str = "ode2vae_tf.networks.encoders:StateEncoder"
    decoder: str
    flat: bool = False
    convolutional: bool = False
    grey_pixels: bool = False
    any_count: bool = False
    own_options: tuple[str, ...] = ()
    kept_options: tuple[str, ...] = ()
    check: Callable[[Any], None] = lambda options: None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective:
    """Attributes:
    terms: Has the inputs and outputs of `models.objective.training_terms`.
    models: The variants that it has terms for, if not all.
    own_options: Flags that would do nothing with another kind.
    fixed_options: Values that it has whatever the flags say.
    """

    terms: str
    title: str
    models: tuple[str, ...] = ()
    own_options: tuple[str, ...] = ()
    fixed_options: Mapping[str, float] = dataclasses.field(default_factory=dict)


def _require_whole_slots(options: Any) -> None:
    count = options.num_objects
    slot_size, spare = divmod(options.latent_dim, count)
    if spare or slot_size < 2:
        raise InputError(
            f"--network=blobs gives each of {count} objects two or more units, so --latent_dim "
            f"must be {2 * count}, {3 * count} and so on, but it is {options.latent_dim}."
        )


def _require_tracks(options: Any) -> None:
    if options.context_length < 2:
        raise InputError("--network=tracks measures velocities, so --context_length must exceed 1.")
    if options.latent_dim != 2 * options.num_objects:
        raise InputError(
            f"--network=tracks gives each of {options.num_objects} objects two units, so "
            f"--latent_dim must be {2 * options.num_objects}, but it is {options.latent_dim}."
        )


DYNAMICS = {
    "dense": Dynamics(field="ode2vae_tf.fields.dense:AccelerationField"),
    "linear": Dynamics(field="ode2vae_tf.fields.linear:LinearField"),
    "potential": Dynamics(
        field="ode2vae_tf.fields.potential:PotentialField", ignores_velocity=True
    ),
    "pairwise": Dynamics(
        field="ode2vae_tf.fields.pairwise:PairwiseField",
        ignores_velocity=True,
        any_count=True,
        own_options=("num_objects",),
    ),
    "lagrangian": Dynamics(field="ode2vae_tf.fields.lagrangian:LagrangianField"),
}

NETWORKS = {
    "dense": Network(decoder="ode2vae_tf.networks.decoder:dense_trunk", flat=True),
    "conv": Network(decoder="ode2vae_tf.networks.decoder:conv_trunk", convolutional=True),
    "blobs": Network(
        encoder="ode2vae_tf.networks.blobs:BlobEncoder",
        decoder="ode2vae_tf.networks.blobs:BlobDecoder",
        grey_pixels=True,
        own_options=("num_objects",),
        kept_options=("latent_dim",),
        check=_require_whole_slots,
    ),
    "tracks": Network(
        encoder="ode2vae_tf.networks.tracks:TrackEncoder",
        decoder="ode2vae_tf.networks.tracks:TrackDecoder",
        grey_pixels=True,
        any_count=True,
        own_options=("num_objects",),
        kept_options=("latent_dim",),
        check=_require_tracks,
    ),
}

OBJECTIVES = {
    "corrected": Objective(
        terms="ode2vae_tf.models.objective:training_terms", title="the corrected objective"
    ),
    "original": Objective(
        terms="ode2vae_tf.original.objective:training_terms",
        title="the original's objective",
        models=("ode2vae",),
        own_options=("faults",),
        fixed_options={"trajectory_kl": 1.0, "kl_warmup": 0.0},
    ),
}
