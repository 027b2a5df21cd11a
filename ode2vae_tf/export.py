"""Writes a run's best weights as a SavedModel that needs only TensorFlow.

python -m ode2vae_tf.export --run_dir=runs/projectile --output=projectile_model
"""

import sys

import ode2vae_tf
from ode2vae_tf.store import runs
from vae_zoo.core import cli
from vae_zoo.core.training.export import Flags, export_run


def _export(given: cli.Given) -> None:
    export_run(Flags(**given), runs.at, lambda path: ode2vae_tf.load(path))


def main(argv: list[str] | None = None) -> int:
    return cli.run(_export, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
