"""Applies a run to a file, and writes a row for each of its examples. TensorFlow loads last."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files
from vae_zoo.core.options import MAX_SEED, TableOptions, option
from vae_zoo.data.examples import Examples
from vae_zoo.store import runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(TableOptions):
    run_dir: str = option("", "The trained run.")
    data: str = option("", "The examples. A table's columns are matched to the run's by name.")
    output: str = option("", "The .csv file to write.")
    num_samples: int = option(100, "Importance samples for each example.", minimum=1)
    seed: int = option(0, "Seeds the draws.", minimum=0, maximum=MAX_SEED)


def write_scores(given: Mapping[str, Any]) -> None:
    flags, _, data, model = _opened(given)
    nll = model.score(data, flags.num_samples, flags.seed).nll
    columns: dict[str, Any] = {"example": data.names or data.rows, "nll": nll.round(4)}
    parts = [data[start : start + 1024] for start in range(0, len(data), 1024)]
    codes = np.concatenate([model.encode(part) for part in parts])
    columns |= {f"z{index}": unit for index, unit in enumerate(codes.T)}
    if model.classes.size:
        log_q = model.evaluator.class_log_probabilities(data)
        columns["class"] = model.classes[log_q.argmax(1)].tolist()
        columns["class_probability"] = np.exp(log_q.max(1))
    _write(flags, columns)


def write_filled(given: Mapping[str, Any]) -> None:
    flags, config, data, model = _opened(given)
    if not data.columns:
        raise InputError(f"{flags.data}: expected a table. For an array, call the model's impute.")
    from vae_zoo.data import tables

    values = model.impute(data, flags.num_samples, flags.seed)
    _write(flags, dict(tables.filled(Path(flags.data), config, data, values).items()))


def _opened(given: Mapping[str, Any]) -> tuple[Flags, Any, Examples, Any]:
    flags = Flags(**given)
    run = runs.at(flags.run_dir).require_given()
    if not flags.data or Path(flags.output).suffix.lower() != ".csv":
        raise InputError("Give --data, and an --output that ends in .csv.")
    if Path(flags.output).resolve() == Path(flags.data).resolve():
        raise InputError(f"{flags.output} is the data itself. Choose another --output.")
    reading = {name: given[name] for name in TableOptions.names() if name in given}
    data = runs.load_examples(run, flags.data, None, reading)
    from vae_zoo.jobs.fit import load

    model = load(run.path)
    model.require_fit(data, flags.data)
    return flags, model.config.replace(**reading), data, model


def _write(flags: Flags, columns: Mapping[str, Any]) -> None:
    rows = list(zip(*columns.values(), strict=True))
    files.write_csv(Path(flags.output), list(columns), rows)
    print(f"Wrote {len(rows)} rows to {flags.output}")
