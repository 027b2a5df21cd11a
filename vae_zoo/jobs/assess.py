"""Evaluates a trained model: figures, each example's scores, and pictures."""

import math
from pathlib import Path
from typing import Any

from rich.console import Console

from vae_zoo.core import display
from vae_zoo.core.errors import DivergenceError
from vae_zoo.core.io import array_files, files
from vae_zoo.core.training.fingerprints import Match
from vae_zoo.core.training.run_dir import RunDirectory, name_for
from vae_zoo.data.examples import Examples, Splits
from vae_zoo.inference.autoencoder import Autoencoder
from vae_zoo.reports import gallery
from vae_zoo.reports.console import print_figures, print_verdict, print_written
from vae_zoo.scoring import baselines, published
from vae_zoo.scoring.metrics import NUM_SAMPLES
from vae_zoo.store import runs, weights

Figures = dict[str, Any]


def evaluate_run(
    run_dir: files.PathLike,
    *,
    data: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    num_samples: int = NUM_SAMPLES,
    num_examples: int | None = None,
    seed: int | None = None,
    verbose: bool = True,
) -> Figures:
    """Scores a run on its test part, or on all of `data`, or on `num_examples` of either.

    The whole test part is stored as "test" in metrics.json; anything else under "other".
    """
    run, console = runs.at(run_dir), display.make_console(verbose)
    seed = runs.read(run).config.seed if seed is None else seed
    with run.for_results() as results:
        model = Autoencoder(weights.best_of(run))
        run.say_if_unfinished()
        if not data and num_examples is None:
            splits = runs.load_splits(run, data_dir)
            figures = test(model, splits, results, num_samples, seed, console)
            config, _, stored = runs.read(run)
            if stored.match(runs.fingerprint(splits, config.data)) is Match.SAME:
                results.update_metrics({"test": figures})
            else:  # These are not the rows that "test" describes.
                others = run.read_metrics().get("other", {})
                results.update_metrics({"other": others | {config.data: figures}})
            if results is run:
                print_written(console, run.metrics, run.path / "scores.csv")
            print_verdict(console, figures)
            return figures
        examples = runs.load_examples(run, data, data_dir)
        model.require_fit(examples, str(data or "test data"))
        examples = examples[
            array_files.evenly_within(len(examples), 1, num_examples or len(examples))
        ]
        key, name = (str(Path(data).resolve()), name_for(Path(data))) if data else ("test", "test")
        part = "" if num_examples is None else f"_{len(examples)}"
        output = results.path / f"scores_{name}{part}.csv"
        figures = _score(model, examples, output, num_samples, seed, console)
        others = run.read_metrics().get("other", {})
        results.update_metrics({"other": others | {key + part: figures}})
    print_figures(console, Path(key).name, figures, model.network)
    if results is run:
        print_written(console, run.metrics, output)
    return figures


def test(
    model: Autoencoder,
    splits: Splits,
    run: RunDirectory,
    num_samples: int,
    seed: int,
    console: Console,
) -> Figures:
    """Prints and returns the "test" section of metrics.json; writes scores.csv and the pictures."""
    config, spec = model.config, model.network.spec
    figures = _score(model, splits.test, run.path / "scores.csv", num_samples, seed, console)
    figures["baselines"] = baselines.mean_log_likelihoods(splits.train, splits.test, config, spec)
    figures["published"] = published.bound_for(config, spec.likelihood)
    gallery.write(model, splits.test, run.figures, seed=seed)
    print_figures(console, "Test", figures, model.network)
    return figures


def _score(
    model: Autoencoder, data: Examples, output: Path, num_samples: int, seed: int, console: Console
) -> Figures:
    with display.counting(console, "Scoring", len(data)) as advance:
        scores = model.score(data, num_samples, seed, advance)
    figures: Figures = scores.summary() | {"binarization": model.config.binarization}
    figures |= model.evaluator.classification(data)
    if not math.isfinite(figures["elbo"]):
        raise DivergenceError(
            "Evaluation gave non-finite values: some examples lie far from the training data. "
            "The checkpoints are intact."
        )
    labels = [data.names[row] if data.names else row for row in data.rows.tolist()]
    columns = (column.round(4) for column in (scores.elbo, scores.bound, scores.nll))
    files.write_csv(output, ["example", "elbo", "bound", "nll"], zip(labels, *columns, strict=True))
    return figures
