"""Applies a run to a file, and writes a row for each of its examples. TensorFlow loads last."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files
from vae_zoo.core.options import MAX_SEED, TableOptions, option
from vae_zoo.data import catalog
from vae_zoo.data.examples import Examples
from vae_zoo.store import runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(TableOptions):
    run_dir: str = option("", "The trained run.")
    data: str = option("", "The examples. A table's columns are matched to the run's by name.")
    output: str = option("", "The .csv file to write. impute also takes a text file's own ending.")
    num_samples: int = option(100, "Importance samples for each example.", minimum=1)
    seed: int = option(0, "Seeds the draws.", minimum=0, maximum=MAX_SEED)


def write_scores(given: Mapping[str, Any]) -> None:
    flags, _, data, model = _opened(given, [".csv"])
    nll = model.score(data, flags.num_samples, flags.seed).nll
    columns: dict[str, Any] = {"example": data.names or data.rows, "nll": nll.round(4)}
    parts = [data[start : start + 1024] for start in range(0, len(data), 1024)]
    codes = np.concatenate([model.encode(part) for part in parts])
    columns |= {f"z{index}": unit for index, unit in enumerate(codes.T)}
    if model.classes.size:
        log_q = model.evaluator.class_log_probabilities(data)
        columns["class"] = model.classes[log_q.argmax(1)].tolist()
        columns["class_probability"] = np.exp(log_q.max(1))
    files.write_csv(Path(flags.output), list(columns), zip(*columns.values(), strict=True))
    print(f"Wrote {len(data)} rows to {flags.output}")


def write_filled(given: Mapping[str, Any]) -> None:
    own_ending = {Path(given.get("data", "")).suffix.lower()} & set(catalog.TEXT_TABLES)
    flags, config, data, model = _opened(given, sorted({".csv", *own_ending}))
    if not data.columns:
        raise InputError(f"{flags.data}: expected a table. For an array, call the model's impute.")
    from vae_zoo.data import filling  # It loads pandas.

    values = model.impute(data, flags.num_samples, flags.seed)
    filling.write(Path(flags.data), Path(flags.output), config, data, values)
    print(f"Filled {np.isnan(data.read()).sum()} cells. Wrote {len(data)} rows to {flags.output}")


def _opened(given: Mapping[str, Any], endings: list[str]) -> tuple[Flags, Any, Examples, Any]:
    flags = Flags(**given)
    run = runs.at(flags.run_dir).require_given()
    if not flags.data or Path(flags.output).suffix.lower() not in endings:
        raise InputError(f"Give --data, and an --output that ends in {' or '.join(endings)}.")
    if Path(flags.output).resolve() == Path(flags.data).resolve():
        raise InputError(f"{flags.output} is the data itself. Choose another --output.")
    reading = {name: given[name] for name in TableOptions.names() if name in given}
    data = runs.load_examples(run, flags.data, None, reading)
    from vae_zoo.jobs.fit import load

    model = load(run.path)
    model.require_fit(data, flags.data)
    return flags, model.config.replace(**reading), data, model
