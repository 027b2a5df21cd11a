"""The device that TensorFlow places the work on."""

import functools

import keras
import tensorflow as tf

from vae_zoo.core import environment, quiet
from vae_zoo.core.errors import InputError


def prepare() -> None:
    """Readies this process for a model."""
    if keras.backend.backend() != "tensorflow":
        raise InputError(
            f"The models need Keras on TensorFlow, but it was imported on {keras.backend.backend()}"
            ". Set KERAS_BACKEND=tensorflow before you import Keras or TensorFlow."
        )
    # Recent GPUs round the inputs of products to 10 bits, far above the solvers' tolerances.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if not environment.expects_gpu():
        _find_devices_quietly()


@functools.cache
def _find_devices_quietly() -> None:
    """TensorFlow looks for GPUs once, and reports it as an error if there are none."""
    with quiet.hiding(quiet.NO_CUDA):
        tf.config.list_physical_devices()


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def describe() -> str:
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU (TensorFlow sees no GPU)"
    details = tf.config.experimental.get_device_details(gpus[0])
    return f"GPU ({details.get('device_name', gpus[0].name)})"


def why_gpu_is_unused() -> str:
    """Returns "" unless this machine seems to have a GPU that TensorFlow could not load."""
    if not environment.expects_gpu() or tf.config.list_physical_devices("GPU"):
        return ""
    if not tf.test.is_built_with_cuda():
        return (
            "NVIDIA's driver is installed, but this build of TensorFlow has no CUDA. Install the "
            "extra 'gpu' on Linux, or under WSL2 on Windows."
        )
    return (
        "NVIDIA's driver is installed, but TensorFlow loaded no GPU; its own warnings say why. "
        "Install the extra 'gpu' for CUDA's libraries, and check that nvidia-smi lists a GPU."
    )
