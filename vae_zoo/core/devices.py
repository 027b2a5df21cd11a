"""The device that TensorFlow places the work on."""

import tensorflow as tf


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def describe() -> str:
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU (TensorFlow sees no GPU)"
    details = tf.config.experimental.get_device_details(gpus[0])
    return f"GPU ({details.get('device_name', gpus[0].name)})"
