"""Trains a small model of either package: the process that the tests kill and distribute."""

import sys

import numpy as np
import tensorflow as tf

import ode2vae_tf
import vae_zoo
from tests import helpers, zoo_helpers
from vae_zoo.core import cli


def fit(package, run_dir=None, **options):
    """The batch of 7 does not divide evenly between two replicas."""
    options = {"batch_size": 7, "clip_norm": 1.0, "selection": "last"} | options
    if package == "ode2vae_tf":
        config = helpers.small_config(**options)
        return ode2vae_tf.fit(helpers.oscillators(), config, run_dir)
    del options["selection"]
    config = zoo_helpers.small_config(model="iwae", **options)
    return vae_zoo.fit(zoo_helpers.bars(50), config, run_dir)


def main():
    strategy, num_steps, output, *packages = sys.argv[1:]
    if strategy == "mirrored":
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
    for package in packages:
        steps = {"num_steps": int(num_steps), "num_validations": 6}
        model = fit(package, package, strategy=strategy, **steps)
        np.savez(f"{output}_{package}.npz", *model.network.get_weights())


if __name__ == "__main__":
    with helpers.without_xla():
        sys.exit(cli.run(main, "", argv=[]))
