"""The comparison's table and plot, from finished runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from vae_zoo.core import devices
from vae_zoo.core.io import files
from vae_zoo.core.training.run_dir import RunDirectory
from vae_zoo.data.examples import Splits
from vae_zoo.reports import plots
from vae_zoo.reports.console import describe_likelihood
from vae_zoo.store import runs, weights
from vae_zoo.study import timing

Row = dict[str, Any]
_COLUMNS = {
    "model": ("Model", ""),
    "validation_bound": ("Validation", ".2f"),
    "bound": ("Test", ".2f"),
    "bound_sem": ("SE", ".2f"),
    "seed_range": ("Seed range", ".2f"),
    "published": ("Thesis", ".2f"),
    "nll": ("NLL", ".2f"),
    "active_units": ("Active units", "d"),
    "encode_ms": ("Encode", ".1f"),
    "decode_ms": ("Decode", ".1f"),
    "update_ms": ("Update", ".1f"),
    "minutes": ("Minutes", ".1f"),
}


def row(seeds: Sequence[RunDirectory], splits: Splits) -> Row:
    """Describes one model by its seed with the best validation bound, which is timed once."""
    stored = [(run, run.read_metrics()) for run in seeds]
    run, metrics = min(stored, key=lambda pair: pair[1]["training"]["validation_loss"])
    if "timing" not in metrics:
        with run.claim():
            times = timing.measure(weights.best_of(run), splits)
            metrics["timing"] = times | {"device": devices.describe()}
            run.update_metrics(metrics)
    config, spec, _ = runs.read(run)
    bounds = [other["test"]["bound"] for _, other in stored]
    seconds = metrics["training"]["seconds"]
    return {
        "model": config.label,
        "seed": config.seed,
        "num_seeds": len(seeds),
        "likelihood": describe_likelihood(config, spec),
        "batch_size": min(config.batch_size, len(splits.train)),
        "validation_bound": -metrics["training"]["validation_loss"],
        **metrics["test"],
        "lowest_bound": min(bounds),
        "highest_bound": max(bounds),
        "seed_range": max(bounds) - min(bounds) if len(bounds) > 1 else None,
        **metrics["timing"],
        "minutes": seconds and seconds / 60,
    }


def write(rows: Sequence[Row], directory: Path, data_name: str, console: Console) -> list[Row]:
    """Ranks by the validation bound. Writes comparison.md, .csv and .png."""
    ranked = sorted(rows, key=lambda row: -row["validation_bound"])
    first = ranked[0]
    columns = {
        key: form for key, form in _COLUMNS.items() if any(row[key] is not None for row in rows)
    }
    header = [label for label, _ in columns.values()]
    cells = [
        ["" if row[key] is None else format(row[key], form) for key, (_, form) in columns.items()]
        for row in ranked
    ]
    for name, value in first["baselines"].items():
        baseline = {"model": name, "bound": f"{value:.2f}", "nll": f"{-value:.2f}"}
        cells.append([baseline.get(key, "") for key in columns])
    counts = " or ".join(map(str, sorted({row["num_samples"] for row in rows})))
    caption = (
        f"{first['likelihood']}. Each model's own bound, in nats, for its best seed on validation "
        f"data. NLL from {counts} samples. Milliseconds for a batch of {first['batch_size']}."
    )
    lines = [f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *cells)]
    with files.replacing(directory / "comparison.md") as file:
        file.write("\n".join([*lines, "", caption, ""]).encode())
    keys = [key for key in first if key != "baselines"]
    files.write_csv(directory / "comparison.csv", keys, ([row[k] for k in keys] for row in ranked))
    title = f"{data_name}: {first['likelihood']}"
    plots.bound_against_time(directory / "comparison.png", ranked, title)
    console.print("\n".join(["", *lines, "", caption]))
    console.print(f"Wrote comparison.md, comparison.csv and comparison.png in {directory}")
    return ranked
