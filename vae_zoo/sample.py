"""Draws a run's samples, reconstructions and interpolations, and saves them as arrays too.

python -m vae_zoo.sample --run_dir=runs/mnist_vae
"""

import dataclasses
import sys

from vae_zoo.core import cli
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import MAX_SEED, Options, option
from vae_zoo.store import runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to draw from.")
    output: str = option("", "The folder for the files; the run's figures if not given.")
    data: str = option("", "Reconstruct examples of this file or folder, not of the test part.")
    data_dir: str = option("", "Where the run's dataset is now, if it has moved.")
    num_samples: int = option(
        40, "How many. The picture shows 100 at most.", minimum=1, maximum=10**5
    )
    seed: int = option(0, "Seeds the samples.", minimum=0, maximum=MAX_SEED)


def _sample(given: cli.Given) -> None:
    flags = Flags(**given)
    run = runs.at(flags.run_dir).require_given()
    try:
        data = runs.load_examples(run, flags.data, flags.data_dir)
    except InputError as error:
        if flags.data or flags.data_dir:
            raise
        print(f"{error}\nReconstructing the model's own samples instead.")
        data = None
    from vae_zoo.jobs.fit import load
    from vae_zoo.reports import gallery

    with run.writing_to(flags.output, run.figures) as output:
        paths = gallery.write(load(run.path), data, output, flags.num_samples, flags.seed)
    print(f"Wrote {', '.join(path.name for path in paths)} in {output}")


def main(argv: list[str] | None = None) -> int:
    return cli.run(_sample, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
