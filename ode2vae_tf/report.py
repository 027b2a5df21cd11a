"""Prints a section of metrics.json beside the published figures and the baselines."""

from typing import Any

from rich.console import Console

from ode2vae_tf.analysis import physics
from vae_zoo.core import display

_COLUMNS = {
    "mse": ("MSE", ".3g"),
    "psnr": ("PSNR", ".2f"),
    "nll": ("NLL/frame", ".2f"),
    "mse_forecast": ("MSE after context", ".3g"),
}
_INTERVAL_COLUMNS = {"coverage": ("90% cover", ".1%"), "crps": ("CRPS", ".3g")}


def print_figures(
    console: Console, title: str, figures: dict[str, Any], published: dict[str, dict[str, float]]
) -> None:
    if "analysis" in figures:
        physics.print_summary(console, figures["analysis"])
    if "imputed_frame" in figures:
        title += f", frame {figures['imputed_frame']}"
    rows = {
        f"This run, {figures['num_samples']} samples": figures,
        "This run, mean path": {
            "mse": figures["mse_mean_path"],
            "mse_forecast": figures["mse_mean_path_forecast"],
        },
        **published,
        **{_label(name): row for name, row in figures["baselines"].items()},
    }

    columns = _COLUMNS
    if "crps" in figures:  # PSNR says little of values that are not pixels.
        columns = {key: form for key, form in _COLUMNS.items() if key != "psnr"} | _INTERVAL_COLUMNS

    def cells(row: dict[str, float]) -> list[str]:
        return [format(row[key], form) if key in row else "" for key, (_, form) in columns.items()]

    header = [title, *(label for label, _ in columns.values())]
    display.print_table(console, header, ([name, *cells(row)] for name, row in rows.items()))
    if published:
        console.print("Published rows come from their authors' own data, which ours follows.")


def _label(baseline: str) -> str:
    return baseline.replace("_", " ").capitalize().replace("gaussian", "Gaussian")
