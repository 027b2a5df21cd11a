"""A long simulation beside the data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy
from matplotlib.figure import Figure

from vae_zoo.core.io import figures

_MAX_POINTS, _NUM_BINS, _LONGEST_SEGMENT = 4000, 40, 1024


def draw(path: Path, data: np.ndarray, paths: Sequence[np.ndarray], gap: float, name: str) -> None:
    """Takes one value at even steps: the data's, and that of each simulated path."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    portrait, spectrum, histogram = figure.subplots(1, 3)
    centred = data - data.mean()
    correlation = scipy.signal.correlate(centred, centred)[len(data) - 1 :]
    lag = int(np.clip((correlation < correlation[0] / 2).argmax(), 1, max(1, len(data) // 50)))
    segment = min(len(data), len(paths[0]), _LONGEST_SEGMENT)
    bins = np.histogram_bin_edges(np.concatenate([data, *paths]), _NUM_BINS)
    for label, colour, runs in (("data", "0.4", [data]), ("simulation", "C1", paths)):
        shown = runs[0][-_MAX_POINTS:]
        portrait.plot(shown[:-lag], shown[lag:], ".", color=colour, markersize=1.5, alpha=0.6)
        frequencies, power = scipy.signal.welch(np.array(runs), 1 / gap, nperseg=segment)
        spectrum.plot(frequencies[1:], power.mean(0)[1:] + 1e-300, colour, linewidth=1, label=label)
        histogram.hist(np.ravel(runs), bins, density=True, histtype="step", color=colour)
    portrait.set_xlabel(name, parse_math=False)
    portrait.set_ylabel(f"{name}, {lag * gap:.3g} later", parse_math=False)
    spectrum.set(xscale="log", yscale="log", xlabel="frequency", ylabel="power spectral density")
    histogram.set_xlabel(name, parse_math=False)
    histogram.set_ylabel("probability density")
    figure.legend(loc="outside upper center", ncols=2)
    figures.save(figure, path)
