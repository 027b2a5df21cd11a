"""Exports functions of a Keras model as a SavedModel that needs only TensorFlow."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from vae_zoo.core import waiting
from vae_zoo.core.io import files

_GRAPH = "saved_model.pb"


@waiting.shown("Exporting")
def write(path: Path, model: keras.Layer, signatures: Mapping[str, Any]) -> None:
    """Saves `signatures`, `tf.function`s with input signatures, with `model`'s weights."""
    files.make_directory(path)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    partial = path / ".partial"
    try:
        tf.saved_model.save(module, str(partial), signatures=dict(signatures))
        # The graph leaves first and arrives last, so it never stands beside other weights.
        (path / _GRAPH).unlink(missing_ok=True)
        parts = [part for part in partial.rglob("*") if part.is_file()]
        for part in sorted(parts, key=lambda part: part.name == _GRAPH):
            target = path / part.relative_to(partial)
            files.make_directory(target.parent)
            part.replace(target)
    except tf.errors.OpError as error:
        raise files.write_failure(path, error.message.splitlines()[0]) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
