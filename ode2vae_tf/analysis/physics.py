"""Runs the whole analysis of a model on the test part of a simulated dataset."""

from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import kinds, latents
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import analysis as plots
from ode2vae_tf.scoring import metrics
from ode2vae_tf.scoring.metrics import NUM_SAMPLES
from vae_zoo.core import seeds

HORIZON_FACTOR = 3
_SEQUENCES_AT_ONCE = 50
_NUM_SHOWN = 3


def analyse(model: Forecaster, options: DataOptions, directory: Path, seed: int) -> dict[str, Any]:
    """Returns the "analysis" section of metrics.json, and draws its figures in `directory`."""
    simulator = simulated.SIMULATORS[options.dataset]
    length = options.sequence_length
    further = options.replace(sequence_length=HORIZON_FACTOR * length)
    beyond = _errors_over_time(model, simulated.simulate(further, "test").sequences, seed)
    data, motion, labels = simulated.simulate(options, "test")
    paths = _paths(model, data, seed)
    events = latents.widen(motion.events, simulator.event_window)
    norms = latents.norms(paths["sampled_velocity"], paths["sampled_acceleration"])
    result = {
        "event": simulator.event,
        "norms": {name: latents.by_event(values, events) for name, values in norms.items()},
        "probe_r2": latents.probe(paths["position"], paths["velocity"], motion),
        "units": latents.units(paths["position"]),
        "extrapolation": {
            "mse_by_horizon": np.reshape(beyond["mse"], (HORIZON_FACTOR, -1)).mean(1).tolist(),
            "over_time": beyond,
        },
    }
    if len(simulator.kinds) > 1:
        result["static_feature_kept"] = _kept(model, data, labels, paths, simulator)
    shown = np.argsort(~motion.events[:, 1:].any(1), kind="stable")[:_NUM_SHOWN]
    plots.norms_above_frames(
        directory / "latent_norms.png",
        data[shown],
        paths["mean"][shown],
        {name: values[shown] for name, values in norms.items()},
        motion.events[shown],
        simulator.event,
    )
    plots.events_against_others(directory / "events.png", norms, events, simulator.event)
    plots.extrapolation(directory / "extrapolation.png", {options.dataset: beyond}, length)
    return result


def _errors_over_time(model: Forecaster, data: Sequences, seed: int) -> dict[str, Any]:
    """Returns that part of `model.evaluate`, from the same samples, without the likelihoods."""
    key, peak = metrics.noise_key(seed), model.network.spec.peak
    errors = model.predictor.frame_errors(data.observations, data.times, NUM_SAMPLES, key)
    return metrics.over_time(errors.reshape(NUM_SAMPLES, -1), data.places, data.length, peak)


def _paths(model: Forecaster, data: Sequences, seed: int) -> dict[str, np.ndarray]:
    """Returns the mean paths, and of the samples only what the analysis needs, to bound memory."""
    context = model.config.context_length
    means, draws = [], []
    for start in range(0, len(data), _SEQUENCES_AT_ONCE):
        part = data[start : start + _SEQUENCES_AT_ONCE]
        belief = model.predictor.infer(part.observations[:, :context], part.times[:, :context])
        means.append(model.predictor.mean_path(belief, part.times))
        own_seed = int(seeds.stateless(seed, "analysis", start)[0])
        draw = model.predictor.latents(belief, part.times, NUM_SAMPLES, own_seed, described=True)
        last = draw | {"latents": draw["latents"][:, :, -1:]}
        frames = model.predictor.frames(belief, last, part.times[:, -1:], slice(None))
        draws.append(
            {
                "sampled_velocity": draw["velocity"],
                "sampled_acceleration": draw["acceleration"],
                "sampled_last_frame": frames[:, :, 0],
            }
        )
    return {name: np.concatenate([part[name] for part in means]) for name in means[0]} | {
        name: np.concatenate([part[name] for part in draws], 1) for name in draws[0]
    }


def _kept(
    model: Forecaster,
    data: Sequences,
    labels: np.ndarray,
    paths: dict[str, np.ndarray],
    simulator: simulated.Simulator,
) -> dict[str, float]:
    """Returns the share of last frames that show their sequence's kind."""

    def share(frames: np.ndarray, expected: np.ndarray) -> float:
        return float(np.mean(kinds.classify(frames, simulator.kinds) == expected))

    sampled = paths["sampled_last_frame"]
    result = {
        "samples": share(np.concatenate(sampled), np.tile(labels, len(sampled))),
        "mean_path": share(paths["mean"][:, -1], labels),
        "true_frames": share(data.observations[:, -1], labels),
    }
    if model.config.content_size:
        context = data[:, : model.config.context_length]
        donors = np.roll(context.observations, 1, 0)
        own, other = (
            model.predictor.infer(a, context.times) for a in (context.observations, donors)
        )
        swapped = model.predictor.swap(own, other, data.times[:, -1:])
        result["after_content_swap"] = share(swapped[:, 0], np.roll(labels, 1))
    return result
