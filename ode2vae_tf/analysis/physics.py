"""Runs the whole analysis of a model on the test part of a simulated dataset."""

from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import kinds, latents
from ode2vae_tf.analysis.replay import Replay, frame_mse
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import analysis as plots
from ode2vae_tf.scoring import metrics
from ode2vae_tf.scoring.metrics import NUM_SAMPLES
from vae_zoo.core import seeds
from vae_zoo.core.io.arrays import Arrays

HORIZON_FACTOR = 3
# One draw of the weights serves every sequence, so their spread needs more than a score does.
_NUM_DRAWS = 24
_NUM_SHOWN = 3


def analyse(model: Forecaster, options: DataOptions, directory: Path, seed: int) -> dict[str, Any]:
    """Returns the "analysis" section of metrics.json, and draws its figures in `directory`."""
    simulator = simulated.SIMULATORS[options.dataset]
    length = options.sequence_length
    longer = options.replace(sequence_length=HORIZON_FACTOR * length)
    beyond = _errors_over_time(model, longer, seed)
    replay = Replay(model.predictor, options)
    motion, mean = replay.motion, replay.mean_paths()
    sampled = replay.sampled_paths(_NUM_DRAWS, seeds.stateless(seed, "analysis"), described=True)
    position, velocity = mean["position"][0], mean["velocity"][0]
    events = latents.widen(motion.events, simulator.event_window)
    norms = latents.norms(sampled["velocity"], sampled["acceleration"])
    result = {
        "event": simulator.event,
        "norms": {name: latents.by_event(values, events) for name, values in norms.items()},
        "probe_r2": latents.probe(position, velocity, motion),
        "units": latents.units(position),
        "extrapolation": {
            "mse_by_horizon": np.reshape(beyond["mse"], (HORIZON_FACTOR, -1)).mean(1).tolist(),
            "over_time": beyond,
        },
    }
    if len(simulator.kinds) > 1:
        few = {name: values[:NUM_SAMPLES] for name, values in sampled.items()}
        result["static_feature_kept"] = _kept(model, replay, mean, few, simulator)
    shown = np.argsort(~motion.events[:, 1:].any(1), kind="stable")[:_NUM_SHOWN]
    plots.norms_above_frames(
        directory / "latent_norms.png",
        Sequences(replay.truth(shown)),
        replay.forecast(mean, shown)[0],
        {name: values[shown] for name, values in norms.items()},
        motion.events[shown],
        simulator.event,
    )
    plots.events_against_others(directory / "events.png", norms, events, simulator.event)
    plots.extrapolation(directory / "extrapolation.png", {options.dataset: beyond}, length)
    return result


def _errors_over_time(model: Forecaster, options: DataOptions, seed: int) -> dict[str, Any]:
    """Returns that part of `model.evaluate`, without the likelihoods."""
    replay, length = Replay(model.predictor, options), options.sequence_length
    paths = replay.sampled_paths(NUM_SAMPLES, metrics.noise_key(seed), described=False)
    errors = [
        frame_mse(replay.forecast(paths, rows), replay.truth(rows))
        for rows in replay.batches(NUM_SAMPLES * length)
    ]
    joined = np.concatenate(errors, 1).reshape(NUM_SAMPLES, -1)
    places = np.tile(np.arange(length), len(replay.kinds))
    return metrics.over_time(joined, places, length, model.network.spec.peak)


def _kept(
    model: Forecaster, replay: Replay, mean: Arrays, sampled: Arrays, simulator: simulated.Simulator
) -> dict[str, float]:
    """Returns the share of last frames that show their sequence's kind."""
    labels, every, last = replay.kinds, slice(None), slice(-1, None)

    def share(frames: np.ndarray, expected: np.ndarray = labels) -> float:
        """Takes `[..., sequence, 1, *image]`."""
        found = kinds.classify(frames.reshape(-1, *frames.shape[-3:]), simulator.kinds)
        return float(np.mean(found.reshape(-1, len(labels)) == expected))

    def last_frames(paths: Arrays) -> np.ndarray:
        parts = [replay.forecast(paths, rows, last) for rows in replay.batches(NUM_SAMPLES)]
        return np.concatenate(parts, 1)

    result = {
        "samples": share(last_frames(sampled)),
        "mean_path": share(last_frames(mean)),
        "true_frames": share(replay.truth(every, last)),
    }
    if model.config.content_size:
        contexts = replay.context, np.roll(replay.context, 1, 0)
        own, donors = (model.predictor.infer(one, replay.given) for one in contexts)
        swapped = model.predictor.swap(own, donors, replay.times[:, last])
        result["after_content_swap"] = share(swapped, np.roll(labels, 1))
    return result
