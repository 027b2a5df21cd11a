"""The defaults on signals that noise drives, beside the best Gaussian autoregression.

python -m benchmarks.noise --files=trap.csv,double_well.csv

A file has the time and one signal. Both forecasters learn from its first 70%, and forecast from
100 even starts in the rest, as far as the signal takes to forget half of itself twice over. The
autoregression has the order that does best on those very forecasts.
"""

import dataclasses
import sys
import time
from pathlib import Path

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

import ode2vae_tf
from ode2vae_tf.models import intervals
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_SHARE, _NUM_STARTS, _CONTEXT, _NUM_SAMPLES = 0.7, 100, 200, 400
_ORDERS = (1, 2, 3, 5, 10, 30, 100)
_LEAST_HORIZON, _NUM_RUNS, _RUN = 50, 20, 20_000


def _horizon(signal: np.ndarray) -> int:
    centred = signal - signal.mean()
    correlation = scipy.signal.correlate(centred, centred)[len(signal) - 1 :]
    return max(_LEAST_HORIZON, 2 * int((correlation < correlation[0] / 2).argmax()))


def _autoregression(train: np.ndarray, order: int, pasts: np.ndarray, truth: np.ndarray) -> float:
    mean, horizon = train.mean(), truth.shape[1]
    rows = sliding_window_view(train - mean, order + 1)
    weights = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    values = pasts - mean
    for _ in range(horizon):
        values = np.c_[values, values[:, -order:] @ weights]
    response = scipy.signal.lfilter([1], [1, *-weights[::-1]], np.arange(horizon) == 0)
    scale = np.std(rows[:, -1] - rows[:, :-1] @ weights) * np.sqrt(np.cumsum(response**2))
    return float(intervals.crps(truth, mean + values[None, :, -horizon:], scale[None, None]).mean())


def wells(paths: np.ndarray) -> tuple[float, float, float] | None:
    """Returns the two highest peaks of the density, if it has two, and the hops in 1,000 rows."""
    grid = np.linspace(np.quantile(paths, 0.001), np.quantile(paths, 0.999), 400)
    density = scipy.ndimage.gaussian_filter1d(np.histogram(paths, grid)[0].astype(float), 10)
    peaks = scipy.signal.find_peaks(density, prominence=0.2 * density.max())[0]
    if len(peaks) < 2:
        return None
    low, high = grid[np.sort(peaks[np.argsort(density[peaks])[-2:]])] + (grid[1] - grid[0]) / 2
    sides = (paths > high).astype(int) - (paths < low)
    hops = sum(np.count_nonzero(np.diff(one[one != 0])) for one in sides)
    return float(low), float(high), 1000 * hops / paths.size


def _score(path: Path) -> None:
    times, signal = np.loadtxt(path, delimiter=",", skiprows=1).T
    cut, gap = int(_SHARE * len(signal)), float(np.median(np.diff(times)))
    horizon, began = _horizon(signal[:cut]), time.process_time()
    data = ode2vae_tf.Sequences(signal[None, :cut, None], times[:cut])
    model = ode2vae_tf.fit(data, verbose=False)
    print(f"{path.name}: {time.process_time() - began:.0f} CPU s\n{model.law}")
    starts = np.linspace(cut, len(signal) - horizon, _NUM_STARTS).astype(int)
    windows = sliding_window_view(signal, _CONTEXT + horizon)[starts - _CONTEXT]
    pasts, truth = np.split(windows, [_CONTEXT], 1)
    given, ahead = np.split(gap * np.arange(_CONTEXT + _RUN), [_CONTEXT])
    draws = model.sample(pasts[..., None], given, ahead[:horizon], _NUM_SAMPLES)
    mixture = truth, draws["mean"][..., 0], draws["noise_scale"][..., 0]
    ours = intervals.crps(*mixture).mean()
    best = min(_autoregression(signal[:cut], order, pasts, truth) for order in _ORDERS)
    print(
        f"Over {horizon} rows: CRPS {ours:.4g} against {best:.4g} ({ours / best:.3f} times); "
        f"the 90% intervals cover {intervals.covers(*mixture).mean():.1%}."
    )
    if measured := wells(signal[None]):
        sampled = wells(
            model.sample(pasts[:1, :, None], given, ahead, _NUM_RUNS)["mean"][:, 0, :, 0]
        )
        for name, found in (("data", measured), ("samples", sampled)):
            form = "wells at {:.2f} and {:.2f}, {:.2f} hops in 1,000 rows"
            print(f"The {name}: {form.format(*found) if found else 'one well'}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    files: tuple[str, ...] = option((), "CSV files with a header.")


def _run(given: cli.Given) -> None:
    for name in Flags(**given).files:
        _score(Path(name))


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
