"""Valid steps of the defaults on measured chaotic signals, beside simple rivals.

python -m benchmarks.chaos --files=circuit.csv,laser.csv

A file's last column is the signal. Each forecaster learns from the first 70% of the first 10,000
rows, and a rival's settings are chosen on the last fifth of those. It then forecasts from 60 even
starts in the rest. A forecast is valid until it is first 0.4 standard deviations off.
"""

import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import ode2vae_tf
from benchmarks.peers import chaos_rivals
from benchmarks.peers.chaos_rivals import CONTEXT, HORIZON
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_ROWS, _SHARE, _NUM_STARTS, _TOLERANCE = 10_000, 0.7, 60, 0.4
_HISTORY = 1000
_SANTA_FE = 1000, 100


def valid_steps(
    forecast: chaos_rivals.Forecaster, signal: np.ndarray, first: int, end: int, context: int
) -> float:
    """Returns the mean over even starts from row `first`, whose forecasts stop before `end`."""
    starts = np.linspace(first, end - HORIZON, _NUM_STARTS).astype(int)
    forecasts = forecast(sliding_window_view(signal, context)[starts - context])
    errors = np.abs(forecasts - sliding_window_view(signal, HORIZON)[starts])
    wrong = ~(errors < _TOLERANCE * signal.std())
    return float(np.where(wrong.any(1), wrong.argmax(1), HORIZON).mean())


def _rival(make: Callable[..., chaos_rivals.Forecaster], signal: np.ndarray, cut: int) -> float:
    signal, inner = (signal - signal[:cut].mean()) / signal[:cut].std(), int(0.8 * cut)
    best = max(
        chaos_rivals.SETTINGS[make],
        key=lambda one: valid_steps(make(signal[:inner], *one), signal, inner, cut, CONTEXT),
    )
    return valid_steps(make(signal[:cut], *best), signal, cut, len(signal), CONTEXT)


def _chronos(python: str, signal: np.ndarray, cut: int) -> float:
    def forecast(contexts: np.ndarray) -> np.ndarray:
        task = json.dumps({"contexts": contexts.tolist(), "horizon": HORIZON})
        command = [python, "-m", "benchmarks.peers.chronos_bolt"]
        return np.array(json.loads(subprocess.check_output(command, input=task, text=True)))

    return valid_steps(forecast, signal, cut, len(signal), _HISTORY)


def _fitted(signal: np.ndarray, seed: int) -> ode2vae_tf.Forecaster:
    data = ode2vae_tf.Sequences(signal[None, :, None], np.arange(len(signal), dtype=float))
    return ode2vae_tf.fit(data, ode2vae_tf.Config(seed=seed), verbose=False)


def _ours(signal: np.ndarray, cut: int, seed: int) -> float:
    model = _fitted(signal[:cut], seed)
    past, future = np.split(np.arange(_HISTORY + HORIZON, dtype=float), [_HISTORY])

    def forecast(contexts: np.ndarray) -> np.ndarray:
        return np.asarray(model.mean_path(contexts[..., None], past, future)["mean"][..., 0])

    return valid_steps(forecast, signal, cut, len(signal), _HISTORY)


def _santa_fe(signal: np.ndarray, seed: int) -> float:
    given, truth = np.split(signal[: sum(_SANTA_FE)], _SANTA_FE[:1])
    past, future = np.split(np.arange(sum(_SANTA_FE), dtype=float), _SANTA_FE[:1])
    mean = _fitted(given, seed).mean_path(given[None, :, None], past, future)["mean"][0, :, 0]
    return float(np.square(mean - truth).mean() / truth.var())


def _report(name: str, measure: Callable[..., float], *arguments: object) -> None:
    began = sum(os.times()[:4])
    figure = measure(*arguments)
    print(f"  {name:<24}{figure:8.3f}{sum(os.times()[:4]) - began:8.0f} CPU s", flush=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    files: tuple[str, ...] = option((), "CSV files with a header.")
    seeds: tuple[int, ...] = option((0, 1, 2), "Of our fits.")
    rivals: bool = option(True, "Whether the rivals run too.")
    peer_python: str = option("", "An interpreter with chronos-forecasting, to run that too.")
    santa_fe: bool = option(False, "Instead, the NMSE of rows 1,001 to 1,100 from the first 1,000.")


def _run(given: cli.Given) -> None:
    flags = Flags(**given)
    for path in map(Path, flags.files):
        signal = np.loadtxt(path, delimiter=",", skiprows=1)[:_ROWS, -1]
        cut = int(_SHARE * len(signal))
        print(path.name)
        for make in chaos_rivals.SETTINGS if flags.rivals and not flags.santa_fe else ():
            _report(make.__name__, _rival, make, signal, cut)
        if flags.peer_python:
            _report("chronos-bolt-small", _chronos, flags.peer_python, signal, cut)
        for seed in flags.seeds:
            if flags.santa_fe:
                _report(f"ours, seed {seed}: NMSE", _santa_fe, signal, seed)
            else:
                _report(f"ours, seed {seed}", _ours, signal, cut, seed)


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
