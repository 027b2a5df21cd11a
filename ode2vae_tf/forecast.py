"""Continues each sequence from its latest observations, or fills its gaps.

  python -m ode2vae_tf.forecast --run_dir=runs/walk --data=walk.csv --horizon=50 --output=next.csv

A table is read as the run's was, unless the flags below say otherwise. A driven run needs no
--horizon: it predicts the rows at the end whose values are empty, from their controls.
With --initial, a run that has equations solves them from that state, and continues no data.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np

from ode2vae_tf.config import ReadingOptions
from ode2vae_tf.data import selection
from ode2vae_tf.data.files import readers
from ode2vae_tf.jobs import run_data
from ode2vae_tf.reports import forecast_files
from ode2vae_tf.store import runs
from vae_zoo.core import cli
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.options import MAX_SEED, Options, option
from vae_zoo.core.training.run_dir import RunDirectory

MAX_HORIZON = 100_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to forecast with.")
    data: str = option("", "The sequences to continue; the run's own file if not given.")
    output: str = option("", "An .npz or .csv file, a chart (.png, .pdf, .svg) or a .gif.")
    horizon: int | None = option(
        None, "Steps of the data's median gap to predict.", minimum=1, maximum=MAX_HORIZON
    )
    times: tuple[str, ...] = option((), "Or these times, spelled as in the data or as ISO dates.")
    fill_gaps: bool = option(False, "Or the data itself, with its missing values predicted.")
    initial: tuple[str, ...] = option(
        (), "Start from this state at the first of --times, or at 0: x=1,x'=0."
    )
    parameters: tuple[str, ...] = option((), "With --initial, other values than those fitted: k=9.")
    rates: bool = option(False, "Give each value's velocity and acceleration, not its interval.")
    num_samples: int = option(50, "Draws behind the 90% interval.", minimum=1, maximum=10_000)
    seed: int = option(0, "Seeds the draws.", minimum=0, maximum=MAX_SEED)


def _forecast(given: cli.Given, reading: cli.Given) -> None:
    cli.require(given, "run_dir", "output")
    flags = Flags(**given)
    run = runs.at(flags.run_dir)
    record = runs.read(run)
    asked = sum(map(bool, (flags.horizon, flags.times, flags.fill_gaps)))
    if asked > 1 or not (asked or record.spec.controls):
        raise InputError("Give one of --horizon, --times and --fill_gaps.")
    if flags.initial or flags.parameters:
        return _what_if(flags, run, reading)
    source, output = flags.data or record.config.data, Path(flags.output)
    cli.require({"data": source}, "data")
    if output.resolve() == Path(source).resolve():
        raise InputError(f"{output} is the data itself. Choose another --output.")
    forecast_files.require_writable(output, record.spec)
    if flags.rates and (flags.fill_gaps or output.suffix.lower() != ".csv"):
        raise InputError("--rates needs --horizon or --times, and an --output that ends in .csv.")
    data, frame_gap = run_data.to_predict(run, source, reading)
    times = (
        readers.parse_times(flags.times, record.config.replace(**reading), data.labels.dates)
        if flags.times
        else None
    )
    from ode2vae_tf.jobs.opening import final_model

    model = final_model(run, frame_gap)
    sampling = flags.num_samples, flags.seed
    if flags.rates or (flags.fill_gaps and output.suffix.lower() == ".csv"):
        with located(source):
            rows = (
                model.rates(data, flags.horizon, times)
                if flags.rates
                else model.filled_rows(data, *sampling)
            )
        rows.write_csv(output)
        length = np.bincount(rows.sequences).max()
        print(f"Wrote {len(data)} sequence(s) of {length} times to {output}")
        return
    if output.suffix.lower() not in (".csv", ".npz") and flags.fill_gaps:
        data = selection.trimmed(data[: forecast_files.NUM_SHOWN])
    with located(source):
        if flags.fill_gaps:
            prediction = model.fill_gaps(data, *sampling)
        else:
            prediction = model.extend(data, flags.horizon, times, *sampling)
    forecast_files.write(output, prediction, data, model.network.spec)
    count, length = prediction.times.shape
    print(f"Wrote {count} sequence(s) of {length} times to {output}")


def _what_if(flags: Flags, run: RunDirectory, reading: cli.Given) -> None:
    """A driven run takes its times and its controls from the first sequence of --data."""
    record, output = runs.read(run), Path(flags.output)
    spec, initial, parameters = record.spec, _stated(flags, "initial"), _stated(flags, "parameters")
    if not initial or flags.fill_gaps or flags.rates or bool(flags.data) != bool(spec.controls):
        raise InputError(
            "A what-if needs --initial, and takes neither --fill_gaps nor --rates. It takes --data "
            "if the run is driven, for the controls, and otherwise not."
        )
    if output.resolve() in [Path(path).resolve() for path in (flags.data, record.config.data)]:
        raise InputError(f"{output} is the data itself. Choose another --output.")
    forecast_files.require_writable(output, spec)
    times, drive = np.zeros(1), {}
    if flags.data:
        plan = run_data.to_predict(run, flags.data, reading).data[:1]
        times, drive = plan.times[0], {"controls": plan.controls, "control_times": plan.times}
    if flags.horizon:
        times = times[0] + spec.frame_gap * np.arange(flags.horizon + 1)
    if flags.times:
        times = readers.parse_times(
            flags.times, record.config.replace(**reading), spec.labels.dates
        )
    from ode2vae_tf.jobs.opening import final_model

    found = final_model(run).solve(
        initial, times, parameters, flags.num_samples, flags.seed, **drive
    )
    assert found.source is not None
    forecast_files.write(output, found.to_prediction(), found.source, spec)
    print(f"Wrote {len(times)} times to {output}")


def _stated(flags: Flags, name: str) -> dict[str, float]:
    pairs = [item.rpartition("=") for item in getattr(flags, name)]
    try:
        return {key.strip(): float(value) for key, _, value in pairs}
    except ValueError as error:
        given = ",".join(getattr(flags, name))
        raise InputError(f"--{name} takes NAME=NUMBER,..., but it is {given}.") from error


def main(argv: list[str] | None = None) -> int:
    return cli.run(_forecast, __doc__, Flags, ReadingOptions, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
