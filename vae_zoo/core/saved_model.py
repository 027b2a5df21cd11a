"""Exports functions of a Keras model as a SavedModel that needs only TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from vae_zoo.core import files


def write(path: Path, model: keras.Layer, signatures: Mapping[str, Any]) -> None:
    """Saves `signatures`, `tf.function`s with input signatures, with `model`'s weights."""
    files.make_directory(path)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    # The solver's adjoint would make the graph five times larger, and serving never uses it.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), signatures=dict(signatures), options=options)
