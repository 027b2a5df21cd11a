"""A user's own kind of field. A run stores the name under which Keras knows its class."""

import inspect
from typing import Any

import keras
import tensorflow as tf

from ode2vae_tf.fields.base import Field
from vae_zoo.core.errors import InputError

_REGISTER = "under @keras.saving.register_keras_serializable()"


def name_of(kind: Any) -> str:
    if not inspect.isclass(kind) or not issubclass(kind, Field):
        raise InputError(f"'field' must be a subclass of ode2vae_tf.Field, but it is {kind!r}.")
    name = str(keras.saving.get_registered_name(kind))
    if keras.saving.get_registered_object(name) is not kind:
        raise InputError(f"Define {kind.__name__} {_REGISTER}, so that its run can be loaded.")
    return name


def build(name: str, **settings: Any) -> Field:
    kind = keras.saving.get_registered_object(name)
    if not inspect.isclass(kind) or not issubclass(kind, Field):
        raise InputError(
            f"This run has a field of its own, {name!r}. Import its class, {_REGISTER}, and "
            "use the library."
        )
    field = kind(**settings)
    _require_sound(field)
    return field


def _require_sound(field: Field) -> None:
    """A weight that bypasses the draw would silently never train."""
    samples, batch, name = 2, 3, type(field).__name__
    noise = tf.nest.map_structure(lambda shape: tf.zeros([samples, *shape]), field.noise_shapes())
    draw = field.draw(noise, tf.zeros([samples, batch, field.content_dim]), with_trace=False)
    with tf.GradientTape() as tape:
        found = field.acceleration(draw, tf.ones([samples, batch, 2 * field.latent_dim]))
    if tape.watched_variables():
        raise InputError(
            f"{name}.acceleration reads the variable {tape.watched_variables()[0].name}, which the "
            "solver could not train. Make it with add_bayesian_weight, and read it from the draw."
        )
    if found.shape != (samples, batch, field.latent_dim):
        raise InputError(
            f"{name}.acceleration must give [sample, batch, latent], here "
            f"{[samples, batch, field.latent_dim]}, but it gives {list(found.shape)}."
        )
