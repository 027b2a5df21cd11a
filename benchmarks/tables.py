"""Writes the manual's tables whose rows are plain runs of `train`. It resumes.

python -m benchmarks.tables --table=walking --data_dir=DIR
python -m benchmarks.tables --table=backtests --files=A.csv,B.csv
python -m benchmarks.tables --table=driven --files=NAME_train.csv,NAME_test.csv
"""

import dataclasses
import functools
import json
import operator
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vae_zoo.core import cli
from vae_zoo.core.options import Options, option
from vae_zoo.core.training.run_dir import name_for

_FLAGS = Path(__file__).absolute().parents[1] / "flags"
_SEEDS = [f"--seed={seed}" for seed in range(3)]


class Table(NamedTuple):
    """Attributes:
    rows: The flags of each run.
    columns: Dotted keys of its test figures.
    """

    rows: Sequence[str]
    columns: str
    package: str = "ode2vae_tf"


TABLES = {
    "projectile": Table(
        [
            *(f"--dataset=projectile {seed}" for seed in _SEEDS[1:]),
            "--flagfile=dense/projectile.flags --trajectory_kl=1",
        ],
        "mse psnr nll",
    ),
    "dense": Table([f"--flagfile=dense/balls{count}.flags" for count in (2, 3)], "mse"),
    "fields": Table(
        [
            *(
                f"--flagfile=long/pendulum.flags --dynamics={field} --solver=rk4"
                for field in ("dense", "linear", "lagrangian")
            ),
            "--flagfile=long/balls2.flags --dynamics=dense --solver=rk4 --field_units=64,64",
            "--flagfile=long/balls2.flags --dynamics=potential --field_units=64,64",
        ],
        "valid_frames long.mse_last_50",
    ),
    "digits": Table(
        ["--dataset=rotating_mnist", "--dataset=rotating_mnist_gaps"],
        "mse mse_forecast mse_mean_path mse_mean_path_forecast",
    ),
    "walking": Table(
        [f"--dataset=mocap_many {seed}" for seed in _SEEDS],
        "mse_mean_path_forecast mse_forecast coverage crps",
    ),
    "mocap35": Table(
        [
            f"--flagfile=original/mocap_many.flags --objective={objective} {seed}"
            for objective in ("original", "corrected")
            for seed in _SEEDS
        ],
        "mse_mean_path_forecast mse_forecast",
    ),
    "grey_mnist": Table(
        [
            f"--binarization=none --model={model}"
            for model in (
                "vae",
                "iwae --num_steps=2000",
                "adgm",
                "sdgm --num_steps=6000",
                "householder",
            )
        ],
        "bound",
        "vae_zoo",
    ),
    "pose": Table(
        [
            f"--flagfile=zoo/pose_frames.flags --model={model}"
            for model in ("sdgm", "iaf", "planar", "iwae", "vae", "adgm", "householder")
        ],
        "bound nll active_units",
        "vae_zoo",
    ),
    "backtests": Table((), "mse_mean_path baselines.autoregression.mse coverage"),
    "driven": Table((), "rmse coverage baselines.arx.rmse"),
}
Rows = Iterator[tuple[str, Mapping[str, Any]]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    table: str = option("projectile", "Which to write.", choices=tuple(TABLES))
    data_dir: str = option("", "The dataset's files, if it has any.")
    files: tuple[str, ...] = option((), "Recordings. For driven, the first trains, with input u.")
    num_given: int = option(50, "Rows of a driven test record before its free run.", minimum=1)
    run_dir: str = option("runs/tables", "Keeps the runs.")


def _metrics(module: str, run: Path, *arguments: str) -> Any:
    command = [sys.executable, "-m", module, f"--run_dir={run}", *arguments]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return json.loads((run / "metrics.json").read_text(encoding="utf-8"))


def _of_presets(table: Table, flags: Flags) -> Rows:
    data = [f"--data_dir={flags.data_dir}"] if flags.data_dir else []
    for at, row in enumerate(table.rows):
        arguments = [one.replace("--flagfile=", f"--flagfile={_FLAGS}/") for one in row.split()]
        run = Path(flags.run_dir, f"{flags.table}_{at}")
        yield f"`{row}`", _metrics(f"{table.package}.train", run, *arguments, *data)["test"]


def _of_recordings(flags: Flags) -> Rows:
    for path in map(Path, flags.files):
        run = Path(flags.run_dir, name_for(path))
        yield path.stem, _metrics("ode2vae_tf.train", run, f"--data={path}")["test"]


def _of_free_runs(flags: Flags) -> Rows:
    train, *tests = (Path(name).resolve() for name in flags.files)
    run = Path(flags.run_dir, name_for(train))
    _metrics("ode2vae_tf.train", run, f"--data={train}", "--control_columns=u")
    for path in tests:
        arguments = f"--data={path}", f"--num_given={flags.num_given}"
        yield path.stem, _metrics("ode2vae_tf.evaluate", run, *arguments)["other"][str(path)]


def _run(given: cli.Given) -> None:
    flags = Flags(**given)
    table = TABLES[flags.table]
    if table.rows:
        rows = _of_presets(table, flags)
    else:
        cli.require(given, "files")
        rows = (_of_free_runs if flags.table == "driven" else _of_recordings)(flags)
    keys = table.columns.split()
    print(f"| Run | {' | '.join(keys)} |")
    print("| --- " * (1 + len(keys)) + "|", flush=True)
    for label, figures in rows:
        cells = (functools.reduce(operator.getitem, key.split("."), figures) for key in keys)
        print(f"| {label} | {' | '.join(f'{cell:.5g}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
