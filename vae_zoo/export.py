"""Writes a zoo model's best weights as a SavedModel that needs only TensorFlow.

python -m vae_zoo.export --run_dir=runs/mnist_vae --output=mnist_model
"""

import sys

import vae_zoo
from vae_zoo.core import cli
from vae_zoo.core.training.export import Flags, export_run
from vae_zoo.store import runs


def _export(given: cli.Given) -> None:
    export_run(Flags(**given), runs.at, lambda path: vae_zoo.load(path))


def main(argv: list[str] | None = None) -> int:
    return cli.run(_export, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
