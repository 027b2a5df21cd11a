"""Writes a run's best weights as a SavedModel that needs only TensorFlow.

python -m ode2vae_tf.export --run_dir=runs/projectile --output=projectile_model
"""

import dataclasses
import sys

from ode2vae_tf import runs
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to export.")
    output: str = option("", "The SavedModel's directory; the run's saved_model if not given.")


def _export(given: cli.Given) -> None:
    cli.require(given, "run_dir")
    flags = Flags(**given)
    run = runs.at(flags.run_dir)
    runs.read(run)  # Fails before TensorFlow loads.
    from ode2vae_tf import experiment

    with run.writing_to(flags.output, run.saved_model) as output:
        experiment.load(run.path).export(output)
    print(f"Wrote {output}")


def main(argv: list[str] | None = None) -> int:
    return cli.run(_export, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
