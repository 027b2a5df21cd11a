"""Samples, reconstructions and interpolations, as arrays and as pictures."""

from pathlib import Path

import numpy as np

from vae_zoo.core.io import array_files, arrays
from vae_zoo.data import batches
from vae_zoo.data.examples import Examples
from vae_zoo.inference.autoencoder import Autoencoder
from vae_zoo.reports import plots

_COLUMNS = 10
_NUM_PAIRS = 4
_MAX_ROWS = 10
_NUM_CODES = 2000


def write(
    model: Autoencoder, data: Examples | None, directory: Path, num_samples: int = 40, seed: int = 0
) -> list[Path]:
    """Returns the files written. Without `data`, the only examples are the model's own samples."""
    spec = model.network.spec
    content = {"samples": model.sample(num_samples, seed)}
    originals = content["samples"][:_COLUMNS]
    if data is not None:
        shown = data[array_files.evenly_within(len(data), 1, _COLUMNS)]
        originals = batches.for_scoring(shown, model.config, spec)
    content |= {
        "originals": originals,
        "reconstructions": model.reconstruct(originals),
        "interpolations": model.interpolate(originals[:_NUM_PAIRS], originals[::-1][:_NUM_PAIRS]),
    }
    visible = content["samples"][: _COLUMNS * _MAX_ROWS]
    source = "data" if data is not None else "sample"
    pictures = {
        "samples": [
            ("", row) for row in np.split(visible, range(_COLUMNS, len(visible), _COLUMNS))
        ],
        "reconstructions": [(source, originals), ("model", content["reconstructions"])],
        "interpolations": [("", row) for row in content["interpolations"]],
    }
    if spec.classes:
        pictures["class_samples"] = [
            (name, model.sample(_COLUMNS, seed, name)) for name in spec.classes[:_MAX_ROWS]
        ]
    paths = [directory / f"{name}.png" for name in pictures]
    for path, rows in zip(paths, pictures.values(), strict=True):
        plots.grid(path, rows, spec, skeletons=model.config.dataset == "pose")
    if spec.classes and data is not None:
        shown = data[array_files.evenly_within(len(data), 1, _NUM_CODES)]
        paths.append(directory / "codes.png")
        plots.codes(paths[-1], *_codes(model, shown))
    arrays.write_npz(directory / "samples.npz", content)
    return [*paths, directory / "samples.npz"]


def _codes(model: Autoencoder, data: Examples) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Returns the codes, with each example's label, or else its predicted class."""
    log_q = model.evaluator.class_log_probabilities(data)
    predicted = np.array(model.network.spec.classes)[log_q.argmax(1)]
    codes = {"z": model.encode(data), "The classifier's logits": log_q - log_q.mean(1)[:, None]}
    return codes, np.where(data.labels == "", predicted, data.labels)
