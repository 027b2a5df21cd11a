"""A user's own kind of field. A run stores the name under which Keras knows its class."""

import inspect
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.equations.law import FieldCall
from ode2vae_tf.fields.base import Field
from vae_zoo.core.errors import InputError

_REGISTER = "under @keras.saving.register_keras_serializable()"
_CALL = [tf.TensorSpec([None] * rank, tf.float64) for rank in (3, 2)]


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


def draw_of(field: Field, weights: tf.Tensor) -> Any:
    """Returns the draw that has these flat weights, `[sample, weight]`."""
    shapes = field.noise_shapes()
    sizes = [shape.num_elements() for shape in tf.nest.flatten(shapes)]
    parts = tf.split(weights, sizes, -1) if sizes else []
    shaped = zip(parts, tf.nest.flatten(shapes), strict=True)
    return tf.nest.pack_sequence_as(shapes, [tf.reshape(a, [-1, *shape]) for a, shape in shaped])


def as_call(field: Field) -> tuple[FieldCall, np.ndarray]:
    """Returns the field as a part of a law, which has yet to give it inputs, and its weights."""
    noise = tf.nest.map_structure(lambda shape: tf.zeros([1, *shape]), field.noise_shapes())
    drawn = {name: part.draw(noise[name]) for name, part in field.named_weights.items()}
    names, values = [], []
    for name in sorted(drawn):  # As `tf.nest` orders them.
        own = [value for part in tf.nest.flatten(drawn[name]) for value in part.numpy().flat]
        names += [name] if len(own) == 1 else [f"{name}_{at + 1}" for at in range(len(own))]
        values += own

    @tf.function(input_signature=_CALL, autograph=False)
    def accelerate(state: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        state = tf.ensure_shape(state, [None, None, 2 * field.latent_dim])
        return field.acceleration(draw_of(field, weights), state)

    try:
        accelerate.get_concrete_function()
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"A law gives {type(field).__name__}.acceleration a float64 state and the plain draw "
            f"of its weights, but it fails on those: {str(error).strip().splitlines()[-1]}\n"
            "Make its constants in the state's dtype, or use --method=networks."
        ) from error
    kind = type(field).__name__
    outputs = tuple(f"{kind}_{at + 1}" for at in range(field.latent_dim))
    call = FieldCall((), outputs, tuple(names), lambda *given: accelerate(*given).numpy())
    return call, np.array(values, float)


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
