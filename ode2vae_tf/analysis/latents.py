"""Statistics of latent paths (Koyuncu 2021, section 5.3.2, and beyond). NumPy only."""

from typing import Any

import numpy as np
import scipy.ndimage

from ode2vae_tf.data.simulators.motion import Motion

# A unit is active if its posterior mean varies by this much (Burda et al. 2016).
_ACTIVE_VARIANCE = 0.01
_STATIC_SHARE = 0.05


def widen(events: np.ndarray, window: int) -> np.ndarray:
    """Marks the `window` frames centred on each event of `[sequence, time]`."""
    return np.asarray(scipy.ndimage.binary_dilation(events, np.ones((1, window), bool)))


def norms(velocity: np.ndarray, acceleration: np.ndarray) -> dict[str, np.ndarray]:
    """Maps sampled paths to each norm's mean and spread over the samples, `[sequence, time]`."""
    result: dict[str, np.ndarray] = {}
    for name, values in (("speed", velocity), ("acceleration", acceleration)):
        norm = np.linalg.norm(values, axis=-1)
        result |= {name: norm.mean(0), f"{name}_uncertainty": norm.std(0)}
    return result


def by_event(values: np.ndarray, events: np.ndarray) -> dict[str, float | None]:
    """Compares `[sequence, time]` on event frames and on the others.

    "share_higher" is the share of sequences, of those with both kinds of frame, whose mean is
    higher on the events. Sequences are independent and frames are not, so it is the one to test.
    """
    result: dict[str, float | None] = {}
    for name, chosen in (("event", values[events]), ("other", values[~events])):
        result[name] = float(chosen.mean()) if chosen.size else None
        result[f"{name}_std"] = float(chosen.std()) if chosen.size else None
    higher = [
        row[marked].mean() > row[~marked].mean()
        for row, marked in zip(values, events, strict=True)
        if marked.any() and not marked.all()
    ]
    return result | {"share_higher": float(np.mean(higher)) if higher else None}


def probe(position: np.ndarray, velocity: np.ndarray, motion: Motion) -> dict[str, float | None]:
    """Returns R^2 of a linear map from each latent to the true quantity of the same name.

    The map is fitted on the first half of the sequences and scored on the second. Several balls
    have no order, so the target is their centre of mass.
    """
    pairs = {"position": (position, motion.positions), "velocity": (velocity, motion.velocities)}
    return {name: r_squared(latent, np.nanmean(true, 2)) for name, (latent, true) in pairs.items()}


def units(position: np.ndarray) -> dict[str, Any]:
    """Sorts the units of mean paths `[sequence, time, latent]` into moving, static and unused."""
    total = position.var((0, 1))
    share = position.var(1).mean(0) / np.maximum(total, np.finfo(np.float32).tiny)
    active = total >= _ACTIVE_VARIANCE
    return {
        "moving": np.flatnonzero(active & (share >= _STATIC_SHARE)).tolist(),
        "static": np.flatnonzero(active & (share < _STATIC_SHARE)).tolist(),
        "unused": np.flatnonzero(~active).tolist(),
        "share_of_variance_over_time": share.tolist(),
    }


def r_squared(latents: np.ndarray, targets: np.ndarray) -> float | None:
    """Fits `[sequence, time, size]` linearly on half of the sequences, and scores the rest."""
    half = len(latents) // 2
    if not half:
        return None
    inputs = np.pad(latents.astype(float), [(0, 0), (0, 0), (0, 1)], constant_values=1)
    fitted = np.linalg.lstsq(np.concatenate(inputs[:half]), np.concatenate(targets[:half]))[0]
    spread = np.square(targets[half:] - targets[half:].mean((0, 1))).sum()
    residual = np.square(inputs[half:] @ fitted - targets[half:]).sum()
    return float(1 - residual / spread) if spread > 0 else None
