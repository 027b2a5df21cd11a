"""Runs the experiments of docs/results.md, and writes their tables and figures. It resumes.

python -m ode2vae_tf.reproduce --datasets=projectile,pendulum
"""

import dataclasses
import sys
from pathlib import Path

from ode2vae_tf.data.simulators.simulated import SIMULATORS
from ode2vae_tf.store import runs
from ode2vae_tf.study.plan import long_plan, plan, train
from vae_zoo.core import cli
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    datasets: tuple[str, ...] = option(tuple(SIMULATORS), "Any named datasets.")
    variants: bool = option(True, "Train all three variants where a static feature varies.")
    long: bool = option(
        False, "Train the datasets' flags/long/NAME.flags, in place of the presets."
    )
    run_dir: str = option("runs/reproduce", "The folder that holds a run for each experiment.")
    output: str = option("", "Where results.md and the figures go; RUN_DIR/results if not given.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Overrides(Options):
    seed: int = option(0, "Seeds every run.")
    data_dir: str = option("data", "The folder that holds datasets which are not simulated.")
    num_steps: int | None = option(None, "Replaces every preset's, for a quick trial.")
    num_sequences: int | None = option(None, "Replaces every preset's, for a quick trial.")


def _reproduce(given: cli.Given, overrides: cli.Given) -> None:
    flags = Flags(**given)
    if not flags.datasets:
        raise InputError("--datasets is empty. Name at least one dataset, or leave the flag out.")
    experiments = plan(
        flags.datasets, Path(flags.run_dir), variants=flags.variants, overrides=overrides
    )
    long = long_plan(Path(flags.run_dir), overrides)
    if flags.long:
        experiments = [one for one in long if one.config.dataset in flags.datasets]
    if not experiments:
        raise InputError(
            "--long needs a checkout, and one of the datasets that its flags/long has."
        )
    for number, experiment in enumerate(experiments, 1):
        print(f"[{number}/{len(experiments)}] {experiment.run_dir}", flush=True)
        train(experiment)
    from ode2vae_tf.study import tables

    everything = plan(
        [*SIMULATORS, *flags.datasets], Path(flags.run_dir), variants=True, overrides=overrides
    )
    finished, long = (
        [one for one in listed if runs.is_finished(runs.at(one.run_dir))]
        for listed in (everything, long)
    )
    output = Path(flags.output or Path(flags.run_dir, "results"))
    print(tables.write(finished, output, long))
    print(f"Wrote results.md and the figures in {output}")


def main(argv: list[str] | None = None) -> int:
    return cli.run(_reproduce, __doc__, Flags, Overrides, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
