"""A user's own Keras encoder and decoder, stored through Keras's serialisation."""

import json
import re
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from vae_zoo.core.errors import InputError
from vae_zoo.core.training import checkpoints

# Maps "encoder", "decoder" and "field", if they are the user's, to their serialised form.
Blueprints = Mapping[str, Any]


class CustomNetwork(keras.Layer):
    """Rebuilds a layer from its blueprint, and gives its weights the same names in any process."""

    def __init__(self, role: str, blueprint: Any, row_shape: tuple[int, ...]) -> None:
        super().__init__(name=f"custom_{role}")
        self.blueprint = json.dumps(blueprint)  # As text, which Keras does not try to track.
        try:
            self.network = keras.saving.deserialize_keras_object(blueprint, safe_mode=True)
        except (TypeError, ValueError, ImportError) as error:
            raise InputError(
                f"The {role} cannot be rebuilt ({_first_line(error)}).\nUse no Lambda layers. "
                "Import your own classes, each under @keras.saving.register_keras_serializable()."
            ) from error
        try:
            self.row_shape = tuple(self.network(tf.zeros([2, *row_shape])).shape[1:])
        except (TypeError, ValueError, AttributeError, tf.errors.OpError) as error:
            raise InputError(
                f"The {role} must map [batch, {', '.join(map(str, row_shape))}] to one tensor, "
                f"but it fails there ({_first_line(error)})."
            ) from error
        for layer in self.network._flatten_layers():
            # On a GPU, a GRU or LSTM would take cuDNN's op, which neither XLA nor a CPU can run.
            if hasattr(layer, "use_cudnn"):
                layer.use_cudnn = False
        for index, variable in enumerate(self.network.variables):
            checkpoints.set_key(variable, f"{self.name}/{index}_{variable.name}")
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.network(inputs, training=training)


def blueprints(layers: Mapping[str, keras.Layer]) -> dict[str, Any]:
    for role, layer in layers.items():
        if not isinstance(layer, keras.Layer):
            raise InputError(f"'{role}' must be a Keras 3 layer, but it is {type(layer).__name__}.")
    return dict(json.loads(json.dumps(keras.saving.serialize_keras_object(dict(layers)))))


def are_same(first: Blueprints, second: Blueprints) -> bool:
    """Ignores the numbers that Keras gives to layers and objects, and whether they were built."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                k: plain(v)
                for k, v in value.items()
                if k not in ("shared_object_id", "build_config")
            }
        if isinstance(value, list):
            return [plain(item) for item in value]
        return re.sub(r"_\d+$", "", value) if isinstance(value, str) else value

    return bool(plain(dict(first)) == plain(dict(second)))


def copy_weights(layers: Mapping[str, keras.Layer], copies: Mapping[str, CustomNetwork]) -> None:
    """A layer that has weights, perhaps pretrained, starts the run with them."""
    for role, layer in layers.items():
        if layer.weights:
            copies[role].network.set_weights(layer.get_weights())


def _first_line(error: Exception) -> str:
    lines = [line for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines() if line.strip()]
    return " ".join(lines[:2])[:200]
